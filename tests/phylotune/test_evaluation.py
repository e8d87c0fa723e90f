import json

import numpy as np
import pytest
from sklearn import metrics

from cladeweave.phylotune.evaluation.baselines import BASELINES
from cladeweave.phylotune.evaluation.scores import RankPredictions, compute_rank_scores, compute_taxon_scores
from support import read_table, require_resource, run_command


def compute_majority_f1(taxon_rows):
    """Return the macro F1 of the trivial predictor that always names the taxon with the most queries."""
    query_counts = [int(row["queries"]) for row in taxon_rows]
    return 2 * max(query_counts) / (max(query_counts) + sum(query_counts)) / len(query_counts)


def test_scores_match_worked_example():
    # The taxon 2 is never predicted, -1 is no prediction, and the query of the novel taxon 9 is not classified.
    true_taxa = np.array([0, 0, 0, 1, 1, 2, 9])
    predictions = RankPredictions(
        true_taxa=true_taxa,
        is_known=true_taxa != 9,
        best_taxa=np.array([0, 0, 1, 1, -1, 1, 0]),
        confidence=np.ones(7),
        novelty=np.array([0, 0, 0, 0, 0, 0.9, 0.5]),
    )
    taxon_scores = compute_taxon_scores(predictions).values()
    assert [scores.queries for scores in taxon_scores] == [3, 2, 1]
    assert [scores.precision for scores in taxon_scores] == pytest.approx([1, 1 / 3, 0])
    assert [scores.recall for scores in taxon_scores] == pytest.approx([2 / 3, 1 / 2, 0])
    assert [scores.f1 for scores in taxon_scores] == pytest.approx([0.8, 0.4, 0])
    actual = compute_rank_scores(predictions, taxon_scores)
    assert (actual.known_queries, actual.novel_queries) == (6, 1)
    assert (actual.f1, actual.novelty_auroc) == pytest.approx((0.4, 5 / 6))


def test_scores_match_scikit_learn(rng):
    true_taxa = rng.integers(6, size=200)
    best_taxa = np.where(rng.random(200) < 0.7, true_taxa, rng.integers(-1, 5, 200))
    is_known = true_taxa < 5
    predictions = RankPredictions(
        true_taxa=true_taxa,
        is_known=is_known,
        best_taxa=best_taxa,
        confidence=rng.random(200),
        novelty=rng.random(200) + np.where(is_known, 0, 0.5),
    )
    taxon_scores = compute_taxon_scores(predictions)
    actual = compute_rank_scores(predictions, taxon_scores.values())

    expected = metrics.precision_recall_fscore_support(
        true_taxa[is_known], best_taxa[is_known], labels=range(5), average="macro"
    )
    assert (actual.precision, actual.recall, actual.f1) == pytest.approx(expected[:3])
    expected_mcc = metrics.matthews_corrcoef(true_taxa[is_known] == 2, best_taxa[is_known] == 2)
    assert taxon_scores[2].mcc == pytest.approx(expected_mcc)
    roc_curve, precision_recall_curve = predictions.create_novelty_problem().compute_curves()
    assert roc_curve.mean() == pytest.approx(actual.novelty_auroc, abs=0.05)
    assert precision_recall_curve.mean() == pytest.approx(actual.novelty_aupr, abs=0.05)


def test_evaluate_scores_every_method(reference_directory, model_directory, tmp_path):
    for baseline in BASELINES:
        require_resource(baseline.is_installed(), baseline.name)
    options = ["--epochs", 8, "--probe-epochs", 40, "--training-size", 20]
    run_command("evaluate", "--reference", reference_directory, "--model", model_directory, *options, "--out", tmp_path)

    methods = json.loads((tmp_path / "metrics.json").read_text())["methods"]
    similarity_methods = ["K-mer classifier", "MMseqs2", "BLAST", "Kraken2"]
    assert list(methods) == ["Two steps", "Frozen encoder", *similarity_methods]
    f1_scores = {method: scores["ranks"]["genus"]["f1"] for method, scores in methods.items()}
    genus_rows = [
        row for row in read_table(tmp_path / "taxa.tsv") if (row["method"], row["rank"]) == ("BLAST", "genus")
    ]
    majority_f1 = compute_majority_f1(genus_rows)
    assert max(0.15, 2 * majority_f1) < f1_scores["Frozen encoder"] < 0.8
    assert f1_scores["Two steps"] > max(0.25, 3 * majority_f1)
    assert min(f1_scores[method] for method in similarity_methods) > 0.8
    assert methods["BLAST"]["over_called"] > 0.8 > methods["K-mer classifier"]["over_called"]
    # Assigning no taxon would also avoid over-calling, and always assigning a genus scores at most 0.5.
    assert methods["K-mer classifier"]["unit_score"] > 0.7

    score_rows = read_table(tmp_path / "scores.tsv")
    assert {row["marker"] for row in score_rows} == {"all markers", "marker1", "marker2"}
    assert len({row["training_size"] for row in score_rows}) == 2
    curve_names = {row["curve"] for row in read_table(tmp_path / "curves.tsv")}
    assert curve_names == {"novelty_roc", "novelty_pr", "class_roc", "class_pr"}
    assert (tmp_path / "report.html").read_text().count("<img") == len(list(tmp_path.glob("plots/*.png"))) == 7

"""PhyloTune's scores for one rank: how well novel taxa are detected, and how well known taxa are classified.

The field names of `TaxonScores` and `RankScores` are the columns of `taxa.tsv` and `scores.tsv`.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn import metrics

from cladeweave.arrays import BoolMask, FloatArray, TaxonIds
from cladeweave.phylotune.evaluation.results import CURVE_GRID


class TaxonScores(NamedTuple):
    """The one-versus-rest scores of a known taxon, over the queries of all known taxa."""

    queries: int
    precision: float
    recall: float
    f1: float
    mcc: float
    auroc: float
    aupr: float


class RankScores(NamedTuple):
    """The scores of a rank. Those from `precision` to `aupr` are means of `TaxonScores`; `mcc` is multiclass."""

    known_queries: int
    novel_queries: int
    novelty_auroc: float
    novelty_aupr: float
    precision: float
    recall: float
    f1: float
    auroc: float
    aupr: float
    mcc: float


class DetectionProblem(NamedTuple):
    """A binary label and a score for each query. A higher score predicts the positive label."""

    is_positive: BoolMask
    scores: FloatArray

    @property
    def has_both_labels(self) -> bool:
        """Whether there are positive and negative queries, without which the curves are undefined."""
        return bool(self.is_positive.any() and not self.is_positive.all())

    def compute_areas(self) -> tuple[float, float]:
        """Return the areas under the ROC curve and the precision-recall curve, or NaN if they are undefined."""
        if not self.has_both_labels:
            return np.nan, np.nan
        auroc = metrics.roc_auc_score(self.is_positive, self.scores)
        aupr = metrics.average_precision_score(self.is_positive, self.scores)
        return auroc, aupr

    def compute_curves(self) -> tuple[FloatArray, FloatArray]:
        """Return two curves on `CURVE_GRID`. Both labels must occur.

        Returns:
            The true-positive rate at each false-positive rate, and the highest precision at or above each recall.
        """
        false_positive_rates, true_positive_rates, _ = metrics.roc_curve(self.is_positive, self.scores)
        precisions, recalls, _ = metrics.precision_recall_curve(self.is_positive, self.scores)
        # The recalls are in descending order, and the last point corresponds to no threshold.
        last_indices = np.searchsorted(-recalls[:-1], -CURVE_GRID, side="right") - 1
        roc_curve = np.interp(CURVE_GRID, false_positive_rates, true_positive_rates)
        return roc_curve, np.maximum.accumulate(precisions[:-1])[last_indices]


@dataclass(frozen=True)
class RankPredictions:
    """One method's predictions for the queries that have a true taxon at one rank. Every array is [query].

    Attributes:
        true_taxa: The true taxon.
        is_known: Whether the true taxon was in the training set.
        best_taxa: The predicted taxon, or -1 for none.
        confidence: The confidence in the predicted taxon.
        novelty: The score that predicts a novel taxon.
    """

    true_taxa: TaxonIds
    is_known: BoolMask
    best_taxa: TaxonIds
    confidence: FloatArray
    novelty: FloatArray

    def create_novelty_problem(self) -> DetectionProblem:
        """Return the problem of detecting the queries of novel taxa."""
        return DetectionProblem(~self.is_known, self.novelty)

    def create_taxon_problems(self) -> dict[int, DetectionProblem]:
        """Return each known taxon's one-versus-rest problem over the known queries, by taxon id.

        A query scores its confidence for its best taxon and 0 for the others, because not every method gives more.
        """
        true_taxa = self.true_taxa[self.is_known]
        best_taxa = self.best_taxa[self.is_known]
        confidence = self.confidence[self.is_known]
        return {
            taxon: DetectionProblem(true_taxa == taxon, np.where(best_taxa == taxon, confidence, 0))
            for taxon in np.unique(true_taxa).tolist()
        }


def compute_taxon_scores(predictions: RankPredictions) -> dict[int, TaxonScores]:
    """Return the scores of each known taxon that has a query, by taxon id."""
    problems = predictions.create_taxon_problems()
    if not problems:
        return {}
    true_taxa = predictions.true_taxa[predictions.is_known]
    best_taxa = predictions.best_taxa[predictions.is_known]
    precisions, recalls, f1_scores, query_counts = metrics.precision_recall_fscore_support(
        true_taxa, best_taxa, labels=list(problems), average=None, zero_division=0
    )
    scores = {}
    for index, (taxon, problem) in enumerate(problems.items()):
        auroc, aupr = problem.compute_areas()
        scores[taxon] = TaxonScores(
            queries=int(query_counts[index]),
            precision=precisions[index],
            recall=recalls[index],
            f1=f1_scores[index],
            mcc=_compute_binary_mcc(problem.is_positive, best_taxa == taxon),
            auroc=auroc,
            aupr=aupr,
        )
    return scores


def compute_rank_scores(predictions: RankPredictions, taxon_scores: Collection[TaxonScores]) -> RankScores:
    """Return the scores of a rank, given the values that `compute_taxon_scores` returned for it."""
    true_taxa = predictions.true_taxa[predictions.is_known]
    best_taxa = predictions.best_taxa[predictions.is_known]
    novelty_auroc, novelty_aupr = predictions.create_novelty_problem().compute_areas()
    return RankScores(
        known_queries=len(true_taxa),
        novel_queries=len(predictions.true_taxa) - len(true_taxa),
        novelty_auroc=novelty_auroc,
        novelty_aupr=novelty_aupr,
        precision=_compute_mean([scores.precision for scores in taxon_scores]),
        recall=_compute_mean([scores.recall for scores in taxon_scores]),
        f1=_compute_mean([scores.f1 for scores in taxon_scores]),
        auroc=_compute_mean([scores.auroc for scores in taxon_scores]),
        aupr=_compute_mean([scores.aupr for scores in taxon_scores]),
        mcc=metrics.matthews_corrcoef(true_taxa, best_taxa) if len(taxon_scores) > 1 else np.nan,
    )


def _compute_mean(values: list[float]) -> float:
    return float(np.mean(values)) if values else np.nan


def _compute_binary_mcc(is_positive: BoolMask, is_predicted: BoolMask) -> float:
    """Return the Matthews correlation coefficient, or 0 if either mask is constant."""
    count = len(is_positive)
    positive_count = int(is_positive.sum())
    predicted_count = int(is_predicted.sum())
    true_positive_count = int((is_positive & is_predicted).sum())
    denominator = (predicted_count * positive_count * (count - predicted_count) * (count - positive_count)) ** 0.5
    return (true_positive_count * count - predicted_count * positive_count) / (denominator or 1)

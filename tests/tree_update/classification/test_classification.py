"""Tests the k-mer classifier, and the checks of a reference's taxonomy."""

import json
from dataclasses import replace
from unittest.mock import patch

import pytest

from cladeweave.core.sequences import SequenceRecord
from cladeweave.core.taxon_ids import assign_taxon_ids
from cladeweave.io.newick import parse_newick
from cladeweave.io.reference import read_reference
from cladeweave.io.taxonomy import read_taxonomy
from cladeweave.tree_update.classification import predictor
from cladeweave.tree_update.classification.kmer_classifier import KmerClassifier
from cladeweave.tree_update.reference.taxonomy_checks import find_non_monophyletic_taxa
from cladeweave.tree_update.search.sample_ids import QuerySettings
from cladeweave.tree_update.search.samples import find_samples
from support import generate_dna, mutate_sequence, read_table, reverse_complement, run_command, write_file

RANKS = ("order", "family", "genus", "species")
GENUS = RANKS.index("genus")


def run_classify(reference_directory, queries, directory, *options):
    queries_path = write_file(directory / "queries.fa", queries)
    calls_path = directory / "calls.tsv"
    run_command(
        "classify", "--reference", reference_directory, "--queries", queries_path, "--out", calls_path, *options
    )
    return {row["id"]: row for row in read_table(calls_path)}


def test_known_genera_are_assigned_and_novel_genera_flagged(data_directory, update_directory):
    true_lineages = read_taxonomy(data_directory / "true_taxonomy.tsv").lineages
    reference_genera = {lineage[GENUS] for lineage in read_taxonomy(data_directory / "taxonomy.tsv").lineages.values()}
    known_outcomes = []
    novel_outcomes = []
    for call in read_table(update_directory / "calls.tsv"):
        true_genus = true_lineages[call["id"]][GENUS]
        if true_genus in reference_genera:
            known_outcomes.append(call["lineage"].split(";")[GENUS : GENUS + 1] == [true_genus])
        else:
            novel_outcomes.append(call["novel_rank"] in ("family", "genus"))
    assert len(known_outcomes) >= 5
    assert len(novel_outcomes) >= 5
    assert sum(known_outcomes) >= 0.85 * len(known_outcomes)
    assert sum(novel_outcomes) >= 0.7 * len(novel_outcomes)


def test_confidence_falls_and_novelty_rises_down_the_ranks(update_directory):
    for call in read_table(update_directory / "calls.tsv"):
        confidences = [float(call[f"{rank}_confidence"]) for rank in RANKS]
        novelties = [float(call[f"{rank}_novelty"]) for rank in RANKS]
        assert confidences == sorted(confidences, reverse=True)
        assert novelties == sorted(novelties)
        assert call["lineage"].split(";")[-1] == call["taxon"]


def test_min_confidence_limits_the_rank_of_an_exact_match(reference_directory, reference_sequences, tmp_path):
    queries = dict(list(reference_sequences.items())[::10])
    calls = run_classify(reference_directory, queries, tmp_path)
    assert sum(call["taxon"] == name.replace("_", " ") for name, call in calls.items()) >= len(calls) - 1
    assert all(call["identity"] == "1.0" for call in calls.values())

    strict_calls = run_classify(reference_directory, queries, tmp_path, "--min-confidence", 0.99)
    assigned_calls = [call for call in strict_calls.values() if call["rank"]]
    assert assigned_calls
    for call in assigned_calls:
        assert call["rank"] != "species"
        assert float(call["confidence"]) >= 0.99


def test_repeated_reads_are_classified_once(reference_directory, reference_sequences):
    reference = read_reference(reference_directory)
    first, second = list(reference_sequences.values())[:2]
    reads = [first, second, first, reverse_complement(first)]
    records = [SequenceRecord(f"read{index}", read, "queries") for index, read in enumerate(reads)]
    samples = find_samples(reference, records, QuerySettings(), 1)
    # Equal matches count as repeats even if they are distinct objects.
    samples[2].matches = [replace(match, bases=match.bases.copy()) for match in samples[2].matches]
    with patch.object(predictor, "collect_evidence", wraps=predictor.collect_evidence) as spy:
        calls = KmerClassifier().classify(reference, samples, 0.5, 1)
    _, _, searches, _, _ = spy.call_args.args
    assert spy.call_count == 1
    assert len(searches) == 3
    assert calls[2] == replace(calls[0], id="read2", records="read2")
    assert calls[3] == replace(calls[0], id="read3", records="read3", strand="reverse")
    assert calls[1].nearest != calls[0].nearest


def test_ties_and_missing_ranks(tmp_path, rng):
    ancestor = generate_dna(600, rng)
    sequences = {}
    for order, family in (("O", "F"), ("", "G")):
        family_ancestor = mutate_sequence(ancestor, 0.12, rng)
        for genus in (f"{family}a", f"{family}b", f"{family}c"):
            genus_ancestor = mutate_sequence(family_ancestor, 0.04, rng)
            for index in range(4):
                header = f"{genus}{index};tax=c:C,o:{order},f:{family},g:{genus};"
                sequences[header] = mutate_sequence(genus_ancestor, 0.005, rng)
    first_sequence, *_, last_sequence = sequences.values()
    sequences["identical;tax=c:C,o:O,f:F,g:Fb;"] = first_sequence
    reference_directory = tmp_path / "reference"
    run_command("build", "--sequences", write_file(tmp_path / "m.fa", sequences), "--out", reference_directory)

    calls = run_classify(reference_directory, {"tied": first_sequence, "no_order": last_sequence}, tmp_path)
    assert calls["tied"]["lineage"] == "C;O;F"  # the lowest taxon that the tied genera share
    assert calls["no_order"]["lineage"] == "C;;G;Gc"


def test_a_name_is_two_taxa_only_under_two_parents():
    taxa = assign_taxon_ids(["family", "genus"], [("", "G"), ("F1", "G"), ("F1", "H"), ("F2", "H")])
    assert taxa.taxon_ids[0, 1] == taxa.taxon_ids[1, 1]
    assert taxa.taxon_ids[2, 1] != taxa.taxon_ids[3, 1]


@pytest.mark.parametrize(
    ("newick", "expected"),
    [("((a1,b1),(a2,b2));", ["a", "b"]), ("(a1,a2,(b1,b2));", []), ("(((a1,x),a2),(b1,b2),c1);", [])],
)
def test_monophyly_ignores_the_root_and_unassigned_tips(newick, expected):
    tree = parse_newick(newick)
    taxa = assign_taxon_ids(["genus"], [(name[:-1],) for name in tree.tip_names])
    assert [result.taxon for result in find_non_monophyletic_taxa(tree, taxa)] == expected


def test_build_reports_a_mislabelled_sequence(data_directory, tmp_path):
    lineages = read_taxonomy(data_directory / "taxonomy.tsv").lineages
    tip_name = next(iter(lineages))
    wrong_lineage = list(lineages.values())[-1]
    lines = (data_directory / "taxonomy.tsv").read_text().splitlines()
    lines[1] = "\t".join([tip_name, *wrong_lineage])
    taxonomy_path = write_file(tmp_path / "taxonomy.tsv", "\n".join(lines))
    output_directory = tmp_path / "reference"
    options = ["--tree", data_directory / "tree.nwk", "--taxonomy", taxonomy_path, "--out", output_directory]
    run_command("build", "--sequences", data_directory / "aligned/marker1.fasta", *options)

    [mislabelled] = read_table(output_directory / "likely_mislabelled.tsv")
    assert mislabelled["id"] == tip_name
    assert mislabelled["labelled"] == wrong_lineage[0]
    assert mislabelled["suggested"] == lineages[tip_name][0]
    assert wrong_lineage[1] in [row["taxon"] for row in read_table(output_directory / "non_monophyletic.tsv")]


def test_a_correct_taxonomy_passes_the_checks(reference_directory):
    checks = json.loads((reference_directory / "checks.json").read_text())
    assert checks["non_monophyletic"] == []
    assert checks["likely_mislabelled"] == []
    assert checks["accuracy"]["marker1"][GENUS]["named_when_known"] > 0.8

"""Tests the vote among identical sequences, and the limitations that `accuracy.tsv` reports."""

import numpy as np
import pytest

from support import generate_dna, mutate_sequence, read_table, run_command, write_file

# The labels of identical sequences, as "genus species", and the expected call.
CASES = {
    "wrong_genus": (["G1 z", *["G0 a"] * 3], "G0 a"),
    "wrong_species": ([*["G1 a"] * 4, "G1 z"], "G1 a"),
    "more_copies_than_hits": ([*["G2 a"] * 20, "G0 z"], "G2 a"),
    "longer_mislabel": (["G0 z", *["G3 a"] * 4], "G3 a"),
    "one_against_one": (["G4 a", "G4 b"], "G4"),
    "shared": ([*["G5 a"] * 3, *["G5 b"] * 2], "G5"),
    "shared_beyond_hits": ([*["G6 a"] * 15, *["G6 b"] * 12], "G6"),
}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("votes")
    rng = np.random.default_rng(1)
    ancestor = generate_dna(400, rng)
    family_ancestors = [mutate_sequence(ancestor, 0.12, rng) for _ in range(2)]
    records = []
    queries = {}
    for genus_index, (case, (labels, _)) in enumerate(CASES.items()):
        genus_ancestor = mutate_sequence(family_ancestors[genus_index // 6], 0.06, rng)
        for epithet in "wxyz":
            species_ancestor = mutate_sequence(genus_ancestor, 0.02, rng)
            for index in range(3):
                label = f"G{genus_index} {epithet}"
                records.append(
                    (f"{label.replace(' ', '')}{index}", label, mutate_sequence(species_ancestor, 0.003, rng))
                )
        queries[case] = mutate_sequence(genus_ancestor, 0.02, rng)
        for index, label in enumerate(labels):
            end = -10 if case == "longer_mislabel" and index else None
            records.append((f"{case}{index}", label, queries[case][:end]))
    sequences = {
        f"{name};tax=o:O,f:F{int(label[1]) // 6},g:{label[:2]},s:{label};": sequence
        for name, label, sequence in records
    }
    write_file(directory / "queries.fa", queries)
    run_command("build", "--sequences", write_file(directory / "m.fa", sequences), "--out", directory / "reference")
    return directory


def test_majority_is_called_and_ties_back_off(directory):
    inputs = ["--reference", directory / "reference", "--queries", directory / "queries.fa"]
    run_command("classify", *inputs, "--out", directory / "calls.tsv")
    actual = {row["id"]: row["taxon"] for row in read_table(directory / "calls.tsv")}
    assert actual == {case: expected for case, (_, expected) in CASES.items()}


def test_only_outvoted_labels_are_listed(directory):
    rows = read_table(directory / "reference/likely_mislabelled.tsv")
    assert {row["id"]: (row["rank"], row["labelled"], row["suggested"], row["confidence"]) for row in rows} == {
        "wrong_genus0": ("genus", "G1", "G0", "0.75"),
        "wrong_species4": ("species", "G1 z", "G1 a", "0.8"),
        "more_copies_than_hits20": ("genus", "G0", "G2", "0.9524"),
        "longer_mislabel0": ("genus", "G0", "G3", "0.8"),
    }


def test_accuracy_reports_untested_ranks(directory):
    order, family, genus, _ = read_table(directory / "reference/accuracy.tsv")
    assert (order["taxa"], order["novel_trials"], order["overcalled_when_novel"]) == ("1", "0", "")
    assert "only 1 taxon" in order["note"]
    assert family["overcalled_when_novel"] != "0.0"
    assert "2 of 2 taxa held out" in family["note"]
    assert (genus["taxa"], genus["novel_taxa"], genus["note"]) == ("7", "7", "")
    assert genus["overcalled_when_novel"]

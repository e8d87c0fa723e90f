"""Screening of simulated samples with known faults, through the Python API."""

import numpy as np
import pytest

import cladeweave as cw
from support import generate_dna, mutate_sequence, reverse_complement

RANKS = ["family", "genus", "species"]
ADAPTERS = "TCGTCGGCAGCGTCAGATGTGTATAAGAGACAG", "CTGTCTCTTATACACATCTCCGAGCCCACGAGAC"
STOP_CODONS = ("TAA", "TAG", "TGA")
LENGTH = 900


def remove_stop_codons(sequence):
    codons = (sequence[start : start + 3] for start in range(0, len(sequence), 3))
    return "".join("C" + codon[1:] if codon in STOP_CODONS else codon for codon in codons)


def simulate_marker(rng):
    """Return a coding sequence for each of 4 species in 3 genera in 4 families."""
    root = generate_dna(LENGTH, rng)
    sequences = {}
    for family in range(4):
        family_sequence = mutate_sequence(root, 0.06, rng)
        for genus in range(3):
            genus_sequence = mutate_sequence(family_sequence, 0.025, rng)
            for species in range(4):
                sequence = mutate_sequence(genus_sequence, 0.006, rng)
                sequences[f"f{family}g{genus}s{species}"] = remove_stop_codons(sequence)
    return sequences


def build_reference(markers):
    names = list(markers["a"])
    clades = names
    for size in (4, 3, 4):
        clades = [f"({','.join(clades[start : start + size])})" for start in range(0, len(clades), size)]
    taxonomy = cw.Taxonomy(RANKS, {name: (name[:2], name[:4], name) for name in names})
    return cw.build_reference(markers, tree=clades[0] + ";", taxonomy=taxonomy)


@pytest.fixture(scope="module")
def markers():
    rng = np.random.default_rng(11)
    return {"a": simulate_marker(rng), "b": simulate_marker(rng)}


@pytest.fixture(scope="module")
def reference(markers):
    return build_reference(markers)


def classify_one(reference, *sequences, **options):
    queries = {f"record{index}": sequence for index, sequence in enumerate(sequences)}
    [call] = cw.classify_sequences(reference, queries, sample_table=dict.fromkeys(queries, "q"), **options).calls
    return call


def substitute(sequence, *positions):
    bases = list(sequence)
    for position in positions:
        bases[position] = "C" if bases[position] != "C" else "G"
    return "".join(bases)


@pytest.mark.parametrize("is_reversed", [False, True])
def test_adapters_are_clipped_and_do_not_change_the_call(reference, markers, is_reversed):
    amplicon = substitute(markers["a"]["f1g1s1"][200:600], 200)
    read = ADAPTERS[0] + amplicon + ADAPTERS[1] + "ACGTTGCATG"
    call = classify_one(reference, reverse_complement(read) if is_reversed else read)
    assert call.flags == "clipped"
    assert call.lineage == classify_one(reference, amplicon).lineage != ""
    [evidence] = call.evidence
    expected_before, expected_after = (44, 33) if is_reversed else (33, 44)
    # An adapter's innermost bases can match the marker by chance.
    assert expected_before - 5 <= evidence.clipped_before <= expected_before
    assert expected_after - 5 <= evidence.clipped_after <= expected_after
    assert (evidence.start, evidence.end) == (evidence.clipped_before + 1, len(read) - evidence.clipped_after)


def test_a_terminal_substitution_is_kept(reference, markers):
    call = classify_one(reference, substitute(markers["a"]["f1g1s1"], 0, -1))
    assert (call.flags, call.bases) == ("", LENGTH)


def test_an_intron_is_spliced_out(reference, markers, rng):
    sequence = markers["a"]["f2g0s3"]
    call = classify_one(reference, sequence[:450] + generate_dna(300, rng) + sequence[450:])
    assert (call.evidence[0].spliced_bases, call.bases, call.identity) == (300, LENGTH, 1)


def test_frameshifts_are_reverted_but_a_codon_deletion_is_not(reference, markers):
    sequence = markers["a"]["f2g0s3"]
    call = classify_one(reference, sequence[:200] + "T" + sequence[200:600] + sequence[602:])
    assert "frameshift" in call.flags
    assert (call.evidence[0].corrected_indels, call.bases, call.identity) == (2, LENGTH, 1)
    assert classify_one(reference, sequence[:600] + sequence[603:]).flags == ""


def test_a_chimera_is_rejected_with_its_parents_unless_it_is_kept(reference, markers):
    chimera = markers["a"]["f0g0s0"][:350] + markers["a"]["f3g1s2"][350:]
    result = cw.update_tree(reference, {"chimera": chimera, "clean": substitute(markers["a"]["f1g1s1"], 400)})
    call = result.calls[0]
    assert (call.status, call.flags) == ("rejected", "chimera")
    parents = call.evidence[0].chimera
    assert (parents.left_parent[:4], parents.right_parent[:4]) == ("f0g0", "f3g1")
    assert abs(parents.breakpoint - 350) < 40
    assert parents.left_parent in call.reason
    assert set(result.tree.node_of_tip) == {*reference.tip_names, "clean"}
    assert list(cw.place_sequences(reference, {"chimera": chimera}).placements) == []
    assert "chimera" in cw.update_tree(reference, {"chimera": chimera}, keep_flagged=True).tree.node_of_tip


def test_new_genera_are_accepted_without_flags(reference, markers, rng):
    queries = {name: remove_stop_codons(mutate_sequence(row, 0.03, rng)) for name, row in markers["a"].items()}
    calls = cw.classify_sequences(reference, queries).calls
    assert {(call.status, call.flags) for call in calls} == {("ok", "")}


def test_markers_of_two_families_are_rejected_and_those_of_two_genera_are_flagged(reference, markers):
    mixed = classify_one(reference, markers["a"]["f0g0s0"], markers["b"]["f1g0s0"])
    assert (mixed.status, mixed.flags) == ("rejected", "marker_conflict")
    assert [row.taxon[:2] for row in mixed.evidence] == ["f0", "f1"]
    hybrid = classify_one(reference, markers["a"]["f0g0s0"], markers["b"]["f0g1s0"])
    assert (hybrid.status, hybrid.flags) == ("ok", "marker_conflict")


def test_a_marker_of_another_family_is_not_added_to_a_tip(markers):
    tip = "f0g0s0"
    reference = build_reference({"a": markers["a"], "b": {n: row for n, row in markers["b"].items() if n != tip}})
    for source, expected_status in ((tip, "ok"), ("f2g0s0", "rejected")):
        result = cw.update_tree(reference, {tip: markers["b"][source]}, on_existing="add-marker")
        assert result.calls[0].status == expected_status


def test_a_reference_of_one_genus_can_say_not_this_genus(markers, rng):
    sequences = {name: row for name, row in markers["a"].items() if name.startswith("f0g0")}
    taxonomy = cw.Taxonomy(RANKS, {name: (name[:2], name[:4], name) for name in sequences})
    reference = cw.build_reference({"a": sequences}, taxonomy=taxonomy)
    member = classify_one(reference, mutate_sequence(sequences["f0g0s0"], 0.01, rng))
    assert member.lineage.startswith("f0;f0g0")
    outsider = classify_one(reference, markers["a"]["f1g0s0"])
    assert (outsider.status, outsider.taxon, outsider.novel_rank) == ("ok", "", "genus")
    assert "outside_reference" in outsider.flags
    contaminant = classify_one(reference, mutate_sequence(markers["a"]["f1g0s0"], 0.15, rng))
    assert contaminant.status == "rejected"
    assert "contaminant" in contaminant.reason


def test_exact_copies_are_never_novel(reference, markers):
    calls = cw.classify_sequences(reference, markers["a"]).calls
    assert {(call.flags, call.novel_rank) for call in calls} == {("identical_to_tip", "")}


def test_a_read_with_many_indel_errors_gets_its_genus(reference, markers, rng):
    bases = [rng.choice([base, "", base + "A"], p=[0.95, 0.025, 0.025]) for base in markers["a"]["f2g1s0"]]
    call = classify_one(reference, "".join(bases))
    assert call.lineage.startswith("f2;f2g1")
    assert call.identity > 0.99


def test_a_marker_that_only_one_genus_has_does_not_make_other_families_contaminants(markers, rng):
    sparse_marker = {name: row for name, row in markers["b"].items() if name.startswith("f0g0")}
    reference = build_reference({"a": markers["a"], "b": sparse_marker})
    call = classify_one(reference, markers["a"]["f3g0s0"], mutate_sequence(markers["b"]["f3g0s0"], 0.15, rng))
    assert call.status == "ok"

"""Tests the bounds of a match in circular records and in genes with long insertions."""

from unittest.mock import patch

import pytest

from cladeweave.alphabet import decode_sequence, encode_sequence
from cladeweave.core.reference import Reference
from cladeweave.core.sequences import SequenceRecord
from cladeweave.tree_update.reference.marker_preparation import prepare_marker
from cladeweave.tree_update.search import loci
from cladeweave.tree_update.search.regions import FLANK_LENGTH
from support import generate_dna, mutate_sequence, reverse_complement

GENE_LENGTH = 600


@pytest.fixture
def gene(rng):
    return generate_dna(GENE_LENGTH, rng)


def build_reference(genes, rng):
    names = ["a", "b", "c", "d"]
    markers = []
    for index, gene in enumerate(genes):
        records = {name: SequenceRecord(name, mutate_sequence(gene, 0.02, rng), "m.fa") for name in names}
        markers.append(prepare_marker(f"m{index}", records, names, needs_alignment=False)[0])
    return Reference(names, markers)


def find_match(reference, record):
    [[match]] = loci.find_loci(reference, encode_sequence(record))
    return match


@pytest.mark.parametrize("intron_length", [0, 2000])
def test_every_rotation_on_either_strand_gives_one_match(gene, rng, intron_length):
    reference = build_reference([gene], rng)
    locus = gene[:250] + generate_dna(intron_length, rng) + gene[250:]
    circle = locus + generate_dna(9000, rng)
    expected_bases = circle[-FLANK_LENGTH:] + circle[: len(locus) + FLANK_LENGTH]
    distances = (-500, -20, 0, 1, 3, 7, 15, 30, 120, 300)
    for origin in (*distances, *(len(locus) - distance for distance in distances)):
        rotated = circle[origin:] + circle[:origin]
        for record in (rotated, reverse_complement(rotated)):
            match = find_match(reference, record)
            assert decode_sequence(match.bases) == expected_bases, origin
            assert 0 <= match.start < len(record)
            region = (record + record)[match.start : match.start + len(match.bases)]
            assert (region if match.strand == "forward" else reverse_complement(region)) == expected_bases


@pytest.mark.parametrize("origin", [12, 100, 300, 550])
def test_a_marker_that_is_the_full_circle_is_restored(gene, rng, origin):
    match = find_match(build_reference([gene], rng), gene[origin:] + gene[:origin])
    assert decode_sequence(match.bases) == gene


def test_a_linear_record_does_not_wrap(gene, rng):
    reference = build_reference([gene], rng)
    for missing_length, flank_length in ((0, 200), (5, 200), (40, 3000), (200, 3000)):
        match = find_match(reference, gene[missing_length:] + generate_dna(flank_length, rng))
        assert (match.start, len(match.bases)) == (0, GENE_LENGTH - missing_length + FLANK_LENGTH)


def test_a_read_with_foreign_ends_is_not_searched_again(gene, rng):
    reference = build_reference([gene], rng)
    with patch.object(loci, "NeighbourSearch", wraps=loci.NeighbourSearch) as spy:
        find_match(reference, generate_dna(30, rng) + gene[100:400] + generate_dna(30, rng))
    assert spy.call_count <= 2  # one search per strand
    assert {len(call.args[2]) for call in spy.call_args_list} == {360}


def test_overlapping_markers_are_one_locus_across_the_origin(gene, rng):
    reference = build_reference([gene, gene[200:]], rng)
    record = gene[150:] + generate_dna(3000, rng) + gene[:150]
    [locus] = loci.find_loci(reference, encode_sequence(record))
    assert [match.marker_index for match in locus] == [0, 1]


@pytest.mark.parametrize("splice_sites", [(60,), (300,), (540,), (150, 400)])
@pytest.mark.parametrize("intron_length", [700, 5000])
def test_one_match_spans_all_exons(gene, rng, splice_sites, intron_length):
    reference = build_reference([gene], rng)
    locus = gene
    for site in reversed(splice_sites):
        locus = locus[:site] + generate_dna(intron_length, rng) + locus[site:]
    assert decode_sequence(find_match(reference, locus).bases) == locus
    match = find_match(reference, generate_dna(8000, rng) + locus + generate_dna(8000, rng))
    assert (match.start, len(match.bases)) == (8000 - FLANK_LENGTH, len(locus) + 2 * FLANK_LENGTH)


def test_a_marker_in_an_intron_is_a_separate_locus(gene, rng):
    nested_gene = generate_dna(200, rng)
    reference = build_reference([gene, nested_gene], rng)
    record = gene[:300] + generate_dna(700, rng) + nested_gene + generate_dna(700, rng) + gene[300:]
    assert [len(locus) for locus in loci.find_loci(reference, encode_sequence(record))] == [1, 1]


def test_tandem_copies_are_not_joined(gene, rng):
    reference = build_reference([gene], rng)
    record = "".join(generate_dna(400, rng) + mutate_sequence(gene, 0.01, rng) for _ in range(4))
    assert len(find_match(reference, record).bases) <= GENE_LENGTH + 2 * FLANK_LENGTH

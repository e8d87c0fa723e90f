"""Tests how a marker is prepared, and how queries are matched and aligned to it."""

from unittest.mock import patch

import numpy as np
import pytest

from cladeweave.alphabet import decode_sequence, encode_sequence
from cladeweave.core.reference import Reference
from cladeweave.core.sequences import SequenceRecord
from cladeweave.errors import InputError
from cladeweave.kernels.alignment import NO_COLUMN
from cladeweave.simulation.markers import simulate_marker
from cladeweave.simulation.trees import relax_clock, simulate_yule_tree
from cladeweave.tree_update.reference.marker_preparation import prepare_marker
from cladeweave.tree_update.search import sequence_search
from cladeweave.tree_update.search.clade_search import find_related_clade
from cladeweave.tree_update.search.loci import NoMarkerError, find_loci
from cladeweave.tree_update.search.profile_alignment import align_to_marker
from cladeweave.tree_update.search.sample_ids import QuerySettings
from cladeweave.tree_update.search.samples import find_samples
from support import generate_dna, mutate_sequence, reverse_complement

TIP_COUNT = 60


@pytest.fixture
def simulated(rng):
    return simulate_marker(relax_clock(simulate_yule_tree(TIP_COUNT, rng), 0.15, rng), 500, 0.08, rng)


def prepare_sequences(sequences, name="m"):
    records = {str(index): SequenceRecord(str(index), sequence, name) for index, sequence in enumerate(sequences)}
    return prepare_marker(name, records, list(records), needs_alignment=True)


def get_columns(marker, sequence_index):
    return marker.alignment.columns[marker.sequences.get_slice(sequence_index)]


def find_aligned_pairs(first_columns, second_columns):
    _, first_positions, second_positions = np.intersect1d(first_columns, second_columns, return_indices=True)
    return set(zip(first_positions, second_positions, strict=True))


def test_alignment_recovers_true_homologies_on_either_strand(simulated):
    sequences = [decode_sequence(bases) for bases in simulated.bases]
    reversed_indices = range(0, TIP_COUNT, 5)
    for index in reversed_indices:
        sequences[index] = reverse_complement(sequences[index])
    marker, summary = prepare_sequences(sequences)
    assert summary.reverse_complemented_tips == [str(index) for index in reversed_indices]
    for index in range(TIP_COUNT):
        assert (np.diff(get_columns(marker, index)) > 0).all()
    for first, second in ((0, 59), (10, 35), (20, 21)):
        expected = find_aligned_pairs(simulated.columns[first], simulated.columns[second])
        actual = find_aligned_pairs(get_columns(marker, first), get_columns(marker, second))
        assert len(actual & expected) > 0.93 * len(expected)


def test_equal_lengths_do_not_imply_an_alignment(simulated, rng):
    _, summary = prepare_sequences([decode_sequence(bases[:400]) for bases in simulated.bases])
    assert summary.alignment_source == "computed"
    ancestor = generate_dna(400, rng)
    _, summary = prepare_sequences([mutate_sequence(ancestor, 0.1, rng) for _ in range(30)])
    assert summary.alignment_source == "given"


def test_query_alignment_recovers_long_indels(simulated, rng):
    marker, _ = prepare_sequences([decode_sequence(simulated.get_aligned_sequence(tip)) for tip in range(TIP_COUNT)])
    sequence = decode_sequence(marker.sequences[9])
    expected = get_columns(marker, 9)
    query = encode_sequence(sequence[:100] + generate_dna(80, rng) + sequence[100:300] + sequence[340:])
    [[match]] = find_loci(Reference([], [marker]), query)
    actual, _ = align_to_marker(marker, match.bases, match.hits)
    assert len(actual) == len(query)
    assert (actual[105:175] == NO_COLUMN).all()
    assert (actual[:90] == expected[:90]).all()
    assert (actual[390:] == expected[350:]).all()


@pytest.mark.parametrize("copy_count", [1, 9])  # nine copies make every k-mer common in the index
def test_a_relative_with_no_shared_kmers_is_found(rng, copy_count):
    sequences = [generate_dna(900, rng) for _ in range(40)] * copy_count
    marker, _ = prepare_sequences([sequence + "-" for sequence in sequences])
    query = list(sequences[33])
    query[::3] = ["ACGT"["ACGT".index(base) - 1] for base in query[::3]]
    [[match]] = find_loci(Reference([], [marker]), encode_sequence("".join(query)))
    assert match.strand == "forward"
    assert match.hits.sequence_indices[0] % 40 == 33
    with pytest.raises(NoMarkerError):
        find_loci(Reference([], [marker]), encode_sequence(generate_dna(900, rng)))


def test_a_query_that_resembles_only_a_clade_profile_is_found(rng):
    ancestors = [generate_dna(500, rng) for _ in range(8)]
    sequences = [mutate_sequence(ancestor, 0.25, rng) + "-" for ancestor in ancestors for _ in range(16)]
    marker, _ = prepare_sequences(sequences)
    query = mutate_sequence(ancestors[5], 0.4, rng)
    hits = find_related_clade(marker, encode_sequence(query))
    assert hits.sequence_indices[0] // 16 == 5
    assert find_related_clade(marker, encode_sequence(generate_dna(500, rng))) is None


def test_a_region_in_two_markers_gets_the_unassigned_marker(rng):
    gene = generate_dna(600, rng)
    spacer = generate_dna(400, rng)
    shared_region = gene[-120:]
    gene_marker, _ = prepare_sequences([gene] * 2, "gene")
    spacer_marker, _ = prepare_sequences([mutate_sequence(shared_region, 0.02, rng) + spacer] * 2, "spacer")
    records = [SequenceRecord("q", shared_region, "q.fa"), SequenceRecord("q", gene, "q.fa")]
    [sample] = find_samples(Reference(["0", "1"], [gene_marker, spacer_marker]), records, QuerySettings(), 1)
    assert [len(match.bases) for match in sample.matches] == [600, 120]


def test_repeated_reads_are_searched_once(rng):
    gene = generate_dna(600, rng)
    marker, _ = prepare_sequences([gene] * 2)
    reads = [gene[:200], "ACGT", gene[300:], gene[:200], "ACGT"]
    records = [SequenceRecord(f"read{index}", read, "q.fa") for index, read in enumerate(reads)]
    with patch.object(sequence_search, "find_loci", wraps=find_loci) as spy:
        samples = find_samples(Reference(["0", "1"], [marker]), records, QuerySettings(), 1)
    assert spy.call_count == 3
    assert [sample.outcome.is_accepted for sample in samples] == [True, False, True, True, False]


def test_library_errors_name_parameters(rng):
    gene = generate_dna(600, rng)
    marker, _ = prepare_sequences([gene] * 2)
    records = [SequenceRecord(name, gene, "queries") for name in ("0", "q", "q")]
    with pytest.raises(InputError, match=r"'0' is already .*`on_existing`.* 'q' is .*`on_duplicate='longest'`"):
        find_samples(Reference(["0", "1"], [marker]), records, QuerySettings(), 1)

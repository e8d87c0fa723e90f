"""Keeping a given alignment, and orienting its rows."""

import numpy as np
import pytest

from cladeweave import alphabet
from cladeweave.core.sequences import SequenceRecord
from cladeweave.tree_update.reference.marker_preparation import prepare_marker
from cladeweave.tree_update.reference.progressive_alignment import find_reversed_sequences


def generate_bases(rng, length):
    return "".join(rng.choice(list("ACGT"), length))


def reverse_complement(sequence):
    return alphabet.decode_sequence(alphabet.reverse_complement(alphabet.encode_sequence(sequence)))


@pytest.mark.parametrize("is_reversed", [False, True])
def test_only_the_unaligned_row_is_realigned(is_reversed):
    rng = np.random.default_rng(0)
    left, middle, right = (generate_bases(rng, length) for length in (100, 10, 100))
    # An aligner would put the two copies of `middle` in the same columns.
    rows = [left + middle + "-" * 10 + right, left + "-" * 10 + middle + right] * 3
    last_row = reverse_complement(left + "-" * 20 + right) if is_reversed else left + right
    records = {str(index): SequenceRecord(str(index), row, "m") for index, row in enumerate([*rows, last_row])}
    marker, summary = prepare_marker("m", records, list(records), True)
    assert (summary.alignment_source, summary.column_count) == ("given", 220)
    assert summary.reverse_complemented_tips == (["6"] if is_reversed else [])
    for index, row in enumerate(rows):
        expected_columns = [column for column, symbol in enumerate(row) if symbol != "-"]
        assert marker.alignment.columns[marker.sequences.get_slice(index)].tolist() == expected_columns
    last_columns = marker.alignment.columns[marker.sequences.get_slice(6)].tolist()
    assert last_columns[:90] + last_columns[-90:] == [*range(90), *range(130, 220)]


def test_common_inverted_motif_does_not_reverse_a_clade():
    rng = np.random.default_rng(0)
    core, motif, body = (generate_bases(rng, length) for length in (60, 30, 200))
    majority = [body + motif + generate_bases(rng, 40) for _ in range(30)]
    relative = body + core + generate_bases(rng, 100)
    tail = generate_bases(rng, 50)
    # The clade's second member has no relative but the first.
    clade = [core + reverse_complement(motif) + tail, reverse_complement(motif) + tail]
    sequences = [*majority, relative, *clade, reverse_complement(body)]
    flags = find_reversed_sequences([alphabet.encode_sequence(sequence) for sequence in sequences])
    assert np.flatnonzero(flags).tolist() == [33]

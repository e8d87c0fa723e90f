"""Aligns a query to a profile by the Viterbi algorithm, within a band and with gap costs that vary by column."""

from typing import NamedTuple

import numpy as np

from cladeweave.alphabet import BASE_INDEX
from cladeweave.arrays import ColumnIndices, EncodedSequence, FloatArray, Indices
from cladeweave.kernels.decorators import kernel

NO_COLUMN = -1  # the column of a base that is inserted or clipped
GAP_INDEX = 4  # follows A, C, G and T in a table of column counts
AMBIGUOUS_INDEX = 4  # follows A, C, G and T in a table of emissions
MATCH_MATCH, MATCH_DELETE, DELETE_MATCH, DELETE_DELETE = range(4)  # the types of transition

_INSERTION_OPEN_SCORE = -8.0
_IMPOSSIBLE_SCORE = -1e30

# The two low bits of a traceback cell hold the state that precedes the cell's match state.
_MATCH, _INSERT, _DELETE, _BEGIN = range(4)
_STATE_MASK = 0b0011
_EXTENDS_INSERTION = 0b0100
_EXTENDS_DELETION = 0b1000


class Profile(NamedTuple):
    """A profile hidden Markov model. All scores are in bits.

    Attributes:
        emission_scores: `[column, base]`, for A, C, G, T and `AMBIGUOUS_INDEX`.
        transition_scores: `[column, transition type]`, for the transition into the column from the previous one.
        insertion_score: The score of each inserted base after the first.
        clip_score: The score of each unaligned base at either end of the query.
    """

    emission_scores: FloatArray
    transition_scores: FloatArray
    insertion_score: float
    clip_score: float


@kernel
def count_bases(
    bases: EncodedSequence, columns: ColumnIndices, offsets: Indices, weights: FloatArray, width: int
) -> FloatArray:
    """Count the bases and internal gaps in each column. Terminal gaps and ambiguous bases are not counted.

    Args:
        bases: The packed sequences.
        columns: The column of each of `bases`.
        offsets: `[sequence + 1]`, where each sequence starts in `bases`.
        weights: `[sequence]`, the weight of each sequence.
        width: The number of columns.

    Returns:
        `[column, base]`, the weighted counts of A, C, G, T and `GAP_INDEX`.
    """
    counts = np.zeros((width, 5))
    # A column's gaps are the sequences that span it, less those that have a base in it.
    depth_changes = np.zeros(width + 1)
    for sequence_index, weight in enumerate(weights):
        start = offsets[sequence_index]
        end = offsets[sequence_index + 1]
        depth_changes[columns[start]] += weight
        depth_changes[columns[end - 1] + 1] -= weight
        for position in range(start, end):
            counts[columns[position], GAP_INDEX] -= weight
            base = BASE_INDEX[bases[position]]
            if base >= 0:
                counts[columns[position], base] += weight
    depth = 0.0
    for column in range(width):
        depth += depth_changes[column]
        counts[column, GAP_INDEX] = max(0.0, counts[column, GAP_INDEX] + depth)
    return counts


@kernel
def count_transitions(columns: ColumnIndices, offsets: Indices, weights: FloatArray, width: int) -> FloatArray:
    """Count the transitions into each column.

    Args:
        columns: The column of each base of the packed sequences.
        offsets: `[sequence + 1]`, where each sequence starts in `columns`.
        weights: `[sequence]`, the weight of each sequence.
        width: The number of columns.

    Returns:
        `[column, transition type]`, the weighted counts.
    """
    counts = np.zeros((width, 4))
    for sequence_index, weight in enumerate(weights):
        for position in range(offsets[sequence_index] + 1, offsets[sequence_index + 1]):
            previous_column = columns[position - 1]
            column = columns[position]
            if column == previous_column + 1:
                counts[column, MATCH_MATCH] += weight
                continue
            counts[previous_column + 1, MATCH_DELETE] += weight
            for deleted_column in range(previous_column + 2, column):
                counts[deleted_column, DELETE_DELETE] += weight
            counts[column, DELETE_MATCH] += weight
    return counts


@kernel
def align_to_profile(
    query: EncodedSequence, profile: Profile, band_starts: Indices, band_ends: Indices
) -> tuple[ColumnIndices, float]:
    """Find the best local alignment of `query` to `profile`.

    Args:
        query: The sequence to align.
        profile: The scores.
        band_starts: `[base]`, the first column that each base may match. It must not decrease.
        band_ends: `[base]`, the column after the last that each base may match. It must not decrease.

    Returns:
        The column of each base, or `NO_COLUMN`; and the alignment's score in bits.
    """
    length = len(query)
    width = len(profile.emission_scores)
    transitions = profile.transition_scores
    row_offsets = np.zeros(length + 1, np.int64)
    for position in range(length):
        row_offsets[position + 1] = row_offsets[position] + band_ends[position] - band_starts[position]
    traceback = np.empty(row_offsets[length], np.uint8)
    scores = np.empty((width + 1, 3))  # [column + 1, state], for one query position, and updated in place
    for index in range(width + 1):
        scores[index, _MATCH] = scores[index, _INSERT] = scores[index, _DELETE] = _IMPOSSIBLE_SCORE

    best_score = _IMPOSSIBLE_SCORE
    best_position = best_column = -1
    for position in range(length):
        base = BASE_INDEX[query[position]] if BASE_INDEX[query[position]] >= 0 else AMBIGUOUS_INDEX
        band_start = band_starts[position]
        row_offset = row_offsets[position] - band_start
        trailing_count = length - 1 - position
        begin_score = _INSERTION_OPEN_SCORE + profile.clip_score * position if position else 0.0
        end_score = _INSERTION_OPEN_SCORE + profile.clip_score * trailing_count if trailing_count else 0.0
        diagonal_match = scores[band_start, _MATCH]
        diagonal_insert = scores[band_start, _INSERT]
        diagonal_delete = scores[band_start, _DELETE]
        left_match = left_delete = _IMPOSSIBLE_SCORE
        for column in range(band_start, band_ends[position]):
            match_score = begin_score
            pointer = _BEGIN
            if diagonal_insert > match_score:
                match_score = diagonal_insert
                pointer = _INSERT
            from_delete = diagonal_delete + transitions[column, DELETE_MATCH]
            if from_delete > match_score:
                match_score = from_delete
                pointer = _DELETE
            from_match = diagonal_match + transitions[column, MATCH_MATCH]
            if from_match >= match_score:
                match_score = from_match
                pointer = _MATCH
            match_score += profile.emission_scores[column, base]

            # The cell above this one is the diagonal neighbour of the next.
            diagonal_match = scores[column + 1, _MATCH]
            diagonal_insert = scores[column + 1, _INSERT]
            diagonal_delete = scores[column + 1, _DELETE]
            open_insertion = diagonal_match + _INSERTION_OPEN_SCORE
            extend_insertion = diagonal_insert + profile.insertion_score
            pointer |= _EXTENDS_INSERTION if extend_insertion > open_insertion else 0

            open_deletion = left_match + transitions[column, MATCH_DELETE]
            extend_deletion = left_delete + transitions[column, DELETE_DELETE]
            pointer |= _EXTENDS_DELETION if extend_deletion > open_deletion else 0
            left_match = match_score
            left_delete = max(open_deletion, extend_deletion)

            traceback[row_offset + column] = pointer
            scores[column + 1, _MATCH] = match_score
            scores[column + 1, _INSERT] = max(open_insertion, extend_insertion)
            scores[column + 1, _DELETE] = left_delete
            if match_score + end_score > best_score:
                best_score = match_score + end_score
                best_position = position
                best_column = column
        # Clear the cells that the band has moved past.
        previous_band_start = band_starts[position - 1] if position else 0
        for index in range(previous_band_start + 1, band_start + 1):
            scores[index, _MATCH] = scores[index, _INSERT] = scores[index, _DELETE] = _IMPOSSIBLE_SCORE

    columns = np.empty(length, np.int32)
    for position in range(length):
        columns[position] = NO_COLUMN
    position = best_position
    column = best_column
    state = _MATCH
    while position >= 0 and state != _BEGIN:
        pointer = traceback[row_offsets[position] + column - band_starts[position]]
        if state == _MATCH:
            columns[position] = column
            position -= 1
            column -= 1
            state = pointer & _STATE_MASK
        elif state == _INSERT:
            position -= 1
            state = _INSERT if pointer & _EXTENDS_INSERTION else _MATCH
        else:
            column -= 1
            state = _DELETE if pointer & _EXTENDS_DELETION else _MATCH
    return columns, best_score

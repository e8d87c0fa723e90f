"""Compares a query with reference sequences: by edits between chained exact matches, or by ungapped segments."""

import numpy as np
from numpy.typing import NDArray

from cladeweave.alphabet import BASE_INDEX
from cladeweave.arrays import EncodedSequence, FloatArray, Indices, IntArray
from cladeweave.kernels.chains import SeedIndex, chain_matches
from cladeweave.kernels.decorators import int64, kernel, kernel_helper

_SATURATED_DISTANCE = 0.5  # edits per base between unrelated sequences
_MAX_SEGMENT_LENGTH = 160  # a longer segment with no seed is assumed to be saturated
_MAX_INDEL_EDITS = 3  # an indel is a single event, whatever its length
_WORD_SIZE = 64
_FORWARD = 1
_BACKWARD = -1

_MATCH_SCORE = 5
_MISMATCH_SCORE = -4
_CHANCE_SEGMENT_SCORE = 70  # an ungapped segment reaches this score by chance
_UNROLL_COUNT = 4
_PADDING = _UNROLL_COUNT - 1

COMPARISON_DTYPE = np.dtype(
    [
        ("edit_count", np.float64),  # fractional where a segment is saturated
        ("overlap", np.int64),  # the unambiguous bases that were compared
        ("bits", np.float64),  # the score of the chain of exact matches
        ("query_start", np.int64),  # where the chain starts in the query
        ("query_end", np.int64),  # the position after the chain in the query
        ("target_prefix_length", np.int64),  # the target's bases before the chain
        ("target_suffix_length", np.int64),  # the target's bases after the chain
    ]
)

type Comparisons = NDArray[np.void]
"""A structured array of `COMPARISON_DTYPE`."""


@kernel
def compare_sequences(
    seeds: SeedIndex, bases: EncodedSequence, offsets: Indices, sequence_indices: Indices
) -> Comparisons:
    """Count the edits between a query and each of several targets, over the region where the two overlap.

    Args:
        seeds: The query's seed index.
        bases: The packed sequences.
        offsets: `[sequence + 1]`, where each sequence starts in `bases`.
        sequence_indices: `[target]`, the sequences to compare with.

    Returns:
        `[target]`, the comparisons. With no exact match, the distance is saturated and the chain's fields are 0.
    """
    query = seeds.bases
    comparisons = np.zeros(len(sequence_indices), COMPARISON_DTYPE)
    deltas = np.empty(2 * _MAX_SEGMENT_LENGTH + 1, np.int32)
    forward = int64(_FORWARD)
    for index, sequence_index in enumerate(sequence_indices):
        comparison = comparisons[index]
        target = bases[offsets[sequence_index] : offsets[sequence_index + 1]]
        chain, bits = chain_matches(seeds, target)
        comparison["bits"] = bits
        if not len(chain):
            comparison["overlap"] = min(len(query), len(target))
            comparison["edit_count"] = _SATURATED_DISTANCE * comparison["overlap"]
            continue

        query_start = int64(chain[0]["query_start"])
        target_start = int64(chain[0]["target_start"])
        comparison["query_start"] = query_start
        comparison["target_prefix_length"] = target_start
        edit_count, overlap = _count_edits(
            query, query_start - 1, query_start, target, target_start - 1, target_start, int64(_BACKWARD), True, deltas
        )
        for match in chain:
            query_gap = match["query_start"] - query_start
            target_gap = match["target_start"] - target_start
            gap_edit_count, gap_overlap = _count_edits(
                query, query_start, query_gap, target, target_start, target_gap, forward, False, deltas
            )
            edit_count += gap_edit_count
            overlap += gap_overlap + match["length"]
            query_start += query_gap + match["length"]
            target_start += target_gap + match["length"]
        query_gap = len(query) - query_start
        target_gap = len(target) - target_start
        gap_edit_count, gap_overlap = _count_edits(
            query, query_start, query_gap, target, target_start, target_gap, forward, True, deltas
        )
        comparison["edit_count"] = edit_count + gap_edit_count
        comparison["overlap"] = overlap + gap_overlap
        comparison["query_end"] = query_start
        comparison["target_suffix_length"] = target_gap
    return comparisons


@kernel_helper
def _count_edits(
    pattern: EncodedSequence,
    pattern_start: int,
    pattern_length: int,
    text: EncodedSequence,
    text_start: int,
    text_length: int,
    direction: int,
    is_terminal: bool,
    deltas: IntArray,
) -> tuple[float, int]:
    """Return the edits between two segments, and the number of unambiguous bases compared.

    Both segments are read from their start in `direction`. If `is_terminal`, the longer one's overhang costs nothing.
    `deltas` is scratch space.
    """
    if pattern_length > text_length:
        pattern, text = text, pattern
        pattern_start, text_start = text_start, pattern_start
        pattern_length, text_length = text_length, pattern_length
    overlap = pattern_length
    for offset in range(pattern_length):
        step = offset * direction
        overlap -= BASE_INDEX[pattern[pattern_start + step]] < 0 or BASE_INDEX[text[text_start + step]] < 0
    indel_length = text_length - pattern_length
    if is_terminal:
        indel_length = 0
        text_length = min(text_length, pattern_length + pattern_length // 4)
    if pattern_length > _MAX_SEGMENT_LENGTH or text_length > 2 * _MAX_SEGMENT_LENGTH:
        return _SATURATED_DISTANCE * overlap + min(indel_length, _MAX_INDEL_EDITS), overlap

    # Myers's (1999) bit-parallel edit distance, in blocks of one word of rows. `deltas` holds the horizontal
    # differences along the last finished row. An ambiguous base matches each base that it stands for.
    for column in range(text_length):
        deltas[column] = 1
    for block_start in range(0, pattern_length, _WORD_SIZE):
        last_row = min(pattern_length - block_start, _WORD_SIZE) - 1
        a_rows = c_rows = g_rows = t_rows = 0
        for row in range(last_row + 1):
            base = int64(pattern[pattern_start + (block_start + row) * direction])
            a_rows |= (base & 1) << row
            c_rows |= (base >> 1 & 1) << row
            g_rows |= (base >> 2 & 1) << row
            t_rows |= (base >> 3) << row
        vertical_plus = -1
        vertical_minus = 0
        for column in range(text_length):
            base = int64(text[text_start + column * direction])
            # Negation turns one bit into a mask of all rows.
            equal = a_rows & -(base & 1) | c_rows & -(base >> 1 & 1) | g_rows & -(base >> 2 & 1) | t_rows & -(base >> 3)
            carry_plus = int64(deltas[column] > 0)
            carry_minus = int64(deltas[column] < 0)
            vertical_change = equal | vertical_minus
            equal |= carry_minus
            wrapped_sum = int64(np.uint64(equal & vertical_plus) + np.uint64(vertical_plus))
            horizontal_change = (wrapped_sum ^ vertical_plus) | equal
            horizontal_plus = vertical_minus | ~(horizontal_change | vertical_plus)
            horizontal_minus = vertical_plus & horizontal_change
            deltas[column] = (horizontal_plus >> last_row & 1) - (horizontal_minus >> last_row & 1)
            horizontal_plus = horizontal_plus << 1 | carry_plus
            horizontal_minus = horizontal_minus << 1 | carry_minus
            vertical_plus = horizontal_minus | ~(vertical_change | horizontal_plus)
            vertical_minus = horizontal_plus & vertical_change

    edit_count = cell_cost = pattern_length
    for column in range(text_length):
        cell_cost += deltas[column]
        edit_count = min(edit_count, cell_cost) if is_terminal else cell_cost
    return float(edit_count - max(0, indel_length - _MAX_INDEL_EDITS)), overlap


@kernel
def score_ungapped_segments(
    query: EncodedSequence, bases: EncodedSequence, offsets: Indices, sequence_indices: Indices
) -> FloatArray:
    """Score targets by the best ungapped segment on each diagonal. This is slow, but needs no exact match.

    Args:
        query: The query.
        bases: The packed sequences.
        offsets: `[sequence + 1]`, where each sequence starts in `bases`.
        sequence_indices: `[target]`, the sequences to score.

    Returns:
        `[target]`, the sum over diagonals of the amount by which the best segment's score exceeds chance.
    """
    # Each pass handles four of the target's bases, which saves most stores. Padding always scores as a mismatch.
    padded_length = len(query) + _PADDING
    query_profile = np.full((16, padded_length + _PADDING), _MISMATCH_SCORE, np.int16)  # [encoded base, position]
    for position, base in enumerate(query):
        query_profile[base, position + _PADDING] = _MATCH_SCORE if BASE_INDEX[base] >= 0 else _MISMATCH_SCORE
    scores = np.zeros(len(sequence_indices), np.float32)
    for index, sequence_index in enumerate(sequence_indices):
        target_length = offsets[sequence_index + 1] - offsets[sequence_index]
        target = np.zeros(target_length + _PADDING, np.uint8)
        for position in range(target_length):
            target[position] = bases[offsets[sequence_index] + position]
        diagonal_scores = np.zeros(padded_length + len(target), np.int16)
        diagonal_maxima = np.zeros(padded_length + len(target), np.int16)
        for position in range(0, target_length, _UNROLL_COUNT):
            running_scores = diagonal_scores[len(target) - position :]
            max_scores = diagonal_maxima[len(target) - position :]
            gains_0 = query_profile[target[position]]
            gains_1 = query_profile[target[position + 1], 1:]
            gains_2 = query_profile[target[position + 2], 2:]
            gains_3 = query_profile[target[position + 3], 3:]
            for diagonal in range(padded_length):
                score = running_scores[diagonal]
                max_score = max_scores[diagonal]
                for gain in (gains_0[diagonal], gains_1[diagonal], gains_2[diagonal], gains_3[diagonal]):
                    score = max(np.int16(score + gain), np.int16(0))
                    max_score = max(max_score, score)
                running_scores[diagonal] = score
                max_scores[diagonal] = max_score
        for segment_score in diagonal_maxima:
            scores[index] += max(0, segment_score - _CHANCE_SEGMENT_SCORE)
    return scores

"""Derives from a query's aligned neighbours the profile that scores its alignment and the band that confines it."""

from typing import NamedTuple

import numpy as np

from cladeweave.alphabet import BASE_INDEX
from cladeweave.arrays import ColumnIndices, EncodedSequence, FloatArray, Indices
from cladeweave.kernels.alignment import (
    AMBIGUOUS_INDEX,
    DELETE_DELETE,
    DELETE_MATCH,
    GAP_INDEX,
    MATCH_DELETE,
    MATCH_MATCH,
)
from cladeweave.kernels.chains import SeedIndex, chain_matches
from cladeweave.kernels.decorators import kernel

_MIN_OCCUPANCY = 0.3  # a fuller column is selected even if no neighbour has a base in it
_MARKER_WEIGHT = 0.5  # of the full marker, against 1 for the nearest sequence

_BACKGROUND_PSEUDOCOUNT = 5  # per base
_MIN_MUTATION_PROBABILITY = 0.02
_MUTATIONS_PER_DISTANCE = 0.6
_MAX_MUTATION_PROBABILITY = 0.5

_MIN_OPEN_PROBABILITY = 0.002
_OPENS_PER_DISTANCE = 0.03
_MAX_OPEN_PROBABILITY = 0.98
_MIN_PRIOR_CLOSE_PROBABILITY = 0.03
_MIN_CLOSE_PROBABILITY = 0.01
_MAX_CLOSE_PROBABILITY = 0.9

_ANCHOR_SEQUENCE_COUNT = 3
_MIN_ANCHOR_LENGTH = 14
_BAND_MARGIN = 10
_FROM_START, _FROM_END = range(2)


class Guide(NamedTuple):
    """The aligned sequences near a query, packed, with the nearest first.

    Attributes:
        bases: The packed sequences.
        columns: The column of each of `bases`.
        offsets: `[sequence + 1]`, where each sequence starts in `bases`.
    """

    bases: EncodedSequence
    columns: ColumnIndices
    offsets: Indices


@kernel
def extract_guide(bases: EncodedSequence, columns: ColumnIndices, offsets: Indices, sequence_indices: Indices) -> Guide:
    """Copy some of a marker's aligned sequences into a guide.

    Args:
        bases: The marker's packed sequences.
        columns: The column of each of `bases`.
        offsets: `[sequence + 1]`, where each sequence starts in `bases`.
        sequence_indices: The sequences to copy, in the guide's order.
    """
    guide_offsets = np.zeros(len(sequence_indices) + 1, np.int64)
    for index, sequence_index in enumerate(sequence_indices):
        guide_offsets[index + 1] = guide_offsets[index] + offsets[sequence_index + 1] - offsets[sequence_index]
    guide = Guide(np.empty(guide_offsets[-1], np.uint8), np.empty(guide_offsets[-1], np.int32), guide_offsets)
    for index, sequence_index in enumerate(sequence_indices):
        for position in range(guide_offsets[index + 1] - guide_offsets[index]):
            # An unsigned index needs no check for wraparound.
            source = np.uint64(offsets[sequence_index] + position)
            destination = np.uint64(guide_offsets[index] + position)
            guide.bases[destination] = bases[source]
            guide.columns[destination] = columns[source]
    return guide


@kernel
def select_columns(
    guide_columns: ColumnIndices, marker_counts: FloatArray
) -> tuple[ColumnIndices, FloatArray, ColumnIndices]:
    """Select the columns of a query's profile: those of its guide, and those that are well occupied in the marker.

    Args:
        guide_columns: The marker column of each of the guide's bases.
        marker_counts: `[marker column, base]`, as `count_bases` returns for the full marker.

    Returns:
        `[profile column]`, the selected marker columns; `[profile column]`, their occupancy, which is the fraction of
        the sequences spanning a column that have a base in it; and `guide_columns` as profile columns.
    """
    width = len(marker_counts)
    # An entry is a flag for a column of the guide until the second loop replaces it by the profile column.
    column_map = np.zeros(width, np.int32)
    for column in guide_columns:
        column_map[np.uint32(column)] = 1
    selected_columns = np.empty(width, np.int32)
    occupancy = np.empty(width)
    selected_count = 0
    for column in range(width):
        counts = marker_counts[column]
        base_count = counts[0] + counts[1] + counts[2] + counts[3]
        occupancy[selected_count] = base_count / (base_count + counts[GAP_INDEX] + 1e-9)
        if column_map[column] or occupancy[selected_count] > _MIN_OCCUPANCY:
            selected_columns[selected_count] = column
            column_map[column] = selected_count
            selected_count += 1
    profile_columns = np.empty(len(guide_columns), np.int32)
    for position in range(len(guide_columns)):
        profile_columns[position] = column_map[np.uint32(guide_columns[position])]
    return selected_columns[:selected_count], occupancy[:selected_count], profile_columns


@kernel
def compute_emission_odds(
    query: EncodedSequence,
    guide_counts: FloatArray,
    marker_counts: FloatArray,
    selected_columns: ColumnIndices,
    distance: float,
) -> FloatArray:
    """Compute the odds of each base in each column, against the query's base composition.

    With that background, an AT-rich query gains nothing by matching an AT-rich marker.

    Args:
        query: The query.
        guide_counts: `[profile column, base]`, the weighted counts of the guide's bases.
        marker_counts: `[marker column, base]`, the counts of the full marker, which act as a prior.
        selected_columns: `[profile column]`, the marker column of each.
        distance: The edits per base between the query and its nearest sequence. More distance flattens the odds.

    Returns:
        `[profile column, base]`, the odds of A, C, G, T and `AMBIGUOUS_INDEX`.
    """
    query_counts = np.zeros(4)
    query_total = 4.0 * _BACKGROUND_PSEUDOCOUNT
    for encoded_base in query:
        if BASE_INDEX[encoded_base] >= 0:
            query_counts[BASE_INDEX[encoded_base]] += 1
            query_total += 1
    mutation_probability = _MIN_MUTATION_PROBABILITY + _MUTATIONS_PER_DISTANCE * distance
    mutation_probability = min(mutation_probability, _MAX_MUTATION_PROBABILITY)

    odds = np.empty((len(selected_columns), 5))
    for column, marker_column in enumerate(selected_columns):
        in_marker = marker_counts[marker_column]
        in_guide = guide_counts[column]
        # The marker's counts have one pseudocount, divided among the four bases.
        marker_total = in_marker[0] + in_marker[1] + in_marker[2] + in_marker[3] + 1
        total_weight = in_guide[0] + in_guide[1] + in_guide[2] + in_guide[3] + _MARKER_WEIGHT
        for base in range(4):
            prior_count = _MARKER_WEIGHT * (in_marker[base] + 0.25) / marker_total
            frequency = (in_guide[base] + prior_count) / total_weight
            background_count = query_counts[base] + _BACKGROUND_PSEUDOCOUNT
            unmutated_odds = (1 - mutation_probability) * frequency * query_total / background_count
            odds[column, base] = unmutated_odds + mutation_probability
        odds[column, AMBIGUOUS_INDEX] = 1
    return odds


@kernel
def compute_transition_probabilities(guide_counts: FloatArray, occupancy: FloatArray, distance: float) -> FloatArray:
    """Estimate the probabilities that a deletion opens and closes at each column.

    Args:
        guide_counts: `[profile column, transition type]`, the weighted counts of the guide's transitions.
        occupancy: `[profile column]`, the occupancy in the full marker, which gives the prior: deletions open where
            it falls, and close where it rises.
        distance: The edits per base between the query and its nearest sequence. More distance allows more deletions.

    Returns:
        `[profile column, transition type]`, the probabilities.
    """
    probabilities = np.empty((len(guide_counts), 4))
    min_open_probability = _MIN_OPEN_PROBABILITY + _OPENS_PER_DISTANCE * distance
    for column in range(len(guide_counts)):
        counts = guide_counts[column]
        current = occupancy[column]
        previous = occupancy[max(column - 1, 0)]
        # The small constants keep both ratios defined after an empty or a full column.
        prior_open = max(previous - current, 0.0) / (previous + 0.01)
        prior_close = (current - previous + 0.003) / (1.01 - previous)
        prior_close = min(max(prior_close, _MIN_PRIOR_CLOSE_PROBABILITY), 1.0)

        match_total = counts[MATCH_MATCH] + counts[MATCH_DELETE] + _MARKER_WEIGHT
        open_probability = (counts[MATCH_DELETE] + _MARKER_WEIGHT * prior_open) / match_total
        open_probability = min(max(open_probability, min_open_probability), _MAX_OPEN_PROBABILITY)
        probabilities[column, MATCH_MATCH] = 1 - open_probability
        probabilities[column, MATCH_DELETE] = open_probability

        delete_total = counts[DELETE_MATCH] + counts[DELETE_DELETE] + _MARKER_WEIGHT
        close_probability = (counts[DELETE_MATCH] + _MARKER_WEIGHT * prior_close) / delete_total
        close_probability = min(max(close_probability, _MIN_CLOSE_PROBABILITY), _MAX_CLOSE_PROBABILITY)
        probabilities[column, DELETE_MATCH] = close_probability
        probabilities[column, DELETE_DELETE] = 1 - close_probability
    return probabilities


@kernel
def compute_band(seeds: SeedIndex, guide: Guide, width: int) -> tuple[Indices, Indices]:
    """Compute the columns that each base of a query may match.

    Long exact matches with the nearest guide sequences are anchors. The band is narrow at anchors, and spans all the
    columns between them elsewhere.

    Args:
        seeds: The query's seed index.
        guide: The guide, in profile columns.
        width: The number of profile columns.

    Returns:
        `[base]`, the first column of each base; and `[base]`, the column after its last.
    """
    length = len(seeds.bases)
    # The upper bound is the lower bound of the reversed problem, so that one pass computes both. An entry is the
    # number of columns from a base's anchor to the opposite end of the profile, or 0 if the base has no anchor.
    spans = np.zeros((2, length), np.int64)
    for sequence_index in range(min(_ANCHOR_SEQUENCE_COUNT, len(guide.offsets) - 1)):
        offset = guide.offsets[sequence_index]
        chain, _ = chain_matches(seeds, guide.bases[offset : guide.offsets[sequence_index + 1]])
        for match in chain:
            if match["length"] < _MIN_ANCHOR_LENGTH:
                continue
            for step in range(match["length"]):
                position = match["query_start"] + step
                reversed_position = length - 1 - position
                column = guide.columns[offset + match["target_start"] + step]
                spans[_FROM_START, position] = max(spans[_FROM_START, position], width - column)
                spans[_FROM_END, reversed_position] = max(spans[_FROM_END, reversed_position], column + 1)
    for side in range(2):
        # A base with no anchor inherits the previous base's. The bound is then relaxed until it is monotonic.
        for position in range(length):
            if not spans[side, position]:
                spans[side, position] = spans[side, position - 1] if position else width
        for position in range(length - 2, -1, -1):
            spans[side, position] = max(spans[side, position], spans[side, position + 1])

    band_starts = np.empty(length, np.int64)
    band_ends = np.empty(length, np.int64)
    for position in range(length):
        # The margin applies both along the query and across the columns.
        anchor_position = position - _BAND_MARGIN
        if anchor_position < 0:
            band_starts[position] = 0
            band_ends[length - 1 - position] = width
        else:
            band_starts[position] = max(width - spans[_FROM_START, anchor_position] - _BAND_MARGIN, 0)
            band_ends[length - 1 - position] = min(spans[_FROM_END, anchor_position] + _BAND_MARGIN, width)
    return band_starts, band_ends

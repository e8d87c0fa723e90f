"""Aligns a query to the reference's columns, guided by its nearest sequences."""

import numpy as np

from cladeweave.arrays import ColumnIndices, EncodedSequence, FloatArray
from cladeweave.core.reference import Marker
from cladeweave.core.sequences import PackedSequences
from cladeweave.kernels.alignment import NO_COLUMN, Profile, align_to_profile, count_bases, count_transitions
from cladeweave.kernels.chains import index_seeds
from cladeweave.kernels.guides import (
    Guide,
    compute_band,
    compute_emission_odds,
    compute_transition_probabilities,
    extract_guide,
    select_columns,
)
from cladeweave.kernels.similarity import Hits

# A guide sequence's weight decays exponentially with its distance, on a scale that grows with the nearest distance.
_MIN_WEIGHT_SCALE = 0.01
_WEIGHT_SCALE_PER_DISTANCE = 0.3
_MAX_WEIGHT_SCALE = 0.05

_INSERTION_SCORE = -0.4  # bits per base
_FORCED_UNALIGNED_SCORE = -2.0  # bits per inserted or clipped base


def count_columns(sequences: PackedSequences, columns: ColumnIndices, width: int) -> FloatArray:
    """Count the bases and internal gaps in each column, as `Alignment.counts` holds them.

    Args:
        sequences: The aligned sequences.
        columns: The column of each of `sequences.bases`.
        width: The number of columns.

    Returns:
        `[column, base]`, the counts of A, C, G, T and gaps.
    """
    return count_bases(sequences.bases, columns, sequences.offsets, np.ones(len(sequences)), width)


def align_to_marker(marker: Marker, bases: EncodedSequence, hits: Hits) -> tuple[ColumnIndices, float]:
    """Align a query to a marker's alignment or, if the marker has none, to the nearest hit.

    Args:
        marker: The marker.
        bases: The query, on the marker's strand.
        hits: The query's nearest sequences in `marker`.

    Returns:
        The column of each base, or `NO_COLUMN`; and the alignment's score in bits.
    """
    sequences = marker.sequences
    if marker.alignment:
        guide = extract_guide(sequences.bases, marker.alignment.columns, sequences.offsets, hits.sequence_indices)
        return align_to_guide(bases, guide, hits.distances, marker.alignment.counts)
    nearest = PackedSequences.pack([sequences[hits.sequence_indices[0]]])
    guide = Guide(nearest.bases, np.arange(nearest.max_length, dtype=np.int32), nearest.offsets)
    counts = count_columns(nearest, guide.columns, nearest.max_length)
    return align_to_guide(bases, guide, hits.distances[:1], counts)


def align_to_guide(
    bases: EncodedSequence, guide: Guide, distances: FloatArray, marker_counts: FloatArray, is_forced: bool = False
) -> tuple[ColumnIndices, float]:
    """Align a query to the profile of its aligned neighbours.

    Args:
        bases: The query.
        guide: The neighbours, nearest first.
        distances: `[guide sequence]`, their distances from the query, in edits per base.
        marker_counts: `[column, base]`, the counts of the full alignment.
        is_forced: Whether to align the full query however weak the signal, rather than leave its bases unaligned.

    Returns:
        The column of each base, or `NO_COLUMN`; and the alignment's score in bits.
    """
    min_distance = distances[0]
    weight_scale = min(_WEIGHT_SCALE_PER_DISTANCE * min_distance + _MIN_WEIGHT_SCALE, _MAX_WEIGHT_SCALE)
    weights = np.exp((min_distance - distances) / weight_scale)
    selected_columns, occupancy, guide_columns = select_columns(guide.columns, marker_counts)
    width = len(selected_columns)

    base_counts = count_bases(guide.bases, guide_columns, guide.offsets, weights, width)
    emission_odds = compute_emission_odds(bases, base_counts, marker_counts, selected_columns, min_distance)
    transition_counts = count_transitions(guide_columns, guide.offsets, weights, width)
    transition_probabilities = compute_transition_probabilities(transition_counts, occupancy, min_distance)
    profile = Profile(
        emission_scores=np.log2(emission_odds),
        transition_scores=np.log2(transition_probabilities),
        insertion_score=_FORCED_UNALIGNED_SCORE if is_forced else _INSERTION_SCORE,
        clip_score=_FORCED_UNALIGNED_SCORE if is_forced else 0.0,
    )

    band_starts, band_ends = compute_band(index_seeds(bases), guide._replace(columns=guide_columns), width)
    profile_columns, bits = align_to_profile(bases, profile, band_starts, band_ends)
    return np.where(profile_columns == NO_COLUMN, profile_columns, selected_columns[profile_columns]), bits

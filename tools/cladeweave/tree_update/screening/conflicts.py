"""Decides whether the markers of one sample belong to different lineages."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cladeweave.core.reference import Reference
from cladeweave.kernels.chains import index_seeds
from cladeweave.kernels.comparisons import compare_sequences
from cladeweave.tree_update.classification.calibration import find_genus_rank
from cladeweave.tree_update.classification.predictor import MarkerPrediction
from cladeweave.tree_update.search.matches import MarkerMatch

_TESTED_NEIGHBOUR_COUNT = 2
_MIN_OVERLAP = 100
# Two markers are discordant if each is this much farther from the other's neighbours than from its own.
_DISTANCE_FACTOR = 1.5
_MILD_EXCESS = 0.015
_CLEAR_EXCESS = 0.05  # which needs no support from a taxonomy
_MIN_CLEAR_CONFIDENCE = 0.5
_MIN_MILD_CONFIDENCE = 0.9


class MarkerConflict(NamedTuple):
    """Two markers of a sample that disagree.

    Attributes:
        first: The position of one among the sample's matches.
        second: The position of the other.
        is_clear: Whether their lineages are too distant for hybridisation or organelle capture to explain.
    """

    first: int
    second: int
    is_clear: bool


def find_marker_conflicts(
    reference: Reference, matches: Sequence[MarkerMatch], predictions: Sequence[MarkerPrediction] | None
) -> list[MarkerConflict]:
    """Test each pair of a sample's markers.

    Args:
        reference: The reference that the sample was matched to.
        matches: One match per marker.
        predictions: The lineage that each match predicts, or None if the reference has no taxonomy.
    """
    excesses = [_measure_excess_distances(reference, match, matches) for match in matches]
    conflicts = []
    for first, second in combinations(range(len(matches)), 2):
        measured = [excess for excess in (excesses[first][second], excesses[second][first]) if excess is not None]
        if predictions:
            is_mild, is_clear = _judge_with_taxonomy(reference.ranks, measured, predictions[first], predictions[second])
        else:
            is_mild, is_clear = _judge_by_distance(measured)
        if is_mild or is_clear:
            conflicts.append(MarkerConflict(first, second, is_clear))
    return conflicts


def _judge_by_distance(excesses: list[float]) -> tuple[bool, bool]:
    """Return whether the excess distances of two markers show a conflict, and whether they show a clear one."""
    if len(excesses) == 2:
        return min(excesses) >= _MILD_EXCESS, min(excesses) >= _CLEAR_EXCESS
    # If the reference lacks one marker for the sample's relatives, that marker's neighbours can be far away.
    return max(excesses, default=0) >= _CLEAR_EXCESS, False


def _judge_with_taxonomy(
    ranks: list[str], excesses: list[float], first: MarkerPrediction, second: MarkerPrediction
) -> tuple[bool, bool]:
    """Like `_judge_by_distance`, but a conflict within a family is never clear, and confident calls are evidence."""
    is_mild, is_clear = _judge_by_distance(excesses)
    genus_rank = find_genus_rank(ranks)
    family_rank = ranks.index("family") if "family" in ranks else genus_rank - 1
    if family_rank >= 0 and first.taxon_ids[family_rank] == second.taxon_ids[family_rank] >= 0:
        is_mild &= len(excesses) == 2
        is_clear = False
    elif _disagree(first, second, family_rank, _MIN_CLEAR_CONFIDENCE):
        is_confident = min(first.confidences[family_rank], second.confidences[family_rank]) >= _MIN_CLEAR_CONFIDENCE
        is_clear |= is_mild and (len(excesses) == 2 or bool(is_confident))
        is_mild |= max(excesses, default=0) > 0
    else:
        is_mild |= max(excesses, default=0) >= _CLEAR_EXCESS
    return is_mild or _disagree(first, second, genus_rank, _MIN_MILD_CONFIDENCE), is_clear


def _disagree(first: MarkerPrediction, second: MarkerPrediction, lowest_rank: int, min_confidence: float) -> bool:
    """Return whether the two name different taxa with `min_confidence` at `lowest_rank` or any rank above it."""
    for rank in range(lowest_rank, -1, -1):
        first_id, second_id = first.taxon_ids[rank], second.taxon_ids[rank]
        if min(first_id, second_id) < 0:
            continue
        if first_id == second_id:
            return False
        if min(first.confidences[rank], second.confidences[rank]) >= min_confidence:
            return True
    return False


def _measure_excess_distances(
    reference: Reference, match: MarkerMatch, matches: Sequence[MarkerMatch]
) -> list[float | None]:
    """Return how much farther `match` is from the neighbours of each of `matches` than its own neighbours explain.

    An element is None if none of those neighbours has the marker of `match`.
    """
    marker = reference.markers[match.marker_index]
    neighbours_by_match = []
    for other in matches:
        tips = reference.markers[other.marker_index].tip_indices[other.hits.sequence_indices]
        # A much more distant hit is no longer a member of the lineage that the other marker indicates.
        tips = tips[other.hits.distances <= _DISTANCE_FACTOR * other.hits.distances[0] + _MILD_EXCESS]
        indices = np.minimum(marker.tip_indices.searchsorted(tips), len(marker.tip_indices) - 1)
        neighbours_by_match.append(indices[marker.tip_indices[indices] == tips][:_TESTED_NEIGHBOUR_COUNT].tolist())

    indices = np.array(list({index for neighbours in neighbours_by_match for index in neighbours}), np.int64)
    sequences = marker.sequences
    comparisons = compare_sequences(index_seeds(match.bases), sequences.bases, sequences.offsets, indices)
    expected_distance = _DISTANCE_FACTOR * float(match.hits.distances[0])
    excess_by_index = {
        index: edit_count / overlap - expected_distance
        for index, (edit_count, overlap, *_) in zip(indices.tolist(), comparisons.tolist(), strict=True)
        if overlap >= min(_MIN_OVERLAP, len(match.bases) // 2)
    }
    return [
        min((excess_by_index[index] for index in neighbours if index in excess_by_index), default=None)
        for neighbours in neighbours_by_match
    ]

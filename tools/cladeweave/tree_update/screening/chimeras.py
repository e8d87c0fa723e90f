"""Decides whether one sequence is a chimera of two reference sequences."""

import numpy as np

from cladeweave.arrays import EncodedSequence, Indices
from cladeweave.core.reference import Marker, Reference
from cladeweave.core.screening import ChimeraEvidence
from cladeweave.kernels.breakpoints import TwoParentModel, fit_two_parents
from cladeweave.kernels.kmers import select_top_indices
from cladeweave.kernels.projection import UNCOVERED
from cladeweave.kernels.similarity import compute_similarities

MIN_GAIN = 5  # the differences that the second parent must explain
_END_FRACTION = 0.3
_MIN_END_LENGTH = 40
_PARENTS_PER_END = 4
_MIN_SIDE_SCORE = 6
_OPPOSITION_WEIGHT = 1.5
_SUPPORT_PER_BASE = 0.0125
_MAX_EXACT_DIFFERENCES = 1
_MIN_RELATIVE_GAIN = 0.33  # of the differences that the two parents leave
_WINDOW_COUNT = 24


def find_end_neighbours(marker: Marker, bases: EncodedSequence) -> Indices:
    """Return the sequences most similar to each end of `bases`, alternating between the ends, best first."""
    end_length = max(_MIN_END_LENGTH, int(_END_FRACTION * len(bases)))
    index = marker.kmer_index
    neighbours = []
    for end_bases in (bases[:end_length], bases[-end_length:]):
        similarities, _ = compute_similarities(index, end_bases, index.k)
        neighbours.append(select_top_indices(similarities, _PARENTS_PER_END))
    return np.column_stack(neighbours).ravel()


def detect_chimera(
    reference: Reference, marker: Marker, bases: EncodedSequence, sequence_indices: Indices, projected: EncodedSequence
) -> ChimeraEvidence | None:
    """Return the parents of `bases`, or None if one reference sequence explains it nearly as well as two do.

    Args:
        reference: The reference.
        marker: The marker that `bases` is a sequence of.
        bases: The query, without foreign ends.
        sequence_indices: `[target]`, the possible parents.
        projected: `[target, position]`, their bases in the query's coordinates.
    """
    model = fit_two_parents(bases, projected)
    if not _is_chimeric(model, len(bases)):
        return None
    left_tip, right_tip = marker.tip_indices[sequence_indices[[model.left_row, model.right_row]]]
    return ChimeraEvidence(
        left_parent=reference.tip_names[left_tip],
        right_parent=reference.tip_names[right_tip],
        breakpoint=model.breakpoint,
        left_identities=_compute_window_identities(bases, projected[model.left_row]),
        right_identities=_compute_window_identities(bases, projected[model.right_row]),
    )


def _is_chimeric(model: TwoParentModel, length: int) -> bool:
    """A new lineage also differs from every sequence, but its differences do not favour one parent on each side."""
    left_score = model.left_support - _OPPOSITION_WEIGHT * model.left_opposition
    right_score = model.right_support - _OPPOSITION_WEIGHT * model.right_opposition
    # Close relatives exchange short tracts, so a long sequence needs more support unless its parents fit exactly.
    is_exact = model.difference_count + model.left_opposition + model.right_opposition <= _MAX_EXACT_DIFFERENCES
    min_support = 0 if is_exact else _SUPPORT_PER_BASE * length
    min_gain = max(min_support, MIN_GAIN + _MIN_RELATIVE_GAIN * model.difference_count)
    return min(left_score, right_score) >= max(min_support, _MIN_SIDE_SCORE) and model.gain >= min_gain


def _compute_window_identities(bases: EncodedSequence, projected: EncodedSequence) -> tuple[float | None, ...]:
    starts = np.linspace(0, len(bases), _WINDOW_COUNT, endpoint=False).astype(int)
    match_counts = np.add.reduceat(bases & projected != 0, starts).tolist()
    covered_counts = np.add.reduceat(projected != UNCOVERED, starts).tolist()
    return tuple(
        round(match_count / covered_count, 3) if covered_count else None
        for match_count, covered_count in zip(match_counts, covered_counts, strict=True)
    )

"""Screens one marker's sequence: removes what is not the marker, and tests the remainder for being a chimera."""

from dataclasses import dataclass

import numpy as np

from cladeweave.alphabet import ANY_BASE, reverse_complement
from cladeweave.arrays import EncodedSequence, IntArray
from cladeweave.core.reference import Reference
from cladeweave.core.screening import ChimeraEvidence
from cladeweave.kernels.projection import project_targets
from cladeweave.kernels.trimming import Consensus, compute_consensus, count_copies, find_marker_bounds
from cladeweave.tree_update.screening.chimeras import MIN_GAIN, detect_chimera, find_end_neighbours
from cladeweave.tree_update.screening.noisy_reads import can_align, revert_indels
from cladeweave.tree_update.search.matches import MIN_BASE_COUNT, MarkerMatch, match_reference_sequence
from cladeweave.tree_update.search.neighbours import MIN_SIGNIFICANT_BITS

_LEADING_HIT_COUNT = 2  # the hits that precede the neighbours of the query's ends
_MIN_SPLICE_LENGTH = 100
_MIN_NOISY_FRAMESHIFT_COUNT = 4
_MAX_FRAMESHIFT_DISTANCE = 0.15  # in a more distant alignment, a short indel is often an artefact
# The conserved core of a distant sequence resembles the reference, and its variable ends seem foreign.
_MIN_DISTANT_KEPT_FRACTION = 0.7
_MAX_CLOSE_DISTANCE = 0.03
_WARM_UP_SPACING = 20


@dataclass(frozen=True)
class ScreenedSequence:
    """A match after screening.

    Attributes:
        match: The match of the bases that are used. Its `strand` and `start` are not meaningful.
        leading_count: The bases removed from the start of the region, on the reference's strand.
        trailing_count: The bases removed from its end.
        spliced_count: The bases removed from its interior.
        frameshift_count: The indels of 1 or 2 bases that were reverted.
        chimera: The parents, if the sequence is a chimera.
    """

    match: MarkerMatch
    leading_count: int = 0
    trailing_count: int = 0
    spliced_count: int = 0
    frameshift_count: int = 0
    chimera: ChimeraEvidence | None = None


def find_identical_sequences(match: MarkerMatch) -> list[int]:
    """Return the reference sequences that contain all of `match.bases` without a difference."""
    hits = match.hits
    if 0 not in hits.comparisons["edit_count"].tolist():
        return []
    comparisons = hits.comparisons
    covers_start = comparisons["target_prefix_length"] >= comparisons["query_start"]
    covers_end = comparisons["target_suffix_length"] >= len(match.bases) - comparisons["query_end"]
    return list(hits.sequence_indices[covers_start & covers_end & (comparisons["edit_count"] == 0)].tolist())


def screen_sequence(reference: Reference, match: MarkerMatch, *, is_coding: bool) -> ScreenedSequence:
    """Compare `match` with its neighbours base by base.

    Args:
        reference: The reference that `match` is to.
        match: A region of a record.
        is_coding: Whether the marker codes for a protein, so that frameshifts are errors.
    """
    hits = match.hits
    if hits.bits < MIN_SIGNIFICANT_BITS or find_identical_sequences(match):
        return ScreenedSequence(match)
    marker = reference.markers[match.marker_index]
    can_be_chimeric = hits.distances[0] * len(match.bases) >= MIN_GAIN
    indices = hits.sequence_indices
    if can_be_chimeric:
        # Without these, the part of a chimera that is from the minor parent would be clipped as foreign.
        ordered = (indices[:_LEADING_HIT_COUNT], find_end_neighbours(marker, match.bases), indices)
        indices = np.array(list(dict.fromkeys(np.concatenate(ordered).tolist())), indices.dtype)
    projection = project_targets(match.bases, marker.sequences.bases, marker.sequences.offsets, indices)
    consensus = compute_consensus(projection)
    start, end = find_marker_bounds(match.bases, consensus.bases)
    if end - start < MIN_BASE_COUNT:
        return ScreenedSequence(match)

    bases = match.bases[start:end]
    chimera = None
    if can_be_chimeric:
        projected = np.ascontiguousarray(projection.bases[:, start:end])
        chimera = detect_chimera(reference, marker, bases, indices, projected)
    corrects_frame = is_coding and not chimera and bool(hits.distances[0] <= _MAX_FRAMESHIFT_DISTANCE)
    kept_consensus = Consensus._make(values[start:end] for values in consensus)
    copy_counts, spliced_count, frameshift_count = count_copies(kept_consensus, _MIN_SPLICE_LENGTH, corrects_frame)
    nearest = marker.sequences[int(indices[0])]
    if frameshift_count >= _MIN_NOISY_FRAMESHIFT_COUNT and not spliced_count and can_align(bases, nearest):
        copy_counts, frameshift_count = revert_indels(bases, nearest, copy_counts)
    if spliced_count or frameshift_count:
        bases = _edit_bases(bases, copy_counts)
    elif len(bases) == len(match.bases):
        return ScreenedSequence(match, chimera=chimera)

    trimmed_match = match_reference_sequence(reference, match.marker_index, bases)
    is_mostly_kept = end - start >= _MIN_DISTANT_KEPT_FRACTION * np.count_nonzero(consensus.bases)
    if not is_mostly_kept and not chimera and trimmed_match.hits.distances[0] > _MAX_CLOSE_DISTANCE:
        return ScreenedSequence(match)
    return ScreenedSequence(trimmed_match, start, len(match.bases) - end, spliced_count, frameshift_count, chimera)


def compile_screening_kernels(reference: Reference) -> None:
    """Compile the kernels by screening a reference sequence with enough substitutions to take every step."""
    bases = reference.markers[0].sequences[0].copy()
    bases[::_WARM_UP_SPACING] = reverse_complement(bases[::_WARM_UP_SPACING])[::-1]
    screen_sequence(reference, match_reference_sequence(reference, 0, bases), is_coding=True)


def _edit_bases(bases: EncodedSequence, copy_counts: IntArray) -> EncodedSequence:
    """Return `bases` with each repeated `copy_counts` times, where every copy but the last is an N."""
    edited = np.full(copy_counts.sum(), ANY_BASE, bases.dtype)
    is_kept = copy_counts > 0
    edited[copy_counts.cumsum()[is_kept] - 1] = bases[is_kept]
    return edited

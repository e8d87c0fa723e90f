"""What screening needs to know about a marker. It is estimated from a reference's sequences, and is not stored."""

from dataclasses import dataclass

import numpy as np

from cladeweave.alphabet import BASE_INDEX, reverse_complement
from cladeweave.arrays import EncodedSequence, FloatArray, Indices, TaxonIds
from cladeweave.core.reference import Marker, Reference
from cladeweave.tree_update.classification.calibration import find_genus_rank
from cladeweave.tree_update.search.neighbours import NeighbourSearch

_SAMPLED_SEQUENCE_COUNT = 96
_HIT_COUNT = 4
_DISTANCE_QUANTILE = 0.95
_DISTANCE_FACTOR = 1.2
MIN_DISTANCE_LIMIT = 0.02  # the margin that is added to every limit
_LONG_BRANCH_FACTOR = 1.25
_MIN_CONTAMINANT_DISTANCE = 0.15
_CONTAMINANT_FACTOR = 2.0

_ORF_SEQUENCE_COUNT = 16
_MAX_CODING_STOP_RATIO = 0.25
_MIN_CONTROL_STOP_COUNT = 1.5  # per sequence; with fewer, an open reading frame says nothing
_T, _A, _G = 3, 0, 2  # as in `BASE_INDEX`


@dataclass(frozen=True)
class DistanceLimits:
    """The distances to the nearest reference sequence, in edits per base, beyond which a query is flagged.

    Attributes:
        long_branch: More than a new genus has.
        outside: More than a new subgroup of the group that the reference covers has.
        contaminant: Far more than `outside`. It is infinite if the marker covers only a part of the reference.
        shared_rank_count: The number of highest ranks at which the marker's sequences have a single taxon.
    """

    long_branch: float
    outside: float
    contaminant: float
    shared_rank_count: int


def _count_shared_ranks(taxon_ids: TaxonIds) -> int:
    """Return the number of highest ranks at which `taxon_ids`, of shape `[tip, rank]`, has at most one taxon."""
    for rank, rank_ids in enumerate(taxon_ids.T):
        named_ids = rank_ids[rank_ids >= 0]
        if len(named_ids) and named_ids.min() != named_ids.max():
            return rank
    return int(taxon_ids.shape[1])


def estimate_distance_limits(reference: Reference, marker: Marker) -> DistanceLimits:
    """Hold out the largest subgroups of the reference in turn, and measure how far each is from the others.

    The subgroups are the taxa of the highest rank that has several. Without a taxonomy, it is not known what group
    the reference covers, so the limits come from the distances between arbitrary pairs of sequences.
    """
    sequence_count = len(marker.sequences)
    indices = _sample_indices(sequence_count, _SAMPLED_SEQUENCE_COUNT)
    searches = [NeighbourSearch(marker.sequences, marker.kmer_index, marker.sequences[index]) for index in indices]
    if reference.taxa is None:
        # Each sampled sequence is compared with the one that is half of the tree away.
        masks = (np.arange(sequence_count) == (index + sequence_count // 2) % sequence_count for index in indices)
        distances = [search.find_nearest(mask, 1).distances[0] for search, mask in zip(searches, masks, strict=True)]
        outside = long_branch = _compute_limit(np.array(distances))
        subgroup_rank = 0
        covers_reference = 2 * sequence_count > len(reference.tip_names)
    else:
        taxon_ids = reference.taxa.taxon_ids[marker.tip_indices]
        subgroup_rank = _count_shared_ranks(taxon_ids)
        covers_reference = subgroup_rank == _count_shared_ranks(reference.taxa.taxon_ids)
        outside = long_branch = _compute_limit(_measure_held_out_distances(searches, indices, taxon_ids, subgroup_rank))
        genus_rank = find_genus_rank(reference.ranks)
        if genus_rank > subgroup_rank:
            genus_distances = _measure_held_out_distances(searches, indices, taxon_ids, genus_rank)
            long_branch = min(outside, _LONG_BRANCH_FACTOR * _compute_limit(genus_distances))
    contaminant = max(_MIN_CONTAMINANT_DISTANCE, _CONTAMINANT_FACTOR * outside) if covers_reference else np.inf
    return DistanceLimits(long_branch, outside, contaminant, subgroup_rank)


def _sample_indices(count: int, max_count: int) -> Indices:
    return np.linspace(0, count - 1, min(count, max_count)).astype(np.int64)


def _measure_held_out_distances(
    searches: list[NeighbourSearch], indices: Indices, taxon_ids: TaxonIds, rank: int
) -> FloatArray:
    """Return each sequence's distance to another taxon at `rank` or, below all ranks, to another sequence."""
    group_ids = taxon_ids[:, rank] if rank < taxon_ids.shape[1] else np.arange(len(taxon_ids))
    distances = []
    for search, index in zip(searches, indices, strict=True):
        mask = (group_ids != group_ids[index]) & (group_ids >= 0)
        if group_ids[index] >= 0 and mask.any():
            distances.append(search.find_nearest(mask, _HIT_COUNT).distances[0])
    return np.array(distances or [0.0])


def _compute_limit(distances: FloatArray) -> float:
    return _DISTANCE_FACTOR * float(np.quantile(distances, _DISTANCE_QUANTILE)) + MIN_DISTANCE_LIMIT


def is_protein_coding(marker: Marker) -> bool:
    """Return whether the marker's best reading frames have far fewer stop codons than its reversed sequences have."""
    indices = _sample_indices(len(marker.sequences), _ORF_SEQUENCE_COUNT)
    stop_count = np.median([_count_stop_codons(marker.sequences[index]) for index in indices])
    control_count = np.median([_count_stop_codons(marker.sequences[index][::-1]) for index in indices])
    return bool(control_count >= _MIN_CONTROL_STOP_COUNT and stop_count <= _MAX_CODING_STOP_RATIO * control_count)


def _count_stop_codons(sequence: EncodedSequence) -> int:
    """Return the least count of TAA and TAG, which are stops in nearly every genetic code, in any of the six frames."""
    counts = []
    for strand in (sequence, reverse_complement(sequence)):
        bases = BASE_INDEX.take(strand)
        is_stop = (bases[:-2] == _T) & (bases[1:-1] == _A) & ((bases[2:] == _A) | (bases[2:] == _G))
        counts += [int(is_stop[frame::3].sum()) for frame in range(3)]
    return min(counts)

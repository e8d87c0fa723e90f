"""Computes the evidence that a query belongs to each taxon of its nearest sequence."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from cladeweave.arrays import BoolMask, EncodedSequence, FloatArray, Indices, TaxonIds
from cladeweave.kernels.chains import index_seeds
from cladeweave.kernels.comparisons import Comparisons, compare_sequences
from cladeweave.kernels.decorators import int64, kernel, kernel_helper
from cladeweave.kernels.kmers import select_top_indices
from cladeweave.kernels.label_votes import NOT_OUTVOTED, find_outvoted_copies
from cladeweave.kernels.similarity import Hits


class Feature(IntEnum):
    """The index of each feature of a query at one rank. Stored calibrations depend on these values.

    The taxon is that of the query's nearest sequence. A member is another of its sequences, and a non-member is a
    sequence of another taxon. Each `X_TO_Y` is the logarithm of a distance in edits per base.
    """

    INTERCEPT = 0
    QUERY_TO_NEAREST = 1
    QUERY_TO_NON_MEMBER = 2
    QUERY_TO_CLOSE_MEMBER = 3
    QUERY_TO_MEDIAN_MEMBER = 4
    QUERY_TO_FAR_MEMBER = 5
    NEAREST_TO_CLOSE_MEMBER = 6
    NEAREST_TO_MEDIAN_MEMBER = 7
    NEAREST_TO_FAR_MEMBER = 8
    NEAREST_TO_NON_MEMBER = 9
    LOG_TAXON_SIZE = 10
    IS_SINGLETON = 11
    VOTE_FRACTION = 12  # the taxon's fraction of the hits, weighted by closeness
    LOG_MARGIN = 13  # by which the nearest sequence beats every non-member, in standard errors
    LOG_OVERLAP = 14
    IS_EXACT_MATCH = 15


FEATURE_COUNT = len(Feature)

# The representative sequences that are compared at each rank.
_CLOSE_MEMBER, _MEDIAN_MEMBER, _FAR_MEMBER, _FIRST_NON_MEMBER, _SECOND_NON_MEMBER = range(5)
_REPRESENTATIVE_COUNT = 5
_NON_MEMBER_COUNT = 2
_MAX_SAMPLED_MEMBERS = 32

_MAX_NON_MEMBER_DISTANCE = 0.5  # also the value when there is no non-member
_MIN_OVERLAP = 30
_MIN_DISTANCE_OFFSET = 0.001  # keeps the logarithm of a zero distance finite
_RELATIVE_VOTE_SCALE = 0.25


class QueryBatch(NamedTuple):
    """Queries of one marker with their search results, packed so that one kernel call handles them all.

    Attributes:
        bases: The packed queries.
        base_offsets: `[query + 1]`, where each query starts in `bases`.
        hits: The packed hits.
        hit_offsets: `[query + 1]`, where each query's hits start in `hits`.
        similarities: `[query, sequence]`, the k-mer similarities.
    """

    bases: EncodedSequence
    base_offsets: Indices
    hits: Hits
    hit_offsets: Indices
    similarities: FloatArray


@kernel
def compute_features(
    batch: QueryBatch, bases: EncodedSequence, offsets: Indices, taxon_ids: TaxonIds, mask: BoolMask
) -> tuple[Indices, FloatArray, BoolMask]:
    """Compute each query's features for the taxa of its nearest sequence.

    A sequence whose label is outvoted by its identical copies counts only in `Feature.VOTE_FRACTION`.

    Args:
        batch: The queries.
        bases: The marker's packed sequences.
        offsets: `[sequence + 1]`, where each sequence starts in `bases`.
        taxon_ids: `[rank, sequence]`, the taxa of the sequences.
        mask: `[sequence]`, the sequences that count as part of the reference.

    Returns:
        `[query]`, the nearest sequence; `[query, rank, feature]`, the features, which are 0 at a rank where that
        sequence has no taxon; and `[query, rank]`, whether another taxon is equally near.
    """
    query_count = len(batch.similarities)
    rank_count = len(taxon_ids)
    nearest_indices = np.empty(query_count, np.int64)
    features = np.zeros((query_count, rank_count, FEATURE_COUNT))
    is_tied = np.zeros((query_count, rank_count), np.bool_)
    for index in range(query_count):
        query = batch.bases[batch.base_offsets[index] : batch.base_offsets[index + 1]]
        similarities = batch.similarities[index]
        hit_range = slice(batch.hit_offsets[index], batch.hit_offsets[index + 1])
        hit_indices = batch.hits.sequence_indices[hit_range]
        hit_distances = batch.hits.distances[hit_range]
        comparisons = batch.hits.comparisons[hit_range]

        is_outvoted = np.zeros(len(mask), np.bool_)
        best_hit = _select_best_hit(hit_indices, hit_distances, taxon_ids, is_outvoted)
        copies, outvoted_ranks = find_outvoted_copies(
            int64(hit_indices[best_hit]), hit_indices, comparisons, similarities, bases, offsets, taxon_ids, mask
        )
        query_mask = mask.copy()
        for copy, sequence_index in enumerate(copies):
            is_outvoted[sequence_index] = outvoted_ranks[copy] != NOT_OUTVOTED
            query_mask[sequence_index] = not is_outvoted[sequence_index]
        best_hit = _select_best_hit(hit_indices, hit_distances, taxon_ids, is_outvoted)
        nearest = hit_indices[best_hit]
        nearest_indices[index] = nearest
        distance = hit_distances[best_hit]
        comparison = comparisons[best_hit]
        overlap = float(max(comparison["overlap"], _MIN_OVERLAP))
        # The nearest sequence is trimmed to the query, so that distances from both are measured on the same region.
        left_overhang = max(0, comparison["target_prefix_length"] - comparison["query_start"])
        right_overhang = max(0, comparison["target_suffix_length"] - (len(query) - comparison["query_end"]))
        trimmed_nearest = bases[offsets[nearest] + left_overhang : offsets[nearest + 1] - right_overhang]

        representatives = np.full((rank_count, _REPRESENTATIVE_COUNT), -1)
        taxon_sizes = np.zeros(rank_count)
        for rank in range(rank_count):
            if taxon_ids[rank, nearest] >= 0:
                taxon_sizes[rank] = _select_members(
                    similarities, taxon_ids[rank], query_mask, nearest, representatives[rank]
                )
                _select_non_members(similarities, taxon_ids[rank], query_mask, nearest, representatives[rank])
        from_query = _measure_distances(query, bases, offsets, representatives, hit_indices, comparisons)
        from_nearest = _measure_distances(
            trimmed_nearest, bases, offsets, representatives, hit_indices[:0], comparisons
        )

        distance_offset = 1 / overlap + _MIN_DISTANCE_OFFSET
        vote_scale = _RELATIVE_VOTE_SCALE * distance + 1 / overlap
        for rank in range(rank_count):
            if not taxon_sizes[rank]:
                continue
            non_member_hit = -1
            total_votes = 0.0
            taxon_votes = 0.0
            for hit, sequence_index in enumerate(hit_indices):
                vote = np.exp((distance - hit_distances[hit]) / vote_scale)
                total_votes += vote
                if taxon_ids[rank, sequence_index] == taxon_ids[rank, nearest]:
                    taxon_votes += vote
                elif non_member_hit < 0 and taxon_ids[rank, sequence_index] >= 0 and not is_outvoted[sequence_index]:
                    non_member_hit = hit

            if non_member_hit >= 0:
                to_non_member = hit_distances[non_member_hit]
            else:
                to_non_member = min(from_query[rank, _SECOND_NON_MEMBER], from_query[rank, _FIRST_NON_MEMBER])
            to_non_member = max(to_non_member, distance)
            is_tied[index, rank] = to_non_member == distance
            margin = (to_non_member - distance) * overlap / np.sqrt((to_non_member + distance) * overlap + 1)
            nearest_to_non_member = min(from_nearest[rank, _SECOND_NON_MEMBER], from_nearest[rank, _FIRST_NON_MEMBER])
            nearest_to_non_member = min(nearest_to_non_member, _MAX_NON_MEMBER_DISTANCE)

            values = features[index, rank]
            values[Feature.INTERCEPT] = 1.0
            values[Feature.QUERY_TO_NEAREST] = np.log(distance + distance_offset)
            values[Feature.QUERY_TO_NON_MEMBER] = np.log(to_non_member + distance_offset)
            values[Feature.QUERY_TO_CLOSE_MEMBER] = np.log(from_query[rank, _CLOSE_MEMBER] + distance_offset)
            values[Feature.QUERY_TO_MEDIAN_MEMBER] = np.log(from_query[rank, _MEDIAN_MEMBER] + distance_offset)
            values[Feature.QUERY_TO_FAR_MEMBER] = np.log(from_query[rank, _FAR_MEMBER] + distance_offset)
            values[Feature.NEAREST_TO_CLOSE_MEMBER] = np.log(from_nearest[rank, _CLOSE_MEMBER] + distance_offset)
            values[Feature.NEAREST_TO_MEDIAN_MEMBER] = np.log(from_nearest[rank, _MEDIAN_MEMBER] + distance_offset)
            values[Feature.NEAREST_TO_FAR_MEMBER] = np.log(from_nearest[rank, _FAR_MEMBER] + distance_offset)
            values[Feature.NEAREST_TO_NON_MEMBER] = np.log(nearest_to_non_member + distance_offset)
            values[Feature.LOG_TAXON_SIZE] = np.log(taxon_sizes[rank])
            values[Feature.IS_SINGLETON] = taxon_sizes[rank] == 1
            values[Feature.VOTE_FRACTION] = taxon_votes / total_votes
            values[Feature.LOG_MARGIN] = np.log1p(margin)
            values[Feature.LOG_OVERLAP] = np.log(overlap)
            values[Feature.IS_EXACT_MATCH] = comparison["edit_count"] == 0
    return nearest_indices, features, is_tied


@kernel_helper
def _select_best_hit(
    sequence_indices: Indices, distances: FloatArray, taxon_ids: TaxonIds, is_outvoted: BoolMask
) -> int:
    """Return the index of the minimum-distance hit with the most assigned ranks, of those that are not outvoted."""
    best_hit = 0
    max_rank_count = -1
    for hit, sequence_index in enumerate(sequence_indices):
        if is_outvoted[sequence_index]:
            continue
        rank_count = 0
        for taxon_id in taxon_ids[:, sequence_index]:
            rank_count += taxon_id >= 0
        if max_rank_count < 0 or (distances[hit] == distances[best_hit] and rank_count > max_rank_count):
            best_hit = hit
            max_rank_count = rank_count
    return best_hit


@kernel_helper
def _select_members(
    similarities: FloatArray, taxon_ids: TaxonIds, mask: BoolMask, nearest: int, representatives: Indices
) -> int:
    """Write a close, a median and a far member of `nearest`'s taxon to `representatives`, and return its size.

    Three are used because a query inside a taxon is nearer to some members than to others. `nearest` itself stands
    for all three in a taxon with no other sequence.
    """
    taxon_id = taxon_ids[nearest]
    members = np.empty(len(taxon_ids), np.int32)
    member_count = 0
    closest = nearest
    max_similarity = np.float32(0)
    for index in range(len(taxon_ids)):
        if taxon_ids[index] == taxon_id and mask[index] and index != nearest:
            members[member_count] = index
            member_count += 1
            if similarities[index] > max_similarity:
                closest = index
                max_similarity = similarities[index]
    representatives[_CLOSE_MEMBER] = representatives[_MEDIAN_MEMBER] = representatives[_FAR_MEMBER] = closest
    if member_count:
        sample_size = min(member_count, _MAX_SAMPLED_MEMBERS)
        sample_similarities = np.empty(sample_size, np.float32)
        for index in range(sample_size):
            members[index] = members[index * member_count // sample_size]
            sample_similarities[index] = similarities[members[index]]
        order = select_top_indices(sample_similarities, sample_size)
        representatives[_MEDIAN_MEMBER] = members[order[sample_size // 2]]
        representatives[_FAR_MEMBER] = members[order[9 * sample_size // 10]]  # the 90th percentile
    return member_count + 1


@kernel_helper
def _select_non_members(
    similarities: FloatArray, taxon_ids: TaxonIds, mask: BoolMask, nearest: int, representatives: Indices
) -> None:
    """Write the most similar sequences of taxa other than `nearest`'s to `representatives`."""
    taxon_id = taxon_ids[nearest]
    masked_similarities = np.empty(len(taxon_ids), np.float32)
    for index in range(len(taxon_ids)):
        # Without branches, this loop is vectorised.
        is_non_member = mask[index] & (taxon_ids[index] >= 0) & (taxon_ids[index] != taxon_id)
        masked_similarities[index] = similarities[index] * np.float32(is_non_member)
    for index, sequence_index in enumerate(select_top_indices(masked_similarities, int64(_NON_MEMBER_COUNT))):
        representatives[_FIRST_NON_MEMBER + index] = sequence_index


@kernel_helper
def _measure_distances(
    query: EncodedSequence,
    bases: EncodedSequence,
    offsets: Indices,
    representatives: Indices,
    cached_indices: Indices,
    cached_comparisons: Comparisons,
) -> FloatArray:
    """Return the edits per base from `query` to each of `representatives`, or 1 where that is -1.

    Each sequence is compared once, and one in `cached_indices` takes its result from `cached_comparisons`.
    """
    cached_count = len(cached_indices)
    unique_indices = np.empty(cached_count + representatives.size, np.int64)
    for slot, sequence_index in enumerate(cached_indices):
        unique_indices[slot] = sequence_index
    unique_count = cached_count
    slots = np.empty(representatives.shape, np.int64)  # indices into `unique_indices`
    for rank in range(len(representatives)):
        for role, sequence_index in enumerate(representatives[rank]):
            unique_indices[unique_count] = sequence_index  # a sentinel that ends the search
            slot = 0
            while unique_indices[slot] != sequence_index:
                slot += 1
            slots[rank, role] = slot if sequence_index >= 0 else -1
            if slots[rank, role] == unique_count:
                unique_count += 1

    comparisons = compare_sequences(index_seeds(query), bases, offsets, unique_indices[cached_count:unique_count])
    distances = np.ones(representatives.shape)
    for rank in range(len(representatives)):
        for role, slot in enumerate(slots[rank]):
            if slot >= 0:
                comparison = cached_comparisons[slot] if slot < cached_count else comparisons[slot - cached_count]
                distances[rank, role] = comparison["edit_count"] / max(comparison["overlap"], 1)
    return distances

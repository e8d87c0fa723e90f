"""Ranks a marker's sequences for one query: all of them by shared k-mers, and then the most similar by edits."""

from typing import NamedTuple

import numpy as np

from cladeweave.arrays import EncodedSequence, FloatArray, Indices
from cladeweave.kernels.chains import index_seeds
from cladeweave.kernels.comparisons import COMPARISON_DTYPE, Comparisons, compare_sequences
from cladeweave.kernels.decorators import int64, kernel
from cladeweave.kernels.kmers import (
    MAX_WORD_COMPARISONS,
    KmerIndex,
    count_shared_kmers,
    find_distinct_kmers,
    select_top_indices,
)

_MAX_UNCOVERED_FRACTION = 0.2  # a hit that lacks less than this fraction of the longest overlap covers the query
_UNCOVERED_DISTANCE_FACTOR = 1.5
_UNCOVERED_DISTANCE_PENALTY = 0.02


class Hits(NamedTuple):
    """The reference sequences nearest to a query, nearest first.

    Attributes:
        sequence_indices: `[hit]`, indices into the marker's sequences.
        distances: `[hit]`, in edits per base, with a penalty for a hit that covers only part of the query.
        comparisons: `[hit]`, the comparisons with the query.
    """

    sequence_indices: Indices
    distances: FloatArray
    comparisons: Comparisons

    @property
    def bits(self) -> float:
        """The score of the best chain of exact matches with any hit."""
        return max(self.comparisons["bits"].tolist(), default=0.0)


@kernel
def compute_similarities(index: KmerIndex, query: EncodedSequence, k: int) -> tuple[FloatArray, int]:
    """Compare a query with every sequence by shared k-mers.

    Args:
        index: The sequences' index.
        query: The query.
        k: The index's k-mer length.

    Returns:
        `[sequence]`, the similarities, above 0 and up to about 1; and the greatest number of k-mers that any sequence
        shares with the query beyond those expected by chance.
    """
    kmers = find_distinct_kmers(query, k)
    shared_counts = count_shared_kmers(index, kmers, int64(MAX_WORD_COMPARISONS))
    target_counts = index.distinct_kmer_counts
    query_count = np.float32(len(kmers))
    pseudocount = np.float32(1)
    similarities = np.empty(len(shared_counts), np.float32)
    for target in range(len(shared_counts)):
        # The raw count would favour long targets, and the fraction of the shorter sequence would favour fragments.
        # This is their geometric mean.
        shorter_count = min(np.float32(target_counts[target]), query_count) + pseudocount
        scale = np.sqrt(shorter_count * (query_count + pseudocount))
        similarities[target] = (np.float32(shared_counts[target]) + pseudocount) / scale
    max_excess = 0
    for target in range(len(shared_counts)):
        chance_count = (target_counts[target] * len(kmers)) >> (2 * k)
        max_excess = max(max_excess, shared_counts[target] - chance_count)
    return similarities, max_excess


@kernel
def rank_by_edits(
    query: EncodedSequence, similarities: FloatArray, max_count: int, bases: EncodedSequence, offsets: Indices
) -> tuple[Indices, FloatArray, Comparisons]:
    """Compare a query with its most similar sequences, and sort them by distance.

    Args:
        query: The query.
        similarities: `[sequence]`, from `compute_similarities`. A sequence with 0 is excluded.
        max_count: The number of sequences to compare.
        bases: The packed sequences.
        offsets: `[sequence + 1]`, where each sequence starts in `bases`.

    Returns:
        The fields of `Hits`.
    """
    sequence_indices = select_top_indices(similarities, max_count)
    hit_count = len(sequence_indices)
    comparisons = compare_sequences(index_seeds(query), bases, offsets, sequence_indices)
    max_overlap = 1
    for hit in range(hit_count):
        max_overlap = max(max_overlap, comparisons[hit]["overlap"])

    observed_distances = np.empty(hit_count)
    uncovered_fractions = np.empty(hit_count)
    min_covering_distance = 1.0
    for hit in range(hit_count):
        overlap = max(comparisons[hit]["overlap"], 1)
        observed_distances[hit] = comparisons[hit]["edit_count"] / overlap
        uncovered_fractions[hit] = 1 - overlap / max_overlap
        if uncovered_fractions[hit] < _MAX_UNCOVERED_FRACTION:
            min_covering_distance = min(min_covering_distance, observed_distances[hit])

    distances = np.empty(hit_count)
    sorted_comparisons = np.empty(hit_count, COMPARISON_DTYPE)
    for hit in range(hit_count):
        # Where a hit does not cover the query, it is assumed to be somewhat worse than the best hit that does.
        uncovered = uncovered_fractions[hit]
        base_distance = max(observed_distances[hit], min_covering_distance)
        imputed_distance = _UNCOVERED_DISTANCE_FACTOR * base_distance + _UNCOVERED_DISTANCE_PENALTY * uncovered
        distance = (1 - uncovered) * observed_distances[hit] + uncovered * imputed_distance

        # An insertion sort is stable, and compiles far faster than `np.argsort`.
        sequence_index = sequence_indices[hit]
        slot = hit
        while slot and distance < distances[slot - 1]:
            sequence_indices[slot] = sequence_indices[slot - 1]
            distances[slot] = distances[slot - 1]
            sorted_comparisons[slot] = sorted_comparisons[slot - 1]
            slot -= 1
        sequence_indices[slot] = sequence_index
        distances[slot] = distance
        sorted_comparisons[slot] = comparisons[hit]
    return sequence_indices, distances, sorted_comparisons

"""Finds the reference sequences nearest to one query: shortlisted by k-mers, and then ranked by edits."""

import numpy as np

from cladeweave.arrays import BoolMask, EncodedSequence
from cladeweave.core.sequences import PackedSequences
from cladeweave.kernels.chains import index_seeds
from cladeweave.kernels.comparisons import compare_sequences, score_ungapped_segments
from cladeweave.kernels.kmers import KmerIndex, index_kmers, select_top_indices
from cladeweave.kernels.similarity import Hits, compute_similarities, rank_by_edits

MIN_SIGNIFICANT_BITS = 70  # weaker chains arise by chance, so they do not identify a query's neighbours
_HIT_COUNT = 16
_MIN_KMER_LENGTH = 8
_KMER_LENGTH_THRESHOLDS = (2_500, 10_000)  # k grows by 1 when the median sequence length exceeds each

_MIN_RARE_KMER_FRACTION = 0.8  # of a marker with no conserved core
_MAX_UNRELATED_SIMILARITY = 0.01  # beyond chance, of a typical pair of such a marker's sequences
_PROBE_COUNT = 3
_MAX_UNGAPPED_CELLS = 2_000_000_000  # pairs of bases per query
_MAX_DISTANT_DISTANCE = 0.6
_DISTANT_DISTANCE_RANGE = 0.2
_DISTANT_SCORE_OFFSET = 20


def build_kmer_index(sequences: PackedSequences) -> KmerIndex:
    """Return the k-mer index of `sequences`, with k large enough that a sequence contains few k-mers by chance."""
    median_length = np.median(np.diff(sequences.offsets))
    k = _MIN_KMER_LENGTH + int(np.searchsorted(_KMER_LENGTH_THRESHOLDS, median_length))
    return index_kmers(sequences.bases, sequences.offsets, k)


def are_sequences_saturated(sequences: PackedSequences, index: KmerIndex) -> bool:
    """Return whether a typical pair of a marker's sequences shares no more k-mers than unrelated sequences do."""
    excess_similarities = []
    for sequence_index in np.linspace(0, len(sequences) - 1, _PROBE_COUNT, dtype=int).tolist():
        similarities, _ = compute_similarities(index, sequences[sequence_index], index.k)
        excess_similarities.append(similarities - index.distinct_kmer_counts / 4**index.k)
    return bool(np.median(excess_similarities) <= _MAX_UNRELATED_SIMILARITY)


def _has_conserved_core(sequences: PackedSequences, index: KmerIndex) -> bool:
    if len(index.postings) >= _MIN_RARE_KMER_FRACTION * index.distinct_kmer_counts.sum():
        return False
    # In a few hundred sequences, many k-mers are common by chance.
    return not are_sequences_saturated(sequences, index)


class NeighbourSearch:
    """One query's search of one marker. Construction compares k-mers, and the methods compare bases.

    Attributes:
        bases: The query.
        similarities: `[sequence]`, the k-mer similarity of each sequence to the query.
        excess_kmer_count: The greatest number of k-mers that a sequence shares with the query beyond chance.
    """

    def __init__(self, sequences: PackedSequences, index: KmerIndex, bases: EncodedSequence) -> None:
        self._sequences = sequences
        self._index = index
        self.bases = bases
        self.similarities, self.excess_kmer_count = compute_similarities(index, bases, index.k)

    def find_nearest(self, mask: BoolMask | None = None, max_count: int = _HIT_COUNT) -> Hits:
        """Return the most similar sequences, ranked by edits.

        Args:
            mask: `[sequence]`, the sequences to search, or None for all.
            max_count: The maximum number of hits.
        """
        similarities = self.similarities if mask is None else self.similarities * mask
        return Hits(*rank_by_edits(self.bases, similarities, max_count, self._sequences.bases, self._sequences.offsets))

    def find_distant(self, mask: BoolMask | None = None) -> Hits:
        """Return the best hits by ungapped segments, for a query that has no significant chain.

        Only a marker with no conserved core has true homologues so distant. Any other gives `find_nearest`'s hits.

        Args:
            mask: `[sequence]`, the sequences to search, or None for all.
        """
        if _has_conserved_core(self._sequences, self._index):
            return self.find_nearest(mask)
        sequences = self._sequences
        candidates = np.argsort(-self.similarities, kind="stable")
        if mask is not None:
            candidates = candidates[mask[candidates]]
        max_candidate_count = 1 + _MAX_UNGAPPED_CELLS // (len(self.bases) * sequences.max_length)
        candidates = candidates[:max_candidate_count]
        # The added 1 keeps a candidate with no score, as only positive scores are selected.
        scores = score_ungapped_segments(self.bases, sequences.bases, sequences.offsets, candidates) + 1
        top_indices = select_top_indices(scores, _HIT_COUNT)
        sequence_indices = candidates[top_indices]
        comparisons = compare_sequences(index_seeds(self.bases), sequences.bases, sequences.offsets, sequence_indices)
        # Edit distance has saturated, so the scores only spread the hits over the top of its range.
        reductions = _DISTANT_DISTANCE_RANGE * scores[top_indices] / (scores.max() + _DISTANT_SCORE_OFFSET)
        return Hits(sequence_indices, _MAX_DISTANT_DISTANCE - reductions, comparisons)

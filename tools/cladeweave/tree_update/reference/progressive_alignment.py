"""Aligns a marker's sequences, each in turn to its nearest neighbours that are already aligned."""

from collections.abc import Iterator

import numpy as np

from cladeweave.alphabet import reverse_complement
from cladeweave.arrays import BoolMask, ColumnIndices, EncodedSequence, FloatArray
from cladeweave.core.reference import Alignment
from cladeweave.core.sequences import PackedSequences
from cladeweave.kernels.alignment import GAP_INDEX, NO_COLUMN
from cladeweave.kernels.chains import chain_matches, index_seeds
from cladeweave.kernels.guides import extract_guide
from cladeweave.kernels.kmers import MAX_WORD_COMPARISONS, KmerIndex, count_shared_kmers, find_distinct_kmers
from cladeweave.runtime.progress import track_progress
from cladeweave.tree_update.search.neighbours import MIN_SIGNIFICANT_BITS, NeighbourSearch
from cladeweave.tree_update.search.profile_alignment import align_to_guide, count_columns

_STRAND_KMER_LENGTH = 12
# A sequence is reversed if its reverse complement beats it by this factor and this many votes.
_REVERSAL_VOTE_FACTOR = 3
_REVERSAL_VOTE_MARGIN = 20
# The limit on the k-mer lookups that confirm reversals. Above it, a sample of the other sequences is compared.
_MAX_CONFIRMATION_LOOKUPS = 500_000_000
_MAX_CONFIRMATION_PASSES = 4

_SAMPLED_SEQUENCE_COUNT = 100
_MIN_SHIFTED_BASES = 60  # the exactly matched bases off the main diagonal that show a pair to be unaligned
_MAX_SHIFTED_PAIRS_PER_SEQUENCE = 0.02

_ADJACENCY_KMER_BONUS = 30  # adjacency in the tree counts as this many shared k-mers, more than chance gives


def find_reversed_sequences(sequences: list[EncodedSequence]) -> list[bool]:
    """Return whether each sequence is on the opposite strand from the majority."""
    votes = np.zeros(4**_STRAND_KMER_LENGTH, np.int32)  # the oriented sequences that contain each k-mer
    is_reversed = [False] * len(sequences)
    longest_first = sorted(range(len(sequences)), key=lambda index: -len(sequences[index]))
    # The second pass corrects the sequences that preceded all their relatives.
    for is_second_pass in (False, True):
        for index in longest_first:
            forward_kmers = find_distinct_kmers(sequences[index], _STRAND_KMER_LENGTH)
            reverse_kmers = find_distinct_kmers(reverse_complement(sequences[index]), _STRAND_KMER_LENGTH)
            if is_second_pass:
                votes[reverse_kmers if is_reversed[index] else forward_kmers] -= 1
            forward_votes = int(votes[forward_kmers].sum())
            reverse_votes = int(votes[reverse_kmers].sum())
            is_reversed[index] = reverse_votes > _REVERSAL_VOTE_FACTOR * forward_votes + _REVERSAL_VOTE_MARGIN
            votes[reverse_kmers if is_reversed[index] else forward_kmers] += 1
    if 2 * sum(is_reversed) > len(sequences):
        is_reversed = [not flag for flag in is_reversed]
    # A sequence that one pass clears is evidence for its relatives in the next.
    for _ in range(_MAX_CONFIRMATION_PASSES):
        if not any(is_reversed) or (is_confirmed := _confirm_reversals(sequences, is_reversed)) == is_reversed:
            break
        is_reversed = is_confirmed
    return is_reversed


def _confirm_reversals(sequences: list[EncodedSequence], is_reversed: list[bool]) -> list[bool]:
    """Return `is_reversed` without the sequences whose best match among the unreversed ones is on their given strand.

    Votes are sums over all sequences, so a short motif that a large clade has on the other strand can outvote the long
    matches of a few relatives.
    """
    targets = [sequence for sequence, flag in zip(sequences, is_reversed, strict=True) if not flag]
    lookup_count = 2 * sum(is_reversed) * sum(map(len, targets))
    sampled_targets = targets[:: 1 + lookup_count // _MAX_CONFIRMATION_LOOKUPS]
    kmers_by_target = [find_distinct_kmers(target, _STRAND_KMER_LENGTH) for target in sampled_targets]
    target_kmers = np.concatenate(kmers_by_target)
    target_of_kmer = np.repeat(np.arange(len(kmers_by_target)), [len(kmers) for kmers in kmers_by_target])
    is_query_kmer = np.zeros(4**_STRAND_KMER_LENGTH, bool)

    def count_best_match(query: EncodedSequence) -> int:
        query_kmers = find_distinct_kmers(query, _STRAND_KMER_LENGTH)
        is_query_kmer[query_kmers] = True
        shared_counts = np.bincount(target_of_kmer[is_query_kmer[target_kmers]], minlength=1)
        is_query_kmer[query_kmers] = False
        return int(shared_counts.max())

    return [
        flag and count_best_match(reverse_complement(sequence)) >= count_best_match(sequence)
        for sequence, flag in zip(sequences, is_reversed, strict=True)
    ]


def is_ungapped_alignment(sequences: PackedSequences, index: KmerIndex) -> bool:
    """Return whether sequences with equal lengths and no gaps are aligned, and not merely trimmed to one length."""
    sampled_indices = np.unique(np.linspace(0, len(sequences) - 1, _SAMPLED_SEQUENCE_COUNT).astype(int))
    shifted_pair_count = 0
    for sequence_index in sampled_indices:
        search = NeighbourSearch(sequences, index, sequences[sequence_index])
        seeds = index_seeds(search.bases)
        by_similarity = np.argsort(-search.similarities, kind="stable")
        # Near relatives share their indels, so one of median similarity is compared too.
        nearest_index = by_similarity[min(1, len(sequences) - 1)]
        median_index = by_similarity[len(sequences) // 2]
        for target_index in (nearest_index, median_index):
            chain, _ = chain_matches(seeds, sequences[target_index])
            is_shifted = chain["query_start"] != chain["target_start"]
            if chain["length"][is_shifted].sum() >= _MIN_SHIFTED_BASES:
                shifted_pair_count += 1
    return shifted_pair_count <= _MAX_SHIFTED_PAIRS_PER_SEQUENCE * len(sampled_indices)


def align_sequences(sequences: PackedSequences, index: KmerIndex, label: str | None) -> Alignment:
    """Compute a multiple sequence alignment.

    Args:
        sequences: The sequences, on one strand. They should be in the tree's order, which gives a sequence relatives
            where k-mers find none.
        index: Their k-mer index.
        label: The label of the progress display, or None for no display.
    """
    builder = _AlignmentBuilder(sequences, index)
    for sequence_index in track_progress(_order_by_similarity(sequences, index), label, len(sequences)):
        builder.add_sequence(sequence_index)
    return builder.get_alignment()


def extend_alignment(
    sequences: PackedSequences, index: KmerIndex, is_aligned: BoolMask, alignment: Alignment
) -> Alignment:
    """Add sequences to an alignment. Its rows stay aligned to each other as they are.

    Args:
        sequences: All the sequences, on one strand.
        index: Their k-mer index.
        is_aligned: `[sequence]`, the sequences that `alignment` holds.
        alignment: The alignment of only those sequences.
    """
    builder = _AlignmentBuilder(sequences, index)
    builder.set_alignment(is_aligned, alignment)
    for sequence_index in np.flatnonzero(~is_aligned).tolist():
        builder.add_sequence(sequence_index)
    return builder.get_alignment()


def _order_by_similarity(sequences: PackedSequences, index: KmerIndex) -> Iterator[int]:
    """Yield the sequences in the order of Prim's algorithm on shared k-mers, so that each follows its best guide."""
    max_shared_counts = np.zeros(len(sequences), np.int32)  # with any yielded sequence; -1 once yielded
    # The first sequence is a typical full-length one: at the upper quartile of k-mer counts.
    sequence_index = int(np.argsort(index.distinct_kmer_counts, kind="stable")[3 * len(sequences) // 4])
    for _ in range(len(sequences)):
        yield sequence_index
        max_shared_counts[sequence_index] = -1
        kmers = find_distinct_kmers(sequences[sequence_index], index.k)
        shared_counts = count_shared_kmers(index, kmers, MAX_WORD_COMPARISONS)
        shared_counts[max(0, sequence_index - 1) : sequence_index + 2] += _ADJACENCY_KMER_BONUS
        np.maximum(max_shared_counts, shared_counts, out=max_shared_counts, where=max_shared_counts >= 0)
        sequence_index = int(max_shared_counts.argmax())


class _AlignmentBuilder:
    """A growing alignment. Bases refer to columns by a stable id, so that inserting a column renumbers no base."""

    def __init__(self, sequences: PackedSequences, index: KmerIndex) -> None:
        self._sequences = sequences
        self._index = index
        self._id_of_column = np.zeros(0, np.int32)
        self._column_of_id = np.zeros(0, np.int32)
        self._id_of_base = np.zeros(len(sequences.bases), np.int32)
        self._is_aligned = np.zeros(len(sequences), bool)
        self._counts: FloatArray = np.zeros((0, 5))  # as `Alignment.counts`

    def set_alignment(self, is_aligned: BoolMask, alignment: Alignment) -> None:
        """Start from `alignment`, which holds the sequences that `is_aligned` selects."""
        self._id_of_column = np.arange(alignment.width, dtype=np.int32)
        self._column_of_id = self._id_of_column.copy()
        self._id_of_base[np.repeat(is_aligned, np.diff(self._sequences.offsets))] = alignment.columns
        self._is_aligned = is_aligned.copy()
        self._counts = alignment.counts.copy()

    def add_sequence(self, sequence_index: int) -> None:
        bases = self._sequences[sequence_index]
        columns = self._align_sequence(bases)
        is_inserted = columns == NO_COLUMN
        if is_inserted.any():
            columns = self._insert_columns(columns, is_inserted)
        self._id_of_base[self._sequences.get_slice(sequence_index)] = self._id_of_column[columns]
        self._counts += count_columns(PackedSequences.pack([bases]), columns, len(self._counts))
        self._is_aligned[sequence_index] = True

    def get_alignment(self) -> Alignment:
        return Alignment(self._column_of_id[self._id_of_base], self._counts)

    def _align_sequence(self, bases: EncodedSequence) -> ColumnIndices:
        if not self._is_aligned.any():
            return np.full(len(bases), NO_COLUMN, np.int32)
        sequences = self._sequences
        search = NeighbourSearch(sequences, self._index, bases)
        hits = search.find_nearest(self._is_aligned)
        is_distant = hits.bits < MIN_SIGNIFICANT_BITS
        if is_distant:
            hits = search.find_distant(self._is_aligned)
        guide = extract_guide(sequences.bases, self._id_of_base, sequences.offsets, hits.sequence_indices)
        guide = guide._replace(columns=self._column_of_id[guide.columns])
        columns, _ = align_to_guide(bases, guide, hits.distances, self._counts, is_forced=is_distant)
        return columns

    def _insert_columns(self, columns: ColumnIndices, is_inserted: BoolMask) -> ColumnIndices:
        """Add a column for each inserted base, and return the columns of all the bases in the wider alignment."""
        old_width = len(self._counts)
        # A new column follows that of the previous aligned base, or else precedes that of the first.
        first_column = old_width if is_inserted.all() else columns[~is_inserted][0]
        insertion_points = np.maximum(np.maximum.accumulate(columns) + 1, first_column)[is_inserted]
        new_column_offsets = np.arange(len(insertion_points))

        # The sequences that span both neighbours of a new column have a gap in it.
        padded_depths = np.pad(self._counts.sum(axis=1), 1)
        new_counts = np.zeros((len(insertion_points), 5))
        new_counts[:, GAP_INDEX] = np.minimum(padded_depths[insertion_points], padded_depths[insertion_points + 1])
        self._counts = np.insert(self._counts, insertion_points, new_counts, axis=0)
        self._id_of_column = np.insert(self._id_of_column, insertion_points, old_width + new_column_offsets)
        self._column_of_id = np.empty(len(self._counts), np.int32)
        self._column_of_id[self._id_of_column] = np.arange(len(self._counts))

        shifted_columns = columns + np.searchsorted(insertion_points, columns, side="right").astype(np.int32)
        shifted_columns[is_inserted] = insertion_points + new_column_offsets
        return shifted_columns

"""Counts the k-mers that a query shares with every reference sequence.

Sequences of one marker share most k-mers, so plain posting lists would be nearly as long as the reference.
Common k-mers are therefore stored in bitsets and compared 64 at a time, and only rare ones have posting lists.
"""

import math
from typing import NamedTuple

import numpy as np

from cladeweave.alphabet import BASE_INDEX
from cladeweave.arrays import EncodedSequence, FloatArray, Indices, IntArray
from cladeweave.kernels.decorators import gil_kernel, kernel, kernel_helper
from cladeweave.kernels.lanes import popcount

MAX_WORD_COMPARISONS = 4_000_000  # about 20,000 sequences of 1,500 bases
_SEQUENCES_PER_POSTING = 48  # a k-mer in more than one of this many sequences is cheaper as a bit
_MIN_POSTING_LIMIT = 8  # a k-mer in no more sequences than this is always rare
_EXACT_SEQUENCE_COUNT = 400  # the best sequences, whose counts are exact even when words are sampled


class KmerIndex(NamedTuple):
    """The k-mers of a marker's sequences.

    Attributes:
        bit_indices: `[k-mer]`, the bit of each common k-mer, or -1 for a rare one.
        bitsets: `[word, sequence]`, the common k-mers of each sequence, in 64-bit words.
        posting_offsets: `[k-mer + 1]`, where each k-mer's posting list starts in `postings`.
        postings: The sequences that contain each rare k-mer.
        distinct_kmer_counts: `[sequence]`, the number of distinct k-mers in each sequence.
    """

    bit_indices: Indices
    bitsets: IntArray
    posting_offsets: Indices
    postings: Indices
    distinct_kmer_counts: IntArray

    @property
    def k(self) -> int:
        """The length of the k-mers."""
        return len(self.bit_indices).bit_length() // 2


@kernel
def encode_kmers(bases: EncodedSequence, k: int) -> IntArray:
    """Return the k-mer that starts at each position, with two bits per base, or -1 if it has an ambiguous base."""
    kmers = np.empty(max(0, len(bases) - k + 1), np.int32)
    mask = (1 << 2 * k) - 1
    kmer = 0
    unambiguous_count = 0
    for position in range(len(bases)):
        base = BASE_INDEX[bases[position]]
        kmer = ((kmer << 2) | (base & 3)) & mask
        unambiguous_count = unambiguous_count + 1 if base >= 0 else 0
        if position >= k - 1:
            kmers[position - k + 1] = kmer if unambiguous_count >= k else -1
    return kmers


@kernel
def find_distinct_kmers(bases: EncodedSequence, k: int) -> IntArray:
    """Return each unambiguous k-mer of `bases` once, in order of first occurrence."""
    kmers = encode_kmers(bases, k)
    seen_bits = np.zeros(max(1, 4**k // 8), np.uint8)
    count = 0
    for kmer in kmers:
        bit = 1 << (kmer & 7)
        if kmer >= 0 and not seen_bits[kmer >> 3] & bit:
            seen_bits[kmer >> 3] |= bit
            kmers[count] = kmer
            count += 1
    return kmers[:count]


@gil_kernel
def count_distinct_kmers(bases: EncodedSequence, k: int) -> int:
    """Return the number of distinct unambiguous k-mers in `bases`."""
    return len(find_distinct_kmers(bases, k))


@gil_kernel
def count_common_kmers(bit_indices: Indices, bases: EncodedSequence, k: int) -> int:
    """Return the number of positions in `bases` whose k-mer is common, according to `KmerIndex.bit_indices`."""
    count = 0
    for kmer in encode_kmers(bases, k):
        count += kmer >= 0 and bit_indices[kmer] >= 0
    return count


def index_kmers(bases: EncodedSequence, offsets: Indices, k: int) -> KmerIndex:
    """Build the k-mer index of packed sequences.

    Args:
        bases: The packed sequences.
        offsets: `[sequence + 1]`, where each sequence starts in `bases`.
        k: The length of the k-mers.
    """
    sequence_count = len(offsets) - 1
    frequencies = np.zeros(4**k, np.int64)  # the number of sequences that contain each k-mer
    position_sums = np.zeros(4**k)
    distinct_kmer_counts = np.zeros(sequence_count, np.int32)
    for sequence_index in range(sequence_count):
        kmers = find_distinct_kmers(bases[offsets[sequence_index] : offsets[sequence_index + 1]], k)
        frequencies[kmers] += 1
        position_sums[kmers] += np.arange(len(kmers))
        distinct_kmer_counts[sequence_index] = len(kmers)

    common_kmers = np.flatnonzero(frequencies > max(_MIN_POSTING_LIMIT, sequence_count / _SEQUENCES_PER_POSTING))
    # Bits are ordered by position in the marker, so that a fragment touches few words.
    mean_positions = position_sums[common_kmers] / frequencies[common_kmers]
    common_kmers = common_kmers[np.argsort(mean_positions, kind="stable")]
    bit_indices = np.full(4**k, -1, np.int32)
    bit_indices[common_kmers] = np.arange(len(common_kmers))
    frequencies[common_kmers] = 0
    posting_offsets = np.concatenate(([0], np.cumsum(frequencies)))
    index = KmerIndex(
        bit_indices=bit_indices,
        bitsets=np.zeros((math.ceil(len(common_kmers) / 64), sequence_count), np.uint64),
        posting_offsets=posting_offsets,
        postings=np.empty(posting_offsets[-1], np.int32),
        distinct_kmer_counts=distinct_kmer_counts,
    )

    next_postings = posting_offsets[:-1].copy()
    for sequence_index in range(sequence_count):
        kmers = find_distinct_kmers(bases[offsets[sequence_index] : offsets[sequence_index + 1]], k)
        index.bitsets[:, sequence_index] = _build_bitset(index, kmers)
        rare_kmers = kmers[bit_indices[kmers] < 0]
        index.postings[next_postings[rare_kmers]] = sequence_index
        next_postings[rare_kmers] += 1
    return index


@kernel
def _build_bitset(index: KmerIndex, kmers: IntArray) -> IntArray:
    words = np.zeros(len(index.bitsets), np.uint64)
    for kmer in kmers:
        bit = index.bit_indices[kmer]
        if bit >= 0:
            words[bit >> 6] |= np.uint64(1) << np.uint64(bit & 63)
    return words


@kernel
def count_shared_kmers(index: KmerIndex, kmers: IntArray, max_word_comparisons: int) -> IntArray:
    """Count how many of `kmers` each sequence contains.

    Args:
        index: The sequences' index.
        kmers: The query's distinct k-mers.
        max_word_comparisons: With more bitset words than this to compare, the counts are estimated from a sample
            of the words, and only the highest counts are exact.

    Returns:
        `[sequence]`, the counts.
    """
    sequence_count = len(index.distinct_kmer_counts)
    shared_counts = np.zeros(sequence_count, np.int32)
    query_words = _build_bitset(index, kmers)
    nonzero_word_count = 0
    for word in query_words:
        nonzero_word_count += word != 0
    stride = 1 + nonzero_word_count * sequence_count // max_word_comparisons

    total_bit_count = 0
    sampled_bit_count = 0
    for word_index in range(len(query_words)):
        word = query_words[word_index]
        sequence_words = index.bitsets[word_index]
        total_bit_count += popcount(word)
        if word and word_index % stride == 0:
            sampled_bit_count += popcount(word)
            query_words[word_index] = 0  # which leaves only the unsampled words
            for sequence_index in range(sequence_count):
                shared_counts[sequence_index] += popcount(sequence_words[sequence_index] & word)
    unsampled_ratio = np.float32((total_bit_count - sampled_bit_count) / max(sampled_bit_count, 1))
    estimates = np.empty(sequence_count if stride > 1 else 0, np.int32)
    for sequence_index in range(len(estimates)):
        estimates[sequence_index] = shared_counts[sequence_index] * unsampled_ratio

    for kmer in kmers:
        for posting in index.postings[index.posting_offsets[kmer] : index.posting_offsets[kmer + 1]]:
            shared_counts[np.uint32(posting)] += 1  # an unsigned index needs no check for wraparound
    if stride > 1:
        _add_unsampled_words(shared_counts, estimates, query_words, index.bitsets, len(kmers))
    return shared_counts


@kernel_helper
def _add_unsampled_words(
    shared_counts: IntArray, estimates: IntArray, query_words: IntArray, bitsets: IntArray, max_count: int
) -> None:
    """Add the k-mers of `query_words` to `shared_counts`: exactly for the best sequences, else as `estimates`."""
    histogram = np.zeros(max_count + 1, np.int64)
    for sequence_index in range(len(shared_counts)):
        histogram[min(shared_counts[sequence_index] + estimates[sequence_index], max_count)] += 1
    threshold = max_count + 1
    exact_count = 0
    while threshold and exact_count < _EXACT_SEQUENCE_COUNT:
        threshold -= 1
        exact_count += histogram[threshold]
    for sequence_index in range(len(shared_counts)):
        if shared_counts[sequence_index] + estimates[sequence_index] < threshold:
            shared_counts[sequence_index] += estimates[sequence_index]
            continue
        for word_index in range(len(query_words)):
            if query_words[word_index]:
                shared_counts[sequence_index] += popcount(bitsets[word_index, sequence_index] & query_words[word_index])


@kernel
def select_top_indices(scores: FloatArray, max_count: int) -> Indices:
    """Return the indices of up to `max_count` highest positive `scores`, best first. Ties go to the lower index."""
    top_indices = np.empty(max_count + 1, np.int64)
    count = 0
    threshold = 0.0
    for index in range(len(scores)):
        if scores[index] > threshold:
            slot = count
            while slot and scores[top_indices[slot - 1]] < scores[index]:
                top_indices[slot] = top_indices[slot - 1]
                slot -= 1
            top_indices[slot] = index
            count = min(count + 1, max_count)
            if count == max_count:
                threshold = scores[top_indices[max_count - 1]]
    return top_indices[:count]

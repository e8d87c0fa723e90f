"""Finds the best collinear chain of exact matches between a query and a target sequence."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cladeweave.alphabet import BASE_INDEX
from cladeweave.arrays import EncodedSequence, IntArray
from cladeweave.kernels.decorators import int64, kernel
from cladeweave.kernels.kmers import encode_kmers

SEED_LENGTH = 8
_SEED_COUNT = 4**SEED_LENGTH
_REPEATED = -1
_MAX_PREDECESSOR_COUNT = 24  # the earlier matches that are tried as a match's predecessor
_BITS_PER_BASE = 2
_INDEL_OPEN_BITS = 4
_INDEL_BITS_PER_BASE = 0.02

EXACT_MATCH_DTYPE = np.dtype([("query_start", np.int32), ("target_start", np.int32), ("length", np.int32)])

type ExactMatches = NDArray[np.void]
"""A structured array of `EXACT_MATCH_DTYPE`."""


class SeedIndex(NamedTuple):
    """A query and the positions of its seeds, which are its k-mers of `SEED_LENGTH` bases.

    Attributes:
        bases: The query.
        positions: `[k-mer]`, the 1-based start of each k-mer. It is 0 for an absent k-mer, and -1 for a repeated
            one, which would give spurious matches.
    """

    bases: EncodedSequence
    positions: IntArray


@kernel
def index_seeds(bases: EncodedSequence) -> SeedIndex:
    """Return the seed index of the query `bases`."""
    positions = np.zeros(_SEED_COUNT, np.int32)
    for position, kmer in enumerate(encode_kmers(bases, int64(SEED_LENGTH))):
        if kmer >= 0:
            positions[kmer] = _REPEATED if positions[kmer] else position + 1
    return SeedIndex(bases, positions)


@kernel
def chain_matches(seeds: SeedIndex, target: EncodedSequence) -> tuple[ExactMatches, float]:
    """Find the highest-scoring chain of exact matches.

    Args:
        seeds: The query's seed index.
        target: The other sequence.

    Returns:
        The chain's matches, which are in order and do not overlap in either sequence; and its score in bits.
    """
    # Step 1: look up each k-mer of the target, and merge consecutive seeds on one diagonal into a match.
    matches = np.empty(max(1, len(target)), EXACT_MATCH_DTYPE)
    match_count = 0
    last_diagonal = 0
    last_target_end = -1
    seed_positions = seeds.positions
    kmer = 0
    unambiguous_start = 0
    # This is the hottest loop. It repeats `encode_kmers`, because storing the k-mers would double its time.
    for position in range(len(target)):
        base = BASE_INDEX[target[position]]
        kmer = (kmer << 2) | (base & 3)
        query_start = seed_positions[kmer & (_SEED_COUNT - 1)] - 1
        target_start = position + 1 - SEED_LENGTH
        if base < 0:
            unambiguous_start = position + 1
        if query_start < 0 or target_start < unambiguous_start:
            continue
        diagonal = query_start - target_start
        if target_start <= last_target_end and diagonal == last_diagonal:
            match = matches[match_count - 1]
            match["length"] = position + 1 - match["target_start"]
        else:
            match = matches[match_count]
            match["query_start"] = query_start
            match["target_start"] = target_start
            match["length"] = SEED_LENGTH
            match_count += 1
        last_diagonal = diagonal
        last_target_end = position + 1

    # Step 2: score the best chain that ends in each match.
    scores = np.empty(match_count, np.float32)
    predecessors = np.empty(match_count, np.int32)
    best_index = -1
    for index in range(match_count):
        match = matches[index]
        scores[index] = _BITS_PER_BASE * match["length"]
        predecessors[index] = -1
        # Offset 0 tries the best match so far, so that a long insertion cannot break the chain.
        offset_count = min(index, _MAX_PREDECESSOR_COUNT) + 1 if index else 0
        for offset in range(offset_count):
            previous_index = index - offset if offset else best_index
            previous = matches[previous_index]
            query_gap = match["query_start"] - previous["query_start"] - previous["length"]
            target_gap = match["target_start"] - previous["target_start"] - previous["length"]
            min_gap = min(query_gap, target_gap)  # negative if the matches overlap
            added_length = match["length"] + min(min_gap, 0)
            score = scores[previous_index] + _BITS_PER_BASE * added_length
            if added_length > 0 and score > scores[index]:
                # The cost approximates the bits that encode where the next match starts.
                cost = np.log2(np.float32(max(min_gap, 0) + 2))
                indel_length = abs(query_gap - target_gap)
                if indel_length:
                    length_bits = 2 * np.log2(np.float32(indel_length))
                    cost += _INDEL_OPEN_BITS + length_bits + _INDEL_BITS_PER_BASE * indel_length
                if score - cost > scores[index]:
                    scores[index] = score - cost
                    predecessors[index] = previous_index
        if best_index < 0 or scores[index] > scores[best_index]:
            best_index = index

    # Step 3: trace the best chain back, and trim from each match what overlaps its predecessor.
    chain = np.empty(match_count, EXACT_MATCH_DTYPE)
    chain_start = match_count
    index = best_index
    while index >= 0:
        match = matches[index]
        index = predecessors[index]
        overlap = 0
        if index >= 0:
            previous = matches[index]
            query_advance = match["query_start"] - previous["query_start"]
            target_advance = match["target_start"] - previous["target_start"]
            overlap = max(0, previous["length"] - min(query_advance, target_advance))
        chain_start -= 1
        trimmed = chain[chain_start]
        trimmed["query_start"] = match["query_start"] + overlap
        trimmed["target_start"] = match["target_start"] + overlap
        trimmed["length"] = match["length"] - overlap
    return chain[chain_start:], float(scores[best_index]) if match_count else 0.0

"""Projects reference sequences onto a query, so that the two can be compared base by base."""

from typing import NamedTuple

import numpy as np

from cladeweave.arrays import EncodedSequence, Indices, IntArray
from cladeweave.kernels.chains import chain_matches, index_seeds
from cladeweave.kernels.decorators import int64, kernel, kernel_helper

UNCOVERED = 0  # the query's base is beyond the target's ends
INSERTED = 16  # the query's base is in an insertion relative to the target
_MIN_CHAIN_BITS = 30  # a weaker chain may be on the wrong diagonal


class Projection(NamedTuple):
    """Pairwise alignments of several targets, in the query's coordinates.

    Attributes:
        bases: `[target, query position]`, the target's aligned base, `UNCOVERED` or `INSERTED`.
        deletions: `[target, query position]`, the number of the target's bases that the query lacks before a position.
    """

    bases: EncodedSequence
    deletions: IntArray


@kernel
def project_targets(
    query: EncodedSequence, bases: EncodedSequence, offsets: Indices, sequence_indices: Indices
) -> Projection:
    """Align each target by its chain of exact matches, with at most one indel between two matches.

    The ends are extended without gaps. A target with no significant chain is `UNCOVERED` throughout.

    Args:
        query: The query.
        bases: The packed sequences.
        offsets: `[sequence + 1]`, where each sequence starts in `bases`.
        sequence_indices: `[target]`, the sequences to project.
    """
    seeds = index_seeds(query)
    projected_bases = np.zeros((len(sequence_indices), len(query)), np.uint8)
    deletions = np.zeros((len(sequence_indices), len(query)), np.int32)
    for row, sequence_index in enumerate(sequence_indices):
        target = bases[offsets[sequence_index] : offsets[sequence_index + 1]]
        chain, bits = chain_matches(seeds, target)
        if bits < _MIN_CHAIN_BITS:
            continue
        projected = projected_bases[row]
        # On a diagonal, the target's position is the query's plus `shift`.
        shift = int64(chain[0]["target_start"] - chain[0]["query_start"])
        diagonal_start = max(0, -shift)
        previous_end = int64(chain[0]["query_start"])
        for match in chain:
            next_shift = int64(match["target_start"] - match["query_start"])
            if next_shift != shift:
                inserted_count = max(0, shift - next_shift)
                last_start = match["query_start"] - inserted_count
                indel = _locate_indel(query, target, previous_end, last_start, shift, next_shift)
                for position in range(diagonal_start, indel):
                    projected[position] = target[position + shift]
                for position in range(indel, indel + inserted_count):
                    projected[position] = INSERTED
                deletions[row, indel] = max(0, next_shift - shift)
                diagonal_start = indel + inserted_count
                shift = next_shift
            previous_end = int64(match["query_start"] + match["length"])
        for position in range(diagonal_start, min(len(query), len(target) - shift)):
            projected[position] = target[position + shift]
    return Projection(projected_bases, deletions)


@kernel_helper
def _locate_indel(
    query: EncodedSequence, target: EncodedSequence, first_start: int, last_start: int, shift: int, next_shift: int
) -> int:
    """Return the query position, from `first_start` to `last_start`, at which an indel leaves the most matches."""
    inserted_count = max(0, shift - next_shift)
    gain = best_gain = 0
    best_position = first_start
    for position in range(first_start, last_start):
        next_position = position + inserted_count
        gain += query[position] & target[position + shift] != 0
        gain -= query[next_position] & target[next_position + next_shift] != 0
        if gain > best_gain:
            best_gain = gain
            best_position = position + 1
    return best_position

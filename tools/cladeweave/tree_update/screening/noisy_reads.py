"""Reverts the indels of a read that has many, such as a nanopore read, for which chains of exact matches are coarse."""

from itertools import pairwise

from cladeweave.alphabet import decode_sequence
from cladeweave.arrays import EncodedSequence, IntArray

_MAX_ALIGNMENT_CELLS = 25_000_000
_MAX_ERROR_LENGTH = 4  # a longer indel is more probably real


def can_align(read: EncodedSequence, target: EncodedSequence) -> bool:
    """Return whether a full alignment of the two sequences is small enough to compute."""
    return len(read) * len(target) <= _MAX_ALIGNMENT_CELLS


def revert_indels(read: EncodedSequence, target: EncodedSequence, copy_counts: IntArray) -> tuple[IntArray, int]:
    """Align `read` to `target` in full, and treat every short indel as an error.

    Args:
        read: The read, without foreign ends.
        target: Its nearest reference sequence.
        copy_counts: The edits of `count_copies`, which are kept where `target` does not cover the read.

    Returns:
        The edits in the same form, and the number of reverted indels.
    """
    from Bio.Align import PairwiseAligner  # slow to import, and rarely needed

    # In such a read, an indel is more probable than a substitution.
    aligner = PairwiseAligner(mode="local", match_score=2, mismatch_score=-4, open_gap_score=-3, extend_gap_score=-2.5)
    target_blocks, read_blocks = aligner.align(decode_sequence(target), decode_sequence(read))[0].aligned.tolist()
    copy_counts = copy_counts.copy()
    copy_counts[read_blocks[0][0] : read_blocks[-1][1]] = 1
    indel_count = 0
    for (target_left, read_left), (target_right, read_right) in pairwise(zip(target_blocks, read_blocks, strict=True)):
        deleted_count = target_right[0] - target_left[1]
        inserted_count = read_right[0] - read_left[1]
        if max(deleted_count, inserted_count) <= _MAX_ERROR_LENGTH:
            copy_counts[read_left[1] : read_right[0]] = 0
            copy_counts[read_right[0]] += deleted_count
            indel_count += 1
    return copy_counts, indel_count

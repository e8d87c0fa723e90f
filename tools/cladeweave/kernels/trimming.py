"""Finds the parts of a query that are not homologous to its nearest reference sequences."""

from typing import NamedTuple

import numpy as np

from cladeweave.alphabet import ANY_BASE, BASE_INDEX
from cladeweave.arrays import BoolMask, EncodedSequence, IntArray
from cladeweave.kernels.decorators import gil_kernel, int64, kernel_helper
from cladeweave.kernels.projection import INSERTED, UNCOVERED, Projection

_MAX_TARGETS_PER_POSITION = 8
_BIT_COUNTS = np.array([code.bit_count() for code in range(ANY_BASE + 1)])

# The models of an end that is not the marker: unrelated sequence of any length, and a short low-quality read end.
_FOREIGN_MISMATCH_RATE = 0.7
_NOISY_MISMATCH_RATE = 0.15
_MAX_NOISY_LENGTH = 100
# The model of an end that is the marker allows for more variation than the middle of the query has.
_END_RATE_FACTOR = 2.0
_MIN_END_RATE = 0.004
_MIN_LOG_ODDS = 6.0  # above that of one mismatch, which alone is never clipped
_LOG_ODDS_PER_MISMATCH_RATE = 100.0
_MIN_OVERHANG_LENGTH = 12  # shorter than any primer

_MAX_FRAMESHIFT_LENGTH = 2
_FRAMESHIFT_WINDOW = 18  # two indels this near can restore the frame, or be an artefact of the alignment


class Consensus(NamedTuple):
    """What the first few targets that cover each position of a query have there.

    Attributes:
        bases: `[position]`, the union of their bases; `UNCOVERED`; or `INSERTED` if none of them has a base.
        deletions: `[position]`, the number of bases that the query lacks before it, relative to the first of them.
        is_inserted: `[position]`, whether the first of them lacks the base.
    """

    bases: EncodedSequence
    deletions: IntArray
    is_inserted: BoolMask


@gil_kernel
def compute_consensus(projection: Projection) -> Consensus:
    """Merge the targets of `projection`, whose most relevant come first."""
    length = projection.bases.shape[1]
    union = np.zeros(length, np.uint8)
    deletions = np.zeros(length, np.int32)
    is_inserted = np.zeros(length, np.bool_)
    for position in range(length):
        target_count = 0
        for row in range(len(projection.bases)):
            base = projection.bases[row, position]
            if base == UNCOVERED:
                continue
            if not target_count:
                deletions[position] = projection.deletions[row, position]
                is_inserted[position] = base == INSERTED
            union[position] |= base
            target_count += 1
            if target_count == _MAX_TARGETS_PER_POSITION:
                break
        if union[position] != INSERTED:
            union[position] &= ANY_BASE
    return Consensus(union, deletions, is_inserted)


@gil_kernel
def find_marker_bounds(query: EncodedSequence, consensus: EncodedSequence) -> tuple[int, int]:
    """Return the start and the end of the part of `query` that is the marker.

    An end is excluded if it overhangs every target, or if it is far more likely to be foreign or noisy than to vary
    as the middle of the query does.

    Args:
        query: The query.
        consensus: `Consensus.bases`.
    """
    length = len(query)
    start, end = 0, length
    # The second pass estimates the mismatch rate without the ends that the first pass excluded.
    for _ in range(2):
        margin = (end - start) // 5
        mismatch_count = compared_count = 0
        for position in range(start + margin, end - margin):
            if consensus[position] & ANY_BASE:
                compared_count += 1
                mismatch_count += query[position] & consensus[position] == 0
        mismatch_rate = mismatch_count / max(1, compared_count)
        start = _measure_foreign_end(query, consensus, int64(0), int64(1), mismatch_rate)
        end = length - _measure_foreign_end(query, consensus, length - 1, int64(-1), mismatch_rate)
    return start, end


@kernel_helper
def _measure_foreign_end(
    query: EncodedSequence, consensus: EncodedSequence, origin: int, direction: int, mismatch_rate: float
) -> int:
    """Return the number of bases to exclude, counted from position `origin` in `direction`."""
    length = len(query)
    overhang = 0
    while overhang < length and consensus[origin + direction * overhang] == UNCOVERED:
        overhang += 1
    best_length = overhang if overhang >= _MIN_OVERHANG_LENGTH else 0
    best_log_odds = _MIN_LOG_ODDS + _LOG_ODDS_PER_MISMATCH_RATE * mismatch_rate
    marker_rate = _END_RATE_FACTOR * mismatch_rate + _MIN_END_RATE

    scores = np.zeros((5, 2))  # [number of bases in the consensus, whether the query matches]
    for foreign_rate, max_length in ((_FOREIGN_MISMATCH_RATE, length), (_NOISY_MISMATCH_RATE, _MAX_NOISY_LENGTH)):
        for base_count in range(1, 4):
            # Where the targets differ, a foreign base matches more often, and a homologous base mismatches more often.
            foreign = foreign_rate * (4 - base_count) / 3
            homologous = min(foreign, marker_rate * base_count)
            scores[base_count, 0] = np.log(foreign / homologous)
            scores[base_count, 1] = np.log((1 - foreign) / (1 - homologous))
        log_odds = 0.0
        for offset in range(overhang, min(length, overhang + max_length)):
            position = origin + direction * offset
            if BASE_INDEX[query[position]] >= 0:
                base_count = _BIT_COUNTS[consensus[position] & ANY_BASE]
                log_odds += scores[base_count, int64(query[position] & consensus[position] != 0)]
            if log_odds > best_log_odds:
                best_log_odds = log_odds
                best_length = offset + 1
    return best_length


@gil_kernel
def count_copies(consensus: Consensus, min_splice_length: int, corrects_frame: bool) -> tuple[IntArray, int, int]:
    """Decide which insertions are spliced out, and which frameshifts are corrected.

    Args:
        consensus: The consensus over the part of the query that is the marker.
        min_splice_length: The length from which an insertion that no target has is removed.
        corrects_frame: Whether isolated indels of 1 or 2 bases are reverted.

    Returns:
        `[position]`, 0 for a base to remove, 1 for one to keep, and 1 + n for one that n missing bases precede; the
        number of spliced bases; and the number of corrected indels.
    """
    length = len(consensus.bases)
    copy_counts = np.ones(length, np.int32)
    spliced_count = corrected_count = 0
    position = 0
    while position < length:
        run_end = position
        unsupported_count = 0
        while run_end < length and consensus.is_inserted[run_end]:
            unsupported_count += consensus.bases[run_end] == INSERTED
            run_end += 1
        inserted_count = run_end - position
        indel_length = inserted_count + consensus.deletions[position]
        is_spliced = unsupported_count >= min_splice_length
        is_corrected = False
        if corrects_frame and 0 < indel_length <= _MAX_FRAMESHIFT_LENGTH:
            net_length = 0
            for neighbour in range(max(0, position - _FRAMESHIFT_WINDOW), min(length, run_end + _FRAMESHIFT_WINDOW)):
                net_length += consensus.is_inserted[neighbour] - consensus.deletions[neighbour]
            is_corrected = net_length % 3 != 0
        if is_spliced or is_corrected:
            copy_counts[position] += consensus.deletions[position]
            for inserted_position in range(position, run_end):
                copy_counts[inserted_position] = 0
        spliced_count += inserted_count * is_spliced
        corrected_count += is_corrected
        position = max(run_end, position + 1)
    return copy_counts, spliced_count, corrected_count

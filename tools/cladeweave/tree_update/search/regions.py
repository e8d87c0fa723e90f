"""Finds the bounds of a marker in a record, across long insertions and across the origin of a circular record.

A position here may be negative or exceed the record's length. It then continues at the record's opposite end.
"""

from typing import NamedTuple

import numpy as np

from cladeweave.arrays import EncodedSequence
from cladeweave.core.sequences import PackedSequences
from cladeweave.kernels.chains import SEED_LENGTH, ExactMatches, chain_matches, index_seeds
from cladeweave.kernels.comparisons import compare_sequences
from cladeweave.kernels.similarity import Hits
from cladeweave.tree_update.search.neighbours import MIN_SIGNIFICANT_BITS

FLANK_LENGTH = 60  # the bases that are kept beyond the ends of the nearest sequences

_MAX_INSERTION_LENGTH = 6000
_MIN_SEGMENT_BITS = 48  # of a chain with one known target, which needs fewer bits than a search of all sequences
_MIN_SEGMENT_LENGTH = _MIN_SEGMENT_BITS // 2  # an exact match scores 2 bits per base

# FASTA does not state a topology. A record with this many bases outside the marker may be a circular molecule, so it
# wraps unless the wrapped bases contradict the target. A shorter one is usually a read, and needs a near-exact match.
_MIN_CIRCULAR_REMAINDER = 500
_MAX_CIRCULAR_EDIT_RATE = 0.3
_MAX_READ_EDIT_RATE = 0.1


class Region(NamedTuple):
    """A half-open range of positions in a record."""

    start: int
    end: int


class _Chain(NamedTuple):
    """A chain of exact matches between the record and `target`, and the lengths of `target` outside it."""

    target: EncodedSequence
    start: int
    end: int
    prefix_length: int
    suffix_length: int

    @property
    def target_start(self) -> int:
        """The position in the record at which `target` would start."""
        return self.start - self.prefix_length

    @property
    def target_end(self) -> int:
        """The position in the record at which `target` would end."""
        return self.end + self.suffix_length


def extract_region(bases: EncodedSequence, start: int, end: int) -> EncodedSequence:
    """Return the positions from `start` to `end` of the record `bases`, read as a circle."""
    if start >= 0 and end <= len(bases):
        return bases[start:end]
    return bases[np.arange(start, end) % len(bases)]


def find_marker_region(sequences: PackedSequences, bases: EncodedSequence, region: Region, hits: Hits) -> Region:
    """Return the region that the significant hits cover, with its flanks. It is never longer than the record.

    Args:
        sequences: The marker's sequences.
        bases: The record, on the marker's strand.
        region: The part of `bases` that was searched.
        hits: The result of that search. At least one hit must be significant.
    """
    record_length = len(bases)
    best_comparison = hits.comparisons[hits.comparisons["bits"].argmax()]
    if record_length - (best_comparison["query_end"] - best_comparison["query_start"]) < SEED_LENGTH:
        return region

    chains = _list_chains(sequences, hits, region.start)
    # The best hit finds a segment most reliably, but it may be a fragment that lacks the segment.
    for index in {0, _find_first_index(chains), _find_last_index(chains)}:
        chains[index] = _extend_chain(bases, chains[index])
    if wrapped_chain := next((chain for chain in chains if chain.start < 0 or chain.end > record_length), None):
        chains = [_shift_chain(chain, wrapped_chain, record_length) for chain in chains]
    first_chain = chains[_find_first_index(chains)]
    last_chain = chains[_find_last_index(chains)]
    start = first_chain.target_start - FLANK_LENGTH
    end = last_chain.target_end + FLANK_LENGTH
    chained_start = min(chain.start for chain in chains)
    chained_end = max(chain.end for chain in chains)

    linear_start = max(0, start) if chained_start >= 0 else start
    linear_end = min(record_length, end) if chained_end <= record_length else end
    linear_region = Region(linear_start, linear_end)
    # Only bases that no target covers at their own end of the record can belong to the opposite end.
    wrapped_start = max(start, last_chain.target_end - record_length)
    wrapped_end = min(end, first_chain.target_start + record_length)
    best_target = chains[0].target
    if not _is_wrap_supported(bases, first_chain.target, best_target, linear_region, Region(wrapped_start, linear_end)):
        start = linear_start
    if not _is_wrap_supported(bases, last_chain.target, best_target, linear_region, Region(linear_start, wrapped_end)):
        end = linear_end

    if end - start > record_length:
        centred_start = (start + end - record_length) // 2
        start = min(max(centred_start, chained_end - record_length), chained_start)
        end = start + record_length
    return Region(start, end)


def _list_chains(sequences: PackedSequences, hits: Hits, offset: int) -> list[_Chain]:
    """Return the chains of the significant hits, in descending order of bits, with `offset` added to positions."""
    comparisons = hits.comparisons
    order = np.argsort(-comparisons["bits"], kind="stable")
    order = order[comparisons["bits"][order] >= MIN_SIGNIFICANT_BITS]
    fields = zip(
        hits.sequence_indices[order].tolist(),
        comparisons["query_start"][order].tolist(),
        comparisons["query_end"][order].tolist(),
        comparisons["target_prefix_length"][order].tolist(),
        comparisons["target_suffix_length"][order].tolist(),
        strict=True,
    )
    return [
        _Chain(sequences[sequence_index], offset + start, offset + end, prefix_length, suffix_length)
        for sequence_index, start, end, prefix_length, suffix_length in fields
    ]


def _find_first_index(chains: list[_Chain]) -> int:
    return min(range(len(chains)), key=lambda index: chains[index].target_start)


def _find_last_index(chains: list[_Chain]) -> int:
    return max(range(len(chains)), key=lambda index: chains[index].target_end)


def _extend_chain(bases: EncodedSequence, chain: _Chain) -> _Chain:
    """Return `chain`, extended by each further segment of its target that is in the record, such as an exon."""
    if len(bases) - (chain.end - chain.start) < _MIN_SEGMENT_LENGTH:
        return chain
    core = _trim_chain(bases, chain)
    while segment := _find_segment(bases, core, is_upstream=True):
        core = core._replace(start=segment.start, prefix_length=segment.prefix_length)
        chain = chain._replace(start=segment.start, prefix_length=segment.prefix_length)
    while segment := _find_segment(bases, core, is_upstream=False):
        core = core._replace(end=segment.end, suffix_length=segment.suffix_length)
        chain = chain._replace(end=segment.end, suffix_length=segment.suffix_length)
    return chain


def _trim_chain(bases: EncodedSequence, chain: _Chain) -> _Chain:
    """Return `chain` without isolated short matches at its ends, which can be chance matches within an intron."""
    matches, _ = chain_matches(index_seeds(extract_region(bases, chain.start, chain.end)), chain.target)
    gaps = np.diff(matches["query_start"]) - matches["length"][:-1]
    runs = np.split(matches, np.flatnonzero(gaps > FLANK_LENGTH) + 1)
    long_runs = [run for run in runs if run["length"].sum() >= _MIN_SEGMENT_LENGTH]
    return _create_chain(chain.target, np.concatenate(long_runs), chain.start) if long_runs else chain


def _create_chain(target: EncodedSequence, matches: ExactMatches, offset: int) -> _Chain:
    """Return the chain of `matches`, whose query starts at position `offset` of the record."""
    first_query_start, first_target_start, _ = matches[0].tolist()
    last_query_start, last_target_start, last_length = matches[-1].tolist()
    return _Chain(
        target=target,
        start=offset + first_query_start,
        end=offset + last_query_start + last_length,
        prefix_length=first_target_start,
        suffix_length=len(target) - last_target_start - last_length,
    )


def _shift_chain(chain: _Chain, anchor: _Chain, record_length: int) -> _Chain:
    """Return `chain`, shifted by the multiple of `record_length` that brings it nearest to `anchor`."""
    distance = (anchor.target_start + anchor.target_end - chain.start - chain.end) / 2
    shift = round(distance / record_length) * record_length
    return chain._replace(start=chain.start + shift, end=chain.end + shift)


def _find_segment(bases: EncodedSequence, chain: _Chain, *, is_upstream: bool) -> _Chain | None:
    """Return a significant chain of the target's prefix before `chain`, or of its suffix after it, or else None."""
    missing_length = chain.prefix_length if is_upstream else chain.suffix_length
    unchained_length = len(bases) - (chain.end - chain.start)
    if min(missing_length, unchained_length) < _MIN_SEGMENT_LENGTH:
        return None
    target = chain.target[:missing_length] if is_upstream else chain.target[-missing_length:]
    # The adjacent bases are searched first, so that the segment is not taken from a tandem copy of the marker.
    margins = (FLANK_LENGTH, _MAX_INSERTION_LENGTH)
    for search_length in sorted({min(missing_length + margin, unchained_length) for margin in margins}):
        offset = chain.start - search_length if is_upstream else chain.end
        matches, bits = chain_matches(index_seeds(extract_region(bases, offset, offset + search_length)), target)
        if bits >= _MIN_SEGMENT_BITS:
            return _create_chain(target, matches, offset)
    return None


def _is_wrap_supported(
    bases: EncodedSequence,
    outermost_target: EncodedSequence,
    best_target: EncodedSequence,
    linear: Region,
    wrapped: Region,
) -> bool:
    """Return whether the bases that `wrapped` adds to `linear`, too few for a chain of their own, are contiguous.

    Args:
        bases: The record.
        outermost_target: The hit that extends furthest in the direction of the added bases.
        best_target: The hit with the best chain.
        linear: The region without the added bases.
        wrapped: The region with them.
    """
    added_length = (wrapped.end - wrapped.start) - (linear.end - linear.start)
    may_be_circular = len(bases) - (linear.end - linear.start) >= _MIN_CIRCULAR_REMAINDER
    if added_length < (1 if may_be_circular else SEED_LENGTH):
        return False
    # If the added bases are beyond even the outermost target, they are only a flank and need no evidence.
    for target, min_overlap in ((outermost_target, 0), (best_target, 1)):
        linear_edit_count, linear_overlap = _compare_region(bases, linear, target)
        wrapped_edit_count, wrapped_overlap = _compare_region(bases, wrapped, target)
        edit_count = wrapped_edit_count - linear_edit_count
        overlap = wrapped_overlap - linear_overlap
        if may_be_circular and overlap >= min_overlap and edit_count <= 1 + _MAX_CIRCULAR_EDIT_RATE * overlap:
            return True
        if overlap >= SEED_LENGTH and edit_count <= _MAX_READ_EDIT_RATE * overlap:
            return True
    return False


def _compare_region(bases: EncodedSequence, region: Region, target: EncodedSequence) -> tuple[float, int]:
    """Return the edits between `region` of the record and `target`, and the number of bases compared."""
    seeds = index_seeds(extract_region(bases, *region))
    [comparison] = compare_sequences(seeds, target, np.array([0, len(target)]), np.array([0]))
    return float(comparison["edit_count"]), int(comparison["overlap"])

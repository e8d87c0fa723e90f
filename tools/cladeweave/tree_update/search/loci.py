"""Finds which markers a record contains, where, and on which strand."""

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from cladeweave.alphabet import BASE_INDEX, reverse_complement
from cladeweave.arrays import EncodedSequence
from cladeweave.core.reference import Marker, Reference
from cladeweave.kernels.alignment import NO_COLUMN
from cladeweave.kernels.chains import SEED_LENGTH, chain_matches, index_seeds
from cladeweave.kernels.kmers import count_common_kmers, count_distinct_kmers
from cladeweave.tree_update.search.clade_search import find_related_clade
from cladeweave.tree_update.search.matches import MIN_BASE_COUNT, MarkerMatch, Strand
from cladeweave.tree_update.search.neighbours import MIN_SIGNIFICANT_BITS, NeighbourSearch
from cladeweave.tree_update.search.profile_alignment import align_to_marker
from cladeweave.tree_update.search.regions import FLANK_LENGTH, Region, extract_region, find_marker_region

MAX_RECORD_LENGTH = 20_000_000
STRONG_MATCH_BITS = 120  # a second locus needs this, as adjacent markers share tRNAs and primer sites

# A record needs one distinct k-mer per this many bases, up to the maximum length.
_BASES_PER_DISTINCT_KMER = 8
_MAX_COMPLEXITY_LENGTH = 1000

# A strand that shares this fraction of a record's k-mers with a marker makes a search of the other unnecessary.
_DECISIVE_KMER_FRACTION = 0.3
_MIN_DECISIVE_LENGTH = 100  # a shorter record needs as many k-mers as one of this length

_MAX_REGION_SEARCHES = 3
_MIN_RELATIVE_KMER_COUNT = 0.4  # of the best window's, for a window to be tried once the record is fully matched
_MIN_RELATIVE_BITS = 0.5  # of a locus's best match, for an alternative marker
_MAX_WEAK_CANDIDATES = 3
_MIN_ALIGNMENT_BITS = 45
_MAX_LISTED_MARKERS = 8

type Locus = list[MarkerMatch]
"""The markers that one region could be, best first. There can be several, as adjacent markers overlap."""


class RejectedRecordError(Exception):
    """A record cannot be used. The message is the reason, which is written to the results."""


class NoMarkerError(RejectedRecordError):
    """A record is valid, but contains no marker."""


class _OrientedRecord(NamedTuple):
    strand: Strand
    bases: EncodedSequence


class _Window(NamedTuple):
    marker_index: int
    record: _OrientedRecord
    start: int  # in `record.bases`
    search: NeighbourSearch


_get_excess_kmer_count = attrgetter("search.excess_kmer_count")


def find_loci(reference: Reference, bases: EncodedSequence) -> list[Locus]:
    """Find the regions of a record that match the reference's markers.

    Args:
        reference: The reference to search.
        bases: The record's sequence, without gaps.

    Returns:
        At least one locus, with the best first. No marker occurs twice.

    Raises:
        RejectedRecordError: The record is too short, too long or of low complexity, or it matches no marker.
    """
    _check_sequence(bases)
    candidates = _find_candidates(reference, bases)
    if candidates[0].hits.bits < MIN_SIGNIFICANT_BITS:
        return [[_confirm_by_alignment(reference, candidates[:_MAX_WEAK_CANDIDATES])]]
    return _group_into_loci(reference, candidates, len(bases))


def format_no_match_reason(reference: Reference) -> str:
    """Return the reason for rejecting a query that matches no marker of `reference`."""
    marker_names = [marker.name for marker in reference.markers[:_MAX_LISTED_MARKERS]]
    if len(reference.markers) > _MAX_LISTED_MARKERS:
        marker_names.append("...")
    return f"no match to the reference's markers ({', '.join(marker_names)})"


def _check_sequence(bases: EncodedSequence) -> None:
    base_count = int(np.count_nonzero(BASE_INDEX.take(bases) >= 0))
    if base_count < MIN_BASE_COUNT:
        raise NoMarkerError(f"too short: {base_count} unambiguous bases, and {MIN_BASE_COUNT} are needed")
    if len(bases) > MAX_RECORD_LENGTH:
        raise RejectedRecordError(f"too long: the limit is {MAX_RECORD_LENGTH:,} bases")
    if count_distinct_kmers(bases, SEED_LENGTH) < min(base_count, _MAX_COMPLEXITY_LENGTH) / _BASES_PER_DISTINCT_KMER:
        raise NoMarkerError("low complexity: it is nearly all one repeat")


def _find_candidates(reference: Reference, bases: EncodedSequence) -> list[MarkerMatch]:
    """Return the matches of the promising windows, in descending order of bits."""
    strands = [_OrientedRecord("forward", bases), _OrientedRecord("reverse", reverse_complement(bases))]
    # The strands are ordered by content, so that a record and its reverse complement break ties in the same way.
    strands.sort(key=lambda record: record.bases.tobytes())
    windows: list[_Window] = []
    for marker_index, marker in enumerate(reference.markers):
        windows.extend(_find_best_windows(marker_index, marker, strands))
    windows.sort(key=_get_excess_kmer_count, reverse=True)
    min_kmer_count = _MIN_RELATIVE_KMER_COUNT * windows[0].search.excess_kmer_count

    candidates = []
    strong_matches: list[MarkerMatch] = []
    for window in windows:
        is_fully_matched = (
            strong_matches
            and len(bases) - len(strong_matches[0].bases) < MIN_BASE_COUNT
            and not _has_long_insertion(reference, strong_matches[0])
        )
        if is_fully_matched and window.search.excess_kmer_count < min_kmer_count:
            break
        if all(match.marker_index != window.marker_index for match in strong_matches):
            candidate = _match_window(reference.markers[window.marker_index], window)
            candidates.append(candidate)
            if candidate.hits.bits >= STRONG_MATCH_BITS:
                strong_matches.append(candidate)
    candidates.sort(key=lambda match: -match.hits.bits)
    return candidates


def _find_best_windows(marker_index: int, marker: Marker, strands: list[_OrientedRecord]) -> Iterator[_Window]:
    """Yield the best window of the likelier strand and, unless that is decisive, of the other."""
    index = marker.kmer_index
    # Windows overlap by half, so that one of them contains the full marker with its flanks.
    stride = marker.sequences.max_length + FLANK_LENGTH
    window_length = 2 * stride
    for record in sorted(strands, key=lambda record: -count_common_kmers(index.bit_indices, record.bases, index.k)):
        bases = record.bases
        windows = (
            _Window(
                marker_index,
                record,
                start,
                NeighbourSearch(marker.sequences, index, bases[start : start + window_length]),
            )
            for start in range(0, max(1, len(bases) - stride), stride)
        )
        best_window = max(windows, key=_get_excess_kmer_count)
        yield best_window
        if best_window.search.excess_kmer_count >= _DECISIVE_KMER_FRACTION * max(len(bases), _MIN_DECISIVE_LENGTH):
            return


def _match_window(marker: Marker, window: _Window) -> MarkerMatch:
    """Return the window's match, with its bounds moved to those of the significant hits plus a flank."""
    strand, bases = window.record
    search = window.search
    region = Region(window.start, window.start + len(search.bases))
    hits = search.find_nearest()

    # The hits depend slightly on the searched region. Iterating makes the result independent of the window's offset.
    for _ in range(_MAX_REGION_SEARCHES):
        if hits.bits < MIN_SIGNIFICANT_BITS:
            break
        marker_region = find_marker_region(marker.sequences, bases, region, hits)
        if marker_region == region:
            break
        region = marker_region
        search = NeighbourSearch(marker.sequences, marker.kmer_index, extract_region(bases, *region))
        hits = search.find_nearest()
    return MarkerMatch(
        marker_index=window.marker_index,
        strand=strand,
        start=(region.start if strand == "forward" else -region.end) % len(bases),
        bases=search.bases,
        hits=hits,
        search=search,
    )


def _group_into_loci(reference: Reference, candidates: list[MarkerMatch], record_length: int) -> list[Locus]:
    """Group `candidates`, which are in descending order of bits, by region, and drop the weak ones."""
    loci = [[candidates[0]]]
    matched_markers = {candidates[0].marker_index}
    for match in candidates[1:]:
        if match.marker_index in matched_markers:
            continue
        locus = next((locus for locus in loci if _is_same_locus(reference, match, locus[0], record_length)), None)
        if locus and match.hits.bits >= max(MIN_SIGNIFICANT_BITS, _MIN_RELATIVE_BITS * locus[0].hits.bits):
            locus.append(match)
            matched_markers.add(match.marker_index)
        elif not locus and match.hits.bits >= STRONG_MATCH_BITS:
            loci.append([match])
            matched_markers.add(match.marker_index)
    return loci


def _has_long_insertion(reference: Reference, match: MarkerMatch) -> bool:
    """Return whether `match` is longer than any sequence of its marker can explain."""
    max_length = reference.markers[match.marker_index].sequences.max_length
    return len(match.bases) > max_length + 2 * FLANK_LENGTH + MIN_BASE_COUNT


def _is_same_locus(reference: Reference, first: MarkerMatch, second: MarkerMatch, record_length: int) -> bool:
    """Return whether two matches overlap, unless one is in the other's intron, as matK is in trnK's."""
    if not first.overlaps(second, record_length):
        return False
    inner, outer = sorted((first, second), key=lambda match: len(match.bases))
    if not _has_long_insertion(reference, outer):
        return True
    inner_target, outer_target = (
        reference.markers[match.marker_index].sequences[match.hits.sequence_indices[0]] for match in (inner, outer)
    )
    if inner.strand != outer.strand:
        inner_target = reverse_complement(inner_target)
    _, bits = chain_matches(index_seeds(inner_target), outer_target)
    return bits >= MIN_SIGNIFICANT_BITS


def _confirm_by_alignment(reference: Reference, candidates: list[MarkerMatch]) -> MarkerMatch:
    """Return the first of `candidates` whose alignment scores above chance, or raise `RejectedRecordError`."""
    for match in candidates:
        marker = reference.markers[match.marker_index]
        hits = NeighbourSearch(marker.sequences, marker.kmer_index, match.bases).find_distant()
        columns, bits = align_to_marker(marker, match.bases, hits)
        if bits >= _MIN_ALIGNMENT_BITS and (columns != NO_COLUMN).sum() >= MIN_BASE_COUNT:
            return replace(match, hits=hits)
    for match in candidates:
        if clade_hits := find_related_clade(reference.markers[match.marker_index], match.bases):
            return replace(match, hits=clade_hits)
    raise NoMarkerError(format_no_match_reason(reference))

"""Splits a concatenated alignment into loci.

Partitions are written for substitution models, so they are not always loci: they may be codon positions, groups of
genes or excluded sites. A locus is a contiguous interval of columns, as a query's sequence is.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from cladeweave.core.sequences import SequenceRecord
from cladeweave.errors import InputError, format_names
from cladeweave.io.partitions import Partition

_MIN_LOCUS_LENGTH = 50
# A shorter interval that no partition names is a linker or an excluded region.
_MIN_UNNAMED_LOCUS_LENGTH = 100
# The codon positions of one gene start and end within this many columns of each other.
_MAX_CODON_OFFSET = 2
# An interval is a group of loci if smaller intervals cover this fraction of it.
_MIN_GROUP_COVERAGE = 0.9
# Adjacent genes may share a few columns, as atp8 and atp6 do.
_MAX_OVERLAP_FRACTION = 0.35
_CODON_POSITION_SUFFIX = re.compile(
    r"[\W_]* (?: codon | position | pos | (?<=[\W_]) (?: cp | nt | p | c ) )? [\W_]* [123]{1,2} (?: st | nd | rd )?"
    r"(?: [\W_]* (?: codon | position | pos ) )? $",
    re.VERBOSE | re.IGNORECASE,
)


class Locus(NamedTuple):
    """A half-open interval of alignment columns, counted from 0. Its name is empty if no partition gives it one."""

    start: int
    end: int
    name: str

    @property
    def length(self) -> int:
        """The number of columns."""
        return self.end - self.start


def find_loci(partitions: Sequence[Partition], column_count: int, source: str) -> list[Locus]:
    """Return the loci that `partitions` delimit, in column order.

    Raises:
        InputError: Two loci overlap, and neither contains the other. The message starts with `source`.
    """
    intervals = _merge_codon_positions(partitions)
    intervals = [interval for interval in intervals if not _is_group(interval, intervals, column_count)]
    loci: list[Locus] = []
    for interval in sorted(intervals, key=lambda interval: (interval.start, -interval.end)):
        if loci and interval.end <= loci[-1].end + _MAX_CODON_OFFSET:
            continue
        if loci and interval.start <= loci[-1].start + _MAX_CODON_OFFSET:
            loci.pop()
        loci.append(interval)
    for left, right in pairwise(loci):
        if left.end - right.start > _MAX_OVERLAP_FRACTION * min(left.length, right.length):
            raise InputError(
                f"{source}: the partitions {format_names([left.name, right.name])} overlap in the columns "
                f"{right.start + 1}-{left.end}; keep one partition for each locus"
            )
    return loci


def _list_intervals(partition: Partition) -> Iterator[tuple[Locus, bool]]:
    """Yield the intervals of a partition that may be loci, each with whether the partition is exactly that interval."""
    column_ranges = partition.column_ranges
    long_ranges = [columns for columns in column_ranges if columns.stop - columns.start >= _MIN_LOCUS_LENGTH]
    if 2 * sum(map(len, long_ranges)) <= sum(map(len, column_ranges)):
        return  # scattered sites, such as the stems of an rRNA
    for columns in long_ranges:
        name = partition.name
        if columns.step > 1:
            name = _CODON_POSITION_SUFFIX.sub("", name)
        yield Locus(columns.start, columns.stop, name), columns.step == 1 and len(long_ranges) == 1


def _merge_codon_positions(partitions: Sequence[Partition]) -> list[Locus]:
    """Return the distinct intervals of `partitions`, where those that differ only by a codon offset are one."""
    entries = [entry for partition in partitions for entry in _list_intervals(partition)]
    intervals: list[Locus] = []
    # An interval takes its name from the first entry, so the partitions that are whole loci come first.
    for interval, _ in sorted(entries, key=lambda entry: not entry[1]):
        for index, other in enumerate(intervals):
            if max(abs(interval.start - other.start), abs(interval.end - other.end)) <= _MAX_CODON_OFFSET:
                intervals[index] = Locus(min(interval.start, other.start), max(interval.end, other.end), other.name)
                break
        else:
            intervals.append(interval)
    return intervals


def _is_group(interval: Locus, intervals: Sequence[Locus], column_count: int) -> bool:
    """Return whether `interval` is a union of loci, such as "all" or "plastid"."""
    if interval.length >= column_count - _MAX_CODON_OFFSET:
        return len(intervals) > 1
    min_start = interval.start - _MAX_CODON_OFFSET
    max_end = interval.end + _MAX_CODON_OFFSET
    members = [other for other in intervals if other != interval and min_start <= other.start and other.end <= max_end]
    if len(members) < 2:
        return False
    covered_columns = {column for member in members for column in range(member.start, member.end)}
    return len(covered_columns) >= _MIN_GROUP_COVERAGE * interval.length


def split_alignment(
    records: Sequence[SequenceRecord], loci: Sequence[Locus], alignment_name: str
) -> dict[str, list[SequenceRecord]]:
    """Return the records of each locus and of each long interval between loci, by marker name.

    Args:
        records: The alignment's rows, which have equal lengths.
        loci: The result of `find_loci`.
        alignment_name: The prefix of the markers that have no name. These, and markers that would share a name, end
            with their columns, as in "matrix_1-600".
    """
    ends = [0, *(locus.end for locus in loci)]
    starts = [*(locus.start for locus in loci), len(records[0].sequence)]
    unnamed_loci = [Locus(end, start, "") for end, start in zip(ends, starts, strict=True)]
    all_loci = [*loci, *(locus for locus in unnamed_loci if locus.length >= _MIN_UNNAMED_LOCUS_LENGTH)]
    name_counts = Counter(locus.name for locus in loci)
    records_by_marker = {}
    for start, end, name in sorted(all_loci):
        is_unique = name and name_counts[name] == 1
        marker_name = name if is_unique else f"{name or alignment_name}_{start + 1}-{end}"
        records_by_marker[marker_name] = [replace(record, sequence=record.sequence[start:end]) for record in records]
    return records_by_marker

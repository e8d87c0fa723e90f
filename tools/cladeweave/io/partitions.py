"""Parses the named column ranges of an alignment, from NEXUS charsets or a RAxML partition file."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from cladeweave.errors import InputError, format_names
from cladeweave.io.newick_labels import COMMENT_PATTERN, QUOTED_LABEL_PATTERN, unquote_label

_COMMENT = re.compile(COMMENT_PATTERN, re.VERBOSE)
_CHARSET_COMMAND = re.compile(
    rf"""
    (?: ^ | ; ) \s*+ charset \s++ (?: \* \s*+ )?
    (?P<name> {QUOTED_LABEL_PATTERN} | [^\s=;(]++ ) \s*+
    (?: \( [^()]*+ \) \s*+ )?  # a qualifier, such as Mesquite's (CHARACTERS = matrix)
    = (?P<ranges> [^;]*+ )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_RANGE_TOKEN = re.compile(
    rf"""
    (?P<first> \d{{1,10}} )
    (?: \s*+ - \s*+ (?P<last> \d{{1,10}} | \. ) )?  # a dot is the last column
    (?: \s*+ [\\/] \s*+ (?P<step> [1-9] ) )?
    (?! [^\s,] )
    | {QUOTED_LABEL_PATTERN}
    | [^\s,]++
    """,
    re.VERBOSE,
)
_RANGE_KEYWORDS = ("all", "remainder")


class Partition(NamedTuple):
    """A named set of alignment columns.

    Attributes:
        name: The name of the charset or partition.
        column_ranges: Its columns, counted from 0. A codon position has a step of 3.
    """

    name: str
    column_ranges: list[range]


def parse_charsets(text: str, column_count: int, source: str) -> list[Partition]:
    """Return the charsets in any block of a NEXUS text, for an alignment of `column_count` columns.

    Raises:
        InputError: A range is malformed or exceeds `column_count`. The message starts with `source`.
    """
    commands = _CHARSET_COMMAND.finditer(_COMMENT.sub(" ", text))
    definitions = [(unquote_label(command["name"]), command["ranges"]) for command in commands]
    names = {*_RANGE_KEYWORDS, *(name.casefold() for name, _ in definitions)}
    return [_parse_partition(name, ranges, names, column_count, source) for name, ranges in definitions]


def parse_partitions(text: str, column_count: int, source: str) -> list[Partition]:
    """Return the partitions in a file of NEXUS charsets, or of RAxML lines such as "DNA, rbcL = 1-1428".

    Raises:
        InputError: There is no partition, or a range is malformed or exceeds `column_count`.
    """
    partitions = parse_charsets(text, column_count, source) or list(_parse_raxml_lines(text, column_count, source))
    if not partitions:
        raise InputError(f"{source}: no partitions found; give lines such as 'DNA, rbcL = 1-1428', or NEXUS charsets")
    return partitions


def _parse_raxml_lines(text: str, column_count: int, source: str) -> Iterator[Partition]:
    for line_number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        model_and_name, _, ranges = line.rpartition("=")
        name = model_and_name.rpartition(",")[2].strip()
        if not name:
            raise InputError(
                f"{source}: line {line_number} is not a partition; "
                "give lines such as 'DNA, rbcL = 1-1428', or NEXUS charsets"
            )
        yield _parse_partition(name, ranges.rstrip("; \t"), (), column_count, source)


def _parse_partition(name: str, ranges: str, set_names: Collection[str], column_count: int, source: str) -> Partition:
    """Parse `ranges`. A reference to one of `set_names` is skipped, because it defines no new boundary."""
    column_ranges = []
    for token in _RANGE_TOKEN.finditer(ranges):
        if token["first"] is None and unquote_label(token[0]).casefold() in set_names:
            continue
        first_column = int(token["first"] or 0)
        last_column = column_count if token["last"] == "." else int(token["last"] or first_column)
        if not 1 <= first_column <= last_column <= column_count:
            raise InputError(
                f"{source}: the partition {format_names([name])} has {format_names([token[0]])}, which is not a range "
                f"within the alignment's {column_count:,} columns; correct the range"
            )
        column_ranges.append(range(first_column - 1, last_column, int(token["step"] or 1)))
    return Partition(name, column_ranges)

"""Extracts the Newick strings from a NEXUS file."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cladeweave.io.newick_labels import COMMENT_PATTERN, QUOTED_LABEL_PATTERN, unquote_label

_SIGNATURE = "#NEXUS"

# One command: the text up to the next semicolon that is outside quotes and comments.
_COMMAND = re.compile(
    rf"""
    (?P<body> (?:
        {COMMENT_PATTERN}
        | (?<! [^\s(,=] ) {QUOTED_LABEL_PATTERN}  # only at the start of a word; elsewhere a quote is an apostrophe
        | [^;\[]
    )*+ )
    (?: ; | \[ | \Z )                             # an unclosed comment or the end of the file also ends it
    """,
    re.VERBOSE,
)
# The "tree NAME =" that precedes a Newick string. "utree" marks an unrooted tree.
_TREE_COMMAND_START = re.compile(
    rf"""
    (?: \s | {COMMENT_PATTERN} )*+
    u?tree \s
    (?: {COMMENT_PATTERN} | {QUOTED_LABEL_PATTERN} | [^=\[] )*+  # the name, and comments such as [&lnP=-1]
    =
    """,
    re.VERBOSE | re.IGNORECASE,
)
_TRANSLATE_COMMAND_START = re.compile(rf"(?: \s | {COMMENT_PATTERN} )*+ translate \s", re.VERBOSE | re.IGNORECASE)
# An entry of "translate 1 Pteris, 2 'Adiantum sp.'". Both groups are empty for the text that is skipped.
_TRANSLATE_ENTRY = re.compile(
    rf"""
    {COMMENT_PATTERN}
    | (?P<key> [^\s,\[]++ ) \s++ (?P<name> {QUOTED_LABEL_PATTERN} | [^\s,\[]++ )
    | [^\s,\[]++  # a key with no name
    """,
    re.VERBOSE,
)


class NexusTree(NamedTuple):
    """One `tree` command of a NEXUS file.

    Attributes:
        newick: The tree as Newick, without the final semicolon.
        tip_name_by_key: The preceding `translate` table, from the tip labels in `newick` to full names.
    """

    newick: str
    tip_name_by_key: dict[str, str]


def is_nexus(text: str) -> bool:
    """Return whether `text` starts with "#NEXUS", in any case."""
    return text[: len(_SIGNATURE)].upper() == _SIGNATURE


def extract_nexus_trees(text: str) -> Iterator[NexusTree]:
    """Yield the trees of a text for which `is_nexus` is true. Other commands are ignored."""
    tip_name_by_key: dict[str, str] = {}
    for command in _COMMAND.finditer(text[len(_SIGNATURE) :]):
        body = command["body"]
        if command_start := _TRANSLATE_COMMAND_START.match(body):
            entries = _TRANSLATE_ENTRY.findall(body, command_start.end())
            tip_name_by_key = {key: unquote_label(name) for key, name in entries if key}
        elif command_start := _TREE_COMMAND_START.match(body):
            yield NexusTree(body[command_start.end() :], tip_name_by_key)

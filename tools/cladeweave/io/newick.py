"""Reads and writes Newick trees, and reads them from NEXUS. Labels and comments survive a round trip.

Neither the parser nor the writer is recursive, so the depth of a tree is not limited.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cladeweave.arrays import IntArray
from cladeweave.core.tree import Tree
from cladeweave.errors import InputError, format_names
from cladeweave.io.newick_labels import COMMENT_PATTERN, QUOTED_LABEL_PATTERN, unquote_label
from cladeweave.io.nexus_trees import extract_nexus_trees, is_nexus
from cladeweave.io.outputs import write_text
from cladeweave.io.text import read_text

MAX_NODE_COUNT = 4_000_000

_NODE_LIMIT_MESSAGE = f"over the limit of {MAX_NODE_COUNT:,} nodes; give a smaller tree"
_MAX_DISPLAYED_TOKEN_LENGTH = 40
_TOKEN = re.compile(
    rf"""
    [(),;:]
    | {COMMENT_PATTERN}
    | {QUOTED_LABEL_PATTERN}
    # An unquoted label or a number. Real files have spaces and apostrophes in labels, but none starts with a quote.
    | [^\s(),;:\['"] [^(),;:\[\n]*+
    | \S  # an unclosed quote or bracket, which the parser reports
    """,
    re.VERBOSE,
)
_NON_LABEL_TOKENS = frozenset("(),:['\"")
# Newick's punctuation, and the characters that NEXUS and jplace parsers treat as punctuation.
_RESERVED_CHARACTER = re.compile(r"""[\s()\[\]{}:;,='"\\]""")


def read_tree(path: Path) -> Tree:
    """Return the tree in a Newick or NEXUS file.

    Raises:
        InputError: The file does not hold exactly one tree, or `read_trees` rejects it.
    """
    trees = read_trees(path)
    tree = next(trees, None)
    if tree is None:
        raise InputError(f"{path}: no tree found; give a Newick or NEXUS tree file")
    tree_count = 1 + sum(1 for _ in trees)
    if tree_count > 1:
        raise InputError(f"{path}: holds {tree_count:,} trees; save the tree to use in a separate file")
    return tree


def read_trees(path: Path) -> Iterator[Tree]:
    """Yield every tree in a Newick or NEXUS file.

    Raises:
        InputError: A tree has a syntax error, an unnamed tip, duplicate tip names or over `MAX_NODE_COUNT` nodes.
    """
    text = read_text(path).lstrip()
    if text.count("(") > 2 * MAX_NODE_COUNT:  # fails faster than the parser's exact check
        raise InputError(f"{path}: {_NODE_LIMIT_MESSAGE}")
    trees = _parse_nexus_trees(text) if is_nexus(text) else _parse_trees(text)
    try:
        for tree in trees:
            _check_tip_names(tree)
            yield tree
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_newick(text: str) -> Tree:
    """Return the first tree in a Newick string.

    Raises:
        InputError: `text` holds no tree, or its first tree is invalid as for `read_trees`.
    """
    tree = next(_parse_trees(text), None)
    if tree is None:
        raise InputError("no tree found; a Newick tree starts with '('")
    _check_tip_names(tree)
    return tree


def _check_tip_names(tree: Tree) -> None:
    if "" in tree.node_of_tip:
        raise InputError(f"tip {tree.tip_names.index('') + 1} has no name; name it, or remove the extra comma")
    if len(tree.node_of_tip) < len(tree.tip_nodes):
        duplicate_names = [name for name, count in Counter(tree.tip_names).items() if count > 1]
        raise InputError(f"more than one tip is named {format_names(duplicate_names)}; give each tip a unique name")


def _parse_nexus_trees(text: str) -> Iterator[Tree]:
    for newick, tip_name_by_key in extract_nexus_trees(text):
        for tree in _parse_trees(newick):
            labels = [
                tip_name_by_key.get(label, label) if is_tip else label
                for label, is_tip in zip(tree.labels, tree.is_tip.tolist(), strict=True)
            ]
            yield replace(tree, labels=labels)


def _parse_trees(text: str) -> Iterator[Tree]:
    tokens = _TOKEN.finditer(text)
    while (tree := _parse_next_tree(tokens)) is not None:
        yield tree


def _parse_next_tree(tokens: Iterator[re.Match[str]]) -> Tree | None:
    """Consume the tokens of one tree and return it, or return None if there are no more trees.

    Nodes are created in preorder. The loop runs once per token, so its state is in local variables for speed.
    """
    parents = [-1]
    branch_lengths = [math.nan]
    labels = [""]
    comments: dict[int, tuple[str, str]] = {}
    preamble = ""
    node = 0  # the node that the next label, length or comment belongs to; 0 is the root
    can_open_clade = True  # whether `node` still has no children, label or length
    expects_length = False
    for match in tokens:
        token = match[0]
        first_character = token[0]
        if first_character == "[" and len(token) > 1:
            label_comment, length_comment = comments.get(node, ("", ""))
            if len(parents) == 1:
                preamble += token
            elif expects_length or not math.isnan(branch_lengths[node]):
                comments[node] = (label_comment, length_comment + token)
            else:
                comments[node] = (label_comment + token, length_comment)
        elif expects_length:
            branch_lengths[node] = _parse_branch_length(match)
            expects_length = False
        elif (first_character == "(" and can_open_clade) or (first_character == "," and node):
            # "(" starts the first child of the node, and "," its next sibling.
            parents.append(node if first_character == "(" else parents[node])
            branch_lengths.append(math.nan)
            labels.append("")
            node = len(parents) - 1
            can_open_clade = True
            if node > MAX_NODE_COUNT:
                raise InputError(_NODE_LIMIT_MESSAGE)
        elif first_character == ")" and node:
            node = parents[node]
            can_open_clade = False
        elif len(parents) == 1:
            if first_character != ";":  # an empty statement before the tree is skipped
                raise _create_syntax_error(match, "a Newick tree starts with '('")
        elif first_character == ";":
            break
        elif first_character == ":" and math.isnan(branch_lengths[node]):
            expects_length = True
            can_open_clade = False
        elif token in _NON_LABEL_TOKENS or labels[node] or not math.isnan(branch_lengths[node]):
            raise _create_syntax_error(match, "check the parentheses, and quote names that contain ( ) [ ] , : or ;")
        else:
            labels[node] = unquote_label(token)
            can_open_clade = False
    if node or expects_length:
        raise InputError("the tree ends before its parentheses are closed; it may be truncated, so export it again")
    if len(parents) == 1:
        return None
    return Tree(
        parents=np.array(parents, np.int32),
        branch_lengths=np.array(branch_lengths),
        labels=labels,
        comments=comments,
        preamble=preamble,
    )


def _parse_branch_length(match: re.Match[str]) -> float:
    try:
        length = float(match[0])
    except ValueError:
        hint = "a branch length must follow ':', so quote names that contain a colon"
        raise _create_syntax_error(match, hint) from None
    if not math.isfinite(length):
        raise _create_syntax_error(match, "the branch length is not finite, so estimate it again or remove it")
    return length


def _create_syntax_error(match: re.Match[str], hint: str) -> InputError:
    token = match[0][:_MAX_DISPLAYED_TOKEN_LENGTH]
    line_number = match.string.count("\n", 0, match.start()) + 1
    column_number = match.start() - match.string.rfind("\n", 0, match.start())
    return InputError(f"unexpected {token!r} at line {line_number}, column {column_number} of the tree; {hint}")


def quote_label(label: str) -> str:
    """Return `label` as a Newick token: in single quotes if it contains whitespace or punctuation."""
    if _RESERVED_CHARACTER.search(label):
        return "'" + label.replace("'", "''") + "'"
    return label


def format_newick(tree: Tree, edge_numbers: IntArray | None = None) -> str:
    """Return `tree` as one line of Newick, with branch lengths at full precision.

    Args:
        tree: The tree. A branch length of NaN is omitted.
        edge_numbers: `[node]`, numbers to write in braces after the branch lengths, as jplace requires.
    """
    node_texts = [
        quote_label(label) if is_missing else f"{quote_label(label)}:{repr(length).removesuffix('.0')}"
        for label, length, is_missing in zip(
            tree.labels, tree.branch_lengths.tolist(), np.isnan(tree.branch_lengths).tolist(), strict=True
        )
    ]
    for node, (label_comment, length_comment) in tree.comments.items():
        label_text = quote_label(tree.labels[node])
        length_text = node_texts[node].removeprefix(label_text)
        node_texts[node] = label_text + label_comment + length_text + length_comment
    if edge_numbers is not None:
        node_texts = [f"{text}{{{number}}}" for text, number in zip(node_texts, edge_numbers.tolist(), strict=True)]
    return tree.preamble + _format_topology(tree, node_texts) + ";"


def _format_topology(tree: Tree, node_texts: Sequence[str]) -> str:
    """Return the nested parentheses of `tree`, with `node_texts[node]` at each tip and after each clade."""
    fragments = []
    parents = [*tree.parents.tolist(), -1]  # the sentinel closes every open clade after the last tip
    for node, is_tip in enumerate(tree.is_tip.tolist()):
        ancestor = parents[node]
        if node > ancestor + 1:  # in preorder, only a first child directly follows its parent
            fragments.append(",")
        if not is_tip:
            fragments.append("(")
            continue
        fragments.append(node_texts[node])
        # Close the clades that end at this tip: those below the parent of the next node.
        while ancestor != parents[node + 1]:
            fragments.append(")" + node_texts[ancestor])
            ancestor = parents[ancestor]
    return "".join(fragments)


def write_tree(path: Path, tree: Tree) -> None:
    """Write `tree` as one line of Newick."""
    write_text(path, format_newick(tree) + "\n")

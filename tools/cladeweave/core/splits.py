"""The Robinson-Foulds distance, in linear time and memory."""

from dataclasses import dataclass

import numpy as np

from cladeweave.arrays import IntArray
from cladeweave.core.tree import Tree
from cladeweave.errors import InputError, pluralise

MIN_TIP_COUNT = 4
"""The smallest number of tips with which an unrooted tree has a non-trivial split."""


@dataclass(frozen=True)
class TreeComparison:
    """The Robinson-Foulds distance between two unrooted trees, restricted to the tips that both have.

    Only non-trivial splits count: those with at least two tips on each side. The attributes are the keys of the JSON
    that `cladeweave compare` writes.

    Attributes:
        rf: The number of splits that occur in only one of the trees.
        max_rf: The total number of splits in both trees, which is the upper bound of `rf`.
        normalised_rf: `rf / max_rf`, from 0 to 1. It is 0 if neither tree has a split.
        shared_tips: The number of tips that both trees have.
        only_in_first: The number of splits that only the first tree has.
        only_in_second: The number of splits that only the second tree has.
        tips_only_in_first: The number of tips that only the first tree has.
        tips_only_in_second: The number of tips that only the second tree has.
    """

    rf: int
    max_rf: int
    normalised_rf: float
    shared_tips: int
    only_in_first: int
    only_in_second: int
    tips_only_in_first: int
    tips_only_in_second: int


def compare_splits(first: Tree, second: Tree) -> TreeComparison:
    """Compare two trees as unrooted, on the tips whose names are equal in both.

    Raises:
        InputError: The trees have fewer than `MIN_TIP_COUNT` tips in common.
    """
    shared_names = [name for name in first.tip_names if name in second.node_of_tip]
    if len(shared_names) < MIN_TIP_COUNT:
        raise InputError(
            f"the trees share {pluralise(len(shared_names), 'tip')} and {MIN_TIP_COUNT} are needed; "
            "use the same tip names in both"
        )
    # A split's hash is the sum of its tips' random 128-bit keys, so the probability of a collision is negligible.
    tip_keys = np.random.default_rng(0).integers(0, 2**64, (len(shared_names), 2), np.uint64)
    first_splits = _hash_splits(first, shared_names, tip_keys)
    second_splits = _hash_splits(second, shared_names, tip_keys)
    rf = len(first_splits ^ second_splits)
    max_rf = len(first_splits) + len(second_splits)
    return TreeComparison(
        rf=rf,
        max_rf=max_rf,
        normalised_rf=rf / max_rf if max_rf else 0.0,
        shared_tips=len(shared_names),
        only_in_first=len(first_splits - second_splits),
        only_in_second=len(second_splits - first_splits),
        tips_only_in_first=len(first.tip_nodes) - len(shared_names),
        tips_only_in_second=len(second.tip_nodes) - len(shared_names),
    )


def _hash_splits(tree: Tree, tip_names: list[str], tip_keys: IntArray) -> set[tuple[int, ...]]:
    """Return the tip count and the two key sums of one side of each non-trivial split of `tip_names`."""
    tip_nodes = [tree.node_of_tip[name] for name in tip_names]
    node_values = np.zeros((len(tree), 3), np.uint64)
    node_values[tip_nodes, 0] = 1
    node_values[tip_nodes, 1:] = tip_keys
    clade_sums = tree.sum_over_clades(node_values)

    # Using the side without the first tip makes the hash independent of the root.
    first_tip = tip_nodes[0]
    contains_first_tip = (np.arange(len(tree)) <= first_tip) & (first_tip < tree.clade_ends)
    side_sums = np.where(contains_first_tip[:, None], clade_sums[0] - clade_sums, clade_sums)
    tip_counts = side_sums[:, 0]
    is_non_trivial = (tip_counts > 1) & (tip_counts < len(tip_names) - 1)
    return set(map(tuple, side_sums[is_non_trivial].tolist()))

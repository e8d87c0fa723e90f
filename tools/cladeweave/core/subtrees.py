"""Extracts, roots, dates and replaces subtrees."""

from collections.abc import Mapping

import numpy as np

from cladeweave.arrays import FloatArray
from cladeweave.core.tree import Tree, traverse_preorder
from cladeweave.core.tree_edits import MutableTree

HEIGHT_TOLERANCE = 1e-12
"""Absorbs the rounding error of `compute_mean_heights`."""


def extract_clade(tree: Tree, node: int) -> Tree:
    """Return the clade of `node` as a tree without comments, whose root has the length of the clade's stem."""
    clade = slice(node, tree.clade_ends[node])
    return Tree(
        parents=np.maximum(tree.parents[clade] - node, -1),
        branch_lengths=tree.branch_lengths[clade].copy(),
        labels=tree.labels[clade],
    )


def root_and_remove_outgroup(tree: Tree, outgroup: str) -> Tree:
    """Root a tree at the attachment node of its outgroup, and remove the outgroup.

    Args:
        tree: A tree, which is treated as unrooted.
        outgroup: The name of one tip.

    Returns:
        The ingroup, without internal labels. Its root has the length of the outgroup's branch.
    """
    adjacency = _build_unrooted_adjacency(tree)
    outgroup_node = tree.node_of_tip[outgroup]
    [root] = adjacency[outgroup_node]
    parent_by_node = {root: outgroup_node}
    children = {}
    stack = [root]
    while stack:
        node = stack.pop()
        children[node] = [neighbour for neighbour in adjacency[node] if neighbour != parent_by_node[node]]
        for child in children[node]:
            parent_by_node[child] = node
            stack.append(child)
    order, parents = traverse_preorder(children, root)
    return Tree(
        parents=parents,
        branch_lengths=np.array([adjacency[node][parent_by_node[node]] for node in order]),
        labels=[tree.labels[node] if tree.is_tip[node] else "" for node in order],
    )


def _build_unrooted_adjacency(tree: Tree) -> dict[int, dict[int, float]]:
    """Return the edge length to each neighbour of each node. A root with two children is suppressed."""
    adjacency: dict[int, dict[int, float]] = {node: {} for node in range(len(tree))}
    for node, parent in enumerate(tree.parents[1:].tolist(), 1):
        adjacency[parent][node] = tree.branch_lengths[node]
        adjacency[node][parent] = tree.branch_lengths[node]
    if len(adjacency[0]) == 2:
        left_child, right_child = adjacency.pop(0)
        merged_length = adjacency[left_child].pop(0) + adjacency[right_child].pop(0)
        adjacency[left_child][right_child] = merged_length
        adjacency[right_child][left_child] = merged_length
    return adjacency


def replace_clades(tree: Tree, subtree_by_node: Mapping[int, Tree]) -> Tree:
    """Replace clades by new subtrees.

    Args:
        tree: The tree to edit.
        subtree_by_node: The replacement for the clade of each node. The node keeps its label and comments, and takes
            the children and the branch length of the subtree's root.

    Returns:
        The edited tree. A subtree's tip keeps the comments of the tip of `tree` with the same name.
    """
    mutable_tree = MutableTree(tree)
    for node, subtree in subtree_by_node.items():
        subtree_root = mutable_tree.add_subtree(subtree)
        mutable_tree.children[node] = mutable_tree.children[subtree_root]
        mutable_tree.branch_lengths[node] = mutable_tree.branch_lengths[subtree_root]
        for name, subtree_tip in subtree.node_of_tip.items():
            original_tip = tree.node_of_tip.get(name)
            if original_tip in tree.comments:
                mutable_tree.comments[subtree_root + subtree_tip] = tree.comments[original_tip]
    return mutable_tree.to_tree(root=0)


def compute_mean_heights(tree: Tree) -> FloatArray:
    """Return the mean path length from each node to the tips of its clade, with shape `[node]`."""
    mean_tip_depths = tree.sum_over_clades(tree.depths * tree.is_tip) / tree.sum_over_clades(tree.is_tip)
    return mean_tip_depths - tree.depths


def compute_ultrametric_lengths(subtree: Tree, age: float) -> FloatArray:
    """Rescale a subtree so that it can be attached to a dated tree.

    Each internal node divides its parent's age in the ratio of its own branch length to its mean height.

    Args:
        subtree: A tree whose root has the length of its stem.
        age: The required distance from the top of the stem to every tip.

    Returns:
        The new branch lengths, including the stem's, in the units of `age` and with shape `[node]`.
    """
    heights = np.where(subtree.is_tip, 0.0, compute_mean_heights(subtree))
    # The extra last element is the age at the top of the stem, which the root's parent index of -1 selects.
    ages = np.zeros(len(subtree) + 1)
    ages[-1] = age
    for node, parent in enumerate(subtree.parents.tolist()):
        if heights[node] > HEIGHT_TOLERANCE:
            ages[node] = ages[parent] * heights[node] / (heights[node] + subtree.branch_lengths[node])
    return ages[subtree.parents] - ages[:-1]

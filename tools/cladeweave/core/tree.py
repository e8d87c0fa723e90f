"""The tree type. Nodes are indexed in preorder, so a clade is a range of indices and nothing needs recursion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cladeweave.arrays import AnyArray, BoolMask, FloatArray, Indices, NodeIndices
from cladeweave.core.length_precision import is_rounded_ultrametric
from cladeweave.errors import pluralise

# Ranges of tip depths, relative to the tree's height: one that is negligible, and the most that rounding can explain.
_ULTRAMETRIC_TOLERANCE = 1e-3
_MAX_ROUNDED_DEPTH_RANGE = 0.1


@dataclass(frozen=True, eq=False)
class Tree:
    """A phylogenetic tree, stored as arrays that are indexed by node.

    Nodes are indexed in preorder, and node 0 is the root; an unrooted tree is rooted where its Newick text is. An edge
    has the index of the node below it. A node can have any number of children. `len(tree)` is the number of nodes.

    Derived properties are cached, so do not modify a tree's arrays or lists in place.

    Attributes:
        parents: The parent of each node, with shape `[node]`. It is -1 for the root.
        branch_lengths: The length of the edge above each node, with shape `[node]`. It is in the units of the input,
            such as substitutions per site or years, and NaN where the input has no length.
        labels: The label of each node: a tip's name, or an internal node's name or support. It can be empty.
        comments: The bracketed Newick comments after the label and after the length, by node, for nodes that have any.
        preamble: The comments before the tree, such as `[&R]`.
    """

    parents: NodeIndices
    branch_lengths: FloatArray
    labels: list[str]
    comments: dict[int, tuple[str, str]] = field(default_factory=dict)
    preamble: str = ""

    def __len__(self) -> int:
        return len(self.parents)

    def __repr__(self) -> str:
        tip_count = len(self.tip_nodes)
        return f"<Tree: {pluralise(tip_count, 'tip')}, {pluralise(len(self) - tip_count, 'internal node')}>"

    @cached_property
    def children(self) -> list[list[int]]:
        """The children of each node, in ascending order."""
        children: list[list[int]] = [[] for _ in range(len(self))]
        for node, parent in enumerate(self.parents[1:].tolist(), 1):
            children[parent].append(node)
        return children

    @cached_property
    def clade_ends(self) -> NodeIndices:
        """The exclusive end of each clade, with shape `[node]`: a clade is `range(node, clade_ends[node])`."""
        # Start from each node's last child, or a tip itself, and follow these links by pointer jumping.
        last_descendants = np.arange(len(self))
        np.maximum.at(last_descendants, self.parents[1:], np.arange(1, len(self)))
        while not self.is_tip[last_descendants].all():
            last_descendants = last_descendants[last_descendants]
        return last_descendants + 1

    @cached_property
    def is_tip(self) -> BoolMask:
        """Whether each node has no children, with shape `[node]`."""
        return np.bincount(self.parents[1:], minlength=len(self)) == 0

    @cached_property
    def tip_nodes(self) -> NodeIndices:
        """The node of each tip, in ascending order, with shape `[tip]`."""
        return np.flatnonzero(self.is_tip)

    @cached_property
    def tip_names(self) -> list[str]:
        """The name of each tip, in the order of `tip_nodes`."""
        return [self.labels[node] for node in self.tip_nodes.tolist()]

    @cached_property
    def node_of_tip(self) -> dict[str, int]:
        """The node of each tip, by its name."""
        return dict(zip(self.tip_names, self.tip_nodes.tolist(), strict=True))

    @cached_property
    def postorder(self) -> NodeIndices:
        """All nodes in postorder, with shape `[node]`."""
        return np.lexsort((-np.arange(len(self)), self.clade_ends))

    @cached_property
    def depths(self) -> FloatArray:
        """The path length from the root to each node, with shape `[node]`. A missing length counts as zero."""
        return self.sum_from_root(np.nan_to_num(self.branch_lengths))

    @property
    def has_branch_lengths(self) -> bool:
        """Whether the branch lengths below the root have a positive sum."""
        return bool(np.nansum(self.branch_lengths[1:]) > 0)

    @cached_property
    def is_ultrametric(self) -> bool:
        """Whether every edge has a length and all tip depths are equal, to within 0.1% or the lengths' rounding."""
        if not self.has_branch_lengths or np.isnan(self.branch_lengths[1:]).any():
            return False
        tip_depths = self.depths[self.tip_nodes]
        height = float(tip_depths.max())
        depth_range = np.ptp(tip_depths)
        if depth_range <= _ULTRAMETRIC_TOLERANCE * height:
            return True
        if depth_range > _MAX_ROUNDED_DEPTH_RANGE * height:
            return False
        return is_rounded_ultrametric(self.parents, self.branch_lengths, height)

    def sum_from_root(self, edge_values: AnyArray) -> AnyArray:
        """Sum values along the path from the root to each node.

        Args:
            edge_values: A number for the edge above each node, with shape `[node]`. The root's is ignored.

        Returns:
            The sums, with shape `[node]`.
        """
        sums = edge_values.tolist()
        sums[0] = 0
        for node, parent in enumerate(self.parents[1:].tolist(), 1):
            sums[node] += sums[parent]
        return np.array(sums)

    def sum_over_clades(self, node_values: AnyArray) -> AnyArray:
        """Sum values over each node's clade, including the node itself.

        Args:
            node_values: Numbers or booleans, with shape `[node, ...]`.

        Returns:
            The sums, with the same shape.
        """
        prefix_sums = np.cumulative_sum(node_values, axis=0, include_initial=True)
        return prefix_sums[self.clade_ends] - prefix_sums[:-1]

    def find_common_ancestor(self, nodes: NodeIndices) -> int:
        """Return the root of the smallest clade that contains all of `nodes`, which is a non-empty array."""
        ancestor = int(nodes.min())
        last_node = nodes.max()
        while self.clade_ends[ancestor] <= last_node:
            ancestor = int(self.parents[ancestor])
        return ancestor


def traverse_preorder(
    children: Sequence[Sequence[int]] | Mapping[int, Sequence[int]], root: int
) -> tuple[list[int], Indices]:
    """Traverse a tree that is given as child lists.

    Args:
        children: The children of each node. The nodes can be indexed in any order.
        root: The node to start from.

    Returns:
        The nodes of the clade of `root` in preorder, and the index of each one's parent in that list, which is the
        `parents` array of a `Tree`.
    """
    order: list[int] = []
    parents = []
    stack = [(root, -1)]
    while stack:
        node, parent_index = stack.pop()
        node_index = len(order)
        order.append(node)
        parents.append(parent_index)
        for child in reversed(children[node]):
            stack.append((child, node_index))
    return order, np.array(parents, np.int32)

"""The backbone's node table: a binary form of the reference's tree, with the edges whose partials are cached."""

from collections.abc import Sequence

import numpy as np

from cladeweave.arrays import BoolMask, Indices, IntArray, NodeIndices
from cladeweave.core.reference import Marker
from cladeweave.core.tree import Tree, traverse_preorder
from cladeweave.kernels.partials import CACHE_INDEX, LEFT, NO_INDEX, PARENT, RIGHT

# The number of nodes between cached edges. Halving it doubles the cached partials and halves what a query computes.
_CACHE_INTERVAL = 40
_COLUMN_COUNT = 4


def build_node_table(tree: Tree) -> IntArray:
    """Return `Backbone.nodes` for `tree`, with shape `[node, (PARENT, LEFT, RIGHT, CACHE_INDEX)]`."""
    children = _resolve_polytomies(tree)
    nodes = np.full((len(children), _COLUMN_COUNT), NO_INDEX, np.int32)
    nodes[:, LEFT] = [siblings[0] if siblings else NO_INDEX for siblings in children]
    nodes[:, RIGHT] = [siblings[1] if len(siblings) > 1 else NO_INDEX for siblings in children]
    preorder, parent_positions = traverse_preorder(children, 0)
    nodes[preorder[1:], PARENT] = np.array(preorder)[parent_positions[1:]]
    cached_edges = _select_cached_edges(children, preorder)
    nodes[cached_edges, CACHE_INDEX] = np.arange(len(cached_edges))
    return nodes


def _resolve_polytomies(tree: Tree) -> list[list[int]]:
    """Return each node's children, with new nodes that make each polytomy a balanced, and so shallow, subtree."""
    children = [list(siblings) for siblings in tree.children]
    for node in range(len(tree)):
        while len(children[node]) > 2:
            siblings = children[node]
            pairs = [siblings[index : index + 2] for index in range(0, len(siblings) - 1, 2)]
            new_nodes = range(len(children), len(children) + len(pairs))
            unpaired = siblings[2 * len(pairs) :]
            children[node] = [*new_nodes, *unpaired]
            children += pairs
    return children


def _select_cached_edges(children: list[list[int]], preorder: list[int]) -> list[int]:
    """Return edges that divide the tree into blocks of about `_CACHE_INTERVAL` nodes."""
    block_sizes = [1] * len(children)
    cached_edges = []
    for node in reversed(preorder[1:]):
        block_sizes[node] += sum(block_sizes[child] for child in children[node])
        if block_sizes[node] >= _CACHE_INTERVAL:
            cached_edges.append(node)
            block_sizes[node] = 1
    return cached_edges


def get_children(nodes: IntArray, node: int) -> list[int]:
    """Return the children of `node` in the node table `nodes`, left before right."""
    return [child for child in (nodes.item(node, LEFT), nodes.item(node, RIGHT)) if child != NO_INDEX]


def compute_preorder(nodes: IntArray) -> NodeIndices:
    """Return the nodes of the node table `nodes` in preorder."""
    children = [get_children(nodes, node) for node in range(len(nodes))]
    preorder, _ = traverse_preorder(children, 0)
    return np.array(preorder)


def propagate_to_ancestors(nodes: IntArray, flags: BoolMask) -> BoolMask:
    """Return whether each flag is set anywhere in each node's clade. `flags` and the result are `[node, flag]`."""
    clade_flags = flags.copy()
    for is_set in clade_flags.T:
        frontier = np.flatnonzero(is_set)
        while len(frontier):
            parents = nodes[frontier[frontier > 0], PARENT]
            frontier = np.unique(parents[~is_set[parents]])
            is_set[frontier] = True
    return clade_flags


def map_nodes_to_sequences(tree: Tree, node_count: int, markers: Sequence[Marker]) -> Indices:
    """Return `[node, marker]`: the index of each tip's sequence within each marker, or `NO_INDEX`.

    Args:
        tree: The reference's tree.
        node_count: The number of backbone nodes, which includes those that resolve polytomies.
        markers: The reference's markers.
    """
    sequence_indices = np.full((node_count, len(markers)), NO_INDEX, np.int32)
    for marker_index, marker in enumerate(markers):
        sequence_indices[tree.tip_nodes[marker.tip_indices], marker_index] = np.arange(len(marker.tip_indices))
    return sequence_indices

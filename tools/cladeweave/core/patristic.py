"""Path lengths between tips."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from cladeweave.arrays import FloatArray
from cladeweave.core.tree import Tree


def compute_patristic_distances(tree: Tree, tip_names: Sequence[str], dtype: DTypeLike = np.float64) -> FloatArray:
    """Compute the path length between every pair of tips.

    Args:
        tree: The tree. A missing branch length counts as zero.
        tip_names: The tips, in the order of the matrix's rows and columns.
        dtype: The element type of the matrix.

    Returns:
        The symmetric matrix `[tip, tip]`, in the units of the tree's branch lengths.
    """
    nodes = np.array([tree.node_of_tip[name] for name in tip_names])
    row_order = np.argsort(nodes)
    sorted_nodes = nodes[row_order]
    # The common ancestor of two tips is the minimum parent of the nodes between them in preorder.
    adjacent_ancestors = np.minimum.reduceat(tree.parents[: sorted_nodes[-1] + 1], sorted_nodes[:-1] + 1)
    tip_depths = tree.depths[sorted_nodes]
    distances: FloatArray = np.zeros((len(nodes), len(nodes)), dtype)
    for index in range(len(nodes) - 1):
        ancestor_depths = tree.depths[np.minimum.accumulate(adjacent_ancestors[index:])]
        path_lengths = (tip_depths[index] - ancestor_depths) + (tip_depths[index + 1 :] - ancestor_depths)
        row = row_order[index]
        later_rows = row_order[index + 1 :]
        distances[row, later_rows] = path_lengths
        distances[later_rows, row] = path_lengths
    return distances

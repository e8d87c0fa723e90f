"""Splits species into cross-validation folds, by clade."""

import numpy as np

from cladeweave.arrays import BoolMask, IntArray, NodeIndices
from cladeweave.core.tree import Tree

FOLD_COUNT = 5
_MAX_CLADE_FRACTION = 0.02  # of all species; the clades then average about 1%


def find_small_clades(tree: Tree, tip_nodes: NodeIndices) -> NodeIndices:
    """Return, for each of `tip_nodes`, its highest ancestor that holds at most 2% of them, or else the tip itself."""
    clade_sizes = tree.sum_over_clades(np.isin(np.arange(len(tree)), tip_nodes))
    is_small = clade_sizes <= max(1, _MAX_CLADE_FRACTION * len(tip_nodes))
    clade_roots = np.flatnonzero(is_small & ~is_small[tree.parents])
    return clade_roots[np.searchsorted(clade_roots, tip_nodes, side="right") - 1]


def assign_folds(clade_ids: IntArray, rng: np.random.Generator) -> IntArray:
    """Return a fold index per species, grouped by `clade_ids` and balanced by size."""
    _, clade_indices, clade_sizes = np.unique(clade_ids, return_inverse=True, return_counts=True)
    fold_sizes = np.zeros(FOLD_COUNT)
    fold_by_clade = np.zeros(len(clade_sizes), int)
    for clade in rng.permutation(len(clade_sizes)):
        smallest_fold = fold_sizes.argmin()
        fold_by_clade[clade] = smallest_fold
        fold_sizes[smallest_fold] += clade_sizes[clade]
    return fold_by_clade[clade_indices]


def create_holdout_masks(clade_ids: IntArray, seed: int) -> list[BoolMask]:
    """Return a `[species]` mask of the held-out species for each fold. Every species is held out once."""
    folds = assign_folds(clade_ids, np.random.default_rng(seed))
    return [folds == fold for fold in range(FOLD_COUNT)]

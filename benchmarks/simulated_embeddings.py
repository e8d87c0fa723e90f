"""Embeddings that encode a known tree, to check that the analyses recover it."""

import numpy as np

from cladeweave.arrays import FloatArray
from cladeweave.core.tree import Tree

_NUISANCE_FACTOR_COUNT = 5
_NUISANCE_STD = 2
_NOISE_STD = 3
_OFFSET_STD = 20


def simulate_brownian_motion(tree: Tree, dimensions: int, rng: np.random.Generator) -> FloatArray:
    """Return a random walk down the tree as `[tip, dimension]`, with a variance of 1 at a tip of mean depth."""
    step_stds = np.sqrt(np.nan_to_num(tree.branch_lengths))
    positions = rng.normal(size=(len(tree), dimensions)) * step_stds[:, None]
    for node, parent in enumerate(tree.parents[1:].tolist(), 1):
        positions[node] += positions[parent]
    return positions[tree.tip_nodes] / np.sqrt(tree.depths[tree.tip_nodes].mean())


def simulate_embeddings(tree: Tree, width: int, rng: np.random.Generator, dimensions: int = 64) -> FloatArray:
    """Return `[tip, width]` vectors that mix a walk down the tree with stronger nuisance factors and noise."""
    tip_count = len(tree.tip_nodes)
    tree_factors = simulate_brownian_motion(tree, dimensions, rng)
    nuisance_factors = _NUISANCE_STD * rng.normal(size=(tip_count, _NUISANCE_FACTOR_COUNT))
    factors = np.hstack([tree_factors, nuisance_factors]).astype(np.float32)
    loadings = rng.standard_normal((factors.shape[1], width), np.float32)
    noise = _NOISE_STD * rng.standard_normal((tip_count, width), np.float32)
    offset = _OFFSET_STD * rng.standard_normal(width, np.float32)
    return factors @ loadings + (noise + offset)

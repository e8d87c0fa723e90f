"""Converts the lengths of new branches from substitutions per site to the units of the reference's tree."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from cladeweave.arrays import FloatArray
from cladeweave.core.tree import Tree
from cladeweave.core.tree_edits import Graft
from cladeweave.tree_update.placement.node_ages import date_grafts

_SIGNIFICANT_DIGITS = 6


def convert_to_tree_units(
    tree: Tree, fitted_lengths: FloatArray, grafts: Iterable[Graft], site_counts: Mapping[str, int]
) -> Iterator[Graft]:
    """Yield each graft with its lengths in the units of `tree`.

    An ultrametric tree stays ultrametric, and a graft on an edge without a length gets no lengths.

    Args:
        tree: The reference's tree.
        fitted_lengths: `[node]`, the backbone's branch lengths, in substitutions per site.
        grafts: Grafts with lengths in substitutions per site. Those on one edge must be ordered from the bottom up.
        site_counts: The number of bases of each new tip, by its name.
    """
    scale = _compute_length_scale(tree, fitted_lengths)
    if tree.is_ultrametric:
        yield from date_grafts(tree, fitted_lengths, scale, grafts, site_counts)
        return
    for graft in grafts:
        subtree = graft.subtree
        if np.isnan(tree.branch_lengths[graft.edge]):
            lengths = np.full(len(subtree), np.nan)
        else:
            scaled_lengths = subtree.branch_lengths * scale
            lengths = np.array([float(f"{length:.{_SIGNIFICANT_DIGITS}g}") for length in scaled_lengths])
        yield replace(graft, subtree=replace(subtree, branch_lengths=lengths))


def _compute_length_scale(tree: Tree, fitted_lengths: FloatArray) -> float:
    """Return the length, in the units of `tree`, of one substitution per site."""
    if not tree.has_branch_lengths:
        return 0.0
    edges_with_length = np.flatnonzero(tree.branch_lengths[1:] >= 0) + 1
    return float(tree.branch_lengths[edges_with_length].sum() / fitted_lengths[edges_with_length].sum())

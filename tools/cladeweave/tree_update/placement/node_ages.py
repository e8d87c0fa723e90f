"""Dates the new nodes of an ultrametric tree by their posterior means.

The maximum-likelihood length of a branch with no observed substitution is 0, but its posterior mean is positive.
Substitution counts are modelled as Poisson variables, and an attachment point has a uniform prior along its edge.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from statistics import fmean

import numpy as np

from cladeweave.arrays import BoolMask, FloatArray
from cladeweave.core.subtrees import compute_ultrametric_lengths
from cladeweave.core.tree import Tree
from cladeweave.core.tree_edits import Graft

_QUADRATURE_POINT_COUNT = 512
_FRACTIONS = (np.arange(_QUADRATURE_POINT_COUNT) + 0.5) / _QUADRATURE_POINT_COUNT
_RATE_PRIOR_SHAPE = 2.0  # of the gamma prior on an edge's rate, whose mean is the tree's rate
_MIN_GRAFT_SPACING = 1e-3  # as a fraction of the part of the edge above the previous graft


def date_grafts(
    tree: Tree, fitted_lengths: FloatArray, scale: float, grafts: Iterable[Graft], site_counts: Mapping[str, int]
) -> Iterator[Graft]:
    """Yield each graft with a position and lengths that keep `tree` ultrametric and give each new node a positive age.

    Args:
        tree: An ultrametric tree.
        fitted_lengths: `[node]`, the backbone's branch lengths, in substitutions per site.
        scale: The length, in the units of `tree`, of one substitution per site.
        grafts: Grafts with lengths in substitutions per site. Those on one edge must be ordered from the bottom up.
        site_counts: The number of bases of each new tip, by its name.
    """
    has_zero_age = _find_zero_age_nodes(tree)
    # An edge that ends at age 0 at both nodes has no positive age, so its grafts move to the bottom of an edge above.
    relocated_grafts = []
    other_grafts = []
    for graft in grafts:
        edge = graft.edge
        while has_zero_age[edge] and tree.branch_lengths[edge] <= 0 and tree.parents[edge] > 0:
            edge = int(tree.parents[edge])
        if edge == graft.edge:
            other_grafts.append(graft)
        else:
            relocated_grafts.append(Graft(edge, 0.0, graft.subtree))

    last_fractions: dict[int, float] = {}
    for graft in (*relocated_grafts, *other_grafts):
        edge = graft.edge
        subtree = graft.subtree
        edge_length = tree.branch_lengths[edge]
        site_count = fmean(site_counts[name] for name in subtree.tip_names)
        edge_substitutions = fitted_lengths[edge] * site_count
        if has_zero_age[edge]:
            prior_substitutions = max(edge_length, 0) / scale * site_count
            fraction = _estimate_clock_fraction(graft, site_count, edge_substitutions, prior_substitutions)
        else:
            fraction = (graft.fraction * edge_substitutions + 1) / (edge_substitutions + 2)  # a beta posterior's mean
        last_fraction = last_fractions.get(edge, 0.0)
        fraction = max(fraction, last_fraction + _MIN_GRAFT_SPACING * (1 - last_fraction))
        last_fractions[edge] = fraction

        age = _compute_node_age(tree, edge) + fraction * edge_length
        # With a uniform prior, the posterior mean of a Poisson rate is the observed count plus 1.
        mean_subtree = replace(subtree, branch_lengths=subtree.branch_lengths + 1 / site_count)
        yield Graft(edge, fraction, replace(subtree, branch_lengths=compute_ultrametric_lengths(mean_subtree, age)))


def _find_zero_age_nodes(tree: Tree) -> BoolMask:
    """Return `[node]`, whether each node is a tip or has only edges of length 0 in its clade."""
    is_positive = tree.branch_lengths > 0
    return tree.sum_over_clades(is_positive) == is_positive


def _compute_node_age(tree: Tree, node: int) -> float:
    """Return the mean distance from `node` to its tips, which differ if the tree's lengths are rounded."""
    clade = slice(node, tree.clade_ends[node])
    return float((tree.depths[clade][tree.is_tip[clade]] - tree.depths[node]).mean())


def _estimate_clock_fraction(
    graft: Graft, site_count: float, edge_substitutions: float, prior_substitutions: float
) -> float:
    """Return the posterior mean position of `graft` on a terminal edge, under a molecular clock.

    Args:
        graft: The graft. Substitutions in its subtree date the divergence as those on the edge do.
        site_count: The number of sites in which substitutions are counted.
        edge_substitutions: The number of substitutions that were fitted to the edge.
        prior_substitutions: The number that the edge's duration implies at the tree's mean rate.
    """
    subtree = graft.subtree
    subtree_height = subtree.branch_lengths[0] + subtree.depths[subtree.tip_nodes].mean()
    count_below = graft.fraction * edge_substitutions + subtree_height * site_count
    count_above = (1 - graft.fraction) * edge_substitutions
    # Two lineages evolve below the attachment point and one above it. The edge's rate is integrated out.
    exposures = _RATE_PRIOR_SHAPE + prior_substitutions * (1 + _FRACTIONS)
    log_densities = count_below * np.log(_FRACTIONS) + count_above * np.log1p(-_FRACTIONS)
    log_densities -= (count_below + count_above + _RATE_PRIOR_SHAPE) * np.log(exposures)
    return float(np.average(_FRACTIONS, weights=np.exp(log_densities - log_densities.max())))

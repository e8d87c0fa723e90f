"""Fits a GTR model with site rates per marker, and one set of branch lengths, to a fixed topology.

The method is expectation-maximisation. Every parameter is an expected substitution count divided by an exposure, so
one sweep of the tree updates them all. Branch lengths and site rates are posterior means under gamma priors, whose
shapes are fitted too. A branch's prior mean follows its length in the input tree, which often rests on more data than
the reference has.
"""

import math
from collections.abc import Sequence

import numpy as np

from cladeweave.arrays import FloatArray, IntArray
from cladeweave.core.reference import Backbone, Marker, SubstitutionModel
from cladeweave.core.tree import Tree
from cladeweave.kernels.partials import CACHE_INDEX, NO_INDEX
from cladeweave.kernels.sweep import Expectations
from cladeweave.runtime.progress import track_progress
from cladeweave.tree_update.placement.backbone import (
    build_node_table,
    compute_preorder,
    map_nodes_to_sequences,
    propagate_to_ancestors,
)
from cladeweave.tree_update.placement.marker_fit import MarkerFit

_MIN_ITERATION_COUNT = 4
_MAX_ITERATION_COUNT = 30
_REFIT_ITERATION_COUNT = 3
_CONVERGENCE_TOLERANCE = 0.01  # the relative change of the branch lengths in one iteration
_INITIAL_MEAN_LENGTH = 0.005
_MAX_BRANCH_LENGTH = 3.0
_MIN_RELATIVE_PRIOR_LENGTH = 0.05  # of the mean length; the input tree cannot show that an edge is shorter
_GAMMA_SHAPE_GRID = np.geomspace(0.1, 20, 24)
_GAMMA_SHAPE_SAMPLE_SIZE = 2000


def fit_backbone(
    tree: Tree, markers: Sequence[Marker], threads: int, initial_backbone: Backbone | None = None
) -> Backbone:
    """Fit the substitution models and branch lengths, and compute the cached partials.

    Args:
        tree: The reference's tree. Its branch lengths may be in any unit, or absent.
        markers: The aligned markers.
        threads: The number of threads. The result does not depend on it.
        initial_backbone: The backbone of a similar tree. If given, its models are kept and only lengths are fitted.
    """
    nodes = build_node_table(tree)
    if initial_backbone:
        fits = _create_marker_fits(tree, nodes, markers, initial_backbone.models)
        mean_length = float(initial_backbone.branch_lengths[initial_backbone.branch_lengths > 0].mean())
        iteration_count = _REFIT_ITERATION_COUNT
    else:
        fits = _create_marker_fits(tree, nodes, markers, None)
        mean_length = _INITIAL_MEAN_LENGTH
        iteration_count = _MAX_ITERATION_COUNT

    # The root and the nodes that resolve polytomies keep length zero.
    tree_edges = slice(1, len(tree))
    prior_lengths = _compute_relative_prior_lengths(tree)
    branch_lengths = np.zeros(len(nodes))
    branch_lengths[tree_edges] = prior_lengths * mean_length
    for iteration in track_progress(range(1, iteration_count + 1), "Fitting the model", iteration_count):
        marker_expectations = [fit.compute_expectations(branch_lengths, threads) for fit in fits]
        counts = np.sum([expectations.edge_counts for expectations in marker_expectations], axis=0)
        exposures = np.sum([expectations.edge_exposures for expectations in marker_expectations], axis=0)
        new_lengths = _estimate_poisson_rates(counts[tree_edges], exposures[tree_edges], prior_lengths)
        new_lengths = np.minimum(new_lengths, _MAX_BRANCH_LENGTH)
        relative_change = np.abs(new_lengths - branch_lengths[tree_edges]).sum() / new_lengths.sum()
        branch_lengths[tree_edges] = new_lengths
        if initial_backbone:
            continue
        _update_models(fits, marker_expectations)
        if relative_change < _CONVERGENCE_TOLERANCE and iteration >= _MIN_ITERATION_COUNT:
            break

    cached_partials = np.concatenate([fit.compute_cached_partials(branch_lengths, threads) for fit in fits], axis=2)
    return Backbone(
        nodes=nodes, branch_lengths=branch_lengths, models=[fit.model for fit in fits], cached_partials=cached_partials
    )


def _create_marker_fits(
    tree: Tree, nodes: IntArray, markers: Sequence[Marker], models: Sequence[SubstitutionModel] | None
) -> list[MarkerFit]:
    preorder = compute_preorder(nodes)
    sequence_indices = map_nodes_to_sequences(tree, len(nodes), markers)
    # A cached edge needs its upper partial even if its own clade lacks the marker.
    is_cached = nodes[:, [CACHE_INDEX]] != NO_INDEX
    is_active = propagate_to_ancestors(nodes, (sequence_indices != NO_INDEX) | is_cached)
    return [
        MarkerFit(
            marker,
            nodes,
            active_nodes=preorder[is_active[preorder, marker_index]],
            sequence_indices=sequence_indices[:, marker_index],
            model=models[marker_index] if models else None,
        )
        for marker_index, marker in enumerate(markers)
    ]


def _update_models(fits: Sequence[MarkerFit], marker_expectations: Sequence[Expectations]) -> None:
    """Update every marker's model, with site rates scaled to a mean of 1 over the bases of all markers."""
    site_rates = []
    for expectations in marker_expectations:
        counts = expectations.site_counts
        site_rates.append(_estimate_poisson_rates(counts, expectations.site_exposures, np.ones(len(counts))))
    occupancies = np.concatenate([fit.site_occupancies for fit in fits])
    mean_rate = np.average(np.concatenate(site_rates), weights=occupancies)
    for fit, expectations, marker_rates in zip(fits, marker_expectations, site_rates, strict=True):
        fit.update_model(expectations, marker_rates / mean_rate)


def _compute_relative_prior_lengths(tree: Tree) -> FloatArray:
    """Return each edge's length in `tree` relative to the mean, without the root's. A missing length is the mean."""
    if not tree.has_branch_lengths:
        return np.ones(len(tree) - 1)
    lengths = np.maximum(tree.branch_lengths[1:], 0)
    return np.nan_to_num(lengths / np.nanmean(lengths), nan=1.0) + _MIN_RELATIVE_PRIOR_LENGTH


def _estimate_poisson_rates(counts: FloatArray, exposures: FloatArray, relative_means: FloatArray) -> FloatArray:
    """Return the posterior mean rates of Poisson `counts`, under gamma priors fitted by empirical Bayes.

    The priors' means are proportional to `relative_means`. Their common shape maximises the marginal likelihood.
    """
    prior_means = relative_means * (counts.sum() + 0.5) / ((exposures * relative_means).sum() + 1)
    stride = max(1, len(counts) // _GAMMA_SHAPE_SAMPLE_SIZE)
    sampled_counts = counts[::stride]
    predicted_counts = (exposures * prior_means)[::stride]

    def compute_log_marginal_likelihood(shape: float) -> float:
        posterior_shapes = sampled_counts + shape
        gamma_terms = sum(map(math.lgamma, posterior_shapes.tolist())) - len(sampled_counts) * math.lgamma(shape)
        return gamma_terms + np.sum(shape * np.log(shape) - posterior_shapes * np.log(predicted_counts + shape))

    best_shape = max(_GAMMA_SHAPE_GRID, key=compute_log_marginal_likelihood)
    return (counts + best_shape) / (exposures + best_shape / prior_means)

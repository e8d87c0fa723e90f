"""Scores the edges to which a pruned subtree, either a new tip or a clade of new tips, could attach.

The attachment point divides an edge into a distal part below it and a proximal part above it. The pendant branch joins
it to the subtree. All lengths are in substitutions per site.
"""

import numpy as np
from numpy.typing import NDArray

from cladeweave.arrays import BoolMask, NodeIndices
from cladeweave.kernels.decorators import inline_helper, kernel, kernel_helper
from cladeweave.kernels.lanes import broadcast_scalar, extract_exponent, extract_mantissa, multiply_lanes, sum_lanes
from cladeweave.kernels.partials import (
    LEFT,
    NO_INDEX,
    PARENT,
    RIGHT,
    ReferenceArrays,
    SiteLayout,
    WorkspaceArrays,
    compute_partial,
    get_sibling,
    has_any_marker,
)
from cladeweave.kernels.substitution import (
    MIN_BRANCH_LENGTH,
    TILE_SIZE,
    PackedModels,
    apply_matrix,
    broadcast_frequencies,
    fill_edge_matrices,
    load_partials,
    multiply_partials,
    sum_products,
)

EDGE_SCORE_DTYPE = np.dtype(
    [
        ("edge", np.int64),
        ("log_likelihood", np.float64),  # of the subtree's sequences, given all the others
        ("distal_length", np.float64),
        ("pendant_length", np.float64),
        ("slope", np.float64),  # the first derivative of the log-likelihood in `distal_length`
        ("curvature", np.float64),  # approximately the negative second derivative
    ],
    align=True,
)

type EdgeScores = NDArray[np.void]
"""An array of `EDGE_SCORE_DTYPE`: the optimal attachment to each of several edges."""

_MAX_PENDANT_LENGTH = 4.0
_MAX_INITIAL_PENDANT_LENGTH = 1.0
_LOG_LIKELIHOOD_TOLERANCE = 0.005
_MAX_ITERATION_COUNT = 24
_GAIN_SAFETY_FACTOR = 1.5
_CURVATURE_EPSILON = 1e-9
_MAX_NEWTON_STEP = 1e9

# `_apply_newton_step` diverges as a step approaches the length itself, so larger steps use a fixed factor instead.
_MAX_RELATIVE_STEP = 0.9
_PENDANT_GROWTH_FACTOR = 10

_MAX_NEIGHBOUR_COUNT = 4


@inline_helper
def _evaluate_attachment(
    workspace: WorkspaceArrays,
    layout: SiteLayout,
    models: PackedModels,
    pool_rows: tuple[int, int, int],
    distal_length: float,
    proximal_length: float,
    pendant_length: float,
) -> tuple[float, float, float, float, float]:
    """Return the log-likelihood, its slope and curvature in `distal_length`, and the same two in `pendant_length`.

    `pool_rows` locates the edge's lower partial, the edge's upper partial and the subtree's partial.
    """
    lower_partial = workspace.pool[pool_rows[0]]
    upper_partial = workspace.pool[pool_rows[1]]
    subtree_partial = workspace.pool[pool_rows[2]]
    distal_matrices = workspace.matrix_buffers[0]
    proximal_matrices = workspace.matrix_buffers[1]
    pendant_matrices = workspace.matrix_buffers[2]
    fill_edge_matrices(models, distal_length, distal_matrices)
    fill_edge_matrices(models, proximal_length, proximal_matrices)
    fill_edge_matrices(models, pendant_length, pendant_matrices)

    # The product over sites is kept as mantissa * 2**exponent, which neither underflows nor needs a logarithm per site.
    mantissa = broadcast_scalar(1.0)
    exponent = distal_slope = distal_curvature = pendant_slope = pendant_curvature = broadcast_scalar(0.0)
    for tile in range(len(layout.tile_matrix_offsets)):
        matrix_offset = layout.tile_matrix_offsets[tile]
        offset = tile * TILE_SIZE
        frequencies = broadcast_frequencies(models, layout.tile_markers[tile])
        lower = apply_matrix(distal_matrices, matrix_offset, load_partials(lower_partial, offset))
        upper = apply_matrix(proximal_matrices, matrix_offset, load_partials(upper_partial, offset))
        subtree = apply_matrix(pendant_matrices, matrix_offset, load_partials(subtree_partial, offset))
        weighted_upper = multiply_partials(frequencies, upper)
        weighted_subtree = multiply_partials(frequencies, subtree)
        without_subtree = multiply_partials(lower, weighted_upper)
        likelihood = sum_products(without_subtree, subtree)
        mantissa *= likelihood / (without_subtree[0] + without_subtree[1] + without_subtree[2] + without_subtree[3])
        exponent += extract_exponent(mantissa)
        mantissa = extract_mantissa(mantissa)

        # The derivative of a transition matrix in its length is the rate matrix times that transition matrix.
        inverse_likelihood = 1.0 / likelihood
        distal_derivative = sum_products(
            multiply_partials(weighted_upper, subtree), apply_matrix(models.rate_matrices, matrix_offset, lower)
        )
        proximal_derivative = sum_products(
            multiply_partials(weighted_subtree, lower), apply_matrix(models.rate_matrices, matrix_offset, upper)
        )
        site_distal_slope = (distal_derivative - proximal_derivative) * inverse_likelihood
        pendant_derivative = sum_products(without_subtree, apply_matrix(models.rate_matrices, matrix_offset, subtree))
        site_pendant_slope = pendant_derivative * inverse_likelihood
        # A site's likelihood is nearly linear in a short length, so its logarithm's curvature is the squared slope.
        distal_slope += site_distal_slope
        distal_curvature += site_distal_slope * site_distal_slope
        pendant_slope += site_pendant_slope
        pendant_curvature += site_pendant_slope * site_pendant_slope
    log_likelihood = np.log(multiply_lanes(mantissa)) + sum_lanes(exponent) * np.log(2.0)
    return (
        log_likelihood,
        sum_lanes(distal_slope),
        sum_lanes(distal_curvature),
        sum_lanes(pendant_slope),
        sum_lanes(pendant_curvature),
    )


@inline_helper
def _apply_newton_step(length: float, decrease: float) -> float:
    """Return the maximiser of `k * log(x) - n * x`, given that its Newton step from `length` is `-decrease`.

    Unlike `length - decrease`, the result does not overshoot zero.
    """
    return length * length / (length + decrease + 1e-30)


@kernel_helper
def _optimise_attachment(
    workspace: WorkspaceArrays,
    layout: SiteLayout,
    models: PackedModels,
    pool_rows: tuple[int, int, int],
    edge_length: float,
    pendant_length: float,
    min_log_likelihood: float,
    score: np.void,
) -> None:
    """Optimise the distal and pendant lengths into `score`. Stop early if `min_log_likelihood` is unreachable."""
    distal_length = edge_length / 2
    score["log_likelihood"] = -np.inf
    for _ in range(_MAX_ITERATION_COUNT):
        log_likelihood, distal_slope, distal_curvature, pendant_slope, pendant_curvature = _evaluate_attachment(
            workspace, layout, models, pool_rows, distal_length, edge_length - distal_length, pendant_length
        )
        if log_likelihood < score["log_likelihood"] - _LOG_LIKELIHOOD_TOLERANCE:
            # The last step overshot, so halve it.
            distal_length = (distal_length + score["distal_length"]) / 2
            pendant_length = (pendant_length + score["pendant_length"]) / 2
            continue
        score["log_likelihood"] = log_likelihood
        score["distal_length"] = distal_length
        score["pendant_length"] = pendant_length
        score["slope"] = distal_slope
        score["curvature"] = distal_curvature

        distal_step = distal_slope / (distal_curvature + _CURVATURE_EPSILON)
        if distal_step < 0:
            distal_length = _apply_newton_step(distal_length, -distal_step)
        else:
            distal_length = edge_length - _apply_newton_step(edge_length - distal_length, distal_step)

        pendant_step = pendant_slope / (pendant_curvature + _CURVATURE_EPSILON)
        if pendant_step < _MAX_RELATIVE_STEP * pendant_length:
            pendant_length = _apply_newton_step(pendant_length, min(-pendant_step, _MAX_NEWTON_STEP))
        else:
            pendant_length = max(_PENDANT_GROWTH_FACTOR * pendant_length, pendant_length + pendant_step)
        pendant_length = min(max(pendant_length, MIN_BRANCH_LENGTH), _MAX_PENDANT_LENGTH)

        distal_gain = distal_slope * (distal_length - score["distal_length"])
        pendant_gain = pendant_slope * (pendant_length - score["pendant_length"])
        gain = distal_gain + pendant_gain
        if gain < _LOG_LIKELIHOOD_TOLERANCE or log_likelihood + _GAIN_SAFETY_FACTOR * gain < min_log_likelihood:
            break


@kernel
def search_edges(
    workspace: WorkspaceArrays,
    reference: ReferenceArrays,
    layout: SiteLayout,
    models: PackedModels,
    subtree_root: int,
    seed_edges: NodeIndices,
    is_allowed: BoolMask,
    pendant_length: float,
    margin: float,
    scores: EdgeScores,
) -> int:
    """Score edges for a pruned subtree, by a best-first search from `seed_edges`.

    Args:
        workspace: The tree and its partials.
        reference: The sequences of the reference's tips, and the cached partials.
        layout: The sites to use.
        models: The models of the markers in `layout`.
        subtree_root: The root of the pruned subtree.
        seed_edges: The edges to score first.
        is_allowed: `[node]`, whether the search may visit each edge.
        pendant_length: The initial estimate of the pendant length.
        margin: An edge's neighbours are scored only if its log-likelihood is within `margin` of the maximum.
        scores: Receives the results. The search stops when it is full.

    Returns:
        The number of `scores` written, or `NO_INDEX` if `workspace.pool` is too small.
    """
    nodes = workspace.nodes
    is_scored = np.zeros(len(nodes), np.bool_)
    is_expanded = np.zeros(len(scores), np.bool_)
    queue = np.empty(len(seed_edges) + _MAX_NEIGHBOUR_COUNT, np.int64)
    for index in range(len(seed_edges)):
        queue[index] = seed_edges[index]
    queue_size = len(seed_edges)
    score_count = 0
    max_log_likelihood = -np.inf
    while True:
        for edge in queue[:queue_size]:
            if edge == NO_INDEX or nodes[edge, PARENT] == NO_INDEX:
                continue
            if is_scored[edge] or not is_allowed[edge] or score_count == len(scores):
                continue
            pool_rows = (
                compute_partial(workspace, reference, layout, models, 2 * edge),
                compute_partial(workspace, reference, layout, models, 2 * edge + 1),
                compute_partial(workspace, reference, layout, models, 2 * subtree_root),
            )
            if min(pool_rows) == NO_INDEX:
                return NO_INDEX
            is_scored[edge] = True
            score = scores[score_count]
            score_count += 1
            score["edge"] = edge
            edge_length = workspace.branch_lengths[edge]
            initial_length = min(max(pendant_length, 1 / len(layout.slot_sites)), _MAX_INITIAL_PENDANT_LENGTH)
            _optimise_attachment(
                workspace, layout, models, pool_rows, edge_length, initial_length, max_log_likelihood - margin, score
            )
            if score["log_likelihood"] > max_log_likelihood:
                max_log_likelihood = score["log_likelihood"]
                pendant_length = score["pendant_length"]

        next_index = NO_INDEX
        threshold = max_log_likelihood - margin
        for index in range(score_count):
            if not is_expanded[index] and scores[index]["log_likelihood"] > threshold:
                next_index = index
                threshold = scores[index]["log_likelihood"]
        if next_index == NO_INDEX or score_count == len(scores):
            return score_count
        is_expanded[next_index] = True
        edge = scores[next_index]["edge"]
        queue[0] = nodes[edge, PARENT]
        queue[1] = get_sibling(nodes, edge)
        queue[2] = nodes[edge, LEFT]
        queue[3] = nodes[edge, RIGHT]
        # All edges in a clade without the markers have equal scores, so its stem represents them: skip the children.
        queue_size = _MAX_NEIGHBOUR_COUNT if has_any_marker(reference, layout, edge) else 2

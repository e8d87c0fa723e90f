"""Converts edge scores to posterior probabilities, and those to the expected error of selecting each edge."""

import numpy as np

from cladeweave.arrays import FloatArray, IntArray, NodeIndices
from cladeweave.kernels.attachment import EdgeScores
from cladeweave.kernels.decorators import gil_kernel, kernel_helper
from cladeweave.kernels.partials import NO_INDEX, PARENT

# Real sites are neither independent nor GTR, so the untempered likelihood is overconfident.
_INVERSE_TEMPERATURE = 0.8
_QUADRATURE_POINT_COUNT = 8
_INTEGRATION_RADIUS = 4  # in standard deviations, or in decay lengths where the slope dominates


@gil_kernel
def compute_edge_probabilities(scores: EdgeScores, branch_lengths: FloatArray, min_width: float) -> FloatArray:
    """Return the posterior probability of each scored edge.

    The attachment point has a uniform prior over the tree's length, so the likelihood is integrated along each edge.

    Args:
        scores: `[edge]`, the results of `search_edges`.
        branch_lengths: `[node]`, in substitutions per site.
        min_width: A length added to each edge's effective width, so that a zero-length edge stays possible.
    """
    max_log_likelihood = -np.inf
    for index in range(len(scores)):
        max_log_likelihood = max(max_log_likelihood, scores[index]["log_likelihood"])
    weights = np.empty(len(scores))
    total_weight = 0.0
    for index in range(len(scores)):
        score = scores[index]
        width = _compute_effective_width(score, branch_lengths[score["edge"]]) + min_width
        weights[index] = np.exp(_INVERSE_TEMPERATURE * (score["log_likelihood"] - max_log_likelihood)) * width
        total_weight += weights[index]
    for index in range(len(scores)):
        weights[index] /= total_weight
    return weights


@kernel_helper
def _compute_effective_width(score: np.void, edge_length: float) -> float:
    """Return the likelihood's integral along an edge divided by its maximum, from a quadratic log-likelihood."""
    distal_length = score["distal_length"]
    slope = score["slope"]
    curvature = score["curvature"]
    radius = _INTEGRATION_RADIUS / max(abs(slope), np.sqrt(curvature) + 1e-9)
    start = max(-distal_length, -radius)
    stop = min(edge_length - distal_length, radius)
    likelihood_sum = 0.0
    for point in range(_QUADRATURE_POINT_COUNT):
        offset = start + (stop - start) * (point + 0.5) / _QUADRATURE_POINT_COUNT
        likelihood_sum += np.exp(min(slope * offset - curvature * offset**2 / 2, 0.0))
    return (stop - start) * likelihood_sum / _QUADRATURE_POINT_COUNT


@gil_kernel
def compute_expected_errors(nodes: IntArray, edges: NodeIndices, probabilities: FloatArray) -> FloatArray:
    """Return, for each edge, the expected number of nodes between it and the true edge. Each is one wrong split.

    Args:
        nodes: `[node, column]`, the node table.
        edges: `[edge]`, distinct candidate edges.
        probabilities: `[edge]`, the probability that each is the true edge. They sum to 1.
    """
    edge_probabilities = np.zeros(len(nodes))
    clade_probabilities = np.zeros(len(nodes))  # of each edge and all the edges below it
    root_error = 0.0
    for index, node in enumerate(edges):
        probability = probabilities[index]
        edge_probabilities[node] = probability
        while node != NO_INDEX:
            clade_probabilities[node] += probability
            node = nodes[node, PARENT]
            if node != NO_INDEX:
                root_error += probability

    # Moving from a parent's edge down to a child's is one node further from every edge outside the parent's clade,
    # and one node nearer to every edge in the child's clade.
    errors = np.empty(len(edges))
    for index, node in enumerate(edges):
        error = root_error
        while nodes[node, PARENT] != NO_INDEX:
            parent = nodes[node, PARENT]
            outside_probability = 1 - (clade_probabilities[parent] - edge_probabilities[parent])
            error += outside_probability - clade_probabilities[node]
            node = parent
        errors[index] = error
    return errors

"""Ranks the scored edges of a pruned subtree."""

import numpy as np

from cladeweave.core.placement import CandidateEdges
from cladeweave.kernels.attachment import EdgeScores
from cladeweave.kernels.posterior import compute_edge_probabilities, compute_expected_errors
from cladeweave.tree_update.placement.workspace import PlacementWorkspace

_MIN_RELATIVE_WIDTH = 0.05  # of the mean branch length
_ERROR_TOLERANCE = 1e-9


def compute_posterior(workspace: PlacementWorkspace, scores: EdgeScores) -> CandidateEdges:
    """Return the scored edges with their posterior probabilities and expected errors.

    The first edge has the minimum expected error. It is the posterior median, which misses fewer splits than the
    mode does. The other edges follow in order of decreasing probability.

    Args:
        workspace: The workspace, unchanged since it computed `scores`.
        scores: The result of `workspace.score_edges`.
    """
    engine = workspace.engine
    if workspace.first_new_node > len(engine.tree):
        # The search traverses the edges that resolve polytomies, but the reference's tree does not have them.
        scores = scores[(scores["edge"] < len(engine.tree)) | (scores["edge"] >= workspace.first_new_node)]
    edges = scores["edge"].copy()
    min_width = _MIN_RELATIVE_WIDTH * engine.mean_branch_length
    probabilities = compute_edge_probabilities(scores, workspace.branch_lengths, min_width)
    errors = compute_expected_errors(workspace.nodes, edges, probabilities)

    order = np.lexsort((edges, -probabilities))
    best_rank = (errors[order] <= errors.min() + _ERROR_TOLERANCE).argmax()
    if best_rank > 0:
        order[: best_rank + 1] = [order[best_rank], *order[:best_rank]]
    return CandidateEdges(
        edges=edges[order],
        log_likelihoods=scores["log_likelihood"][order],
        probabilities=probabilities[order],
        distal_lengths=scores["distal_length"][order],
        pendant_lengths=scores["pendant_length"][order],
        expected_errors=errors[order],
    )

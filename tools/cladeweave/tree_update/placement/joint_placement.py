"""Resolves a group of samples jointly: stepwise addition, then subtree pruning and regrafting (SPR) of new clades."""

from collections.abc import Sequence

import numpy as np

from cladeweave.alphabet import ANY_BASE
from cladeweave.core.placement import CandidateEdges, Placement
from cladeweave.core.tree import Tree, traverse_preorder
from cladeweave.core.tree_edits import Graft
from cladeweave.kernels.partials import PARENT, SAMPLE_INDEX
from cladeweave.tree_update.placement.backbone import get_children
from cladeweave.tree_update.placement.engine import LikelihoodEngine
from cladeweave.tree_update.placement.posterior import compute_posterior
from cladeweave.tree_update.placement.sample_groups import SampleGroup
from cladeweave.tree_update.placement.workspace import PlacementWorkspace

_MAX_SPR_ROUND_COUNT = 4
_MIN_ERROR_REDUCTION = 0.02  # the expected number of wrong splits that a move must save

# A sample's search starts from its best candidate edges, and from the tips of its nearest earlier and later samples.
_CANDIDATE_SEED_COUNT = 3
_NEAREST_SEED_COUNT = 3


def resolve_group(engine: LikelihoodEngine, group: SampleGroup) -> list[Graft]:
    """Return the new clades that the samples of `group` form, and where each attaches to the reference's tree.

    Lengths are in substitutions per site. The grafts on one edge are ordered from the bottom up.
    """
    workspace = PlacementWorkspace(engine, [placement.sequences for placement in group.placements], group.allowed_edges)
    search = _TopologySearch(workspace, group.placements)
    for sample_index in range(len(group.placements)):
        search.add_sample(sample_index)
    if len(group.placements) > 1:
        for _ in range(_MAX_SPR_ROUND_COUNT):
            if not search.run_spr_round():
                break
    return _extract_grafts(workspace, group)


class _TopologySearch:
    """Attaches samples to a workspace's tree and rearranges them. The reference's own topology is fixed."""

    def __init__(self, workspace: PlacementWorkspace, placements: Sequence[Placement]) -> None:
        self._workspace = workspace
        self._placements = placements
        self._tip_nodes = [workspace.get_tip_node(sample_index) for sample_index in range(len(placements))]
        self._seed_edges_by_tip: dict[int, list[int]] = {}

    def add_sample(self, sample_index: int) -> None:
        """Attach a sample to its best edge. Samples must be added in order."""
        placement = self._placements[sample_index]
        tip = self._tip_nodes[sample_index]
        candidates = placement.candidates
        seed_edges = [*candidates.edges[:_CANDIDATE_SEED_COUNT].tolist(), *self._find_nearest_tips(sample_index)]
        self._seed_edges_by_tip[tip] = seed_edges
        # The first sample's individual placement still holds, because the tree is unchanged.
        if sample_index > 0:
            scores = self._workspace.score_edges(tip, seed_edges, placement.pendant_length)
            candidates = compute_posterior(self._workspace, scores)
        self._attach_to_candidate(tip, tip + 1, candidates, 0)

    def run_spr_round(self) -> bool:
        """Prune and regraft each new tip, then each clade of only new tips. Return whether any changed its edge."""
        attachment_nodes = [tip + 1 for tip in self._tip_nodes]
        has_changed = False
        for node in [*self._tip_nodes, *attachment_nodes]:
            if self._has_only_new_nodes(node):
                has_changed |= self._regraft_subtree(node)
        return has_changed

    def _find_nearest_tips(self, sample_index: int) -> list[int]:
        """Return the tips of the most similar samples before `sample_index`, then of those after it."""
        if len(self._tip_nodes) == 1:
            return []
        sample_bases = self._workspace.sample_bases
        mismatch_counts = ((sample_bases & sample_bases[sample_index]) == 0).sum(axis=1)
        overlap_counts = ((sample_bases | sample_bases[sample_index]) != ANY_BASE).sum(axis=1)
        order = np.argsort((mismatch_counts + 1) / (overlap_counts + 1), kind="stable")
        earlier_samples = order[order < sample_index][:_NEAREST_SEED_COUNT].tolist()
        later_samples = order[order > sample_index][:_NEAREST_SEED_COUNT].tolist()
        return [self._tip_nodes[index] for index in earlier_samples + later_samples]

    def _has_only_new_nodes(self, subtree_root: int) -> bool:
        stack = [subtree_root]
        while stack:
            node = stack.pop()
            if node < self._workspace.first_new_node:
                return False
            # Visit the left child first: it is the one that can lead to a reference node.
            stack += reversed(get_children(self._workspace.nodes, node))
        return True

    def _regraft_subtree(self, subtree_root: int) -> bool:
        """Prune a subtree and attach it again. Return whether its edge changed."""
        workspace = self._workspace
        attachment_node, current_edge = workspace.detach_subtree(subtree_root)
        seed_edges = [current_edge, *self._seed_edges_by_tip.get(subtree_root, ())]
        scores = workspace.score_edges(subtree_root, seed_edges, float(workspace.branch_lengths[subtree_root]))
        candidates = compute_posterior(workspace, scores)
        current_index = int((candidates.edges == current_edge).argmax())
        errors = candidates.expected_errors
        selected_index = 0 if errors[0] < errors[current_index] - _MIN_ERROR_REDUCTION else current_index
        self._attach_to_candidate(subtree_root, attachment_node, candidates, selected_index)
        return selected_index != current_index

    def _attach_to_candidate(
        self, subtree_root: int, attachment_node: int, candidates: CandidateEdges, candidate_index: int
    ) -> None:
        self._workspace.attach_subtree(
            subtree_root,
            attachment_node,
            edge=int(candidates.edges[candidate_index]),
            distal_length=candidates.distal_lengths[candidate_index],
            pendant_length=candidates.pendant_lengths[candidate_index],
        )


def _extract_grafts(workspace: PlacementWorkspace, group: SampleGroup) -> list[Graft]:
    """Return a graft for each new node that lies on a reference edge."""
    nodes = workspace.nodes
    branch_lengths = workspace.branch_lengths
    children = {node: get_children(nodes, node) for node in range(workspace.first_new_node, len(nodes))}
    grafts = []
    for edge in group.allowed_edges.tolist():
        node = edge
        distal_length = 0.0
        while nodes[node, PARENT] >= workspace.first_new_node:
            attachment_node = int(nodes[node, PARENT])
            distal_length += branch_lengths[node]
            left, right = children[attachment_node]
            preorder, parents = traverse_preorder(children, right if left == node else left)
            labels = [
                "" if children[new_node] else group.placements[nodes[new_node, SAMPLE_INDEX]].id
                for new_node in preorder
            ]
            subtree = Tree(parents=parents, branch_lengths=branch_lengths[preorder], labels=labels)
            fraction = min(1.0, distal_length / workspace.engine.backbone.branch_lengths[edge])
            grafts.append(Graft(edge, fraction, subtree))
            node = attachment_node
    return grafts

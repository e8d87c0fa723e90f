"""Partitions placed samples into groups that can be inserted independently of each other."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cladeweave.arrays import IntArray, NodeIndices
from cladeweave.core.placement import Placement
from cladeweave.kernels.partials import PARENT
from cladeweave.tree_update.placement.backbone import get_children


@dataclass(frozen=True)
class SampleGroup:
    """Samples that are inserted together.

    Attributes:
        placements: The samples' individual placements, in the order of insertion.
        allowed_edges: The backbone edges to which they may attach. No two groups have an edge in common.
    """

    placements: list[Placement]
    allowed_edges: NodeIndices


class _DisjointSets:
    """A union-find structure over `range(size)`, with path halving."""

    def __init__(self, size: int) -> None:
        self._parents = list(range(size))

    def find_root(self, element: int) -> int:
        parents = self._parents
        while parents[element] != element:
            parents[element] = parents[parents[element]]
            element = parents[element]
        return element

    def merge_sets(self, first: int, second: int) -> None:
        self._parents[self.find_root(first)] = self.find_root(second)


def find_sample_groups(nodes: IntArray, placements: Sequence[Placement]) -> list[SampleGroup]:
    """Group the samples whose candidate edges, or the edges adjacent to those, overlap.

    Args:
        nodes: The backbone's node table.
        placements: The samples' placements. Each group keeps their order.
    """
    sample_sets = _DisjointSets(len(placements))
    first_sample_by_edge: dict[int, int] = {}
    for sample_index, placement in enumerate(placements):
        for edge in _find_neighbourhood(nodes, placement.candidates.edges):
            first_sample = first_sample_by_edge.setdefault(edge, sample_index)
            if first_sample != sample_index:
                sample_sets.merge_sets(first_sample, sample_index)

    placements_by_root = defaultdict(list)
    for sample_index, placement in enumerate(placements):
        placements_by_root[sample_sets.find_root(sample_index)].append(placement)
    edges_by_root = defaultdict(list)
    for edge, sample_index in first_sample_by_edge.items():
        edges_by_root[sample_sets.find_root(sample_index)].append(edge)
    return [SampleGroup(placements_by_root[root], np.array(edges_by_root[root])) for root in placements_by_root]


def _find_neighbourhood(nodes: IntArray, edges: NodeIndices) -> list[int]:
    """Return `edges` with their parent, sibling and child edges, in ascending order."""
    parents = set(nodes[edges, PARENT].tolist())
    neighbourhood = parents - {0}  # the root has no edge
    for node in parents.union(edges.tolist()):
        neighbourhood.update(get_children(nodes, node))
    return sorted(neighbourhood)

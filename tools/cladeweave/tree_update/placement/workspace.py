"""A mutable copy of the backbone, on which new tips are scored, attached and detached."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cladeweave.alphabet import ANY_BASE
from cladeweave.arrays import EncodedSequence, NodeIndices
from cladeweave.core.sequences import AlignedSequence
from cladeweave.kernels.alignment import NO_COLUMN
from cladeweave.kernels.attachment import EDGE_SCORE_DTYPE, EdgeScores, search_edges
from cladeweave.kernels.partials import (
    CACHE_INDEX,
    LEFT,
    NO_INDEX,
    PARENT,
    POOL_USAGE,
    RIGHT,
    SAMPLE_INDEX,
    SiteLayout,
    WorkspaceArrays,
    invalidate_dependants,
)
from cladeweave.kernels.substitution import BASE_COUNT, MATRIX_BLOCK_SIZE, PackedModels
from cladeweave.tree_update.placement.engine import LikelihoodEngine

_SEARCH_MARGIN = 24.0  # the log-likelihood below the maximum at which the search stops expanding edges
_MAX_SCORED_EDGE_COUNT = 500
_INITIAL_POOL_ROW_COUNT = 1024
_POOL_ROWS_PER_SAMPLE = 6


class PlacementWorkspace:
    """The backbone with two new nodes per sample: its tip, and after it a node that can attach a subtree to an edge.

    Every new node starts detached. Lengths are in substitutions per site.

    Attributes:
        engine: The reference's engine.
        first_new_node: The number of backbone nodes, and so the index of the first new one.
        nodes: `[node, column]`, the node table.
        branch_lengths: `[node]`.
        sample_bases: `[sample, slot]`, the samples' bases at the sites that any of them covers.
    """

    def __init__(
        self,
        engine: LikelihoodEngine,
        samples: Sequence[Mapping[str, AlignedSequence]],
        allowed_edges: NodeIndices | None = None,
    ) -> None:
        """Create a workspace. It reuses the memory of the calling thread's previous workspace on `engine`.

        Args:
            engine: The reference's engine.
            samples: Each sample's sequences, by marker name.
            allowed_edges: The backbone edges that searches may visit, or None for all. The partials of the listed
                edges are computed rather than read from the cache, so that they account for attached samples.
        """
        self.engine = engine
        self.first_new_node = len(engine.nodes)
        new_node_count = 2 * len(samples)
        new_nodes = np.full((new_node_count, engine.nodes.shape[1]), NO_INDEX, np.int32)
        new_nodes[::2, SAMPLE_INDEX] = np.arange(len(samples))
        self.nodes = np.concatenate([engine.nodes, new_nodes])
        self.branch_lengths = np.concatenate([engine.backbone.branch_lengths, np.zeros(new_node_count)])
        self._is_allowed = np.ones(len(self.nodes), bool)
        if allowed_edges is not None:
            self._is_allowed[: self.first_new_node] = False
            self._is_allowed[allowed_edges] = True
            self.nodes[allowed_edges, CACHE_INDEX] = NO_INDEX

        self._layout, self._models, self.sample_bases = _arrange_samples(engine, samples)
        self._arrays = self._allocate_arrays(_INITIAL_POOL_ROW_COUNT + _POOL_ROWS_PER_SAMPLE * len(samples))

    def get_tip_node(self, sample_index: int) -> int:
        """Return the tip node of a sample."""
        return self.first_new_node + 2 * sample_index

    def score_edges(self, subtree_root: int, seed_edges: Sequence[int], pendant_length: float) -> EdgeScores:
        """Search for the edges to which a detached subtree could attach, and optimise its attachment to each.

        Args:
            subtree_root: A detached tip, or the root of a detached clade.
            seed_edges: The edges from which the search starts. Detached nodes among them are skipped.
            pendant_length: The initial estimate of the pendant length.

        Returns:
            A record of `EDGE_SCORE_DTYPE` per edge, in the order of the search.
        """
        scores = np.empty(_MAX_SCORED_EDGE_COUNT, EDGE_SCORE_DTYPE)
        while True:
            score_count = search_edges(
                self._arrays,
                self.engine.reference_arrays,
                self._layout,
                self._models,
                subtree_root,
                np.array(seed_edges, np.int64),
                self._is_allowed,
                pendant_length,
                _SEARCH_MARGIN,
                scores,
            )
            if score_count != NO_INDEX:
                return scores[:score_count]
            self._arrays = self._allocate_arrays(2 * len(self._arrays.pool))

    def attach_subtree(
        self, subtree_root: int, attachment_node: int, edge: int, distal_length: float, pendant_length: float
    ) -> None:
        """Attach a detached subtree to an edge.

        Args:
            subtree_root: The root of the subtree.
            attachment_node: An unused new node, which becomes the parent of `edge` and `subtree_root`.
            edge: The node below the edge.
            distal_length: The distance from `edge` up to `attachment_node`.
            pendant_length: The distance from `subtree_root` up to `attachment_node`.
        """
        self._invalidate_edge(edge)
        self._replace_child(edge, attachment_node)
        self.nodes[attachment_node, LEFT] = edge
        self.nodes[attachment_node, RIGHT] = subtree_root
        self.nodes[edge, PARENT] = attachment_node
        self.nodes[subtree_root, PARENT] = attachment_node
        self.branch_lengths[attachment_node] = max(self.branch_lengths[edge] - distal_length, 0)
        self.branch_lengths[edge] = distal_length
        self.branch_lengths[subtree_root] = pendant_length

    def detach_subtree(self, subtree_root: int) -> tuple[int, int]:
        """Prune a subtree of new nodes.

        Returns:
            Its attachment node, which is now unused, and the edge to which it was attached.
        """
        attachment_node = int(self.nodes[subtree_root, PARENT])
        left = int(self.nodes[attachment_node, LEFT])
        right = int(self.nodes[attachment_node, RIGHT])
        edge = right if left == subtree_root else left
        for node in (subtree_root, edge, attachment_node):
            self._invalidate_edge(node)
        self._replace_child(attachment_node, edge)
        self.branch_lengths[edge] += self.branch_lengths[attachment_node]
        self.nodes[subtree_root, PARENT] = NO_INDEX
        self.nodes[attachment_node, PARENT] = NO_INDEX
        return attachment_node, edge

    def _allocate_arrays(self, pool_row_count: int) -> WorkspaceArrays:
        """Return the kernels' view of this workspace, with every partial invalid."""
        partial_count = 2 * len(self.nodes)
        slot_count = self.sample_bases.shape[1]
        pool_indices = np.full(partial_count + 1, NO_INDEX, np.int32)
        pool_indices[POOL_USAGE] = 0
        return WorkspaceArrays(
            nodes=self.nodes,
            branch_lengths=self.branch_lengths,
            sample_bases=self.sample_bases,
            pool=self.engine.get_pool_memory(min(pool_row_count, partial_count), BASE_COUNT * slot_count),
            pool_indices=pool_indices,
            is_valid=np.zeros(partial_count, bool),
            stack=np.empty(partial_count, np.int32),
            tip_buffer=np.empty(slot_count + 1, np.uint8),
            matrix_buffers=np.empty((3, len(self._layout.marker_indices) * MATRIX_BLOCK_SIZE), np.float32),
        )

    def _invalidate_edge(self, edge: int) -> None:
        invalidate_dependants(self.nodes, self._arrays.is_valid, self._arrays.stack, edge)
        self._arrays.is_valid[2 * edge + 1] = False  # its upper partial moves with its parent

    def _replace_child(self, old_child: int, new_child: int) -> None:
        parent = self.nodes[old_child, PARENT]
        side = LEFT if self.nodes[parent, LEFT] == old_child else RIGHT
        self.nodes[parent, side] = new_child
        self.nodes[new_child, PARENT] = parent


class _ArrangedSamples(NamedTuple):
    layout: SiteLayout
    models: PackedModels
    bases: EncodedSequence  # [sample, slot]


def _arrange_samples(engine: LikelihoodEngine, samples: Sequence[Mapping[str, AlignedSequence]]) -> _ArrangedSamples:
    """Lay out the sites that `samples` cover, and copy the samples' bases into that layout."""
    marker_names = set().union(*samples)
    marker_columns = engine.get_marker_columns(tuple(sorted(engine.marker_indices[name] for name in marker_names)))
    sample_indices = []
    covered_columns = []
    aligned_bases = []
    for sample_index, sample in enumerate(samples):
        for marker_name, sequence in sample.items():
            column_offset = marker_columns.offset_by_marker[engine.marker_indices[marker_name]]
            is_aligned = sequence.columns != NO_COLUMN
            sample_indices.append(sample_index)
            # NumPy would otherwise convert the indices to intp at each use.
            covered_columns.append(sequence.columns[is_aligned].astype(np.intp) + column_offset)
            aligned_bases.append(sequence.bases[is_aligned])

    layout = marker_columns.create_layout(covered_columns)
    # Bases in columns that the model excludes map to the extra slot.
    slot_bases = np.full((len(samples), len(layout.slot_sites) + 1), ANY_BASE, np.uint8)
    for sample_index, columns, bases in zip(sample_indices, covered_columns, aligned_bases, strict=True):
        slot_bases[sample_index].put(layout.column_slots[columns], bases)
    return _ArrangedSamples(layout, marker_columns.models, np.ascontiguousarray(slot_bases[:, :-1]))

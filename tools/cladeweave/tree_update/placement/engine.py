"""The read-only data of a reference that every placement needs."""

import threading
from collections.abc import Sequence

import numpy as np

from cladeweave.arrays import AnyArray, FloatArray
from cladeweave.core.reference import Backbone, Marker, Reference
from cladeweave.core.tree import Tree
from cladeweave.kernels.lanes import LANE_COUNT
from cladeweave.kernels.partials import NO_INDEX, ReferenceArrays
from cladeweave.tree_update.placement.backbone import map_nodes_to_sequences, propagate_to_ancestors
from cladeweave.tree_update.placement.sites import MarkerColumns


class LikelihoodEngine:
    """A reference in the form that the likelihood kernels read. One engine can serve many threads.

    Attributes:
        reference: The reference.
        tree: The reference's tree.
        backbone: The tree's binary form, with the fitted models and branch lengths.
        marker_indices: Each marker's index, by name.
        sequence_nodes: For each marker, the tip node of each sequence.
        reference_arrays: The sequences and cached partials of all markers.
        nodes: The backbone's node table, with an empty `SAMPLE_INDEX` column.
        mean_branch_length: The mean over the backbone, in substitutions per site.
    """

    def __init__(self, reference: Reference) -> None:
        """Prepare `reference` for placement.

        Raises:
            InputError: The reference has no tree.
        """
        self.reference = reference
        self.tree = reference.require_tree()
        assert reference.backbone
        self.backbone = reference.backbone
        self.marker_indices = {marker.name: index for index, marker in enumerate(reference.markers)}
        self.sequence_nodes = [self.tree.tip_nodes[marker.tip_indices] for marker in reference.markers]
        self.reference_arrays = _build_reference_arrays(self.tree, self.backbone, reference.markers)
        self.nodes = np.pad(self.backbone.nodes, ((0, 0), (0, 1)), constant_values=NO_INDEX)
        self.mean_branch_length = float(self.backbone.branch_lengths.mean())
        self._columns_by_markers: dict[tuple[int, ...], MarkerColumns] = {}
        self._thread_state = threading.local()

    def get_marker_columns(self, marker_indices: tuple[int, ...]) -> MarkerColumns:
        """Return the concatenated columns of `marker_indices`. The result is cached."""
        if marker_indices not in self._columns_by_markers:
            self._columns_by_markers[marker_indices] = MarkerColumns(self.backbone.models, marker_indices)
        return self._columns_by_markers[marker_indices]

    def get_pool_memory(self, row_count: int, row_size: int) -> FloatArray:
        """Return uninitialised float32 memory for partials, with shape `[row_count, row_size]`.

        Each call in one thread reuses the same memory, because allocating it takes longer than computing the partials.
        A thread can therefore use only one workspace at a time.
        """
        size = row_count * row_size
        buffer = getattr(self._thread_state, "buffer", None)
        if buffer is None or len(buffer) < size:
            buffer = _allocate_aligned_buffer(size)
            self._thread_state.buffer = buffer
        return buffer[:size].reshape(row_count, row_size)


def _build_reference_arrays(tree: Tree, backbone: Backbone, markers: Sequence[Marker]) -> ReferenceArrays:
    local_indices = map_nodes_to_sequences(tree, len(backbone.nodes), markers)
    has_sequence = local_indices != NO_INDEX
    first_sequence_indices = np.cumsum([0, *(len(marker.sequences) for marker in markers[:-1])])
    sequence_lengths = np.concatenate([np.diff(marker.sequences.offsets) for marker in markers])
    return ReferenceArrays(
        bases=_concatenate_arrays([marker.sequences.bases for marker in markers]),
        columns=_concatenate_arrays([marker.alignment.columns for marker in markers if marker.alignment]),
        sequence_offsets=np.concatenate([[0], np.cumsum(sequence_lengths)]),
        sequence_indices=np.where(has_sequence, local_indices + first_sequence_indices, NO_INDEX),
        has_marker=propagate_to_ancestors(backbone.nodes, has_sequence),
        cached_partials=np.ascontiguousarray(backbone.cached_partials),
    )


def _concatenate_arrays(arrays: list[AnyArray]) -> AnyArray:
    """Concatenate `arrays`, without copying if there is only one."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _allocate_aligned_buffer(min_size: int) -> FloatArray:
    """Return at least `min_size` float32 values, starting at an address that is aligned for vector loads."""
    buffer = np.empty(min_size + LANE_COUNT, np.float32)
    padding = -(buffer.ctypes.data // buffer.itemsize) % LANE_COUNT
    return buffer[padding:]

"""Computes partial likelihoods on demand, for only the sites and the edges that a query needs.

Each edge has two partials. The lower one, with ID `2 * node`, covers the clade of `node` and is located at the edge's
lower end. The upper one, with ID `2 * node + 1`, covers the rest of the tree and is located at the upper end. The
reference caches both for a subset of the edges, so a traversal stops at the nearest cached edge.
"""

from typing import NamedTuple

import numpy as np

from cladeweave.alphabet import ANY_BASE
from cladeweave.arrays import BoolMask, ColumnIndices, EncodedSequence, FloatArray, Indices, IntArray
from cladeweave.kernels.decorators import inline_helper, kernel, kernel_helper
from cladeweave.kernels.lanes import LANE_COUNT
from cladeweave.kernels.substitution import (
    BASE_COUNT,
    TILE_SIZE,
    PackedModels,
    apply_matrix,
    create_uniform_partials,
    fill_edge_matrices,
    load_partials,
    load_tip_partials,
    merge_partials,
    store_partials,
)

# The columns of a node table. The first four are those of `Backbone.nodes`, and so part of the stored format.
PARENT = 0
LEFT = 1
RIGHT = 2
CACHE_INDEX = 3  # into `ReferenceArrays.cached_partials`
SAMPLE_INDEX = 4  # of a new tip, into `WorkspaceArrays.sample_bases`

NO_INDEX = -1

# The element of `WorkspaceArrays.pool_indices` that counts the pool's used rows.
POOL_USAGE = -1


class ReferenceArrays(NamedTuple):
    """The reference's sequences and cached partials, with all markers concatenated.

    Attributes:
        bases: The bases of every sequence.
        columns: Each base's column in its marker's alignment.
        sequence_offsets: `[sequence + 1]`, the bounds of each sequence in `bases`.
        sequence_indices: `[node, marker]`, a tip's sequence, or `NO_INDEX`.
        has_marker: `[node, marker]`, whether any tip of the node's clade has the marker.
        cached_partials: `[cached edge, (lower, upper), site, base]`.
    """

    bases: EncodedSequence
    columns: ColumnIndices
    sequence_offsets: Indices
    sequence_indices: Indices
    has_marker: BoolMask
    cached_partials: FloatArray


class SiteLayout(NamedTuple):
    """The sites in use, sorted by marker and rate class and padded to full tiles. A slot is an index in that order.

    Attributes:
        marker_indices: `[marker]`, the reference's index of each marker of the accompanying `PackedModels`.
        column_offsets: `[marker + 1]`, the bounds of each marker's columns in `column_slots`.
        column_slots: `[column]`, each column's slot. An unused column maps to the slot count.
        slot_sites: `[slot]`, each slot's site in `ReferenceArrays.cached_partials`.
        tile_markers: `[tile]`, each tile's marker, as an index into `marker_indices`.
        tile_matrix_offsets: `[tile]`, which is `marker * MATRIX_BLOCK_SIZE + rate_class`.
    """

    marker_indices: Indices
    column_offsets: Indices
    column_slots: Indices
    slot_sites: Indices
    tile_markers: Indices
    tile_matrix_offsets: Indices


class WorkspaceArrays(NamedTuple):
    """A mutable tree with new tips, and the partials computed on it so far.

    Attributes:
        nodes: `[node, column]`, the node table.
        branch_lengths: `[node]`, in substitutions per site.
        sample_bases: `[sample, slot]`, the sequences of the new tips.
        pool: `[row, tile * TILE_SIZE]`, the memory for partials, one per row.
        pool_indices: `[partial ID + 1]`, each partial's row of `pool`, or `NO_INDEX`. See also `POOL_USAGE`.
        is_valid: `[partial ID]`, whether the partial's row of `pool` is up to date.
        stack: `[partial ID]`, a buffer for traversals.
        tip_buffer: `[slot + 1]`, a buffer for the bases of one reference tip.
        matrix_buffers: `[3, marker * MATRIX_BLOCK_SIZE]`, buffers for the transition matrices of three edges.
    """

    nodes: IntArray
    branch_lengths: FloatArray
    sample_bases: EncodedSequence
    pool: FloatArray
    pool_indices: Indices
    is_valid: BoolMask
    stack: Indices
    tip_buffer: EncodedSequence
    matrix_buffers: FloatArray


@inline_helper
def get_sibling(nodes: IntArray, node: int) -> int:
    """Return the other child of the parent of `node`, or `NO_INDEX` if `node` is its only child."""
    parent = nodes[node, PARENT]
    return nodes[parent, LEFT] + nodes[parent, RIGHT] - node


@inline_helper
def has_any_marker(reference: ReferenceArrays, layout: SiteLayout, node: int) -> bool:
    """Return whether the clade of `node` has any marker of `layout`. A new node always has."""
    has_marker = node >= len(reference.has_marker)
    for marker in layout.marker_indices:
        has_marker = has_marker or reference.has_marker[node, marker]
    return has_marker


@inline_helper
def _get_dependencies(nodes: IntArray, partial_id: int) -> tuple[int, int]:
    """Return the IDs of the two partials from which `partial_id` is computed. An absent one is negative."""
    node = partial_id >> 1
    if partial_id & 1 == 0:
        return 2 * nodes[node, LEFT], 2 * nodes[node, RIGHT]
    parent = nodes[node, PARENT]
    parent_id = 2 * parent + 1 if nodes[parent, PARENT] != NO_INDEX else NO_INDEX
    return 2 * get_sibling(nodes, node), parent_id


@inline_helper
def _fill_from_bases(bases: EncodedSequence, offset: int, output: FloatArray) -> None:
    for tile in range(len(output) // TILE_SIZE):
        store_partials(output, tile * TILE_SIZE, load_tip_partials(bases, offset + tile * LANE_COUNT))


@inline_helper
def _fill_from_reference_tip(
    reference: ReferenceArrays, layout: SiteLayout, node: int, tip_buffer: EncodedSequence, output: FloatArray
) -> None:
    for slot in range(len(tip_buffer)):
        tip_buffer[slot] = ANY_BASE
    for marker in range(len(layout.marker_indices)):
        sequence_index = reference.sequence_indices[node, layout.marker_indices[marker]]
        if sequence_index >= 0:
            column_slots = layout.column_slots[layout.column_offsets[marker] :]
            # Unsigned indices let Numba omit its check for negative ones.
            start = np.uint64(reference.sequence_offsets[sequence_index])
            stop = np.uint64(reference.sequence_offsets[sequence_index + 1])
            for position in range(start, stop):
                column = np.uint32(reference.columns[position])
                tip_buffer[np.uint32(column_slots[column])] = reference.bases[position]
    _fill_from_bases(tip_buffer, 0, output)


@inline_helper
def _fill_from_cache(cached_partial: FloatArray, slot_sites: Indices, output: FloatArray) -> None:
    for slot in range(len(slot_sites)):
        offset = slot // LANE_COUNT * TILE_SIZE + slot % LANE_COUNT
        for base in range(BASE_COUNT):
            output[offset + base * LANE_COUNT] = cached_partial[slot_sites[slot], base]


@inline_helper
def _fill_from_dependencies(
    workspace: WorkspaceArrays,
    layout: SiteLayout,
    models: PackedModels,
    left_id: int,
    right_id: int,
    output: FloatArray,
) -> None:
    left_partial = workspace.pool[workspace.pool_indices[left_id]]
    right_partial = workspace.pool[workspace.pool_indices[right_id]]
    left_matrices = workspace.matrix_buffers[0]
    right_matrices = workspace.matrix_buffers[1]
    if left_id >= 0:
        fill_edge_matrices(models, workspace.branch_lengths[left_id >> 1], left_matrices)
    if right_id >= 0:
        fill_edge_matrices(models, workspace.branch_lengths[right_id >> 1], right_matrices)
    for tile in range(len(layout.tile_matrix_offsets)):
        matrix_offset = layout.tile_matrix_offsets[tile]
        offset = tile * TILE_SIZE
        if left_id >= 0:
            left = apply_matrix(left_matrices, matrix_offset, load_partials(left_partial, offset))
        else:
            left = create_uniform_partials()
        if right_id >= 0:
            right = apply_matrix(right_matrices, matrix_offset, load_partials(right_partial, offset))
        else:
            right = create_uniform_partials()
        store_partials(output, offset, merge_partials(left, right))


@kernel_helper
def compute_partial(
    workspace: WorkspaceArrays, reference: ReferenceArrays, layout: SiteLayout, models: PackedModels, target_id: int
) -> int:
    """Make the partial `target_id` valid, after any invalid partials that it depends on.

    Returns:
        The partial's row of `workspace.pool`, or `NO_INDEX` if the pool is full.
    """
    nodes = workspace.nodes
    pool_indices = workspace.pool_indices
    workspace.stack[0] = target_id
    stack_size = 0 if workspace.is_valid[target_id] else 1
    while stack_size:
        partial_id = workspace.stack[stack_size - 1]
        node = partial_id >> 1
        left_id = right_id = NO_INDEX
        if nodes[node, CACHE_INDEX] == NO_INDEX:
            left_id, right_id = _get_dependencies(nodes, partial_id)
        dependency_id = left_id if left_id >= 0 and not workspace.is_valid[left_id] else right_id
        if dependency_id >= 0 and not workspace.is_valid[dependency_id]:
            workspace.stack[stack_size] = dependency_id
            stack_size += 1
            continue

        if pool_indices[partial_id] == NO_INDEX:
            if pool_indices[POOL_USAGE] == len(workspace.pool):
                return NO_INDEX
            pool_indices[partial_id] = pool_indices[POOL_USAGE]
            pool_indices[POOL_USAGE] += 1
        output = workspace.pool[pool_indices[partial_id]]
        is_upper = partial_id & 1
        if nodes[node, CACHE_INDEX] != NO_INDEX:
            _fill_from_cache(reference.cached_partials[nodes[node, CACHE_INDEX], is_upper], layout.slot_sites, output)
        elif left_id >= 0 or right_id >= 0 or is_upper:
            _fill_from_dependencies(workspace, layout, models, left_id, right_id, output)
        elif nodes[node, SAMPLE_INDEX] != NO_INDEX:
            _fill_from_bases(workspace.sample_bases, nodes[node, SAMPLE_INDEX] * len(layout.slot_sites), output)
        else:
            _fill_from_reference_tip(reference, layout, node, workspace.tip_buffer, output)
        workspace.is_valid[partial_id] = True
        stack_size -= 1
    return pool_indices[target_id]


@kernel
def invalidate_dependants(nodes: IntArray, is_valid: BoolMask, stack: Indices, edge: int) -> None:
    """Clear `is_valid` for the partials that depend on `edge`, except cached ones. Call it before changing the edge."""
    stack[0] = 2 * edge
    stack[1] = 2 * edge + 1
    stack_size = 2
    while stack_size:
        stack_size -= 1
        partial_id = stack[stack_size]
        node = partial_id >> 1
        if partial_id & 1:
            dependant_ids = (2 * nodes[node, LEFT] + 1, 2 * nodes[node, RIGHT] + 1)
        elif nodes[node, PARENT] != NO_INDEX:
            dependant_ids = (2 * nodes[node, PARENT], 2 * get_sibling(nodes, node) + 1)
        else:
            continue
        for dependant_id in dependant_ids:
            # The dependants of an invalid partial are invalid already.
            if dependant_id >= 0 and is_valid[dependant_id] and nodes[dependant_id >> 1, CACHE_INDEX] == NO_INDEX:
                is_valid[dependant_id] = False
                stack[stack_size] = dependant_id
                stack_size += 1

"""The expectation step of the model fit: one postorder and one preorder traversal of the tree, for one marker.

The expectations are first-order in the branch length. With `upper` and `lower` as the two factors of a site's
likelihood at the upper end of an edge, the posterior rate of substitutions from base `i` to base `j` at that point is
`frequencies[i] * upper[i] * rate_matrix[i, j] * lower[j] / likelihood`, and it is taken to hold along the edge.
"""

from typing import NamedTuple

import numpy as np

from cladeweave.arrays import ColumnIndices, EncodedSequence, FloatArray, Indices, NodeIndices
from cladeweave.kernels.decorators import inline_helper, kernel
from cladeweave.kernels.lanes import LANE_COUNT, Lanes, broadcast_scalar, load_lanes, select_max, store_lanes, sum_lanes
from cladeweave.kernels.substitution import (
    BASE_COUNT,
    MATRIX_BLOCK_SIZE,
    MATRIX_CELL_COUNT,
    TILE_SIZE,
    PackedModels,
    TilePartials,
    apply_matrix,
    broadcast_frequencies,
    create_uniform_partials,
    fill_matrix_block,
    load_partials,
    load_tip_partials,
    merge_partials,
    multiply_partials,
    store_partials,
    sum_products,
)


class MarkerTree(NamedTuple):
    """The part of the backbone that one marker needs, numbered in preorder. An absent index is -1.

    Attributes:
        left_children: `[node]`.
        right_children: `[node]`.
        sequence_indices: `[node]`, each tip's sequence.
        branch_lengths: `[node + LANE_COUNT]`, as float32, padded so that a vector can be loaded at any node.
        cache_indices: `[node]`, where to save the two partials of the node's edge.
    """

    left_children: NodeIndices
    right_children: NodeIndices
    sequence_indices: Indices
    branch_lengths: FloatArray
    cache_indices: Indices


class Expectations(NamedTuple):
    """Expected substitution counts given the data, and their exposures. Each ratio of the two estimates a parameter.

    Attributes:
        edge_counts: `[node]`, the substitutions on each edge.
        edge_exposures: `[node]`, the substitutions that the model predicts on each edge if its length is 1.
        site_counts: `[tile, lane]`, as float32, the substitutions at each site.
        site_exposures: `[tile, lane]`, as float32, the substitutions predicted at each site if its rate is 1.
        base_counts: `[from base, to base]`, the substitutions of each type. The diagonal is zero.
        base_exposures: `[base]`, the total distance (length * rate) spent in each base.
    """

    edge_counts: FloatArray
    edge_exposures: FloatArray
    site_counts: FloatArray
    site_exposures: FloatArray
    base_counts: FloatArray
    base_exposures: FloatArray


@kernel
def fill_alignment_tiles(
    bases: EncodedSequence, columns: ColumnIndices, offsets: Indices, column_slots: Indices, tiles: EncodedSequence
) -> None:
    """Copy packed sequences into a tiled alignment.

    Args:
        bases: The concatenated sequences.
        columns: Each base's alignment column.
        offsets: `[sequence + 1]`, the bounds of each sequence in `bases`.
        column_slots: `[column]`, each column's slot, or a negative value to skip the column.
        tiles: `[tile, sequence, lane]`, the output. Elements without a base are not written.
    """
    for sequence_index in range(len(offsets) - 1):
        for position in range(offsets[sequence_index], offsets[sequence_index + 1]):
            slot = column_slots[columns[position]]
            if slot >= 0:
                tiles[slot // LANE_COUNT, sequence_index, slot % LANE_COUNT] = bases[position]


@inline_helper
def _get_matrix_offset(node: int) -> int:
    return node // LANE_COUNT * MATRIX_BLOCK_SIZE + node % LANE_COUNT


@inline_helper
def _load_child_partials(partials: FloatArray, child: int) -> TilePartials:
    return load_partials(partials, child * TILE_SIZE) if child >= 0 else create_uniform_partials()


@inline_helper
def _clip_to_one(values: Lanes) -> Lanes:
    return 1.0 - select_max(1.0 - values, 0.0)


@kernel
def sweep_tree(
    tree: MarkerTree,
    models: PackedModels,
    rate_class: int,
    tiles: EncodedSequence,
    expectations: Expectations,
    cached_partials: FloatArray,
) -> None:
    """Compute the expectations and the cached partials for the sites of one rate class.

    Args:
        tree: The tree and its current branch lengths.
        models: The model of one marker.
        rate_class: The rate class of every site in `tiles`.
        tiles: `[tile, sequence, lane]`, the alignment.
        expectations: Receives the results. Its arrays must be zero on entry.
        cached_partials: `[cached edge, (lower, upper), tile, base, lane]`. Receives the partials of the edges that
            have a cache index, each site's up to a scale factor.
    """
    node_count = len(tree.left_children)
    tile_count, sequence_count, _ = tiles.shape
    rate = models.class_rates[0, rate_class]
    rate_matrices = models.rate_matrices
    matrices = np.empty(len(tree.branch_lengths) // LANE_COUNT * MATRIX_BLOCK_SIZE, np.float32)
    for first_node in range(0, node_count, LANE_COUNT):
        distances = load_lanes(tree.branch_lengths, first_node) * rate
        fill_matrix_block(models, 0, distances, matrices, _get_matrix_offset(first_node))

    # Both partials are located at the upper end of each node's edge.
    lower_partials = np.empty(node_count * TILE_SIZE, np.float32)
    upper_partials = np.empty(node_count * TILE_SIZE, np.float32)
    tip_counts = np.empty(node_count * LANE_COUNT, np.float32)  # the tips with data at each site, per clade
    pair_weight_sums = np.empty(MATRIX_CELL_COUNT * LANE_COUNT, np.float32)  # over edges, times their lengths
    frequencies = broadcast_frequencies(models, 0)

    for tile in range(tile_count):
        # From the tips to the root.
        for node in range(node_count - 1, -1, -1):
            left = tree.left_children[node]
            right = tree.right_children[node]
            sequence_index = tree.sequence_indices[node]
            if sequence_index >= 0:
                lower = load_tip_partials(tiles, (tile * sequence_count + sequence_index) * LANE_COUNT)
                tip_count = 1.0 - lower[0] * lower[1] * lower[2] * lower[3]
            else:
                lower = merge_partials(
                    _load_child_partials(lower_partials, left), _load_child_partials(lower_partials, right)
                )
                tip_count = load_lanes(tip_counts, left * LANE_COUNT) if left >= 0 else broadcast_scalar(0.0)
                tip_count += load_lanes(tip_counts, right * LANE_COUNT) if right >= 0 else broadcast_scalar(0.0)
            store_lanes(tip_counts, node * LANE_COUNT, tip_count)
            store_partials(lower_partials, node * TILE_SIZE, apply_matrix(matrices, _get_matrix_offset(node), lower))
            cache_index = tree.cache_indices[node]
            if cache_index >= 0:
                store_partials(cached_partials, (2 * cache_index * tile_count + tile) * TILE_SIZE, lower)

        # From the root to the tips.
        store_partials(upper_partials, 0, create_uniform_partials())
        site_counts = broadcast_scalar(0.0)
        site_exposures = broadcast_scalar(0.0)
        for cell in range(MATRIX_CELL_COUNT):
            store_lanes(pair_weight_sums, cell * LANE_COUNT, broadcast_scalar(0.0))
        for node in range(node_count):
            left = tree.left_children[node]
            right = tree.right_children[node]
            upper = load_partials(upper_partials, node * TILE_SIZE)
            lower = load_partials(lower_partials, node * TILE_SIZE)
            cache_index = tree.cache_indices[node]
            if cache_index >= 0:
                store_partials(cached_partials, ((2 * cache_index + 1) * tile_count + tile) * TILE_SIZE, upper)
            upper_at_node = apply_matrix(matrices, _get_matrix_offset(node), upper)
            if left >= 0:
                child_upper = merge_partials(upper_at_node, _load_child_partials(lower_partials, right))
                store_partials(upper_partials, left * TILE_SIZE, child_upper)
            if right >= 0:
                child_upper = merge_partials(upper_at_node, _load_child_partials(lower_partials, left))
                store_partials(upper_partials, right * TILE_SIZE, child_upper)

            # A site is informative about an edge only if it has data on both sides of the edge.
            tip_count = load_lanes(tip_counts, node * LANE_COUNT)
            weighted_upper = multiply_partials(upper, frequencies)
            is_informative = _clip_to_one(tip_count * (load_lanes(tip_counts, 0) - tip_count))
            site_weight = is_informative / sum_products(weighted_upper, lower)
            length = tree.branch_lengths[node]
            posterior_rates = broadcast_scalar(0.0)
            exit_rates = broadcast_scalar(0.0)
            for from_base in range(BASE_COUNT):
                for to_base in range(BASE_COUNT):
                    cell = BASE_COUNT * from_base + to_base
                    pair_weight = weighted_upper[from_base] * site_weight * lower[to_base]
                    pair_weight_sum = load_lanes(pair_weight_sums, cell * LANE_COUNT) + pair_weight * length
                    store_lanes(pair_weight_sums, cell * LANE_COUNT, pair_weight_sum)
                    if from_base == to_base:
                        exit_rates -= pair_weight * rate_matrices[0, cell, rate_class]
                    else:
                        posterior_rates += pair_weight * rate_matrices[0, cell, rate_class]
            expectations.edge_counts[node] += sum_lanes(posterior_rates) * length
            expectations.edge_exposures[node] += sum_lanes(exit_rates)
            site_counts += posterior_rates * length
            site_exposures += exit_rates * (length / rate)

        store_lanes(expectations.site_counts, tile * LANE_COUNT, site_counts)
        store_lanes(expectations.site_exposures, tile * LANE_COUNT, site_exposures)
        for cell in range(MATRIX_CELL_COUNT):
            from_base = cell // BASE_COUNT
            to_base = cell % BASE_COUNT
            total_weight = sum_lanes(load_lanes(pair_weight_sums, cell * LANE_COUNT))
            if from_base == to_base:
                expectations.base_exposures[from_base] += total_weight * rate
            else:
                expectations.base_counts[from_base, to_base] += total_weight * rate_matrices[0, cell, rate_class]

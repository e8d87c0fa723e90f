"""The expectation and maximisation steps of the model fit, for one marker."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cladeweave.alphabet import ANY_BASE
from cladeweave.arrays import ColumnIndices, FloatArray, Indices, IntArray, NodeIndices
from cladeweave.core.reference import Marker, SubstitutionModel
from cladeweave.kernels.lanes import LANE_COUNT
from cladeweave.kernels.partials import CACHE_INDEX, LEFT, NO_INDEX, RIGHT
from cladeweave.kernels.substitution import BASE_COUNT, MIN_BRANCH_LENGTH, RATE_CLASS_COUNT
from cladeweave.kernels.sweep import Expectations, MarkerTree, fill_alignment_tiles, sweep_tree
from cladeweave.kernels.tiles import assign_tile_slots
from cladeweave.runtime.threads import map_in_threads
from cladeweave.tree_update.placement.substitution_models import pack_models

_MIN_COLUMN_OCCUPANCY = 0.001  # the fraction of sequences with a base in the column
_FREQUENCY_PSEUDOCOUNT = 10


class _SweepResults(NamedTuple):
    """The outputs of `sweep_tree` per rate class, and each site's slot in their concatenated tiles."""

    expectations: list[Expectations]
    cached_partials: list[FloatArray]
    site_slots: Indices


class MarkerFit:
    """One marker's substitution model while it is being fitted. A site is a column that the model uses.

    Attributes:
        model: The current estimate.
        site_occupancies: `[site]`, the number of sequences with a base at each site.
    """

    def __init__(
        self,
        marker: Marker,
        nodes: IntArray,
        active_nodes: NodeIndices,
        sequence_indices: Indices,
        model: SubstitutionModel | None,
    ) -> None:
        """Prepare the marker's part of the tree.

        Args:
            marker: An aligned marker.
            nodes: The backbone's node table.
            active_nodes: The nodes to traverse, in preorder. They include all their ancestors.
            sequence_indices: `[node]`, each tip's sequence in `marker`, or `NO_INDEX`.
            model: The initial model, or None to start from equal rates.
        """
        assert marker.alignment
        self._sequences = marker.sequences
        self._alignment = marker.alignment
        self._node_count = len(nodes)
        self._cached_edge_count = nodes[:, CACHE_INDEX].max() + 1
        self._active_nodes = active_nodes
        active_indices = np.full(len(nodes) + 1, NO_INDEX, np.int32)  # the extra element maps NO_INDEX to itself
        active_indices[active_nodes] = np.arange(len(active_nodes))
        self._left_children = active_indices[nodes[active_nodes, LEFT]]
        self._right_children = active_indices[nodes[active_nodes, RIGHT]]
        self._sequence_indices = sequence_indices[active_nodes]
        self._cache_indices = nodes[active_nodes, CACHE_INDEX]

        column_base_counts = marker.alignment.counts[:, :BASE_COUNT]
        self.model = model or _create_initial_model(column_base_counts, len(marker.sequences))
        self._site_columns: ColumnIndices = np.flatnonzero(self.model.column_classes >= 0)
        self.site_occupancies = column_base_counts[self._site_columns].sum(axis=1)

    def compute_expectations(self, branch_lengths: FloatArray, threads: int) -> Expectations:
        """Return the expectations of all rate classes, under the current model and the backbone's `branch_lengths`.

        The edge arrays have shape `[backbone node]`, and the site arrays have shape `[site]`.
        """
        results = self._sweep_rate_classes(branch_lengths, threads, save_partials=False)
        by_class = results.expectations
        edge_counts = np.zeros(self._node_count)
        edge_counts[self._active_nodes] = sum(expectations.edge_counts for expectations in by_class)
        edge_exposures = np.zeros(self._node_count)
        edge_exposures[self._active_nodes] = sum(expectations.edge_exposures for expectations in by_class)
        slot_counts = np.concatenate([expectations.site_counts for expectations in by_class], axis=None)
        slot_exposures = np.concatenate([expectations.site_exposures for expectations in by_class], axis=None)
        return Expectations(
            edge_counts=edge_counts,
            edge_exposures=edge_exposures,
            site_counts=slot_counts[results.site_slots].astype(float),
            site_exposures=slot_exposures[results.site_slots].astype(float),
            base_counts=np.sum([expectations.base_counts for expectations in by_class], axis=0),
            base_exposures=np.sum([expectations.base_exposures for expectations in by_class], axis=0),
        )

    def compute_cached_partials(self, branch_lengths: FloatArray, threads: int) -> FloatArray:
        """Return the marker's part of `Backbone.cached_partials`: `[cached edge, (lower, upper), site, base]`."""
        results = self._sweep_rate_classes(branch_lengths, threads, save_partials=True)
        tiled_partials = np.concatenate(results.cached_partials, axis=2).swapaxes(3, 4)
        tiles, lanes = np.divmod(results.site_slots, LANE_COUNT)
        return tiled_partials[:, :, tiles, lanes]

    def update_model(self, expectations: Expectations, site_rates: FloatArray) -> None:
        """Estimate the exchangeabilities from `expectations`, and the rate classes from `site_rates` (`[site]`)."""
        site_classes, class_rates = _discretise_rates(site_rates)
        column_classes = self.model.column_classes.copy()
        column_classes[self._site_columns] = site_classes
        self.model = replace(
            self.model,
            exchangeabilities=_estimate_exchangeabilities(expectations, self.model.frequencies),
            class_rates=class_rates,
            column_classes=column_classes,
        )

    def _sweep_rate_classes(self, branch_lengths: FloatArray, threads: int, *, save_partials: bool) -> _SweepResults:
        sequences = self._sequences
        site_classes = self.model.column_classes[self._site_columns].astype(np.int64)
        site_slots, tile_classes = assign_tile_slots(site_classes, RATE_CLASS_COUNT)
        column_slots = np.full(self._alignment.width, NO_INDEX, np.int32)
        column_slots[self._site_columns] = site_slots
        tiles = np.full((len(tile_classes), len(sequences), LANE_COUNT), ANY_BASE, np.uint8)
        fill_alignment_tiles(sequences.bases, self._alignment.columns, sequences.offsets, column_slots, tiles)

        active_lengths = np.maximum(branch_lengths[self._active_nodes], MIN_BRANCH_LENGTH)
        tree = MarkerTree(
            left_children=self._left_children,
            right_children=self._right_children,
            sequence_indices=self._sequence_indices,
            branch_lengths=np.pad(active_lengths, (0, LANE_COUNT)).astype(np.float32),
            cache_indices=self._cache_indices if save_partials else np.full_like(self._cache_indices, NO_INDEX),
        )
        cached_edge_count = self._cached_edge_count if save_partials else 0
        models = pack_models([self.model])

        def sweep_rate_class(rate_class: int) -> tuple[Expectations, FloatArray]:
            start, stop = np.searchsorted(tile_classes, [rate_class, rate_class + 1])
            expectations = _allocate_expectations(len(self._active_nodes), stop - start)
            cached_partials = np.ones((cached_edge_count, 2, stop - start, BASE_COUNT, LANE_COUNT), np.float32)
            sweep_tree(tree, models, rate_class, tiles[start:stop], expectations, cached_partials)
            return expectations, cached_partials

        outputs = list(map_in_threads(sweep_rate_class, np.unique(tile_classes).tolist(), threads))
        return _SweepResults(
            expectations=[expectations for expectations, _ in outputs],
            cached_partials=[cached_partials for _, cached_partials in outputs],
            site_slots=site_slots,
        )


def _allocate_expectations(node_count: int, tile_count: int) -> Expectations:
    return Expectations(
        edge_counts=np.zeros(node_count),
        edge_exposures=np.zeros(node_count),
        site_counts=np.zeros((tile_count, LANE_COUNT), np.float32),
        site_exposures=np.zeros((tile_count, LANE_COUNT), np.float32),
        base_counts=np.zeros((BASE_COUNT, BASE_COUNT)),
        base_exposures=np.zeros(BASE_COUNT),
    )


def _create_initial_model(column_base_counts: FloatArray, sequence_count: int) -> SubstitutionModel:
    """Return a model with empirical frequencies and equal rates, which excludes nearly empty columns."""
    min_occupancy = max(1, _MIN_COLUMN_OCCUPANCY * sequence_count)
    site_columns = np.flatnonzero(column_base_counts.sum(axis=1) >= min_occupancy)
    # The classes have equal rates, but distributing the sites over them lets threads divide the first sweep.
    column_classes = np.full(len(column_base_counts), NO_INDEX, np.int8)
    column_classes[site_columns] = np.arange(len(site_columns)) * RATE_CLASS_COUNT // len(site_columns)
    base_counts = column_base_counts.sum(axis=0) + _FREQUENCY_PSEUDOCOUNT
    total_count = column_base_counts.sum() + BASE_COUNT * _FREQUENCY_PSEUDOCOUNT
    return SubstitutionModel(
        exchangeabilities=1 - np.eye(BASE_COUNT),
        frequencies=base_counts / total_count,
        class_rates=np.ones(RATE_CLASS_COUNT),
        column_classes=column_classes,
    )


def _estimate_exchangeabilities(expectations: Expectations, frequencies: FloatArray) -> FloatArray:
    """Return the symmetric exchangeabilities, each shrunk towards their mean by one pseudocount."""
    counts = expectations.base_counts
    exposures = np.outer(expectations.base_exposures, frequencies)
    mean_exchangeability = (counts.sum() + 1) / (exposures.sum() - np.trace(exposures) + 1)
    exchangeabilities = (counts + counts.T + 1) / (exposures + exposures.T + 1 / mean_exchangeability)
    np.fill_diagonal(exchangeabilities, 0)
    return exchangeabilities


def _discretise_rates(site_rates: FloatArray) -> tuple[IntArray, FloatArray]:
    """Bin `site_rates` evenly on a log scale. Return each site's class, and each class's mean rate."""
    log_rates = np.log(site_rates)
    bin_edges = np.linspace(log_rates.min(), log_rates.max() + 1e-9, RATE_CLASS_COUNT + 1)
    site_classes = np.searchsorted(bin_edges, log_rates, side="right") - 1
    class_sizes = np.bincount(site_classes, minlength=RATE_CLASS_COUNT)
    rate_sums = np.bincount(site_classes, weights=site_rates, minlength=RATE_CLASS_COUNT)
    # An empty class takes the rate at its upper edge.
    class_rates = np.where(class_sizes > 0, rate_sums / np.maximum(class_sizes, 1), np.exp(bin_edges[1:]))
    return site_classes, class_rates

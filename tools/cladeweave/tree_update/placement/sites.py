"""Selects the alignment columns that a set of samples covers, and arranges them for the likelihood kernels."""

from collections.abc import Sequence

import numpy as np

from cladeweave.arrays import ColumnIndices
from cladeweave.core.reference import SubstitutionModel
from cladeweave.kernels.lanes import LANE_COUNT
from cladeweave.kernels.partials import NO_INDEX, SiteLayout
from cladeweave.kernels.substitution import MATRIX_BLOCK_SIZE, RATE_CLASS_COUNT
from cladeweave.kernels.tiles import assign_tile_slots
from cladeweave.tree_update.placement.substitution_models import pack_models


class MarkerColumns:
    """The concatenated alignment columns of a subset of the reference's markers.

    Attributes:
        models: The substitution models of the subset.
        offset_by_marker: Each marker's first column in the concatenation, by its index in the reference.
    """

    def __init__(self, models: Sequence[SubstitutionModel], marker_indices: Sequence[int]) -> None:
        """Concatenate the columns of `marker_indices`, given the `models` of all the reference's markers."""
        self.models = pack_models([models[marker_index] for marker_index in marker_indices])
        self._marker_indices = np.array(marker_indices)

        # The cached partials have one site for each column that has a rate class, over all markers.
        site_counts = [np.count_nonzero(model.column_classes >= 0) for model in models]
        site_offsets = np.cumsum([0, *site_counts])
        column_sites = []
        column_classes = []
        for position, marker_index in enumerate(marker_indices):
            rate_classes = models[marker_index].column_classes.astype(np.int64)
            is_site = rate_classes >= 0
            column_sites.append(site_offsets[marker_index] + np.cumsum(is_site) - 1)
            # Each marker has its own range of classes, so that no tile mixes markers.
            column_classes.append(np.where(is_site, rate_classes + RATE_CLASS_COUNT * position, NO_INDEX))
        self._column_sites = np.concatenate(column_sites).astype(np.uint32)
        self._column_classes = np.concatenate(column_classes)
        self._column_offsets = np.cumsum([0, *map(len, column_classes)])
        self.offset_by_marker = dict(zip(marker_indices, self._column_offsets[:-1].tolist(), strict=True))

    def create_layout(self, covered_columns: Sequence[ColumnIndices]) -> SiteLayout:
        """Return the layout of the columns in which some sample has a base. No other column can distinguish edges.

        Args:
            covered_columns: For each sequence of each sample, its columns in the concatenation.
        """
        column_classes = np.full(len(self._column_classes), NO_INDEX)
        for columns in covered_columns:
            column_classes[columns] = self._column_classes[columns]
        column_slots, tile_classes = assign_tile_slots(column_classes, RATE_CLASS_COUNT * len(self._marker_indices))
        slot_sites = np.zeros(LANE_COUNT * len(tile_classes) + 1, np.uint32)  # unused columns map to the extra slot
        slot_sites[column_slots] = self._column_sites
        tile_markers, tile_rate_classes = np.divmod(tile_classes, RATE_CLASS_COUNT)
        return SiteLayout(
            marker_indices=self._marker_indices,
            column_offsets=self._column_offsets,
            column_slots=column_slots,
            slot_sites=slot_sites[:-1],
            tile_markers=tile_markers,
            tile_matrix_offsets=tile_markers * MATRIX_BLOCK_SIZE + tile_rate_classes,
        )

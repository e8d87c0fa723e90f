"""Arranges sites in tiles of one rate class each, so that a tile needs only one transition matrix per edge."""

import numpy as np

from cladeweave.arrays import Indices, IntArray
from cladeweave.kernels.decorators import gil_kernel
from cladeweave.kernels.lanes import LANE_COUNT


@gil_kernel
def assign_tile_slots(site_classes: IntArray, class_count: int) -> tuple[Indices, IntArray]:
    """Sort sites stably by class, and pad each class to a multiple of `LANE_COUNT`.

    Args:
        site_classes: `[site]`, each site's class, or a negative value to exclude the site.
        class_count: The exclusive upper bound of `site_classes`.

    Returns:
        Each site's slot (`tile * LANE_COUNT + lane`), and each tile's class. Every excluded site gets the slot
        `tile_count * LANE_COUNT`, which is past the last tile.
    """
    class_sizes = np.zeros(class_count, np.int64)
    for site_class in site_classes:
        if site_class >= 0:
            class_sizes[site_class] += 1

    next_slots = np.empty(class_count, np.int64)
    tile_classes = np.empty(len(site_classes) // LANE_COUNT + class_count, np.int64)
    tile_count = 0
    for site_class in range(class_count):
        next_slots[site_class] = tile_count * LANE_COUNT
        for _ in range(0, class_sizes[site_class], LANE_COUNT):
            tile_classes[tile_count] = site_class
            tile_count += 1

    slots = np.empty(len(site_classes), np.int32)
    for site, site_class in enumerate(site_classes):
        if site_class >= 0:
            slots[site] = next_slots[site_class]
            next_slots[site_class] += 1
        else:
            slots[site] = tile_count * LANE_COUNT
    return slots, tile_classes[:tile_count]

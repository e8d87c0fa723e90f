"""UMAP (McInnes, Healy and Melville 2018) by umap-learn, on exact nearest neighbours by angle."""

import warnings

import numpy as np

from cladeweave.arrays import FloatArray
from cladeweave.runtime.numba_cache import ensure_writable_cache
from cladeweave.study.geodesics import NeighbourGraph
from cladeweave.study.pairs import subsample_species

_MAX_LANDMARK_COUNT = 200


def compute_umap_layout(graph: NeighbourGraph, neighbour_count: int, min_distance: float, seed: int) -> FloatArray:
    """Lay out species in two dimensions. The same arguments always give the same layout.

    Args:
        graph: The angles between the species.
        neighbour_count: UMAP's `n_neighbors`, which counts the species itself. It is reduced for few species.
        min_distance: UMAP's `min_dist`.
        seed: The seed of the layout.

    Returns:
        The coordinates, as `[species, 2]`.
    """
    ensure_writable_cache()
    from umap import UMAP  # slow to import, and it compiles its kernels on first use

    species_count = len(graph.distances)
    neighbour_count = min(neighbour_count, species_count - 1)
    # umap-learn expects each species to be its own first neighbour.
    neighbours = np.column_stack([np.arange(species_count), graph.find_neighbours(neighbour_count - 1)])
    angles = np.take_along_axis(graph.distances, neighbours, 1).astype(np.float32)
    # With the neighbours given, umap-learn uses its data only to initialise the layout. The principal components
    # of the angles to a few species preserve the global structure.
    landmark_angles = graph.distances[:, subsample_species(species_count, seed, _MAX_LANDMARK_COUNT)]
    reducer = UMAP(
        n_neighbors=neighbour_count,
        min_dist=min_distance,
        precomputed_knn=(neighbours, angles),
        # The default, "spectral", is not reproducible if angles are tied: its eigensolver restarts without a seed.
        init="pca" if landmark_angles.any() else "random",
        compatibility_layout=True,  # the published algorithm, which will not stay umap-learn's default
        random_state=np.random.RandomState(np.random.MT19937(seed)),  # as an integer, a seed must fit in 32 bits
        n_jobs=1,  # the published algorithm is reproducible only in one thread
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"precomputed_knn\[2\]")  # only `transform` needs a search index
        return reducer.fit_transform(landmark_angles)

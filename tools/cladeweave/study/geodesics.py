"""Distances between embeddings: by angle, and along the graph of nearest neighbours."""

import math
from bisect import bisect_left

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from cladeweave.arrays import FloatArray, Indices, select_pairwise_dtype
from cladeweave.errors import InputError, format_parameter
from cladeweave.runtime.progress import track_progress
from cladeweave.runtime.threads import map_in_threads

_BLOCK_ROW_COUNT = 512
_MIN_CACHED_NEIGHBOURS = 128
_SOURCES_PER_BATCH = 100
_EPSILON = 1e-30


def compute_angles(vectors: FloatArray, threads: int = 1) -> FloatArray:
    """Return the angle, which is the arccosine of the cosine similarity, between every two vectors.

    Args:
        vectors: The embeddings, as `[species, feature]`.
        threads: The number of threads.

    Returns:
        A symmetric `[species, species]` matrix in radians.
    """
    species_count = len(vectors)
    unit_vectors = vectors.astype(select_pairwise_dtype(species_count))
    unit_vectors /= np.maximum(np.linalg.norm(unit_vectors, axis=1, keepdims=True), _EPSILON)
    # A model's cosines can all be too near 1 to tell apart, so the angles come from chords between centred vectors.
    unit_vectors -= unit_vectors.mean(0)
    squared_norms = np.einsum("ij,ij->i", unit_vectors, unit_vectors)
    angles = np.empty((species_count, species_count), unit_vectors.dtype)

    def fill_block(start: int) -> None:
        rows = slice(start, start + _BLOCK_ROW_COUNT)
        dot_products = unit_vectors[rows] @ unit_vectors[start:].T
        squared_chords = squared_norms[rows, None] + squared_norms[start:] - 2 * dot_products
        block = 2 * np.arcsin(np.sqrt(np.clip(squared_chords, 0, 4)) / 2)
        upper_triangle = np.triu(block[:, : len(block)], 1)
        block[:, : len(block)] = upper_triangle + upper_triangle.T
        angles[rows, start:] = block
        angles[start:, rows] = block.T

    label = "Measuring angles" if species_count > _BLOCK_ROW_COUNT else None
    list(map_in_threads(fill_block, range(0, species_count, _BLOCK_ROW_COUNT), threads, label))
    return angles


class NeighbourGraph:
    """The graphs in which two species are joined if either is among the other's `k` nearest.

    Attributes:
        distances: The distances between all species, as `[species, species]`.
    """

    def __init__(self, distances: FloatArray, threads: int = 1) -> None:
        self.distances = distances
        self._threads = threads
        self._neighbours: Indices = np.zeros((len(distances), 0), np.int32)

    @classmethod
    def from_vectors(cls, vectors: FloatArray, threads: int = 1) -> NeighbourGraph:
        """Return the graph of the angles between `[species, feature]` vectors."""
        return cls(compute_angles(vectors, threads), threads)

    def find_neighbours(self, k: int) -> Indices:
        """Return each species' `k` nearest others as `[species, k]`, nearest first. Ties go to the lower index."""
        species_count = len(self.distances)
        cached_count = min(max(2 * k, _MIN_CACHED_NEIGHBOURS), species_count - 1)

        def rank_neighbours(species: int) -> Indices:
            row = self.distances[species]
            radius = np.partition(row, cached_count)[cached_count]
            candidates = np.flatnonzero(row <= radius)
            candidates = candidates[candidates != species]
            return candidates[np.argsort(row[candidates], kind="stable")[:cached_count]]

        if k > self._neighbours.shape[1]:
            rows = map_in_threads(rank_neighbours, range(species_count), self._threads)
            self._neighbours = np.array(list(rows), np.int32)
        return self._neighbours[:, :k]

    def build_adjacency(self, k: int) -> csr_array:
        """Return the graph for `k` as a symmetric sparse matrix of edge lengths."""
        neighbours = self.find_neighbours(k)
        # A length of zero would mean that there is no edge.
        lengths = np.maximum(np.take_along_axis(self.distances, neighbours, 1), _EPSILON).astype(np.float64)
        row_offsets = np.arange(0, neighbours.size + 1, k, dtype=np.int32)
        directed = csr_array((lengths.ravel(), neighbours.ravel().copy(), row_offsets), shape=self.distances.shape)
        directed.sort_indices()
        return directed.maximum(directed.T)

    def find_min_k(self) -> int:
        """Return the minimum `k` for which the graph is connected."""

        def is_connected(k: int) -> bool:
            component_count, _ = connected_components(self.build_adjacency(k), directed=False)
            return component_count == 1

        upper_bound = 1
        while not is_connected(upper_bound):
            upper_bound = min(2 * upper_bound, len(self.distances) - 1)
        return bisect_left(range(upper_bound), True, lo=upper_bound // 2 + 1, key=is_connected)

    def select_k(self, requested_k: int | None) -> tuple[int, int]:
        """Return the `k` to use, and the minimum that connects the graph, which is also the default.

        Raises:
            InputError: `requested_k` leaves the graph disconnected, or exceeds the number of other species.
        """
        min_k = self.find_min_k()
        max_k = len(self.distances) - 1
        if requested_k is not None and not min_k <= requested_k <= max_k:
            raise InputError(
                f"{format_parameter('k', requested_k)} does not give one connected graph; "
                f"choose from {min_k} to {max_k}, or omit it"
            )
        return requested_k or min_k, min_k


def compute_geodesics(adjacency: csr_array, sources: Indices, targets: Indices) -> FloatArray:
    """Return the length of the shortest path from each source to each target, as `[source, target]`."""
    batches = np.array_split(sources, math.ceil(len(sources) / _SOURCES_PER_BATCH))
    tracked_batches = track_progress(batches, "Finding paths", len(batches))
    return np.concatenate([dijkstra(adjacency, indices=batch)[:, targets] for batch in tracked_batches])

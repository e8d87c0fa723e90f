"""Helpers for statistics over pairs of species."""

import numpy as np
from scipy.spatial.distance import squareform

from cladeweave.arrays import FloatArray, Indices

MAX_PAIRED_SPECIES = 3000


def subsample_species(species: int | Indices, seed: int, max_count: int = MAX_PAIRED_SPECIES) -> Indices:
    """Return all species or, if there are more than `max_count`, a random sample of them, in ascending order.

    Args:
        species: The indices to sample from, or their number.
        seed: The seed of the sample.
        max_count: The size of the sample.
    """
    return np.sort(np.random.default_rng(seed).permutation(species)[:max_count])


def select_submatrix(distances: FloatArray, species: Indices) -> FloatArray:
    """Return the rows and columns of `species`."""
    return distances[np.ix_(species, species)]


def condense_matrix(distances: FloatArray) -> FloatArray:
    """Return the upper triangle of a `[species, species]` matrix as `[pair]`."""
    return squareform(distances, checks=False)


def compute_pearson(first: FloatArray, second: FloatArray) -> float:
    """Return Pearson's correlation between two arrays of one shape, or zero if either is constant."""
    return float(standardise_values(first) @ standardise_values(second))


def standardise_values(values: FloatArray) -> FloatArray:
    """Return `values` as a vector with a mean of zero and a norm of one."""
    centred = values.ravel() - values.mean(dtype=np.float64)
    return centred / (np.linalg.norm(centred) or 1)

"""Converts GTR models to the form that the likelihood kernels use."""

from collections.abc import Sequence

import numpy as np

from cladeweave.arrays import FloatArray
from cladeweave.core.reference import SubstitutionModel
from cladeweave.kernels.substitution import BASE_COUNT, MATRIX_CELL_COUNT, PackedModels


def compute_rate_matrix(exchangeabilities: FloatArray, frequencies: FloatArray) -> FloatArray:
    """Return the GTR rate matrix `[from base, to base]`, scaled to one substitution per unit of branch length.

    Args:
        exchangeabilities: `[base, base]`, symmetric. The diagonal is ignored.
        frequencies: `[base]`, the equilibrium frequencies.
    """
    rate_matrix = exchangeabilities * frequencies
    np.fill_diagonal(rate_matrix, 0)
    np.fill_diagonal(rate_matrix, -rate_matrix.sum(axis=1))
    mean_rate = -(frequencies @ np.diag(rate_matrix))
    return rate_matrix / mean_rate


def pack_models(models: Sequence[SubstitutionModel]) -> PackedModels:
    """Return `models`, one per marker, with the spectral decompositions of their rate matrices."""
    eigenvalues = []
    projectors = []
    rate_matrices = []
    for model in models:
        rate_matrix = compute_rate_matrix(model.exchangeabilities, model.frequencies)
        model_eigenvalues, model_projectors = _decompose_rate_matrix(rate_matrix, model.frequencies)
        eigenvalues.append(model_eigenvalues)
        projectors.append(model_projectors)
        rate_matrices.append(np.outer(rate_matrix, model.class_rates))
    return PackedModels(
        class_rates=np.array([model.class_rates for model in models], np.float32),
        eigenvalues=np.array(eigenvalues, np.float32),
        projectors=np.array(projectors, np.float32),
        rate_matrices=np.array(rate_matrices, np.float32),
        frequencies=np.array([model.frequencies for model in models], np.float32),
    )


def _decompose_rate_matrix(rate_matrix: FloatArray, frequencies: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the three non-zero eigenvalues of a reversible `rate_matrix`, and their projectors as `[3, cell]`."""
    sqrt_frequencies = np.sqrt(frequencies)
    symmetric_matrix = sqrt_frequencies[:, None] * rate_matrix / sqrt_frequencies
    eigenvalues, eigenvectors = np.linalg.eigh(symmetric_matrix)
    right_vectors = eigenvectors / sqrt_frequencies[:, None]
    left_vectors = eigenvectors * sqrt_frequencies[:, None]
    projectors = np.einsum("ik,jk->kij", right_vectors, left_vectors).reshape(BASE_COUNT, MATRIX_CELL_COUNT)
    # The eigenvalues are in ascending order, so the last is the zero.
    return eigenvalues[:-1], projectors[:-1]

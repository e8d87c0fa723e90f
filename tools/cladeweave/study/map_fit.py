"""Learns the linear map under which the angles between species follow their distances in the tree."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from cladeweave.arrays import FloatArray, Indices
from cladeweave.core.linear_map import LinearMap
from cladeweave.study.geodesics import compute_angles
from cladeweave.study.pairs import condense_matrix, select_submatrix, subsample_species

_MAX_COMPONENT_COUNT = 1024
_MAX_BASIS_SPECIES = 3000
_MIN_RELATIVE_EIGENVALUE = 1e-6
_PROJECTION_ROW_COUNT = 2048

_RECONSTRUCTION_WEIGHT = 0.02  # relative to the distance loss; each loss is a fraction of its variance
_BATCH_SIZE = 96
_LEARNING_RATE = 0.15
_MOMENTUM = 0.9
_SECOND_MOMENT_STEPS = 20  # the span of the moving average of the squared gradient
_PRECONDITIONER_DAMPING = 3.0
_INITIAL_OFFSET = 0.1
_MAX_SCALE_SPECIES = 500  # enough to estimate the standard deviation of the tree distances
_MAX_COSINE = 1 - 1e-6  # the arccosine has an infinite slope at 1
_RIDGE = 1e-7
_EPSILON = 1e-12


@dataclass(frozen=True)
class PrincipalBasis:
    """The principal components of the training species, in which an optimisation step is cheap.

    Attributes:
        mean: The mean embedding, as `[feature]`.
        axes: The principal axes, as `[feature, component]`.
        scale: The square root of the total variance.
        coordinates: All species, including held-out ones, as `[species, component]` in units of `scale`.
    """

    mean: FloatArray
    axes: FloatArray
    scale: float
    coordinates: FloatArray


@dataclass(frozen=True)
class BasisMap:
    """An affine map from the coordinates of a `PrincipalBasis` to the subspace.

    Attributes:
        weights: The linear part, as `[component, dimension]`.
        offset: The translation, as `[dimension]`.
    """

    weights: FloatArray
    offset: FloatArray

    def project(self, coordinates: FloatArray) -> FloatArray:
        """Return `[species, component]` coordinates as `[species, dimension]`."""
        return coordinates @ self.weights + self.offset


def fit_basis(vectors: FloatArray, training_species: Indices) -> PrincipalBasis:
    """Return the principal components of the rows `training_species` of `[species, feature]` vectors."""
    sample = vectors[subsample_species(training_species, 0, _MAX_BASIS_SPECIES)].astype(np.float64)
    mean = sample.mean(0)
    sample -= mean
    scale = float(np.sqrt((sample**2).sum() / len(sample))) or 1.0
    axes = _compute_principal_axes((sample / scale).astype(np.float32))
    blocks = np.array_split(vectors, math.ceil(len(vectors) / _PROJECTION_ROW_COUNT))
    coordinates = np.concatenate([((block - mean) / scale).astype(np.float32) @ axes for block in blocks])
    return PrincipalBasis(mean=mean, axes=axes, scale=scale, coordinates=coordinates)


def _compute_principal_axes(centred: FloatArray) -> FloatArray:
    """Decompose the smaller of the Gram matrix and the scatter matrix."""
    is_wide = len(centred) < centred.shape[1]
    eigenvalues, eigenvectors = eigh(centred @ centred.T if is_wide else centred.T @ centred, driver="evd")
    numerical_rank = (eigenvalues > _MIN_RELATIVE_EIGENVALUE * eigenvalues.max()).sum()
    components = np.argsort(-eigenvalues)[: min(_MAX_COMPONENT_COUNT, max(1, numerical_rank))]
    if is_wide:
        return centred.T @ eigenvectors[:, components] / np.sqrt(np.maximum(eigenvalues[components], 1e-30))
    return eigenvectors[:, components]


def compute_distance_loss(points: FloatArray, targets: FloatArray) -> tuple[float, FloatArray]:
    """Return the mean squared error of beta times the angles, at the optimal beta, and its gradient in `points`.

    Args:
        points: The species in the subspace, as `[species, dimension]`.
        targets: Their tree distances, as `[species, species]`.
    """
    norms = np.sqrt((points * points).sum(1, keepdims=True)) + _EPSILON
    unit_vectors = points / norms
    cosines = np.clip(unit_vectors @ unit_vectors.T, -_MAX_COSINE, _MAX_COSINE)
    angles = np.arccos(cosines)
    np.fill_diagonal(angles, 0)
    beta = np.vdot(angles, targets) / np.vdot(angles, angles)
    errors = beta * angles - targets
    unit_gradient = (errors / np.sqrt(1 - cosines * cosines)) @ unit_vectors * (-4 * beta / errors.size)
    radial_gradient = unit_vectors * (unit_gradient * unit_vectors).sum(1, keepdims=True)
    return float(np.vdot(errors, errors) / errors.size), (unit_gradient - radial_gradient) / norms


def compute_reconstruction_loss(weights: FloatArray, variances: FloatArray) -> tuple[float, FloatArray]:
    """Return the variance that the pseudoinverse of `weights` does not recover, and its gradient in `weights`.

    Args:
        weights: The map, as `[component, dimension]`.
        variances: The variance of each component.
    """
    gram = weights.T @ weights
    dual_basis = weights @ np.linalg.inv(gram + _RIDGE * gram.trace() * np.eye(len(gram), dtype=gram.dtype))
    weighted_dual = variances[:, None] * dual_basis
    loss = float(variances.sum() - np.vdot(weighted_dual, weights))
    return loss, -2 * (weighted_dual - dual_basis @ (weights.T @ weighted_dual))


def fit_map(
    basis: PrincipalBasis,
    training_species: Indices,
    tree_distances: FloatArray,
    *,
    dimensions: int,
    step_count: int,
    seed: int,
) -> BasisMap:
    """Minimise the distance and reconstruction losses by stochastic gradient descent.

    Args:
        basis: The coordinates of all species.
        training_species: The only species whose coordinates and distances are read.
        tree_distances: The distances between all species, as `[species, species]`.
        dimensions: The number of dimensions of the subspace.
        step_count: The number of optimisation steps.
        seed: The seed of the batches.
    """
    rng = np.random.default_rng(seed)
    variances = basis.coordinates[training_species].var(0)
    # This equalises the strong components. The weak ones are mostly noise, so they stay slow to learn.
    preconditioner = ((variances + _PRECONDITIONER_DAMPING * variances.mean() + _EPSILON) ** -0.5)[:, None]
    weights = (np.eye(len(variances), dimensions) * preconditioner / np.sqrt(dimensions)).astype(np.float32)
    offset = np.zeros(dimensions, np.float32)
    offset[-1] = _INITIAL_OFFSET
    scale_species = subsample_species(training_species, seed, _MAX_SCALE_SPECIES)
    distance_std = np.float32(condense_matrix(select_submatrix(tree_distances, scale_species)).std() or 1)

    weight_velocity = np.zeros_like(weights)
    offset_velocity = np.zeros_like(offset)
    second_moment = 0.0
    for step in range(step_count):
        batch = np.sort(rng.choice(training_species, min(_BATCH_SIZE, len(training_species)), replace=False))
        coordinates = basis.coordinates[batch]
        targets = select_submatrix(tree_distances, batch).astype(np.float32) / distance_std
        _, point_gradient = compute_distance_loss(coordinates @ weights + offset, targets)
        _, reconstruction_gradient = compute_reconstruction_loss(weights, variances)
        gradient = preconditioner * (coordinates.T @ point_gradient + _RECONSTRUCTION_WEIGHT * reconstruction_gradient)
        weight_velocity += (1 - _MOMENTUM) * (gradient - weight_velocity)
        offset_velocity += (1 - _MOMENTUM) * (point_gradient.sum(0) - offset_velocity)
        # Adam with one second moment for all weights, because one per weight would amplify the noise.
        second_moment += (float(np.vdot(gradient, gradient)) - second_moment) / min(step + 1, _SECOND_MOMENT_STEPS)
        step_size = _LEARNING_RATE * (1 - step / step_count) / (second_moment**0.5 + _EPSILON)
        weights -= step_size * preconditioner * weight_velocity
        offset -= step_size * offset_velocity
    return BasisMap(weights, offset)


def fit_beta(angles: FloatArray, tree_distances: FloatArray) -> np.floating:
    """Return the least-squares slope of `tree_distances` on `angles`, through the origin."""
    return np.vdot(angles, tree_distances) / (np.vdot(angles, angles) or 1)


def create_linear_map(
    basis: PrincipalBasis, basis_map: BasisMap, species: Indices, tree_distances: FloatArray
) -> LinearMap:
    """Compose `basis` and `basis_map` into a map of embeddings, with beta fitted on the pairs of `species`."""
    weights = (basis.axes.astype(np.float64) @ basis_map.weights).T / basis.scale
    origin = basis.mean - np.linalg.pinv(weights) @ basis_map.offset
    angles = compute_angles(basis_map.project(basis.coordinates[species]))
    beta = fit_beta(angles, select_submatrix(tree_distances, species))
    return LinearMap(weights=weights, origin=origin, beta=float(beta))


def compute_variance_explained(linear_map: LinearMap, vectors: FloatArray) -> float:
    """Return the fraction of the variance of `vectors` that can be reconstructed from their projection."""
    centred = vectors - vectors.mean(0, dtype=np.float64)
    orthonormal_axes, _ = np.linalg.qr(linear_map.weights.T)
    projected = centred @ orthonormal_axes
    return float(np.vdot(projected, projected) / (np.vdot(centred, centred) or 1))

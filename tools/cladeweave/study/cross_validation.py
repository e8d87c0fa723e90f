"""Selects a subspace's dimension, and scores it on species that it was not trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cladeweave.arrays import BoolMask, FloatArray, Indices, IntArray
from cladeweave.study.geodesics import compute_angles
from cladeweave.study.holdouts import assign_folds
from cladeweave.study.map_fit import fit_basis, fit_beta, fit_map
from cladeweave.study.pairs import compute_pearson, condense_matrix, select_submatrix, subsample_species
from cladeweave.study.scores import SubspaceScores, round_score

SWEEP_DIMENSIONS = (2, 3, 4, 6, 8, 10, 12, 16, 24, 32)
_STEP_COUNTS = (100, 200, 400, 800, 1600)
_MIN_STEP_LIMIT = 200
_MAX_STEPS_PER_SPECIES = 3
_STEP_SEARCH_DIMENSIONS = 10
# How far Pearson's correlation may fall below that of the best setting.
_DIMENSION_TOLERANCE = 0.02
_STEP_TOLERANCE = 0.01
_MAX_SCORED_SPECIES = 1500  # on each side of a split


@dataclass(frozen=True, kw_only=True)
class FoldFit:
    """A map that was fitted without one fold, and its scores on that fold.

    Attributes:
        held_out_species: The species of the fold, in random order.
        sweep: The scores of each candidate dimension, on a split of the training species alone. It is empty if
            there was only one candidate.
        dimensions: The selected number of dimensions.
        step_count: The selected number of optimisation steps.
        scores: The scores of the map.
        predicted_distances: The predicted tree distances between `scored_species`.
    """

    held_out_species: Indices
    sweep: dict[int, SubspaceScores]
    dimensions: int
    step_count: int
    scores: SubspaceScores
    predicted_distances: FloatArray

    @property
    def scored_species(self) -> Indices:
        """The held-out species on which the map was scored."""
        return self.held_out_species[: len(self.predicted_distances)]


def fit_fold(
    vectors: FloatArray,
    tree_distances: FloatArray,
    clade_ids: IntArray,
    is_held_out: BoolMask,
    candidate_dimensions: Sequence[int],
    seed: int,
) -> FoldFit:
    """Fit and score a map. Neither the map nor any of its settings depends on a held-out species.

    Args:
        vectors: The embeddings, as `[species, feature]`.
        tree_distances: The distances in the tree, as `[species, species]`.
        clade_ids: Each species' clade. The validation split keeps a clade together.
        is_held_out: The species on which the map is scored.
        candidate_dimensions: The dimensions to select from.
        seed: The seed of the validation split and of the fits.
    """
    rng = np.random.default_rng(seed)
    training_species = np.flatnonzero(~is_held_out)
    basis = fit_basis(vectors, training_species)
    inner_folds = assign_folds(clade_ids[training_species], rng)
    inner_species = training_species[inner_folds > 0]
    validation_species = rng.permutation(training_species[inner_folds == 0])

    def fit_points(species: Indices, dimensions: int, step_count: int) -> FloatArray:
        basis_map = fit_map(basis, species, tree_distances, dimensions=dimensions, step_count=step_count, seed=seed)
        return basis_map.project(basis.coordinates)

    def validate_settings(dimensions: int, step_count: int) -> SubspaceScores:
        points = fit_points(inner_species, dimensions, step_count)
        scores, _ = _score_points(points, inner_species, validation_species, tree_distances)
        return scores

    # Too many steps overfit the training species, and the held-out ones then score worse.
    trial_dimensions = min(candidate_dimensions, key=lambda candidate: abs(candidate - _STEP_SEARCH_DIMENSIONS))
    step_limit = max(_MIN_STEP_LIMIT, _MAX_STEPS_PER_SPECIES * len(training_species))
    step_sweep = {count: validate_settings(trial_dimensions, count) for count in _STEP_COUNTS if count <= step_limit}
    step_count = _find_elbow(step_sweep, _STEP_TOLERANCE)

    sweep = {}
    dimensions = candidate_dimensions[0]
    if len(candidate_dimensions) > 1:
        sweep = {candidate: validate_settings(candidate, step_count) for candidate in candidate_dimensions}
        dimensions = _find_elbow(sweep, _DIMENSION_TOLERANCE)

    held_out_species = rng.permutation(np.flatnonzero(is_held_out))
    points = fit_points(training_species, dimensions, step_count)
    scores, predicted_distances = _score_points(points, training_species, held_out_species, tree_distances)
    return FoldFit(
        held_out_species=held_out_species,
        sweep=sweep,
        dimensions=dimensions,
        step_count=step_count,
        scores=scores,
        predicted_distances=predicted_distances,
    )


def _score_points(
    points: FloatArray, training_species: Indices, held_out_species: Indices, tree_distances: FloatArray
) -> tuple[SubspaceScores, FloatArray]:
    """Return the scores, and the predicted distances between the first of `held_out_species`."""
    training_species = subsample_species(training_species, 0, _MAX_SCORED_SPECIES)
    scored_species = np.concatenate([training_species, held_out_species[:_MAX_SCORED_SPECIES]])
    angles = compute_angles(points[scored_species])
    targets = select_submatrix(tree_distances, scored_species)
    training = slice(None, len(training_species))
    held_out = slice(len(training_species), None)

    def correlate_within(block: slice) -> float:
        return compute_pearson(condense_matrix(angles[block, block]), condense_matrix(targets[block, block]))

    scores = SubspaceScores(
        train_pearson=round_score(correlate_within(training)),
        heldout_pearson=round_score(correlate_within(held_out)),
        mixed_pearson=round_score(compute_pearson(angles[training, held_out], targets[training, held_out])),
    )
    beta = fit_beta(angles[training, training], targets[training, training])
    return scores, beta * angles[held_out, held_out]


def _find_elbow(sweep: Mapping[int, SubspaceScores], tolerance: float) -> int:
    """Return the smallest setting that is within `tolerance` of the best, on pairs with one validation species."""
    best_pearson = max(scores.mixed_pearson for scores in sweep.values())
    return min(setting for setting, scores in sweep.items() if scores.mixed_pearson >= best_pearson - tolerance)

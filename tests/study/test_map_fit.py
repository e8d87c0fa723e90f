import numpy as np
import pytest

from cladeweave.core.patristic import compute_patristic_distances
from cladeweave.simulation.trees import simulate_yule_tree
from cladeweave.study import map_fit
from cladeweave.study.cross_validation import SWEEP_DIMENSIONS, fit_fold
from cladeweave.study.geodesics import compute_angles
from cladeweave.study.holdouts import create_holdout_masks, find_small_clades
from simulated_embeddings import simulate_embeddings


def test_gradients_match_finite_differences(rng):
    targets = compute_angles(rng.normal(size=(9, 3)))
    variances = rng.random(9)
    for compute_loss, data in (
        (map_fit.compute_distance_loss, targets),
        (map_fit.compute_reconstruction_loss, variances),
    ):
        point = rng.normal(size=(9, 4))
        step = 1e-6 * rng.normal(size=(9, 4))
        expected = (compute_loss(point + step, data)[0] - compute_loss(point - step, data)[0]) / 2
        _, gradient = compute_loss(point, data)
        assert np.vdot(gradient, step) == pytest.approx(expected, rel=1e-4)


def test_linear_map_matches_fit_and_explained_variance(rng):
    vectors = 3 + rng.normal(size=(40, 60))
    species = np.arange(40)
    tree_distances = 2 * compute_angles(vectors[:, :3] - 3)
    basis = map_fit.fit_basis(vectors, species)
    basis_map = map_fit.fit_map(basis, species, tree_distances, dimensions=3, step_count=800, seed=0)
    linear_map = map_fit.create_linear_map(basis, basis_map, species, tree_distances)
    points = linear_map.project(vectors)
    np.testing.assert_allclose(points, basis_map.project(basis.coordinates), atol=1e-4)
    assert abs(linear_map.beta * compute_angles(points) - tree_distances).mean() < 0.1

    reconstruction = points @ np.linalg.pinv(linear_map.weights).T + linear_map.origin
    expected = 1 - ((vectors - reconstruction) ** 2).mean() / vectors.var(0).mean()
    assert map_fit.compute_variance_explained(linear_map, vectors) == pytest.approx(expected)


@pytest.mark.parametrize("true_dimensions", [3, 8])
def test_sweep_selects_true_dimensions(rng, true_dimensions):
    points = rng.normal(size=(500, true_dimensions))
    vectors = np.hstack([points, rng.normal(size=(500, 10))]) @ rng.normal(size=(true_dimensions + 10, 50))
    species = np.arange(500)
    actual = fit_fold(vectors, compute_angles(points), species, species < 100, SWEEP_DIMENSIONS[:7], seed=0)
    assert actual.dimensions == true_dimensions
    assert actual.scores.heldout_pearson > 0.97


def test_held_out_species_do_not_affect_fit(rng):
    tree = simulate_yule_tree(150, rng)
    vectors = simulate_embeddings(tree, 80, rng)
    tree_distances = compute_patristic_distances(tree, tree.tip_names)
    clade_ids = find_small_clades(tree, tree.tip_nodes)
    is_held_out = create_holdout_masks(clade_ids, seed=0)[0]

    def fit_current_data():
        return fit_fold(vectors, tree_distances, clade_ids, is_held_out, (2, 4, 8), seed=0)

    expected = fit_current_data()
    tree_distances[is_held_out] = 7
    tree_distances[:, is_held_out] = 7
    np.testing.assert_array_equal(fit_current_data().predicted_distances, expected.predicted_distances)
    vectors[is_held_out] = 100 * rng.normal(size=(is_held_out.sum(), 80))
    actual = fit_current_data()
    assert actual.sweep == expected.sweep
    assert actual.scores.train_pearson == expected.scores.train_pearson


def test_folds_are_balanced_and_keep_clades_together(rng):
    tree = simulate_yule_tree(3000, rng)
    tip_nodes = rng.permutation(tree.tip_nodes)[:2000]
    clade_ids = find_small_clades(tree, tip_nodes)
    masks = create_holdout_masks(clade_ids, seed=0)
    assert (np.sum(masks, 0) == 1).all()
    for mask in masks:
        clade_roots = np.unique(clade_ids[mask])
        assert 0.18 < mask.mean() < 0.22
        assert 14 <= len(clade_roots) <= 30
        for root in clade_roots:
            assert mask[(root <= tip_nodes) & (tip_nodes < tree.clade_ends[root])].all()

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness

from cladeweave.simulation.trees import simulate_yule_tree
from cladeweave.study.geodesics import NeighbourGraph
from cladeweave.study.layout import compute_umap_layout
from simulated_embeddings import simulate_brownian_motion


def compute_layout(vectors, neighbour_count=15, min_distance=0.1, seed=0):
    return compute_umap_layout(NeighbourGraph.from_vectors(vectors), neighbour_count, min_distance, seed)


def test_layout_preserves_angular_neighbours(rng):
    directions = simulate_brownian_motion(simulate_yule_tree(300, rng), 30, rng)
    vectors = directions * rng.lognormal(0, 2, (300, 1))  # lengths that would mislead a Euclidean metric
    angles = NeighbourGraph.from_vectors(vectors).distances
    actual = trustworthiness(angles, compute_layout(vectors), metric="precomputed")
    baseline = trustworthiness(angles, PCA(2).fit_transform(directions), metric="precomputed")
    assert baseline < 0.97 < actual


def test_layout_depends_only_on_seed_and_options(rng):
    vectors = rng.normal(size=(40, 5))
    expected = compute_layout(vectors)
    np.testing.assert_array_equal(compute_layout(vectors), expected)
    for options in ({"seed": 2**40}, {"neighbour_count": 5}, {"min_distance": 1}):
        assert not np.allclose(compute_layout(vectors, **options), expected), options


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", ["few species", "duplicates", "identical", "one feature", "disconnected", "obtuse"])
def test_degenerate_input_has_finite_reproducible_layout(rng, case):
    vectors, neighbour_count = {
        "few species": (rng.normal(size=(8, 3)), 1000),
        "duplicates": (np.repeat(rng.normal(size=(4, 3)), 2, axis=0), 15),
        "identical": (np.ones((10, 3)), 15),
        "one feature": (rng.normal(size=(12, 1)), 3),
        "disconnected": (np.repeat(rng.normal(size=(8, 5)), 6, axis=0) + rng.normal(0, 1e-3, (48, 5)), 3),
        "obtuse": (np.vstack([[-1, -1, -1], 1 + rng.normal(0, 0.01, (11, 3))]), 5),
    }[case]
    actual = compute_layout(vectors, neighbour_count)
    assert actual.shape == (len(vectors), 2)
    assert np.isfinite(actual).all()
    np.testing.assert_array_equal(compute_layout(vectors, neighbour_count), actual)

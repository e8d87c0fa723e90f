import networkx as nx
import numpy as np
import pytest

from cladeweave.errors import InputError
from cladeweave.study.geodesics import NeighbourGraph, compute_angles, compute_geodesics
from cladeweave.study.pairs import condense_matrix


def build_networkx_graph(distances, k):
    graph = nx.empty_graph(len(distances))
    for node, row in enumerate(distances):
        neighbours = [other for other in np.argsort(row, kind="stable").tolist() if other != node][:k]
        graph.add_weighted_edges_from((node, neighbour, row[neighbour]) for neighbour in neighbours)
    return graph


@pytest.mark.parametrize("seed", range(12))
def test_geodesics_and_min_k_match_networkx(seed):
    rng = np.random.default_rng(seed)
    cluster_centres = np.repeat(rng.normal(size=(3, 6)), 2 + seed, axis=0)
    vectors = cluster_centres + rng.normal(0, 0.1, cluster_centres.shape)
    vectors[1] = vectors[0]
    graph = NeighbourGraph.from_vectors(vectors)
    min_k = graph.find_min_k()
    expected_k = next(k for k in range(1, len(vectors)) if nx.is_connected(build_networkx_graph(graph.distances, k)))
    assert min_k == expected_k

    all_species = np.arange(len(vectors))
    actual = compute_geodesics(graph.build_adjacency(min_k), all_species, all_species)
    expected = nx.floyd_warshall_numpy(build_networkx_graph(graph.distances, min_k))
    np.testing.assert_allclose(actual, expected, atol=1e-12)
    with pytest.raises(InputError, match=f"`k={min_k - 1}` does not give one connected graph"):
        graph.select_k(min_k - 1)


def test_min_k_of_chain_is_one():
    positions = np.array([0.0, 1, 3, 7])
    assert NeighbourGraph(abs(positions[:, None] - positions)).find_min_k() == 1


def test_angles_of_known_vectors():
    actual = compute_angles(np.array([[2, 0], [1, 1], [-3, 0]]))[0]
    np.testing.assert_allclose(actual, [0, np.pi / 4, np.pi])


def test_small_angles_are_accurate_across_blocks(rng):
    vectors = 1000 + rng.normal(size=(1100, 20))
    unit_vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    expected = np.arccos(condense_matrix(unit_vectors @ unit_vectors.T))
    np.testing.assert_allclose(condense_matrix(compute_angles(vectors, threads=2)), expected, rtol=1e-6)

"""Compares cosine and geodesic distances with the distances in the tree."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import triu

from cladeweave.arrays import FloatArray, Indices
from cladeweave.errors import format_parameter
from cladeweave.study.agreement import sample_correlations, summarise_correlations
from cladeweave.study.analyses.results import DistanceScores, GeodesicResult, GraphEdges, NearestSpecies
from cladeweave.study.dataset import StudyDataset
from cladeweave.study.geodesics import NeighbourGraph, compute_geodesics
from cladeweave.study.outliers import compute_taxon_residuals
from cladeweave.study.pairs import compute_pearson, condense_matrix, select_submatrix, subsample_species
from cladeweave.study.scores import Agreement, round_score
from cladeweave.study.settings import AnalysisNotPossibleError, AnalysisSettings

_K_FACTORS = (1, 1.5, 2, 3, 5, 10)  # multiples of the minimum k
_PUBLISHED_K = 27
_MAX_EXTRA_K = 200
_MAX_SENSITIVITY_SOURCES = 400
_MAX_EXPORTED_EDGES = 500_000


class _ScoredDistances(NamedTuple):
    scores: DistanceScores
    cosine: FloatArray
    geodesic: FloatArray


def analyse_geodesic(dataset: StudyDataset, settings: AnalysisSettings) -> GeodesicResult:
    """Correlate both distances with the tree's, for the embeddings and for each control.

    Raises:
        AnalysisNotPossibleError: There is neither a tree nor a matrix of its distances.
        InputError: `settings.k` does not connect the graph.
    """
    if not dataset.has_tree_distances:
        raise AnalysisNotPossibleError(
            f"geodesics are compared with a tree; give {format_parameter('tree')} or {format_parameter('distances')}"
        )
    species = subsample_species(len(dataset.ids), settings.seed)
    tree_distances = select_submatrix(dataset.tree_distances.values, species)

    def measure_agreement(distances: FloatArray) -> Agreement:
        samples = sample_correlations(distances, tree_distances, settings.permutations, settings.seed, dataset.threads)
        return summarise_correlations([samples])

    def score_graph(graph: NeighbourGraph, requested_k: int | None) -> _ScoredDistances:
        k, min_k = graph.select_k(requested_k)
        cosine = 2 * np.sin(select_submatrix(graph.distances, species) / 2) ** 2  # 1 - cos, without cancellation
        geodesic = compute_geodesics(graph.build_adjacency(k), species, species)
        scores = DistanceScores(
            cosine=measure_agreement(cosine), geodesic=measure_agreement(geodesic), k=k, min_k=min_k
        )
        return _ScoredDistances(scores, cosine, geodesic)

    # The controls come first, so that two matrices of all angles are never in memory at once.
    controls = {
        name: score_graph(NeighbourGraph.from_vectors(vectors, dataset.threads), None).scores
        for name, vectors in dataset.controls.items()
    }
    scored = score_graph(dataset.graph, settings.k)
    return GeodesicResult(
        scores=scored.scores,
        controls=controls,
        taxon_residuals=compute_taxon_residuals(scored.geodesic, tree_distances, dataset.select_taxa(species)),
        pearson_by_k=_measure_sensitivity(dataset, species, scored.scores, settings.seed),
        paired_species=species,
        tree_distances=condense_matrix(tree_distances),
        cosine_distances=condense_matrix(scored.cosine),
        geodesic_distances=condense_matrix(scored.geodesic),
        nearest_by_embedding=_find_nearest_species(dataset.graph, dataset),
        nearest_in_tree=_find_nearest_species(NeighbourGraph(dataset.tree_distances.values), dataset),
        graph=_list_edges(dataset, scored.scores.k),
    )


def _measure_sensitivity(
    dataset: StudyDataset, species: Indices, scores: DistanceScores, seed: int
) -> dict[int, float]:
    """Return the geodesic correlation for several values of k, on the paths from a sample of `species`."""
    sources = subsample_species(species, seed, _MAX_SENSITIVITY_SOURCES)
    is_pair = sources[:, None] != species
    tree_distances = dataset.tree_distances.values[np.ix_(sources, species)][is_pair]
    max_k = min(scores.min_k + _MAX_EXTRA_K, len(dataset.ids) - 1)
    candidates = [_PUBLISHED_K, *(round(scores.min_k * factor) for factor in _K_FACTORS)]
    k_values = {scores.k, *(k for k in candidates if scores.min_k <= k <= max_k)}
    pearson_by_k = {}
    for k in sorted(k_values):
        geodesics = compute_geodesics(dataset.graph.build_adjacency(k), sources, species)
        pearson_by_k[k] = round_score(compute_pearson(geodesics[is_pair], tree_distances))
    return pearson_by_k


def _find_nearest_species(graph: NeighbourGraph, dataset: StudyDataset) -> NearestSpecies:
    nearest = graph.find_neighbours(1)[:, 0].copy()
    return NearestSpecies(nearest, dataset.tree_distances.values[np.arange(len(nearest)), nearest])


def _list_edges(dataset: StudyDataset, k: int) -> GraphEdges:
    k = min(k, _MAX_EXPORTED_EDGES // len(dataset.ids))
    edges = triu(dataset.graph.build_adjacency(k)).tocoo()
    return GraphEdges(
        k=k,
        first_species=edges.row,
        second_species=edges.col,
        angles=edges.data,
        tree_distances=dataset.tree_distances.values[edges.row, edges.col],
    )

"""Lays out the embeddings and, given a map, the subspace in two dimensions."""

from collections.abc import Mapping, Sequence

from cladeweave.arrays import FloatArray
from cladeweave.study.analyses.results import UmapResult
from cladeweave.study.dataset import StudyDataset
from cladeweave.study.geodesics import NeighbourGraph
from cladeweave.study.layout import compute_umap_layout
from cladeweave.study.settings import AnalysisNotPossibleError, AnalysisSettings

_MIN_SPECIES = 8
_PREFERRED_RANKS = ("class", "order", "family")


def analyse_umap(dataset: StudyDataset, settings: AnalysisSettings) -> UmapResult:
    """Compute the layouts with the same settings.

    Raises:
        AnalysisNotPossibleError: There are too few species.
    """
    if len(dataset.ids) < _MIN_SPECIES:
        raise AnalysisNotPossibleError(f"UMAP needs {_MIN_SPECIES} species; give more")

    def compute_layout(graph: NeighbourGraph) -> FloatArray:
        return compute_umap_layout(graph, settings.umap_neighbours, settings.umap_min_distance, settings.seed)

    coordinates = dataset.project_embeddings()  # first, because it checks the map
    layout = compute_layout(dataset.graph)
    subspace_layout = None
    if coordinates is not None:
        dataset.release_graph()  # so that two matrices of all angles are never in memory at once
        subspace_layout = compute_layout(NeighbourGraph.from_vectors(coordinates, dataset.threads))
    return UmapResult(layout=layout, subspace_layout=subspace_layout, coloured_ranks=_select_ranks(dataset.taxa))


def _select_ranks(taxa: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the preferred ranks that exist, or else the highest ranks that have more than one taxon."""
    preferred_ranks = [rank for rank in _PREFERRED_RANKS if rank in taxa]
    varying_ranks = [rank for rank, names in taxa.items() if len(set(names)) > 1]
    return preferred_ranks or varying_ranks[: len(_PREFERRED_RANKS)]

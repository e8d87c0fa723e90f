"""The settings of a study, and the names of its analyses."""

from dataclasses import dataclass
from typing import Literal, get_args

from cladeweave.errors import InputError

AnalysisName = Literal["layers", "geodesic", "subspace", "umap", "composition"]

# In the order in which they run: `layers` selects the layer for the others, and `subspace` learns their map.
ANALYSIS_NAMES: tuple[AnalysisName, ...] = get_args(AnalysisName)


class AnalysisNotPossibleError(InputError):
    """The inputs do not allow an analysis. This is an error if it was requested by name; a full study skips it."""


@dataclass(frozen=True, kw_only=True)
class AnalysisSettings:
    """The settings of all analyses.

    Attributes:
        k: The number of neighbours in the graph. By default it is the minimum that connects the graph.
        permutations: The number of permutations of the tree's tips from which p-values are computed.
        dimensions: The number of dimensions of the subspace. By default it is the elbow of a sweep.
        umap_neighbours: UMAP's `n_neighbors`.
        umap_min_distance: UMAP's `min_dist`.
        seed: The seed of every random draw.
    """

    k: int | None = None
    permutations: int = 199
    dimensions: int | None = None
    umap_neighbours: int = 15
    umap_min_distance: float = 0.1
    seed: int = 0


@dataclass(frozen=True, kw_only=True)
class WindowSettings:
    """How windows are sampled from a genome.

    Attributes:
        window: The length of a window, in bases.
        coverage: The fraction of each genome that its windows cover.
        seed: The seed of the sampling.
    """

    window: int = 4000
    coverage: float = 0.05
    seed: int = 0

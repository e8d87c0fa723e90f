"""The result of each analysis. A species index refers to `StudyResult.ids`."""

from dataclasses import dataclass, field

from cladeweave.arrays import FloatArray, Indices
from cladeweave.core.linear_map import LinearMap
from cladeweave.study.scores import Agreement, ProbeScore, SubspaceScores, TaxonResidual


@dataclass(frozen=True, eq=False, kw_only=True)
class LayersResult:
    """How well linear probes predict the taxa from each layer.

    Attributes:
        best_layer: The layer with the highest mean accuracy. It is None for embeddings that have no layer number.
        scores_by_layer: The score of each rank, by layer.
        baseline_scores: The score of each rank for the 4-mer baseline, if the genomes' windows were given.
        species_count: The number of species that were used, which is at most 3,000.
    """

    best_layer: int | None
    scores_by_layer: dict[int | None, list[ProbeScore]] = field(repr=False)
    baseline_scores: list[ProbeScore] | None = field(repr=False)
    species_count: int


@dataclass(frozen=True, kw_only=True)
class DistanceScores:
    """How well two distances between one set of vectors follow the tree.

    Attributes:
        cosine: For one minus the cosine similarity.
        geodesic: For the shortest path through the graph of nearest neighbours.
        k: The number of neighbours in that graph.
        min_k: The minimum number that connects the graph.
    """

    cosine: Agreement
    geodesic: Agreement
    k: int
    min_k: int


@dataclass(frozen=True, eq=False)
class NearestSpecies:
    """Each species' nearest other species.

    Attributes:
        species: Its index, as `[species]`.
        distances: The distance to it in the tree, as `[species]`.
    """

    species: Indices
    distances: FloatArray


@dataclass(frozen=True, eq=False, kw_only=True)
class GraphEdges:
    """The graph of nearest neighbours. Each array has the shape `[edge]`.

    Attributes:
        k: The number of neighbours. It is lower than the analysis's if that graph is too large for any viewer.
        first_species: One end of each edge.
        second_species: Its other end.
        angles: The angle between their embeddings, in radians.
        tree_distances: Their distance in the tree.
    """

    k: int
    first_species: Indices
    second_species: Indices
    angles: FloatArray
    tree_distances: FloatArray


@dataclass(frozen=True, eq=False, kw_only=True)
class GeodesicResult:
    """How well cosine and geodesic distances follow the tree.

    Attributes:
        scores: The correlations for the model's embeddings.
        controls: The same for "kmer" and "random_weights", if those were given.
        pearson_by_k: The geodesic correlation for several numbers of neighbours.
        taxon_residuals: The taxa, starting with the one that has the greatest excess of outlying pairs.
        paired_species: The species whose pairs were scored: all of them, or a random 3,000.
        tree_distances: The tree distance of each such pair, in the order of `scipy.spatial.distance.pdist`.
        cosine_distances: The cosine distance of each pair.
        geodesic_distances: The geodesic distance of each pair, in radians.
        nearest_by_embedding: Each species' nearest other by angle.
        nearest_in_tree: Each species' nearest other in the tree.
        graph: The graph of nearest neighbours.
    """

    scores: DistanceScores
    controls: dict[str, DistanceScores] = field(repr=False)
    pearson_by_k: dict[int, float]
    taxon_residuals: list[TaxonResidual] = field(repr=False)
    paired_species: Indices = field(repr=False)
    tree_distances: FloatArray = field(repr=False)
    cosine_distances: FloatArray = field(repr=False)
    geodesic_distances: FloatArray = field(repr=False)
    nearest_by_embedding: NearestSpecies = field(repr=False)
    nearest_in_tree: NearestSpecies = field(repr=False)
    graph: GraphEdges = field(repr=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class FoldSummary:
    """One fold of the cross-validation of a subspace.

    Attributes:
        held_out_species: The species that the fold's map was not trained on.
        clade_count: The number of small clades that they belong to.
        dimensions: The number of dimensions that the fold selected.
        scores: The scores of the fold's map.
    """

    held_out_species: Indices = field(repr=False)
    clade_count: int
    dimensions: int
    scores: SubspaceScores


@dataclass(frozen=True, kw_only=True)
class CrossValidationScores(SubspaceScores):
    """The mean scores over all folds.

    Attributes:
        heldout_interval: The 95% bootstrap interval of `heldout_pearson`.
        p_value: The p-value of `heldout_pearson` in a Mantel test.
    """

    heldout_interval: tuple[float, float]
    p_value: float


@dataclass(frozen=True, eq=False, kw_only=True)
class SubspaceResult:
    """A linear subspace in which angles follow the tree, and its scores on held-out clades.

    Attributes:
        linear_map: The map, which was trained on all species.
        coordinates: The species in the subspace, as `[species, dimension]`.
        dimensions: The median of the folds' numbers of dimensions.
        step_count: The median of the folds' numbers of optimisation steps.
        variance_explained: The fraction of the embeddings' variance that the subspace holds.
        scores: The cross-validated scores.
        controls: The same for "shuffled_tree", and for "kmer" and "random_weights" if those were given.
        folds: The folds, each of which holds out entire clades.
        random_fold: A fold that holds out random species instead.
        sweep: The mean validation scores by number of dimensions. It is empty if that number was given.
        heldout_tree_distances: The tree distance of each pair of species that were held out together.
        heldout_predictions: The predicted distance of each such pair.
    """

    linear_map: LinearMap = field(repr=False)
    coordinates: FloatArray = field(repr=False)
    dimensions: int
    step_count: int
    variance_explained: float
    scores: CrossValidationScores
    controls: dict[str, CrossValidationScores] = field(repr=False)
    folds: list[FoldSummary] = field(repr=False)
    random_fold: FoldSummary = field(repr=False)
    sweep: dict[int, SubspaceScores] = field(repr=False)
    heldout_tree_distances: FloatArray = field(repr=False)
    heldout_predictions: FloatArray = field(repr=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class UmapResult:
    """UMAP layouts, as `[species, 2]`.

    Attributes:
        layout: The layout of the embeddings.
        subspace_layout: The layout of the subspace, if there is a map.
        coloured_ranks: The ranks by which the plots are coloured.
    """

    layout: FloatArray = field(repr=False)
    subspace_layout: FloatArray | None = field(repr=False)
    coloured_ranks: list[str]

    def get_layouts(self) -> dict[str, FloatArray]:
        """Return each layout, by the name of its plot and its columns."""
        if self.subspace_layout is None:
            return {"umap": self.layout}
        return {"umap": self.layout, "umap_subspace": self.subspace_layout}


@dataclass(frozen=True, kw_only=True)
class ComponentSummary:
    """How one principal component relates to composition.

    Attributes:
        name: "PC1", "PC2" and so on.
        variance_fraction: The fraction of the variance that it holds.
        gc_pearson: Its correlation with GC content.
        codon_pearsons: Its correlation with each codon's frequency. It is empty if few genomes have codons.
        prediction_pearson: Its correlation with its out-of-fold prediction from k-mers.
    """

    name: str
    variance_fraction: float
    gc_pearson: float
    codon_pearsons: dict[str, float] = field(repr=False)
    prediction_pearson: float


@dataclass(frozen=True, eq=False, kw_only=True)
class CompositionResult:
    """How much of the leading principal components is explained by GC content, codons and k-mers.

    Attributes:
        is_of_subspace: Whether the components are those of a subspace, rather than of the embeddings.
        components: The statistics of each component.
        prediction_pearson: The correlation of all components with their predictions from k-mers, by XGBoost.
        prediction_r2: The fraction of their variance that the predictions explain.
        species: The species that were used: all of them, or a random 3,000.
        codon_species_count: How many of them have codon frequencies.
        gc_content: The GC content of each of `species`.
        scores: Their coordinates, as `[species, component]`.
        predictions: The out-of-fold predictions of `scores`.
    """

    is_of_subspace: bool
    components: list[ComponentSummary] = field(repr=False)
    prediction_pearson: float
    prediction_r2: float
    species: Indices = field(repr=False)
    codon_species_count: int
    gc_content: FloatArray = field(repr=False)
    scores: FloatArray = field(repr=False)
    predictions: FloatArray = field(repr=False)

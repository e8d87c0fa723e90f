"""Job 3: comparing embeddings with a tree."""

from collections.abc import Iterable
from pathlib import Path

from cladeweave.api.inputs import (
    PathInput,
    TaxonomyInput,
    TreeInput,
    convert_taxonomy,
    convert_tree,
)
from cladeweave.api.study_inputs import (
    EmbeddingsInput,
    MatrixInput,
    PathsInput,
    convert_analysis_names,
    convert_analysis_settings,
    convert_embeddings,
    convert_linear_map,
    convert_matrix,
    convert_windows,
)
from cladeweave.api.validation import check_integer, resolve_threads
from cladeweave.core.linear_map import LinearMap
from cladeweave.core.matrix import LabelledMatrix
from cladeweave.errors import InputError, format_parameter
from cladeweave.io.matrices import write_matrix
from cladeweave.io.outputs import stage_directory
from cladeweave.runtime.extras import require_extra
from cladeweave.study import projection
from cladeweave.study.genomes import GenomeEmbeddings, GenomeTables
from cladeweave.study.inputs import StudyInputs
from cladeweave.study.results import StudyResult
from cladeweave.study.settings import AnalysisName, AnalysisSettings


def analyse_embeddings(
    embeddings: EmbeddingsInput,
    tree: TreeInput | None = None,
    *,
    taxonomy: TaxonomyInput | None = None,
    analyses: AnalysisName | Iterable[AnalysisName] | None = None,
    layer: int | None = None,
    distances: MatrixInput | None = None,
    windows: GenomeTables | PathsInput | None = None,
    random_embeddings: EmbeddingsInput | None = None,
    linear_map: LinearMap | PathInput | None = None,
    allow_unmatched: bool = False,
    k: int | None = None,
    permutations: int = 199,
    dimensions: int | None = None,
    umap_neighbours: int = 15,
    umap_min_distance: float = 0.1,
    seed: int = 0,
    threads: int | None = None,
) -> StudyResult:
    """Test whether embeddings follow a tree. This needs the `study` extra, and writes nothing.

    Args:
        embeddings: One vector per genome: the result of `embed_genomes`, `embed_sequences` or `load_embeddings`, a
            data frame with the ids as its index or its column "id", or the path of each shard.
        tree: A tree with branch lengths. "subspace" needs it, and "geodesic" needs it or `distances`.
        taxonomy: The lineages of the genomes or their tips. "layers" needs it. With it, a genome that is not a tip
            is matched to the tip of its species.
        analyses: One or more of "layers", "geodesic", "subspace", "umap" and "composition". By default, all that
            the inputs allow are run, and the result's `skipped` has the reason for each other one.
        layer: The layer to analyse, if the embeddings hold several. The default is the one that "layers" selects.
        distances: A square matrix of the tree's distances, instead of `tree`.
        windows: The genomes' composition, which "composition" and the 4-mer baseline need: the `tables` of
            `embed_genomes`, or directories that `cladeweave windows` wrote. By default, it comes with `embeddings`.
        random_embeddings: Embeddings by the same model with random weights, as a control.
        linear_map: The subspace for "umap" and "composition", if "subspace" does not run.
        allow_unmatched: Whether genomes that match no tip are omitted, instead of being an error.
        k: The number of neighbours in the graph. The default is the minimum that connects it.
        permutations: The number of permutations of the tree's tips from which p-values are computed.
        dimensions: The number of dimensions of the subspace, from 2 to 256. By default it is cross-validated.
        umap_neighbours: The number of neighbours that UMAP keeps close to each species, from 3 to 1,000.
        umap_min_distance: The minimum distance between points in UMAP's layout, from 0 to 1.
        seed: The seed of every random draw.
        threads: The number of threads; by default, all cores. The result does not depend on it.

    Returns:
        The result of each analysis. `to_dataframe(name)` returns its tables.

    Raises:
        InputError: An input is invalid, the names do not match, or the inputs do not allow one of `analyses`.
    """
    names = None if analyses is None else convert_analysis_names(analyses, "analyses")
    settings = convert_analysis_settings(
        AnalysisSettings(
            k=k,
            permutations=permutations,
            dimensions=dimensions,
            umap_neighbours=umap_neighbours,
            umap_min_distance=umap_min_distance,
            seed=seed,
        )
    )
    if layer is not None:
        check_integer("layer", layer, 0)
    if tree is not None and distances is not None:
        raise InputError(f"give either {format_parameter('tree')} or {format_parameter('distances')}, not both")
    threads = resolve_threads(threads)
    require_extra("study", "`analyse_embeddings`")
    from cladeweave.study.analysis import run_all_analyses, run_selected_analyses
    from cladeweave.study.dataset import StudyDataset

    if windows is None and isinstance(embeddings, GenomeEmbeddings):
        windows = embeddings.tables
    inputs = StudyInputs(
        embeddings=convert_embeddings(embeddings, "embeddings"),
        layer=layer,
        tree=None if tree is None else convert_tree(tree, "tree"),
        distances=None if distances is None else convert_matrix(distances, "distances", "distances"),
        taxonomy=None if taxonomy is None else convert_taxonomy(taxonomy, "taxonomy"),
        windows=None if windows is None else convert_windows(windows, "windows"),
        random_embeddings=(
            None if random_embeddings is None else convert_embeddings(random_embeddings, "random_embeddings")
        ),
        linear_map=None if linear_map is None else convert_linear_map(linear_map, "linear_map"),
        allow_unmatched=allow_unmatched,
    )
    dataset = StudyDataset(inputs, threads)
    return run_all_analyses(dataset, settings) if names is None else run_selected_analyses(dataset, settings, names)


def project_embeddings(embeddings: EmbeddingsInput, linear_map: LinearMap | PathInput) -> LabelledMatrix:
    """Project embeddings, such as those of new genomes, into a learned subspace.

    Args:
        embeddings: Embeddings in any form that `analyse_embeddings` accepts. Of several layers, the map's is used.
        linear_map: A study's `subspace.linear_map`, or the path of its `map.safetensors`.

    Returns:
        The coordinates, as `[id, dimension]`, sorted by id.

    Raises:
        InputError: The embeddings were not made like those on which the map was learned.
    """
    linear_map = convert_linear_map(linear_map, "linear_map")
    matrix = convert_embeddings(embeddings, "embeddings").load_matching_layer(linear_map.provenance)
    return projection.project_embeddings(linear_map, matrix, format_parameter("linear_map"))


def save_study(result: StudyResult, directory: PathInput) -> None:
    """Write what `cladeweave study` writes, except the embeddings: the metrics, tables, map, plots and report.

    Args:
        result: What `analyse_embeddings` returned.
        directory: A new or empty directory, or one that holds an earlier study.

    Raises:
        InputError: The directory holds something else.
    """
    from cladeweave.pipelines.study_outputs import DISTANCES_FILE_NAME, write_study_result

    with stage_directory(Path(directory), "study") as staged_directory:
        if result.tree_distances:
            write_matrix(result.tree_distances, "distances", staged_directory / DISTANCES_FILE_NAME)
        write_study_result(result, staged_directory)

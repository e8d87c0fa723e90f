"""Writes the files of a study, and joins those of separate analyses (the `gather` command)."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from cladeweave.errors import InputError
from cladeweave.io.graphml import write_graphml
from cladeweave.io.linear_map import write_linear_map
from cladeweave.io.outputs import format_json, stage_directory, write_text
from cladeweave.io.study_metrics import (
    METRICS_FILE_NAME,
    StudyMetrics,
    get_study_identity,
    merge_metrics,
    read_metrics,
)
from cladeweave.io.tables import write_table
from cladeweave.pipelines.genomes import write_genome_tables
from cladeweave.reports.study import write_study_page
from cladeweave.reports.study_metrics import format_metrics
from cladeweave.study.analyses.results import GraphEdges
from cladeweave.study.results import StudyResult
from cladeweave.study.settings import ANALYSIS_NAMES

DISTANCES_FILE_NAME = "distances.safetensors"
_ANGLE_DECIMALS = 8
_DISTANCE_DECIMALS = 6


def write_study_result(result: StudyResult, directory: Path) -> StudyMetrics:
    """Write the tables, graph, map, plots, metrics and page of `result` to `directory`, and return the metrics."""
    from cladeweave.reports.study_plots import write_study_plots  # `gather` does not need Matplotlib

    if result.genomes:
        write_genome_tables(result.genomes, directory)
    for name, table in result.get_tables().items():
        write_table(directory / f"{name}.tsv", table)
    if result.geodesic:
        _write_graph(result.geodesic.graph, result, directory / "graph.graphml")
    if result.subspace:
        write_linear_map(result.subspace.linear_map, directory / "map.safetensors")
    write_study_plots(result, directory)
    metrics = format_metrics(result)
    _write_summary(metrics, directory)
    return metrics


def _write_graph(graph: GraphEdges, result: StudyResult, path: Path) -> None:
    nodes = []
    for index, species_id in enumerate(result.ids):
        nodes.append((species_id, {rank: names[index] for rank, names in result.taxa.items()}))
    edge_rows = zip(
        graph.first_species.tolist(),
        graph.second_species.tolist(),
        graph.angles.round(_ANGLE_DECIMALS).tolist(),
        graph.tree_distances.astype(float).round(_DISTANCE_DECIMALS).tolist(),
        strict=True,
    )
    edges = (
        (result.ids[first], result.ids[second], {"angle": angle, "tree_distance": tree_distance})
        for first, second, angle, tree_distance in edge_rows
    )
    write_graphml(path, nodes, edges, {"k": graph.k})


def _write_summary(metrics: StudyMetrics, directory: Path) -> None:
    write_text(directory / METRICS_FILE_NAME, format_json(metrics))
    write_study_page(metrics, directory)


def run_gather(analysis_directories: Sequence[Path], output_directory: Path) -> StudyMetrics:
    """Join the output directories of separate analyses into one study, and return its metrics.

    Raises:
        InputError: A directory is not an analysis, or the analyses are of different species or embeddings.
    """
    with stage_directory(output_directory, "gather", analysis_directories) as staged_directory:
        metrics: StudyMetrics = {}
        for directory in analysis_directories:
            analysis_metrics = read_metrics(directory)
            if metrics and get_study_identity(analysis_metrics) != get_study_identity(metrics):
                raise InputError(
                    f"{directory}: has other species or embeddings than {analysis_directories[0]}; "
                    "give the analyses of one study"
                )
            merge_metrics(metrics, analysis_metrics)
            for source_path in [*directory.glob("[!.]*.*"), *directory.glob("plots/*")]:
                target_path = staged_directory / source_path.relative_to(directory)
                target_path.parent.mkdir(exist_ok=True)
                shutil.copyfile(source_path, target_path)
        missing_names = [name for name in ANALYSIS_NAMES if name not in metrics]
        metrics["skipped"] = dict.fromkeys(missing_names, "it was not among the analyses given")
        _write_summary(metrics, staged_directory)
    return metrics

"""The `update` command, from files to files."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cladeweave.errors import InputError, format_parameter
from cladeweave.io.jplace import write_jplace
from cladeweave.io.newick import write_tree
from cladeweave.io.outputs import stage_directory, stage_secondary_directory
from cladeweave.io.rebuild import write_rebuild_result
from cladeweave.io.reference import read_reference, write_reference
from cladeweave.io.tables import write_table
from cladeweave.io.taxonomy import read_taxonomy
from cladeweave.phylotune.classifier.selection import ClassifierName, select_classifier
from cladeweave.pipelines.queries import DEFAULT_QUERY_OPTIONS, QueryOptions, read_queries
from cladeweave.reports.update import write_update_report
from cladeweave.tree_update.classification.calibration import DEFAULT_MIN_CONFIDENCE
from cladeweave.tree_update.results import UpdateResult
from cladeweave.tree_update.update import UpdateSettings, run_update

if TYPE_CHECKING:
    from cladeweave.phylotune.rebuild import RebuildSettings


def update(
    reference_directory: Path,
    query_paths: Sequence[Path],
    output_directory: Path,
    *,
    query_options: QueryOptions = DEFAULT_QUERY_OPTIONS,
    query_taxonomy: Path | None = None,
    classifier: ClassifierName = "auto",
    min_confidence: float = DEFAULT_MIN_CONFIDENCE,
    device: str = "auto",
    place_again: bool = False,
    rebuild_settings: RebuildSettings | None = None,
    output_reference_path: Path | None = None,
    threads: int = 1,
) -> UpdateResult:
    """Update a stored reference's tree, and write every file that `cladeweave update` writes.

    Args:
        reference_directory: A directory that `cladeweave build` or `save_reference` wrote.
        query_paths: Files of unaligned sequences, or directories of such files.
        output_directory: A new or empty directory, or an earlier result of this function.
        query_options: How records are grouped into samples, and whether flagged samples are kept.
        query_taxonomy: A table of the samples' own lineages.
        classifier: "kmer", "model", or "auto" for the reference's trained model if it has one.
        min_confidence: The confidence, from 0.5 to 1, that a taxon needs to be assigned.
        device: Where a neural model runs: "auto", "cpu", "cuda" or "cuda:N".
        place_again: Whether the tips that earlier updates added are placed again.
        rebuild_settings: PhyloTune's settings, or None to insert the samples.
        output_reference_path: A directory for the grown reference, or None to write none.
        threads: The number of threads. The result does not depend on it.
    """
    if query_options.on_existing == "add-marker" and not output_reference_path:
        raise InputError(
            f"{format_parameter('on_existing', 'add-marker')} changes only the reference; "
            f"give {format_parameter('output_reference_path')}"
        )
    input_paths = [reference_directory, *query_paths, query_options.sample_table, query_taxonomy]
    with (
        stage_directory(output_directory, "update", input_paths) as directory,
        stage_secondary_directory(
            output_reference_path, output_directory, directory, "update --out-reference", input_paths
        ) as grown_directory,
    ):
        reference = read_reference(reference_directory)
        selected_classifier = select_classifier(reference, classifier, device, threads)
        rebuilder = None
        if rebuild_settings:
            from cladeweave.phylotune.rebuild import PhyloTuneRebuilder

            rebuilder = PhyloTuneRebuilder(reference, rebuild_settings, selected_classifier, device, threads)
        records, query_settings = read_queries(query_paths, query_options)
        taxonomy = read_taxonomy(query_taxonomy) if query_taxonomy else None
        settings = UpdateSettings(query_settings, selected_classifier, min_confidence, place_again, rebuilder)

        result = run_update(reference, records, taxonomy, settings, threads)

        write_update_result(result, directory)
        if grown_directory:
            write_reference(result.reference, grown_directory)
    return result


def write_update_result(result: UpdateResult, directory: Path) -> None:
    """Write the tree, tables, placements and report of an update into an existing directory."""
    tables = result.get_tables()
    write_table(directory / "calls.tsv", tables["calls"])
    write_table(directory / "evidence.tsv", tables["evidence"])
    if result.additions.lineages:
        write_table(directory / "conflicts.tsv", tables["conflicts"])
    write_jplace(directory / "placements.jplace", result.placement_reference, result.placements)
    write_tree(directory / "tree.nwk", result.tree)
    if result.rebuild:
        write_rebuild_result(result.rebuild, result.placement_reference.require_tree(), directory)
    write_update_report(result, directory)

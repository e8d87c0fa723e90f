from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cladeweave.cli import options, phylotune_options
from cladeweave.cli.option_values import OptionValues
from cladeweave.cli.phylotune_summaries import print_rebuild_summary
from cladeweave.cli.terminal import print_message, print_names
from cladeweave.cli.update_summaries import print_calls

if TYPE_CHECKING:
    from cladeweave.phylotune.classifier.selection import ClassifierName

_PHYLOTUNE_OPTIONS = ("max_clade", "regions", "parts", "keep", "program")


@click.command("update")
@options.reference
@options.queries
@options.on_existing("add-marker", "replace")
@click.option(
    "--query-taxonomy",
    type=options.FILE,
    help="A table of the samples' own lineages, which are checked against the calls and kept in the grown reference.",
)
@click.option("--place-again", is_flag=True, help="Also place again the tips that earlier updates added.")
@click.option(
    "--method",
    type=click.Choice(["insert", "phylotune"]),
    default="insert",
    help="insert keeps the old tree fixed; phylotune rebuilds each sample's clade.",
)
@options.classification
@phylotune_options.max_clade
@phylotune_options.regions
@phylotune_options.program
@options.output("The directory for tree.nwk, calls.tsv, evidence.tsv, placements.jplace, metrics.json and report.html.")
@click.option(
    "--out-reference",
    "output_reference_path",
    type=options.OUTPUT_PATH,
    help="The directory for the grown reference, from which the next update starts.",
)
@options.seed
@options.threads
def command(
    reference: Path,
    queries: tuple[Path, ...],
    query_taxonomy: Path | None,
    place_again: bool,
    method: str,
    min_confidence: float,
    classifier: ClassifierName,
    device: str,
    output_path: Path,
    output_reference_path: Path | None,
    threads: int,
    **values: Any,
) -> None:
    """Add new sequences to the tree, and assign them to their smallest known taxa.

    This runs classify, place, insert and report in one process. With --method phylotune, the steps clades, regions,
    subtree and graft replace insert.
    """
    from cladeweave.pipelines.queries import QueryOptions
    from cladeweave.pipelines.update import update

    with OptionValues(values) as option_values:
        query_options = option_values.build(QueryOptions)
        rebuild_settings = None
        if method == "phylotune":
            from cladeweave.phylotune.settings import RebuildSettings

            rebuild_settings = option_values.build(RebuildSettings)
        elif options.is_any_changed(*_PHYLOTUNE_OPTIONS):
            raise click.UsageError("--max-clade, --regions, --parts, --keep and --program need --method phylotune.")
        else:
            option_values.ignore(*_PHYLOTUNE_OPTIONS, "seed")

    result = update(
        reference,
        queries,
        output_path,
        query_options=query_options,
        query_taxonomy=query_taxonomy,
        classifier=classifier,
        min_confidence=min_confidence,
        device=device,
        place_again=place_again,
        rebuild_settings=rebuild_settings,
        output_reference_path=output_reference_path,
        threads=threads,
    )
    print_calls("Added", result.calls)
    conflict_ids = [conflict.id for conflict in result.conflicts]
    print_names("Given lineages that conflict with the calls (see conflicts.tsv)", conflict_ids)
    if result.rebuild_summary:
        print_rebuild_summary(result.rebuild_summary)
    print_message(f"Open {output_path / 'report.html'}")

from pathlib import Path

import click

from cladeweave.cli import options
from cladeweave.cli.terminal import print_message
from cladeweave.cli.update_summaries import print_reference_checks
from cladeweave.errors import pluralise


@click.command("build")
@options.files(
    "--sequences",
    "The sequences of one marker, aligned or not, or a directory with one file per marker.",
    path_type=options.FILE_OR_DIRECTORY,
)
@click.option(
    "--marker",
    "marker_names",
    multiple=True,
    help="The name of each file's marker, in order. The default is the file's name.",
)
@click.option(
    "--partitions",
    type=options.FILE,
    help="A RAxML or NEXUS partition file that splits one concatenated alignment into markers. "
    "The default is the charsets of a NEXUS alignment.",
)
@options.tree("The tree to add to. Without one, the reference can only classify.", required=False)
@options.taxonomy
@click.option(
    "--ranks",
    help="The taxonomy's ranks from highest to lowest, separated by commas. The default is the columns that nest.",
)
@options.allow_unmatched("Omit sequences that match no tip, and accept those that match no taxonomy row.")
@options.output("The directory for the reference.")
@options.seed
@options.threads
def command(
    sequences: tuple[Path, ...],
    marker_names: tuple[str, ...],
    partitions: Path | None,
    tree: Path | None,
    taxonomy: Path | None,
    ranks: str | None,
    allow_unmatched: bool,
    output_path: Path,
    seed: int,
    threads: int,
) -> None:
    """Build a reference from sequences, a tree and a taxonomy.

    The command also reports taxa that are not monophyletic, sequences that are likely to be mislabelled, and the
    cross-validated accuracy of the classifier.
    """
    from cladeweave.pipelines.build import run_build

    checks = run_build(
        sequences,
        output_path,
        tree_path=tree,
        taxonomy_path=taxonomy,
        marker_names=marker_names,
        partitions_path=partitions,
        ranks=[rank.strip() for rank in ranks.split(",") if rank.strip()] if ranks else None,
        allow_unmatched=allow_unmatched,
        seed=seed,
        threads=threads,
    )
    if accuracies := next(iter(checks.accuracy_by_marker.values()), None):
        print_message(f"Ranks: {', '.join(accuracy.rank for accuracy in accuracies)}")
    print_reference_checks(checks)
    size = pluralise(checks.tip_count, "tip" if tree else "sample")
    print_message(f"Wrote a reference of {size} to {output_path}; see checks.json there.")

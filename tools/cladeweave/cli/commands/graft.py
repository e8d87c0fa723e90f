from pathlib import Path

import click

from cladeweave.cli import options, phylotune_options
from cladeweave.cli.phylotune_summaries import print_rebuild_summary
from cladeweave.cli.terminal import print_message


@click.command("graft")
@options.reference
@phylotune_options.clades("`cladeweave subtree`", required=False)
@click.option("--placements", required=True, type=options.FILE, help="The jplace file that `cladeweave clades` wrote.")
@options.output("The directory for tree.nwk, samples.tsv and moved_splits.tsv.")
@options.threads
def command(reference: Path, clades: tuple[Path, ...], placements: Path, output_path: Path, threads: int) -> None:
    """Graft the rebuilt clades into the tree, and insert the other samples."""
    from cladeweave.pipelines.phylotune import run_graft

    summary = run_graft(reference, clades, placements, output_path, threads=threads)
    print_rebuild_summary(summary)
    print_message(f"Wrote {output_path / 'tree.nwk'}")

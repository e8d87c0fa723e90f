from pathlib import Path

import click

from cladeweave.cli import options
from cladeweave.cli.terminal import print_message


@click.command("insert")
@options.reference
@options.files("--placements", "A jplace file that `cladeweave place` wrote.")
@options.output("The Newick file to write.")
@options.threads
def command(reference: Path, placements: tuple[Path, ...], output_path: Path, threads: int) -> None:
    """Insert placed samples into the reference's tree.

    Samples that were placed near each other are resolved jointly, so they can become sisters.
    """
    from cladeweave.pipelines.update_steps import run_insert

    tree = run_insert(reference, placements, output_path, threads)
    print_message(f"Wrote a tree of {len(tree.tip_nodes):,} tips to {output_path}")

from pathlib import Path

import click

from cladeweave.cli import options
from cladeweave.cli.terminal import print_message


@click.command("edit")
@options.reference
@click.option("--remove", type=options.FILE, help="A text file with the names of the tips to remove, one per line.")
@click.option("--rename", type=options.FILE, help="A table with two columns: the old and the new name of each tip.")
@options.output("The directory for the edited reference.")
@options.threads
def command(reference: Path, remove: Path | None, rename: Path | None, output_path: Path, threads: int) -> None:
    """Write a copy of a reference with tips removed or renamed."""
    if not (remove or rename):
        raise click.UsageError("Give --remove, --rename or both.")
    from cladeweave.pipelines.edit import run_edit

    edited_reference = run_edit(reference, output_path, remove, rename, threads)
    print_message(f"Wrote a reference of {len(edited_reference.tip_names):,} tips to {output_path}")

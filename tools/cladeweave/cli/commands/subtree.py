from pathlib import Path
from typing import Any

import click

from cladeweave.cli import options, phylotune_options
from cladeweave.cli.terminal import print_message
from cladeweave.errors import pluralise


@click.command("subtree")
@phylotune_options.clades("`cladeweave clades` or `regions`")
@phylotune_options.program
@options.output("The directory for the subtrees.")
@options.seed
@options.threads
def command(clades: tuple[Path, ...], output_path: Path, threads: int, **values: Any) -> None:
    """Align each clade with MAFFT, and infer its tree."""
    from cladeweave.phylotune.settings import RebuildSettings
    from cladeweave.pipelines.phylotune import run_subtree

    built_clades = run_subtree(clades, output_path, RebuildSettings(**values), threads=threads)
    subtree_count = sum(clade.tree is not None for clade in built_clades)
    print_message(f"Wrote {pluralise(subtree_count, 'subtree')} to {output_path}")

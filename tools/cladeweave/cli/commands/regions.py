from pathlib import Path
from typing import Any

import click

from cladeweave.cli import options, phylotune_options
from cladeweave.cli.terminal import print_message
from cladeweave.errors import pluralise


@click.command("regions")
@options.reference
@phylotune_options.clades("`cladeweave clades`")
@phylotune_options.regions
@options.device
@options.output("The directory for the trimmed clades, their FASTA files and regions.tsv.")
@options.seed
@options.threads
def command(
    reference: Path, clades: tuple[Path, ...], device: str, output_path: Path, threads: int, **values: Any
) -> None:
    """Trim each clade's markers to the parts that the model attends to."""
    from cladeweave.phylotune.settings import RebuildSettings
    from cladeweave.pipelines.phylotune import run_regions

    settings = RebuildSettings(**values)
    trimmed_clades = run_regions(reference, clades, output_path, settings, device=device, threads=threads)
    print_message(f"Wrote {pluralise(len(trimmed_clades), 'clade')} to {output_path}")

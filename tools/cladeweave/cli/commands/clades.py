from pathlib import Path
from typing import Any

import click

from cladeweave.cli import options, phylotune_options
from cladeweave.cli.phylotune_summaries import print_fallback_reasons
from cladeweave.cli.terminal import print_message
from cladeweave.errors import pluralise


@click.command("clades")
@options.reference
@options.files("--calls", "A table that `cladeweave classify` wrote.")
@options.queries
@options.on_existing()
@phylotune_options.max_clade
@options.output("The directory for one file per clade, clades.tsv and placements.jplace.")
@options.threads
def command(
    reference: Path,
    calls: tuple[Path, ...],
    queries: tuple[Path, ...],
    max_clade: int,
    output_path: Path,
    threads: int,
    **values: Any,
) -> None:
    """Merge the samples' assigned taxa into clades, each with an outgroup."""
    from cladeweave.phylotune.settings import RebuildSettings
    from cladeweave.pipelines.phylotune import run_clades
    from cladeweave.pipelines.queries import QueryOptions

    settings = RebuildSettings(max_clade=max_clade)
    query_options = QueryOptions(**values)
    plan = run_clades(reference, calls, queries, output_path, settings, query_options=query_options, threads=threads)
    print_fallback_reasons(plan.fallback_reasons)
    print_message(f"Wrote {pluralise(len(plan.clades), 'clade')} to {output_path}")

from pathlib import Path
from typing import Any

import click

from cladeweave.cli import options
from cladeweave.cli.update_summaries import print_outcomes


@click.command("place")
@options.reference
@options.queries
@options.on_existing()
@options.output("The jplace file to write.")
@options.threads
def command(reference: Path, queries: tuple[Path, ...], output_path: Path, threads: int, **query_values: Any) -> None:
    """Find the edges to which each sample could attach, by likelihood."""
    from cladeweave.pipelines.queries import QueryOptions
    from cladeweave.pipelines.update_steps import run_place

    outcomes = run_place(reference, queries, output_path, QueryOptions(**query_values), threads)
    print_outcomes("Placed", outcomes)

from pathlib import Path
from typing import Any

import click

from cladeweave.cli import options
from cladeweave.cli.terminal import print_message
from cladeweave.errors import pluralise


@click.command("split")
@options.reference
@options.queries
@options.on_existing()
@click.option("--shard-size", type=click.IntRange(1), default=2000, help="The number of samples in a shard.")
@options.output("The directory for the shards, as FASTA.")
@options.threads
def command(
    reference: Path, queries: tuple[Path, ...], shard_size: int, output_path: Path, threads: int, **query_values: Any
) -> None:
    """Split queries into shards, keeping each sample's records together."""
    from cladeweave.pipelines.queries import QueryOptions
    from cladeweave.pipelines.update_steps import run_split

    shard_count = run_split(reference, queries, output_path, QueryOptions(**query_values), shard_size)
    print_message(f"Wrote {pluralise(shard_count, 'shard')} to {output_path}")

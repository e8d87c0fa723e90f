from pathlib import Path
from typing import Any

import click

from cladeweave.cli import options
from cladeweave.cli.terminal import print_message
from cladeweave.runtime.extras import require_extra


@click.command("attention")
@options.reference
@click.option(
    "--rank", show_default="the rank above genus", help="The rank whose taxa are the populations for F_ST and D_XY."
)
@click.option(
    "--most-sequences",
    "max_sequences",
    type=click.IntRange(2),
    default=1000,
    help="The maximum number of sequences to sample from each marker.",
)
@click.option(
    "--columns",
    type=click.IntRange(1),
    default=10,
    help="The number of alignment columns that are averaged into one window.",
)
@options.device
@options.output("The directory for metrics.json, report.html, attention.tsv and the plots.")
@options.seed
@options.threads
def command(reference: Path, device: str, output_path: Path, threads: int, **values: Any) -> None:
    """Compare a trained model's attention with the diversity of each marker."""
    require_extra("lm")
    from cladeweave.phylotune.attention import AttentionSettings
    from cladeweave.pipelines.attention import run_attention

    run_attention(reference, output_path, AttentionSettings(**values), device=device, threads=threads)
    print_message(f"Open {output_path / 'report.html'}")

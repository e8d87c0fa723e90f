from pathlib import Path

import click

from cladeweave.cli import options
from cladeweave.cli.terminal import print_message


@click.command("download")
@click.option("--model", required=True, help="A hub name, such as evo2_7b or OWNER/NAME.")
@options.output("The directory for the model.")
@options.threads
def command(model: str, output_path: Path, threads: int) -> None:
    """Download a model to a directory, for jobs without network access."""
    from cladeweave.pipelines.models import run_download

    run_download(model, output_path)
    print_message(f"Wrote {output_path}; give it as --model.")

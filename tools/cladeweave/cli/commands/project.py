from pathlib import Path

import click

from cladeweave.cli import options, study_options
from cladeweave.cli.terminal import print_message
from cladeweave.errors import pluralise


@click.command("project")
@study_options.embeddings()
@study_options.linear_map(required=True)
@study_options.matrix_output
@options.threads
def command(embeddings: tuple[Path, ...], map: Path, output_path: Path, threads: int) -> None:
    """Project the embeddings of new genomes into a learned subspace."""
    from cladeweave.pipelines.embed import run_project

    coordinates = run_project(map, embeddings, output_path)
    print_message(f"Wrote {pluralise(len(coordinates.ids), 'vector')} to {output_path}")

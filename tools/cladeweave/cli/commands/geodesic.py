from typing import Any

import click

from cladeweave.cli import options, study_options


@click.command("geodesic")
@study_options.embeddings()
@study_options.layer
@click.option("--distances", required=True, type=options.FILE, help="A file that `cladeweave distances` wrote.")
@options.taxonomy
@study_options.k
@study_options.controls
@study_options.results
def command(**values: Any) -> None:
    """Compare cosine and geodesic distances with the tree's distances."""
    study_options.run_analysis_command("geodesic", values)

from typing import Any

import click

from cladeweave.cli import options, study_options


@click.command("umap")
@study_options.embeddings()
@study_options.layer
@study_options.linear_map()
@options.taxonomy
@study_options.umap
@study_options.results
def command(**values: Any) -> None:
    """Plot the embeddings and the subspace with UMAP, coloured by taxon."""
    study_options.run_analysis_command("umap", values)

from typing import Any

import click

from cladeweave.cli import options, study_options


@click.command("subspace")
@study_options.embeddings()
@study_options.layer
@study_options.tree
@options.taxonomy
@study_options.allow_unmatched
@study_options.dimensions
@study_options.controls
@study_options.results
def command(**values: Any) -> None:
    """Learn a subspace that follows the tree, and test it on held-out clades."""
    study_options.run_analysis_command("subspace", values)

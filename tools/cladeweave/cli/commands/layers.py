from typing import Any

import click

from cladeweave.cli import options, study_options


@click.command("layers")
@study_options.embeddings()
@options.taxonomy
@study_options.windows()
@study_options.results
def command(**values: Any) -> None:
    """Predict the taxa from each layer, and select the best layer."""
    study_options.run_analysis_command("layers", values)

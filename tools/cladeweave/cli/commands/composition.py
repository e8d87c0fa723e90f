from typing import Any

import click

from cladeweave.cli import study_options


@click.command("composition")
@study_options.embeddings()
@study_options.layer
@study_options.linear_map()
@study_options.windows(required=True)
@study_options.results
def command(**values: Any) -> None:
    """Measure how much of the subspace GC content, codons and k-mers explain."""
    study_options.run_analysis_command("composition", values)

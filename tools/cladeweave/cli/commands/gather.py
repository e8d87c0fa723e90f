from pathlib import Path

import click

from cladeweave.cli import options, study_options
from cladeweave.cli.study_summaries import print_study_summary
from cladeweave.runtime.extras import require_extra


@click.command("gather")
@options.files(
    "--analyses", "A directory that layers, geodesic, subspace, umap or composition wrote.", path_type=options.DIRECTORY
)
@study_options.report_output
@options.threads
def command(analyses: tuple[Path, ...], output_path: Path, threads: int) -> None:
    """Join separate analyses into one study with one page."""
    require_extra("study")
    from cladeweave.pipelines.study_outputs import run_gather

    print_study_summary(run_gather(analyses, output_path), output_path)

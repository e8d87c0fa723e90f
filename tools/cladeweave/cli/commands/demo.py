from pathlib import Path

import click

from cladeweave.cli import options
from cladeweave.cli.study_summaries import print_study_summary
from cladeweave.cli.terminal import print_message
from cladeweave.cli.update_summaries import print_calls
from cladeweave.runtime.extras import format_install_hint


@click.command("demo")
@options.output("The directory for the data and the results.")
@options.seed
@options.threads
def command(output_path: Path, seed: int, threads: int) -> None:
    """Update a tree and run a study on simulated data, with no download."""
    from cladeweave.pipelines.demo import run_demo

    result = run_demo(output_path, seed=seed, threads=threads)
    print_calls("Added", result.calls)
    split_count = result.comparison.shared_tips - 3  # in an unrooted binary tree
    print_message(
        f"The finished tree misses {result.comparison.only_in_first} of the true tree's {split_count} splits."
    )
    print_message(f"Open {output_path / 'update/report.html'}")
    if result.study_metrics:
        print_study_summary(result.study_metrics, output_path / "study")
    else:
        print_message(f"The study of a DNA model was skipped. To include it, {format_install_hint('study')}.")

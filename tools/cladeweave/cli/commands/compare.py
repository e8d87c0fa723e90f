from pathlib import Path

import click

from cladeweave.cli import options


@click.command("compare")
@click.argument("first", type=options.FILE)
@click.argument("second", type=options.FILE)
@click.option(
    "--out",
    "output_path",
    type=options.OUTPUT_PATH,
    show_default="standard output",
    help="The JSON file to write.",
)
@options.threads
def command(first: Path, second: Path, output_path: Path | None, threads: int) -> None:
    """Measure the Robinson-Foulds distance between two trees.

    The trees are compared as unrooted, on the tips that both have.
    """
    from cladeweave.pipelines.compare import format_comparison, run_compare

    comparison = run_compare(first, second, output_path)
    if output_path is None:
        click.echo(format_comparison(comparison), nl=False)

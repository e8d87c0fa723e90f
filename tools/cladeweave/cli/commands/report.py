from pathlib import Path

import click

from cladeweave.cli import options
from cladeweave.cli.terminal import print_message


@click.command("report")
@options.reference
@options.tree("The tree that `cladeweave insert` or `graft` wrote.")
@options.files("--calls", "A table that `cladeweave classify` wrote.")
@options.files(
    "--evidence",
    "A table that `cladeweave classify --out-evidence` wrote. Without it, the page shows flags but not their evidence.",
    required=False,
)
@options.files("--placements", "A jplace file that `cladeweave place` wrote.")
@click.option(
    "--grafted",
    type=options.FILE_OR_DIRECTORY,
    help="The directory that `cladeweave graft` wrote, if that command produced the tree.",
)
@options.output("The directory for report.html, metrics.json, placements.tsv and itol.txt.")
@options.threads
def command(
    reference: Path,
    tree: Path,
    calls: tuple[Path, ...],
    evidence: tuple[Path, ...],
    placements: tuple[Path, ...],
    grafted: Path | None,
    output_path: Path,
    threads: int,
) -> None:
    """Write the report of an update that was run as separate steps."""
    from cladeweave.pipelines.update_steps import run_report

    run_report(reference, tree, calls, placements, grafted, output_path, evidence_paths=evidence)
    print_message(f"Open {output_path / 'report.html'}")

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cladeweave.cli import options
from cladeweave.cli.update_summaries import print_flag_counts, print_outcomes

if TYPE_CHECKING:
    from cladeweave.phylotune.classifier.selection import ClassifierName


@click.command("classify")
@options.reference
@options.queries
@options.on_existing()
@options.classification
@click.option(
    "--nearest-only", is_flag=True, help="Report only each sample's nearest sequence, which needs no taxonomy."
)
@options.output("The table of calls to write.")
@click.option(
    "--out-evidence",
    "output_evidence_path",
    type=options.OUTPUT_PATH,
    help="The table of evidence to write, with one row per sample and marker.",
)
@options.threads
def command(
    reference: Path,
    queries: tuple[Path, ...],
    min_confidence: float,
    classifier: ClassifierName,
    device: str,
    nearest_only: bool,
    output_path: Path,
    output_evidence_path: Path | None,
    threads: int,
    **query_values: Any,
) -> None:
    """Assign each sample to its smallest known taxon, and flag novel taxa."""
    from cladeweave.pipelines.queries import QueryOptions
    from cladeweave.pipelines.update_steps import run_classify

    summary = run_classify(
        reference,
        queries,
        output_path,
        QueryOptions(**query_values),
        classifier=classifier,
        min_confidence=min_confidence,
        device=device,
        nearest_only=nearest_only,
        output_evidence_path=output_evidence_path,
        threads=threads,
    )
    print_outcomes("Classified", summary.outcomes)
    print_flag_counts(summary.flag_counts)

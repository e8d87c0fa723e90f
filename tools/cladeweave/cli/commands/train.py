from pathlib import Path
from typing import Any

import click

from cladeweave.cli import options, phylotune_options
from cladeweave.cli.terminal import print_message
from cladeweave.errors import pluralise
from cladeweave.runtime.extras import require_extra


@click.command("train")
@options.reference
@phylotune_options.training(is_model_required=True)
@options.output("The directory for the trained reference.")
@options.seed
@options.threads
def command(
    reference: Path, model: str, layer: int | None, device: str, output_path: Path, threads: int, **values: Any
) -> None:
    """Train a language model to assign sequences to a reference's taxa.

    If the run is killed, the same command resumes from the last finished epoch.
    """
    require_extra("lm")
    from cladeweave.phylotune.classifier.settings import TrainingSettings
    from cladeweave.pipelines.train import run_train

    settings = TrainingSettings(**values)
    report = run_train(reference, model, output_path, settings, layer=layer, device=device, threads=threads)
    sequences = pluralise(report.sequence_count, "sequence")
    print_message(f"Trained on {sequences} ({report.method}) for: {', '.join(report.thresholds)}.")
    print_message(f"Wrote {output_path}; give it as --reference.")

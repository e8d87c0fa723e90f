import math
from pathlib import Path
from typing import Any

import click

from cladeweave.cli import options, phylotune_options
from cladeweave.cli.terminal import print_message
from cladeweave.runtime.extras import require_extra


@click.command("evaluate")
@options.reference
@phylotune_options.training(is_model_required=False)
@click.option(
    "--training-size",
    type=click.IntRange(6),
    multiple=True,
    show_default="a tenth and three tenths",
    help="Also train on this many samples. Repeat the option to give several.",
)
@click.option("--peers/--no-peers", default=True, help="Also score MMseqs2, BLAST and Kraken2, if they are installed.")
@options.output("The directory for metrics.json, report.html, the tables and the plots.")
@options.seed
@options.threads
def command(
    reference: Path,
    model: str | None,
    layer: int | None,
    device: str,
    training_size: tuple[int, ...],
    peers: bool,
    output_path: Path,
    threads: int,
    **values: Any,
) -> None:
    """Score the classifiers on taxa and sequences held out from a reference.

    With --model, the model is trained on the remaining sequences, and scored both fine-tuned and frozen.
    """
    require_extra("lm")
    from cladeweave.phylotune.classifier.settings import TrainingSettings
    from cladeweave.phylotune.evaluation.rounds import EvaluationSettings
    from cladeweave.pipelines.evaluate import run_evaluate

    settings = EvaluationSettings(training=TrainingSettings(**values), training_sizes=training_size, baselines=peers)
    result = run_evaluate(reference, output_path, settings, model=model, layer=layer, device=device, threads=threads)
    for method, unit_score in result.unit_scores.items():
        print_message(f"{method}: unit score {'undefined' if math.isnan(unit_score) else unit_score}")
    print_message(f"Open {output_path / 'report.html'}")

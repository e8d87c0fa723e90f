"""The `evaluate` command, from files to files."""

from pathlib import Path

from cladeweave.io.outputs import stage_directory
from cladeweave.io.reference import read_reference
from cladeweave.phylotune.classifier.settings import select_probed_ranks
from cladeweave.phylotune.evaluation.results import EvaluationResult
from cladeweave.phylotune.evaluation.rounds import EvaluationSettings, run_evaluation
from cladeweave.phylotune.pretraining import load_encoder
from cladeweave.reports.evaluation import write_evaluation_report


def run_evaluate(
    reference_directory: Path,
    output_directory: Path,
    settings: EvaluationSettings,
    *,
    model: str | None = None,
    layer: int | None = None,
    device: str = "auto",
    threads: int = 1,
) -> EvaluationResult:
    """Score the classifiers on a stored reference, and write the report.

    Args:
        reference_directory: A reference with a taxonomy.
        output_directory: A new or empty directory, or an earlier result of this function.
        settings: The methods and training sizes.
        model: The hub name or directory of an encoder to train, or None to train none.
        layer: The index of the encoder layer that the probes read, or None for the last.
        device: Where the model runs: "auto", "cpu", "cuda" or "cuda:N".
        threads: The number of threads.
    """
    with stage_directory(output_directory, "evaluate", [reference_directory]) as directory:
        reference = read_reference(reference_directory)
        select_probed_ranks(reference, settings.training.lowest_rank)  # reports an invalid rank before a download
        bert = load_encoder(model, layer, device, threads) if model else None
        result = run_evaluation(reference, bert, settings, threads)
        write_evaluation_report(result, directory)
    return result

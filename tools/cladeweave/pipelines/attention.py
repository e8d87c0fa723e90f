"""The `attention` command, from files to files."""

from pathlib import Path

from cladeweave.io.outputs import stage_directory
from cladeweave.io.reference import read_reference
from cladeweave.phylotune.attention import (
    AttentionResult,
    AttentionSettings,
    compute_attention_profiles,
    select_population_rank,
)
from cladeweave.phylotune.classifier.selection import load_neural_classifier
from cladeweave.reports.attention import write_attention_report


def run_attention(
    reference_directory: Path,
    output_directory: Path,
    settings: AttentionSettings,
    *,
    device: str = "auto",
    threads: int = 1,
) -> AttentionResult:
    """Analyse the attention of a stored reference's trained model, and write the report.

    Args:
        reference_directory: A directory that `cladeweave train` wrote.
        output_directory: A new or empty directory, or an earlier result of this function.
        settings: What to measure.
        device: Where the model runs: "auto", "cpu", "cuda" or "cuda:N".
        threads: The number of CPU threads.
    """
    with stage_directory(output_directory, "attention", [reference_directory]) as directory:
        reference = read_reference(reference_directory)
        select_population_rank(reference, settings.rank)  # reports an invalid rank before the model is loaded
        classifier = load_neural_classifier(reference, "attention", device, threads)
        result = compute_attention_profiles(reference, classifier, settings)
        write_attention_report(result, directory)
    return result

"""The `pretrain` and `train` commands, from files to files. Both need the `lm` extra."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from cladeweave.encoders.bert.files import save_bert
from cladeweave.encoders.bert.pretraining import PretrainingReport, PretrainingSettings
from cladeweave.encoders.hardware import select_hardware
from cladeweave.io.outputs import format_json, open_resume_directory, stage_directory, write_text
from cladeweave.io.reference import MODEL_DIRECTORY_NAME, read_reference, write_reference
from cladeweave.io.sequences import read_sequence_files
from cladeweave.phylotune.classifier.report import TrainingReport
from cladeweave.phylotune.classifier.settings import TrainingSettings, select_probed_ranks
from cladeweave.phylotune.classifier.training import train_neural_classifier
from cladeweave.phylotune.pretraining import PretrainedModel, load_encoder, pretrain_on_records


def run_pretrain(
    sequence_paths: Sequence[Path],
    output_directory: Path,
    settings: PretrainingSettings,
    *,
    device: str = "auto",
    threads: int = 1,
) -> PretrainingReport:
    """Pretrain a language model, and write it with its metrics.

    Args:
        sequence_paths: Files of sequences, or directories of such files.
        output_directory: A new or empty directory, or an earlier result of this function.
        settings: The size of the model and the length of the training.
        device: Where the training runs: "auto", "cpu", "cuda" or "cuda:N".
        threads: The number of CPU threads.
    """
    with stage_directory(output_directory, "pretrain", sequence_paths) as directory:
        hardware = select_hardware(device, None, threads)
        model = pretrain_on_records(read_sequence_files(sequence_paths), settings, hardware)
        write_pretrained_model(model, directory)
    return model.report


def write_pretrained_model(model: PretrainedModel, directory: Path) -> None:
    """Write the model's files and `metrics.json` into an existing directory."""
    save_bert(model.bert, directory)
    write_text(directory / "metrics.json", format_json(asdict(model.report)))


def run_train(
    reference_directory: Path,
    model: str,
    output_directory: Path,
    settings: TrainingSettings,
    *,
    layer: int | None = None,
    device: str = "auto",
    threads: int = 1,
) -> TrainingReport:
    """Train a classifier, and write a copy of the reference that contains it. A killed run resumes when repeated.

    Args:
        reference_directory: A reference with a taxonomy.
        model: The hub name or directory of the pretrained encoder.
        output_directory: A new or empty directory, or an earlier result of this function.
        settings: The ranks to learn and the length of the training.
        layer: The index of the encoder layer that the probes read, or None for the last.
        device: Where the training runs: "auto", "cpu", "cuda" or "cuda:N".
        threads: The number of CPU threads.
    """
    with (
        open_resume_directory(output_directory) as checkpoint_directory,
        stage_directory(output_directory, "train", [reference_directory, Path(model)]) as directory,
    ):
        reference = read_reference(reference_directory)
        select_probed_ranks(reference, settings.lowest_rank)  # reports an invalid rank before a download
        bert = load_encoder(model, layer, device, threads)
        classifier = train_neural_classifier(reference, bert, settings, checkpoint_directory)
        report = classifier.training_report
        assert report
        classifier.save(directory / MODEL_DIRECTORY_NAME)
        write_reference(replace(reference, model_directory=directory / MODEL_DIRECTORY_NAME), directory)
        _write_training_report(directory / "training.json", bert.name, settings, report)
    return report


def _write_training_report(path: Path, model_name: str, settings: TrainingSettings, report: TrainingReport) -> None:
    document = {
        "model": model_name,
        "settings": asdict(settings),
        "method": report.method,
        "sequences": report.sequence_count,
        "thresholds": report.thresholds,
        "histories": {stage: history.serialise() for stage, history in report.histories.items()},
        "calibration_score": report.calibration_score,
    }
    write_text(path, format_json(document))

"""Job 2: pretraining, training, evaluating and inspecting PhyloTune's neural classifier.

Every function needs the `lm` extra, and imports its libraries only when it is called.
"""

from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cladeweave.api.inputs import (
    PathInput,
    ReferenceInput,
    SequencesInput,
    convert_reference,
    convert_sequences,
    is_path,
)
from cladeweave.api.validation import check_integer, resolve_threads
from cladeweave.errors import InputError, format_parameter
from cladeweave.io.outputs import stage_directory
from cladeweave.phylotune.attention import (
    AttentionResult,
    AttentionSettings,
    compute_attention_profiles,
    select_population_rank,
)
from cladeweave.phylotune.attention_model import AttentionModel
from cladeweave.phylotune.classifier.selection import load_neural_classifier
from cladeweave.phylotune.classifier.settings import TrainingSettings, select_probed_ranks
from cladeweave.phylotune.evaluation.results import EvaluationResult
from cladeweave.phylotune.pretraining import PretrainedModel, load_encoder, pretrain_on_records
from cladeweave.runtime.extras import require_extra

if TYPE_CHECKING:
    from cladeweave.phylotune.classifier.model import NeuralClassifier

type ModelInput = PretrainedModel | PathInput

_MODEL_WIDTHS = (32, 64, 128, 256, 512, 768)


def pretrain_model(
    sequences: SequencesInput,
    *,
    steps: int = 3000,
    width: int = 64,
    depth: int = 2,
    vocabulary: int = 4096,
    device: str = "auto",
    seed: int = 0,
    threads: int | None = None,
) -> PretrainedModel:
    """Train a small masked language model, and its vocabulary, on your own sequences.

    Args:
        sequences: Sequences of any markers, aligned or not. They need no taxonomy.
        steps: The maximum number of batches to train on. A small input gets fewer, so that it is not memorised.
        width: The size of a token's hidden state: 32, 64, 128, 256, 512 or 768.
        depth: The number of layers, from 1 to 24.
        vocabulary: The maximum number of tokens to learn, from 16 to 32,768.
        device: Where the training runs: "auto", "cpu", "cuda" or "cuda:N".
        seed: The seed of the initial weights and of the batches.
        threads: The number of CPU threads; by default, all cores.

    Returns:
        The model, for `train_classifier`, `evaluate_classifiers` or `save_model`. Its `report` has its loss on
        held-out sequences.

    Raises:
        InputError: An input is invalid, fewer than two sequences are usable, or the `lm` extra is not installed.
    """
    check_integer("steps", steps, 1)
    check_integer("width", width, 1)
    if width not in _MODEL_WIDTHS:
        raise InputError(f"{format_parameter('width')} is {width!r}; choose one of {_MODEL_WIDTHS}")
    check_integer("depth", depth, 1, 24)
    check_integer("vocabulary", vocabulary, 16, 32_768)
    check_integer("seed", seed, 0)
    threads = resolve_threads(threads)
    require_extra("lm", "`pretrain_model`")
    records = convert_sequences(sequences, "sequences")
    from cladeweave.encoders.bert.pretraining import PretrainingSettings
    from cladeweave.encoders.hardware import select_hardware

    # NumPy integers are valid arguments, but the model's JSON files cannot hold them.
    settings = PretrainingSettings(
        steps=int(steps), width=int(width), depth=int(depth), vocabulary=int(vocabulary), seed=int(seed)
    )
    return pretrain_on_records(records, settings, select_hardware(device, None, threads))


def save_model(model: PretrainedModel, directory: PathInput) -> None:
    """Write the files that `cladeweave pretrain` writes. The directory can then be given wherever a model is expected.

    Args:
        model: What `pretrain_model` returned. A trained classifier is saved with `save_reference` instead.
        directory: A new or empty directory, or one that holds an earlier pretrained model.

    Raises:
        InputError: `model` is not a pretrained model, or the directory holds something else.
    """
    if not isinstance(model, PretrainedModel):
        raise InputError(
            f"{format_parameter('model')} holds a value of type {type(model).__name__}; "
            "give what `pretrain_model` returned, or save a classifier with `save_reference`"
        )
    from cladeweave.pipelines.train import write_pretrained_model

    with stage_directory(Path(directory), "pretrain") as staged_directory:
        write_pretrained_model(model, staged_directory)


def train_classifier(
    reference: ReferenceInput,
    model: ModelInput,
    *,
    layer: int | None = None,
    lowest_rank: str | None = None,
    probe_epochs: int = 100,
    epochs: int = 15,
    learning_rate: float | None = None,
    device: str = "auto",
    seed: int = 0,
    threads: int | None = None,
) -> NeuralClassifier:
    """Train a language model to assign sequences to a reference's taxa.

    One linear probe per rank is trained on the frozen model, and then the model is fine-tuned with the probes.
    `reference` and `model` are not changed. No checkpoint is written, so use `cladeweave train` for a run that must
    be able to resume.

    Args:
        reference: A reference with a taxonomy, or the directory of a saved one.
        model: What `pretrain_model` returned, the directory of a saved model, or the hub name of a DNABERT.
        layer: The index, from 0, of the layer that the probes read; by default, the last.
        lowest_rank: The lowest rank to learn. The default is genus, or a lower rank whose taxa have several sequences.
        probe_epochs: The maximum number of epochs with the model frozen.
        epochs: The maximum number of epochs of fine-tuning. With 0, the model stays frozen.
        learning_rate: The model's initial learning rate, above 0 and at most 1. The default depends on its width.
        device: Where the training runs: "auto", "cpu", "cuda" or "cuda:N".
        seed: The seed of the held-out split and of the batches.
        threads: The number of CPU threads; by default, all cores.

    Returns:
        The classifier, to pass as `classifier` to `update_tree`, `classify_sequences`, `analyse_attention` or
        `save_reference`. Its `training_report` has the losses and the novelty thresholds.

    Raises:
        InputError: An input is invalid, or the `lm` extra is not installed.
    """
    settings = _create_training_settings(layer, lowest_rank, probe_epochs, epochs, learning_rate, seed)
    model_source = _convert_model(model)
    threads = resolve_threads(threads)
    require_extra("lm", "`train_classifier`")
    reference = convert_reference(reference)
    select_probed_ranks(reference, lowest_rank)  # reports an invalid rank before a download
    from cladeweave.phylotune.classifier.training import train_neural_classifier

    return train_neural_classifier(reference, load_encoder(model_source, layer, device, threads), settings)


def evaluate_classifiers(
    reference: ReferenceInput,
    model: ModelInput | None = None,
    *,
    training_sizes: Iterable[int] = (),
    baselines: bool = True,
    layer: int | None = None,
    lowest_rank: str | None = None,
    probe_epochs: int = 100,
    epochs: int = 15,
    learning_rate: float | None = None,
    device: str = "auto",
    seed: int = 0,
    threads: int | None = None,
) -> EvaluationResult:
    """Hold out taxa and sequences of a reference, train each classifier on the remainder, and score its calls.

    Args:
        reference: A reference with a taxonomy, or the directory of a saved one.
        model: A pretrained model, as for `train_classifier`. It is scored both fine-tuned and frozen. Without one,
            only the k-mer classifier and the baselines are scored.
        training_sizes: Numbers of samples, each at least 6, to train on in addition to all training samples. The
            default is a tenth and three tenths of them.
        baselines: Whether to score MMseqs2, BLAST and Kraken2 too, where they are installed.
        layer: The index, from 0, of the layer that the probes read; by default, the last.
        lowest_rank: The lowest rank to score. The default is genus, or a lower rank whose taxa have several sequences.
        probe_epochs: The maximum number of epochs with the model frozen.
        epochs: The maximum number of epochs of fine-tuning. With 0, only the frozen model is scored.
        learning_rate: The model's initial learning rate, above 0 and at most 1. The default depends on its width.
        device: Where the model runs: "auto", "cpu", "cuda" or "cuda:N".
        seed: The seed of the held-out split and of the training.
        threads: The number of threads; by default, all cores.

    Returns:
        Each method's `unit_scores`, and the tables of `cladeweave evaluate` through `to_dataframe`.

    Raises:
        InputError: An input is invalid, the reference is too small, or the `lm` extra is not installed.
    """
    training = _create_training_settings(layer, lowest_rank, probe_epochs, epochs, learning_rate, seed)
    model_source = None if model is None else _convert_model(model)
    threads = resolve_threads(threads)
    require_extra("lm", "`evaluate_classifiers`")
    from cladeweave.phylotune.evaluation.rounds import MIN_TRAINING_SIZE, EvaluationSettings, run_evaluation

    sizes = list(training_sizes) if isinstance(training_sizes, Iterable) else [training_sizes]
    for index, size in enumerate(sizes):
        check_integer(f"training_sizes[{index}]", size, MIN_TRAINING_SIZE)
    reference = convert_reference(reference)
    select_probed_ranks(reference, lowest_rank)  # reports an invalid rank before a download
    bert = None if model_source is None else load_encoder(model_source, layer, device, threads)
    settings = EvaluationSettings(training=training, training_sizes=sizes, baselines=baselines)
    return run_evaluation(reference, bert, settings, threads)


def analyse_attention(
    reference: ReferenceInput,
    classifier: NeuralClassifier | None = None,
    *,
    rank: str | None = None,
    max_sequences: int = 1000,
    columns: int = 10,
    device: str = "auto",
    seed: int = 0,
    threads: int | None = None,
) -> AttentionResult:
    """Measure where a trained model attends along each marker, and correlate that with the marker's diversity.

    Args:
        reference: A reference with a taxonomy, or the directory of a saved one.
        classifier: What `train_classifier` returned; by default, the trained model that is stored in `reference`.
        rank: The rank whose taxa are the populations for F_ST and D_XY; by default, the rank above genus.
        max_sequences: The maximum number of sequences to sample from each marker, at least 2.
        columns: The number of alignment columns that are averaged into one window.
        device: Where the stored model runs: "auto", "cpu", "cuda" or "cuda:N". A `classifier` stays on its device.
        seed: The seed of the sampling.
        threads: The number of CPU threads for the stored model; by default, all cores.

    Returns:
        One profile per marker, and the tables "attention" and "correlations" through `to_dataframe`.

    Raises:
        InputError: An input is invalid, there is no trained model, or the `lm` extra is not installed.
    """
    check_integer("max_sequences", max_sequences, 2)
    check_integer("columns", columns, 1)
    check_integer("seed", seed, 0)
    if not isinstance(classifier, AttentionModel | None):
        raise InputError(
            f"{format_parameter('classifier')} holds a value of type {type(classifier).__name__}; "
            "give what `train_classifier` returned"
        )
    threads = resolve_threads(threads)
    require_extra("lm", "`analyse_attention`")
    reference = convert_reference(reference)
    rank = select_population_rank(reference, rank)
    if classifier is None:
        purpose = f"`analyse_attention` without {format_parameter('classifier')}"
        classifier = load_neural_classifier(reference, purpose, device, threads)
    settings = AttentionSettings(rank=rank, max_sequences=max_sequences, columns=columns, seed=seed)
    return compute_attention_profiles(reference, classifier, settings)


def _convert_model(model: Any) -> PretrainedModel | str:
    if isinstance(model, PretrainedModel):
        return model
    if not is_path(model):
        raise InputError(
            f"{format_parameter('model')} holds a value of type {type(model).__name__}; "
            "give what `pretrain_model` returned, a directory or a hub name"
        )
    # A path object is always local, even if it looks like a hub name.
    return model if isinstance(model, str) else str(Path(model).absolute())


def _create_training_settings(
    layer: int | None, lowest_rank: str | None, probe_epochs: int, epochs: int, learning_rate: float | None, seed: int
) -> TrainingSettings:
    """Check the arguments that training and evaluation share, and return those that are settings."""
    if layer is not None:
        check_integer("layer", layer, 0)
    check_integer("probe_epochs", probe_epochs, 1)
    check_integer("epochs", epochs, 0)
    check_integer("seed", seed, 0)
    if learning_rate is not None and not (isinstance(learning_rate, Real) and 0 < float(learning_rate) <= 1):
        raise InputError(
            f"{format_parameter('learning_rate')} is {learning_rate!r}; give a number above 0 and at most 1"
        )
    return TrainingSettings(
        probe_epochs=probe_epochs, epochs=epochs, learning_rate=learning_rate, lowest_rank=lowest_rank, seed=seed
    )

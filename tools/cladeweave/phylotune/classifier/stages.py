"""The stages of training: probes on a frozen encoder, and fine-tuning of the encoder with its probes."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from cladeweave.arrays import EncodedSequence, TaxonIds
from cladeweave.encoders.bert.model import Bert
from cladeweave.encoders.checkpoints import compute_fingerprint
from cladeweave.encoders.hardware import create_length_batches
from cladeweave.phylotune.classifier.examples import ExampleSplit, TrainingExamples
from cladeweave.phylotune.classifier.probes import Probes, compute_class_weights
from cladeweave.phylotune.classifier.report import TrainingHistory
from cladeweave.phylotune.classifier.settings import TrainingSettings
from cladeweave.phylotune.classifier.trainer import ParameterGroup, Trainer
from cladeweave.runtime.progress import track_progress

_MIN_BATCHES_PER_EPOCH = 12

_PROBE_BATCH_SIZE = 128
_PROBE_PLATEAU_EPOCHS = 4
# The probes' learning rate at the base width. It is inversely proportional to the square root of the width.
_PROBE_LEARNING_RATE = 1e-2
_PROBE_BASE_WIDTH = 128

_TUNING_BATCH_TOKENS = 4096
_TUNING_PLATEAU_EPOCHS = 2
_TUNING_PROBE_LEARNING_RATE = _PROBE_LEARNING_RATE / 5
# The encoder's default learning rate up to the base width. Beyond it, the rate falls as a power of the width.
_ENCODER_LEARNING_RATE = 1e-3
_ENCODER_BASE_WIDTH = 64
_ENCODER_WIDTH_EXPONENT = 1.4

_CHECKPOINT_NAME_LENGTH = 32


def encode_features(bert: Bert, sequences: Sequence[EncodedSequence], label: str | None = "Encoding") -> Tensor:
    """Return the features [sequence, feature] of `sequences`, on the encoder's device and without gradients."""
    return torch.from_numpy(bert.encode(sequences, label).features).to(bert.hardware.device)


def fit_probes(
    features: Tensor, taxon_ids: TaxonIds, split: ExampleSplit, settings: TrainingSettings
) -> tuple[Probes, TrainingHistory]:
    """Train new probes on the training examples of `split`, until the loss on its held-out examples stops falling.

    Args:
        features: [sequence, feature].
        taxon_ids: [sequence, rank].
        split: Indices into both arrays.
        settings: Gives the seed and the maximum number of epochs.
    """
    training_features = features[split.training]
    training_taxon_ids = taxon_ids[split.training]
    probes = Probes.create_untrained(training_features, training_taxon_ids)
    trainer = _create_probe_trainer(probes, training_features, training_taxon_ids, settings.seed)
    history = trainer.fit(
        lambda: _compute_validation_loss(probes, features[split.held_out], taxon_ids[split.held_out]),
        max_epochs=settings.probe_epochs,
        plateau_epochs=_PROBE_PLATEAU_EPOCHS,
        label="Training probes",
    )
    return probes, history


def refit_probes(features: Tensor, taxon_ids: TaxonIds, history: TrainingHistory, seed: int) -> Probes:
    """Train new probes on all examples, with the learning rates of `history` up to its best epoch.

    The held-out taxa need outputs too. Repeating the schedule keeps valid the thresholds that are calibrated on the
    probes from which `history` comes.

    Args:
        features: [sequence, feature].
        taxon_ids: [sequence, rank].
        history: What `fit_probes` returned. If no epoch improved its validation loss, all its epochs are repeated.
        seed: The seed of the batch order.
    """
    probes = Probes.create_untrained(features, taxon_ids)
    trainer = _create_probe_trainer(probes, features, taxon_ids, seed)
    factors = history.learning_rate_factors[: history.best_epoch or history.epoch_count]
    for epoch, factor in enumerate(track_progress(factors, "Final probes", len(factors))):
        trainer.run_epoch(epoch, factor)
    return probes


def fine_tune_encoder(
    frozen_bert: Bert,
    probes: Probes,
    examples: TrainingExamples,
    split: ExampleSplit,
    settings: TrainingSettings,
    checkpoint_directory: Path | None,
) -> tuple[Bert, TrainingHistory]:
    """Train a copy of the encoder together with `probes`, which are changed in place.

    Args:
        frozen_bert: The pretrained encoder. It is not changed.
        probes: Probes that were trained on the training examples of `split`.
        examples: All examples.
        split: The examples to train on and to validate on.
        settings: Gives the seed, the learning rate and the maximum number of epochs.
        checkpoint_directory: Where each epoch is saved, so that a killed run can resume; None saves nothing.
    """
    bert = frozen_bert.copy_for_training()
    targets = probes.encode_targets(examples.taxon_ids[split.training])
    class_weights = compute_class_weights(targets)
    chunks_by_sequence = [bert.tokenize_chunks(examples.sequences[index]) for index in split.training]
    token_counts = np.zeros(len(chunks_by_sequence), int)
    for index, chunks in enumerate(chunks_by_sequence):
        token_counts[index] = sum(len(chunk.token_ids) for chunk in chunks)
    batch_tokens = max(1, min(_TUNING_BATCH_TOKENS, token_counts.sum() // _MIN_BATCHES_PER_EPOCH))
    held_out_sequences = [examples.sequences[index] for index in split.held_out]

    def generate_losses(epoch: int) -> Iterator[Tensor]:
        batches = create_length_batches(token_counts, batch_tokens, np.random.default_rng([settings.seed, epoch]))
        for batch in track_progress(batches, f"Epoch {epoch + 1}", len(batches)):
            features = bert.compute_features([chunks_by_sequence[index] for index in batch])
            yield probes.compute_loss(features, targets[batch], class_weights)

    def compute_validation_loss() -> float:
        features = encode_features(bert, held_out_sequences, label=None)
        return _compute_validation_loss(probes, features, examples.taxon_ids[split.held_out])

    width_factor = min(1, _ENCODER_BASE_WIDTH / bert.network.shape.width) ** _ENCODER_WIDTH_EXPONENT
    encoder_learning_rate = settings.learning_rate or _ENCODER_LEARNING_RATE * width_factor
    groups = [
        ParameterGroup(list(bert.network.weights.values()), encoder_learning_rate),
        ParameterGroup(probes.parameters, _TUNING_PROBE_LEARNING_RATE),
    ]
    checkpoint_path = None
    if checkpoint_directory:
        checkpoint_path = checkpoint_directory / _compute_checkpoint_name(frozen_bert, examples, settings)
    history = Trainer(groups, generate_losses).fit(
        compute_validation_loss,
        max_epochs=settings.epochs,
        plateau_epochs=_TUNING_PLATEAU_EPOCHS,
        label="Fine-tuning",
        checkpoint_path=checkpoint_path,
    )
    return bert, history


def _compute_checkpoint_name(bert: Bert, examples: TrainingExamples, settings: TrainingSettings) -> str:
    """Hash everything that a checkpoint depends on, so that a stale one is never loaded. `epochs` is only a limit."""
    fingerprint = compute_fingerprint(bert.network.weights, (replace(settings, epochs=0), bert.hardware))
    digest = hashlib.sha256(fingerprint.encode())
    for array in (examples.taxon_ids, *examples.sequences):
        digest.update(array.tobytes())
    return f"{digest.hexdigest()[:_CHECKPOINT_NAME_LENGTH]}.safetensors"


def _create_probe_trainer(probes: Probes, features: Tensor, taxon_ids: TaxonIds, seed: int) -> Trainer:
    targets = probes.encode_targets(taxon_ids)
    class_weights = compute_class_weights(targets)
    sequence_count, width = features.shape
    batch_count = min(sequence_count, max(_MIN_BATCHES_PER_EPOCH, sequence_count // _PROBE_BATCH_SIZE))

    def generate_losses(epoch: int) -> Iterator[Tensor]:
        order = np.random.default_rng([seed, epoch]).permutation(sequence_count)
        for batch in np.array_split(order, batch_count):
            yield probes.compute_loss(features[batch], targets[batch], class_weights)

    learning_rate = _PROBE_LEARNING_RATE * (_PROBE_BASE_WIDTH / width) ** 0.5
    return Trainer([ParameterGroup(probes.parameters, learning_rate)], generate_losses)


@torch.no_grad()
def _compute_validation_loss(probes: Probes, features: Tensor, taxon_ids: TaxonIds) -> float:
    return probes.compute_loss(features, probes.encode_targets(taxon_ids)).item()

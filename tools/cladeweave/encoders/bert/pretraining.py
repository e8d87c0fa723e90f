"""Pretraining of a small masked language model and its tokenizer on the user's sequences."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, linear

from cladeweave.arrays import EncodedSequence
from cladeweave.encoders.batching import create_length_batches
from cladeweave.encoders.bert.config import BertConfig
from cladeweave.encoders.bert.model import Bert
from cladeweave.encoders.bert.network import BertNetwork
from cladeweave.encoders.bert.tokenization import BPE_SPECIAL_TOKENS, BpeTokenizer, Tokens, train_bpe_tokenizer
from cladeweave.encoders.hardware import Hardware
from cladeweave.runtime.progress import track_progress

_POSITION_COUNT = 512
_HEAD_SIZE = 32

_MASK_ID = BPE_SPECIAL_TOKENS.index("[MASK]")
_TARGET_FRACTION = 0.2
_MASKED_TARGET_FRACTION = 0.9  # the other targets stay visible, because no token is masked at inference
_TOKEN_PSEUDOCOUNT = 0.5

_BATCH_TOKEN_COUNT = 2048
_MAX_EPOCH_COUNT = 40
_BASE_LEARNING_RATE = 3e-3
_BASE_HIDDEN_SIZE = 128  # above this size, the learning rate is inversely proportional to the size
_WARMUP_FRACTION = 0.05
_ADAM_BETAS = (0.9, 0.98)
_MAX_GRADIENT_NORM = 1.0

_SEQUENCES_PER_HELD_OUT_SEQUENCE = 20
_MAX_HELD_OUT_SEQUENCE_COUNT = 200
_MAX_EVALUATED_CHUNK_COUNT = 400
_EVALUATION_BATCH_SIZE = 16
_REPORTED_DECIMALS = 3


@dataclass(frozen=True)
class PretrainingSettings:
    """The size of a pretrained model and the length of its training.

    Attributes:
        steps: The maximum number of batches. A small input gets fewer, because the model would memorise it.
        width: The number of channels in a token's hidden state.
        depth: The number of layers.
        vocabulary: The maximum number of token ids.
        seed: The seed of the initial weights and of all sampling.
    """

    steps: int = 3000
    width: int = 64
    depth: int = 2
    vocabulary: int = 4096
    seed: int = 0


@dataclass(frozen=True)
class PretrainingReport:
    """The metrics of a pretrained model. The attribute names are the keys of `metrics.json`.

    Attributes:
        steps: The number of batches that it was trained on.
        parameters: The number of weights.
        bases_per_token: The mean length of a token.
        loss: The cross-entropy of a target token of the held-out sequences, in nats.
        loss_by_frequency: The same loss for a baseline that ignores the context and predicts the token frequencies.
        accuracy: The fraction of those target tokens that the model predicts correctly.
    """

    steps: int
    parameters: int
    bases_per_token: float
    loss: float
    loss_by_frequency: float
    accuracy: float


@dataclass(frozen=True)
class _MaskedTokenTask:
    """Masked language modelling. The output layer is the word embedding, with `log_frequencies` as a fixed bias."""

    bert: Bert
    log_frequencies: Tensor
    rng: np.random.Generator

    def predict_targets(self, chunks: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        """Draw at least one target token, and return the logits [target, token id] and the true ids [target]."""
        token_ids, attention_mask = self.bert.build_inputs(chunks)
        is_special = token_ids < len(BPE_SPECIAL_TOKENS)
        draws = torch.from_numpy(self.rng.random(token_ids.shape)).to(token_ids.device).masked_fill(is_special, 1)
        is_target = (draws < _TARGET_FRACTION) | (draws == draws.min())
        masked_ids = token_ids.masked_fill(draws < _MASKED_TARGET_FRACTION * _TARGET_FRACTION, _MASK_ID)
        network = self.bert.network
        word_embeddings = network.weights["embeddings.word_embeddings.weight"]
        with self.bert.create_autocast():
            *_, final_states = network.iterate_hidden_states(masked_ids, attention_mask)
            logits = linear(final_states[is_target], word_embeddings, self.log_frequencies)
        return logits.float(), token_ids[is_target]


def pretrain_bert(
    sequences: Sequence[EncodedSequence], settings: PretrainingSettings, hardware: Hardware
) -> tuple[Bert, PretrainingReport]:
    """Train a tokenizer and a BERT from scratch.

    Args:
        sequences: At least two unaligned sequences. One in 20, up to 200, is held out for the report.
        settings: The model's size and the length of training.
        hardware: The device and the precision.

    Returns:
        The trained model and its metrics.
    """
    rng = np.random.default_rng(settings.seed)
    tokenizer = train_bpe_tokenizer(sequences, settings.vocabulary, rng)
    bert = _create_untrained_bert(tokenizer, settings, hardware)
    training_chunks, held_out_chunks = _split_sequences(bert, sequences, rng)

    training_ids = np.concatenate([chunk.token_ids for chunk in training_chunks])
    token_counts = np.bincount(training_ids, minlength=bert.network.config.vocabulary_size) + _TOKEN_PSEUDOCOUNT
    log_frequencies = torch.from_numpy(np.log(token_counts / token_counts.sum())).float().to(hardware.device)
    task = _MaskedTokenTask(bert, log_frequencies, rng)

    steps_per_epoch = math.ceil(int(token_counts.sum()) / _BATCH_TOKEN_COUNT)
    step_count = min(settings.steps, _MAX_EPOCH_COUNT * steps_per_epoch)
    _train_weights(task, training_chunks, step_count)

    logits, target_ids = _predict_held_out_targets(task, held_out_chunks)
    base_count = sum(len(sequence) for sequence in sequences)
    token_count = len(training_ids) + sum(len(chunk.token_ids) for chunk in held_out_chunks)
    report = PretrainingReport(
        steps=step_count,
        parameters=sum(tensor.numel() for tensor in bert.network.weights.values()),
        bases_per_token=_round_metric(base_count / token_count),
        loss=_round_metric(cross_entropy(logits, target_ids)),
        loss_by_frequency=_round_metric(-log_frequencies[target_ids].mean()),
        accuracy=_round_metric((logits.argmax(1) == target_ids).float().mean()),
    )
    return bert, report


def _create_untrained_bert(tokenizer: BpeTokenizer, settings: PretrainingSettings, hardware: Hardware) -> Bert:
    config = BertConfig(
        layer_count=settings.depth,
        hidden_size=settings.width,
        head_count=max(1, settings.width // _HEAD_SIZE),
        intermediate_size=2 * settings.width,
        vocabulary_size=tokenizer.backend.get_vocab_size(),
        position_count=_POSITION_COUNT,
    )
    weights = {key: tensor.to(hardware.device) for key, tensor in config.create_random_weights(settings.seed).items()}
    bert = Bert(name="pretrained", network=BertNetwork(config, weights), tokenizer=tokenizer, hardware=hardware)
    return bert.copy_for_training()


def _split_sequences(
    bert: Bert, sequences: Sequence[EncodedSequence], rng: np.random.Generator
) -> tuple[list[Tokens], list[Tokens]]:
    """Return the training chunks and the held-out chunks. All chunks of a sequence are in the same list."""
    chunks_by_sequence = [bert.tokenize_chunks(sequences[index]) for index in rng.permutation(len(sequences))]
    held_out_count = min(math.ceil(len(sequences) / _SEQUENCES_PER_HELD_OUT_SEQUENCE), _MAX_HELD_OUT_SEQUENCE_COUNT)
    training_chunks = list(chain.from_iterable(chunks_by_sequence[held_out_count:]))
    held_out_chunks = list(chain.from_iterable(chunks_by_sequence[:held_out_count]))
    return training_chunks, held_out_chunks


def _train_weights(task: _MaskedTokenTask, chunks: Sequence[Tokens], step_count: int) -> None:
    network = task.bert.network
    parameters = list(network.weights.values())
    optimiser = torch.optim.AdamW(parameters, betas=_ADAM_BETAS, fused=True)
    peak_learning_rate = _BASE_LEARNING_RATE * _BASE_HIDDEN_SIZE / max(network.config.hidden_size, _BASE_HIDDEN_SIZE)
    batches = islice(_generate_batches(chunks, task.rng), step_count)
    for step, batch in track_progress(enumerate(batches), "Pretraining", step_count):
        warmup_factor = (step + 1) / (_WARMUP_FRACTION * step_count)
        decay_factor = 1 - step / step_count
        optimiser.param_groups[0]["lr"] = peak_learning_rate * min(warmup_factor, decay_factor)
        optimiser.zero_grad()
        logits, target_ids = task.predict_targets(batch)
        cross_entropy(logits, target_ids).backward()
        torch.nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT_NORM)
        optimiser.step()


def _generate_batches(chunks: Sequence[Tokens], rng: np.random.Generator) -> Iterator[list[Tokens]]:
    """Yield random batches for an unlimited number of epochs."""
    lengths = np.array([len(chunk.token_ids) for chunk in chunks])
    while True:
        for batch in create_length_batches(lengths, _BATCH_TOKEN_COUNT, rng):
            yield [chunks[index] for index in batch]


def _predict_held_out_targets(task: _MaskedTokenTask, chunks: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
    evaluated_chunks = chunks[:_MAX_EVALUATED_CHUNK_COUNT]
    logits_by_batch = []
    target_ids_by_batch = []
    with torch.no_grad():
        for start in range(0, len(evaluated_chunks), _EVALUATION_BATCH_SIZE):
            logits, target_ids = task.predict_targets(evaluated_chunks[start : start + _EVALUATION_BATCH_SIZE])
            logits_by_batch.append(logits)
            target_ids_by_batch.append(target_ids)
    return torch.cat(logits_by_batch), torch.cat(target_ids_by_batch)


def _round_metric(value: float | Tensor) -> float:
    return round(float(value), _REPORTED_DECIMALS)

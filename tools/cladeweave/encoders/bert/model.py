"""A BERT with its tokenizer, for sequences of any length."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import torch
from torch import Tensor

from cladeweave.arrays import EncodedSequence, FloatArray
from cladeweave.encoders.batching import Batcher, pad_rows
from cladeweave.encoders.bert.network import BertNetwork
from cladeweave.encoders.bert.tokenization import Tokenizer, Tokens
from cladeweave.encoders.hardware import Hardware
from cladeweave.runtime.progress import track_progress

_MAX_ALIBI_TOKEN_COUNT = 2048  # ALiBi has no length limit, but the cost of attention is quadratic
_ADDED_TOKEN_COUNT = 2  # CLS and SEP
_SEQUENCES_PER_SHARD = 512
_MIN_MEAN_ATTENTION = 1e-30  # prevents division by zero


@dataclass(frozen=True)
class BertOutput:
    """The result of `Bert.encode`.

    Attributes:
        features: The final state of the CLS token [sequence, channel], averaged over each sequence's chunks.
        attention: For each sequence, the CLS token's attention to each base in the last layer. It is scaled so that
            its mean over the tokens of a chunk is 1.
    """

    features: FloatArray
    attention: list[FloatArray]


@dataclass(frozen=True)
class Bert:
    """A BERT that is ready to run. A sequence that exceeds its context length is processed in chunks.

    Attributes:
        name: The model's name, without its owner or parent directory.
        network: The architecture and the weights.
        tokenizer: The tokenizer that the weights were trained with.
        hardware: The device that holds the weights, and the precision.
    """

    name: str
    network: BertNetwork
    tokenizer: Tokenizer
    hardware: Hardware

    def tokenize_chunks(self, sequence: EncodedSequence) -> list[Tokens]:
        """Return the tokens of `sequence`, in chunks that fit the context length."""
        context_length = self.network.config.position_count or _MAX_ALIBI_TOKEN_COUNT
        return self.tokenizer.tokenize(sequence).split_into_chunks(context_length - _ADDED_TOKEN_COUNT)

    def build_inputs(self, chunks: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        """Return the token ids, with CLS, SEP and padding, and the attention mask. Both are [chunk, position]."""
        tokenizer = self.tokenizer
        rows = [np.concatenate([[tokenizer.cls_id], chunk.token_ids, [tokenizer.separator_id]]) for chunk in chunks]
        token_ids = pad_rows(rows, tokenizer.padding_id, self.hardware.device)
        attention_mask = pad_rows([np.ones(len(row), bool) for row in rows], False, self.hardware.device)
        return token_ids, attention_mask

    def create_autocast(self) -> torch.autocast:
        """Return the context in which `network` computes in the hardware's precision. The weights stay float32."""
        is_enabled = self.hardware.compute_dtype == torch.bfloat16
        return torch.autocast(self.hardware.device.type, torch.bfloat16, enabled=is_enabled)

    def create_batcher(self) -> Batcher:
        """Return a `Batcher` for this model's working memory."""
        config = self.network.config
        attention_score_count = config.head_count * _MAX_ALIBI_TOKEN_COUNT
        values_per_token = 8 * config.hidden_size + 4 * config.intermediate_size + 2 * attention_score_count
        return Batcher(self.hardware, values_per_token * torch.float32.itemsize)

    def compute_features(self, chunks_by_sequence: Sequence[Sequence[Tokens]]) -> Tensor:
        """Compute `BertOutput.features` for one training batch, with gradients.

        Args:
            chunks_by_sequence: The result of `tokenize_chunks` for each sequence.

        Returns:
            The float32 features [sequence, channel].
        """
        token_ids, attention_mask = self.build_inputs(list(chain.from_iterable(chunks_by_sequence)))
        with self.create_autocast():
            cls_states, _ = self.network.compute_cls_output(token_ids, attention_mask)
        chunk_counts = [len(chunks) for chunks in chunks_by_sequence]
        return torch.stack([sequence_states.mean(0) for sequence_states in cls_states.split(chunk_counts)])

    def encode(self, sequences: Sequence[EncodedSequence], label: str | None = None) -> BertOutput:
        """Compute the features and the attention of each sequence, without gradients.

        Args:
            sequences: Unaligned sequences.
            label: The label of the progress display, or None for no display.
        """
        # Sorting by content makes the batches, and hence the rounding errors, independent of the input order.
        order = sorted(range(len(sequences)), key=lambda index: (len(sequences[index]), sequences[index].tobytes()))
        shard_starts = range(0, len(order), _SEQUENCES_PER_SHARD)
        features: dict[int, FloatArray] = {}
        attention: dict[int, FloatArray] = {}
        for start in track_progress(shard_starts, label, len(shard_starts)):
            indices = order[start : start + _SEQUENCES_PER_SHARD]
            shard_output = self._encode_shard([sequences[index] for index in indices])
            features.update(zip(indices, shard_output.features, strict=True))
            attention.update(zip(indices, shard_output.attention, strict=True))
        return BertOutput(
            features=np.array([features[index] for index in range(len(sequences))]),
            attention=[attention[index] for index in range(len(sequences))],
        )

    def copy_for_training(self) -> Bert:
        """Return a copy whose weights require gradients."""
        weights = {key: tensor.detach().clone().requires_grad_() for key, tensor in self.network.weights.items()}
        return replace(self, network=replace(self.network, weights=weights))

    def _encode_shard(self, sequences: Sequence[EncodedSequence]) -> BertOutput:
        chunks_by_sequence = [self.tokenize_chunks(sequence) for sequence in sequences]
        all_chunks = list(chain.from_iterable(chunks_by_sequence))

        def encode_batch(batch: list[int]) -> Tensor:
            """Return a row per chunk, with the CLS state followed by the attention to each position."""
            token_ids, attention_mask = self.build_inputs([all_chunks[index] for index in batch])
            with self.create_autocast():
                return torch.cat(self.network.compute_cls_output(token_ids, attention_mask), 1)

        lengths = [len(chunk.token_ids) + _ADDED_TOKEN_COUNT for chunk in all_chunks]
        remaining_rows = iter(self.create_batcher().run_batches(encode_batch, lengths))
        hidden_size = self.network.config.hidden_size
        features = []
        attention = []
        for sequence, chunks in zip(sequences, chunks_by_sequence, strict=True):
            rows = list(islice(remaining_rows, len(chunks)))
            features.append(np.mean([row[:hidden_size] for row in rows], 0))
            attention_rows = [row[hidden_size:] for row in rows]
            attention.append(_compute_base_attention(attention_rows, chunks, len(sequence)))
        return BertOutput(np.array(features), attention)


def _compute_base_attention(
    attention_rows: Sequence[FloatArray], chunks: Sequence[Tokens], base_count: int
) -> FloatArray:
    """Convert each chunk's attention by input position to one sequence's `BertOutput.attention`."""
    chunk_scores = []
    for attention_row, chunk in zip(attention_rows, chunks, strict=True):
        token_attention = attention_row[1 : 1 + len(chunk.token_ids)]  # without CLS, SEP and padding
        chunk_scores.append(token_attention / np.maximum(token_attention.mean(), _MIN_MEAN_ATTENTION))
    tokens = Tokens.concatenate_chunks(chunks)
    return tokens.average_by_base(np.concatenate(chunk_scores), base_count).astype(np.float32)

"""An encoder for the DNABERT family."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from cladeweave.arrays import EncodedSequence, FloatArray
from cladeweave.encoders.batching import pad_rows
from cladeweave.encoders.bert.files import load_bert
from cladeweave.encoders.bert.tokenization import Tokens
from cladeweave.encoders.checkpoints import compute_fingerprint
from cladeweave.encoders.hardware import Hardware
from cladeweave.encoders.protocol import EncoderSettings


class BertEncoder:
    """An `Encoder` that averages the hidden states of the tokens that overlap the pooled bases.

    Args:
        settings: The model, its layers and the pooling.
        hardware: The device and the precision.
    """

    def __init__(self, settings: EncoderSettings, hardware: Hardware) -> None:
        self._bert = load_bert(settings.model, hardware, overlapping_kmers=True, random_weights=settings.random_weights)
        config = self._bert.network.config
        self._layer_indices = settings.select_layers(config.layer_count, default_layer=config.layer_count - 1)
        self._pool_last = settings.pool_last
        self._batcher = self._bert.create_batcher()
        self.layers = [str(layer_index) for layer_index in self._layer_indices]
        fingerprint = compute_fingerprint(self._bert.network.weights, config.format_for_fingerprint())
        self.provenance = settings.build_provenance(self._bert.name, fingerprint, hardware.precision)

    def embed(self, windows: Sequence[EncodedSequence]) -> FloatArray:
        """Return the float32 embeddings [window, layer, channel]."""
        chunks: list[Tokens] = []
        pooling_masks = []
        first_chunk_indices = []
        for window in windows:
            first_chunk_indices.append(len(chunks))
            pooling_start = len(window) - self._pool_last if self._pool_last else 0
            for chunk in self._bert.tokenize_chunks(window):
                is_pooled = chunk.ends > pooling_start
                if is_pooled.any():
                    chunks.append(chunk)
                    pooling_masks.append(np.pad(is_pooled, 1).astype(np.float32))  # zero for CLS and SEP

        def sum_batch(batch: list[int]) -> Tensor:
            return self._sum_states([chunks[index] for index in batch], [pooling_masks[index] for index in batch])

        chunk_sums = self._batcher.run_batches(sum_batch, [len(mask) for mask in pooling_masks])
        window_sums = np.add.reduceat(chunk_sums, first_chunk_indices)
        pooled_token_counts = np.add.reduceat([mask.sum() for mask in pooling_masks], first_chunk_indices)
        return window_sums / pooled_token_counts[:, None, None]

    def _sum_states(self, chunks: Sequence[Tokens], pooling_masks: Sequence[FloatArray]) -> Tensor:
        """Return the sum of the masked hidden states of each chunk, as [chunk, layer, channel]."""
        padded_masks = pad_rows(pooling_masks, 0, self._bert.hardware.device)[..., None]
        token_ids, attention_mask = self._bert.build_inputs(chunks)
        required_layer_count = self._layer_indices[-1] + 1
        layer_sums = []
        with self._bert.create_autocast():
            layer_outputs = self._bert.network.iterate_hidden_states(token_ids, attention_mask)
            for layer_index, states in enumerate(islice(layer_outputs, required_layer_count)):
                if layer_index in self._layer_indices:
                    layer_sums.append((padded_masks * states).sum(1))
            return torch.stack(layer_sums, 1)

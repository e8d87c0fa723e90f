"""An encoder for Evo 2, with the native or the upstream backend."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from cladeweave.alphabet import decode_sequence
from cladeweave.arrays import EncodedSequence, FloatArray, IntArray
from cladeweave.encoders.batching import Batcher, pad_rows
from cladeweave.encoders.checkpoints import compute_fingerprint
from cladeweave.encoders.evo2.config import Evo2Config
from cladeweave.encoders.evo2.network import NativeNetwork
from cladeweave.encoders.evo2.random_weights import RandomWeights
from cladeweave.encoders.evo2.source import Evo2Source
from cladeweave.encoders.evo2.upstream import UpstreamNetwork, has_fp8_support, require_upstream_package
from cladeweave.encoders.hardware import Hardware
from cladeweave.encoders.protocol import EncoderSettings
from cladeweave.encoders.verification import KernelVerifier
from cladeweave.errors import InputError, format_parameter

_PADDING_ID = 1
_UPSTREAM_MEMORY_FACTOR = 3  # the upstream backend's working memory, relative to the native backend's
_SPECTRUM_BYTES_PER_VALUE = 16  # a long filter caches complex64 values for up to twice the window length


def validate_evo2_settings(
    source: Evo2Source, settings: EncoderSettings, hardware: Hardware, max_window_length: int
) -> None:
    """Check that the model can run, before its weights are downloaded.

    Args:
        source: The model.
        settings: The layers and the backend.
        hardware: The device and the precision.
        max_window_length: The length of the longest window, in bases.

    Raises:
        InputError: A layer does not exist, the windows are too long, the memory is insufficient, or the backend is
            unavailable or unsuitable.
    """
    config = source.config
    is_upstream = settings.backend == "evo2"
    block_count = settings.select_layers(config.block_count, config.default_layer)[-1] + 1
    if config.requires_fp8 and not settings.random_weights and not (is_upstream and has_fp8_support(hardware)):
        raise InputError(
            f"{source.name}: gives wrong embeddings without FP8; use evo2_7b, "
            f"or {format_parameter('backend', 'evo2')} with Transformer Engine on a GPU that has FP8"
        )
    if max_window_length > config.max_seqlen:
        raise InputError(
            f"{source.name}: accepts at most {config.max_seqlen:,} bases, and a window has {max_window_length:,}; "
            f"choose a shorter {format_parameter('window')}"
        )

    required_bytes = max_window_length * _estimate_bytes_per_token(config)
    if is_upstream:
        require_upstream_package(hardware)
        if settings.random_weights:
            raise InputError(
                f"{format_parameter('random_weights', True)} requires the native backend; "
                f"omit {format_parameter('backend', settings.backend)}"
            )
        # Upstream loads every block in float32, distributed over all GPUs.
        required_bytes += torch.float32.itemsize * config.count_parameters() // max(1, torch.cuda.device_count())
    else:
        long_filter_count = config.block_types[:block_count].count("hcl")
        required_bytes += _SPECTRUM_BYTES_PER_VALUE * max_window_length * config.hidden_size * long_filter_count
        required_bytes += config.count_parameters(block_count) * hardware.weight_dtype.itemsize
    hardware.require_memory(source.name, required_bytes)


def tokenize_sequence(sequence: EncodedSequence) -> IntArray:
    """Return Evo 2's token ids: the ASCII code of each upper-case base, without special tokens."""
    return np.frombuffer(decode_sequence(sequence).encode(), np.uint8).astype(np.int64)


class Evo2Encoder:
    """An `Encoder` that averages Evo 2's residual stream over the last bases of each window.

    Args:
        source: The model.
        settings: Settings that `validate_evo2_settings` accepts.
        hardware: The device and the precision.

    Attributes:
        network: The forward pass of the selected backend.
    """

    def __init__(self, source: Evo2Source, settings: EncoderSettings, hardware: Hardware) -> None:
        config = source.config
        self._layer_indices = settings.select_layers(config.block_count, config.default_layer)
        self._pool_last = settings.pool_last
        self._device = hardware.device
        weights = RandomWeights(config) if settings.random_weights else source.load_weights()
        bytes_per_token = _estimate_bytes_per_token(config)

        self.network: NativeNetwork | UpstreamNetwork
        self._kernel_verifier: KernelVerifier | None = None
        if settings.backend == "evo2":
            self.network = UpstreamNetwork(source.fetch_checkpoint(), config, hardware)
            bytes_per_token *= _UPSTREAM_MEMORY_FACTOR
        else:
            self.network = NativeNetwork(weights, config, self._layer_indices[-1] + 1, hardware)
            if hardware.is_compilation_enabled:
                self._kernel_verifier = KernelVerifier(hardware.precision)
        self._batcher = Batcher(hardware, bytes_per_token)

        self.layers = [str(layer_index) for layer_index in self._layer_indices]
        # The config determines random weights, so they are not drawn again to be hashed.
        fingerprint = compute_fingerprint({} if settings.random_weights else weights, config.format_for_fingerprint())
        self.provenance = settings.build_provenance(source.name, fingerprint, hardware.precision)

    def embed(self, windows: Sequence[EncodedSequence]) -> FloatArray:
        """Return the float32 embeddings [window, layer, channel]."""

        def embed_batch(batch: list[int]) -> Tensor:
            return self._embed_windows([windows[index] for index in batch])

        return np.array(self._batcher.run_batches(embed_batch, [len(window) for window in windows]))

    def _embed_windows(self, windows: Sequence[EncodedSequence]) -> Tensor:
        # The model is causal, so padding on the right does not affect earlier positions.
        token_ids = pad_rows([tokenize_sequence(window) for window in windows], _PADDING_ID, self._device)
        pooling_weights = _compute_pooling_weights([len(window) for window in windows], self._pool_last)
        forward = partial(
            self.network.compute_pooled_states, token_ids, pooling_weights.to(self._device), self._layer_indices
        )
        if self._kernel_verifier is None:
            return forward()
        return self._kernel_verifier.run_batch(forward)


def _estimate_bytes_per_token(config: Evo2Config) -> int:
    """Return an estimate of the native backend's working memory."""
    return torch.float32.itemsize * (12 * config.hidden_size + 3 * config.inner_mlp_size)


def _compute_pooling_weights(window_lengths: Sequence[int], pool_last: int) -> Tensor:
    """Return float32 weights [window, position], from the first position that any window pools to the batch's end."""
    ends = np.array(window_lengths)[:, None]
    starts = np.maximum(ends - pool_last, 0) if pool_last else np.zeros_like(ends)
    positions = np.arange(starts.min(), ends.max())
    is_pooled = (starts <= positions) & (positions < ends)
    return torch.from_numpy(is_pooled / (ends - starts)).float()

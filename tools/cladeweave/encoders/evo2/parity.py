"""Comparison of the native backend with the upstream package, on the user's weights and hardware."""

import gc
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from cladeweave.arrays import EncodedSequence, FloatArray
from cladeweave.encoders.evo2.encoder import Evo2Encoder, tokenize_sequence, validate_evo2_settings
from cladeweave.encoders.evo2.source import Evo2Source, find_evo2_source
from cladeweave.encoders.hardware import Hardware, select_hardware
from cladeweave.encoders.protocol import EncoderSettings
from cladeweave.errors import InputError

# In bfloat16, upstream differs from its own float32 result by 2e-2 at a position and by 3e-3 in a pooled vector.
_POSITION_TOLERANCES = {"float32": 1e-4, "bfloat16": 1e-1}
_POOLED_TOLERANCES = {"float32": 1e-5, "bfloat16": 2e-2}
_SECONDS_DECIMALS = 4


@dataclass(frozen=True, kw_only=True)
class ParityReport:
    """The result of `compare_backends`. Errors are relative, in the L2 norm.

    Attributes:
        layer: The index of the block whose output is compared.
        precision: The name of the weights' dtype.
        device: The name of the device.
        position_error: The error of the states of the first window: the maximum over positions in float32, and the
            median in bfloat16.
        pooled_error: The maximum error of a window's embedding.
        position_tolerance: The exclusive upper bound for `position_error`.
        pooled_tolerance: The exclusive upper bound for `pooled_error`.
        native_seconds: The native backend's run time per window.
        upstream_seconds: The upstream backend's run time per window.
    """

    layer: int
    precision: str
    device: str
    position_error: float
    pooled_error: float
    position_tolerance: float
    pooled_tolerance: float
    native_seconds: float
    upstream_seconds: float

    @property
    def is_within_tolerance(self) -> bool:
        """Whether both errors are less than their tolerances."""
        return self.position_error < self.position_tolerance and self.pooled_error < self.pooled_tolerance

    def to_dict(self) -> dict[str, object]:
        """Return the JSON object that `cladeweave check` prints. Its keys are a public format."""
        return {
            "agrees": self.is_within_tolerance,
            "layer": self.layer,
            "precision": self.precision,
            "device": self.device,
            "position_error": self.position_error,
            "pooled_error": self.pooled_error,
            "tolerances": [self.position_tolerance, self.pooled_tolerance],
            "native_seconds": self.native_seconds,
            "stock_seconds": self.upstream_seconds,
        }


@dataclass(frozen=True)
class _BackendOutput:
    states: FloatArray  # of the first window, as [1, position, channel]
    embeddings: FloatArray
    seconds_per_window: float


def compare_backends(settings: EncoderSettings, windows: Sequence[EncodedSequence], threads: int) -> ParityReport:
    """Run both backends on the same windows, and measure their differences and run times.

    Args:
        settings: The model, pooling, device and precision. Only the last of its layers is compared.
        windows: At least one window.
        threads: The number of CPU threads.

    Raises:
        InputError: The model is not Evo 2, or a backend cannot run it.
    """
    source = find_evo2_source(settings.model)
    hardware = select_hardware(settings.device, settings.dtype, threads)
    if source is None:
        raise InputError(
            f"{settings.model}: not an Evo 2 model, so it has only one backend; give evo2_7b or an Evo 2 directory"
        )
    layer_index = settings.select_layers(source.config.block_count, source.config.default_layer)[-1]
    native_settings = replace(settings, backend="native", layers=(layer_index,))
    upstream_settings = replace(native_settings, backend="evo2")
    max_window_length = max(len(window) for window in windows)
    validate_evo2_settings(source, native_settings, hardware, max_window_length)
    validate_evo2_settings(source, upstream_settings, hardware, max_window_length)

    native = _run_backend(source, native_settings, hardware, windows, layer_index)
    upstream = _run_backend(source, upstream_settings, hardware, windows, layer_index)
    position_errors = compute_relative_errors(native.states, upstream.states)
    position_error = position_errors.max() if hardware.precision == "float32" else np.median(position_errors)
    return ParityReport(
        layer=layer_index,
        precision=hardware.precision,
        device=str(hardware.device),
        position_error=float(position_error),
        pooled_error=float(compute_relative_errors(native.embeddings, upstream.embeddings).max()),
        position_tolerance=_POSITION_TOLERANCES[hardware.precision],
        pooled_tolerance=_POOLED_TOLERANCES[hardware.precision],
        native_seconds=native.seconds_per_window,
        upstream_seconds=upstream.seconds_per_window,
    )


def compute_relative_errors(actual: FloatArray, expected: FloatArray) -> FloatArray:
    """Return the relative L2 error of each vector of `actual` [..., channel]."""
    return np.linalg.norm(actual - expected, axis=-1) / np.linalg.norm(expected, axis=-1)


def _run_backend(
    source: Evo2Source,
    settings: EncoderSettings,
    hardware: Hardware,
    windows: Sequence[EncodedSequence],
    layer_index: int,
) -> _BackendOutput:
    gc.collect()  # frees the previous backend, so that only one model is in memory
    encoder = Evo2Encoder(source, settings, hardware)
    token_ids = torch.from_numpy(tokenize_sequence(windows[0]))[None].to(hardware.device)
    with torch.inference_mode():
        states = encoder.network.compute_states(token_ids, layer_index)
    if hardware.is_gpu:
        encoder.embed(windows)  # compiles the kernels before the timed call
    start_time = time.perf_counter()
    embeddings = encoder.embed(windows)
    seconds_per_window = (time.perf_counter() - start_time) / len(windows)
    return _BackendOutput(
        states=states.float().cpu().numpy(),
        embeddings=embeddings,
        seconds_per_window=round(seconds_per_window, _SECONDS_DECIMALS),
    )

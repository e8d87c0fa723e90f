"""The sequence mixers of Evo 2's blocks: gated Hyena convolutions and rotary attention."""

from collections.abc import Callable, Mapping
from typing import Protocol

import torch
from torch import Tensor
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import linear, pad, scaled_dot_product_attention

from cladeweave.encoders.evo2.config import Evo2Config
from cladeweave.encoders.evo2.filters import Filter, LongFilter, MediumFilter, ShortFilter, apply_taps
from cladeweave.encoders.hardware import Hardware

_FILTER_CLASSES: dict[str, Callable[..., Filter]] = {"hcs": ShortFilter, "hcm": MediumFilter, "hcl": LongFilter}
_CPU_TILE_VALUE_COUNT = 2**17  # a CPU filters this many values at a time, so that they stay in its cache

# The indices of a Hyena block's three projections.
_GATE = 0
_KEY = 1
_VALUE = 2


class Mixer(Protocol):
    """The operation of a block that mixes positions, up to but excluding its output projection.

    Attributes:
        output_module_name: The name of that projection in the block's weights.
    """

    output_module_name: str

    def mix_positions(self, states: Tensor, start_position: int) -> Tensor:
        """Return the outputs from `start_position` on, as [window * position, channel].

        Args:
            states: The normalised residual stream [window, position, channel], at all positions.
            start_position: The first position whose output is needed.
        """


def convert_weight(tensor: Tensor, hardware: Hardware, input_scale: Tensor | None = None) -> Tensor:
    """Return a checkpoint's tensor on the hardware's device and in its weight dtype.

    Args:
        tensor: A matrix [output, input], or a bias.
        hardware: The target device and dtype.
        input_scale: The scale [input] of the preceding normalisation, which is folded into the matrix in float32.
    """
    tensor = tensor.to(hardware.device)
    if input_scale is not None:
        tensor = tensor * input_scale.to(hardware.device, torch.float32)
    return tensor.to(hardware.weight_dtype)


class HyenaMixer:
    """A `Mixer` that computes `gate * filter(key * value)`, after a 3-tap convolution of each projection."""

    output_module_name = "out_filter_dense"

    def __init__(self, weights: Mapping[str, Tensor], block_type: str, config: Evo2Config, hardware: Hardware) -> None:
        channel_count = config.hidden_size
        # The checkpoint interleaves the rows of the gate, the key and the value. Here each is contiguous.
        interleaved_rows = weights["projections.weight"].reshape(channel_count, 3, channel_count)
        projection = interleaved_rows.transpose(0, 1).flatten(0, 1)
        self._projection = convert_weight(projection, hardware, weights["pre_norm.scale"])
        taps = weights["filter.short_filter_weight"].reshape(channel_count, 3, 3).permute(2, 1, 0)
        self._taps = taps.to(hardware.device, torch.float32).contiguous()[..., None, None]  # [tap, projection, channel]
        self._filter = _FILTER_CLASSES[block_type](weights, channel_count, hardware)
        self._group_size = channel_count // config.hcm_filter_groups
        self._is_gpu = hardware.is_gpu
        self._compute_filter_input = hardware.compile_kernel(_compute_filter_input)
        self._write_gated_output = hardware.compile_kernel(_write_gated_output)

    def mix_positions(self, states: Tensor, start_position: int) -> Tensor:
        window_count, length, channel_count = states.shape
        projections = self._projection.to(states.dtype) @ states.flatten(0, 1).T
        projections = projections.view(3, channel_count, window_count, length)
        output = states.new_empty(channel_count, window_count, length)
        padding = self._filter.compute_padding(length)
        tile_size = channel_count if self._is_gpu else self._compute_cpu_tile_size(window_count * length)
        for first_channel in range(0, channel_count, tile_size):
            channels = slice(first_channel, first_channel + tile_size)
            tile_projections = projections[:, channels]
            tile_taps = self._taps[:, :, channels]
            signal = self._compute_filter_input(tile_projections, tile_taps, padding, self._filter.signal_dtype)
            filtered = self._filter.apply(signal, channels)
            self._write_gated_output(output[channels], tile_projections, tile_taps, filtered)
        return output[..., start_position:].flatten(1).T

    def _compute_cpu_tile_size(self, values_per_channel: int) -> int:
        """Return the number of channels to filter at a time, as a multiple of the medium filter's group size."""
        group_count = max(1, _CPU_TILE_VALUE_COUNT // (values_per_channel * self._group_size))
        return group_count * self._group_size


def _compute_filter_input(projections: Tensor, taps: Tensor, padding: int, dtype: torch.dtype) -> Tensor:
    key = apply_taps(projections[_KEY], taps[:, _KEY])
    value = apply_taps(projections[_VALUE], taps[:, _VALUE])
    return pad((key * value).to(dtype), (0, padding))


def _write_gated_output(output: Tensor, projections: Tensor, taps: Tensor, filtered: Tensor) -> None:
    length = projections.shape[-1]
    gate = apply_taps(projections[_GATE], taps[:, _GATE])
    output.copy_(gate * filtered[..., :length])


class AttentionMixer:
    """A `Mixer` that computes causal multi-head attention with rotary position embeddings."""

    output_module_name = "inner_mha_cls.out_proj"

    def __init__(self, weights: Mapping[str, Tensor], config: Evo2Config, hardware: Hardware) -> None:
        channel_count = config.hidden_size
        self._head_count = config.num_attention_heads
        # The checkpoint orders the rows by head, and within a head as query, key and value.
        rows_by_head = weights["inner_mha_cls.Wqkv.weight"].reshape(self._head_count, 3, -1, channel_count)
        projection = convert_weight(rows_by_head.transpose(0, 1).flatten(0, 2), hardware, weights["pre_norm.scale"])
        self._query_projection, self._key_value_projection = projection.split([channel_count, 2 * channel_count])
        # The stored frequencies are rounded, so recomputing them from the formula would change the result.
        self._frequencies = weights["inner_mha_cls.rotary_emb.inv_freq"].to(hardware.device, torch.float32)
        self._position_divisor = config.position_divisor
        self._apply_rotary_embedding = hardware.compile_kernel(_apply_rotary_embedding)

    def mix_positions(self, states: Tensor, start_position: int) -> Tensor:
        _, length, channel_count = states.shape
        positions = torch.arange(length, device=states.device, dtype=torch.float32) / self._position_divisor
        angles = positions[:, None, None] * self._frequencies
        cosines = angles.cos()
        sines = angles.sin()

        query = linear(states[:, start_position:], self._query_projection.to(states.dtype))
        query = query.unflatten(-1, (self._head_count, -1))
        keys_and_values = linear(states, self._key_value_projection.to(states.dtype))
        key, value = keys_and_values.unflatten(-1, (2, self._head_count, -1)).unbind(2)
        query = self._apply_rotary_embedding(query, cosines[start_position:], sines[start_position:])
        key = self._apply_rotary_embedding(key, cosines, sines)

        # With fewer queries than keys, `is_causal` would align the queries with the first keys instead of the last.
        mask = causal_lower_right(length - start_position, length) if start_position > 0 else None
        head_outputs = scaled_dot_product_attention(
            query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2), mask, is_causal=mask is None
        )
        return head_outputs.transpose(1, 2).reshape(-1, channel_count)


def _apply_rotary_embedding(vectors: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
    real, imaginary = vectors.float().chunk(2, -1)
    rotated_real = real * cosines - imaginary * sines
    rotated_imaginary = imaginary * cosines + real * sines
    return torch.cat([rotated_real, rotated_imaginary], -1).to(vectors.dtype)

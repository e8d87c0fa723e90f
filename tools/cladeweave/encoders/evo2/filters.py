"""Hyena's three causal filters. A signal is [channel, window, position], so that positions are contiguous."""

from collections.abc import Mapping
from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import pad

from cladeweave.encoders.hardware import Hardware

_COARSE_LAG_STEP = 64  # the long filter's impulse response is computed in segments of this length


class Filter(Protocol):
    """A causal convolution of each channel.

    Attributes:
        signal_dtype: The dtype of the signal that `apply` takes.
    """

    signal_dtype: torch.dtype

    def compute_padding(self, length: int) -> int:
        """Return the number of zeros that must follow a signal of `length` positions."""

    def apply(self, signal: Tensor, channels: slice) -> Tensor:
        """Return the filtered signal, with the same shape. Its values in the padding are undefined.

        Args:
            signal: [channel, window, position], including the padding.
            channels: The block's channels that `signal` holds.
        """


def apply_taps(signal: Tensor, taps: Tensor) -> Tensor:
    """Compute a causal convolution directly, in float32.

    Args:
        signal: [channel, window, position].
        taps: [tap, channel, 1, 1]. The last tap has lag 0.
    """
    length = signal.shape[-1]
    padded_signal = pad(signal, (len(taps) - 1, 0)).float()
    result = padded_signal[..., :length] * taps[0]
    for tap_index in range(1, len(taps)):
        result.addcmul_(padded_signal[..., tap_index : tap_index + length], taps[tap_index])
    return result


class ShortFilter:
    """A `Filter` with few taps, which is applied directly."""

    def __init__(self, weights: Mapping[str, Tensor], channel_count: int, hardware: Hardware) -> None:
        group_taps = weights["filter.h"][:, 0].to(hardware.device, torch.float32)
        channel_taps = group_taps.repeat_interleave(channel_count // len(group_taps), 0)
        self._taps = channel_taps.T.contiguous()[..., None, None]
        self._apply_taps = hardware.compile_kernel(apply_taps)
        self.signal_dtype = torch.float32

    def compute_padding(self, length: int) -> int:
        return 0

    def apply(self, signal: Tensor, channels: slice) -> Tensor:
        return self._apply_taps(signal, self._taps[:, channels])


class MediumFilter:
    """A `Filter` that is applied by matrix products.

    The signal is split into chunks of the filter's length. An output chunk depends only on the current and the previous
    input chunk, each through one Toeplitz matrix per group of channels.
    """

    def __init__(self, weights: Mapping[str, Tensor], channel_count: int, hardware: Hardware) -> None:
        taps = weights["filter.h"][:, 0].to(hardware.device, hardware.compute_dtype)  # the first tap has lag 0
        group_count, self._chunk_length = taps.shape
        self._group_size = channel_count // group_count
        positions = torch.arange(self._chunk_length, device=hardware.device)
        lags = positions - positions[:, None]  # [input, output]; a negative index wraps to the previous chunk's lag
        self._current_chunk_matrices = taps[:, lags] * (lags >= 0)
        self._previous_chunk_matrices = taps[:, lags] * (lags < 0)
        self._skip_weights = weights["filter.D"].to(hardware.device, torch.float32)[:, None, None]
        self._add_skip_connection = hardware.compile_kernel(_add_skip_connection)
        self.signal_dtype = hardware.compute_dtype

    def compute_padding(self, length: int) -> int:
        # An additional chunk of zeros separates each window from the next.
        return -length % self._chunk_length + self._chunk_length

    def apply(self, signal: Tensor, channels: slice) -> Tensor:
        groups = slice(channels.start // self._group_size, channels.stop // self._group_size)
        current_chunk_matrices = self._current_chunk_matrices[groups]
        chunks = signal.view(len(current_chunk_matrices), -1, self._chunk_length)
        filtered = chunks @ current_chunk_matrices
        filtered[:, 1:].baddbmm_(chunks[:, :-1], self._previous_chunk_matrices[groups])
        return self._add_skip_connection(filtered.view_as(signal), signal, self._skip_weights[channels])


def _add_skip_connection(filtered: Tensor, signal: Tensor, skip_weights: Tensor) -> Tensor:
    return filtered.addcmul(signal, skip_weights).to(filtered.dtype)


class LongFilter:
    """A `Filter` whose impulse response is a sum of decaying exponentials, applied by a real FFT."""

    def __init__(self, weights: Mapping[str, Tensor], channel_count: int, hardware: Hardware) -> None:
        self._log_poles = weights["filter.log_poles"].to(hardware.device, torch.float32)
        self._residues = weights["filter.residues"].to(hardware.device, torch.float32)
        self._skip_weights = weights["filter.D"].to(hardware.device, torch.float32)
        self._spectrum_by_tap_count: dict[int, Tensor] = {}
        self.signal_dtype = torch.float32

    def compute_padding(self, length: int) -> int:
        # The FFT's size is a power of two, and at least twice `length` so that the convolution does not wrap around.
        tap_count = max(_COARSE_LAG_STEP, 1 << (length - 1).bit_length())
        return 2 * tap_count - length

    def apply(self, signal: Tensor, channels: slice) -> Tensor:
        tap_count = signal.shape[-1] // 2
        if tap_count not in self._spectrum_by_tap_count:
            self._spectrum_by_tap_count[tap_count] = self._compute_spectrum(tap_count)
        spectrum = torch.fft.rfft(signal)
        spectrum.mul_(self._spectrum_by_tap_count[tap_count][channels])
        return torch.fft.irfft(spectrum, norm="forward")

    def _compute_spectrum(self, tap_count: int) -> Tensor:
        """Return the Fourier transform [channel, 1, frequency] of the first `tap_count` taps."""
        # exp(p * (coarse + fine)) = exp(p * coarse) * exp(p * fine), so the sum over modes is a small matrix product.
        lags = torch.arange(tap_count, device=self._log_poles.device, dtype=torch.float32)
        coarse_factors = (self._log_poles * lags[::_COARSE_LAG_STEP]).exp() * self._residues[..., None]
        fine_factors = (self._log_poles * lags[:_COARSE_LAG_STEP]).exp()
        impulse_response = (coarse_factors.mT @ fine_factors).flatten(1)
        impulse_response[:, 0] += self._skip_weights
        # Normalising here saves a pass over the signal in every call of `apply`.
        return torch.fft.rfft(impulse_response, 2 * tap_count, norm="forward")[:, None]

"""Batches of sequences of similar length, for inference and for training."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from cladeweave.arrays import AnyArray, FloatArray, Indices, IntArray
from cladeweave.errors import InputError, format_parameter

if TYPE_CHECKING:
    from cladeweave.encoders.hardware import Hardware

_MAX_CPU_TOKEN_COUNT = 4096  # larger batches only cause cache misses
_MAX_GPU_TOKEN_COUNT = 65_536  # enough to saturate any GPU
_MAX_MEMORY_FRACTION = 0.7
_MAX_PADDING_FRACTION = 0.1
_EXTRA_PADDING_LENGTH = 8  # lets very short sequences of different lengths form one batch


class Batcher:
    """Runs inference on batches that fit in memory, and halves the batch size after an out-of-memory error.

    Args:
        hardware: The device whose free memory limits the batch size.
        bytes_per_token: An estimate of the model's working memory.

    Attributes:
        max_token_count: The current limit on the tokens of a batch, including padding. A batch always has at least
            one sequence.
    """

    def __init__(self, hardware: Hardware, bytes_per_token: int) -> None:
        device_limit = _MAX_GPU_TOKEN_COUNT if hardware.is_gpu else _MAX_CPU_TOKEN_COUNT
        memory_limit = int(_MAX_MEMORY_FRACTION * hardware.get_free_bytes() / bytes_per_token)
        self.max_token_count = min(device_limit, memory_limit)

    def run_batches(self, forward: Callable[[list[int]], Tensor], lengths: Sequence[int]) -> list[FloatArray]:
        """Apply `forward` to every sequence, without gradients.

        Args:
            forward: Takes a batch as indices into `lengths`, longest first, and returns a tensor [sequence, ...].
            lengths: The token count of each sequence.

        Returns:
            The float32 result of each sequence, in the order of `lengths`.

        Raises:
            InputError: A single sequence does not fit in memory, or a result is not finite.
        """
        order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
        results: dict[int, FloatArray] = {}
        while len(results) < len(order):
            start = len(results)
            max_length = lengths[order[start]]
            min_length = (1 - _MAX_PADDING_FRACTION) * max_length - _EXTRA_PADDING_LENGTH
            max_batch_size = max(1, self.max_token_count // max_length)
            batch = [index for index in order[start : start + max_batch_size] if lengths[index] >= min_length]
            try:
                with torch.inference_mode():
                    batch_results = [result.float().cpu().numpy() for result in forward(batch)]
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise InputError(
                        f"{max_length:,} tokens do not fit in memory; choose a shorter {format_parameter('window')}"
                    ) from None
                self.max_token_count = len(batch) // 2 * max_length
                continue
            if not all(np.isfinite(result).all() for result in batch_results):
                raise InputError("the model's output is not finite; its weights may be corrupt, so download them again")
            results.update(zip(batch, batch_results, strict=True))
        return [results[index] for index in range(len(order))]


def pad_rows(rows: Sequence[AnyArray], padding_value: float, device: torch.device) -> Tensor:
    """Return `rows` as one tensor [row, position] on `device`, padded on the right with `padding_value`."""
    tensors = [torch.from_numpy(row) for row in rows]
    return pad_sequence(tensors, batch_first=True, padding_value=padding_value).to(device)


def create_length_batches(lengths: IntArray, batch_token_count: int, rng: np.random.Generator) -> list[Indices]:
    """Partition sequences into random training batches that need little padding.

    Args:
        lengths: The token count of each sequence.
        batch_token_count: The approximate number of tokens in a batch.
        rng: The source of the batches' composition and order.

    Returns:
        The batches in random order, each as indices into `lengths`.
    """
    jittered_lengths = lengths * rng.uniform(1, 1 + _MAX_PADDING_FRACTION, len(lengths))
    order = np.argsort(jittered_lengths)
    batch_indices = np.cumsum(lengths[order]) // batch_token_count
    batch_starts = np.flatnonzero(np.diff(batch_indices)) + 1
    batches = np.split(order, batch_starts)
    return [batches[index] for index in rng.permutation(len(batches))]

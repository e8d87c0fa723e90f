"""Batch sizes for inference."""

from functools import partial

import pytest
import torch

from cladeweave.encoders.batching import Batcher
from cladeweave.encoders.hardware import select_hardware
from cladeweave.errors import InputError


def run_with_memory_limit(batch, max_batch_size, batch_sizes):
    """Return the batch's indices, or raise an out-of-memory error. Each attempt is recorded in `batch_sizes`."""
    batch_sizes.append(len(batch))
    if len(batch) > max_batch_size:
        raise torch.OutOfMemoryError
    return torch.tensor(batch)


@pytest.fixture
def batcher():
    return Batcher(select_hardware("cpu", None, 1), bytes_per_token=1)


def test_batch_size_is_halved_when_out_of_memory(batcher):
    batch_sizes = []
    forward = partial(run_with_memory_limit, max_batch_size=3, batch_sizes=batch_sizes)
    assert batcher.run_batches(forward, [100] * 8) == list(range(8))
    assert batch_sizes == [8, 4, 2, 2, 2, 2]


def test_sequence_that_exceeds_memory_is_rejected(batcher):
    forward = partial(run_with_memory_limit, max_batch_size=0, batch_sizes=[])
    with pytest.raises(InputError, match="100 tokens do not fit in memory; choose a shorter `window`"):
        batcher.run_batches(forward, [100] * 2)

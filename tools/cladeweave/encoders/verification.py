"""Run-time comparison of an optimised forward pass with its reference, on the user's weights and sequences."""

from collections.abc import Callable

import torch
from torch import Tensor

from cladeweave.errors import InputError

# Maximum relative L2 error of a pooled vector, by precision. Each allows for the rounding error of a single position.
KERNEL_TOLERANCES = {"float32": 1e-4, "bfloat16": 5e-2}


def compute_max_relative_error(actual: Tensor, expected: Tensor) -> float:
    """Return the maximum relative L2 error of the vectors `actual` [..., channel], or NaN if any is NaN."""
    differences = torch.linalg.vector_norm(actual - expected, dim=-1)
    norms = torch.linalg.vector_norm(expected, dim=-1)
    return float((differences / norms.clamp_min(torch.finfo(norms.dtype).tiny)).max())


class KernelVerifier:
    """Compares compiled with uncompiled results on the first batch, and on each batch that triggers a recompilation.

    Args:
        precision: A key of `KERNEL_TOLERANCES`.
    """

    def __init__(self, precision: str) -> None:
        self._tolerance = KERNEL_TOLERANCES[precision]
        self._verified_graph_count: int | None = None

    def run_batch(self, forward: Callable[[], Tensor]) -> Tensor:
        """Return the compiled result of `forward`, which computes one batch's float32 vectors [..., channel].

        Raises:
            InputError: The compiled result differs from the uncompiled one by more than the tolerance.
        """
        actual = forward()
        graph_count = _get_compiled_graph_count()
        if graph_count == self._verified_graph_count:
            return actual
        with torch.compiler.set_stance("force_eager"):
            expected = forward()
        error = compute_max_relative_error(actual, expected)
        # If both results are non-finite, the cause is the weights, and `Batcher` reports it.
        is_finite = actual.isfinite().all() or expected.isfinite().all()
        if is_finite and not error <= self._tolerance:
            raise InputError(
                f"the compiled GPU kernels differ from uncompiled PyTorch by a relative error of {error:.2g} "
                f"(tolerance {self._tolerance:g}); set TORCH_COMPILE_DISABLE=1 to run without them"
            )
        self._verified_graph_count = graph_count
        return actual


def _get_compiled_graph_count() -> int:
    return int(torch._dynamo.utils.counters["stats"]["unique_graphs"])

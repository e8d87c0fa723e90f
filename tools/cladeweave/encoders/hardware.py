"""The device and the precision with which a neural model runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

import psutil
import torch

from cladeweave.errors import InputError, format_parameter

_MIN_BFLOAT16_COMPUTE_CAPABILITY = 8
_BFLOAT16_CPU_FEATURES = ("avx512_bf16", "amx_bf16")
_MAX_RECOMPILATION_COUNT = 64
_BYTES_PER_GB = 1e9


@dataclass(frozen=True)
class Hardware:
    """A device, with the dtypes that a model uses on it.

    Attributes:
        device: The CPU or one GPU.
        weight_dtype: The dtype in which the weights are stored.
        compute_dtype: The dtype of the arithmetic. It is float32 where bfloat16 would only be emulated, which is many
            times slower.
    """

    device: torch.device
    weight_dtype: torch.dtype
    compute_dtype: torch.dtype

    @property
    def precision(self) -> str:
        """The name of `weight_dtype`, such as "float32"."""
        return str(self.weight_dtype).removeprefix("torch.")

    @property
    def is_gpu(self) -> bool:
        """Whether the device is a CUDA GPU."""
        return self.device.type == "cuda"

    @property
    def is_compilation_enabled(self) -> bool:
        """Whether `compile_kernel` compiles. Its callers must then run their batches in a `KernelVerifier`.

        On a CPU, compilation would require a C++ compiler and take longer than a small job.
        """
        return self.is_gpu

    def get_free_bytes(self) -> int:
        """Return the available memory of the device, in bytes."""
        if self.is_gpu:
            free_bytes, _ = torch.cuda.mem_get_info(self.device)
            return free_bytes
        return psutil.virtual_memory().available

    def require_memory(self, model_name: str, required_bytes: int) -> None:
        """Raise an `InputError` that names the model unless the device has `required_bytes` available."""
        free_bytes = self.get_free_bytes()
        if required_bytes <= free_bytes:
            return
        hint = (
            f"choose an earlier {format_parameter('layers')} or a shorter {format_parameter('window')}, "
            "or use a machine with more memory"
        )
        if self.weight_dtype == torch.float32:
            hint = f"use {format_parameter('dtype', 'bfloat16')}, {hint}"
        raise InputError(
            f"{model_name}: needs {required_bytes / _BYTES_PER_GB:.1f} GB "
            f"and {self.device} has {free_bytes / _BYTES_PER_GB:.1f} GB free; {hint}"
        )

    def compile_kernel[F: Callable[..., Any]](self, function: F) -> F:
        """Return `function` with its elementwise operations fused, or unchanged if compilation is disabled."""
        if self.is_compilation_enabled:
            return cast(F, _compile_function(function))
        return function


@cache
def _compile_function(function: Callable[..., Any]) -> Callable[..., Any]:
    # A container image without a C compiler then runs the function uncompiled.
    torch._dynamo.config.suppress_errors = True
    # A dimension is compiled as static, which is faster, until a call changes its size.
    torch._dynamo.config.recompile_limit = _MAX_RECOMPILATION_COUNT
    return torch.compile(function)


def select_hardware(device: str, dtype: str | None, threads: int) -> Hardware:
    """Resolve a device and a precision, and set PyTorch's thread count for the process.

    Args:
        device: "cpu", "cuda", "cuda:N", or "auto" for a GPU if there is one.
        dtype: "float32", "bfloat16", or None for bfloat16 on a GPU and float32 on a CPU.
        threads: The number of CPU threads.

    Raises:
        InputError: This machine does not have `device`.
    """
    torch.set_num_threads(threads)
    torch_device = _select_device(device)
    default_dtype = "bfloat16" if torch_device.type == "cuda" else "float32"
    weight_dtype = getattr(torch, dtype or default_dtype)
    compute_dtype = weight_dtype if _has_native_bfloat16(torch_device) else torch.float32
    return Hardware(torch_device, weight_dtype=weight_dtype, compute_dtype=compute_dtype)


def _select_device(name: str) -> torch.device:
    gpu_count = torch.cuda.device_count()
    if name == "auto":
        return torch.device("cuda" if gpu_count else "cpu")
    available_names = ["cpu"]
    if gpu_count:
        available_names.append("cuda")
        available_names.extend(f"cuda:{gpu_index}" for gpu_index in range(gpu_count))
    if name not in available_names:
        raise InputError(
            f"{format_parameter('device', name)} is not available; this machine has {', '.join(available_names)}"
        )
    return torch.device(name)


def _has_native_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        major_version, _ = torch.cuda.get_device_capability(device)
        return major_version >= _MIN_BFLOAT16_COMPUTE_CAPABILITY
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(feature) for feature in _BFLOAT16_CPU_FEATURES)

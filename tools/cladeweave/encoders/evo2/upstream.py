"""An adapter that gives the upstream `evo2` package the interface of `NativeNetwork`."""

import io
import logging
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import torch
from torch import Tensor

from cladeweave.encoders.evo2.config import Evo2Config
from cladeweave.encoders.evo2.network import pool_states
from cladeweave.encoders.hardware import Hardware
from cladeweave.errors import InputError, format_parameter

_MIN_FP8_COMPUTE_CAPABILITY = (8, 9)


def require_upstream_package(hardware: Hardware) -> None:
    """Raise an `InputError` unless the upstream package is installed and can be restricted to `hardware.device`."""
    if not (find_spec("evo2") and find_spec("vortex")):
        raise InputError("the upstream evo2 package is not installed; run `pip install --no-deps evo2 vtx einops rich`")
    excludes_first_gpu = bool(hardware.device.index) or (torch.cuda.is_available() and not hardware.is_gpu)
    if excludes_first_gpu:
        raise InputError(
            "the upstream evo2 package uses every visible GPU; "
            f"set CUDA_VISIBLE_DEVICES instead of {format_parameter('device', str(hardware.device))}"
        )


def has_fp8_support(hardware: Hardware) -> bool:
    """Return whether the upstream package can use FP8, which requires Transformer Engine and a recent GPU."""
    return (
        hardware.is_gpu
        and find_spec("transformer_engine") is not None
        and torch.cuda.get_device_capability() >= _MIN_FP8_COMPUTE_CAPABILITY
    )


class UpstreamNetwork:
    """An Evo 2 model that the upstream package runs. Every call computes all blocks.

    Args:
        checkpoint_path: An official checkpoint.
        config: The architecture.
        hardware: Hardware that `require_upstream_package` accepts.
        use_kernels: Whether to use upstream's optional Triton kernels for the convolutions.
    """

    def __init__(
        self, checkpoint_path: Path, config: Evo2Config, hardware: Hardware, *, use_kernels: bool = False
    ) -> None:
        self._hardware = hardware
        has_flash_attention = hardware.is_gpu and find_spec("flash_attn_2_cuda") is not None
        if not hardware.is_gpu:
            _install_module_stub("vortex.ops.embedding.rotary", apply_rotary=_apply_rotary_on_cpu)
        elif not has_flash_attention:
            # The Triton kernels do not need flash-attn, but their parent package imports it through this module.
            _install_module_stub("vortex.ops.attn_interface", __getattr__=_get_flash_attention_stub)
        _import_upstream_package()
        from evo2 import Evo2
        from vortex.model.model import StripedHyena
        from vortex.model.utils import dotdict, load_checkpoint

        is_bfloat16 = hardware.weight_dtype == torch.bfloat16
        upstream_config = {
            **config.upstream_config,
            "use_fp8_input_projections": config.requires_fp8,
            "use_flash_attn": has_flash_attention and is_bfloat16,
            "use_hcs_kernel": use_kernels,
            "use_hcm_kernel": use_kernels,
            "use_hcl_kernel": use_kernels,
        }
        discarded_output = io.StringIO()
        with self._enable_cpu_execution(), redirect_stdout(discarded_output), redirect_stderr(discarded_output):
            model = StripedHyena(dotdict(upstream_config))
            load_checkpoint(model, checkpoint_path)
        # The constructor is skipped because it accepts only the configs inside the package.
        self._evo2 = Evo2.__new__(Evo2)
        with torch.inference_mode():
            if not is_bfloat16:
                model = model.float()
            self._evo2.model = model.eval()

    def compute_states(self, token_ids: Tensor, layer_index: int) -> Tensor:
        """Return the equivalent of `NativeNetwork.compute_states`."""
        return self._compute_layer_outputs(token_ids, [layer_index])[0]

    def compute_pooled_states(self, token_ids: Tensor, pooling_weights: Tensor, layer_indices: Sequence[int]) -> Tensor:
        """Return the equivalent of `NativeNetwork.compute_pooled_states`."""
        layer_outputs = self._compute_layer_outputs(token_ids, layer_indices)
        return torch.stack([pool_states(states, pooling_weights) for states in layer_outputs], 1)

    def _compute_layer_outputs(self, token_ids: Tensor, layer_indices: Sequence[int]) -> list[Tensor]:
        layer_names = [f"blocks.{layer_index}" for layer_index in layer_indices]
        with self._enable_cpu_execution():
            _, states_by_name = self._evo2(token_ids, return_embeddings=True, layer_names=layer_names)
        return [states_by_name[name].to(token_ids.device) for name in layer_names]

    @contextmanager
    def _enable_cpu_execution(self) -> Iterator[None]:
        """On a CPU, disable `torch.cuda.device`, which upstream enters even if there is no GPU."""
        if self._hardware.is_gpu:
            yield
            return
        with _replace_attribute(torch.cuda, "device", nullcontext), warnings.catch_warnings(action="ignore"):
            yield


@contextmanager
def _replace_attribute(module: ModuleType, name: str, replacement: object) -> Iterator[None]:
    original = getattr(module, name)
    setattr(module, name, replacement)
    try:
        yield
    finally:
        setattr(module, name, original)


def _import_upstream_package() -> None:
    """Import `evo2`, which would otherwise create a log file in the working directory and configure the root logger."""
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        chdir(temporary_directory),
        _replace_attribute(logging, "basicConfig", lambda **_settings: None),
    ):
        import_module("evo2")


def _install_module_stub(module_name: str, **attributes: object) -> None:
    """Make imports of `module_name` return a module with only `attributes`, unless it is already imported."""
    module = ModuleType(module_name)
    vars(module).update(attributes)
    sys.modules.setdefault(module_name, module)


def _get_flash_attention_stub(name: str) -> Callable[..., NoReturn]:
    """Return a placeholder for a flash-attn function, which upstream imports but does not call without flash-attn."""
    if "flash_attn" not in name:
        raise AttributeError(name)

    def raise_import_error(*_arguments: object, **_keywords: object) -> NoReturn:
        raise ImportError(f"{name} requires flash-attn, which is not installed")

    return raise_import_error


def _apply_rotary_on_cpu(
    vectors: Tensor,
    cosines: Tensor,
    sines: Tensor,
    *_offsets: int,
    interleaved: bool = False,
    inplace: bool = False,
    **_unused_keywords: Any,
) -> Tensor:
    """Replace upstream's Triton kernel `apply_rotary` by upstream's own PyTorch implementation."""
    from vortex.model.rotary import apply_rotary_emb_torch

    length = vectors.shape[1]
    rotated = apply_rotary_emb_torch(vectors.float(), cosines[:length].float(), sines[:length].float(), interleaved)
    rotated = rotated.to(vectors.dtype)
    return vectors.copy_(rotated) if inplace else rotated

"""Untrained Evo 2 weights, for controls, tests and benchmarks."""

import zlib
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor

from cladeweave.encoders.evo2.config import Evo2Config

_DEFAULT_ROTARY_BASE = 10_000
_MIN_LOG_DECAY_RATE = -7  # a long filter's decay rates are log-uniform between exp(-7) and 1 per position
_RESIDUE_SCALE = 0.25
_STD_BY_TENSOR_NAME = {"scale": 0.2, "bias": 0.1, "D": 0.5}
# The matrices that write to the residual stream are scaled down.
_OUTPUT_MATRIX_SUFFIXES = ("l3.weight", "out_proj.weight", "dense.weight")
_OUTPUT_MATRIX_SCALE = 0.3


class RandomWeights(Mapping[str, Tensor]):
    """Weights in the checkpoint's layout, scaled to keep the output finite.

    A tensor is drawn on each access, with its key as the seed, so unused blocks cost neither time nor memory.

    Args:
        config: The architecture.
    """

    def __init__(self, config: Evo2Config) -> None:
        self._shapes = config.compute_tensor_shapes()
        self._rotary_base = float(config.upstream_config.get("rotary_emb_base", _DEFAULT_ROTARY_BASE))

    def __iter__(self) -> Iterator[str]:
        return iter(self._shapes)

    def __len__(self) -> int:
        return len(self._shapes)

    def __getitem__(self, key: str) -> Tensor:
        shape = self._shapes[key]
        module_name, _, tensor_name = key.rpartition(".")
        generator = torch.Generator().manual_seed(zlib.crc32(key.encode()))
        if tensor_name == "log_poles":
            decay_rates = (_MIN_LOG_DECAY_RATE * torch.rand(shape, generator=generator)).exp()
            return -decay_rates
        if tensor_name == "inv_freq":
            exponents = torch.arange(shape[0]) / shape[0]
            return (self._rotary_base**-exponents).bfloat16().float()

        noise = torch.randn(shape, generator=generator)
        if tensor_name == "residues":
            decay_rates = -self[f"{module_name}.log_poles"][..., 0]
            return noise * decay_rates.sqrt() * _RESIDUE_SCALE
        default_std = 1 if module_name == "embedding_layer" else shape[-1] ** -0.5
        std = _STD_BY_TENSOR_NAME.get(tensor_name, default_std)
        if key.endswith(_OUTPUT_MATRIX_SUFFIXES):
            std *= _OUTPUT_MATRIX_SCALE
        mean = 1 if tensor_name == "scale" else 0
        return noise.mul_(std).add_(mean).bfloat16()

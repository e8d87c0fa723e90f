"""The architecture of an Evo 2 model, as the upstream `config.yml` gives it, and the tensors that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any

from cladeweave.encoders.checkpoints import TensorShapes
from cladeweave.errors import InputError, format_names

# Upstream's names for the blocks with a short, medium or long Hyena convolution, and for the attention blocks.
BLOCK_TYPES = ("hcs", "hcm", "hcl", "attn")

# Upstream settings that change the formulas. Only the values that every released model has are implemented.
FIXED_SETTINGS = {
    "column_split": True,
    "interleave": True,
    "evo2_style_activations": True,
    "tie_embeddings": True,
    "final_norm": True,
    "mha_out_proj_bias": True,
    "hyena_out_proj_bias": True,
    "column_split_hyena": False,
    "hyena_flip_x1x2": False,
    "qkv_proj_bias": False,
    "short_filter_bias": False,
    "proj_groups": 1,
    "short_filter_length": 3,
    "mlp_activation": "gelu",
}

_INTEGER_KEYS = (
    "hidden_size",
    "inner_mlp_size",
    "num_attention_heads",
    "hcs_filter_groups",
    "hcm_filter_groups",
    "hcs_filter_length",
    "hcm_filter_length",
    "state_size",
    "vocab_size",
    "max_seqlen",
)
_MIN_MEDIUM_FILTER_LENGTH = 128  # upstream reverses the order of the taps of a filter that is at least this long
_HIDDEN_SIZE_OF_7B = 4096


@dataclass(frozen=True, kw_only=True)
class Evo2Config:
    """The architecture of an Evo 2 model. The attributes up to `eps` are named as in the upstream file.

    Attributes:
        hidden_size: The number of channels in the residual stream.
        inner_mlp_size: The number of hidden channels in the MLP.
        num_attention_heads: The number of heads in an attention block.
        hcs_filter_groups: The number of distinct short filters in a block. A group of channels has one filter.
        hcm_filter_groups: The number of distinct medium filters in a block.
        hcs_filter_length: The number of taps of a short filter.
        hcm_filter_length: The number of taps of a medium filter.
        state_size: The number of exponential modes of a long filter.
        vocab_size: The number of token ids.
        max_seqlen: The context length, in bases.
        eps: The constant that RMS normalisation adds to its divisor.
        block_types: The element of `BLOCK_TYPES` for each block.
        position_divisor: The factor by which rotary embeddings interpolate positions.
        upstream_config: All entries of the upstream file.
    """

    hidden_size: int
    inner_mlp_size: int
    num_attention_heads: int
    hcs_filter_groups: int
    hcm_filter_groups: int
    hcs_filter_length: int
    hcm_filter_length: int
    state_size: int
    vocab_size: int
    max_seqlen: int
    eps: float
    block_types: tuple[str, ...]
    position_divisor: float
    upstream_config: Mapping[str, Any] = field(repr=False, compare=False)

    @classmethod
    def from_upstream(cls, upstream_config: Mapping[str, Any]) -> Evo2Config:
        """Parse the entries of an upstream `config.yml`.

        Raises:
            InputError: An entry is missing or invalid, or the architecture is not supported.
        """
        try:
            numbers: dict[str, Any] = {key: int(upstream_config[key]) for key in _INTEGER_KEYS}
            numbers["eps"] = float(upstream_config["eps"])
            block_types = _parse_block_types(upstream_config)
            position_divisor = 1.0
            if upstream_config.get("use_interpolated_rotary_pos_emb"):
                position_divisor = float(upstream_config.get("rotary_emb_scaling_factor", 1))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"not an Evo 2 config, because an entry is missing or invalid ({error}); "
                "copy the model's config from the evo2 package"
            ) from None
        config = cls(
            **numbers, block_types=block_types, position_divisor=position_divisor, upstream_config=upstream_config
        )

        unsupported_keys = [key for key, value in FIXED_SETTINGS.items() if upstream_config.get(key, value) != value]
        unsupported_keys += [key for key, value in numbers.items() if value <= 0]
        if unsupported_keys or not config._has_consistent_dimensions():
            subject = format_names(unsupported_keys) or "its dimensions"
            raise InputError(f"{subject}: unlike any released Evo 2 model; use the upstream config")
        return config

    @property
    def requires_fp8(self) -> bool:
        """Whether the model is inaccurate without FP8 input projections. Only the 7B models stay accurate."""
        is_7b = self.hidden_size == _HIDDEN_SIZE_OF_7B or "7b" in str(self.upstream_config.get("model_name"))
        return bool(self.upstream_config.get("use_fp8_input_projections")) and not is_7b

    @property
    def block_count(self) -> int:
        """The number of blocks."""
        return len(self.block_types)

    @property
    def default_layer(self) -> int:
        """Block 24 of 32, which the published study used, or the same relative depth in other models."""
        return 3 * self.block_count // 4

    def format_for_fingerprint(self) -> str:
        """Return the description that `compute_fingerprint` hashes.

        This schema is a stored format, independent of the attribute names. Any change to it makes new embeddings
        incomparable with stored ones.
        """
        return (
            f"Evo2Config(hidden_size={self.hidden_size}, inner_mlp_size={self.inner_mlp_size}, "
            f"num_attention_heads={self.num_attention_heads}, "
            f"hcs_filter_groups={self.hcs_filter_groups}, hcm_filter_groups={self.hcm_filter_groups}, "
            f"hcs_filter_length={self.hcs_filter_length}, hcm_filter_length={self.hcm_filter_length}, "
            f"state_size={self.state_size}, vocab_size={self.vocab_size}, max_seqlen={self.max_seqlen}, "
            f"eps={self.eps}, kinds={self.block_types!r}, position_divisor={self.position_divisor})"
        )

    def compute_tensor_shapes(self, block_count: int | None = None) -> TensorShapes:
        """Return the shape of each weight tensor, by its name in the official checkpoints.

        Args:
            block_count: The number of leading blocks to include, or None for all.
        """
        shapes: TensorShapes = {
            "embedding_layer.weight": (self.vocab_size, self.hidden_size),
            "norm.scale": (self.hidden_size,),
        }
        for block_index, block_type in enumerate(self.block_types[:block_count]):
            for name, shape in self._compute_block_shapes(block_type).items():
                shapes[f"blocks.{block_index}.{name}"] = shape
        return shapes

    def count_parameters(self, block_count: int | None = None) -> int:
        """Return the number of weights of the model with its first `block_count` blocks, or with all for None."""
        return sum(prod(shape) for shape in self.compute_tensor_shapes(block_count).values())

    def _has_consistent_dimensions(self) -> bool:
        divisors = (self.hcs_filter_groups, self.hcm_filter_groups, 2 * self.num_attention_heads)
        return (
            all(self.hidden_size % divisor == 0 for divisor in divisors)
            and self.hcs_filter_length < _MIN_MEDIUM_FILTER_LENGTH <= self.hcm_filter_length
            and self.block_count > 0
        )

    def _compute_block_shapes(self, block_type: str) -> TensorShapes:
        hidden_size = self.hidden_size
        shapes: TensorShapes = {
            "pre_norm.scale": (hidden_size,),
            "post_norm.scale": (hidden_size,),
            "mlp.l1.weight": (self.inner_mlp_size, hidden_size),
            "mlp.l2.weight": (self.inner_mlp_size, hidden_size),
            "mlp.l3.weight": (hidden_size, self.inner_mlp_size),
        }
        if block_type == "attn":
            head_size = hidden_size // self.num_attention_heads
            shapes["inner_mha_cls.Wqkv.weight"] = (3 * hidden_size, hidden_size)
            shapes["inner_mha_cls.out_proj.weight"] = (hidden_size, hidden_size)
            shapes["inner_mha_cls.out_proj.bias"] = (hidden_size,)
            shapes["inner_mha_cls.rotary_emb.inv_freq"] = (head_size // 2,)
            return shapes

        shapes["projections.weight"] = (3 * hidden_size, hidden_size)
        shapes["filter.short_filter_weight"] = (3 * hidden_size, 1, 3)
        shapes["out_filter_dense.weight"] = (hidden_size, hidden_size)
        shapes["out_filter_dense.bias"] = (hidden_size,)
        if block_type == "hcs":
            shapes["filter.h"] = (self.hcs_filter_groups, 1, self.hcs_filter_length)
        elif block_type == "hcm":
            shapes["filter.h"] = (self.hcm_filter_groups, 1, self.hcm_filter_length)
            shapes["filter.D"] = (hidden_size,)
        else:
            shapes["filter.log_poles"] = (hidden_size, self.state_size, 1)
            shapes["filter.residues"] = (hidden_size, self.state_size)
            shapes["filter.D"] = (hidden_size,)
        return shapes


def _parse_block_types(upstream_config: Mapping[str, Any]) -> tuple[str, ...]:
    type_by_index = {}
    for block_type in BLOCK_TYPES:
        for block_index in upstream_config[f"{block_type}_layer_idxs"]:
            type_by_index[block_index] = block_type
    return tuple(type_by_index[block_index] for block_index in range(upstream_config["num_layers"]))

"""The configs of the released Evo 2 models. Their hub repositories hold only weights."""

from dataclasses import dataclass
from typing import Any

from cladeweave.encoders.evo2.config import BLOCK_TYPES, FIXED_SETTINGS

# The block types repeat in this order, and the pattern restarts at block 32.
_BLOCK_PATTERN = ("hcs", "hcm", "hcl", "attn", "hcs", "hcm", "hcl")
_PATTERN_RESTART_INDEX = 32
_HEAD_SIZE = 128
_MAX_CHANNELS_PER_FILTER_GROUP = 16


@dataclass(frozen=True, kw_only=True)
class _Release:
    block_count: int
    hidden_size: int
    mlp_size: int
    context_length: int
    rotary_base: int = 10_000
    position_divisor: int = 1


_RELEASES = {
    "evo2_1b_base": _Release(block_count=25, hidden_size=1920, mlp_size=5120, context_length=8192),
    "evo2_7b": _Release(block_count=32, hidden_size=4096, mlp_size=11264, context_length=2**20, position_divisor=128),
    "evo2_7b_262k": _Release(
        block_count=32, hidden_size=4096, mlp_size=11008, context_length=2**18, position_divisor=32
    ),
    "evo2_7b_base": _Release(block_count=32, hidden_size=4096, mlp_size=11008, context_length=2**15),
    "evo2_20b": _Release(
        block_count=24, hidden_size=8192, mlp_size=22528, context_length=2**20, rotary_base=10**6, position_divisor=128
    ),
    "evo2_40b": _Release(
        block_count=50, hidden_size=8192, mlp_size=22528, context_length=2**20, rotary_base=10**6, position_divisor=128
    ),
    "evo2_40b_base": _Release(block_count=50, hidden_size=8192, mlp_size=21888, context_length=8192, rotary_base=10**6),
}
RELEASED_MODEL_NAMES = tuple(_RELEASES)


def build_released_config(model_name: str) -> dict[str, Any]:
    """Return the entries of the upstream `config.yml` for one of `RELEASED_MODEL_NAMES`."""
    release = _RELEASES[model_name]
    min_group_count = release.hidden_size // _MAX_CHANNELS_PER_FILTER_GROUP
    group_count = 1 << (min_group_count - 1).bit_length()  # rounded up to a power of two
    config: dict[str, Any] = {
        "model_name": model_name,
        "num_layers": release.block_count,
        "hidden_size": release.hidden_size,
        "num_filters": release.hidden_size,
        "hcl_filter_groups": release.hidden_size,
        "hcs_filter_groups": group_count,
        "hcm_filter_groups": group_count,
        "inner_mlp_size": release.mlp_size,
        "num_attention_heads": release.hidden_size // _HEAD_SIZE,
        "rotary_emb_base": release.rotary_base,
        "max_seqlen": release.context_length,
        "hcs_filter_length": 7,
        "hcm_filter_length": 128,
        "state_size": 16,
        "vocab_size": 512,
        "eps": 1e-6,
        "make_vocab_size_divisible_by": 8,
        "model_parallel_size": 1,
        "hyena_filter_groups": 1,
        "use_fp8_input_projections": True,
        "use_flash_attn": True,
        "use_flashfft": False,
        "inference_mode": True,
        **FIXED_SETTINGS,
    }
    for block_type in BLOCK_TYPES:
        config[f"{block_type}_layer_idxs"] = [
            block_index for block_index in range(release.block_count) if _get_block_type(block_index) == block_type
        ]
    if release.position_divisor > 1:
        config["use_interpolated_rotary_pos_emb"] = True
        config["rotary_emb_scaling_factor"] = release.position_divisor
    return config


def _get_block_type(block_index: int) -> str:
    pattern_offset = block_index % _PATTERN_RESTART_INDEX
    return _BLOCK_PATTERN[pattern_offset % len(_BLOCK_PATTERN)]

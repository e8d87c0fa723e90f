"""Small Evo 2 models with random weights, saved in the layout of the official ones."""

import io
from importlib.util import find_spec
from pathlib import Path

import torch
import yaml

from cladeweave.encoders.evo2.config import Evo2Config
from cladeweave.encoders.evo2.random_weights import RandomWeights
from support import require_resource


def read_upstream_config(relative_path="configs/evo2-7b-1m.yml"):
    """Return the entries of a config file of the upstream package."""
    package_spec = find_spec("evo2")
    require_resource(package_spec, "the upstream evo2 package")
    return yaml.safe_load((Path(package_spec.origin).parent / relative_path).read_text())


def create_small_evo2_config(hidden_size=64, **overrides):
    """Return the upstream config of the 7B model, with all 32 blocks but few channels."""
    dimensions = {
        "hidden_size": hidden_size,
        "num_filters": hidden_size,
        "hcl_filter_groups": hidden_size,
        "hcm_filter_groups": 4,
        "hcs_filter_groups": 4,
        "num_attention_heads": 4,
        "inner_mlp_size": 176,
    }
    return read_upstream_config() | dimensions | overrides


def save_evo2_model(directory, upstream_config, modify_checkpoint=None):
    """Write a model directory and return it. `modify_checkpoint` can change the checkpoint's dictionary in place."""
    checkpoint = dict(RandomWeights(Evo2Config.from_upstream(upstream_config)))
    checkpoint["unembed.weight"] = checkpoint["embedding_layer.weight"]
    checkpoint["blocks.0.projections._extra_state"] = io.BytesIO(b"state")
    if modify_checkpoint is not None:
        modify_checkpoint(checkpoint)
    directory.mkdir(exist_ok=True)
    torch.save(checkpoint, directory / "model.pt")
    (directory / "config.yml").write_text(yaml.safe_dump(upstream_config))
    return directory

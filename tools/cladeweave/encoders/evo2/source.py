"""The files of an Evo 2 model, in a local directory or on the Hugging Face hub."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import yaml
from filelock import FileLock
from torch import Tensor

from cladeweave.encoders.checkpoints import read_checkpoint, validate_weights
from cladeweave.encoders.evo2.config import Evo2Config
from cladeweave.encoders.evo2.releases import RELEASED_MODEL_NAMES, build_released_config
from cladeweave.encoders.hub import fetch_files
from cladeweave.errors import InputError

_HUB_OWNER = "arcinstitute"
_CONFIG_NAME = "config.yml"
_COPY_BUFFER_BYTES = 2**24


@dataclass(frozen=True)
class Evo2Source:
    """An Evo 2 model whose weights are not yet loaded.

    Attributes:
        name: The name of the released model or of the local directory.
        config: The architecture.
        local_checkpoint_path: The checkpoint in a local directory, or None for a model on the hub.
    """

    name: str
    config: Evo2Config
    local_checkpoint_path: Path | None = None

    def fetch_checkpoint(self) -> Path:
        """Return the path of the checkpoint, after downloading it and joining its shards if necessary."""
        if self.local_checkpoint_path is not None:
            return self.local_checkpoint_path
        cache_directory = fetch_files(f"{_HUB_OWNER}/{self.name}", [f"{self.name}.pt*"])
        checkpoint_path = cache_directory / f"{self.name}.pt"
        with FileLock(cache_directory / ".joining"):
            if not checkpoint_path.exists():
                _join_shards(checkpoint_path)
        return checkpoint_path

    def load_weights(self) -> dict[str, Tensor]:
        """Load the memory-mapped weights, by name.

        Raises:
            InputError: The checkpoint cannot be fetched or read, or it does not match `config`.
        """
        path = self.fetch_checkpoint()
        weights = {key: tensor for key, tensor in read_checkpoint(path).items() if not _is_unused_key(key)}
        validate_weights(weights, self.config.compute_tensor_shapes(), path)
        return weights

    def copy_files(self, output_directory: Path) -> None:
        """Validate the checkpoint, and write it with its config to an existing directory."""
        self.load_weights()
        shutil.copyfile(self.fetch_checkpoint(), output_directory / f"{self.name}.pt")
        config_text = yaml.safe_dump(dict(self.config.upstream_config), default_flow_style=None)
        (output_directory / _CONFIG_NAME).write_text(config_text)


def find_evo2_source(model: str) -> Evo2Source | None:
    """Identify an Evo 2 model without downloading anything.

    Args:
        model: A directory, or a hub name with or without its owner.

    Returns:
        The model, or None if it is of another family.

    Raises:
        InputError: The directory is an incomplete or invalid Evo 2 model.
    """
    if Path(model).is_dir():
        return _find_local_source(Path(model))
    name = model.removeprefix(f"{_HUB_OWNER}/")
    if name not in RELEASED_MODEL_NAMES:
        return None
    return Evo2Source(name, Evo2Config.from_upstream(build_released_config(name)))


def _find_local_source(directory: Path) -> Evo2Source | None:
    checkpoint_paths = sorted(directory.glob("[!.]*.pt"))
    config_path = directory / _CONFIG_NAME
    has_config = config_path.is_file()
    has_transformers_config = (directory / "config.json").exists()
    if not has_config and (not checkpoint_paths or has_transformers_config):
        return None
    if len(checkpoint_paths) != 1 or not has_config:
        raise InputError(
            f"{directory}: an Evo 2 directory must hold one .pt file and a {_CONFIG_NAME}; see `cladeweave download`"
        )
    try:
        config = Evo2Config.from_upstream(yaml.safe_load(config_path.read_bytes()))
    except (InputError, yaml.YAMLError) as error:
        raise InputError(f"{config_path}: {error}") from None
    return Evo2Source(directory.resolve().name, config, checkpoint_paths[0])


def _is_unused_key(key: str) -> bool:
    return key == "unembed.weight" or key.endswith((".filter.t", "._extra_state"))


def _join_shards(checkpoint_path: Path) -> None:
    """Concatenate NAME.pt.part0, NAME.pt.part1 and so on, and create `checkpoint_path` atomically."""
    directory = checkpoint_path.parent
    shard_paths = list(directory.glob(f"{checkpoint_path.name}.part*"))
    if not shard_paths:
        raise InputError(f"{directory}: the hub returned no {checkpoint_path.name}; give a directory that holds it")
    shard_paths.sort(key=lambda path: int(path.suffix.removeprefix(".part")))
    temporary_path = directory / ".joined"
    with temporary_path.open("wb") as output_file:
        for shard_path in shard_paths:
            with shard_path.open("rb") as shard_file:
                shutil.copyfileobj(shard_file, output_file, _COPY_BUFFER_BYTES)
    temporary_path.replace(checkpoint_path)

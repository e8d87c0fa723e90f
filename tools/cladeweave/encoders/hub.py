"""Model files from the Hugging Face hub, through the hub client's cache."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import snapshot_download

from cladeweave.errors import InputError

_METADATA_PATTERNS = ("*.json", "*.txt", "*.model", "*.py", "LICENSE*")
_REPOSITORY_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_MAX_CAUSE_LENGTH = 160


def fetch_files(repository: str, patterns: Sequence[str]) -> Path:
    """Download the matching files that are not yet cached, and return their directory in the cache.

    Args:
        repository: A hub name, as OWNER/NAME.
        patterns: Glob patterns of file names.

    Raises:
        InputError: The repository does not exist or cannot be reached.
    """
    try:
        return Path(str(snapshot_download(repository, allow_patterns=list(patterns))))
    except Exception as error:  # the hub client and its HTTP library have many exception classes
        cause = " ".join(str(error).split())[:_MAX_CAUSE_LENGTH]
        raise InputError(
            f"{repository}: cannot be fetched from the hub ({cause}); check the name and the network, "
            "or give a directory that `cladeweave download` wrote"
        ) from None


def resolve_model_directory(model: str, *, with_weights: bool) -> Path:
    """Return the directory that holds a model's files, downloading them if necessary.

    Args:
        model: A local directory, or a hub name.
        with_weights: Whether to download the weights as well as the config and the tokenizer.

    Raises:
        InputError: `model` is neither a directory nor a hub name, or the download fails.
    """
    path = Path(model)
    if path.is_dir():
        return path
    if path.exists() or not _REPOSITORY_NAME.fullmatch(model):
        raise InputError(
            f"unknown model {model!r}; give kmer, a hub name such as evo2_7b or OWNER/NAME, or a directory"
        )
    if not with_weights:
        return fetch_files(model, _METADATA_PATTERNS)
    directory = fetch_files(model, [*_METADATA_PATTERNS, "model*.safetensors"])
    if not any(directory.glob("*.safetensors")):
        fetch_files(model, ["pytorch_model*.bin"])
    return directory


def copy_snapshot(model: str, output_directory: Path) -> None:
    """Download the hub model `model`, and copy its files from the cache to `output_directory`."""
    shutil.copytree(resolve_model_directory(model, with_weights=True), output_directory, dirs_exist_ok=True)

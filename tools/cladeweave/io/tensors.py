"""Reads and writes safetensors files that hold named arrays and versioned JSON metadata."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from cladeweave.arrays import AnyArray
from cladeweave.errors import InputError

# All metadata is under one key, because safetensors writes several keys in a nondeterministic order.
_METADATA_KEY = "cladeweave"
# A file starts with its header's size as a little-endian 64-bit integer, whose top three bytes are zero, and then
# the header's JSON object.
_SIGNATURE = b"\0\0\0{"
_SIGNATURE_OFFSET = 5


def save_tensors(path: Path, tensors: Mapping[str, AnyArray], version: int, metadata: Mapping[str, Any]) -> None:
    """Write a safetensors file. Equal arguments give identical bytes.

    Args:
        path: The file to write.
        tensors: The arrays, by name.
        version: The version of the caller's format.
        metadata: Values that can be serialised as JSON.
    """
    metadata_json = json.dumps({"version": version, **metadata}, ensure_ascii=False)
    contiguous_tensors = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    path.write_bytes(save(contiguous_tensors, {_METADATA_KEY: metadata_json}))


@contextmanager
def open_tensors(
    path: Path, content_name: str, max_version: int
) -> Iterator[tuple[dict[str, Any], Callable[[str], AnyArray]]]:
    """Open a file that `save_tensors` wrote.

    Args:
        path: The file to read.
        content_name: What the file should hold, such as "embeddings", for the error message.
        max_version: The newest version of the format that the caller can read.

    Yields:
        The metadata, and a function that loads an array by name.

    Raises:
        InputError: The file is newer than `max_version`, or is invalid. A `ValueError`, `KeyError` or `TypeError` in
            the `with` block is also reported as an invalid file.
    """
    try:
        with safe_open(path, "np") as file:
            metadata = json.loads(file.metadata()[_METADATA_KEY])
            if metadata["version"] > max_version:
                raise InputError(f"{path}: format {metadata['version']} is newer than this program; upgrade cladeweave")
            yield metadata, file.get_tensor
    except SafetensorError, ValueError, KeyError, TypeError:
        raise InputError(
            f"{path}: truncated, modified, or not cladeweave's {content_name}; create the file again"
        ) from None


def is_safetensors(path: Path) -> bool:
    """Return whether `path` is a regular file that starts as a safetensors file does."""
    if not path.is_file():  # reading from a pipe would consume its first bytes
        return False
    with path.open("rb") as file:
        file.seek(_SIGNATURE_OFFSET)
        return file.read(len(_SIGNATURE)) == _SIGNATURE

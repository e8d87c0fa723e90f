"""Reads and writes a linear map as safetensors."""

import json
import zlib
from pathlib import Path

import numpy as np

from cladeweave.core.linear_map import LinearMap
from cladeweave.io.tensors import open_tensors, save_tensors

VERSION = 1


def write_linear_map(linear_map: LinearMap, path: Path) -> None:
    """Write `linear_map` to `path`, with its checksum."""
    metadata = {
        "beta": linear_map.beta,
        "provenance": linear_map.provenance,
        "crc32": compute_map_checksum(linear_map),
    }
    save_tensors(path, {"W": linear_map.weights, "b": linear_map.origin}, VERSION, metadata)


def read_linear_map(path: Path) -> LinearMap:
    """Read the map that `write_linear_map` wrote to `path`.

    Raises:
        InputError: The file is not a map, or is damaged.
    """
    with open_tensors(path, "map", VERSION) as (metadata, read_tensor):
        linear_map = LinearMap(
            weights=read_tensor("W"),
            origin=read_tensor("b"),
            beta=metadata["beta"],
            provenance=metadata["provenance"],
        )
        if compute_map_checksum(linear_map) != metadata["crc32"]:
            raise ValueError("checksum mismatch")
    return linear_map


def compute_map_checksum(linear_map: LinearMap) -> str:
    """Return the CRC-32 of a map's metadata and arrays, as eight hexadecimal digits."""
    checksum = zlib.crc32(json.dumps([linear_map.beta, linear_map.provenance, linear_map.weights.shape]).encode())
    for array in (linear_map.weights, linear_map.origin):
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return f"{checksum:08x}"

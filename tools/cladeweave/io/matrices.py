"""Reads and writes embeddings and distance matrices: as safetensors, or as a table if the name ends in .tsv."""

import json
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from cladeweave.core.matrix import (
    LabelledMatrix,
    LayeredEmbeddings,
    MatrixType,
    check_nonzero_rows,
    find_provenance_differences,
)
from cladeweave.core.table import Table
from cladeweave.errors import InputError, format_names, format_parameter
from cladeweave.io.tables import read_matrix_table, write_table
from cladeweave.io.tensors import is_safetensors, open_tensors, save_tensors

VERSION = 1


def tabulate_matrix(matrix: LabelledMatrix, column_names: Sequence[str]) -> Table:
    """Return a table with the column "id" and then `column_names`. Its rows can be read only once."""
    rows = ([row_id, *row.tolist()] for row_id, row in zip(matrix.ids, matrix.values, strict=True))
    return Table(["id", *column_names], rows)


def write_matrix(matrix: LabelledMatrix, matrix_type: MatrixType, path: Path) -> None:
    """Write one matrix. A table does not record the provenance."""
    if path.suffix == ".tsv":
        write_table(path, tabulate_matrix(matrix, matrix.get_column_names(matrix_type)))
        return
    metadata = {"ids": matrix.ids, "provenance": matrix.provenance, "crc32": _compute_checksum(matrix)}
    save_tensors(path, {matrix_type: matrix.values}, VERSION, metadata)


def check_multilayer_path(path: Path) -> None:
    """Raise `InputError` unless the format of `path` can hold several layers."""
    if path.suffix == ".tsv":
        raise InputError(f"{path}: a table holds one layer; end the name in .safetensors")


def write_layers(layers: Sequence[LabelledMatrix], path: Path) -> None:
    """Write embeddings of the same ids, whose provenances differ only in their layer, to one file."""
    if len(layers) == 1:
        write_matrix(layers[0], "embeddings", path)
        return
    matrix_by_layer = {matrix.provenance["layer"]: matrix for matrix in layers}
    metadata = {
        "ids": layers[0].ids,
        "provenance": layers[0].provenance | {"layer": ""},
        "layers": {layer: _compute_checksum(matrix) for layer, matrix in matrix_by_layer.items()},
    }
    tensors = {f"embeddings.{layer}": matrix.values for layer, matrix in matrix_by_layer.items()}
    save_tensors(path, tensors, VERSION, metadata)


def read_layer_indices(path: Path) -> list[int]:
    """Return the layers in a file of embeddings, or an empty list if it holds only one matrix."""
    if not is_safetensors(path):
        return []
    with open_tensors(path, "embeddings", VERSION) as (metadata, _):
        return [int(layer) for layer in metadata.get("layers", ())]


def read_matrix(path: Path, matrix_type: MatrixType, layer: int | None = None) -> LabelledMatrix:
    """Read one matrix, in the file's row order.

    Args:
        path: A safetensors file or a table.
        matrix_type: What the file must hold.
        layer: The layer to read. It is required if the file holds several.

    Raises:
        InputError: The file is damaged, holds another type of matrix, or lacks the layer.
    """
    if not is_safetensors(path):
        ids, column_names, values = read_matrix_table(path)
        if matrix_type == "distances" and column_names != ids:
            raise InputError(f"{path}: its columns are not named as its rows; give a square table of distances")
        return LabelledMatrix(ids, values)
    with open_tensors(path, matrix_type, VERSION) as (metadata, read_tensor):
        provenance = metadata["provenance"]
        checksum_by_layer = metadata.get("layers") or {provenance.get("layer"): metadata["crc32"]}
        layer_name = select_layer_name(list(checksum_by_layer), layer, str(path))
        if "layers" in metadata:
            values = read_tensor(f"{matrix_type}.{layer_name}")
            provenance = provenance | {"layer": layer_name}
        else:
            values = read_tensor(matrix_type)
        matrix = LabelledMatrix(metadata["ids"], values, provenance)
        if _compute_checksum(matrix) != checksum_by_layer[layer_name]:
            raise ValueError("checksum mismatch")
    return matrix


def select_layer_name(layer_names: Sequence[str], layer: int | None, source: str) -> str:
    """Return the name of `layer` or, if that is None, the only name in `layer_names`.

    Raises:
        InputError: There is no such layer. The message names `source`.
    """
    if layer is None and len(layer_names) == 1:
        return layer_names[0]
    if str(layer) not in layer_names:
        raise InputError(
            f"{source}: holds the layers {', '.join(layer_names)}; choose one of them with {format_parameter('layer')}"
        )
    return str(layer)


def read_embeddings(paths: Sequence[Path], layer: int | None = None) -> LabelledMatrix:
    """Read shards of embeddings as one matrix. It is sorted by id, so no result depends on the sharding.

    Args:
        paths: One file per shard.
        layer: The layer to read. It is required if the files hold several.

    Raises:
        InputError: The shards were embedded with different settings, share an id, or hold a zero vector.
    """
    shards = [read_matrix(path, "embeddings", layer) for path in paths]
    first_shard = shards[0]
    for path, shard in zip(paths, shards, strict=True):
        differing_keys = find_provenance_differences(shard.provenance, first_shard.provenance)
        if differing_keys or shard.values.shape[1] != first_shard.values.shape[1]:
            raise InputError(
                f"{path}: differs from {paths[0]} in its {', '.join(differing_keys) or 'width'}; "
                "embed both with the same settings"
            )
        check_nonzero_rows(shard, str(path))
    ids = [row_id for shard in shards for row_id in shard.ids]
    duplicate_ids = [row_id for row_id, count in Counter(ids).items() if count > 1]
    if duplicate_ids:
        raise InputError(f"{paths[-1]}: {format_names(duplicate_ids)} is in more than one file; give each shard once")
    values = np.concatenate([shard.values for shard in shards])
    return LabelledMatrix(ids, values, first_shard.provenance).select(sorted(ids))


def open_embeddings(paths: Sequence[Path]) -> LayeredEmbeddings:
    """Return shards of embeddings whose layers `read_embeddings` reads on demand."""
    return LayeredEmbeddings(read_layer_indices(paths[0]), partial(read_embeddings, paths))


def _compute_checksum(matrix: LabelledMatrix) -> str:
    metadata_checksum = zlib.crc32(json.dumps([matrix.ids, matrix.provenance, matrix.values.shape]).encode())
    return f"{zlib.crc32(np.ascontiguousarray(matrix.values).data, metadata_checksum):08x}"

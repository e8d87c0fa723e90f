"""Converts and checks the arguments of the study's API."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cladeweave.api.inputs import PathInput, SequencesInput, convert_path, convert_sequences, is_dataframe, is_path
from cladeweave.api.validation import check_choice, check_integer, check_number
from cladeweave.core.linear_map import LinearMap
from cladeweave.core.matrix import (
    LabelledMatrix,
    LayeredEmbeddings,
    MatrixType,
    check_nonzero_rows,
    find_provenance_differences,
)
from cladeweave.encoders.protocol import EncoderSettings
from cladeweave.errors import InputError, format_names, format_parameter
from cladeweave.io.genomes import RecordLoader, StoredCompositionTables, open_genomes
from cladeweave.io.linear_map import read_linear_map
from cladeweave.io.matrices import open_embeddings, read_matrix, select_layer_name
from cladeweave.study.genomes import GenomeEmbeddings, GenomeTables
from cladeweave.study.inputs import CompositionTables
from cladeweave.study.settings import ANALYSIS_NAMES, AnalysisName, AnalysisSettings

if TYPE_CHECKING:
    import pandas as pd

type PathsInput = PathInput | Iterable[PathInput]
type GenomesInput = PathsInput | Mapping[str, SequencesInput]
type LayersInput = int | Sequence[int] | Literal["all"] | None
type MatrixInput = LabelledMatrix | pd.DataFrame | PathInput
type EmbeddingsInput = MatrixInput | GenomeEmbeddings | Sequence[LabelledMatrix] | Sequence[PathInput]


def convert_paths(value: Any, parameter: str) -> list[Path]:
    """Return one path, or an iterable of paths, as a list of existing paths."""
    values = list(value) if isinstance(value, Iterable) and not is_path(value) else [value]
    if not values:
        raise InputError(f"{format_parameter(parameter)} is empty; give at least one path")
    return [convert_path(path, parameter) for path in values]


def convert_genomes(value: Any, parameter: str) -> dict[str, RecordLoader]:
    """Return a `GenomesInput` as a loader for each genome, sorted by id."""
    if not isinstance(value, Mapping):
        return open_genomes(convert_paths(value, parameter))
    loaders: dict[str, RecordLoader] = {}
    for name, contigs in value.items():
        genome_id = " ".join(str(name).split())
        if not genome_id or genome_id in loaders:
            raise InputError(f"{format_parameter(parameter)} has the key {name!r}; give each genome a distinct name")
        loaders[genome_id] = partial(convert_sequences, contigs, f"{parameter}[{name!r}]")
    if not loaders:
        raise InputError(f"{format_parameter(parameter)} is empty; give at least one genome")
    return {genome_id: loaders[genome_id] for genome_id in sorted(loaders)}


def convert_matrix(value: Any, parameter: str, matrix_type: MatrixType) -> LabelledMatrix:
    """Return a `MatrixInput` as a checked matrix, in its own row order."""
    if is_path(value):
        return read_matrix(convert_path(value, parameter), matrix_type)
    source = format_parameter(parameter)
    if is_dataframe(value):
        value = _convert_dataframe(value, source, matrix_type)
    if not isinstance(value, LabelledMatrix):
        raise InputError(
            f"{source} holds a value of type {type(value).__name__}; give a LabelledMatrix, a data frame or a path"
        )
    ids = [str(row_id) for row_id in value.ids]
    try:
        values = np.asarray(value.values)
        values = np.ascontiguousarray(values, np.float32 if values.dtype == np.float32 else np.float64)
    except TypeError, ValueError:
        raise InputError(f"{source} holds values that are not numbers; give only ids and numbers") from None
    is_square = values.shape == (len(ids), len(ids))
    if values.ndim != 2 or not values.size or len(values) != len(ids) or (matrix_type == "distances" and not is_square):
        raise InputError(f"{source} has {len(ids):,} ids and values of shape {values.shape}; give one row per id")
    duplicate_ids = [row_id for row_id, count in Counter(ids).items() if count > 1]
    if duplicate_ids:
        raise InputError(f"{source}: more than one row is named {format_names(duplicate_ids)}; keep one of each")
    invalid_ids = [ids[row] for row in np.flatnonzero(~np.isfinite(values).all(1))]
    if invalid_ids:
        raise InputError(f"{source}: the row of {format_names(invalid_ids)} is not finite; fill every cell")
    return LabelledMatrix(ids, values, value.provenance)


def _convert_dataframe(frame: pd.DataFrame, source: str, matrix_type: MatrixType) -> LabelledMatrix:
    if "id" in frame.columns:
        frame = frame.set_index("id")
    ids = [str(row_id) for row_id in frame.index]
    if matrix_type == "distances" and [str(column) for column in frame.columns] != ids:
        raise InputError(f"{source}: its columns are not named as its rows; give a square table of distances")
    return LabelledMatrix(ids, frame.to_numpy())


def convert_layers(value: Any, parameter: str) -> list[LabelledMatrix]:
    """Return an `EmbeddingsInput` that is in memory as one checked matrix per layer."""
    if isinstance(value, GenomeEmbeddings):
        value = value.layers
    items = value if isinstance(value, list | tuple) and value else [value]
    matrices = [convert_matrix(item, parameter, "embeddings") for item in items]
    if len(matrices) > 1 and not _are_distinct_layers(matrices):
        raise InputError(
            f"{format_parameter(parameter)} holds {len(matrices)} matrices that are not different layers of the same "
            "ids and model; give one matrix, or the layers of one call"
        )
    return matrices


def _are_distinct_layers(matrices: Sequence[LabelledMatrix]) -> bool:
    layer_names = [matrix.provenance.get("layer", "") for matrix in matrices]
    if len(set(layer_names)) < len(matrices) or not all(name.isdigit() for name in layer_names):
        return False
    first = matrices[0]
    return all(
        matrix.ids == first.ids and find_provenance_differences(matrix.provenance, first.provenance) == ["layer"]
        for matrix in matrices[1:]
    )


def convert_embeddings(value: Any, parameter: str) -> LayeredEmbeddings:
    """Return an `EmbeddingsInput` as layers that are sorted by id. Files are read one layer at a time."""
    if is_path(value) or (isinstance(value, list | tuple) and all(map(is_path, value))):
        return open_embeddings(convert_paths(value, parameter))
    source = format_parameter(parameter)
    matrix_by_layer = {matrix.provenance.get("layer", "none"): matrix for matrix in convert_layers(value, parameter)}

    def load_layer(layer: int | None) -> LabelledMatrix:
        matrix = matrix_by_layer[select_layer_name(list(matrix_by_layer), layer, source)]
        check_nonzero_rows(matrix, source)
        return matrix.select(sorted(matrix.ids))

    layers = sorted(map(int, matrix_by_layer)) if len(matrix_by_layer) > 1 else []
    return LayeredEmbeddings(layers, load_layer)


def convert_linear_map(value: Any, parameter: str) -> LinearMap:
    """Return a map, or the path of a stored one, as a map."""
    return value if isinstance(value, LinearMap) else read_linear_map(convert_path(value, parameter))


def convert_windows(value: Any, parameter: str) -> CompositionTables:
    """Return `GenomeTables`, or directories that `cladeweave windows` wrote, as composition tables."""
    if isinstance(value, GenomeTables):
        return value
    directories = convert_paths(value, parameter)
    for directory in directories:
        if not directory.is_dir():
            raise InputError(f"{format_parameter(parameter)}: {directory} is not a directory that `windows` wrote")
    return StoredCompositionTables(directories)


def convert_analysis_names(value: Any, parameter: str) -> list[AnalysisName]:
    """Return the name of an analysis, or an iterable of names, as a list."""
    names = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not names:
        raise InputError(f"{format_parameter(parameter)} is empty; name an analysis, or omit it to run all")
    for name in names:
        check_choice(parameter, name, ANALYSIS_NAMES)
    return names


def convert_analysis_settings(settings: AnalysisSettings) -> AnalysisSettings:
    """Check `settings`, and return them with Python's own number types, which JSON can hold."""
    if settings.k is not None:
        check_integer("k", settings.k, 1)
    if settings.dimensions is not None:
        check_integer("dimensions", settings.dimensions, 2, 256)
    check_integer("permutations", settings.permutations, 1, 100_000)
    check_integer("umap_neighbours", settings.umap_neighbours, 3, 1000)
    check_number("umap_min_distance", settings.umap_min_distance, 0, 1)
    check_integer("seed", settings.seed, 0)
    return AnalysisSettings(
        k=None if settings.k is None else int(settings.k),
        permutations=int(settings.permutations),
        dimensions=None if settings.dimensions is None else int(settings.dimensions),
        umap_neighbours=int(settings.umap_neighbours),
        umap_min_distance=float(settings.umap_min_distance),
        seed=int(settings.seed),
    )


def create_encoder_settings(model: PathInput, layers: LayersInput, **options: Any) -> EncoderSettings:
    """Check the arguments that select a model. `options` are the other fields of `EncoderSettings`."""
    if not is_path(model):
        raise InputError(f"{format_parameter('model')} is {model!r}; give 'kmer', a hub name or a directory")
    settings = EncoderSettings(str(model), _convert_layer_numbers(layers), **options)
    check_integer("pool_last", settings.pool_last, 0)
    if settings.dtype is not None:
        check_choice("dtype", settings.dtype, ["float32", "bfloat16"])
    check_choice("backend", settings.backend, ["native", "evo2"])
    return settings


def _convert_layer_numbers(layers: Any) -> tuple[int, ...] | Literal["default", "all"]:
    if layers is None:
        return "default"
    if isinstance(layers, str):
        check_choice("layers", layers, ["all"])
        return "all"
    numbers = list(layers) if isinstance(layers, Iterable) else [layers]
    if not numbers:
        raise InputError(f"{format_parameter('layers')} is empty; give a layer's number, or omit it for the default")
    for number in numbers:
        check_integer("layers", number, 0)
    return tuple(map(int, numbers))

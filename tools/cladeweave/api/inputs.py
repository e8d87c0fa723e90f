"""Converts what users pass to the API (paths, mappings, Biopython records, data frames) to the core types."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cladeweave.core.reference import Reference
from cladeweave.core.sequences import SequenceRecord
from cladeweave.core.taxonomy import Taxonomy
from cladeweave.core.tree import Tree
from cladeweave.errors import InputError, format_names, format_parameter
from cladeweave.io.match_dots import expand_match_dots
from cladeweave.io.newick import parse_newick, read_tree
from cladeweave.io.reference import read_reference
from cladeweave.io.sequences import convert_biopython_record, read_sequence_files
from cladeweave.io.tables import TableRow, read_name_pairs
from cladeweave.io.taxonomy import parse_taxonomy_rows, read_taxonomy

if TYPE_CHECKING:
    import pandas as pd
    from Bio.Seq import Seq
    from Bio.SeqRecord import SeqRecord

type PathInput = str | PathLike[str]
type SequenceText = str | Seq | SeqRecord
type SequencesInput = (
    PathInput
    | SeqRecord
    | Iterable[PathInput | SeqRecord]
    | Mapping[str, SequenceText | Sequence[SequenceText]]
    | pd.Series
)
type TreeInput = Tree | PathInput
type TaxonomyInput = Taxonomy | PathInput | pd.DataFrame | Mapping[str, str] | Mapping[str, Mapping[str, str]]
type NamePairsInput = PathInput | Mapping[str, str] | pd.Series
type ReferenceInput = Reference | PathInput


def is_path(value: object) -> bool:
    """Return whether `value` is a string or a path object."""
    return isinstance(value, str | PathLike)


def is_mapping(value: object) -> bool:
    """Return whether `value` is a mapping or a pandas series."""
    return isinstance(value, Mapping) or _is_instance(value, "pandas", "Series")


def is_dataframe(value: object) -> bool:
    """Return whether `value` is a pandas data frame."""
    return _is_instance(value, "pandas", "DataFrame")


def _is_instance(value: object, module_name: str, class_name: str) -> bool:
    """As `isinstance`, without the slow import: if the module is not loaded, nothing is an instance of its class."""
    module = sys.modules.get(module_name)
    return module is not None and isinstance(value, getattr(module, class_name))


def _create_type_error(parameter: str, value: object, expected: str) -> InputError:
    return InputError(f"{format_parameter(parameter)} holds a value of type {type(value).__name__}; give {expected}")


def convert_path(value: Any, parameter: str) -> Path:
    """Return `value` as the path of an existing file or directory."""
    if not is_path(value):
        raise _create_type_error(parameter, value, "a path")
    path = Path(value)
    if not path.exists():
        raise InputError(f"{format_parameter(parameter)}: there is no file or directory {format_names([str(path)])}")
    return path


def convert_sequences(value: Any, parameter: str) -> list[SequenceRecord]:
    """Return the records in a `SequencesInput`, in order.

    Args:
        value: A path, a Biopython record, an iterable of either, or a mapping from ids to sequences.
        parameter: The name of the argument, which error messages use where there is no file name.
    """
    if is_mapping(value):
        records = [record for name, item in value.items() for record in _convert_item(str(name), item, parameter)]
    elif is_path(value) or _is_instance(value, "Bio.SeqRecord", "SeqRecord"):
        records = _convert_path_or_record(value, parameter)
    elif isinstance(value, Iterable) and not is_dataframe(value):
        records = [record for item in value for record in _convert_path_or_record(item, parameter)]
    else:
        raise _create_type_error(parameter, value, "a path, Biopython records, or a mapping from ids to sequences")
    if not records:
        raise InputError(f"{format_parameter(parameter)} holds no sequences; give at least one")
    if not all(record.header for record in records):
        raise InputError(f"{format_parameter(parameter)} holds a sequence with an empty id; name every sequence")
    is_in_memory = all(record.source == parameter for record in records)
    return expand_match_dots(records) if is_in_memory else records


def _convert_path_or_record(value: Any, parameter: str) -> list[SequenceRecord]:
    if is_path(value):
        return read_sequence_files([convert_path(value, parameter)])
    if not _is_instance(value, "Bio.SeqRecord", "SeqRecord"):
        raise _create_type_error(parameter, value, "paths or Biopython records")
    # A record from FASTA or FASTQ has its full header line as its description.
    has_header = value.description.split()[:1] == [value.id]
    return [convert_biopython_record(value, value.description if has_header else value.id, parameter)]


def _convert_item(name: str, value: Any, parameter: str) -> list[SequenceRecord]:
    records = []
    for sequence in value if isinstance(value, list | tuple) else [value]:
        if _is_instance(sequence, "Bio.SeqRecord", "SeqRecord"):
            records.append(convert_biopython_record(sequence, name, parameter))
        elif isinstance(sequence, str) or _is_instance(sequence, "Bio.Seq", "Seq"):
            records.append(SequenceRecord(name.strip(), "".join(str(sequence).split()), parameter))
        else:
            raise _create_type_error(parameter, sequence, f"a string or a Biopython sequence for {name!r}")
    return records


def convert_tree(value: Any, parameter: str) -> Tree:
    """Return a `TreeInput` as a tree. A string that starts with "(" and ends with ";" is Newick, not a path."""
    if isinstance(value, Tree):
        return value
    if isinstance(value, str) and value.lstrip().startswith(("(", "[")) and value.rstrip().endswith(";"):
        try:
            return parse_newick(value)
        except InputError as error:
            raise InputError(f"{format_parameter(parameter)}: {error}") from None
    if not is_path(value):
        raise _create_type_error(parameter, value, "a cladeweave.Tree, a path or a Newick string")
    return read_tree(convert_path(value, parameter))


def convert_taxonomy(value: Any, parameter: str, ranks: Sequence[str] | None = None) -> Taxonomy:
    """Return a `TaxonomyInput` as a taxonomy. Frames and mappings go through the parser of taxonomy files."""
    if isinstance(value, Taxonomy) and not ranks:
        return value
    if is_path(value):
        return read_taxonomy(convert_path(value, parameter), ranks)
    if isinstance(value, Taxonomy):
        rows = [["id", *value.ranks], *([name, *lineage] for name, lineage in value.lineages.items())]
    elif is_dataframe(value):
        rows = _get_dataframe_rows(value)
    elif is_mapping(value):
        rows = _get_mapping_rows(value, parameter)
    else:
        raise _create_type_error(parameter, value, "a path, a data frame, or a mapping from ids to lineages")
    table_rows = [TableRow(number, cells) for number, cells in enumerate(rows, 1) if any(cells)]
    try:
        return parse_taxonomy_rows(table_rows, ranks)
    except InputError as error:
        raise InputError(f"{format_parameter(parameter)}: {error}") from None


def _get_dataframe_rows(frame: pd.DataFrame) -> list[list[str]]:
    has_positional_index = frame.index.name is None and frame.index.dtype.kind in "iu"
    if not has_positional_index:
        frame = frame.drop(columns="id", errors="ignore").reset_index(names="id")
    cells = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    return [[str(cell).strip() for cell in row] for row in [list(frame.columns), *cells]]


def _get_mapping_rows(lineages: Mapping[str, Any], parameter: str) -> list[list[str]]:
    values = [lineage for _, lineage in lineages.items()]
    if all(isinstance(lineage, str) for lineage in values):
        return [["id", "lineage"], *([str(name), lineage] for name, lineage in lineages.items())]
    for lineage in values:
        if not isinstance(lineage, Mapping):
            raise _create_type_error(
                parameter, lineage, "all lineages as strings, or all as mappings from rank to name"
            )
    ranks = list(dict.fromkeys(rank for lineage in values for rank in lineage))
    rows = [[str(name), *(str(lineage.get(rank) or "") for rank in ranks)] for name, lineage in lineages.items()]
    return [["id", *ranks], *rows]


def convert_name_pairs(value: Any, parameter: str) -> dict[str, str]:
    """Return a `NamePairsInput`, which is a mapping or a table of two columns, as a dictionary."""
    if not is_mapping(value):
        return read_name_pairs(convert_path(value, parameter))
    for _, name in value.items():
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"{format_parameter(parameter)} holds the value {name!r}; give a name for every key")
    return {str(key): " ".join(name.split()) for key, name in value.items()}


def convert_reference(value: Any, parameter: str = "reference") -> Reference:
    """Return a `ReferenceInput` as a reference."""
    return value if isinstance(value, Reference) else read_reference(convert_path(value, parameter))

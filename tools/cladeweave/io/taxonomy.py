"""Reads and formats taxonomy tables, which have either one column per rank or one column of lineages."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from cladeweave.core.names import unify_taxon_spellings
from cladeweave.core.taxonomy import STANDARD_RANKS, Taxonomy
from cladeweave.errors import InputError, format_names, format_parameter
from cladeweave.io.lineages import normalise_taxonomy, parse_lineages, parse_taxon_name, split_lineage
from cladeweave.io.rank_columns import RANK_BY_KEY, NameColumn, check_rank_count, is_metadata_key, select_rank_columns
from cladeweave.io.tables import TableRow, format_tsv, read_rows

# A column's key is its header in lower case without these characters: "#OTU ID" has the key "otuid".
_HEADER_PUNCTUATION = re.compile(r"[\s#_.\-]")
# Both tuples are in order of preference, for a table that has several such columns.
_ID_KEYS = (
    *("id", "featureid", "otuid", "seqid", "sequenceid", "tip", "tiplabel", "tipname", "label", "seqname"),
    *("processid", "pr2accession", "asvid"),
    *("sampleid", "sample", "accession", "genome", "usergenome", "otu", "asv", "name"),
)
_LINEAGE_KEYS = ("lineage", "taxonomy", "gtdbtaxonomy", "classification", "consensuslineage", "taxon")
_KNOWN_KEYS = {*_ID_KEYS, *_LINEAGE_KEYS, *RANK_BY_KEY, *(f"{rank}name" for rank in STANDARD_RANKS)}

_MAX_HEADER_SEARCH_ROW_COUNT = 20
_MAX_LISTED_COLUMN_COUNT = 20


def read_taxonomy(path: Path, ranks: Sequence[str] | None = None) -> Taxonomy:
    """Return the taxonomy in a delimited text file. See `parse_taxonomy_rows` for the layouts and `ranks`.

    Raises:
        InputError: The file is unreadable, or is not a valid taxonomy table.
    """
    rows = read_rows(path)
    if _is_space_delimited(rows):
        rows = read_rows(path, " ")
    try:
        return parse_taxonomy_rows(rows, ranks)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _is_space_delimited(rows: list[TableRow]) -> bool:
    """Return whether `rows` are the undivided lines of a table that R's `write.table` wrote with its defaults."""
    if any(len(row.cells) > 1 for row in rows):
        return False
    known_key_count = sum(_normalise_header(word) in _KNOWN_KEYS for word in rows[0].cells[0].split())
    return known_key_count > 1 or ' "' in rows[-1].cells[0]


def format_taxonomy(taxonomy: Taxonomy) -> str:
    """Return `taxonomy` as TSV, with an id column and one column per rank."""
    rows = ([record_id, *lineage] for record_id, lineage in taxonomy.lineages.items())
    return format_tsv(["id", *taxonomy.ranks], rows)


def parse_taxonomy_rows(rows: list[TableRow], ranks: Sequence[str] | None = None) -> Taxonomy:
    """Return the taxonomy in the rows of a table.

    The table has an id column, and either one column of semicolon-separated lineages or one column per rank. The
    header is optional, and may follow title rows. The rank columns and their order are found by how they nest,
    and other columns are ignored.

    Args:
        rows: The rows, each with at least one non-empty cell.
        ranks: The headers of the rank columns, from the highest rank to the lowest, or None to infer them.
            For a column of lineages, it selects among their ranks, or else gives a name to each of them.

    Raises:
        InputError: There are no lineages, a rank has two columns, a row has no id or more cells than the header, or
            an id has two different lineages, or `ranks` does not fit the table.
    """
    header, data_rows = _split_header(rows)
    if not any(any(row.cells[1:]) for row in data_rows):
        raise InputError("no lineages found; give an id and its taxa on each row, separated by tabs or commas")
    if _has_row_names(header, data_rows):
        header = ["", *header]
    keys = _get_column_keys(header)
    id_index = _find_id_column(keys, data_rows)
    lineage_index = _find_lineage_column(keys, data_rows, id_index)
    selects_columns = bool(ranks) and all(_find_named_column(rank, keys) is not None for rank in ranks or ())
    if header and (selects_columns or lineage_index is None):
        return _parse_rank_columns(header, keys, data_rows, id_index, ranks)
    if lineage_index is None:
        lineages = [row.cells[id_index + 1 :] for row in data_rows]
    else:
        # If the delimiter is also a semicolon, an unquoted lineage in the last column continues in the cells after it.
        end_index = None if lineage_index == len(keys) - 1 else lineage_index + 1
        lineages = [split_lineage(";".join(row.cells[lineage_index:end_index])) for row in data_rows]
    taxonomy = parse_lineages(_index_lineages_by_id(data_rows, id_index, lineages))
    return _select_lineage_ranks(taxonomy, ranks) if ranks else taxonomy


def _has_row_names(header: list[str], data_rows: list[TableRow]) -> bool:
    """Return whether each row starts with a name or number that has no header, as R's `write.table` writes it."""
    if not header or any(len(row.cells) != len(header) + 1 for row in data_rows):
        return False
    if not any(row.cells[-1] for row in data_rows):
        return False
    return _normalise_header(header[0]) not in _ID_KEYS or all(row.cells[0].isdigit() for row in data_rows)


def _get_column_keys(header: Sequence[str]) -> list[str]:
    """Return the key of each column. BOLD's "family_name" has the key "family", unless another column has it."""
    keys = [_normalise_header(cell) for cell in header]
    rank_by_key = {f"{rank}name": rank for rank in STANDARD_RANKS if rank not in keys}
    return [rank_by_key.get(key, key) for key in keys]


def _find_named_column(name: str, keys: list[str]) -> int | None:
    for key in (_normalise_header(name), *_get_column_keys([name])):
        if key in keys:
            return keys.index(key)
    return None


def _find_named_columns(ranks: Sequence[str], header: Sequence[str]) -> list[int]:
    """Return the index in `header` of each of `ranks`, or raise `InputError` if one is absent or repeated."""
    keys = _get_column_keys(header)
    column_indices = []
    for rank in ranks:
        column_index = _find_named_column(rank, keys)
        if column_index is None:
            raise InputError(
                f"{format_parameter('ranks')} names {rank!r}, which the table lacks; "
                f"choose among {format_names(filter(None, header), _MAX_LISTED_COLUMN_COUNT)}"
            )
        if column_index in column_indices:
            raise InputError(f"{format_parameter('ranks')} names {rank!r} twice; name each rank once")
        column_indices.append(column_index)
    return column_indices


def _select_lineage_ranks(taxonomy: Taxonomy, ranks: Sequence[str]) -> Taxonomy:
    """Return `taxonomy` with only `ranks` or, if `ranks` has a new name and one name per rank, with these names."""
    rank_keys = set(map(_normalise_header, ranks))
    if len(rank_keys) == len(ranks) == len(taxonomy.ranks) and not rank_keys <= set(taxonomy.ranks):
        return Taxonomy(tuple(ranks), taxonomy.lineages)
    indices = _find_named_columns(ranks, taxonomy.ranks)
    lineages = {
        record_id: tuple(lineage[index] for index in indices) for record_id, lineage in taxonomy.lineages.items()
    }
    return Taxonomy(tuple(taxonomy.ranks[index] for index in indices), lineages)


def _normalise_header(cell: str) -> str:
    return _HEADER_PUNCTUATION.sub("", cell.casefold())


def _get_column(rows: list[TableRow], column_index: int) -> list[str]:
    return [row.get_cell(column_index) for row in rows]


def _split_header(rows: list[TableRow]) -> tuple[list[str], list[TableRow]]:
    """Return the header's cells, which are empty if there is no header, and the data rows."""
    header_index = _find_header_row(rows)
    if header_index is None:
        header = []
        data_rows = [row for row in rows if any(row.cells[1:])]  # a row with one cell is a title
    else:
        header = rows[header_index].cells
        data_rows = [row for row in rows[header_index + 1 :] if row.cells != header]  # concatenated tables repeat it
    # Comments start with "#", as does QIIME 2's row of column types.
    return header, [row for row in data_rows if not row.cells[0].startswith("#")]


def _find_header_row(rows: list[TableRow]) -> int | None:
    """Return the index of the row with the most known column names, or else of the widest row unless it is data."""
    if not rows:
        return None
    cell_counts = []
    known_key_counts = []
    for row in rows[:_MAX_HEADER_SEARCH_ROW_COUNT]:
        cell_count = sum(map(bool, row.cells))
        known_key_count = sum(_normalise_header(cell) in _KNOWN_KEYS for cell in row.cells)
        cell_counts.append(cell_count)
        known_key_counts.append(known_key_count if cell_count > 1 else 0)  # a title may be the word "Taxonomy"
    if any(known_key_counts):
        return known_key_counts.index(max(known_key_counts))

    widest_index = cell_counts.index(max(cell_counts))
    later_cells: set[str] = set()
    for row in rows[widest_index + 1 :]:
        later_cells.update(row.cells[1:])
    for cell in rows[widest_index].cells[1:]:
        # A lineage, a rank prefix or a name that recurs is data.
        if cell and (";" in cell or "__" in cell or cell in later_cells):
            return None
    return widest_index


def _find_id_column(keys: list[str], data_rows: list[TableRow]) -> int:
    """Return the index of the preferred id column, or else of the first column that is not empty."""
    for key in _ID_KEYS:
        if key in keys:
            return keys.index(key)
    if len(keys) > 2 and not keys[0] and keys[1] not in _KNOWN_KEYS:
        has_row_numbers = all(row.cells[0].isdigit() for row in data_rows)
        if has_row_numbers and len(set(_get_column(data_rows, 1))) == len(data_rows):
            return 1
    column_count = max(len(row.cells) for row in data_rows)
    return next(index for index in range(column_count) if any(_get_column(data_rows, index)))


def _find_lineage_column(keys: list[str], data_rows: list[TableRow], id_index: int) -> int | None:
    """Return the index of the column of lineages, or None if each rank has its own column."""
    standard_rank_count = sum(key in RANK_BY_KEY for key in keys)
    if standard_rank_count > 1:
        return None
    named_indices = [keys.index(key) for key in _LINEAGE_KEYS if key in keys and keys.index(key) != id_index]
    for column_index in (*named_indices, id_index + 1):
        if any(";" in cell for cell in _get_column(data_rows, column_index)):
            return column_index
    if named_indices and standard_rank_count == 0:
        return named_indices[0]
    return None


def _parse_rank_columns(
    header: list[str], keys: list[str], data_rows: list[TableRow], id_index: int, ranks: Sequence[str] | None
) -> Taxonomy:
    for row in data_rows:
        if any(row.cells[len(header) :]):
            raise InputError(
                f"line {row.line_number} has more cells than the header; quote names that contain the delimiter"
            )
    rank_indices = _find_named_columns(ranks, header) if ranks else _infer_rank_columns(keys, data_rows, id_index)
    check_rank_count(len(rank_indices))
    rank_names = tuple(keys[index] if keys[index] in STANDARD_RANKS else header[index] for index in rank_indices)
    parse_cached_name = cache(parse_taxon_name)
    name_columns = [map(parse_cached_name, _get_column(data_rows, index)) for index in rank_indices]
    lineages = list(zip(*name_columns, strict=True))
    return normalise_taxonomy(Taxonomy(rank_names, _index_lineages_by_id(data_rows, id_index, lineages)))


def _infer_rank_columns(keys: list[str], data_rows: list[TableRow], id_index: int) -> list[int]:
    """Return the indices of the rank columns, from the highest rank to the lowest."""
    parse_cached_name = cache(parse_taxon_name)
    columns = []
    for column_index, key in enumerate(keys):
        # A rank's column, such as the species, may also serve as the id column.
        is_id_only = key in _ID_KEYS or (column_index == id_index and key not in RANK_BY_KEY)
        if not is_id_only and not is_metadata_key(key):
            names = list(map(parse_cached_name, _get_column(data_rows, column_index)))
            columns.append(NameColumn(column_index, key, unify_taxon_spellings(names)))
    rank_columns = select_rank_columns(columns)
    if not rank_columns:
        raise InputError("no column holds nested taxa; the header must name an id column, then each rank once")
    if len({column.key for column in rank_columns}) < len(rank_columns):
        raise InputError("the header must name an id column, then each rank once")
    return [column.index for column in rank_columns]


def _index_lineages_by_id(
    data_rows: list[TableRow], id_index: int, lineages: Sequence[Sequence[str]]
) -> dict[str, tuple[str, ...]]:
    lineage_by_id: dict[str, tuple[str, ...]] = {}
    for row, names in zip(data_rows, lineages, strict=True):
        record_id = row.get_cell(id_index)
        if not record_id:
            raise InputError(f"line {row.line_number} has no id; add an id or remove the row")
        lineage = tuple(names)
        if lineage_by_id.setdefault(record_id, lineage) != lineage:
            raise InputError(f"line {row.line_number} gives {record_id!r} a second, different lineage; keep one")
    return lineage_by_id

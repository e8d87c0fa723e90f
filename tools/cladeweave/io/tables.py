"""Reads tables as spreadsheets save them, and writes TSV that is safe to open in a spreadsheet."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import batched, chain, dropwhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cladeweave.arrays import FloatArray
from cladeweave.core.names import normalise_name
from cladeweave.core.table import Cell, Table
from cladeweave.errors import InputError, format_names
from cladeweave.io.outputs import write_text
from cladeweave.io.text import decode_table_text, read_file
from cladeweave.io.workbooks import read_worksheet

# A spreadsheet evaluates a cell that starts with one of these characters, unless it is escaped with an apostrophe.
# A cell that already looks escaped matches too, so that unescaping restores it.
_FORMULA_START = re.compile(r"'*[=+\-@\t\r]")
# Excel's optional first line, such as "sep=;".
_DELIMITER_DECLARATION = re.compile(r'"?sep=(?P<delimiter>.)"?(?=\n)', re.IGNORECASE)
_QUOTED_TEXT = re.compile(r'"[^"]*"')
_MARKDOWN_FENCE = re.compile(r"`{3,}\w*")

# In order of preference. A lineage has semicolons within one cell, so they are the delimiter only if nothing else is.
_DELIMITERS = ("\t", ",", ";")
_DELIMITER_SAMPLE_SIZE = 2**20
_DELIMITER_SAMPLE_LINE_COUNT = 200
_MIN_RELATIVE_DELIMITER_FREQUENCY = 0.8

# The headers of a table of name pairs, after this pattern is removed: "Old name" gives "old", and "ID" gives "".
_PAIR_HEADER_FILLER = re.compile(r"[\s_]|name|id$")
_KEY_HEADERS = {"", "record", "accession", "sequence", "seq", "old", "from", "tip"}
_VALUE_HEADERS = {"sample", "species", "organism", "new", "to"}

# The first cell of a matrix's header, after `_PAIR_HEADER_FILLER` is removed.
_MATRIX_ID_HEADERS = {"", "accession", "genome", "sample", "species", "taxon", "tip", "label", "index"}

_ROWS_PER_BLOCK = 1024


class TableRow(NamedTuple):
    """A row of an input table.

    Attributes:
        line_number: The line on which the row starts, counted from 1, for error messages.
        cells: The cells, stripped of surrounding whitespace.
    """

    line_number: int
    cells: list[str]

    def get_cell(self, column_index: int) -> str:
        """Return a cell, or "" if the row ends before `column_index`."""
        return self.cells[column_index] if column_index < len(self.cells) else ""


def read_rows(path: Path, delimiter: str | None = None) -> list[TableRow]:
    """Return the non-empty rows of a table, including its header. Rows may differ in length.

    Args:
        path: A delimited text file or an xlsx workbook.
        delimiter: The delimiter, or None to detect tabs, commas or semicolons. A "sep=" line in the file overrides it.

    Raises:
        InputError: The file is unreadable or empty, declares an unsupported delimiter, or has an unclosed quote.
    """
    file = read_file(path)
    raw_rows = read_worksheet(file) if file.is_workbook else _parse_rows(decode_table_text(file), delimiter, path)
    rows = []
    for line_number, raw_cells in raw_rows:
        cells = [_unescape_formula(cell.strip()) for cell in raw_cells]
        if any(cells[1:]) or (any(cells) and not _MARKDOWN_FENCE.fullmatch(cells[0])):
            rows.append(TableRow(line_number, cells))
    if not rows:
        raise InputError(f"{path}: the file is empty; give a table")
    return rows


def _parse_rows(text: str, delimiter: str | None, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and cells of each row of delimited text."""
    declaration = _DELIMITER_DECLARATION.match(text)
    if declaration:
        delimiter = declaration["delimiter"]
        if delimiter == '"':
            raise InputError(f"{path}: line 1 declares the delimiter {delimiter!r}; use tabs, commas or semicolons")
        text = text[declaration.end() :]  # its newline stays, to keep the line numbers
    elif not delimiter:
        delimiter = _detect_delimiter(text)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line_number = 1
    try:
        for raw_cells in reader:
            if any(delimiter in cell and "\n" in cell for cell in raw_cells):
                raise InputError(f"{path}: line {line_number}: a quotation mark is never closed; close or remove it")
            yield line_number, raw_cells
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}: line {line_number}: {error}; check for an unclosed quotation mark") from None


def _detect_delimiter(text: str) -> str:
    """Return the first of `_DELIMITERS` that occurs on nearly as many lines as the most frequent one."""
    lines = [line for line in text[:_DELIMITER_SAMPLE_SIZE].split("\n") if line.strip()]
    unquoted_lines = [_QUOTED_TEXT.sub("", line) for line in lines[:_DELIMITER_SAMPLE_LINE_COUNT]]
    line_counts = {}
    for delimiter in _DELIMITERS:
        line_counts[delimiter] = sum(delimiter in line for line in unquoted_lines)
    min_line_count = _MIN_RELATIVE_DELIMITER_FREQUENCY * max(line_counts.values())
    return next(delimiter for delimiter in _DELIMITERS if line_counts[delimiter] >= min_line_count)


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA_START.match(cell) else cell


def read_name_list(path: Path, known_names: Iterable[str]) -> list[str]:
    """Return the names in a file that has one on each line, or in the first column of a TSV file or workbook.

    Args:
        path: The file.
        known_names: The names to expect. A line that spells one of them is literal. Any other is read as a TSV cell,
            which may be quoted or have an escaped formula.

    Raises:
        InputError: The file is unreadable or has no names.
    """
    file = read_file(path)
    if file.is_workbook:
        first_cells = [cells[0] for _, cells in read_worksheet(file)]
    else:
        first_cells = [line.partition("\t")[0] for line in decode_table_text(file).split("\n")]
    normalised_names = set(map(normalise_name, known_names))
    names = []
    for cell in filter(None, map(str.strip, first_cells)):
        if normalise_name(cell) in normalised_names:
            names.append(cell)
        elif not _MARKDOWN_FENCE.fullmatch(cell) and not _DELIMITER_DECLARATION.match(cell + "\n"):
            is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
            names.append(_unescape_formula(cell[1:-1].replace('""', '"').strip() if is_quoted else cell))
    if not names:
        raise InputError(f"{path}: the file is empty; give one name on each line")
    return names


def read_name_pairs(path: Path) -> dict[str, str]:
    """Return a two-column table as a mapping: from a record to its sample, or from an old name to a new name.

    A header is optional, and selects the two columns if it is recognised. Comments and title rows are skipped.

    Raises:
        InputError: A row lacks one of the two names, or a key has two different values.
    """
    rows = [row for row in read_rows(path) if not row.cells[0].startswith("#")]
    # If every row has one cell, they are not titles, and are kept for the error below.
    rows = list(dropwhile(lambda row: not any(row.cells[1:]), rows)) or rows
    if not rows:
        return {}
    headers = [_PAIR_HEADER_FILLER.sub("", cell.casefold()) for cell in rows[0].cells]
    key_index = _find_column(headers, _KEY_HEADERS)
    value_index = _find_column(headers, _VALUE_HEADERS)
    if key_index is None or value_index is None:
        key_index = 0
        value_index = 1
    else:
        rows = rows[1:]
    pairs: dict[str, str] = {}
    for row in rows:
        key = " ".join(row.get_cell(key_index).split())
        value = " ".join(row.get_cell(value_index).split())
        if not key or not value:
            raise InputError(f"{path}: line {row.line_number} needs two names; separate them with a tab or a comma")
        if pairs.setdefault(key, value) != value:
            raise InputError(
                f"{path}: line {row.line_number} gives {key!r} a second, different name "
                f"({value!r} after {pairs[key]!r}); keep one"
            )
    return pairs


def _find_column(headers: Sequence[str], accepted_headers: Collection[str]) -> int | None:
    return next((index for index, header in enumerate(headers) if header in accepted_headers), None)


def read_matrix_table(path: Path) -> tuple[list[str], list[str], FloatArray]:
    """Read a table that has an optional header, and then an id and numbers on each row.

    Returns:
        The row ids, the column names (none if there is no header), and the values as `[row, column]`.

    Raises:
        InputError: There are no values, a row is incomplete or has a value that is not finite, or an id is repeated.
    """
    rows = _trim_table(read_rows(path))
    header = rows.pop(0).cells if _has_matrix_header(rows, path) else []
    if not rows or len(rows[0].cells) < 2:
        raise InputError(f"{path}: no rows of values; give a header, then an id and its numbers on each row")
    column_count = len(rows[0].cells) - 1
    values = np.empty((len(rows), column_count))
    for row_index, (line_number, cells) in enumerate(rows):
        try:
            values[row_index] = np.array(cells[1:], float).reshape(column_count)
        except ValueError:
            values[row_index] = np.nan
        if not np.isfinite(values[row_index]).all():
            raise InputError(
                f"{path}: line {line_number} ({format_names(cells[:1])}) does not hold {column_count:,} finite "
                "numbers; fill every cell, with '.' as the decimal separator"
            )
    ids = [row.cells[0] for row in rows]
    duplicate_ids = [row_id for row_id, count in Counter(ids).items() if count > 1]
    if duplicate_ids:
        raise InputError(f"{path}: more than one row is named {format_names(duplicate_ids)}; keep one of each")
    return ids, header[-column_count:], values


def _has_matrix_header(rows: Sequence[TableRow], path: Path) -> bool:
    """Return whether the first row names the columns. The names may be numbers, as pandas writes them."""
    first_cell, *cells = rows[0].cells
    if 2 * sum(map(_is_number, cells)) < len(cells) or len(rows[0].cells) < len(rows[-1].cells):
        return True
    if _PAIR_HEADER_FILLER.sub("", first_cell.casefold()) in _MATRIX_ID_HEADERS:
        return True
    if cells == [row.cells[0] for row in rows[1:]]:
        return True
    if not all(cell.isdecimal() for cell in cells) or len(set(cells)) < len(cells):
        return False
    has_integer_values = all(cell.lstrip("-").isdecimal() for row in rows[1:] for cell in row.cells[1:])
    is_consecutive = any(cells == [str(start + index) for index in range(len(cells))] for start in (0, 1))
    if is_consecutive != has_integer_values:
        return is_consecutive
    raise InputError(
        f"{path}: line {rows[0].line_number} may be a header or a row of values; give a header that starts with 'id'"
    )


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _trim_table(rows: list[TableRow]) -> list[TableRow]:
    """Remove the trailing empty cells that spreadsheets add, in place, and return the rows from the header on."""
    for row in rows:
        while not row.cells[-1]:
            row.cells.pop()
    width = len(rows[-1].cells)
    # R omits the header's first cell, so a header may be one cell short. A title has a single cell.
    min_header_width = width - 1 if width > 2 else width
    return list(dropwhile(lambda row: len(row.cells) < min_header_width, rows))


def _format_cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return "'" + cell if _FORMULA_START.match(cell) else cell
    if cell is None or math.isnan(cell):
        return ""
    return repr(float(cell)) if isinstance(cell, float) else str(cell)


def format_tsv_blocks(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Iterator[str]:
    """Yield the text of `format_tsv` in blocks of rows, so that memory stays bounded."""
    for block in batched(chain([header], rows), _ROWS_PER_BLOCK, strict=False):
        buffer = io.StringIO()
        writer = csv.writer(buffer, delimiter="\t", lineterminator="\n")
        writer.writerows(map(_format_cell, row) for row in block)
        yield buffer.getvalue()


def format_tsv(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Return a table as TSV.

    Floats keep their full precision, and None and NaN are empty cells. A string that a spreadsheet would evaluate as
    a formula gets a leading apostrophe, which `read_rows` removes.
    """
    return "".join(format_tsv_blocks(header, rows))


def write_table(path: Path, table: Table) -> None:
    """Write `table` as `format_tsv` formats it, streaming its rows."""
    write_text(path, format_tsv_blocks(table.columns, table.rows))


def format_matrix_tsv(ids: Sequence[str], columns: Sequence[str], values: FloatArray) -> str:
    """Return `values`, of shape `[id, column]`, as TSV whose first column is "id"."""
    rows = ([row_id, *row_values.tolist()] for row_id, row_values in zip(ids, values, strict=True))
    return format_tsv(["id", *columns], rows)

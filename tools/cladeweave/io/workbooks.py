"""Reads the cells of an Excel workbook as text."""

import io
import warnings
from collections.abc import Iterator
from typing import Any

from cladeweave.errors import InputError, format_names
from cladeweave.io.text import InputFile


def read_worksheet(file: InputFile) -> list[tuple[int, list[str]]]:
    """Return the number and cells of each non-empty row of an xlsx file. A formula gives its stored value.

    Raises:
        InputError: The workbook is corrupt, or more than one visible worksheet has data.
    """
    from openpyxl import load_workbook  # slow to import

    try:
        with warnings.catch_warnings(action="ignore"):
            workbook = load_workbook(io.BytesIO(file.content), read_only=True, data_only=True, keep_links=False)
            sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
            rows_by_title = {sheet.title: rows for sheet in sheets if (rows := list(_iterate_rows(sheet)))}
    except MemoryError:
        raise
    except Exception as error:  # the zip, XML and workbook parsers each have their own exception classes
        raise InputError(f"{file.path}: not a valid xlsx workbook ({error}); save it again, or as CSV") from None
    if len(rows_by_title) > 1:
        raise InputError(
            f"{file.path}: more than one worksheet has data ({format_names(rows_by_title)}); "
            "save the one to use as a separate file"
        )
    return next(iter(rows_by_title.values()), [])


def _iterate_rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # some programs declare the wrong dimensions
    for row_number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = ["" if value is None else str(value) for value in values]
        if any(cells):
            yield row_number, cells

"""CIGAR strings, which store the alignment column of each base of a sequence.

The operations are M (a base in the next column), D (a column with no base) and I (a base with no column).
"""

import re

import numpy as np

from cladeweave.arrays import ColumnIndices

_OPERATION_RUN = re.compile(r"M+|D+|I+")
_COUNTED_OPERATION = re.compile(r"(\d+)([MDI])")


def format_cigar(columns: ColumnIndices) -> str:
    """Return the CIGAR string of an aligned sequence, such as "2D3M1I".

    Args:
        columns: `[base]`, the increasing alignment column of each base; negative for an insertion.
    """
    is_insertion = columns < 0
    previous_columns = np.maximum.accumulate(np.append(-1, columns))[:-1]
    preceding_deletion_counts = np.where(is_insertion, 0, columns - previous_columns - 1)
    operations = np.full(len(columns) + preceding_deletion_counts.sum(), ord("D"), np.uint8)
    base_positions = np.cumsum(preceding_deletion_counts + 1) - 1
    operations[base_positions] = np.where(is_insertion, ord("I"), ord("M"))
    runs = _OPERATION_RUN.findall(operations.tobytes().decode())
    return "".join(f"{len(run)}{run[0]}" for run in runs)


def parse_cigar(cigar: str, base_count: int, alignment_width: int) -> ColumnIndices:
    """Return `[base]`, the alignment column of each base, or -1 for an insertion.

    Args:
        cigar: A string from `format_cigar`.
        base_count: The length of the sequence.
        alignment_width: The number of columns in the alignment.

    Raises:
        ValueError: `cigar` does not cover exactly `base_count` bases, or extends past `alignment_width`.
    """
    columns = np.full(base_count, -1, np.int32)
    base_start = 0
    column_start = 0
    for digits, operation in _COUNTED_OPERATION.findall(cigar):
        run_length = int(digits)
        base_end = base_start if operation == "D" else base_start + run_length
        column_end = column_start if operation == "I" else column_start + run_length
        if base_end > base_count or column_end > alignment_width:
            raise ValueError(f"the CIGAR string exceeds {base_count} bases or {alignment_width} columns")
        if operation == "M":
            columns[base_start:base_end] = np.arange(column_start, column_end)
        base_start = base_end
        column_start = column_end
    if base_start != base_count:
        raise ValueError(f"the CIGAR string covers {base_start} of {base_count} bases")
    return columns

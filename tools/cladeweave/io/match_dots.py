"""Expands the dots that MEGA, BioEdit and PHYLIP write for a base that equals the base of the first row."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cladeweave.core.sequences import SequenceRecord

_DOT = "."
_BASE_CODES = np.frombuffer(b"ACGTU", np.uint8)
_SAMPLED_ROW_COUNT = 200
# Even unrelated rows repeat a quarter of the template's bases, unless those are written as dots.
_MAX_REPEATED_BASE_FRACTION = 0.1


def expand_match_dots(records: list[SequenceRecord]) -> list[SequenceRecord]:
    """Return `records` with match dots replaced by the symbols of the first row that has no dots.

    A dot is also a gap, in SILVA, A2M and MSF alignments. Their rows spell out the bases that they share with the
    template row, and they are returned unchanged.
    """
    dotted_rows = [record.sequence for record in records if _DOT in record.sequence]
    if not dotted_rows:
        return records
    plain_rows = [record.sequence for record in records if record.sequence and _DOT not in record.sequence]
    if not plain_rows or not _has_match_dots(plain_rows[0], dotted_rows, plain_rows[1:]):
        return records
    return [replace(record, sequence=_expand_row(record.sequence, plain_rows[0])) for record in records]


def _has_match_dots(template: str, dotted_rows: Sequence[str], plain_rows: Sequence[str]) -> bool:
    dot_count, repeated_count, base_count = _compare_rows(template, dotted_rows)
    if not base_count:  # the dotted rows are either copies of the template or empty, so the other rows decide
        _, repeated_count, base_count = _compare_rows(template, plain_rows)
    return dot_count > base_count / 2 and repeated_count <= _MAX_REPEATED_BASE_FRACTION * base_count


def _compare_rows(template: str, rows: Sequence[str]) -> tuple[int, int, int]:
    """Count the dots, the repeated bases and all bases of a sample of `rows`, in the columns of `template`'s bases."""
    template_codes = np.frombuffer(template.encode("ascii", "replace").upper(), np.uint8)
    columns = np.flatnonzero(np.isin(template_codes, _BASE_CODES))
    dot_count = repeated_count = base_count = 0
    for row in rows[:: 1 + len(rows) // _SAMPLED_ROW_COUNT]:
        codes = np.frombuffer(row.ljust(len(template)).encode("ascii", "replace").upper(), np.uint8)[columns]
        dot_count += int((codes == ord(_DOT)).sum())
        repeated_count += int((codes == template_codes[columns]).sum())
        base_count += int(np.isin(codes, _BASE_CODES).sum())
    return dot_count, repeated_count, base_count


def _expand_row(row: str, template: str) -> str:
    symbol_pairs = zip(row, template.ljust(len(row), "-"), strict=False)
    return "".join([template_symbol if symbol == _DOT else symbol for symbol, template_symbol in symbol_pairs])

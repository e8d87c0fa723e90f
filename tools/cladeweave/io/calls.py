"""Reads and writes `calls.tsv`, which has one row per sample.

The column names in this module are the file format.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from cladeweave.core.call import Call, RankCall
from cladeweave.core.table import Cell, Table
from cladeweave.errors import InputError, format_names
from cladeweave.io.tables import read_rows

_SAMPLE_COLUMNS = (
    "id",
    "status",
    "reason",
    "rank",
    "taxon",
    "lineage",
    "confidence",
    "nearest",
    "identity",
    "novel_rank",
    "markers",
    "strand",
    "bases",
    "records",
)
_FLAGS_COLUMN = "flags"  # follows the ranks' columns, and is absent from the files of earlier releases


def tabulate_calls(calls: Iterable[Call], ranks: Sequence[str]) -> Table:
    """Return the table of `calls.tsv`. Its rows are generated lazily, so they can be iterated only once.

    Args:
        calls: The calls, in output order.
        ranks: The reference's ranks. Each adds the columns `RANK_best`, `RANK_confidence` and `RANK_novelty`.
    """
    columns = list(_SAMPLE_COLUMNS)
    for rank in ranks:
        columns += [f"{rank}_best", f"{rank}_confidence", f"{rank}_novelty"]
    columns.append(_FLAGS_COLUMN)
    return Table(columns, (_serialise_call(call, ranks) for call in calls))


def _serialise_call(call: Call, ranks: Sequence[str]) -> list[Cell]:
    row: list[Cell] = [
        call.id,
        call.status,
        call.reason,
        call.rank,
        call.taxon,
        call.lineage,
        call.confidence,
        call.nearest,
        call.identity,
        call.novel_rank,
        call.markers,
        call.strand,
        call.bases,
        call.records,
    ]
    for rank in ranks:
        rank_call = call.by_rank.get(rank)
        if rank_call is None:
            row += [None, None, None]
        else:
            row += [rank_call.best_taxon, rank_call.confidence, rank_call.novelty]
    row.append(call.flags)
    return row


def read_calls(path: Path) -> list[Call]:
    """Return the calls in a file that was written from `tabulate_calls`. They have no `evidence`.

    Raises:
        InputError: A column is missing, or a row is malformed.
    """
    header, *rows = read_rows(path)
    missing_columns = [column for column in _SAMPLE_COLUMNS if column not in header.cells]
    if missing_columns:
        raise InputError(
            f"{path}: not a table of calls, as its header lacks {format_names(missing_columns)}; "
            "give the file that `cladeweave classify` wrote"
        )
    ranks = [column.removesuffix("_novelty") for column in header.cells if column.endswith("_novelty")]
    calls = []
    for line_number, cells in rows:
        try:
            calls.append(_deserialise_call(dict(zip(header.cells, cells, strict=True)), ranks))
        except ValueError, KeyError:
            raise InputError(f"{path}: line {line_number} is damaged; run `cladeweave classify` again") from None
    return calls


def _deserialise_call(row: Mapping[str, str], ranks: Sequence[str]) -> Call:
    if row["status"] not in ("ok", "rejected"):
        raise ValueError(f"the status is {row['status']!r}")
    rank_calls = {}
    for rank in ranks:
        best_taxon = row[f"{rank}_best"]
        if best_taxon:
            rank_calls[rank] = RankCall(
                best_taxon=best_taxon,
                confidence=float(row[f"{rank}_confidence"]),
                novelty=float(row[f"{rank}_novelty"]),
            )
    return Call(
        id=row["id"],
        status="ok" if row["status"] == "ok" else "rejected",
        reason=row["reason"],
        rank=row["rank"],
        taxon=row["taxon"],
        lineage=row["lineage"],
        confidence=float(row["confidence"]) if row["confidence"] else None,
        nearest=row["nearest"],
        identity=float(row["identity"]) if row["identity"] else None,
        novel_rank=row["novel_rank"],
        markers=row["markers"],
        strand=row["strand"],
        bases=int(row["bases"]) if row["bases"] else None,
        records=row["records"],
        by_rank=rank_calls,
        flags=row.get(_FLAGS_COLUMN, ""),
    )

"""Reads and writes `evidence.tsv`, which has one row per sample and marker.

The column names in this module are the file format.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cladeweave.core.call import Call
from cladeweave.core.screening import ChimeraEvidence, MarkerEvidence
from cladeweave.core.table import Cell, Table
from cladeweave.errors import InputError, format_names
from cladeweave.io.tables import format_tsv, read_rows

_MARKER_COLUMNS = (
    "marker",
    "record",
    "strand",
    "start",
    "end",
    "bases",
    "clipped_before",
    "clipped_after",
    "spliced_bases",
    "corrected_indels",
    "nearest",
    "identity",
    "coverage",
    "rank",
    "taxon",
    "confidence",
    "flags",
)
_CHIMERA_COLUMNS = ("left_parent", "right_parent", "breakpoint", "left_identities", "right_identities")
_COLUMNS = ("id", *_MARKER_COLUMNS, *_CHIMERA_COLUMNS)
_MISSING_IDENTITY = "NA"  # in a window that the parent does not cover


def tabulate_evidence(calls: Iterable[Call]) -> Table:
    """Return the table of `evidence.tsv`. Its rows are generated lazily, so they can be iterated only once."""
    return Table(_COLUMNS, (_serialise_evidence(call.id, evidence) for call in calls for evidence in call.evidence))


@contextmanager
def open_evidence_writer(path: Path) -> Iterator[Callable[[Call], None]]:
    """Write the header of `evidence.tsv` to `path`, and yield a function that appends the rows of one call."""
    header_line = format_tsv(_COLUMNS, [])
    with path.open("w", encoding="utf-8", newline="\n") as file:

        def write_evidence(call: Call) -> None:
            file.write(format_tsv(*tabulate_evidence([call])).removeprefix(header_line))

        file.write(header_line)
        yield write_evidence


def _serialise_evidence(sample_id: str, evidence: MarkerEvidence) -> list[Cell]:
    return [
        sample_id,
        evidence.marker,
        evidence.record,
        evidence.strand,
        evidence.start,
        evidence.end,
        evidence.bases,
        evidence.clipped_before,
        evidence.clipped_after,
        evidence.spliced_bases,
        evidence.corrected_indels,
        evidence.nearest,
        evidence.identity,
        evidence.coverage,
        evidence.rank,
        evidence.taxon,
        evidence.confidence,
        evidence.flags,
        *_serialise_chimera(evidence.chimera),
    ]


def _serialise_chimera(chimera: ChimeraEvidence | None) -> list[Cell]:
    if chimera is None:
        return ["", "", None, "", ""]
    return [
        chimera.left_parent,
        chimera.right_parent,
        chimera.breakpoint,
        _format_identities(chimera.left_identities),
        _format_identities(chimera.right_identities),
    ]


def _format_identities(identities: Iterable[float | None]) -> str:
    return ";".join(_MISSING_IDENTITY if identity is None else repr(float(identity)) for identity in identities)


def attach_evidence(calls: Sequence[Call], paths: Iterable[Path]) -> list[Call]:
    """Return `calls` with the evidence in the files at `paths`. A sample with no row has no evidence.

    Raises:
        InputError: A file is malformed, or has a sample that is not in `calls` or is also in an earlier file.
    """
    sample_ids = {call.id for call in calls}
    evidence_by_sample: dict[str, tuple[MarkerEvidence, ...]] = {}
    for path in paths:
        file_evidence = read_evidence(path)
        unmatched_ids = [sample_id for sample_id in file_evidence if sample_id not in sample_ids]
        if unmatched_ids:
            raise InputError(f"{path}: the calls lack {format_names(unmatched_ids)}; give all the files of one run")
        duplicate_ids = [sample_id for sample_id in file_evidence if sample_id in evidence_by_sample]
        if duplicate_ids:
            raise InputError(
                f"{path}: an earlier file also has evidence for {format_names(duplicate_ids)}; give each file once"
            )
        evidence_by_sample |= file_evidence
    return [replace(call, evidence=evidence_by_sample.get(call.id, ())) for call in calls]


def read_evidence(path: Path) -> dict[str, tuple[MarkerEvidence, ...]]:
    """Return the evidence by sample id, from a file that was written from `tabulate_evidence`.

    Raises:
        InputError: A column is missing, or a row is malformed.
    """
    header, *rows = read_rows(path)
    missing_columns = [column for column in _COLUMNS if column not in header.cells]
    if missing_columns:
        raise InputError(
            f"{path}: not a table of evidence, as its header lacks {format_names(missing_columns)}; "
            "give the evidence that `cladeweave classify` wrote"
        )
    evidence_by_sample: dict[str, tuple[MarkerEvidence, ...]] = {}
    for line_number, cells in rows:
        try:
            row = dict(zip(header.cells, cells, strict=True))
            evidence = _deserialise_evidence(row)
        except ValueError:
            raise InputError(f"{path}: line {line_number} is damaged; run `cladeweave classify` again") from None
        evidence_by_sample[row["id"]] = (*evidence_by_sample.get(row["id"], ()), evidence)
    return evidence_by_sample


def _deserialise_evidence(row: Mapping[str, str]) -> MarkerEvidence:
    return MarkerEvidence(
        marker=row["marker"],
        record=row["record"],
        strand=row["strand"],
        start=int(row["start"]),
        end=int(row["end"]),
        bases=int(row["bases"]),
        clipped_before=int(row["clipped_before"]),
        clipped_after=int(row["clipped_after"]),
        spliced_bases=int(row["spliced_bases"]),
        corrected_indels=int(row["corrected_indels"]),
        nearest=row["nearest"],
        identity=_parse_finite_float(row["identity"]),
        coverage=_parse_finite_float(row["coverage"]),
        rank=row["rank"],
        taxon=row["taxon"],
        confidence=_parse_finite_float(row["confidence"]) if row["confidence"] else None,
        flags=row["flags"],
        chimera=_deserialise_chimera(row),
    )


def _deserialise_chimera(row: Mapping[str, str]) -> ChimeraEvidence | None:
    if not any(row[column] for column in _CHIMERA_COLUMNS):
        return None
    return ChimeraEvidence(
        left_parent=row["left_parent"],
        right_parent=row["right_parent"],
        breakpoint=int(row["breakpoint"]),
        left_identities=_parse_identities(row["left_identities"]),
        right_identities=_parse_identities(row["right_identities"]),
    )


def _parse_identities(cell: str) -> tuple[float | None, ...]:
    if not cell:
        return ()
    return tuple(None if text == _MISSING_IDENTITY else _parse_finite_float(text) for text in cell.split(";"))


def _parse_finite_float(text: str) -> float:
    value = float(text)
    if not math.isfinite(value):
        raise ValueError(f"{text!r} is not a finite number")
    return value

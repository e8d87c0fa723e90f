"""Writes the checks of a newly built reference.

The string literals in this module are the file format. Attributes may be renamed; these strings may not.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from cladeweave.core.reference_checks import (
    MarkerSummary,
    MislabelledSequence,
    NonMonophyleticTaxon,
    RankAccuracy,
    ReferenceChecks,
)
from cladeweave.core.table import Cell, Table
from cladeweave.io.outputs import format_json, write_text
from cladeweave.io.tables import write_table

# Each column is also a key of the corresponding objects in checks.json.
_ACCURACY_COLUMNS = (
    "rank",
    "known_trials",
    "named_when_known",
    "novel_trials",
    "overcalled_when_novel",
    "taxa",
    "novel_taxa",
    "note",
)
_NON_MONOPHYLETIC_COLUMNS = ("rank", "taxon", "members", "enclosing_tips", "intruders", "example_intruders")
_MISLABELLED_COLUMNS = ("id", "marker", "rank", "labelled", "suggested", "confidence", "nearest")


def write_reference_checks(checks: ReferenceChecks, directory: Path) -> None:
    """Write `checks.json` into `directory`.

    For a reference with a taxonomy, also write `accuracy.tsv`, `non_monophyletic.tsv` and `likely_mislabelled.tsv`.
    """
    document = _serialise_checks(checks)
    write_text(directory / "checks.json", format_json(document))
    if not checks.accuracy_by_marker:
        return
    accuracy_records = []
    for marker_name, records in document["accuracy"].items():
        accuracy_records += [{"marker": marker_name, **record} for record in records]
    _write_records(directory / "accuracy.tsv", ("marker", *_ACCURACY_COLUMNS), accuracy_records)
    _write_records(directory / "non_monophyletic.tsv", _NON_MONOPHYLETIC_COLUMNS, document["non_monophyletic"])
    _write_records(directory / "likely_mislabelled.tsv", _MISLABELLED_COLUMNS, document["likely_mislabelled"])


def _write_records(path: Path, columns: Sequence[str], records: Iterable[Mapping[str, Cell]]) -> None:
    rows = []
    for record in records:
        rows.append([record[column] for column in columns])
    write_table(path, Table(columns, rows))


def _serialise_checks(checks: ReferenceChecks) -> dict[str, Any]:
    accuracy_by_marker = {}
    for marker_name, accuracies in checks.accuracy_by_marker.items():
        accuracy_by_marker[marker_name] = [_serialise_accuracy(accuracy) for accuracy in accuracies]
    return {
        "members": checks.tip_count,
        "markers": [_serialise_marker(summary) for summary in checks.markers],
        "sequences_without_tip": checks.sequences_without_tip,
        "tips_without_sequence": checks.tips_without_sequence,
        "without_lineage": checks.tips_without_lineage,
        "accuracy": accuracy_by_marker,
        "non_monophyletic": [_serialise_non_monophyletic(taxon) for taxon in checks.non_monophyletic_taxa],
        "likely_mislabelled": [_serialise_mislabelled(sequence) for sequence in checks.mislabelled_sequences],
    }


def _serialise_marker(summary: MarkerSummary) -> dict[str, Any]:
    return {
        "name": summary.name,
        "sequences": summary.sequence_count,
        "columns": summary.column_count,
        "alignment": summary.alignment_source,
        "too_short": summary.too_short_tips,
        "reversed": summary.reverse_complemented_tips,
    }


def _serialise_accuracy(accuracy: RankAccuracy) -> dict[str, Cell]:
    return {
        "rank": accuracy.rank,
        "known_trials": accuracy.known_trial_count,
        "named_when_known": accuracy.recall,
        "novel_trials": accuracy.novel_trial_count,
        "overcalled_when_novel": accuracy.overcall_rate,
        "taxa": accuracy.taxon_count,
        "novel_taxa": accuracy.novel_taxon_count,
        "note": accuracy.note,
    }


def _serialise_non_monophyletic(taxon: NonMonophyleticTaxon) -> dict[str, Cell]:
    return {
        "rank": taxon.rank,
        "taxon": taxon.taxon,
        "members": taxon.tip_count,
        "enclosing_tips": taxon.enclosing_tip_count,
        "intruders": taxon.other_tip_count,
        "example_intruders": taxon.other_tip_examples,
    }


def _serialise_mislabelled(sequence: MislabelledSequence) -> dict[str, Cell]:
    return {
        "id": sequence.id,
        "marker": sequence.marker,
        "rank": sequence.rank,
        "labelled": sequence.labelled_taxon,
        "suggested": sequence.suggested_taxon,
        "confidence": sequence.confidence,
        "nearest": sequence.nearest_tip,
    }

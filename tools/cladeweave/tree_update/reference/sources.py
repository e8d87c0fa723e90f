"""Matches the records, tree tips and taxonomy rows of a new reference by name."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from cladeweave.core.names import NameMatcher, normalise_name, parse_record_id
from cladeweave.core.sequences import SequenceRecord
from cladeweave.core.taxonomy import Taxonomy
from cladeweave.core.tree import Tree
from cladeweave.errors import InputError, format_names, format_parameter
from cladeweave.io.lineages import parse_header_lineage, parse_lineages, parse_organism_lineage, remove_header_lineage

type _RecordsByMarker = Mapping[str, Sequence[SequenceRecord]]
type _NamedRecords = list[tuple[str, SequenceRecord]]

_MAX_LISTED_SOURCE_COUNT = 3


@dataclass(frozen=True)
class MatchedSources:
    """The inputs of a reference, keyed by tip name.

    Attributes:
        tip_names: The tree's tips or, without a tree, the records' names in order of first occurrence.
        records_by_marker: The records by marker name, and then by tip name.
        taxonomy: The lineages of the tips that have one, or None if no tip has.
        unmatched_headers: The headers of the records that match no tip, which are omitted.
    """

    tip_names: list[str]
    records_by_marker: dict[str, dict[str, SequenceRecord]]
    taxonomy: Taxonomy | None
    unmatched_headers: list[str]


def match_sources(
    records_by_marker: _RecordsByMarker, tree: Tree | None, taxonomy: Taxonomy | None, *, allow_unmatched: bool
) -> MatchedSources:
    """Assign each record and each lineage to a tip.

    Args:
        records_by_marker: At least one record of each marker, by marker name.
        tree: The tree whose tips the records must match, or None.
        taxonomy: The lineages, or None to read them from the records' annotations and headers.
        allow_unmatched: Whether to omit records that match no tip, and to accept those that match no taxonomy row.

    Raises:
        InputError: The names do not match, a tip has two records of one marker, or there is neither a tree nor any
            lineage.
    """
    if tree and len(tree.tip_nodes) < 2:
        raise InputError(f"{format_parameter('tree')} has 1 tip; at least 2 are needed")
    matched_records, unmatched_records = _assign_records(records_by_marker, tree, taxonomy)
    named_records: _NamedRecords = []
    for record_by_tip in matched_records.values():
        named_records.extend(record_by_tip.items())
    sequenced_names = dict.fromkeys(name for name, _ in named_records)
    tip_names = tree.tip_names if tree else list(sequenced_names)

    if unmatched_records and not allow_unmatched:
        unsequenced_names = [name for name in tip_names if name not in sequenced_names]
        raise _create_unmatched_tip_error(unmatched_records, unsequenced_names, records_by_marker)
    for marker_name, record_by_tip in matched_records.items():
        if not record_by_tip:
            raise _create_unmatched_marker_error(marker_name, records_by_marker[marker_name], tip_names)

    if taxonomy:
        tip_taxonomy: Taxonomy | None = _match_taxonomy(taxonomy, tip_names, named_records, allow_unmatched)
    else:
        tip_taxonomy = _parse_record_lineages(named_records)
    if tree is None and tip_taxonomy is None:
        _, first_record = named_records[0]
        raise InputError(
            f"{first_record.source}: no record has a lineage in its header or annotations; "
            f"give {format_parameter('tree')}, {format_parameter('taxonomy')} or both"
        )
    return MatchedSources(
        tip_names=tip_names,
        records_by_marker=matched_records,
        taxonomy=tip_taxonomy,
        unmatched_headers=list(dict.fromkeys(record.header for record in unmatched_records)),
    )


def _assign_records(
    records_by_marker: _RecordsByMarker, tree: Tree | None, taxonomy: Taxonomy | None
) -> tuple[dict[str, dict[str, SequenceRecord]], list[SequenceRecord]]:
    """Return the records by marker and tip name, and the records that match no tip of `tree`."""
    taxonomy_ids = taxonomy.lineages if taxonomy else {}
    matcher = NameMatcher(tree.tip_names if tree else taxonomy_ids)
    first_spellings: dict[str, str] = {}  # by normalised name, so that all markers spell a sample alike
    matched_records = {}
    unmatched_records = []
    for marker_name, records in records_by_marker.items():
        record_by_tip: dict[str, SequenceRecord] = {}
        # The second half of the results is for the organisms.
        matches = matcher.find_all(
            [record.header for record in records] + [record.annotated_organism for record in records]
        )
        for record_index, record in enumerate(records):
            name = matches[record_index] or matches[len(records) + record_index]
            if name is None:
                if tree:
                    unmatched_records.append(record)
                    continue
                if header := remove_header_lineage(record.header):
                    record_id = parse_record_id(header, markers=records_by_marker)
                    name = first_spellings.setdefault(normalise_name(record_id), record_id)
                else:
                    # The header is only a lineage, which is not unique.
                    name = f"{marker_name}_{record_index + 1}"
            if name in record_by_tip:
                raise InputError(
                    f"{record.source}: more than one record is {name!r}; keep one, or give each a unique name"
                )
            record_by_tip[name] = record
        matched_records[marker_name] = record_by_tip
    return matched_records, unmatched_records


def _format_sources(sources: Iterable[str]) -> str:
    """Return the distinct `sources` for the start of a message."""
    distinct_sources = list(dict.fromkeys(sources))
    text = ", ".join(distinct_sources[:_MAX_LISTED_SOURCE_COUNT])
    omitted_count = len(distinct_sources) - _MAX_LISTED_SOURCE_COUNT
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text


def _create_unmatched_tip_error(
    records: Sequence[SequenceRecord], unsequenced_names: list[str], marker_names: Collection[str]
) -> InputError:
    # A sample has one record per marker, and is named once.
    header_by_id: dict[str, str] = {}
    for record in records:
        header_by_id.setdefault(normalise_name(parse_record_id(record.header, markers=marker_names)), record.header)
    headers = format_names(header_by_id.values())
    problem = f"no unique tip of {format_parameter('tree')} matches the records {headers}"
    if unsequenced_names:
        problem += f", and no record matches the tips {format_names(unsequenced_names)}"
    return InputError(
        f"{_format_sources(record.source for record in records)}: {problem}; correct the names, "
        f"or use {format_parameter('allow_unmatched', True)} to omit these records"
    )


def _create_unmatched_marker_error(
    marker_name: str, records: Sequence[SequenceRecord], tip_names: list[str]
) -> InputError:
    if not records:
        return InputError(f"{format_parameter('sequences')} has no record of the marker {marker_name!r}")
    headers = format_names(record.header for record in records)
    return InputError(
        f"{records[0].source}: no record of the marker {marker_name!r} ({headers}) matches a tip of "
        f"{format_parameter('tree')} ({format_names(tip_names)}); correct the names, or omit the marker"
    )


def _match_taxonomy(
    taxonomy: Taxonomy, tip_names: list[str], named_records: _NamedRecords, allow_unmatched: bool
) -> Taxonomy:
    """Return `taxonomy` keyed by tip name. A row matches a tip's name or, failing that, one of its headers."""
    matcher = NameMatcher(taxonomy.lineages)
    names = [*tip_names, *(name for name, _ in named_records)]
    row_ids = matcher.find_all([*tip_names, *(record.header for _, record in named_records)])
    row_id_by_tip: dict[str, str] = {}
    for name, row_id in zip(names, row_ids, strict=True):
        if row_id:
            row_id_by_tip.setdefault(name, row_id)

    unmatched_records = [(name, record) for name, record in named_records if name not in row_id_by_tip]
    used_row_ids = set(row_id_by_tip.values())
    unused_row_ids = [row_id for row_id in taxonomy.lineages if row_id not in used_row_ids]
    # Unmatched names on one side are an outgroup or a larger taxonomy. On both sides, they are probably misspelt.
    if unmatched_records and unused_row_ids and not (allow_unmatched and row_id_by_tip):
        hint = "correct the names"
        if row_id_by_tip:
            hint += f", or use {format_parameter('allow_unmatched', True)} to accept these records without a lineage"
        sources = _format_sources(record.source for _, record in unmatched_records)
        unmatched_names = format_names(dict.fromkeys(name for name, _ in unmatched_records))
        raise InputError(
            f"{sources}: no row of {format_parameter('taxonomy')} matches the records {unmatched_names}, "
            f"and no record matches the rows {format_names(unused_row_ids)}; {hint}"
        )
    lineages = {name: taxonomy.lineages[row_id] for name, row_id in row_id_by_tip.items()}
    if not any(map(any, lineages.values())):
        raise InputError(f"{format_parameter('taxonomy')}: no sequence has a named taxon; fill in the ranks")
    return Taxonomy(taxonomy.ranks, lineages)


def _parse_record_lineages(named_records: _NamedRecords) -> Taxonomy | None:
    """Return the lineages in the records' annotations or headers, or None if there are none."""
    lineages = {}
    for name, record in named_records:
        annotated_lineage = parse_organism_lineage(record.annotated_organism, record.annotated_lineage)
        if lineage := annotated_lineage or parse_header_lineage(record.header):
            lineages[name] = lineage
    return parse_lineages(lineages) if lineages else None

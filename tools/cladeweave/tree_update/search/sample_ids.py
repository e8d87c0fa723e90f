"""Decides which sample each query record belongs to."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cladeweave.core.names import IdRule, NameMatcher, normalise_name
from cladeweave.core.organisms import is_undetermined_organism
from cladeweave.core.reference import Reference
from cladeweave.core.sequences import SequenceRecord
from cladeweave.errors import InputError, format_names, format_parameter
from cladeweave.io.text import strip_format_suffixes
from cladeweave.tree_update.search.record_ids import append_id_field, assign_record_ids, parse_id_field, parse_query_id

GroupBy = Literal["id", "organism", "file"]
OnDuplicate = Literal["error", "longest"]
OnExisting = Literal["error", "skip", "add-marker", "replace", "ignore"]

_VERSION_AND_DESCRIPTION = re.compile(r"\.\d+\b.*")  # what follows the accession in a header


@dataclass(frozen=True)
class QuerySettings:
    """How query records are grouped into samples.

    Attributes:
        ids: How a record's id is parsed from its header.
        group_by: What the records of one sample have in common.
        sample_table: The sample id of each record id. It takes precedence over `group_by`.
        on_duplicate: What to do when two records of a sample contain the same marker. None means "longest" if
            records are grouped by organism, by file or by `sample_table`, and otherwise "error".
        on_existing: What to do with a sample that has the name of a tip.
        keep_flagged: Whether chimeras, contaminants and samples with clearly conflicting markers are accepted.
    """

    ids: IdRule = "auto"
    group_by: GroupBy = "id"
    sample_table: Mapping[str, str] | None = None
    on_duplicate: OnDuplicate | None = None
    on_existing: OnExisting = "error"
    keep_flagged: bool = False

    @property
    def allows_duplicates(self) -> bool:
        """Whether a sample may have several records of one marker, of which the longest is used."""
        if self.on_duplicate:
            return self.on_duplicate == "longest"
        return self.group_by != "id" or self.sample_table is not None


def assign_sample_ids(reference: Reference, records: Sequence[SequenceRecord], settings: QuerySettings) -> list[str]:
    """Return the sample id of each record. Shards with the headers of `format_shard_headers` give the same ids.

    Args:
        reference: Gives the marker names, which may be part of a header, and the spelling of organism names.
        records: The query records.
        settings: How the records are grouped.

    Raises:
        InputError: A record has no organism, or no row in the sample table, where `settings` requires one; or
            records are grouped by file, and two files have one name.
    """
    sample_ids = _assign_default_ids(reference, records, settings)
    if settings.group_by == "organism":
        separator = " " if any(" " in name for name in reference.tip_names) else "_"
        sample_ids = [
            _get_organism_id(record, record_id).replace(" ", separator)
            for record, record_id in zip(records, sample_ids, strict=True)
        ]
    if settings.sample_table is None:
        return sample_ids

    matcher = NameMatcher(settings.sample_table)
    unmatched_headers = []
    for index, record in enumerate(records):
        key = matcher.find(record.header) or matcher.find(_VERSION_AND_DESCRIPTION.sub("", record.header))
        if key:
            sample_ids[index] = settings.sample_table[key]
        else:
            unmatched_headers.append(record.header)
    if unmatched_headers and settings.group_by == "id":
        raise InputError(
            f"{format_parameter('sample_table')}: has no row for the records {format_names(unmatched_headers)}; "
            "add one for each"
        )
    return sample_ids


def format_shard_headers(reference: Reference, records: Sequence[SequenceRecord], settings: QuerySettings) -> list[str]:
    """Return the FASTA header of each record, with its id appended if that depends on its file or on other records.

    The arguments are those of `assign_sample_ids`.
    """
    marker_names = [marker.name for marker in reference.markers]
    headers = []
    for record, record_id in zip(records, _assign_default_ids(reference, records, settings), strict=True):
        header = record.fasta_header
        if settings.group_by == "file" or record_id != parse_query_id(header, settings.ids, marker_names):
            header = append_id_field(header, record_id)
        headers.append(header)
    return headers


def _assign_default_ids(reference: Reference, records: Sequence[SequenceRecord], settings: QuerySettings) -> list[str]:
    """Return the id of each record before organisms and the sample table are applied."""
    if settings.group_by != "file":
        marker_names = [marker.name for marker in reference.markers]
        return assign_record_ids([record.header for record in records], settings.ids, marker_names)
    stored_ids = [parse_id_field(record.header) for record in records]
    sources = [record.source for record, stored_id in zip(records, stored_ids, strict=True) if not stored_id]
    id_by_source = _assign_file_ids(sources)
    return [stored_id or id_by_source[record.source] for record, stored_id in zip(records, stored_ids, strict=True)]


def _assign_file_ids(sources: Sequence[str]) -> dict[str, str]:
    """Return the sample id of each distinct path in `sources`, or raise `InputError` if two have the same id."""
    id_by_source = {}
    source_by_key: dict[str, str] = {}
    for source in dict.fromkeys(sources):
        sample_id = " ".join(strip_format_suffixes(Path(source)).split())
        first_source = source_by_key.setdefault(normalise_name(sample_id), source)
        if first_source != source:
            raise InputError(
                f"{first_source}, {source}: {format_parameter('group_by', 'file')} names both samples "
                f"{format_names([sample_id])}; rename one file"
            )
        id_by_source[source] = sample_id
    return id_by_source


def _get_organism_id(record: SequenceRecord, record_id: str) -> str:
    organism = record.organism
    if not organism:
        raise InputError(
            f"{record.source}: {format_names([record.header])} names no organism; give GenBank records, "
            f"put [organism=NAME] in the header, or use {format_parameter('sample_table')}"
        )
    # Specimens that share an undetermined name need not be of one species.
    return f"{organism} {record_id}" if is_undetermined_organism(organism) else organism

"""Groups query records into samples, matches them to markers, and accounts for every record that cannot be used."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cladeweave import alphabet
from cladeweave.core.names import normalise_name
from cladeweave.core.reference import Reference
from cladeweave.core.sequences import SequenceRecord
from cladeweave.errors import InputError, format_names, format_parameter
from cladeweave.runtime.progress import track_progress
from cladeweave.tree_update.search.loci import STRONG_MATCH_BITS, Locus, format_no_match_reason
from cladeweave.tree_update.search.matches import MarkerMatch
from cladeweave.tree_update.search.sample_ids import QuerySettings, assign_sample_ids
from cladeweave.tree_update.search.sequence_search import SearchResult, search_sequences

_EXISTING_TIP_REASON = "already a tip of the reference"
_SKIPPED_RESULT = SearchResult(rejection_reason=_EXISTING_TIP_REASON)
_SAMPLES_PER_BATCH = 2048
_MAX_LISTED_IDS = 20
_MIN_COPY_RELATIVE_BITS = 0.25  # of a marker's best match in an assembly; a weaker match is a distant paralogue


class SampleOutcome(NamedTuple):
    """Whether a sample was accepted, and the reasons for which it or some of its records were not."""

    id: str
    is_accepted: bool
    reason: str


@dataclass
class Sample:
    """The query records of one specimen, matched to the reference's markers.

    Attributes:
        id: The sample's name, spelt as in the reference if it is a tip.
        matches: At most one match per marker, in the markers' order; empty if the sample is rejected.
        problems: The reason for each record or locus that is not used.
        records: The record that each of `matches` is from.
        is_existing_tip: Whether the sample is already a tip of the reference.
    """

    id: str
    matches: list[MarkerMatch] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    records: list[SequenceRecord] = field(default_factory=list)
    is_existing_tip: bool = False

    @property
    def reason(self) -> str:
        """The distinct problems, as the text of the results' `reason` column."""
        return "; ".join(sorted(set(self.problems)))

    @property
    def outcome(self) -> SampleOutcome:
        """The sample's status, without its sequences."""
        return SampleOutcome(self.id, bool(self.matches), self.reason)


class _RecordGroup(NamedTuple):
    """The records of one sample, before they are searched."""

    sample_id: str
    tip_index: int | None  # of the tip with the same name
    records: list[SequenceRecord]


class _RecordLocus(NamedTuple):
    locus: Locus
    record: SequenceRecord


def find_samples(
    reference: Reference, records: Sequence[SequenceRecord], settings: QuerySettings, threads: int
) -> list[Sample]:
    """Group records into samples, and find the markers of each.

    Args:
        reference: The reference to search.
        records: The query records.
        settings: How the records are grouped, and how duplicates and existing tips are treated.
        threads: The number of threads. The samples do not depend on it.

    Returns:
        One sample per id, in input order, including rejected samples.

    Raises:
        InputError: A sample is already a tip, or has two records of one marker, and `settings` does not allow that.
    """
    groups = _group_records(reference, records, settings, threads)
    return _search_groups(reference, groups, settings, threads)


def find_samples_in_batches(
    reference: Reference, records: Sequence[SequenceRecord], settings: QuerySettings, threads: int
) -> Iterator[list[Sample]]:
    """Yield the samples of `find_samples`, which takes the same arguments, a few thousand at a time."""
    groups = _group_records(reference, records, settings, threads)
    batch_starts = range(0, len(groups), _SAMPLES_PER_BATCH)
    label = "Batches" if len(batch_starts) > 1 else None
    for start in track_progress(batch_starts, label, len(batch_starts)):
        yield _search_groups(reference, groups[start : start + _SAMPLES_PER_BATCH], settings, threads)


def _group_records(
    reference: Reference, records: Sequence[SequenceRecord], settings: QuerySettings, threads: int
) -> list[_RecordGroup]:
    tip_names = [] if settings.on_existing == "ignore" else reference.tip_names
    tip_indices = {normalise_name(name): tip_index for tip_index, name in enumerate(tip_names)}
    groups: dict[str, _RecordGroup] = {}
    conflicts = []
    for record, sample_id in zip(records, assign_sample_ids(reference, records, settings), strict=True):
        key = normalise_name(sample_id)
        tip_index = tip_indices.get(key)
        if key not in groups:
            groups[key] = _RecordGroup(sample_id if tip_index is None else tip_names[tip_index], tip_index, [])
        groups[key].records.append(record)
        if tip_index is not None and settings.on_existing == "error":
            conflicts.append((sample_id, record))
    if not conflicts:
        return list(groups.values())

    message = (
        f"{_format_conflict_subject(conflicts)} already in the reference; rename them, "
        f"or set {format_parameter('on_existing')} to skip, add-marker or replace"
    )
    # Duplicate markers are reported in the same error. Only a sample with several records can have any.
    new_groups = [group for group in groups.values() if group.tip_index is None and len(group.records) > 1]
    try:
        _search_groups(reference, new_groups, settings, threads)
    except InputError as duplicate_error:
        message += f". {duplicate_error}"
    raise InputError(message)


def _search_groups(
    reference: Reference, groups: Sequence[_RecordGroup], settings: QuerySettings, threads: int
) -> list[Sample]:
    skipped_ids = set()
    sequences = []
    for group in groups:
        if group.tip_index is not None and settings.on_existing == "skip":
            skipped_ids.add(group.sample_id)
        else:
            sequences += [record.sequence for record in group.records]
    results = search_sequences(reference, sequences, threads)

    samples = []
    duplicates = []
    is_assembly = settings.group_by == "file"
    for sample_id, tip_index, records in groups:
        sample = Sample(sample_id, is_existing_tip=tip_index is not None)
        loci = []
        for record in records:
            result = _SKIPPED_RESULT if sample_id in skipped_ids else results[record.sequence]
            if result.rejection_reason is not None and not (is_assembly and result.lacks_marker):
                sample.problems.append(result.rejection_reason)
            loci += [_RecordLocus(locus, record) for locus in result.loci]
        if is_assembly:
            loci = _select_assembly_loci(loci)
            if not loci and not sample.problems:
                sample.problems.append(format_no_match_reason(reference))
        elif len(loci) > 1:
            loci.sort(key=_get_locus_sort_key)
        duplicates += [(sample_id, record) for record in _assign_markers(sample, loci, reference)]
        if tip_index is not None and settings.on_existing == "add-marker":
            _drop_existing_markers(sample, reference, tip_index)
        samples.append(sample)
    if duplicates and not settings.allows_duplicates:
        raise InputError(
            f"{_format_conflict_subject(duplicates)} given twice for one marker; rename them, "
            f"or use {format_parameter('on_duplicate', 'longest')} (or {format_parameter('ids', 'header')})"
        )
    return samples


def _select_assembly_loci(loci: list[_RecordLocus]) -> list[_RecordLocus]:
    """Return the loci of an assembly that are copies of a marker, with the longest first.

    Among many contigs, some match weakly by chance or through a paralogue. A match's region extends to the marker's
    full length however little of it is homologous, so copies are compared by their chains.
    """
    max_bits_by_marker: dict[int, float] = {}
    for (match, *_), _ in loci:
        max_bits_by_marker[match.marker_index] = max(match.hits.bits, max_bits_by_marker.get(match.marker_index, 0))
    has_strong_match = any(bits >= STRONG_MATCH_BITS for bits in max_bits_by_marker.values())
    min_bits = STRONG_MATCH_BITS if has_strong_match else 0
    copies = []
    for record_locus in loci:
        match = record_locus.locus[0]
        if match.hits.bits >= max(min_bits, _MIN_COPY_RELATIVE_BITS * max_bits_by_marker[match.marker_index]):
            copies.append(record_locus)
    return sorted(copies, key=lambda copy: (-_get_chain_length(copy.locus[0]), _get_locus_sort_key(copy)))


def _get_chain_length(match: MarkerMatch) -> int:
    """Return the number of the query's bases that its best chain spans."""
    comparison = match.hits.comparisons[match.hits.comparisons["bits"].argmax()]
    return int(comparison["query_end"] - comparison["query_start"])


def _assign_markers(sample: Sample, loci: list[_RecordLocus], reference: Reference) -> list[SequenceRecord]:
    """Add each locus in turn to `sample` as its best unassigned marker. Return the records of loci that have none."""
    assigned: dict[int, tuple[MarkerMatch, SequenceRecord]] = {}
    duplicate_records = []
    for locus, record in loci:
        for match in locus:
            if match.marker_index not in assigned:
                assigned[match.marker_index] = (match, record)
                break
        else:
            sample.problems.append(f"a second {reference.markers[locus[0].marker_index].name} record was left out")
            duplicate_records.append(record)
    for marker_index in sorted(assigned):
        match, record = assigned[marker_index]
        sample.matches.append(match)
        sample.records.append(record)
    return duplicate_records


def _get_locus_sort_key(record_locus: _RecordLocus) -> tuple[int, bytes, str]:
    """Order loci by most unambiguous bases, and break ties independently of the input order."""
    bases = record_locus.locus[0].bases
    base_count = int((alphabet.BASE_INDEX.take(bases) >= 0).sum())
    return -base_count, bases.tobytes(), record_locus.record.header


def _drop_existing_markers(sample: Sample, reference: Reference, tip_index: int) -> None:
    """Remove from `sample` the matches of markers that its tip already has."""
    new_matches = []
    new_records = []
    for match, record in zip(sample.matches, sample.records, strict=True):
        marker = reference.markers[match.marker_index]
        if tip_index in marker.tip_indices:
            sample.problems.append(f"{_EXISTING_TIP_REASON}, with {marker.name}")
        else:
            new_matches.append(match)
            new_records.append(record)
    sample.matches = new_matches
    sample.records = new_records


def _format_conflict_subject(conflicts: list[tuple[str, SequenceRecord]]) -> str:
    """Return the start of an error about pairs of a sample id and a record, as in "q.fa: 'a', 'b' are"."""
    sample_ids = dict.fromkeys(sample_id for sample_id, _ in conflicts)
    sources = dict.fromkeys(str(record.source) for _, record in conflicts)
    verb = "is" if len(sample_ids) == 1 else "are"
    return f"{', '.join(sources)}: {format_names(sample_ids, _MAX_LISTED_IDS)} {verb}"

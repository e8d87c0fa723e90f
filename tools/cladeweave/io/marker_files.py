"""Reads a reference's sequences, which come as one file per marker or as a concatenated alignment."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cladeweave.core.sequences import SequenceRecord
from cladeweave.errors import InputError, format_parameter, pluralise
from cladeweave.io.nexus_trees import is_nexus
from cladeweave.io.partitions import parse_charsets, parse_partitions
from cladeweave.io.sequences import parse_sequences
from cladeweave.io.supermatrices import find_loci, split_alignment
from cladeweave.io.text import decode_text, list_sequence_files, open_sequence_files, read_text, strip_format_suffixes

type RecordsByMarker = dict[str, list[SequenceRecord]]

# Charsets that cover less of an alignment annotate regions of one locus.
_MIN_CHARSET_COVERAGE = 0.5


def read_marker_files(
    paths: Sequence[Path], marker_names: Sequence[str] = (), partitions_path: Path | None = None
) -> RecordsByMarker:
    """Return the records of each marker, keyed by the marker's name.

    Args:
        paths: Sequence files, or directories or archives of them.
        marker_names: One name per file. By default, a marker has its file's name without the format suffixes. The
            markers of a file that is split are named after its partitions.
        partitions_path: A partition file that splits the only alignment. By default, NEXUS files are split by their
            charsets.

    Raises:
        InputError: The numbers of names and files differ, two markers have one name, or a file is invalid.
    """
    file_paths = _select_marker_paths(list_sequence_files(paths), paths)
    files = [file for path in file_paths for file in open_sequence_files(path)]
    selected_paths = _select_marker_paths([file.path for file in files], paths)
    path_by_marker = _assign_marker_names(selected_paths, marker_names)
    file_by_path = {file.path: file for file in files}
    records_by_marker: RecordsByMarker = {}
    for marker_name, path in path_by_marker.items():
        text = decode_text(file_by_path[path]).lstrip()
        new_markers = {marker_name: parse_sequences(text, path)}
        if is_nexus(text) and not partitions_path:
            new_markers = _split_by_charsets(marker_name, new_markers[marker_name], text)
        add_markers(records_by_marker, new_markers)
    return split_by_partition_file(records_by_marker, partitions_path) if partitions_path else records_by_marker


def add_markers(records_by_marker: RecordsByMarker, new_markers: RecordsByMarker) -> None:
    """Add `new_markers` to `records_by_marker` in place, or raise `InputError` if a name is in both."""
    for marker_name, records in new_markers.items():
        if marker_name in records_by_marker:
            raise InputError(
                f"{records[0].source}: {records_by_marker[marker_name][0].source} also has the marker "
                f"{marker_name!r}; give each marker once, or rename its charset"
            )
        records_by_marker[marker_name] = records


def split_by_partition_file(records_by_marker: Mapping[str, list[SequenceRecord]], path: Path) -> RecordsByMarker:
    """Split the only alignment in `records_by_marker` by the RAxML or NEXUS partition file at `path`.

    Raises:
        InputError: There is not exactly one alignment, or the partitions are invalid for it.
    """
    if len(records_by_marker) != 1:
        raise InputError(
            f"{format_parameter('partitions')} describes one alignment, but {format_parameter('sequences')} gives "
            f"{len(records_by_marker):,}; give only the concatenated alignment"
        )
    [(alignment_name, records)] = records_by_marker.items()
    column_count = len(records[0].sequence)
    if any(len(record.sequence) != column_count for record in records):
        raise InputError(
            f"{records[0].source}: the sequences differ in length, but {format_parameter('partitions')} needs an "
            "alignment; give the concatenated alignment"
        )
    partitions = parse_partitions(read_text(path), column_count, str(path))
    loci = find_loci(partitions, column_count, str(path))
    if not loci:
        raise InputError(f"{path}: no partition has a range long enough to be a locus; give each gene's columns")
    return split_alignment(records, loci, alignment_name)


def _split_by_charsets(alignment_name: str, records: list[SequenceRecord], text: str) -> RecordsByMarker:
    column_count = len(records[0].sequence)
    source = records[0].source
    loci = find_loci(parse_charsets(text, column_count, source), column_count, source)
    if sum(locus.length for locus in loci) >= _MIN_CHARSET_COVERAGE * column_count:
        records_by_marker = split_alignment(records, loci, alignment_name)
        if len(records_by_marker) > 1:
            return records_by_marker
    return {alignment_name: records}


def _select_marker_paths(file_paths: Sequence[Path], given_paths: Sequence[Path]) -> list[Path]:
    """Return `file_paths` without the unaligned copies of markers that the same directory holds aligned.

    An alignment has all the information of its unaligned copy. A file in `given_paths` is always returned.
    """
    aligned_markers = {(path.parent, strip_format_suffixes(path)) for path in file_paths if _is_alignment(path)}
    selected_paths = []
    for path in file_paths:
        has_alignment = (path.parent, strip_format_suffixes(path)) in aligned_markers
        if path in given_paths or _is_alignment(path) or not has_alignment:
            selected_paths.append(path)
    return selected_paths


def _is_alignment(path: Path) -> bool:
    return ".aln" in path.suffixes


def _assign_marker_names(file_paths: Sequence[Path], marker_names: Sequence[str]) -> dict[str, Path]:
    if not marker_names:
        marker_names = [strip_format_suffixes(path) for path in file_paths]
    if len(marker_names) != len(file_paths):
        raise InputError(
            f"{format_parameter('marker_names')} gives {pluralise(len(marker_names), 'name')} for "
            f"{pluralise(len(file_paths), 'file')}; give one name per file, or none"
        )
    path_by_marker: dict[str, Path] = {}
    for marker_name, path in zip(marker_names, file_paths, strict=True):
        if marker_name in path_by_marker:
            raise InputError(
                f"{path}: {path_by_marker[marker_name]} is also the marker {marker_name!r}; "
                f"give one file per marker, or distinct names with {format_parameter('marker_names')}"
            )
        path_by_marker[marker_name] = path
    return path_by_marker

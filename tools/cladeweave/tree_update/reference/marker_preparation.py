"""Turns one marker's records into a searchable, aligned `Marker`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from cladeweave import alphabet
from cladeweave.arrays import BoolMask, ColumnIndices, EncodedSequence
from cladeweave.core.reference import Alignment, Marker
from cladeweave.core.reference_checks import MarkerSummary
from cladeweave.core.sequences import PackedSequences, SequenceRecord
from cladeweave.errors import InputError
from cladeweave.kernels.kmers import KmerIndex
from cladeweave.tree_update.reference.progressive_alignment import (
    align_sequences,
    extend_alignment,
    find_reversed_sequences,
    is_ungapped_alignment,
)
from cladeweave.tree_update.search.matches import MIN_BASE_COUNT
from cladeweave.tree_update.search.neighbours import build_kmer_index
from cladeweave.tree_update.search.profile_alignment import count_columns

MAX_MARKER_LENGTH = 50_000
_GAP_CHARACTERS = "-.~"
# Among records of unequal lengths, those of one length are an alignment only if this fraction of them has gaps.
_MIN_GAPPED_ROW_FRACTION = 0.1


@dataclass
class _EncodedRecords:
    """A marker's usable records in the order of the tips, and the names of those that are too short."""

    tip_indices: list[int] = field(default_factory=list)
    sequences: list[EncodedSequence] = field(default_factory=list)  # without gaps
    positions: list[ColumnIndices] = field(default_factory=list)  # of each base in its record
    too_short_names: list[str] = field(default_factory=list)


def prepare_marker(
    name: str, records: Mapping[str, SequenceRecord], tip_names: list[str], needs_alignment: bool
) -> tuple[Marker, MarkerSummary]:
    """Put a marker's sequences on one strand, index them, and align those that are not aligned already.

    Args:
        name: The marker's name.
        records: The marker's record for each tip name.
        tip_names: The reference's tips. A record of any other name is not used.
        needs_alignment: Whether to give the marker an alignment, which only placement uses.

    Returns:
        The marker, and a summary of what was done to its records.

    Raises:
        InputError: A record is not DNA or is too long, or every record is too short.
    """
    encoded = _encode_records(records, tip_names)
    if not encoded.sequences:
        source = next(iter(records.values())).source
        raise InputError(f"{source}: no record has {MIN_BASE_COUNT} unambiguous bases; give longer sequences")

    reversed_names = []
    reversal_flags = find_reversed_sequences(encoded.sequences)
    for sequence_index, is_reversed in enumerate(reversal_flags):
        if is_reversed:
            encoded.sequences[sequence_index] = alphabet.reverse_complement(encoded.sequences[sequence_index])
            reversed_names.append(tip_names[encoded.tip_indices[sequence_index]])
    sequences = PackedSequences.pack(encoded.sequences)
    index = build_kmer_index(sequences)

    if not needs_alignment:
        alignment = None
        alignment_origin = "not needed"
    elif width := _find_alignment_width(records, sequences, index):
        record_lengths = np.array([len(records[tip_names[tip_index]].sequence) for tip_index in encoded.tip_indices])
        is_aligned = (record_lengths == width) & ~np.array(reversal_flags)
        alignment = _complete_alignment(encoded, is_aligned, sequences, index)
        alignment_origin = "given"
    else:
        alignment = align_sequences(sequences, index, f"Aligning {name}")
        alignment_origin = "computed"

    marker = Marker(
        name=name, tip_indices=np.array(encoded.tip_indices), sequences=sequences, kmer_index=index, alignment=alignment
    )
    summary = MarkerSummary(
        name=name,
        sequence_count=len(sequences),
        column_count=alignment.width if alignment else None,
        alignment_source=alignment_origin,
        too_short_tips=encoded.too_short_names,
        reverse_complemented_tips=reversed_names,
    )
    return marker, summary


def _encode_records(records: Mapping[str, SequenceRecord], tip_names: list[str]) -> _EncodedRecords:
    encoded = _EncodedRecords()
    for tip_index, tip_name in enumerate(tip_names):
        record = records.get(tip_name)
        if record is None:
            continue
        gapped_bases = record.encode()
        positions = alphabet.find_base_positions(gapped_bases).astype(np.int32)
        if len(positions) > MAX_MARKER_LENGTH:
            raise InputError(
                f"{record.source}: {tip_name!r} has {len(positions):,} bases, over the limit of "
                f"{MAX_MARKER_LENGTH:,} bases; give each gene as a separate marker, in its own file"
            )
        if (alphabet.BASE_INDEX.take(gapped_bases) >= 0).sum() >= MIN_BASE_COUNT:
            encoded.tip_indices.append(tip_index)
            encoded.sequences.append(gapped_bases[positions])
            encoded.positions.append(positions)
        elif len(positions):
            encoded.too_short_names.append(tip_name)
    return encoded


def _find_alignment_width(records: Mapping[str, SequenceRecord], sequences: PackedSequences, index: KmerIndex) -> int:
    """Return the length of the records that are aligned to each other, or 0 if the records are unaligned."""
    rows = [record.sequence for record in records.values() if record.sequence]
    length_counts = Counter(map(len, rows))
    gapped_length_counts = Counter(len(row) for row in rows if any(gap in row for gap in _GAP_CHARACTERS))
    if len(length_counts) == 1:
        return len(rows[0]) if gapped_length_counts or is_ungapped_alignment(sequences, index) else 0
    for width, gapped_count in gapped_length_counts.most_common(1):
        is_majority = gapped_count > 1 and 2 * gapped_count > gapped_length_counts.total()
        if is_majority and gapped_count >= _MIN_GAPPED_ROW_FRACTION * length_counts[width]:
            return width
    return 0


def _complete_alignment(
    encoded: _EncodedRecords, is_aligned: BoolMask, sequences: PackedSequences, index: KmerIndex
) -> Alignment:
    """Return the given alignment of the rows that `is_aligned` selects, with the other rows aligned to it."""
    if is_aligned.all():
        return _build_given_alignment(sequences, np.concatenate(encoded.positions))
    if not is_aligned.any():
        return align_sequences(sequences, index, None)
    aligned_sequences = PackedSequences.pack(list(compress(encoded.sequences, is_aligned)))
    positions = np.concatenate(list(compress(encoded.positions, is_aligned)))
    return extend_alignment(sequences, index, is_aligned, _build_given_alignment(aligned_sequences, positions))


def _build_given_alignment(sequences: PackedSequences, positions: ColumnIndices) -> Alignment:
    """Return the alignment that has each base at its position in its record, without the all-gap columns."""
    is_occupied = np.zeros(positions.max() + 1, bool)
    is_occupied[positions] = True
    column_of_position = np.cumsum(is_occupied, dtype=np.int32) - 1
    columns = column_of_position[positions]
    return Alignment(columns, count_columns(sequences, columns, int(is_occupied.sum())))

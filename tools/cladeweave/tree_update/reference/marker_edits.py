"""Replaces a marker's sequences while keeping its alignment columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cladeweave.arrays import BoolMask, ColumnIndices, Indices
from cladeweave.core.reference import Alignment, Marker, SubstitutionModel
from cladeweave.core.sequences import AlignedSequence, PackedSequences
from cladeweave.kernels.alignment import NO_COLUMN
from cladeweave.tree_update.search.neighbours import build_kmer_index
from cladeweave.tree_update.search.profile_alignment import count_columns

_NO_RATE_CLASS = -1


@dataclass(frozen=True, eq=False)
class WidenedAlignment:
    """An alignment to which columns were added for inserted bases.

    Attributes:
        base_columns: The new column of each base of the concatenated sequences, with shape `[base]`.
        column_map: The new index of each original column, with shape `[original column]`.
        width: The new number of columns.
    """

    base_columns: ColumnIndices
    column_map: ColumnIndices
    width: int


@dataclass(frozen=True, eq=False)
class _Insertions:
    """The inserted bases of one sequence."""

    mask: BoolMask  # [base]
    next_columns: ColumnIndices  # [inserted base]: the original column that follows the insertion
    offsets: Indices  # [inserted base]: the position within the insertion


def get_aligned_sequences(marker: Marker, tip_names: list[str]) -> dict[str, AlignedSequence]:
    """Return views of a marker's sequences by tip name.

    Args:
        marker: A marker with an alignment.
        tip_names: The reference's tip names, which `marker.tip_indices` refers to.
    """
    assert marker.alignment
    sequences = {}
    for sequence_index, tip_index in enumerate(marker.tip_indices.tolist()):
        span = marker.sequences.get_slice(sequence_index)
        sequences[tip_names[tip_index]] = AlignedSequence(marker.sequences.bases[span], marker.alignment.columns[span])
    return sequences


def replace_marker_sequences(
    marker: Marker, model: SubstitutionModel, sequence_by_tip: Mapping[int, AlignedSequence]
) -> tuple[Marker, SubstitutionModel]:
    """Rebuild a marker and its k-mer index from sequences that are aligned to its columns.

    Args:
        marker: A marker with an alignment.
        model: The marker's substitution model.
        sequence_by_tip: All sequences of the new marker, by ascending index into the new tip names.

    Returns:
        The new marker and its model. Inserted bases get new columns, which the likelihood ignores.
    """
    assert marker.alignment
    aligned_sequences = list(sequence_by_tip.values())
    sequences = PackedSequences.pack([sequence.bases for sequence in aligned_sequences])
    widened = add_insertion_columns(aligned_sequences, marker.alignment.width)
    column_classes = np.full(widened.width, _NO_RATE_CLASS, np.int8)
    column_classes[widened.column_map] = model.column_classes
    new_marker = Marker(
        name=marker.name,
        tip_indices=np.array(list(sequence_by_tip)),
        sequences=sequences,
        kmer_index=build_kmer_index(sequences),
        alignment=Alignment(widened.base_columns, count_columns(sequences, widened.base_columns, widened.width)),
    )
    return new_marker, replace(model, column_classes=column_classes)


def add_insertion_columns(sequences: Sequence[AlignedSequence], width: int) -> WidenedAlignment:
    """Widen an alignment so that every inserted base has a column.

    Insertions at the same position use the same new columns, so the width does not grow with the number of sequences.

    Args:
        sequences: The sequences, in which an inserted base has the column `NO_COLUMN`.
        width: The original number of columns.
    """
    # The number of columns to add before each original column, and after the last.
    added_counts = np.zeros(width + 1, np.int32)
    insertions_by_sequence = {}
    for sequence_index, sequence in enumerate(sequences):
        is_inserted = sequence.columns == NO_COLUMN
        if is_inserted.any():
            insertions = _locate_insertions(sequence.columns, is_inserted, width)
            np.maximum.at(added_counts, insertions.next_columns, insertions.offsets + 1)
            insertions_by_sequence[sequence_index] = insertions

    column_map = (np.arange(width + 1) + added_counts.cumsum()).astype(np.int32)
    first_added_columns = column_map - added_counts
    new_columns = [column_map[sequence.columns] for sequence in sequences]
    for sequence_index, insertions in insertions_by_sequence.items():
        new_columns[sequence_index][insertions.mask] = first_added_columns[insertions.next_columns] + insertions.offsets
    return WidenedAlignment(
        base_columns=np.concatenate(new_columns), column_map=column_map[:-1], width=int(column_map[-1])
    )


def _locate_insertions(columns: ColumnIndices, is_inserted: BoolMask, width: int) -> _Insertions:
    # An insertion goes directly after the preceding aligned base. A leading one goes before the first aligned base.
    first_column = columns[~is_inserted].min(initial=width)
    preceding_columns = np.maximum.accumulate(columns)[is_inserted]
    next_columns = np.maximum(preceding_columns + 1, first_column)
    insertion_starts = np.searchsorted(next_columns, next_columns)
    return _Insertions(is_inserted, next_columns, offsets=np.arange(len(next_columns)) - insertion_starts)

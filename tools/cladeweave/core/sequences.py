"""Sequences in three forms: an input record, a sequence aligned to a marker, and many packed into one array."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cladeweave import alphabet
from cladeweave.arrays import ColumnIndices, EncodedSequence, Indices
from cladeweave.core.organisms import find_header_organism
from cladeweave.errors import InputError, format_names


@dataclass(frozen=True, slots=True)
class SequenceRecord:
    """One input sequence, not yet validated.

    Attributes:
        header: The record's id and description.
        sequence: The sequence as text, which may contain gaps.
        source: The file that the record was read from, or the parameter that it was passed in.
        annotated_organism: The organism annotation of a GenBank or EMBL record; empty for other formats.
        annotated_lineage: The taxa above that organism, from highest to lowest; empty for other formats.
    """

    header: str
    sequence: str
    source: str
    annotated_organism: str = ""
    annotated_lineage: tuple[str, ...] = ()

    @property
    def organism(self) -> str:
        """The annotated organism, or else the organism in the header, or else an empty string."""
        return self.annotated_organism or find_header_organism(self.header)

    @property
    def fasta_header(self) -> str:
        """The header with the annotated organism appended, so that writing FASTA does not lose it."""
        return f"{self.header}\t[organism={self.annotated_organism}]" if self.annotated_organism else self.header

    def encode(self) -> EncodedSequence:
        """Return the encoded sequence with its gaps, or raise `InputError` if it is not DNA."""
        try:
            return alphabet.encode_sequence(self.sequence)
        except alphabet.InvalidSequenceError as error:
            raise InputError(
                f"{self.source}: record {format_names([self.header])}: {error}; correct or remove the record"
            ) from None

    def encode_ungapped(self) -> EncodedSequence:
        """Return the encoded sequence without gaps, or raise `InputError` if it is not DNA."""
        encoded_sequence = self.encode()
        return encoded_sequence[encoded_sequence != alphabet.GAP]


@dataclass(frozen=True)
class AlignedSequence:
    """A sequence aligned to one marker of a reference.

    Attributes:
        bases: The encoded sequence without gaps, with shape `[base]`.
        columns: The alignment column of each base, with shape `[base]`. It is negative for an inserted base.
    """

    bases: EncodedSequence
    columns: ColumnIndices


@dataclass(frozen=True, eq=False)
class PackedSequences:
    """Unaligned sequences, concatenated so that kernels can read them. Indexing returns a view of one sequence.

    Attributes:
        bases: The concatenated sequences, with shape `[base]`.
        offsets: The start of each sequence in `bases`, then the total length, with shape `[sequence + 1]`.
    """

    bases: EncodedSequence
    offsets: Indices

    @classmethod
    def pack(cls, sequences: list[EncodedSequence]) -> PackedSequences:
        """Concatenate one or more encoded sequences."""
        return cls(bases=np.concatenate(sequences), offsets=np.cumsum([0, *map(len, sequences)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> EncodedSequence:
        return self.bases[self.get_slice(index)]

    def get_slice(self, index: int) -> slice:
        """Return the range of `bases` that the sequence at `index` occupies."""
        return slice(self.offsets[index], self.offsets[index + 1])

    @cached_property
    def max_length(self) -> int:
        """The number of bases in the longest sequence."""
        return int(np.diff(self.offsets).max())

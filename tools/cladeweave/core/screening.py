"""What screening finds out about a sample: its flags, and the evidence of each marker."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Flag(StrEnum):
    """A finding about a sample. The values are those of the column `flags`, in its order."""

    CHIMERA = "chimera"
    MARKER_CONFLICT = "marker_conflict"
    OUTSIDE_REFERENCE = "outside_reference"
    LONG_BRANCH = "long_branch"
    FRAMESHIFT = "frameshift"
    IDENTICAL_TO_TIP = "identical_to_tip"
    CLIPPED = "clipped"


_FLAG_ORDER = tuple(Flag)


def format_flags(flags: Iterable[Flag]) -> str:
    """Return the distinct flags in their standard order, joined by ";"."""
    return ";".join(sorted(set(flags), key=_FLAG_ORDER.index))


@dataclass(frozen=True)
class ChimeraEvidence:
    """The two reference sequences that together explain a query far better than any one does.

    Left and right refer to the bases that were used, on the reference's strand.

    Attributes:
        left_parent: The tip that matches the query before the breakpoint.
        right_parent: The tip that matches it after the breakpoint.
        breakpoint: The number of bases before the breakpoint.
        left_identities: The identity to `left_parent` in consecutive windows of equal length along the query. It is
            None in a window that the parent does not cover.
        right_identities: The same for `right_parent`.
    """

    left_parent: str
    right_parent: str
    breakpoint: int
    left_identities: tuple[float | None, ...]
    right_identities: tuple[float | None, ...]


@dataclass
class MarkerEvidence:
    """One marker of one sample: a row of `evidence.tsv`.

    Attributes:
        marker: The marker's name.
        record: The id of the record that holds it.
        strand: The record's strand relative to the reference, "forward" or "reverse".
        start: The first base used, counted from 1 in the record as given, without gaps or terminal Ns.
        end: The last base used. It is less than `start` if the marker spans the origin of a circular record.
        bases: The number of bases used.
        clipped_before: The number of the record's bases before `start`.
        clipped_after: The number of the record's bases after `end`.
        spliced_bases: The number of bases in long insertions, such as introns, that were removed.
        corrected_indels: The number of short indels that were treated as sequencing errors.
        nearest: The tip with the nearest sequence of this marker.
        identity: The fraction of the compared bases that are identical to that sequence.
        coverage: The fraction of that sequence that the query covers.
        rank: The rank of the smallest taxon that this marker alone gives; empty if there is none.
        taxon: That taxon's name.
        confidence: The probability that this taxon is right, or None.
        flags: The flags that this marker causes, joined by ";".
        chimera: The parents, if the sequence is a chimera.
    """

    marker: str
    record: str
    strand: str
    start: int
    end: int
    bases: int
    clipped_before: int
    clipped_after: int
    spliced_bases: int
    corrected_indels: int
    nearest: str
    identity: float
    coverage: float
    rank: str = ""
    taxon: str = ""
    confidence: float | None = None
    flags: str = ""
    chimera: ChimeraEvidence | None = None

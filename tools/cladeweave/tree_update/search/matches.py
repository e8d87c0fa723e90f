"""The match of a query's region to one of the reference's markers."""

from dataclasses import dataclass
from typing import Literal

from cladeweave.arrays import EncodedSequence
from cladeweave.core.reference import Reference
from cladeweave.kernels.similarity import Hits
from cladeweave.tree_update.search.neighbours import MIN_SIGNIFICANT_BITS, NeighbourSearch

MIN_BASE_COUNT = 30  # the unambiguous bases that a usable sequence needs

type Strand = Literal["forward", "reverse"]


@dataclass(frozen=True)
class MarkerMatch:
    """A region of a record that is homologous to a marker.

    Attributes:
        marker_index: An index into `Reference.markers`.
        strand: The record's strand, relative to the reference.
        start: The 0-based start of the region in the record as given. If the region crosses the origin of a
            circular record, `start + len(bases)` exceeds the record's length.
        bases: The region on the reference's strand, without the record's flanks.
        hits: The nearest reference sequences. They depend only on the marker and `bases`.
        search: The search of `bases`, which the classifier reuses; None if it was not kept.
    """

    marker_index: int
    strand: Strand
    start: int
    bases: EncodedSequence
    hits: Hits
    search: NeighbourSearch | None = None

    def compute_identity(self, hit_index: int) -> float:
        """Return one minus the edits per overlapping base with the hit at `hit_index` in `hits`."""
        comparison = self.hits.comparisons[hit_index]
        return 1 - float(comparison["edit_count"]) / max(1, int(comparison["overlap"]))

    def overlaps(self, other: MarkerMatch, record_length: int) -> bool:
        """Return whether two matches in a record of `record_length` bases share over half of the shorter region."""
        overlap = 0
        for other_start in (other.start - record_length, other.start, other.start + record_length):
            overlap_start = max(self.start, other_start)
            overlap_end = min(self.start + len(self.bases), other_start + len(other.bases))
            overlap += max(0, overlap_end - overlap_start)
        return overlap > 0.5 * min(len(self.bases), len(other.bases))


def match_reference_sequence(reference: Reference, marker_index: int, bases: EncodedSequence) -> MarkerMatch:
    """Return the match of a sequence whose marker and strand are known.

    Args:
        reference: The reference to search.
        marker_index: The sequence's marker.
        bases: The sequence, on the marker's strand.
    """
    marker = reference.markers[marker_index]
    search = NeighbourSearch(marker.sequences, marker.kmer_index, bases)
    hits = search.find_nearest()
    if hits.bits < MIN_SIGNIFICANT_BITS:
        hits = search.find_distant()
    return MarkerMatch(marker_index=marker_index, strand="forward", start=0, bases=bases, hits=hits)

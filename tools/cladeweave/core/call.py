"""The taxonomic assignment of one sample."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from cladeweave.core.screening import Flag, MarkerEvidence

CALL_DECIMALS = 4  # of the probabilities and identities in a call and its evidence
MAX_UNDECIDED_PROBABILITY = 0.499  # just below 0.5, from which a taxon can be assigned or a rank is novel

type CallStatus = Literal["ok", "rejected"]


@dataclass(frozen=True)
class RankCall:
    """The most probable taxon at one rank, whether or not its confidence is high enough to assign it.

    Attributes:
        best_taxon: The taxon's name.
        confidence: The probability, from 0 to 1, that the sample belongs to `best_taxon`.
        novelty: The probability, from 0 to 1, that the sample's taxon at this rank is absent from the reference.
    """

    best_taxon: str
    confidence: float
    novelty: float


@dataclass(frozen=True)
class Call:
    """The classification of one sample. Every attribute but `by_rank` and `evidence` is a column of `calls.tsv`.

    An attribute that does not apply is an empty string or None, as its cell in that table is empty.

    Attributes:
        id: The sample's name.
        status: "rejected" if none of the sample's records could be used or screening rejected it, and "ok" otherwise.
        reason: Why any of the sample's records were not used. An accepted sample can have a reason too.
        rank: The lowest rank whose confidence reaches `min_confidence`.
        taxon: The taxon assigned at `rank`.
        lineage: The taxa from the highest rank down to `taxon`, joined by ";".
        confidence: The probability, from 0 to 1, that the sample belongs to `taxon`.
        nearest: The name of the tip with the most similar reference sequence.
        identity: One minus the edit distance per overlapping base between the sample and `nearest`, from 0 to 1.
        novel_rank: The highest rank at which the sample's taxon is probably absent from the reference.
        markers: The names of the markers found in the sample, joined by ";".
        strand: The strand of each marker relative to the reference, "forward" or "reverse", joined by ";".
        bases: The number of bases used, summed over the markers.
        records: The id of the record that supplied each marker, joined by ";".
        by_rank: The most probable taxon by rank name, including the ranks below `rank`.
        flags: What screening found, as values of `Flag` joined by ";". A rejected sample can have flags too.
        evidence: The evidence of each marker that was found, also in a rejected sample: its rows of `evidence.tsv`.
    """

    id: str
    status: CallStatus
    reason: str = ""
    rank: str = ""
    taxon: str = ""
    lineage: str = ""
    confidence: float | None = None
    nearest: str = ""
    identity: float | None = None
    novel_rank: str = ""
    markers: str = ""
    strand: str = ""
    bases: int | None = None
    records: str = ""
    by_rank: dict[str, RankCall] = field(default_factory=dict)
    flags: str = ""
    evidence: tuple[MarkerEvidence, ...] = ()

    @property
    def is_accepted(self) -> bool:
        """Whether `status` is "ok"."""
        return self.status == "ok"


def count_flags(flags_by_sample: Iterable[str]) -> dict[str, int]:
    """Return the number of samples with each `Flag`, in the standard order, from each sample's `Call.flags`."""
    counts = Counter(name for flags in flags_by_sample for name in flags.split(";"))
    return {flag.value: counts[flag.value] for flag in Flag}

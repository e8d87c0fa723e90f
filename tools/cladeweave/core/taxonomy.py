"""Lineages by name, and as a table of taxon ids."""

from dataclasses import dataclass

from cladeweave.arrays import TaxonIds

STANDARD_RANKS = (
    "domain",
    "superkingdom",
    "kingdom",
    "subkingdom",
    "supergroup",
    "superphylum",
    "phylum",
    "division",
    "subphylum",
    "subdivision",
    "superclass",
    "class",
    "subclass",
    "infraclass",
    "superorder",
    "order",
    "suborder",
    "infraorder",
    "parvorder",
    "superfamily",
    "family",
    "subfamily",
    "tribe",
    "subtribe",
    "genus",
    "subgenus",
    "section",
    "species",
    "subspecies",
    "variety",
    "strain",
)
NO_TAXON = -1

type Lineage = tuple[str, ...]
"""One taxon name per rank, from highest to lowest. A missing name is an empty string."""


@dataclass(frozen=True)
class Taxonomy:
    """The lineages of a set of tips or samples.

    Attributes:
        ranks: The rank names, from highest to lowest.
        lineages: The lineage of each tip or sample, by its name. A lineage has one taxon name per rank, in the order
            of `ranks`, with an empty string where the taxon is unknown.
    """

    ranks: tuple[str, ...]
    lineages: dict[str, Lineage]


@dataclass(frozen=True, eq=False)
class TaxonTable:
    """The lineages of a reference's tips as integer ids. Equal names under different parents are different taxa.

    Attributes:
        ranks: The rank names, from highest to lowest.
        names: The name of each taxon, indexed by taxon id.
        taxon_ids: The taxon of each tip at each rank, or -1 if it is unknown, with shape `[tip, rank]`.
    """

    ranks: list[str]
    names: list[str]
    taxon_ids: TaxonIds

    def get_lineage(self, tip_index: int) -> list[str]:
        """Return a tip's taxon name at each rank, with an empty string where the taxon is unknown."""
        return [self.names[taxon_id] if taxon_id >= 0 else "" for taxon_id in self.taxon_ids[tip_index].tolist()]


@dataclass(frozen=True)
class LineageConflict:
    """A sample whose given lineage contradicts its call. The attributes are the columns of `conflicts.tsv`.

    Attributes:
        id: The sample's name.
        rank: The highest rank at which the two lineages name different taxa.
        given: The taxon at `rank` according to `query_taxonomy` or the sample's organism.
        called: The taxon at `rank` according to the classifier.
        confidence: The probability, from 0 to 1, that the sample belongs to `called`.
    """

    id: str
    rank: str
    given: str
    called: str
    confidence: float

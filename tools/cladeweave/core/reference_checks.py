"""The accuracy estimates and input problems that building a reference reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MarkerSummary:
    """How one marker's input sequences were prepared.

    Attributes:
        name: The marker's name.
        sequence_count: The number of sequences kept.
        column_count: The number of alignment columns, or None if the reference has no tree.
        alignment_source: "given" if the input was aligned, "computed" if it was aligned while building, and "not
            needed" if the reference has no tree.
        too_short_tips: The tips whose sequence was omitted for having too few unambiguous bases.
        reverse_complemented_tips: The tips whose sequence was on the opposite strand to the others.
    """

    name: str
    sequence_count: int
    column_count: int | None
    alignment_source: str
    too_short_tips: list[str]
    reverse_complemented_tips: list[str]


@dataclass(frozen=True)
class RankAccuracy:
    """The k-mer classifier's accuracy at one rank, cross-validated on full-length sequences.

    Attributes:
        rank: The rank's name.
        known_trial_count: The number of trials in which the query's taxon remained in the reference.
        recall: The fraction of those trials that assigned the correct taxon, or None if there were none.
        novel_trial_count: The number of trials in which the query's taxon was held out of the reference.
        overcall_rate: The fraction of those trials that wrongly assigned a taxon. It is None if there were none, or if
            the fraction is 0 but too few taxa were held out to show that it is low.
        taxon_count: The number of taxa at this rank that have a sequence of the marker.
        novel_taxon_count: The number of distinct taxa that the novel trials held out.
        note: What the trials could not test, or "".
    """

    rank: str
    known_trial_count: int
    recall: float | None
    novel_trial_count: int
    overcall_rate: float | None
    taxon_count: int
    novel_taxon_count: int
    note: str


@dataclass(frozen=True)
class NonMonophyleticTaxon:
    """A taxon that no edge of the tree separates from the other taxa of its rank.

    Attributes:
        rank: The taxon's rank.
        taxon: The taxon's name.
        tip_count: The number of tips in the taxon.
        enclosing_tip_count: The number of tips in the smallest clade that contains the taxon.
        other_tip_count: The number of tips in that clade that belong to other taxa of the rank.
        other_tip_examples: The names of the first few of those tips, joined by ";".
    """

    rank: str
    taxon: str
    tip_count: int
    enclosing_tip_count: int
    other_tip_count: int
    other_tip_examples: str


@dataclass(frozen=True)
class MislabelledSequence:
    """A reference sequence that its identical copies outvote, or that is assigned to another taxon when held out.

    Attributes:
        id: The name of the sequence's tip.
        marker: The name of the sequence's marker.
        rank: The highest rank at which the assignment confidently contradicts the taxonomy.
        labelled_taxon: The sequence's taxon at that rank in the taxonomy.
        suggested_taxon: The taxon that the classifier assigns.
        confidence: The probability, from 0 to 1, that `suggested_taxon` is correct. For an outvoted sequence, it is
            that taxon's fraction of the votes.
        nearest_tip: The name of the tip with the most similar sequence.
    """

    id: str
    marker: str
    rank: str
    labelled_taxon: str
    suggested_taxon: str
    confidence: float
    nearest_tip: str


@dataclass(frozen=True)
class ReferenceChecks:
    """The classifier's accuracy and the problems found in the inputs of a reference, as written to `checks.json`.

    Attributes:
        tip_count: The number of tips or, without a tree, of sequenced samples.
        markers: One summary per marker, in the order of `Reference.markers`.
        sequences_without_tip: The headers of the records that match no tip, which `allow_unmatched` omitted.
        tips_without_sequence: The names of the tips that have no sequence of any marker.
        tips_without_lineage: The names of the tips that the taxonomy lacks; empty if there is no taxonomy.
        accuracy_by_marker: The accuracy at each rank, from highest to lowest; empty if there is no taxonomy.
        non_monophyletic_taxa: The taxa that are not monophyletic in the tree.
        mislabelled_sequences: The sequences whose taxon is probably wrong, in order of decreasing confidence.
    """

    tip_count: int
    markers: list[MarkerSummary]
    sequences_without_tip: list[str]
    tips_without_sequence: list[str]
    tips_without_lineage: list[str]
    accuracy_by_marker: dict[str, list[RankAccuracy]]
    non_monophyletic_taxa: list[NonMonophyleticTaxon]
    mislabelled_sequences: list[MislabelledSequence]

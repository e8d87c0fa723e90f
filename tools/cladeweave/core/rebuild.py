"""What PhyloTune did with each sample, and which splits of the reference tree it changed."""

from dataclasses import dataclass

from cladeweave.core.clade import Clade
from cladeweave.core.placement import Placement
from cladeweave.core.tree import Tree


@dataclass(frozen=True)
class MovedSplit:
    """A group of tips that is monophyletic in the reference tree, but not in the rebuilt tree.

    Attributes:
        clade: The name of the rebuilt clade that contains the tips.
        label: The label of the group's node in the reference tree, which is usually a support value.
        tip_count: The number of tips in the group.
        tip_names: The tips' names, sorted and joined by semicolons.
    """

    clade: str
    label: str
    tip_count: int
    tip_names: str


@dataclass(frozen=True)
class RebuildSummary:
    """How each sample was added to the tree, and which splits changed.

    Attributes:
        clade_of_sample: The name of the rebuilt clade that contains each sample, by sample id.
        fallback_reasons: The reason why each other sample was inserted instead, by sample id.
        moved_splits: The splits of the reference tree that the rebuilt tree lacks.
    """

    clade_of_sample: dict[str, str]
    fallback_reasons: dict[str, str]
    moved_splits: list[MovedSplit]

    def compute_metrics(self) -> dict[str, int]:
        """Return the counts that `metrics.json` lists under "phylotune"."""
        return {
            "clades": len(set(self.clade_of_sample.values())),
            "rebuilt": len(self.clade_of_sample),
            "inserted": len(self.fallback_reasons),
            "moved_splits": len(self.moved_splits),
        }


@dataclass(frozen=True)
class RegionVote:
    """The outcome of a clade's vote for one part of one marker.

    Attributes:
        clade: The clade's name.
        marker: The marker's name.
        part: The part's number, from 1.
        votes: The number of sequences that voted for the part.
        mean_score: The part's attention, variability or random score, averaged over the sequences.
        is_kept: Whether the part was selected.
    """

    clade: str
    marker: str
    part: int
    votes: int
    mean_score: float
    is_kept: bool


@dataclass(frozen=True, eq=False)
class RebuildResult:
    """The result of all of PhyloTune's steps.

    Attributes:
        tree: The finished tree.
        placements: Each sample's placement, with a `fallback_reason` if no clade was planned for it.
        clades: The clades as planned, before regions were selected.
        votes: The votes for each part of each marker of each clade.
        summary: How each sample was added, and which splits changed.
    """

    tree: Tree
    placements: list[Placement]
    clades: list[Clade]
    votes: list[RegionVote]
    summary: RebuildSummary

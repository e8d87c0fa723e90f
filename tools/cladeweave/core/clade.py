"""A clade that PhyloTune rebuilds."""

from dataclasses import dataclass, field

from cladeweave.core.sequences import AlignedSequence
from cladeweave.core.tree import Tree


@dataclass(frozen=True)
class Clade:
    """A clade of the reference tree, with the samples that join it and an outgroup.

    Attributes:
        name: A name such as "clade0001", which is also the stem of the clade's file.
        reference_fingerprint: The fingerprint of the reference that the clade belongs to.
        node: The clade's root in the reference tree.
        taxon_names: The taxa that the samples were assigned to.
        sample_ids: The samples that join the clade.
        outgroup: A reference tip outside the clade, on which the inferred tree is rooted.
        sequences: The sequences of the clade's tips, the samples and the outgroup, by marker and then by name.
        regions: The selected parts of each marker, numbered from 1. It is empty if the sequences have full length.
        tree: The inferred tree, including the outgroup, or None if none has been inferred.
    """

    name: str
    reference_fingerprint: str | None
    node: int
    taxon_names: list[str]
    sample_ids: list[str]
    outgroup: str
    sequences: dict[str, dict[str, AlignedSequence]]
    regions: dict[str, list[int]] = field(default_factory=dict)
    tree: Tree | None = None

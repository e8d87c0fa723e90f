"""A reference: the sequences, tree, taxonomy and fitted models that queries are compared with."""

from dataclasses import dataclass, field
from pathlib import Path

from cladeweave.arrays import ColumnIndices, FloatArray, Indices, IntArray
from cladeweave.core.reference_checks import ReferenceChecks
from cladeweave.core.sequences import PackedSequences
from cladeweave.core.taxonomy import TaxonTable
from cladeweave.core.tree import Tree
from cladeweave.errors import InputError, format_parameter, pluralise
from cladeweave.kernels.kmers import KmerIndex


@dataclass(frozen=True, eq=False)
class Alignment:
    """The multiple alignment of one marker's sequences.

    Attributes:
        columns: The column of each base in `Marker.sequences.bases`, with shape `[base]`.
        counts: The counts of A, C, G, T and internal gaps in each column, with shape `[column, 5]`.
    """

    columns: ColumnIndices
    counts: FloatArray

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.counts)


@dataclass(frozen=True, eq=False)
class Marker:
    """The reference sequences of one locus. A tip has at most one sequence per marker.

    Attributes:
        name: The marker's name, such as "rbcL".
        tip_indices: Each sequence's index into `Reference.tip_names`, ascending, with shape `[sequence]`.
        sequences: The sequences, without gaps and all on the same strand.
        kmer_index: The index with which the sequences nearest to a query are found.
        alignment: The sequences' alignment, or None if the reference has no tree.
    """

    name: str
    tip_indices: Indices
    sequences: PackedSequences
    kmer_index: KmerIndex
    alignment: Alignment | None


@dataclass(frozen=True, eq=False)
class Calibration:
    """The logistic regression weights that convert one marker's match features to probabilities.

    Attributes:
        confidence_weights: The weights for `RankCall.confidence`, with shape `[rank, feature]`.
        novelty_weights: The weights for `RankCall.novelty`, with shape `[rank, feature]`.
    """

    confidence_weights: FloatArray
    novelty_weights: FloatArray


@dataclass(frozen=True, eq=False)
class SubstitutionModel:
    """One marker's GTR model, with a rate class for each alignment column.

    Attributes:
        exchangeabilities: The symmetric exchange rates between A, C, G and T, with shape `[4, 4]`.
        frequencies: The equilibrium frequencies of A, C, G and T, with shape `[4]`.
        class_rates: The factor by which each rate class scales `Backbone.branch_lengths`, with shape `[class]`.
        column_classes: Each column's rate class, with shape `[column]`. It is -1 for a column that the likelihood
            ignores, because it has too few bases or was added by an update.
    """

    exchangeabilities: FloatArray
    frequencies: FloatArray
    class_rates: FloatArray
    column_classes: IntArray


@dataclass(frozen=True, eq=False)
class Backbone:
    """The binary form of the reference's tree, on which likelihoods are computed.

    The nodes of `Reference.tree` keep their indices. The nodes that resolve polytomies follow them, with length zero.

    Attributes:
        nodes: Each node's parent, left child, right child and index into `cached_partials`, with shape `[node, 4]`.
            An absent value is -1.
        branch_lengths: The fitted length of the edge above each node, in substitutions per site, with shape `[node]`.
        models: The substitution model of each marker, in the order of `Reference.markers`.
        cached_partials: The partial likelihoods of a subset of the nodes, from below and from above, with shape
            `[cached node, 2, site, 4]`. The sites are the columns that have a rate class, concatenated over markers.
    """

    nodes: IntArray
    branch_lengths: FloatArray
    models: list[SubstitutionModel]
    cached_partials: FloatArray


@dataclass(frozen=True)
class TipOrigin:
    """The provenance of a tip that an update added or changed.

    Attributes:
        update_number: The update that added the tip, counted from 1, or 0 for a tip of the original tree.
        records: The marker, id and source of each record that an update added to the tip.
    """

    update_number: int
    records: list[str]


@dataclass(frozen=True, eq=False)
class Reference:
    """The sequences, tree, taxonomy and fitted models against which samples are classified and placed.

    Create one with `build_reference` or `load_reference`. Updating or editing a reference returns a new one.

    Attributes:
        tip_names: The names of the tree's tips in preorder or, without a tree, the names of the sequenced samples.
        markers: The sequences of each marker, with their k-mer index and alignment.
        tree: The tree, with branch lengths in its original units, or None if the reference can only classify.
        backbone: The binary form of `tree`, with substitution models and branch lengths in substitutions per site.
            It is None if `tree` is None.
        taxa: The lineage of each tip as a `[tip, rank]` table, or None if the reference has no taxonomy.
        calibrations: The classifier's weights for each marker, in the order of `markers`. It is None if `taxa` is None.
        model_directory: The directory of the trained neural classifier, or None if there is none.
        origins: The provenance of each tip that an update added or changed, by tip name.
        fingerprint: Identifies the stored files that the reference was loaded from. It is None if the reference was
            not loaded, or has changed since.
        checks: The accuracy and the input problems found while building. It is None if the reference was loaded, or
            has changed since it was built.
    """

    tip_names: list[str]
    markers: list[Marker]
    tree: Tree | None = None
    backbone: Backbone | None = None
    taxa: TaxonTable | None = None
    calibrations: list[Calibration] | None = None
    model_directory: Path | None = None
    origins: dict[str, TipOrigin] = field(default_factory=dict)
    fingerprint: str | None = None
    checks: ReferenceChecks | None = None

    def __repr__(self) -> str:
        size = pluralise(len(self.tip_names), "tip" if self.tree else "sample")
        parts = [size, pluralise(len(self.markers), "marker")]
        parts.append(pluralise(len(self.ranks), "rank") if self.taxa else "no taxonomy")
        if self.tree is None:
            parts.append("no tree")
        return f"<Reference: {', '.join(parts)}>"

    @property
    def added_tip_names(self) -> list[str]:
        """The names of the tips that updates added to the original tree."""
        return [name for name, origin in self.origins.items() if origin.update_number > 0]

    @property
    def ranks(self) -> list[str]:
        """The taxonomic ranks from highest to lowest; empty if the reference has no taxonomy."""
        return self.taxa.ranks if self.taxa else []

    def require_tree(self) -> Tree:
        """Return the tree, or raise `InputError` if the reference has none."""
        if self.tree is None:
            raise InputError(f"{format_parameter('reference')} has no tree; build it with {format_parameter('tree')}")
        return self.tree

    def require_taxa(self) -> TaxonTable:
        """Return the taxa, or raise `InputError` if the reference has none."""
        if self.taxa is None:
            raise InputError(
                f"{format_parameter('reference')} has no taxonomy; build it with {format_parameter('taxonomy')}"
            )
        return self.taxa

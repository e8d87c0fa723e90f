"""What a study is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from cladeweave.core.linear_map import LinearMap
from cladeweave.core.matrix import LabelledMatrix, LayeredEmbeddings
from cladeweave.core.taxonomy import Taxonomy
from cladeweave.core.tree import Tree
from cladeweave.errors import format_parameter


class CompositionTables(Protocol):
    """The composition of each genome, in memory (`GenomeTables`) or on disk (`StoredCompositionTables`)."""

    @property
    def baseline(self) -> LabelledMatrix | None:
        """The 4-mer frequencies of each genome's windows."""

    @property
    def kmers(self) -> LabelledMatrix | None:
        """The 1- to 4-mer frequencies of each full genome."""

    @property
    def codons(self) -> LabelledMatrix | None:
        """The codon frequencies of each genome that has genes."""


@dataclass(frozen=True, kw_only=True)
class StudyInputs:
    """The inputs of the analyses. Only `embeddings` is needed by all of them.

    Attributes:
        embeddings: One vector per genome, from one or more layers.
        layer: The layer to analyse. If there are several, the default is the one that `layers` selects.
        tree: A tree with branch lengths.
        distances: The distances between the genomes, instead of `tree`.
        taxonomy: The lineages of the genomes or of their tips.
        windows: The composition of the genomes.
        random_embeddings: Embeddings by the same model with random weights, as a control.
        linear_map: The subspace for `umap` and `composition`, unless `subspace` learns one.
        allow_unmatched: Whether genomes that match no tip are omitted, instead of being an error.
        file_names: The file that each input was read from, if any, by the name of its attribute.
    """

    embeddings: LayeredEmbeddings
    layer: int | None = None
    tree: Tree | None = None
    distances: LabelledMatrix | None = None
    taxonomy: Taxonomy | None = None
    windows: CompositionTables | None = None
    random_embeddings: LayeredEmbeddings | None = None
    linear_map: LinearMap | None = None
    allow_unmatched: bool = False
    file_names: Mapping[str, str] = field(default_factory=dict)

    def format_source(self, name: str) -> str:
        """Return how an error message refers to the input `name`: by its file, or else as a parameter."""
        return self.file_names.get(name) or format_parameter(name)

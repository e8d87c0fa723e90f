"""The result of a study. This module does not need the `study` extra."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cladeweave.core.matrix import LabelledMatrix
from cladeweave.core.table import Table
from cladeweave.errors import InputError, format_names
from cladeweave.study import tables
from cladeweave.study.analyses.results import (
    CompositionResult,
    GeodesicResult,
    LayersResult,
    SubspaceResult,
    UmapResult,
)
from cladeweave.study.settings import ANALYSIS_NAMES, AnalysisSettings

if TYPE_CHECKING:
    import pandas as pd

    from cladeweave.study.genomes import GenomeTables


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StudyResult:
    """The result of `analyse_embeddings`. The attribute of an analysis that did not run is None.

    Attributes:
        ids: The species that were analysed, in sorted order. Arrays with a row per species have this order.
        unmatched_ids: The genomes that were omitted because they match no tip.
        taxa: Each species' taxon by rank, or "" where it has none.
        embeddings: The embeddings of the layer that was analysed.
        tree_distances: The path length between every two species, if a tree or its distances were given.
        genomes: The genomes' tables, if the study started from genomes.
        settings: The settings of the analyses.
        layers: How well linear probes predict the taxa from each layer.
        geodesic: How well cosine and geodesic distances follow the tree.
        subspace: The learned subspace, and its scores on held-out clades.
        umap: The layouts in two dimensions.
        composition: How much of the subspace is explained by GC content, codons and k-mers.
        is_full_study: Whether all possible analyses were requested, rather than a selection.
        skipped: The reason for each step of a full study that did not run.
    """

    ids: list[str]
    unmatched_ids: list[str]
    taxa: dict[str, list[str]]
    embeddings: LabelledMatrix
    tree_distances: LabelledMatrix | None
    genomes: GenomeTables | None
    settings: AnalysisSettings
    layers: LayersResult | None
    geodesic: GeodesicResult | None
    subspace: SubspaceResult | None
    umap: UmapResult | None
    composition: CompositionResult | None
    is_full_study: bool = False
    skipped: dict[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        names = [name for name in ANALYSIS_NAMES if getattr(self, name)]
        return f"<StudyResult: {len(self.ids):,} species; {', '.join(names) or 'no analyses'}>"

    def get_tables(self) -> dict[str, Table]:
        """Return each table, by the stem of the TSV file that `cladeweave study` writes it to."""
        table_by_name = {}
        if self.genomes:
            table_by_name["genomes"] = self.genomes.statistics
        if self.layers:
            table_by_name["layers"] = tables.tabulate_layers(self.layers)
        if self.geodesic:
            table_by_name["neighbours"] = tables.tabulate_neighbours(self.geodesic, self.ids, self.taxa)
            if self.geodesic.taxon_residuals:
                table_by_name["outliers"] = tables.tabulate_residuals(self.geodesic.taxon_residuals)
        if self.subspace:
            table_by_name["subspace"] = tables.tabulate_coordinates(self.subspace, self.ids)
            table_by_name["holdouts"] = tables.tabulate_holdouts(self.subspace, self.ids)
            if self.subspace.sweep:
                table_by_name["sweep"] = tables.tabulate_sweep(self.subspace)
        if self.umap:
            table_by_name["umap"] = tables.tabulate_layouts(self.umap, self.ids, self.taxa)
        if self.composition:
            table_by_name["composition"] = tables.tabulate_composition(self.composition)
        return table_by_name

    def to_dataframe(self, name: str) -> pd.DataFrame:
        """Return a table with the columns of its TSV file.

        Args:
            name: "genomes", "layers", "neighbours", "outliers", "subspace", "holdouts", "sweep", "umap" or
                "composition".

        Raises:
            InputError: This study has no such table.
        """
        table_by_name = self.get_tables()
        if name not in table_by_name:
            raise InputError(
                f"this study has no table {name!r}; its tables are {format_names(table_by_name, len(table_by_name))}"
            )
        return table_by_name[name].to_dataframe()

"""The tables of a study. Their column names are part of the commands' contract."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, fields

import numpy as np

from cladeweave.core.matrix import LabelledMatrix
from cladeweave.core.table import Cell, Table
from cladeweave.io.matrices import tabulate_matrix
from cladeweave.study.analyses.results import (
    CompositionResult,
    GeodesicResult,
    LayersResult,
    SubspaceResult,
    UmapResult,
)
from cladeweave.study.scores import ProbeScore, SubspaceScores, TaxonResidual

type _Column = tuple[str, Sequence[Cell]]
type _Taxa = Mapping[str, Sequence[str]]

_DECIMALS = 6
_LAYOUT_DECIMALS = 4


def tabulate_probes(scores: Iterable[ProbeScore]) -> Table:
    """Return a row per rank for one layer."""
    rows = [
        (score.rank, score.taxon_count, score.species_count, score.balanced_accuracy, score.chance_accuracy)
        for score in scores
    ]
    return Table(["rank", "taxa", "species", "balanced_accuracy", "chance"], rows)


def tabulate_layers(result: LayersResult) -> Table:
    """Return `layers.tsv`, which has a row per layer and rank."""
    rows = []
    for layer, scores in result.scores_by_layer.items():
        rows += [("none" if layer is None else layer, *row) for row in tabulate_probes(scores).rows]
    return Table(["layer", *tabulate_probes([]).columns], rows)


def tabulate_residuals(residuals: Iterable[TaxonResidual]) -> Table:
    """Return `outliers.tsv`, which has a row per taxon."""
    rows = [
        (
            residual.rank,
            residual.taxon,
            residual.species_count,
            residual.mean_residual,
            residual.outlier_fraction,
            residual.pair_fraction,
        )
        for residual in residuals
    ]
    return Table(["rank", "taxon", "species", "mean_residual", "share_of_outliers", "share_of_pairs"], rows)


def tabulate_neighbours(result: GeodesicResult, ids: Sequence[str], taxa: _Taxa) -> Table:
    """Return `neighbours.tsv`, which has each species' nearest other by embedding and in the tree."""
    columns: list[_Column] = [("id", ids)]
    for id_column, distance_column, neighbours in (
        ("nearest_by_embedding", "its_tree_distance", result.nearest_by_embedding),
        ("nearest_in_tree", "least_tree_distance", result.nearest_in_tree),
    ):
        columns.append((id_column, [ids[species] for species in neighbours.species]))
        columns.append((distance_column, [round(distance, _DECIMALS) for distance in neighbours.distances.tolist()]))
    return _join_columns([*columns, *taxa.items()])


def tabulate_coordinates(result: SubspaceResult, ids: list[str]) -> Table:
    """Return `subspace.tsv`, which has each species' coordinates in the subspace."""
    coordinates = LabelledMatrix(ids, result.coordinates.astype(float).round(_DECIMALS))
    return tabulate_matrix(coordinates, [f"z{number}" for number in range(1, result.dimensions + 1)])


def tabulate_holdouts(result: SubspaceResult, ids: Sequence[str]) -> Table:
    """Return `holdouts.tsv`, which says in which fold each species was held out."""
    fold_numbers = np.zeros(len(ids), int)
    for number, fold in enumerate(result.folds, 1):
        fold_numbers[fold.held_out_species] = number
    is_in_random_fold = np.isin(np.arange(len(ids)), result.random_fold.held_out_species)
    return _join_columns(
        [
            ("id", ids),
            ("withheld_in_run", fold_numbers.tolist()),
            ("withheld_at_random", is_in_random_fold.astype(int).tolist()),
        ]
    )


def tabulate_sweep(result: SubspaceResult) -> Table:
    """Return `sweep.tsv`, which has the validation scores of each candidate dimension."""
    rows = [(dimensions, *astuple(scores)) for dimensions, scores in result.sweep.items()]
    return Table(["dimensions", *(field.name for field in fields(SubspaceScores))], rows)


def tabulate_layouts(result: UmapResult, ids: Sequence[str], taxa: _Taxa) -> Table:
    """Return `umap.tsv`, which has each species' coordinates in each layout."""
    columns: list[_Column] = [("id", ids)]
    for name, layout in result.get_layouts().items():
        x_values, y_values = layout.astype(float).round(_LAYOUT_DECIMALS).T.tolist()
        columns += [(f"{name}_x", x_values), (f"{name}_y", y_values)]
    return _join_columns([*columns, *taxa.items()])


def tabulate_composition(result: CompositionResult) -> Table:
    """Return `composition.tsv`, which has each component's correlation with GC content and with each codon."""
    rows: list[list[Cell]] = [
        [component.name, component.gc_pearson, *component.codon_pearsons.values()] for component in result.components
    ]
    return Table(["component", "GC", *result.components[0].codon_pearsons], rows)


def _join_columns(columns: Sequence[_Column]) -> Table:
    """The columns are not a mapping, because a user's rank may have the name of another column."""
    names = [name for name, _ in columns]
    return Table(names, zip(*(cells for _, cells in columns), strict=True))

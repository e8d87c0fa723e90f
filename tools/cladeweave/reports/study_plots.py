"""The plots of a study."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from cladeweave.arrays import FloatArray
from cladeweave.reports.plots import plot_correlations, plot_curves, plot_layout, plot_scatter, save_figure
from cladeweave.study.analyses.results import CompositionResult, GeodesicResult, LayersResult, SubspaceResult
from cladeweave.study.results import StudyResult

type _NamedFigures = Iterator[tuple[str, Figure]]


def write_study_plots(result: StudyResult, directory: Path) -> None:
    """Write the plots of each analysis that ran to `directory/plots`."""
    for name, figure in _plot_study(result):
        save_figure(figure, directory, name)


def _plot_study(result: StudyResult) -> _NamedFigures:
    if result.layers:
        yield from _plot_layers(result.layers)
    if result.geodesic:
        yield from _plot_geodesic(result.geodesic)
    if result.subspace:
        yield from _plot_subspace(result.subspace)
    if result.umap:
        taxa = {rank: result.taxa[rank] for rank in result.umap.coloured_ranks}
        for name, layout in result.umap.get_layouts().items():
            yield name, plot_layout(layout, taxa)
    if result.composition:
        yield from _plot_composition(result.composition)


def _plot_layers(result: LayersResult) -> _NamedFigures:
    layers = [layer for layer in result.scores_by_layer if layer is not None]
    if len(layers) < 2 or result.best_layer is None:
        return
    curves: dict[str, list[float]] = {}
    for layer in layers:
        for score in result.scores_by_layer[layer]:
            curves.setdefault(score.rank, []).append(score.balanced_accuracy)
    figure = plot_curves(layers, curves, x_label="Layer", y_label="Balanced accuracy", selected_x=result.best_layer)
    yield "layers", figure


def _plot_geodesic(result: GeodesicResult) -> _NamedFigures:
    yield "cosine", _plot_pairs(result.tree_distances, result.cosine_distances, "Cosine distance")
    yield "geodesic", _plot_pairs(result.tree_distances, result.geodesic_distances, "Geodesic distance")
    figure = plot_curves(
        list(result.pearson_by_k),
        {"Geodesic": list(result.pearson_by_k.values())},
        x_label="Neighbours in the graph (K)",
        y_label="Pearson with tree distance",
        selected_x=result.scores.k,
    )
    yield "sensitivity", figure


def _plot_subspace(result: SubspaceResult) -> _NamedFigures:
    yield "heldout", _plot_pairs(result.heldout_tree_distances, result.heldout_predictions, "Predicted distance")
    if result.sweep:
        curves = {
            "Training pairs": [scores.train_pearson for scores in result.sweep.values()],
            "Validation pairs": [scores.heldout_pearson for scores in result.sweep.values()],
            "Mixed pairs": [scores.mixed_pearson for scores in result.sweep.values()],
        }
        figure = plot_curves(
            list(result.sweep),
            curves,
            x_label="Dimensions",
            y_label="Pearson with tree distance",
            selected_x=result.dimensions,
        )
        yield "sweep", figure


def _plot_composition(result: CompositionResult) -> _NamedFigures:
    components = result.components
    correlations = np.array([[component.gc_pearson, *component.codon_pearsons.values()] for component in components])
    row_names = [component.name for component in components]
    yield "composition", plot_correlations(correlations, row_names, ["GC", *components[0].codon_pearsons])
    figure = plot_scatter(
        result.gc_content, result.scores[:, 0], x_label="GC content", y_label="PC1", count_label="Species"
    )
    yield "gc", figure
    figure = plot_scatter(
        result.scores.ravel(),
        result.predictions.ravel(),
        x_label="Principal components",
        y_label="Predicted from k-mers",
        count_label="Values",
    )
    yield "xgboost", figure


def _plot_pairs(tree_distances: FloatArray, distances: FloatArray, label: str) -> Figure:
    return plot_scatter(
        tree_distances, distances, x_label="Distance in the tree", y_label=label, count_label="Pairs of species"
    )

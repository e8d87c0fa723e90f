"""Plots that compare classifiers. A method's position in `methods` gives it the same colour in every plot."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cladeweave.phylotune.evaluation.results import CURVE_GRID
from cladeweave.reports.plots import COLOURS

# Sizes are in inches.
_PANEL_WIDTH = 2.8
_PANEL_HEIGHT = 3.2
_HISTOGRAM_HEIGHT = 2.6
_MIN_FIGURE_WIDTH = 8
_MIN_SINGLE_ROW_LEGEND_WIDTH = 9
_NARROW_LEGEND_COLUMN_COUNT = 3
_SCORE_LIMITS = (0, 1.02)

_NOVELTY_BIN_COUNT = 20
_NOVELTY_AXIS_QUANTILE = 0.98
_MIN_NOVELTY_AXIS_LIMIT = 0.01
_KNOWN_COLOUR = "#777777"
_NOVEL_COLOUR = "#b2182b"

# The title and axis labels of each type of curve.
_CURVE_LABELS = {
    "novelty_roc": ("Novelty: ROC", "False-positive rate", "True-positive rate"),
    "novelty_pr": ("Novelty: PR", "Recall", "Precision"),
    "class_roc": ("Classes: ROC", "False-positive rate", "True-positive rate"),
    "class_pr": ("Classes: PR", "Recall", "Precision"),
}
_LEARNING_CURVE_TITLES = {"unit_score": "Unit score", "mcc": "MCC", "f1": "F1", "novelty_auroc": "Novelty AUROC"}


def plot_mean_curves(mean_curves: pd.DataFrame, methods: Sequence[str]) -> Figure:
    """Plot a panel for each type of curve in a non-empty result of `EvaluationResult.compute_mean_curves`."""
    curve_names = [name for name in _CURVE_LABELS if name in mean_curves.index.unique("curve")]
    figure, panels = _create_panels(len(curve_names), _PANEL_HEIGHT)
    for axes, curve_name in zip(panels, curve_names, strict=True):
        title, x_label, y_label = _CURVE_LABELS[curve_name]
        axes.set(title=title, xlabel=x_label, ylabel=y_label, ylim=_SCORE_LIMITS)
        curves = mean_curves.xs(curve_name)
        for method, colour in zip(methods, COLOURS, strict=False):
            axes.plot(CURVE_GRID, curves.loc[method], color=colour, label=method)
    _add_legend(figure)
    return figure


def plot_novelty_distributions(novelty_scores: pd.DataFrame, methods: Sequence[str]) -> Figure:
    """Plot each method's histograms for one rank's rows of `EvaluationResult.novelty_scores`."""
    figure, panels = _create_panels(len(methods), _HISTOGRAM_HEIGHT)
    for axes, method in zip(panels, methods, strict=True):
        rows = novelty_scores[novelty_scores["method"] == method]
        novelty = rows["novelty"].to_numpy()
        is_known = rows["is_known"].to_numpy()
        axis_limit = _MIN_NOVELTY_AXIS_LIMIT
        if len(novelty):
            axis_limit = max(axis_limit, np.quantile(novelty, _NOVELTY_AXIS_QUANTILE))
        bin_edges = np.linspace(0, axis_limit, _NOVELTY_BIN_COUNT + 1)
        bin_centres = (bin_edges[1:] + bin_edges[:-1]) / 2
        for label, mask, colour in (("Known", is_known, _KNOWN_COLOUR), ("Novel", ~is_known, _NOVEL_COLOUR)):
            if mask.any():
                counts, _ = np.histogram(novelty[mask].clip(0, axis_limit), bin_edges)
                axes.plot(bin_centres, counts / mask.sum(), drawstyle="steps-mid", color=colour, label=label)
        axes.set(title=method, xlabel="Novelty score", ylim=(0, None))
    panels[0].set_ylabel("Fraction of queries")
    if panels[0].lines:
        _add_legend(figure)
    return figure


def plot_learning_curves(scores: pd.DataFrame, methods: Sequence[str]) -> Figure:
    """Plot the result of `EvaluationResult.select_learning_curves` against the training size."""
    figure, panels = _create_panels(len(_LEARNING_CURVE_TITLES), _PANEL_HEIGHT)
    for axes, (column, title) in zip(panels, _LEARNING_CURVE_TITLES.items(), strict=True):
        for method, colour in zip(methods, COLOURS, strict=False):
            rows = scores[scores["method"] == method]
            axes.plot(rows["training_size"], rows[column], marker="o", color=colour, label=method)
        axes.set(title=title, xlabel="Training samples", xlim=(0, None), ylim=_SCORE_LIMITS)
    _add_legend(figure)
    return figure


def _create_panels(count: int, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(max(_PANEL_WIDTH * count, _MIN_FIGURE_WIDTH), height), layout="constrained")
    panels = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _add_legend(figure: Figure) -> None:
    line_of_label = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    is_wide = figure.get_figwidth() > _MIN_SINGLE_ROW_LEGEND_WIDTH
    column_count = len(line_of_label) if is_wide else _NARROW_LEGEND_COLUMN_COUNT
    figure.legend(handles=list(line_of_label.values()), loc="outside lower center", ncols=column_count, frameon=False)

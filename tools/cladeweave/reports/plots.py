"""General plots. Each is saved as a PNG for the page and as a PDF for a paper."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cladeweave.arrays import FloatArray

# The first seven are distinguishable with every type of colour vision.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e6b800", "#56b4e9", "#222222", "#8c510a", "#762a83", "#a6d854")
_BACKGROUND_COLOUR = "#cccccc"
_BIN_COUNT = 90
_MAX_SCATTER_POINTS = 4000
_MAX_LABEL_LENGTH = 32
# Areas of markers, in square points.
_TOTAL_MARKER_AREA = 5000
_MAX_MARKER_AREA = 20
_LEGEND_MARKER_AREA = 30


def save_figure(figure: Figure, directory: Path, name: str) -> None:
    """Write `figure` to `plots/NAME.png` and `plots/NAME.pdf` in `directory`."""
    (directory / "plots").mkdir(exist_ok=True)
    with warnings.catch_warnings(action="ignore"):  # about glyphs that the font lacks
        figure.savefig(directory / f"plots/{name}.png", dpi=130)
        figure.set_layout_engine("none")
        figure.savefig(directory / f"plots/{name}.pdf", dpi=300, metadata={"CreationDate": None})


def plot_scatter(x_values: FloatArray, y_values: FloatArray, *, x_label: str, y_label: str, count_label: str) -> Figure:
    """Plot points or, if there are too many to distinguish, their density with a scale named `count_label`."""
    figure, axes = _create_axes(x_label, y_label)
    if len(y_values) <= _MAX_SCATTER_POINTS:
        axes.scatter(x_values, y_values, s=10, alpha=0.5, linewidths=0, color=COLOURS[0])
    else:
        counts, x_edges, y_edges = np.histogram2d(x_values, y_values, _BIN_COUNT)
        mesh = axes.pcolormesh(x_edges, y_edges, np.ma.masked_equal(counts.T, 0), norm=LogNorm(), rasterized=True)
        figure.colorbar(mesh, label=count_label)
    return figure


def plot_curves(
    x_values: Sequence[int], curves: Mapping[str, Sequence[float]], *, x_label: str, y_label: str, selected_x: int
) -> Figure:
    """Plot named curves of scores up to 1, with a dotted line at `selected_x`."""
    figure, axes = _create_axes(x_label, y_label)
    axes.set_prop_cycle(color=COLOURS)
    handles = [axes.plot(x_values, y_values, marker="o", markersize=4)[0] for y_values in curves.values()]
    axes.axvline(selected_x, color="#888888", linestyle=":", zorder=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_ylim(min(0, axes.get_ylim()[0]), 1.02)
    if len(curves) > 1:
        _add_legend(axes, handles, list(curves))
    return figure


def plot_layout(points: FloatArray, taxa: Mapping[str, Sequence[str]]) -> Figure:
    """Plot `[species, 2]` points in one panel per rank of `taxa`, with the largest taxa coloured."""
    panels = taxa or {"": [""] * len(points)}
    figure = Figure(figsize=(4.2 * len(panels), 5.2), layout="constrained")
    [axes_row] = figure.subplots(1, len(panels), squeeze=False)
    for axes, (rank, species_taxa) in zip(axes_row, panels.items(), strict=True):
        axes.set(xticks=[], yticks=[])
        axes.set_title(rank.capitalize(), parse_math=False)
        _draw_taxa(axes, points, species_taxa)
    return figure


def _draw_taxa(axes: Axes, points: FloatArray, species_taxa: Sequence[str]) -> None:
    marker_area = float(np.clip(_TOTAL_MARKER_AREA / len(points), 1, _MAX_MARKER_AREA))
    taxon_sizes = Counter(taxon for taxon in species_taxa if taxon)
    coloured_taxa = [taxon for taxon, _ in taxon_sizes.most_common(len(COLOURS))]
    taxon_array = np.array(species_taxa)
    groups = [(taxon, colour, taxon_array == taxon) for taxon, colour in zip(coloured_taxa, COLOURS, strict=False)]
    is_other = ~np.isin(taxon_array, coloured_taxa)
    if is_other.any():
        groups.append(("Other", _BACKGROUND_COLOUR if coloured_taxa else COLOURS[0], is_other))
    handles = []
    for _, colour, mask in groups:
        x_values, y_values = points[mask].T
        z_order = 0 if colour == _BACKGROUND_COLOUR else 1
        handles.append(
            axes.scatter(x_values, y_values, s=marker_area, color=colour, linewidths=0, rasterized=True, zorder=z_order)
        )
    if coloured_taxa:
        _add_legend(
            axes,
            handles,
            [label for label, _, _ in groups],
            fontsize=8,
            markerscale=(_LEGEND_MARKER_AREA / marker_area) ** 0.5,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=2,
            columnspacing=0.3,
            handletextpad=0,
        )


def plot_correlations(correlations: FloatArray, row_names: Sequence[str], column_names: Sequence[str]) -> Figure:
    """Plot Pearson's correlations, of shape `[row, column]`, as a heatmap."""
    size = (max(3, 1.5 + 0.16 * len(column_names)), 1.2 + 0.22 * len(row_names))
    figure, axes = _create_axes("", "", size)
    image = axes.imshow(correlations, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    figure.colorbar(image, label="Pearson", pad=0.01)
    axes.set_xticks(range(len(column_names)), column_names, rotation=90, fontsize=8, family="monospace")
    axes.set_yticks(range(len(row_names)), row_names, fontsize=9)
    return figure


def _create_axes(x_label: str, y_label: str, size: tuple[float, float] = (5.4, 4.0)) -> tuple[Figure, Axes]:
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _add_legend(axes: Axes, handles: Sequence[Artist], labels: Sequence[str], **options: Any) -> None:
    """Labels may be users' text, which must neither be parsed as mathematics nor hidden for a leading underscore."""
    legend = axes.legend(handles, [" " + label[:_MAX_LABEL_LENGTH] for label in labels], frameon=False, **options)
    for text in legend.get_texts():
        text.set_parse_math(False)

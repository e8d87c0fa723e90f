"""Writes the table, metrics, plots and page of `cladeweave attention`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from cladeweave import __version__
from cladeweave.io.outputs import format_json, write_text
from cladeweave.io.tables import write_table
from cladeweave.phylotune.attention import AttentionProfile, AttentionResult
from cladeweave.reports.html import embed_plots, write_page
from cladeweave.reports.plots import COLOURS, save_figure

_STATISTIC_LABELS = {
    "heterozygosity": "Heterozygosity",
    "substitution_rate": "Substitution rate",
    "f_st": "F_ST",
    "d_xy": "D_XY",
}
_PLOT_CAPTION = (
    "Each row of the heatmap is one sequence, and related sequences are adjacent. An attention of 1 is what each base "
    "would get if attention were uniform. White marks a gap."
)

# Sizes are in inches.
_FIGURE_WIDTH = 10
_HEATMAP_HEIGHT = 3.5
_TRACK_HEIGHT = 0.9
_HEATMAP_HEIGHT_RATIO = 4
_COLOUR_SCALE_QUANTILE = 0.99


def write_attention_report(result: AttentionResult, directory: Path) -> None:
    """Write `attention.tsv`, `metrics.json`, the plots and `report.html` into an existing directory."""
    write_table(directory / "attention.tsv", result.get_tables()["attention"])
    metrics = {
        "cladeweave": __version__,
        "populations": result.population_rank,
        "window": result.window_size,
        "markers": {
            profile.marker: {"sequences": profile.sequence_count, "pearson": profile.correlations}
            for profile in result.profiles
        },
    }
    write_text(directory / "metrics.json", format_json(metrics))

    correlation_rows = []
    plots_by_marker = {}
    for number, profile in enumerate(result.profiles, 1):
        cells = ["" if value is None else f"{value:z.2f}" for value in profile.correlations.values()]
        correlation_rows.append([profile.marker, f"{profile.sequence_count:,}", *cells])
        plot_name = f"marker{number}"
        save_figure(_plot_profile(profile, result.window_size), directory, plot_name)
        plots_by_marker[profile.marker] = embed_plots(directory, {plot_name: _PLOT_CAPTION})
    statistic_labels = [_STATISTIC_LABELS[name] for name in result.profiles[0].statistics]
    write_page(
        directory / "report.html",
        "attention.html",
        title="Attention",
        statistics=[],
        window_size=result.window_size,
        population_rank=result.population_rank,
        correlation_columns=["Marker", "Sequences", *statistic_labels],
        correlation_rows=correlation_rows,
        plots_by_marker=plots_by_marker,
    )


def _plot_profile(profile: AttentionProfile, window_size: int) -> Figure:
    """Plot the attention as a heatmap, above one track for its mean and one for each statistic."""
    tracks = {"Mean attention": profile.mean_attention}
    tracks |= {_STATISTIC_LABELS[name]: values for name, values in profile.statistics.items()}
    figure = Figure(figsize=(_FIGURE_WIDTH, _HEATMAP_HEIGHT + _TRACK_HEIGHT * len(tracks)), layout="constrained")
    height_ratios = [_HEATMAP_HEIGHT_RATIO] + [1] * len(tracks)
    heatmap_axes, *track_axes = figure.subplots(len(height_ratios), sharex=True, height_ratios=height_ratios)

    colour_limit = np.nanquantile(profile.attention, _COLOUR_SCALE_QUANTILE)
    image = heatmap_axes.imshow(profile.attention, aspect="auto", cmap="viridis", vmin=0, vmax=colour_limit)
    figure.colorbar(image, ax=heatmap_axes, label="Attention", pad=0.01)
    heatmap_axes.set(ylabel="Sequences")

    last_column = profile.attention.shape[1] - 1
    window_centres = np.minimum((np.arange(len(profile.mean_attention)) + 0.5) * window_size, last_column)
    for axes, (label, values), colour in zip(track_axes, tracks.items(), COLOURS, strict=False):
        axes.plot(window_centres, values, color=colour, linewidth=1)
        axes.set_ylabel(label.replace(" ", "\n"), rotation=0, ha="right", va="center")
        axes.spines[["top", "right"]].set_visible(False)
    track_axes[-1].set_xlabel("Alignment column (sparse columns are omitted)")
    return figure

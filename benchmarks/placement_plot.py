"""Plots time against error, from the points that the placement benchmarks saved in the work directory."""

import json
import math
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from placement_cases import CASES

# The colour and the marker of each method.
_STYLES = {
    "cladeweave": ("#d55e00", "o"),
    "cladeweave, unaligned reference": ("#e69f00", "P"),
    "EPA-ng": ("#0072b2", "s"),
    "BSCAMPP": ("#56b4e9", "D"),
    "APPLES-2": ("#777777", "^"),
}
_COLUMN_COUNT = 3
_WIDTH_INCHES = 9
_ROW_HEIGHT_INCHES = 2.2
_LEGEND_HEIGHT_INCHES = 0.6
_TIME_LIMITS_SECONDS = (0.6, 250)
_ERROR_LIMIT_FACTOR = 1.12


def draw_plot(work_directory: Path, output_path: Path) -> None:
    """Save an image with one panel for each case in which the peers ran."""
    points_by_case = _read_points(work_directory)
    if not points_by_case:
        raise SystemExit(f"{work_directory}: no results to plot; run a single-marker placement benchmark first")
    row_count = math.ceil(len(points_by_case) / _COLUMN_COUNT)
    height_inches = _LEGEND_HEIGHT_INCHES + _ROW_HEIGHT_INCHES * row_count
    figure = Figure(figsize=(_WIDTH_INCHES, height_inches), layout="constrained")
    for panel_number, (case_name, points) in enumerate(points_by_case.items(), 1):
        axes = figure.add_subplot(
            row_count, _COLUMN_COUNT, panel_number, title=case_name, xscale="log", xlim=_TIME_LIMITS_SECONDS
        )
        for method, (colour, marker) in _STYLES.items():
            axes.plot(*points[method], marker, color=colour, label=method, clip_on=False, alpha=0.9)
        axes.set_ylim(0, _ERROR_LIMIT_FACTOR * max(missed_count for _, missed_count in points.values()))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: f"{seconds:g} s"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.spines[["top", "right"]].set_visible(False)
    figure.supylabel("True splits missed")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(_STYLES), frameon=False)
    output_path.parent.mkdir(exist_ok=True)
    figure.savefig(output_path, dpi=100)


def _read_points(work_directory: Path) -> dict[str, dict[str, list[float]]]:
    """Return [seconds, missed splits], by case and then by method."""
    points_by_case = {}
    for case_name in CASES:
        path = work_directory / f"{case_name}.points.json"
        if path.exists():
            points = json.loads(path.read_text())
            if "EPA-ng" in points:
                points_by_case[case_name] = points
    return points_by_case

"""Writes the tables, metrics, plots and page of `cladeweave evaluate`."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from cladeweave import __version__
from cladeweave.core.table import Table
from cladeweave.io.outputs import format_json, write_text
from cladeweave.io.tables import write_table
from cladeweave.phylotune.evaluation.results import ALL_MARKERS, EvaluationResult
from cladeweave.reports.evaluation_plots import plot_learning_curves, plot_mean_curves, plot_novelty_distributions
from cladeweave.reports.html import EmbeddedPlot, embed_plots, write_page
from cladeweave.reports.plots import save_figure

# The heading of each column on the page. The keys are also those of `metrics.json`, in this order.
_UNIT_HEADINGS = {
    "unit_score": "Unit score",
    "known_exact": "Exact, known",
    "novel_exact": "Exact, novel",
    "over_called": "Over-called",
}
_RANK_HEADINGS = {
    "known_queries": "Known",
    "novel_queries": "Novel",
    "novelty_auroc": "Novelty AUROC",
    "novelty_aupr": "Novelty AUPR",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "mcc": "MCC",
    "auroc": "AUROC",
    "aupr": "AUPR",
}


class _RankSection(NamedTuple):
    rank: str
    table: Table
    plots: list[EmbeddedPlot]


def write_evaluation_report(result: EvaluationResult, directory: Path) -> None:
    """Write the TSV files, `metrics.json`, the plots and `report.html` into an existing directory."""
    for name, frame in result.tables.items():
        write_table(directory / f"{name}.tsv", Table(list(frame.columns), frame.itertuples(index=False, name=None)))
    _write_metrics(result, directory / "metrics.json")

    scores = result.tables["scores"]
    marker_scores = scores[(scores["marker"] != ALL_MARKERS) & (scores["rank"] == result.ranks[-1])]
    write_page(
        directory / "report.html",
        "evaluation.html",
        title="Classifier evaluation",
        statistics=[
            (f"{result.training_sizes[-1]:,}", "training samples"),
            (f"{result.query_count:,}", "held-out sequences"),
        ],
        lowest_rank=result.ranks[-1],
        missing_baselines=result.missing_baselines,
        unit_table=_format_table(result.select_overall_rows("units"), _UNIT_HEADINGS),
        rank_sections=[_write_rank_section(result, index, directory) for index in range(len(result.ranks))],
        marker_table=_format_table(marker_scores, {"marker": "Marker"} | _RANK_HEADINGS),
        learning_curves=_write_learning_curves(result, directory),
    )


def _write_metrics(result: EvaluationResult, path: Path) -> None:
    methods: dict[str, dict[str, Any]] = {}
    for row in result.select_overall_rows("units").to_dict("records"):
        methods[row["method"]] = _select_json_values(row, _UNIT_HEADINGS) | {"ranks": {}}
    for row in result.select_overall_rows("scores").to_dict("records"):
        methods[row["method"]]["ranks"][row["rank"]] = _select_json_values(row, _RANK_HEADINGS)
    metrics = {
        "cladeweave": __version__,
        "training_size": result.training_sizes[-1],
        "queries": result.query_count,
        "not_installed": result.missing_baselines,
        "methods": methods,
    }
    write_text(path, format_json(metrics))


def _select_json_values(row: Mapping[Any, Any], columns: Iterable[str]) -> dict[str, Any]:
    return {column: None if math.isnan(row[column]) else row[column] for column in columns}


def _format_table(frame: pd.DataFrame, headings: Mapping[str, str]) -> Table:
    cells = frame[["method", *headings]].map(_format_cell)
    return Table(["Method", *headings.values()], cells.to_numpy().tolist())


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:z.3f}"
    return str(value)


def _write_rank_section(result: EvaluationResult, rank_index: int, directory: Path) -> _RankSection:
    """Save a rank's plots, and return its section of the page."""
    rank = result.ranks[rank_index]
    curves_name = f"rank{rank_index + 1}_curves"
    novelty_name = f"rank{rank_index + 1}_novelty"
    mean_curves = result.compute_mean_curves(rank)
    if not mean_curves.empty:
        save_figure(plot_mean_curves(mean_curves, result.methods), directory, curves_name)
    novelty_scores = result.novelty_scores[result.novelty_scores["rank"] == rank]
    save_figure(plot_novelty_distributions(novelty_scores, result.methods), directory, novelty_name)
    captions = {
        curves_name: "These are the ROC and precision-recall (PR) curves. Each class curve is the mean over the known "
        "taxa, and curves.tsv has the curves of each taxon.",
        novelty_name: "These are the distributions of the novelty score for queries of known and of novel taxa. "
        "A method detects novel taxa well if the two overlap little.",
    }
    scores = result.select_overall_rows("scores")
    table = _format_table(scores[scores["rank"] == rank], _RANK_HEADINGS)
    return _RankSection(rank, table, embed_plots(directory, captions))


def _write_learning_curves(result: EvaluationResult, directory: Path) -> list[EmbeddedPlot]:
    """Save the plot of scores against training size and return it, unless there is only one size."""
    if len(result.training_sizes) < 2:
        return []
    save_figure(plot_learning_curves(result.select_learning_curves(), result.methods), directory, "training_size")
    caption = (
        f"MCC, F1 and novelty AUROC are measured at the rank {result.ranks[-1]}. "
        "At each size, a taxon counts as known if it occurs among that many training samples."
    )
    return embed_plots(directory, {"training_size": caption})

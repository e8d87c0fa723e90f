"""The study's page. It is rendered from `metrics.json` and the plots, which are all that `gather` has."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from cladeweave.errors import format_names
from cladeweave.io.study_metrics import StudyMetrics
from cladeweave.reports.html import embed_plots, write_page


class _SummaryRow(NamedTuple):
    """A statistic. Its paths are the dot-separated keys of its value and its interval in the metrics."""

    label: str
    path: str
    interval_path: str | None = None
    published: str = ""  # the value for Evo 2


_SUMMARY_ROWS = (
    _SummaryRow("Best layer by probes", "layers.best", published="24 of 32"),
    _SummaryRow("Cosine distance: Spearman", "cosine.spearman", "cosine.spearman_interval", "mostly monotonic"),
    _SummaryRow("Cosine distance: Pearson", "cosine.pearson", "cosine.pearson_interval"),
    _SummaryRow("Geodesic distance: neighbours (K)", "geodesic.k", published="27"),
    _SummaryRow("Geodesic distance: Pearson", "geodesic.pearson", "geodesic.pearson_interval", "0.78"),
    _SummaryRow("Geodesic distance: p-value", "geodesic.p_value"),
    _SummaryRow("Subspace: dimensions", "subspace.dimensions", published="10"),
    _SummaryRow("Subspace: variance explained", "subspace.variance_explained", published="about 0.7"),
    _SummaryRow("Subspace: Pearson for training pairs", "subspace.train_pearson", published="0.98"),
    _SummaryRow("Held-out clades: Pearson for mixed pairs", "subspace.mixed_pearson"),
    _SummaryRow(
        "Held-out clades: Pearson for held-out pairs",
        "subspace.heldout_pearson",
        "subspace.heldout_interval",
        "about 0.9",
    ),
    _SummaryRow("Held-out clades: p-value", "subspace.p_value"),
    _SummaryRow(
        "Random holdout: Pearson for held-out pairs",
        "subspace.random_holdout.heldout_pearson",
        published="as in training",
    ),
    _SummaryRow("Prediction from k-mers: Pearson", "composition.xgboost_pearson", published="about 0.9"),
)
_CONTROL_LABELS = {"kmer": "4-mer baseline", "random_weights": "Random weights", "shuffled_tree": "Shuffled tree"}
_HEADLINE_CAPTIONS = {
    "species": "species",
    "geodesic.pearson": "Pearson by geodesic distance",
    "subspace.heldout_pearson": "Pearson on held-out clades",
    "subspace.dimensions": "dimensions",
}


def write_study_page(metrics: StudyMetrics, directory: Path) -> None:
    """Write `report.html`, with a section for each analysis in `metrics`, to the directory that holds its plots."""
    headline = [(_format_metric(metrics, path), caption) for path, caption in _HEADLINE_CAPTIONS.items()]
    controls = _collect_controls(metrics)
    write_page(
        directory / "report.html",
        "study.html",
        title=f"Tree-of-life study: {metrics['embeddings'].get('model', 'given embeddings')}",
        statistics=[(value, caption) for value, caption in headline if value],
        metrics=metrics,
        control_labels=list(controls),
        summary_rows=_format_summary_rows(metrics, list(controls.values())),
        baseline_probes=_get_metric(metrics, "controls.kmer.layers.probes") or [],
        format_metric=_format_metric,
        format_names=format_names,
        embed_plots=partial(embed_plots, directory),
    )


def _get_metric(metrics: StudyMetrics, path: str) -> Any:
    value: Any = metrics
    for key in path.split("."):
        value = value.get(key) if value else None
    return value


def _format_metric(metrics: StudyMetrics, path: str, interval_path: str | None = None) -> str:
    """Return the number at `path` with its interval, or an empty string if it was not computed."""
    value = _get_metric(metrics, path)
    if value is None:
        return ""
    if isinstance(value, int):
        return f"{value:,}"
    text = f"{value:.2g}" if path.endswith("p_value") else f"{value:z.2f}"
    interval = _get_metric(metrics, interval_path) if interval_path else None
    return f"{text} ({interval[0]:z.2f} to {interval[1]:z.2f})" if interval else text


def _collect_controls(metrics: StudyMetrics) -> dict[str, StudyMetrics]:
    """Return the metrics of each control that has any, by its label."""
    controls = {name: dict(_get_metric(metrics, f"controls.{name}") or {}) for name in _CONTROL_LABELS}
    for distance in ("cosine", "geodesic"):
        if distance in metrics:
            controls["shuffled_tree"][distance] = {"pearson": metrics[distance]["shuffled_pearson"]}
    return {_CONTROL_LABELS[name]: control for name, control in controls.items() if control}


def _format_summary_rows(metrics: StudyMetrics, controls: list[StudyMetrics]) -> list[list[str]]:
    rows = []
    for row in _SUMMARY_ROWS:
        value = _format_metric(metrics, row.path, row.interval_path)
        if value:
            control_values = [_format_metric(control, row.path, row.interval_path) for control in controls]
            rows.append([row.label, value, row.published, *control_values])
    return rows

"""The report of an update: its tables, metrics, iTOL annotation and page."""

from collections import Counter
from pathlib import Path
from typing import Any

from cladeweave import __version__
from cladeweave.core.call import count_flags
from cladeweave.io.outputs import format_json, write_text
from cladeweave.io.tables import write_table
from cladeweave.reports.update_page import get_sample_categories, write_update_page
from cladeweave.tree_update.results import UpdateSummary

_ITOL_COLOURS = {"new": "#0072b2", "novel": "#d55e00"}
_CONFIDENT_PLACEMENT_PROBABILITY = 0.9


def write_update_report(summary: UpdateSummary, directory: Path) -> None:
    """Write `candidates.tsv`, `placements.tsv`, `metrics.json`, `itol.txt` and `report.html` into `directory`."""
    tables = summary.get_tables()
    write_table(directory / "candidates.tsv", tables["candidates"])
    write_table(directory / "placements.tsv", tables["placements"])
    write_text(directory / "metrics.json", format_json(_serialise_metrics(summary)))
    write_text(directory / "itol.txt", _format_itol_annotation(summary))
    write_update_page(summary, directory / "report.html")


def _serialise_metrics(summary: UpdateSummary) -> dict[str, Any]:
    reference = summary.input_reference
    placements = summary.query_placements
    assigned_counts = Counter(call.rank for call in summary.calls if call.is_accepted)
    novel_counts = Counter(call.novel_rank for call in summary.calls)
    metrics = {
        "cladeweave": __version__,
        "method": "phylotune" if summary.rebuild_summary else "insert",
        "reference": {"tips": len(reference.tip_names), "markers": [marker.name for marker in reference.markers]},
        "samples": {
            "total": len(summary.calls),
            "inserted": len(placements),
            "rejected": sum(not call.is_accepted for call in summary.calls),
        },
        "flags": count_flags(call.flags for call in summary.calls),
        "tips": len(summary.tree.tip_nodes),
        "units": {rank: assigned_counts[rank] for rank in reference.ranks},
        "without_unit": assigned_counts[""],
        "novel": {rank: novel_counts[rank] for rank in reference.ranks},
        "placement": {
            "sure": sum(placement.probability >= _CONFIDENT_PLACEMENT_PROBABILITY for placement in placements),
            "expected_error": round(sum(placement.expected_error for placement in placements), 2),
        },
        "candidates": len(summary.candidates),
        "conflicts": len(summary.conflicts),
        "placed_again": len(summary.placements) - len(placements),
    }
    if summary.rebuild_summary:
        metrics["phylotune"] = summary.rebuild_summary.compute_metrics()
    return metrics


def _format_itol_annotation(summary: UpdateSummary) -> str:
    lines = [
        ["DATASET_COLORSTRIP"],
        ["SEPARATOR TAB"],
        ["DATASET_LABEL", "New tips"],
        ["COLOR", _ITOL_COLOURS["new"]],
        ["COLOR_BRANCHES", "1"],
        ["LEGEND_TITLE", "New tips"],
        ["LEGEND_SHAPES", "1", "1"],
        ["LEGEND_COLORS", *_ITOL_COLOURS.values()],
        ["LEGEND_LABELS", "New", "New, of a novel taxon"],
        ["DATA"],
    ]
    for call, category in zip(summary.calls, get_sample_categories(summary), strict=True):
        if call.is_accepted:
            lines.append([call.id, _ITOL_COLOURS[category], call.taxon or "no known taxon"])
    return "".join("\t".join(line) + "\n" for line in lines)

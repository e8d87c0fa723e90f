"""Reads and merges `metrics.json`, the stored summary of a study or of one analysis."""

import json
from pathlib import Path
from typing import Any

from cladeweave.errors import InputError
from cladeweave.io.text import read_text

type StudyMetrics = dict[str, Any]
"""The JSON document in `metrics.json`, or an object within it. It is all that `gather` knows of an analysis."""

METRICS_FILE_NAME = "metrics.json"


def read_metrics(directory: Path) -> StudyMetrics:
    """Read the metrics in an analysis's output directory.

    Raises:
        InputError: The directory was not written by an analysis.
    """
    try:
        metrics = json.loads(read_text(directory / METRICS_FILE_NAME))
        get_study_identity(metrics)
    except ValueError, KeyError, TypeError:
        raise InputError(
            f"{directory}: not an analysis; give a directory that a command such as `cladeweave geodesic` wrote"
        ) from None
    return metrics


def get_study_identity(metrics: StudyMetrics) -> tuple[int, StudyMetrics]:
    """Return what all analyses of one study have in common. They may use different layers and names of the model."""
    return metrics["species"], metrics["embeddings"] | {"layer": "", "model": ""}


def merge_metrics(target: StudyMetrics, source: StudyMetrics) -> None:
    """Add `source` to `target` in place. Nested objects are merged, and other values are replaced."""
    for key, value in source.items():
        if isinstance(value, dict) and key in target:
            merge_metrics(target[key], value)
        else:
            target[key] = value

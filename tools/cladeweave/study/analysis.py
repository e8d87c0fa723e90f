"""Runs the analyses of a study in order."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any

from cladeweave.errors import format_parameter
from cladeweave.study.dataset import StudyDataset
from cladeweave.study.genomes import GenomeTables
from cladeweave.study.results import StudyResult
from cladeweave.study.settings import ANALYSIS_NAMES, AnalysisName, AnalysisNotPossibleError, AnalysisSettings


def run_all_analyses(
    dataset: StudyDataset, settings: AnalysisSettings, excluded: Mapping[AnalysisName, str] | None = None
) -> StudyResult:
    """Run every analysis that the inputs allow, and record why each other one was skipped.

    Args:
        dataset: The inputs.
        settings: The settings of the analyses.
        excluded: The analyses not to run, each with the reason to record.
    """
    excluded = excluded or {}
    skipped: dict[str, str] = {}
    if not isinstance(dataset.inputs.windows, GenomeTables):
        skipped["windows"] = skipped["embed"] = "embeddings were given"
    if not dataset.inputs.windows:
        skipped["kmer baseline"] = f"it needs the genomes' windows; give {format_parameter('windows')}"
    results = {}
    for name in ANALYSIS_NAMES:
        if name in excluded:
            skipped[name] = excluded[name]
            continue
        try:
            results[name] = _run_analysis(name, dataset, settings)
        except AnalysisNotPossibleError as error:
            skipped[name] = str(error)
            if name == "layers" and dataset.layer is None and dataset.inputs.embeddings.layers:
                dataset.layer = dataset.inputs.embeddings.layers[-1]
    return replace(_create_result(dataset, settings, results), is_full_study=True, skipped=skipped)


def run_selected_analyses(
    dataset: StudyDataset, settings: AnalysisSettings, names: Collection[AnalysisName]
) -> StudyResult:
    """Run the analyses in `names`.

    Raises:
        AnalysisNotPossibleError: The inputs do not allow one of them.
    """
    results = {name: _run_analysis(name, dataset, settings) for name in ANALYSIS_NAMES if name in names}
    return _create_result(dataset, settings, results)


def _run_analysis(name: AnalysisName, dataset: StudyDataset, settings: AnalysisSettings) -> Any:
    """Return an analysis's result, and pass on to `dataset` what the later analyses use of it."""
    # Each analysis has its own slow imports.
    module = import_module(f"cladeweave.study.analyses.{name}")
    result = getattr(module, f"analyse_{name}")(dataset, settings)
    if name == "layers" and dataset.layer is None and dataset.inputs.embeddings.layers:
        dataset.layer = result.best_layer
    elif name == "subspace":
        dataset.linear_map = result.linear_map
    return result


def _create_result(
    dataset: StudyDataset, settings: AnalysisSettings, results: Mapping[AnalysisName, Any]
) -> StudyResult:
    dataset.release_graph()
    windows = dataset.inputs.windows
    return StudyResult(
        ids=dataset.ids,
        unmatched_ids=dataset.unmatched_ids,
        taxa=dataset.taxa,
        embeddings=dataset.embeddings,
        tree_distances=dataset.tree_distances if dataset.has_tree_distances else None,
        genomes=windows if isinstance(windows, GenomeTables) else None,
        settings=settings,
        layers=results.get("layers"),
        geodesic=results.get("geodesic"),
        subspace=results.get("subspace"),
        umap=results.get("umap"),
        composition=results.get("composition"),
    )

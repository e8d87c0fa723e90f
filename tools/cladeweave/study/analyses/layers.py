"""Probes each layer for the taxa of each rank, and selects the best layer."""

import numpy as np

from cladeweave.errors import format_parameter
from cladeweave.runtime.threads import map_in_threads
from cladeweave.study.analyses.results import LayersResult
from cladeweave.study.dataset import StudyDataset
from cladeweave.study.pairs import subsample_species
from cladeweave.study.probes import score_probes
from cladeweave.study.scores import ProbeScore
from cladeweave.study.settings import AnalysisNotPossibleError, AnalysisSettings


def analyse_layers(dataset: StudyDataset, settings: AnalysisSettings) -> LayersResult:
    """Score linear probes on every layer. Each thread holds one layer in memory at a time.

    Raises:
        AnalysisNotPossibleError: There is no taxonomy, or no rank can be probed.
    """
    if not dataset.taxa:
        raise AnalysisNotPossibleError(f"probes need taxa; give {format_parameter('taxonomy')}")
    species = subsample_species(len(dataset.ids), settings.seed)
    taxa = dataset.select_taxa(species)

    def probe_layer(layer: int | None) -> tuple[int | None, list[ProbeScore]]:
        embeddings = dataset.load_layer(layer)
        layer_name = embeddings.provenance.get("layer", "")
        layer_number = int(layer_name) if layer_name.isdigit() else None
        return layer_number, score_probes(embeddings.values[species], taxa)

    layers: list[int | None] = [*dataset.inputs.embeddings.layers] or [None]
    scores_by_layer = dict(map_in_threads(probe_layer, layers, dataset.threads, "Probing layers"))
    if not any(scores_by_layer.values()):
        raise AnalysisNotPossibleError("probes need a rank with two taxa of three species each; give more species")

    def compute_mean_accuracy(layer: int | None) -> float:
        return float(np.mean([score.balanced_accuracy for score in scores_by_layer[layer]]))

    baseline = dataset.kmer_baseline
    return LayersResult(
        best_layer=max(scores_by_layer, key=compute_mean_accuracy),
        scores_by_layer=scores_by_layer,
        baseline_scores=None if baseline is None else score_probes(baseline[species], taxa),
        species_count=len(species),
    )

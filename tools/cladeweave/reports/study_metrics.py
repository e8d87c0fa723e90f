"""Renders a study's result as `metrics.json`. Its keys and their order are part of the commands' contract."""

from cladeweave import __version__
from cladeweave.core.table import Table
from cladeweave.io.study_metrics import StudyMetrics, merge_metrics
from cladeweave.study.analyses.results import (
    ComponentSummary,
    CompositionResult,
    CrossValidationScores,
    DistanceScores,
    GeodesicResult,
    LayersResult,
    SubspaceResult,
)
from cladeweave.study.results import StudyResult
from cladeweave.study.scores import Agreement, SubspaceScores
from cladeweave.study.tables import tabulate_probes, tabulate_residuals

_MAX_LISTED_TAXA = 8
_MAX_LISTED_CODONS = 3
_BETA_DECIMALS = 6


def format_metrics(result: StudyResult) -> StudyMetrics:
    """Return the JSON document that summarises `result`."""
    metrics = _format_inputs(result)
    if result.layers:
        merge_metrics(metrics, _format_layers(result.layers))
    if result.geodesic:
        merge_metrics(metrics, _format_geodesic(result.geodesic, len(result.ids)))
    if result.subspace:
        merge_metrics(metrics, _format_subspace(result.subspace))
    if result.umap:
        metrics["umap"] = {
            "neighbours": result.settings.umap_neighbours,
            "min_distance": result.settings.umap_min_distance,
            "coloured_by": result.umap.coloured_ranks,
        }
    if result.composition:
        metrics["composition"] = _format_composition(result.composition)
    return metrics


def _format_inputs(result: StudyResult) -> StudyMetrics:
    metrics: StudyMetrics = {
        "cladeweave": __version__,
        "species": len(result.ids),
        "embeddings": {**result.embeddings.provenance, "dimensions": result.embeddings.values.shape[1]},
        "left_out": {"no_tip": result.unmatched_ids},
        "permutations": result.settings.permutations,
        "seed": result.settings.seed,
    }
    if result.is_full_study:
        metrics["skipped"] = dict(result.skipped)
    if result.genomes:
        metrics["left_out"] = {
            "too_short": result.genomes.too_short_ids,
            "no_tip": result.unmatched_ids,
            "unreadable": result.genomes.unreadable_ids,
        }
        settings = result.genomes.settings
        metrics["windows"] = {"window": settings.window, "coverage": settings.coverage, "seed": settings.seed}
    return metrics


def _format_rows(table: Table) -> list[StudyMetrics]:
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows]


def _format_layers(result: LayersResult) -> StudyMetrics:
    controls = {}
    if result.baseline_scores is not None:
        controls["kmer"] = {"layers": {"probes": _format_rows(tabulate_probes(result.baseline_scores))}}
    layers = {
        "best": result.best_layer,
        "probed": len(result.scores_by_layer),
        "species": result.species_count,
        "probes": _format_rows(tabulate_probes(result.scores_by_layer[result.best_layer])),
    }
    return {"layers": layers, "controls": controls}


def _format_geodesic(result: GeodesicResult, species_count: int) -> StudyMetrics:
    metrics = _format_distance_scores(result.scores)
    metrics["geodesic"] |= {
        "sensitivity": [{"k": k, "pearson": pearson} for k, pearson in result.pearson_by_k.items()],
        "outliers": _format_rows(tabulate_residuals(result.taxon_residuals[:_MAX_LISTED_TAXA])),
        "graph_k": result.graph.k,
    }
    metrics["pairs"] = {"species": len(result.paired_species), "sampled": len(result.paired_species) < species_count}
    metrics["controls"] = {name: _format_distance_scores(scores) for name, scores in result.controls.items()}
    return metrics


def _format_distance_scores(scores: DistanceScores) -> StudyMetrics:
    return {
        "cosine": _format_agreement(scores.cosine),
        "geodesic": {"k": scores.k, "least_k": scores.min_k, **_format_agreement(scores.geodesic)},
    }


def _format_agreement(agreement: Agreement) -> StudyMetrics:
    return {
        "pearson": agreement.pearson,
        "pearson_interval": agreement.pearson_interval,
        "spearman": agreement.spearman,
        "spearman_interval": agreement.spearman_interval,
        "p_value": agreement.p_value,
        "shuffled_pearson": agreement.shuffled_pearson,
        "shuffled_pearson_95": agreement.shuffled_pearson_95,
    }


def _format_subspace(result: SubspaceResult) -> StudyMetrics:
    runs = [
        {
            "clades": fold.clade_count,
            "species": len(fold.held_out_species),
            "dimensions": fold.dimensions,
            **_format_subspace_scores(fold.scores),
        }
        for fold in result.folds
    ]
    random_fold = result.random_fold
    subspace = {
        "dimensions": result.dimensions,
        **_format_cross_validation(result.scores),
        "variance_explained": result.variance_explained,
        "steps": result.step_count,
        "beta": round(result.linear_map.beta, _BETA_DECIMALS),
        "runs": runs,
        "random_holdout": {"dimensions": random_fold.dimensions, **_format_subspace_scores(random_fold.scores)},
    }
    controls = {name: {"subspace": _format_cross_validation(scores)} for name, scores in result.controls.items()}
    return {"subspace": subspace, "controls": controls}


def _format_subspace_scores(scores: SubspaceScores) -> StudyMetrics:
    return {
        "train_pearson": scores.train_pearson,
        "heldout_pearson": scores.heldout_pearson,
        "mixed_pearson": scores.mixed_pearson,
    }


def _format_cross_validation(scores: CrossValidationScores) -> StudyMetrics:
    return {**_format_subspace_scores(scores), "heldout_interval": scores.heldout_interval, "p_value": scores.p_value}


def _format_composition(result: CompositionResult) -> StudyMetrics:
    return {
        "of": "subspace" if result.is_of_subspace else "embeddings",
        "species": len(result.species),
        "species_with_codons": result.codon_species_count,
        "xgboost_pearson": result.prediction_pearson,
        "xgboost_r2": result.prediction_r2,
        "components": [_format_component(component) for component in result.components],
    }


def _format_component(component: ComponentSummary) -> StudyMetrics:
    ranked_codons = sorted(component.codon_pearsons.items(), key=lambda item: -abs(item[1]))
    return {
        "variance": component.variance_fraction,
        "gc_pearson": component.gc_pearson,
        "codons": dict(ranked_codons[:_MAX_LISTED_CODONS]),
        "xgboost_pearson": component.prediction_pearson,
    }

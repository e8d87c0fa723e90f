"""Learns a linear subspace in which angles follow the tree, and cross-validates it on held-out clades."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, replace
from statistics import median_low

import numpy as np

from cladeweave.arrays import BoolMask, FloatArray, NodeIndices
from cladeweave.errors import format_parameter
from cladeweave.runtime.threads import map_in_threads
from cladeweave.study.agreement import sample_correlations, summarise_correlations
from cladeweave.study.analyses.results import CrossValidationScores, FoldSummary, SubspaceResult
from cladeweave.study.cross_validation import SWEEP_DIMENSIONS, FoldFit, fit_fold
from cladeweave.study.dataset import StudyDataset
from cladeweave.study.holdouts import create_holdout_masks, find_small_clades
from cladeweave.study.map_fit import compute_variance_explained, create_linear_map, fit_basis, fit_map
from cladeweave.study.pairs import condense_matrix, select_submatrix, subsample_species
from cladeweave.study.scores import DECIMALS, SubspaceScores, round_score
from cladeweave.study.settings import AnalysisNotPossibleError, AnalysisSettings

_MIN_SPECIES = 20

type _FoldPlan = tuple[BoolMask, Sequence[int]]
"""A fold's held-out species and candidate dimensions."""


def analyse_subspace(dataset: StudyDataset, settings: AnalysisSettings) -> SubspaceResult:
    """Cross-validate a map for the embeddings and for each control, and then fit one on all species.

    Raises:
        AnalysisNotPossibleError: There is no tree, or there are too few species.
    """
    if not dataset.inputs.tree:
        raise AnalysisNotPossibleError(f"a subspace is tested on held-out clades; give {format_parameter('tree')}")
    vectors = dataset.embeddings.values
    if len(vectors) < _MIN_SPECIES:
        raise AnalysisNotPossibleError(
            f"a subspace needs {_MIN_SPECIES} species, so that some can be withheld; give more"
        )
    seed = settings.seed
    tree_distances = dataset.tree_distances.values
    clade_ids = find_small_clades(dataset.inputs.tree, dataset.get_tip_nodes())
    all_species = np.arange(len(vectors))

    def fit_folds(fold_vectors: FloatArray, plans: Sequence[_FoldPlan], label: str) -> list[FoldFit]:
        def fit_plan(plan: _FoldPlan) -> FoldFit:
            is_held_out, candidate_dimensions = plan
            return fit_fold(fold_vectors, tree_distances, clade_ids, is_held_out, candidate_dimensions, seed)

        return list(map_in_threads(fit_plan, plans, dataset.threads, label))

    candidates = _list_candidate_dimensions(settings.dimensions, vectors.shape[1])
    clade_masks = create_holdout_masks(clade_ids, seed)
    random_mask = create_holdout_masks(all_species, seed)[0]
    plans = [(mask, candidates) for mask in [*clade_masks, random_mask]]
    *folds, random_fold = fit_folds(vectors, plans, "Sweeping")

    # Assigning the vectors to other tips is equivalent to shuffling the tree.
    shuffled_vectors = np.random.default_rng([seed, 1]).permutation(vectors)
    control_plans = [(mask, [fold.dimensions]) for mask, fold in zip(clade_masks, folds, strict=True)]
    controls = {}
    for name, control_vectors in (dataset.controls | {"shuffled_tree": shuffled_vectors}).items():
        control_folds = fit_folds(control_vectors, control_plans, "Fitting controls")
        controls[name] = _score_folds(control_folds, dataset, settings)

    dimensions = median_low(fold.dimensions for fold in folds)
    step_count = median_low(fold.step_count for fold in folds)
    basis = fit_basis(vectors, all_species)
    basis_map = fit_map(basis, all_species, tree_distances, dimensions=dimensions, step_count=step_count, seed=seed)
    paired_species = subsample_species(len(vectors), seed)
    linear_map = create_linear_map(basis, basis_map, paired_species, tree_distances)
    return SubspaceResult(
        # Rounding depends on memory layout, so the weights get the layout that they have when read from a file.
        linear_map=replace(
            linear_map, weights=np.ascontiguousarray(linear_map.weights), provenance=dataset.embeddings.provenance
        ),
        coordinates=linear_map.project(vectors),
        dimensions=dimensions,
        step_count=step_count,
        variance_explained=round_score(compute_variance_explained(linear_map, vectors[paired_species])),
        scores=_score_folds(folds, dataset, settings),
        controls=controls,
        folds=[_summarise_fold(fold, clade_ids) for fold in folds],
        random_fold=_summarise_fold(random_fold, clade_ids),
        sweep={candidate: _average_scores([fold.sweep[candidate] for fold in folds]) for candidate in folds[0].sweep},
        heldout_tree_distances=np.concatenate([condense_matrix(_select_targets(fold, dataset)) for fold in folds]),
        heldout_predictions=np.concatenate([condense_matrix(fold.predicted_distances) for fold in folds]),
    )


def _list_candidate_dimensions(requested_dimensions: int | None, feature_count: int) -> list[int]:
    if requested_dimensions:
        return [requested_dimensions]
    return [dimensions for dimensions in SWEEP_DIMENSIONS if dimensions <= max(SWEEP_DIMENSIONS[0], feature_count)]


def _select_targets(fold: FoldFit, dataset: StudyDataset) -> FloatArray:
    return select_submatrix(dataset.tree_distances.values, fold.scored_species)


def _average_scores(scores: Sequence[SubspaceScores]) -> SubspaceScores:
    means = np.mean([astuple(fold_scores) for fold_scores in scores], 0)
    return SubspaceScores(*means.round(DECIMALS).tolist())


def _score_folds(folds: Sequence[FoldFit], dataset: StudyDataset, settings: AnalysisSettings) -> CrossValidationScores:
    samples = []
    for index, fold in enumerate(folds):
        targets = _select_targets(fold, dataset)
        fold_seed = settings.seed + index
        samples.append(
            sample_correlations(fold.predicted_distances, targets, settings.permutations, fold_seed, dataset.threads)
        )
    agreement = summarise_correlations(samples)
    mean_scores = _average_scores([fold.scores for fold in folds])
    return CrossValidationScores(
        **asdict(mean_scores), heldout_interval=agreement.pearson_interval, p_value=agreement.p_value
    )


def _summarise_fold(fold: FoldFit, clade_ids: NodeIndices) -> FoldSummary:
    return FoldSummary(
        held_out_species=fold.held_out_species,
        clade_count=len(np.unique(clade_ids[fold.held_out_species])),
        dimensions=fold.dimensions,
        scores=fold.scores,
    )

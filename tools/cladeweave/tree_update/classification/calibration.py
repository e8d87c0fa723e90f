"""Learns from the reference itself how far a match can be trusted.

The probabilities hold for the mix of queries in `trials`: about half of a known genus, and half of a novel one.
"""

import numpy as np

from cladeweave.arrays import BoolMask, FloatArray, TaxonIds
from cladeweave.core.reference import Calibration, Marker
from cladeweave.core.reference_checks import RankAccuracy
from cladeweave.core.taxonomy import TaxonTable
from cladeweave.kernels.evidence import Feature
from cladeweave.tree_update.classification.evidence import compute_confidences, get_marker_taxon_ids
from cladeweave.tree_update.classification.logistic import fit_logistic_regression
from cladeweave.tree_update.classification.trials import Trials, run_trials

DEFAULT_MIN_CONFIDENCE = 0.5
_RANKS_BELOW_GENUS = {"subgenus", "section", "species", "subspecies", "variety", "strain"}
_FOLD_COUNT = 5
_MIN_NOVEL_TAXON_COUNT = 5  # the trials of one taxon are correlated, so the taxa are the sample size
_PRIOR_PRECISION = 2.0
_INTERCEPT_PRIOR_PRECISION = 0.1

# The prior means of the confidence weights. They decide the calls if a reference is too small to learn from.
_PRIOR_WEIGHTS = {
    Feature.INTERCEPT: -3.0,
    Feature.QUERY_TO_NEAREST: -1.2,
    Feature.QUERY_TO_NON_MEMBER: 0.6,
    Feature.QUERY_TO_CLOSE_MEMBER: -0.2,
    Feature.QUERY_TO_MEDIAN_MEMBER: -0.1,
    Feature.QUERY_TO_FAR_MEMBER: -0.1,
    Feature.NEAREST_TO_CLOSE_MEMBER: 0.2,
    Feature.NEAREST_TO_MEDIAN_MEMBER: 0.1,
    Feature.NEAREST_TO_FAR_MEMBER: 0.2,
    Feature.NEAREST_TO_NON_MEMBER: 0.0,
    Feature.LOG_TAXON_SIZE: 0.3,
    Feature.IS_SINGLETON: 0.0,
    Feature.VOTE_FRACTION: 0.5,
    Feature.LOG_MARGIN: 1.0,
    Feature.LOG_OVERLAP: -0.2,
    Feature.IS_EXACT_MATCH: 1.0,
}


def find_genus_rank(ranks: list[str]) -> int:
    """Return the index of the rank that acts as the genus: the lowest that is not known to be below the genus."""
    return max((index for index, rank in enumerate(ranks) if rank not in _RANKS_BELOW_GENUS), default=0)


def calibrate_marker(
    marker: Marker, taxa: TaxonTable, seed: int, threads: int
) -> tuple[Calibration, list[RankAccuracy]]:
    """Fit the weights that turn a marker's evidence into confidence and novelty.

    Args:
        marker: The marker.
        taxa: The lineages of the reference's tips.
        seed: The seed from which the trials are drawn.
        threads: The number of threads. The result does not depend on it.

    Returns:
        The calibration, and its cross-validated accuracy at each rank.
    """
    taxon_ids = get_marker_taxon_ids(marker, taxa)
    trials = run_trials(marker, taxon_ids, find_genus_rank(taxa.ranks), np.random.default_rng(seed), threads)
    is_correct = trials.evidence.taxon_ids == trials.true_taxon_ids
    all_trials = np.ones(len(trials.sequence_indices), bool)
    prior_mean = np.array([_PRIOR_WEIGHTS[feature] for feature in Feature])
    calibration = Calibration(
        confidence_weights=_fit_weights(trials, is_correct, all_trials, prior_mean),
        novelty_weights=_fit_weights(trials, trials.is_novel, all_trials, -prior_mean),
    )
    return calibration, _cross_validate(trials, is_correct, prior_mean, taxa.ranks, taxon_ids)


def _fit_weights(trials: Trials, outcomes: BoolMask, is_training: BoolMask, prior_mean: FloatArray) -> FloatArray:
    """Return `[rank, feature]` weights: at each rank, a logistic regression of the `[trial, rank]` `outcomes`."""
    prior_precision = np.full(len(prior_mean), _PRIOR_PRECISION)
    prior_precision[Feature.INTERCEPT] = _INTERCEPT_PRIOR_PRECISION
    evidence = trials.evidence
    weights = []
    for rank in range(outcomes.shape[1]):
        is_used = is_training & (evidence.taxon_ids[:, rank] >= 0) & (trials.true_taxon_ids[:, rank] >= 0)
        features = evidence.features[is_used, rank]
        weights.append(fit_logistic_regression(features, outcomes[is_used, rank], prior_mean, prior_precision))
    return np.array(weights)


def _cross_validate(
    trials: Trials, is_correct: BoolMask, prior_mean: FloatArray, ranks: list[str], taxon_ids: TaxonIds
) -> list[RankAccuracy]:
    is_assigned = np.zeros(is_correct.shape, bool)
    for fold in range(_FOLD_COUNT):
        is_held_out = trials.sequence_indices % _FOLD_COUNT == fold
        weights = _fit_weights(trials, is_correct, ~is_held_out, prior_mean)
        is_confident = compute_confidences(weights, trials.evidence) >= DEFAULT_MIN_CONFIDENCE
        is_assigned[is_held_out] = (is_confident & (trials.evidence.taxon_ids >= 0))[is_held_out]

    is_assigned_correctly = is_assigned & is_correct
    accuracies = []
    for rank_index, rank in enumerate(ranks):
        taxon_count = len(np.setdiff1d(taxon_ids[rank_index], [-1]))
        true_taxon_ids = trials.true_taxon_ids[:, rank_index]
        is_scored = trials.is_full_length_holdout & (true_taxon_ids >= 0)
        is_novel = trials.is_novel[:, rank_index]
        # A trial can over-call only if the reference retains a sequence of another taxon of this rank.
        is_novel_trial = is_scored & is_novel & (trials.evidence.nearest_indices >= 0) & (taxon_count > 1)
        novel_taxon_count = len(np.unique(true_taxon_ids[is_novel_trial]))
        known_outcomes = is_assigned_correctly[is_scored & ~is_novel, rank_index]
        novel_outcomes = is_assigned[is_novel_trial, rank_index]
        has_overcall_estimate = novel_taxon_count >= _MIN_NOVEL_TAXON_COUNT or novel_outcomes.any()
        accuracy = RankAccuracy(
            rank=rank,
            known_trial_count=len(known_outcomes),
            recall=_compute_fraction(known_outcomes),
            novel_trial_count=len(novel_outcomes),
            overcall_rate=_compute_fraction(novel_outcomes) if has_overcall_estimate else None,
            taxon_count=taxon_count,
            novel_taxon_count=novel_taxon_count,
            note=_describe_limitations(taxon_count, novel_taxon_count, len(known_outcomes)),
        )
        accuracies.append(accuracy)
    return accuracies


def _describe_limitations(taxon_count: int, novel_taxon_count: int, known_trial_count: int) -> str:
    """Return what the trials could not test at one rank, or ""."""
    if taxon_count == 0:
        return "not tested: no sequence has a taxon at this rank"
    limitations = []
    if known_trial_count == 0:
        limitations.append("known taxa not tested: no held-out sequence had another of its taxon")
    if taxon_count == 1:
        limitations.append("over-calling not tested: the rank has only 1 taxon")
    elif novel_taxon_count < _MIN_NOVEL_TAXON_COUNT:
        limitations.append(
            f"over-calling not reliably tested: {novel_taxon_count} of {taxon_count:,} taxa held out, "
            f"and at least {_MIN_NOVEL_TAXON_COUNT} are needed"
        )
    return "; ".join(limitations)


def _compute_fraction(outcomes: BoolMask) -> float | None:
    return round(float(outcomes.mean()), 4) if len(outcomes) else None

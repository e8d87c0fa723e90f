"""Trains every available method on subsets of a reference, and scores it on held-out taxa and sequences."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from cladeweave.arrays import Indices
from cladeweave.core.reference import Reference
from cladeweave.phylotune.classifier.settings import TrainingSettings, select_probed_ranks
from cladeweave.phylotune.evaluation.baselines import BASELINES, Baseline
from cladeweave.phylotune.evaluation.datasets import (
    LabelledSequences,
    collect_sequences,
    match_queries,
    restrict_reference,
    split_tips,
    truncate_ranks,
)
from cladeweave.phylotune.evaluation.predictions import EvaluationRound, convert_calls
from cladeweave.phylotune.evaluation.results import EvaluationResult
from cladeweave.phylotune.evaluation.tables import score_rounds
from cladeweave.tree_update.classification.calibration import DEFAULT_MIN_CONFIDENCE
from cladeweave.tree_update.classification.kmer_classifier import KmerClassifier
from cladeweave.tree_update.classification.protocol import Classifier

if TYPE_CHECKING:
    from cladeweave.encoders.bert.model import Bert

logger = logging.getLogger(__name__)

MIN_TRAINING_SIZE = 6
_DEFAULT_TRAINING_FRACTIONS = (0.1, 0.3)
_SPLIT_RANDOM_STREAM = 1  # so that the split is independent of the one that training draws from the same seed


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings:
    """What `run_evaluation` compares.

    Attributes:
        training: How the neural classifiers are trained. Its `lowest_rank` and `seed` apply to every method.
        training_sizes: Numbers of samples to train on, in addition to all training samples. If it is empty, they are a
            tenth and three tenths of all.
        baselines: Whether MMseqs2, BLAST and Kraken2 are scored too, where they are installed.
    """

    training: TrainingSettings
    training_sizes: Sequence[int] = ()
    baselines: bool = True


def run_evaluation(
    reference: Reference, bert: Bert | None, settings: EvaluationSettings, threads: int
) -> EvaluationResult:
    """Hold out taxa and sequences of `reference`, and score each method on them at each training size.

    Args:
        reference: A reference with a taxonomy.
        bert: A pretrained encoder to train, or None to score only the k-mer classifier and the baselines.
        settings: The methods and training sizes.
        threads: The number of threads.

    Raises:
        InputError: The reference has no taxonomy, too few labelled samples, or no rank `lowest_rank`.
    """
    lowest_rank_index = select_probed_ranks(reference, settings.training.lowest_rank)[-1]
    reference = truncate_ranks(reference, lowest_rank_index + 1)
    training = replace(settings.training, lowest_rank=reference.ranks[-1])
    baselines, missing_baselines = _find_baselines(BASELINES if settings.baselines else ())
    training_tips, is_held_out = split_tips(reference, np.random.default_rng([training.seed, _SPLIT_RANDOM_STREAM]))
    queries = collect_sequences(reference, is_held_out)
    rounds = []
    for size in _select_training_sizes(settings.training_sizes, len(training_tips)):
        logger.info(f"Training on {size:,} samples.")
        rounds.append(_run_round(reference, training_tips[:size], queries, bert, baselines, training, threads))
    return score_rounds(reference, queries, rounds, missing_baselines)


def _find_baselines(requested_baselines: Sequence[Baseline]) -> tuple[list[Baseline], list[str]]:
    """Return the installed baselines, and the names of the others."""
    installed_baselines = []
    missing_names = []
    for baseline in requested_baselines:
        if baseline.is_installed():
            installed_baselines.append(baseline)
        else:
            missing_names.append(baseline.name)
            logger.warning(
                f"{baseline.name} is not installed, so it is skipped; "
                f"install it with `apt install {baseline.debian_package}`."
            )
    return installed_baselines, missing_names


def _select_training_sizes(requested_sizes: Sequence[int], full_size: int) -> list[int]:
    sizes = requested_sizes or [round(fraction * full_size) for fraction in _DEFAULT_TRAINING_FRACTIONS]
    reduced_sizes = {size for size in sizes if MIN_TRAINING_SIZE <= size < full_size}
    return [*sorted(reduced_sizes), full_size]


def _run_round(
    reference: Reference,
    training_tips: Indices,
    queries: LabelledSequences,
    bert: Bert | None,
    baselines: Sequence[Baseline],
    training: TrainingSettings,
    threads: int,
) -> EvaluationRound:
    is_training_tip = np.isin(np.arange(len(reference.tip_names)), training_tips)
    training_reference = restrict_reference(reference, is_training_tip, training.seed, threads)
    training_set = collect_sequences(reference, is_training_tip)
    samples = match_queries(training_reference, queries, threads)
    predictions = {}
    for method, classifier in _train_classifiers(training_reference, bert, training).items():
        calls = classifier.classify(training_reference, samples, DEFAULT_MIN_CONFIDENCE, threads)
        predictions[method] = convert_calls(calls, training_reference.require_taxa())
    for baseline in baselines:
        predictions[baseline.name] = baseline.predict_taxa(training_set, queries.sequences, threads)
    is_known = (queries.taxon_ids >= 0) & np.isin(queries.taxon_ids, training_set.taxon_ids)
    return EvaluationRound(len(training_tips), is_known, predictions)


def _train_classifiers(reference: Reference, bert: Bert | None, settings: TrainingSettings) -> dict[str, Classifier]:
    classifiers: dict[str, Classifier] = {}
    if bert:
        from cladeweave.phylotune.classifier.training import train_neural_classifier

        if settings.epochs:
            classifiers["Two steps"] = train_neural_classifier(reference, bert, settings)
        classifiers["Frozen encoder"] = train_neural_classifier(reference, bert, replace(settings, epochs=0))
    classifiers["K-mer classifier"] = KmerClassifier()
    return classifiers

"""PhyloTune's training: probes on a frozen encoder, then fine-tuning, then calibration of the novelty thresholds."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cladeweave.arrays import FloatArray, Indices
from cladeweave.core.reference import Reference
from cladeweave.encoders.bert.model import Bert
from cladeweave.phylotune.classifier.examples import TrainingExamples, collect_examples
from cladeweave.phylotune.classifier.holdouts import compute_unit_scores
from cladeweave.phylotune.classifier.model import NeuralClassifier
from cladeweave.phylotune.classifier.novelty import ProbePredictions, calibrate_thresholds
from cladeweave.phylotune.classifier.probes import Probes, fit_svm
from cladeweave.phylotune.classifier.report import TrainingReport
from cladeweave.phylotune.classifier.settings import TrainingSettings, select_probed_ranks
from cladeweave.phylotune.classifier.stages import encode_features, fine_tune_encoder, fit_probes, refit_probes
from cladeweave.tree_update.classification.calibration import DEFAULT_MIN_CONFIDENCE

_MAX_SVM_SEQUENCE_COUNT = 90
_SVM_SPLIT_COUNT = 20
_REPORT_DECIMALS = 4


class _ValidationFold(NamedTuple):
    """Probes, and the indices of the examples that they were not trained on."""

    probes: Probes
    held_out: Indices


def train_neural_classifier(
    reference: Reference, bert: Bert, settings: TrainingSettings, checkpoint_directory: Path | None = None
) -> NeuralClassifier:
    """Train a classifier for the taxa of `reference`.

    Args:
        reference: A reference with a taxonomy.
        bert: The pretrained encoder. It is not changed.
        settings: The ranks to learn and the length of the training.
        checkpoint_directory: Where each fine-tuning epoch is saved, so that a killed run can resume.

    Returns:
        The classifier, with its `training_report`.

    Raises:
        InputError: The reference has no taxonomy, too few labelled sequences, or no rank `settings.lowest_rank`.
    """
    taxa = reference.require_taxa()
    rank_indices = select_probed_ranks(reference, settings.lowest_rank)
    examples = collect_examples(reference, rank_indices)
    taxon_ids = examples.taxon_ids
    rng = np.random.default_rng(settings.seed)
    features = encode_features(bert, examples.sequences)

    histories = {}
    folds = []
    if _should_use_svm(examples):
        method = "svm"
        for _ in range(_SVM_SPLIT_COUNT):
            split = examples.draw_split(rng)
            fold_probes = fit_svm(features[split.training], taxon_ids[split.training])
            folds.append(_ValidationFold(fold_probes, split.held_out))
        probes = fit_svm(features, taxon_ids)
    else:
        method = "two steps" if settings.epochs else "frozen"
        split = examples.draw_split(rng)
        fold_probes, probe_history = fit_probes(features, taxon_ids, split, settings)
        histories["probes"] = probe_history
        if settings.epochs:
            bert, tuning_history = fine_tune_encoder(bert, fold_probes, examples, split, settings, checkpoint_directory)
            histories["everything"] = tuning_history
            features = encode_features(bert, examples.sequences)
            fold_probes, probe_history = fit_probes(features, taxon_ids, split, settings)
            histories["probes again"] = probe_history
        folds.append(_ValidationFold(fold_probes, split.held_out))
        probes = refit_probes(features, taxon_ids, probe_history, settings.seed)

    thresholds, unit_score = _calibrate_on_folds(folds, features.cpu().numpy(), examples)
    report = TrainingReport(
        method=method,
        sequence_count=len(features),
        thresholds={
            taxa.ranks[rank_index]: round(float(threshold), _REPORT_DECIMALS)
            for rank_index, threshold in zip(rank_indices, thresholds, strict=True)
        },
        histories=histories,
        calibration_score=None if np.isnan(unit_score) else round(unit_score, _REPORT_DECIMALS),
    )
    return NeuralClassifier(
        bert=bert,
        probes=probes,
        rank_indices=rank_indices,
        thresholds=thresholds,
        taxon_names=taxa.names,
        training_report=report,
    )


def _should_use_svm(examples: TrainingExamples) -> bool:
    """Return whether the training set is small, and has at most one rank with several taxa."""
    taxon_counts = [len(np.unique(rank_taxon_ids[rank_taxon_ids >= 0])) for rank_taxon_ids in examples.taxon_ids.T]
    multiclass_rank_count = sum(count > 1 for count in taxon_counts)
    return len(examples.sequences) <= _MAX_SVM_SEQUENCE_COUNT and multiclass_rank_count <= 1


def _calibrate_on_folds(
    folds: Sequence[_ValidationFold], features: FloatArray, examples: TrainingExamples
) -> tuple[FloatArray, float]:
    """Return the novelty thresholds [rank], and their unit score on the held-out examples of all folds."""
    fold_predictions = []
    fold_taxa = []
    fold_known_masks = []
    for probes, held_out in folds:
        log_probabilities = probes.compute_log_probabilities(features[held_out])
        fold_predictions.append(
            ProbePredictions.from_log_probabilities(log_probabilities, probes.classes, examples.taxon_lineages)
        )
        fold_taxa.append(examples.taxon_ids[held_out])
        fold_known_masks.append(probes.encode_targets(examples.taxon_ids[held_out]).cpu().numpy() >= 0)
    predictions = ProbePredictions.concatenate(fold_predictions)
    true_taxa = np.concatenate(fold_taxa)
    is_known = np.concatenate(fold_known_masks)
    thresholds = calibrate_thresholds(predictions, true_taxa, is_known, DEFAULT_MIN_CONFIDENCE)
    called_taxa = predictions.call_taxa(thresholds, DEFAULT_MIN_CONFIDENCE)
    return thresholds, compute_unit_scores(called_taxa, true_taxa, is_known).unit_score

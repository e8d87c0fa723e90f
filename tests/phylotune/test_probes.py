import numpy as np
import pytest
import torch

from cladeweave.phylotune.classifier.holdouts import UnitScores, compute_unit_scores
from cladeweave.phylotune.classifier.novelty import ProbePredictions, calibrate_thresholds, compute_taxon_lineages
from cladeweave.phylotune.classifier.probes import Probes, compute_class_weights
from cladeweave.phylotune.classifier.trainer import ParameterGroup, Trainer


def fit_single_weight(validation_losses, max_epochs=20, checkpoint_path=None):
    """Train one weight against scripted validation losses.

    Returns:
        The history, the final weight, and the weight at each validation.
    """
    weight = torch.zeros(1, requires_grad=True)
    validated_weights = []

    def compute_validation_loss():
        validated_weights.append(weight.item())
        return next(validation_losses)

    trainer = Trainer([ParameterGroup([weight], 0.1)], lambda _epoch: [weight.sum()])
    history = trainer.fit(
        compute_validation_loss, max_epochs=max_epochs, plateau_epochs=2, checkpoint_path=checkpoint_path
    )
    return history, weight.item(), validated_weights


def test_plateau_reduces_learning_rate_and_best_epoch_is_restored():
    history, final_weight, validated_weights = fit_single_weight(iter([5, 4, 3, *[3.5] * 20]))
    assert history.learning_rate_factors == pytest.approx([1, 1, 1, 1, 0.3, 0.3, 0.09, 0.09])
    assert -np.diff(validated_weights) == pytest.approx(0.1 * np.array(history.learning_rate_factors), rel=0.01)
    assert final_weight == validated_weights[2]
    assert final_weight != validated_weights[-1]


def test_any_improvement_ends_plateau_but_tie_does_not():
    history, _, _ = fit_single_weight(iter([5, 6, 5 - 1e-9, 6, 5 - 1e-9, 6]), max_epochs=5)
    assert history.learning_rate_factors == [1, 1, 1, 1, 0.3]


@pytest.mark.parametrize("finished_epoch_count", range(1, 9))
def test_resumed_schedule_equals_uninterrupted_schedule(finished_epoch_count, tmp_path):
    losses = [5, 4, 4.5, 4.5, 4.5, 3, *[3.5] * 20]
    expected = fit_single_weight(iter(losses))[:2]
    remaining_losses = iter(losses)
    fit_single_weight(remaining_losses, finished_epoch_count, tmp_path / "checkpoint")
    actual = fit_single_weight(remaining_losses, checkpoint_path=tmp_path / "checkpoint")[:2]
    assert actual == expected


def test_loss_matches_paper(rng):
    taxon_ids = np.array([[0, 2], [0, 2], [0, 3], [1, 4], [1, -1]])
    features = torch.from_numpy(rng.normal(size=(5, 3))).float()
    probes = Probes.create_untrained(features, taxon_ids)
    assert [tuple(weight.shape) for weight in probes.weights] == [(2, 3), (3, 5)]
    targets = probes.encode_targets(taxon_ids)
    class_weights = compute_class_weights(targets)
    assert torch.cat(class_weights).tolist() == pytest.approx([5 / 6, 5 / 4, 4 / 6, 4 / 3, 4 / 3])
    # The weights of a rank's N sequences sum to N, and an untrained probe with C classes has the loss ln C.
    expected_loss = np.log(2) + 4 / 5 * np.log(3)
    assert probes.compute_loss(features, targets, class_weights).item() == pytest.approx(expected_loss)


def test_novel_or_inconsistent_rank_ends_call():
    lineages = compute_taxon_lineages(np.array([[0, 2], [1, 3]]), 4)
    family_log_probabilities = np.log([[0.99, 0.01], [0.6, 0.4], [0.99, 0.01], [0.99, 0.01]])
    genus_log_probabilities = np.array([[0, -1000], [0, -1000], [-1000, 0], np.log([0.6, 0.4])])
    predictions = ProbePredictions.from_log_probabilities(
        [family_log_probabilities, genus_log_probabilities], [np.array([0, 1]), np.array([2, 3])], lineages
    )
    assert predictions.novelty[:2, 0] == pytest.approx([0.0808, 0.971], abs=1e-3)
    called_taxa = predictions.call_taxa(np.array([0.5, 0.5]), 0.5)
    assert called_taxa.tolist() == [[0, 2], [-1, -1], [0, -1], [0, -1]]

    true_taxa = np.array([[0, 2], [7, 8], [0, 2], [0, 9]])
    is_known = true_taxa < 4
    expected_scores = UnitScores(unit_score=0.75, known_exact=0.5, novel_exact=1, over_called=0)
    assert compute_unit_scores(called_taxa, true_taxa, is_known) == expected_scores
    thresholds = calibrate_thresholds(predictions, true_taxa, is_known, 0.5)
    assert predictions.call_taxa(thresholds, 0.5).tolist() == called_taxa.tolist()

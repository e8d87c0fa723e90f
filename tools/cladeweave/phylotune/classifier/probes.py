"""Hierarchical linear probes: one per rank, each reading the encoder's features and the outputs of all higher ranks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, linear

from cladeweave.arrays import FloatArray, TaxonIds

# These are added to each feature's standard deviation, so that a nearly constant feature is not amplified.
_RELATIVE_STD_OFFSET = 0.01
_ABSOLUTE_STD_OFFSET = 1e-12
_SVM_PENALTY = 10
_SVM_LOGIT_SCALE = 3.0  # margins of +1 and -1 then give a probability near 1


@dataclass(frozen=True)
class Probes:
    """The probes' parameters. Each list has one element per rank, from highest to lowest.

    Attributes:
        classes: The taxon id of each output, in ascending order.
        feature_mean: [feature]. With `feature_std`, it standardises the encoder's features.
        feature_std: [feature].
        weights: [class, input]. The inputs are the features, followed by the probabilities of all higher ranks.
        biases: [class].
    """

    classes: list[TaxonIds]
    feature_mean: Tensor
    feature_std: Tensor
    weights: list[Tensor]
    biases: list[Tensor]

    @classmethod
    def create_untrained(cls, features: Tensor, taxon_ids: TaxonIds) -> Self:
        """Return probes with zero weights for `features` [sequence, feature] and `taxon_ids` [sequence, rank]."""
        classes = [np.unique(rank_taxon_ids[rank_taxon_ids >= 0]) for rank_taxon_ids in taxon_ids.T]
        weights = []
        biases = []
        input_count = features.shape[1]
        for rank_classes in classes:
            weights.append(features.new_zeros(len(rank_classes), input_count).requires_grad_())
            biases.append(features.new_zeros(len(rank_classes)).requires_grad_())
            input_count += len(rank_classes)
        std = features.std(0, correction=0)
        return cls(
            classes=classes,
            feature_mean=features.mean(0),
            feature_std=std + _RELATIVE_STD_OFFSET * std.mean() + _ABSOLUTE_STD_OFFSET,
            weights=weights,
            biases=biases,
        )

    @property
    def parameters(self) -> list[Tensor]:
        """The tensors that training changes."""
        return [*self.weights, *self.biases]

    def standardise_features(self, features: Tensor) -> Tensor:
        """Return `features` [sequence, feature], centred and scaled as in the training set."""
        return (features - self.feature_mean) / self.feature_std

    def compute_logits(self, features: Tensor) -> list[Tensor]:
        """Return each rank's logits [sequence, class] for `features` [sequence, feature]."""
        inputs = self.standardise_features(features)
        logits_by_rank = []
        for weight, bias in zip(self.weights, self.biases, strict=True):
            logits = linear(inputs, weight, bias)
            logits_by_rank.append(logits)
            inputs = torch.cat([inputs, logits.softmax(1)], 1)
        return logits_by_rank

    def compute_log_probabilities(self, features: FloatArray) -> list[FloatArray]:
        """Return each rank's log probabilities [sequence, class] for `features` [sequence, feature]."""
        with torch.no_grad():
            logits_by_rank = self.compute_logits(torch.from_numpy(features).to(self.feature_mean.device))
            return [logits.log_softmax(1).cpu().numpy() for logits in logits_by_rank]

    def encode_targets(self, taxon_ids: TaxonIds) -> Tensor:
        """Return the class index [sequence, rank] of each taxon, or -1 where it is missing or has no class."""
        targets_by_rank = [
            np.where(np.isin(rank_taxon_ids, classes), np.searchsorted(classes, rank_taxon_ids), -1)
            for classes, rank_taxon_ids in zip(self.classes, taxon_ids.T, strict=True)
        ]
        return torch.from_numpy(np.stack(targets_by_rank, 1)).to(self.feature_mean.device)

    def compute_loss(self, features: Tensor, targets: Tensor, class_weights: Sequence[Tensor] | None = None) -> Tensor:
        """Return the cross-entropy, summed over ranks and averaged over sequences.

        Args:
            features: [sequence, feature].
            targets: [sequence, rank], from `encode_targets`.
            class_weights: Each rank's weights [class], or None for equal weights.
        """
        losses = []
        for rank_index, logits in enumerate(self.compute_logits(features)):
            weights = class_weights[rank_index] if class_weights else None
            losses.append(cross_entropy(logits, targets[:, rank_index], weights, ignore_index=-1, reduction="sum"))
        return torch.stack(losses).sum() / len(targets)


def compute_class_weights(targets: Tensor) -> list[Tensor]:
    """Return each rank's class weights, with which every taxon contributes equally to the loss.

    A taxon of n sequences, among N sequences and C taxa, has the weight N / (C n).

    Args:
        targets: [sequence, rank], from `Probes.encode_targets`.
    """
    class_sizes = [torch.bincount(rank_targets[rank_targets >= 0]) for rank_targets in targets.T]
    return [sizes.sum() / (len(sizes) * sizes) for sizes in class_sizes]


def fit_svm(features: Tensor, taxon_ids: TaxonIds) -> Probes:
    """Fit one linear support-vector machine per rank, and return them as probes that ignore the higher ranks.

    Args:
        features: [sequence, feature].
        taxon_ids: [sequence, rank].
    """
    from sklearn.svm import LinearSVC  # slow to import, and only the smallest training sets need it

    probes = Probes.create_untrained(features, taxon_ids)
    feature_count = features.shape[1]
    norm = feature_count**0.5
    scaled_features = probes.standardise_features(features).cpu().numpy() / norm
    for rank_taxon_ids, weight, bias in zip(taxon_ids.T, probes.weights, probes.biases, strict=True):
        class_count = len(weight)
        if class_count < 2:
            continue
        has_taxon = rank_taxon_ids >= 0
        svm = LinearSVC(C=_SVM_PENALTY, class_weight="balanced", dual=False)
        svm.fit(scaled_features[has_taxon], rank_taxon_ids[has_taxon])
        coefficients = np.column_stack([svm.coef_ / norm, svm.intercept_]) * _SVM_LOGIT_SCALE
        if class_count == 2:  # a binary SVM has a single row, for the second class
            coefficients = np.vstack([-coefficients, coefficients])
        with torch.no_grad():
            weight[:, :feature_count] = torch.from_numpy(coefficients[:, :-1])
            bias[:] = torch.from_numpy(coefficients[:, -1])
    return probes

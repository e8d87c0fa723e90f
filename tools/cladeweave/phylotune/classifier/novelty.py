"""Turns a trained model's probabilities into assigned taxa, and calibrates the novelty thresholds that do so."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from cladeweave.arrays import BoolMask, FloatArray, TaxonIds
from cladeweave.phylotune.classifier.holdouts import compute_unit_scores

_CANDIDATE_THRESHOLDS = np.concatenate([np.geomspace(1e-4, 0.05, 16, endpoint=False), np.linspace(0.05, 1, 39)])
_CALIBRATION_PASS_COUNT = 2
_SCORE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class ProbePredictions:
    """The most probable taxon of each query at each rank. Every array is [query, rank].

    Attributes:
        best_taxa: The most probable taxon.
        confidence: Its probability.
        novelty: The entropy of the probabilities, normalised to lie from 0 to 1. It is 0 at a rank with one taxon.
        is_consistent: Whether the taxon lies within the best taxa of the higher ranks.
    """

    best_taxa: TaxonIds
    confidence: FloatArray
    novelty: FloatArray
    is_consistent: BoolMask

    @classmethod
    def from_log_probabilities(
        cls, log_probabilities: Sequence[FloatArray], classes: Sequence[TaxonIds], taxon_lineages: TaxonIds
    ) -> Self:
        """Summarise the probes' outputs.

        Args:
            log_probabilities: For each rank, an array [query, class].
            classes: For each rank, the taxon of each class.
            taxon_lineages: [taxon, rank], as `compute_taxon_lineages` returns it.
        """
        taxa_by_rank = []
        confidences = []
        entropies = []
        for values, rank_classes in zip(log_probabilities, classes, strict=True):
            taxa_by_rank.append(rank_classes[values.argmax(1)])
            confidences.append(np.exp(values.max(1)))
            max_entropy = np.log(max(2, values.shape[1]))
            entropies.append(-(np.exp(values) * values).sum(1) / max_entropy)
        best_taxa = np.stack(taxa_by_rank, 1)
        ancestors = taxon_lineages[best_taxa][..., : best_taxa.shape[1]]
        return cls(
            best_taxa=best_taxa,
            confidence=np.stack(confidences, 1),
            novelty=np.stack(entropies, 1).clip(0, 1) + 0.0,  # the addition turns -0.0 into 0.0
            is_consistent=((ancestors < 0) | (ancestors == best_taxa[:, None])).all(2),
        )

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        """Return the predictions for the queries of all `batches`, in order."""
        return cls(
            best_taxa=np.concatenate([batch.best_taxa for batch in batches]),
            confidence=np.concatenate([batch.confidence for batch in batches]),
            novelty=np.concatenate([batch.novelty for batch in batches]),
            is_consistent=np.concatenate([batch.is_consistent for batch in batches]),
        )

    def call_taxa(self, thresholds: FloatArray, min_confidence: float) -> TaxonIds:
        """Return the assigned taxa [query, rank], with -1 at the first untrusted rank and at all ranks below it.

        Args:
            thresholds: [rank]. The maximum novelty of a trusted taxon.
            min_confidence: The minimum probability of a trusted taxon.
        """
        is_trusted = (self.novelty <= thresholds) & self.is_consistent & (self.confidence >= min_confidence)
        return np.where(np.logical_and.accumulate(is_trusted, 1), self.best_taxa, -1)


def compute_taxon_lineages(taxon_ids: TaxonIds, taxon_count: int) -> TaxonIds:
    """Return an array [taxon, rank] with each taxon's own id and those of its ancestors, and -1 elsewhere.

    Args:
        taxon_ids: [tip, rank].
        taxon_count: The number of taxa over all ranks.
    """
    lineages = np.full((taxon_count, taxon_ids.shape[1]), -1)
    for rank_index, rank_taxon_ids in enumerate(taxon_ids.T):
        has_taxon = rank_taxon_ids >= 0
        np.maximum.at(lineages[:, : rank_index + 1], rank_taxon_ids[has_taxon], taxon_ids[has_taxon, : rank_index + 1])
    return lineages


def calibrate_thresholds(
    predictions: ProbePredictions, true_taxa: TaxonIds, is_known: BoolMask, min_confidence: float
) -> FloatArray:
    """Return the novelty threshold of each rank, by coordinate ascent on the unit score.

    Of several equally good thresholds, the median is selected.

    Args:
        predictions: The predictions for held-out queries.
        true_taxa: [query, rank].
        is_known: [query, rank]. Whether the true taxon was in the training set.
        min_confidence: The minimum probability of a trusted taxon.
    """
    thresholds = np.ones(true_taxa.shape[1])
    for _ in range(_CALIBRATION_PASS_COUNT):
        for rank_index in reversed(range(len(thresholds))):
            unit_scores = []
            for candidate in _CANDIDATE_THRESHOLDS:
                thresholds[rank_index] = candidate
                called_taxa = predictions.call_taxa(thresholds, min_confidence)
                unit_scores.append(compute_unit_scores(called_taxa, true_taxa, is_known).unit_score)
            scores = np.nan_to_num(unit_scores)
            best_thresholds = _CANDIDATE_THRESHOLDS[scores >= scores.max() - _SCORE_TOLERANCE]
            thresholds[rank_index] = best_thresholds[len(best_thresholds) // 2]
    return thresholds

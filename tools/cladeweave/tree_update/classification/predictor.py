"""Predicts a query's lineage from each marker, and pools the predictions of a sample's markers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cladeweave.arrays import BoolMask, FloatArray, TaxonIds
from cladeweave.core.reference import Reference
from cladeweave.kernels.similarity import Hits
from cladeweave.tree_update.classification.evidence import collect_evidence, compute_confidences, get_marker_taxon_ids
from cladeweave.tree_update.classification.logistic import compute_sigmoid
from cladeweave.tree_update.search.matches import MarkerMatch
from cladeweave.tree_update.search.neighbours import NeighbourSearch

_ALTERNATIVE_TAXON_FRACTION = 0.25  # the part of a marker's remaining probability that another marker's taxon gets
_MIN_PROBABILITY = 1e-4  # keeps log-odds finite


@dataclass(frozen=True)
class MarkerPrediction:
    """The lineage that one marker predicts for a query.

    Attributes:
        marker_index: An index into `Reference.markers`.
        nearest_index: The nearest of the marker's sequences.
        taxon_ids: `[rank]`, the predicted taxa.
        confidences: `[rank]`, the probability that each taxon is correct.
        novelties: `[rank]`, the probability that the query's taxon is not in the reference.
    """

    marker_index: int
    nearest_index: int
    taxon_ids: TaxonIds
    confidences: FloatArray
    novelties: FloatArray


class KmerPredictor:
    """Applies the calibrations of a reference that has a taxonomy.

    Attributes:
        marker_taxon_ids: For each marker, the taxa of its sequences, as `[rank, sequence]`.
    """

    def __init__(self, reference: Reference) -> None:
        taxa = reference.require_taxa()
        self._reference = reference
        self.marker_taxon_ids = [get_marker_taxon_ids(marker, taxa) for marker in reference.markers]
        self._represented_taxa = [set(np.unique(taxon_ids).tolist()) for taxon_ids in self.marker_taxon_ids]

        # A tip with no lineage marks an outgroup if it is in the original tree, but says nothing if it was added.
        is_added = np.zeros(len(reference.tip_names), bool)
        if reference.origins:
            is_added = np.isin(reference.tip_names, reference.added_tip_names)
        self._informative_masks = [
            ~is_added[marker.tip_indices] | (taxon_ids >= 0).any(axis=0)
            for marker, taxon_ids in zip(reference.markers, self.marker_taxon_ids, strict=True)
        ]

    def predict_lineages(
        self, marker_index: int, searches: Sequence[NeighbourSearch], hits: Sequence[Hits], mask: BoolMask
    ) -> list[MarkerPrediction]:
        """Return a prediction for each query of one marker.

        Args:
            marker_index: The marker.
            searches: The search of each query.
            hits: The hits of each query, within `mask`.
            mask: `[sequence]`, the sequences that count as part of the reference.
        """
        assert self._reference.calibrations, "a reference with a taxonomy is calibrated"
        calibration = self._reference.calibrations[marker_index]
        marker = self._reference.markers[marker_index]
        evidence = collect_evidence(marker, self.marker_taxon_ids[marker_index], searches, hits, mask)
        confidences = compute_confidences(calibration.confidence_weights, evidence)
        novelties = compute_sigmoid((evidence.features * calibration.novelty_weights).sum(-1))
        # A correctly assigned taxon is not novel, and every taxon below a novel one is.
        novelties = np.minimum(novelties, 1 - confidences)
        novelties = np.maximum.accumulate(novelties * (evidence.taxon_ids >= 0), axis=-1)
        return [
            MarkerPrediction(
                marker_index=marker_index,
                nearest_index=nearest_index,
                taxon_ids=evidence.taxon_ids[query],
                confidences=confidences[query],
                novelties=novelties[query],
            )
            for query, nearest_index in enumerate(evidence.nearest_indices.tolist())
        ]

    def predict_matches(self, marker_index: int, matches: Sequence[MarkerMatch]) -> list[MarkerPrediction]:
        """Return a prediction for each of `matches`, which are all of one marker.

        Tips that were added without a lineage are ignored as evidence, but can be the nearest sequence.
        """
        marker = self._reference.markers[marker_index]
        mask = self._informative_masks[marker_index]
        searches = []
        hits = []
        masked_queries = []
        for query, match in enumerate(matches):
            search = match.search or NeighbourSearch(marker.sequences, marker.kmer_index, match.bases)
            searches.append(search)
            if mask[match.hits.sequence_indices].all() or not mask.any():
                hits.append(match.hits)
            else:
                hits.append(search.find_nearest(mask))
                masked_queries.append(query)
        predictions = self.predict_lineages(marker_index, searches, hits, mask)
        for query in masked_queries:
            nearest_index = int(matches[query].hits.sequence_indices[0])
            predictions[query] = replace(predictions[query], nearest_index=nearest_index)
        return predictions

    def pool_predictions(self, predictions: Sequence[MarkerPrediction]) -> MarkerPrediction:
        """Score each marker's lineage with all of a sample's markers, and return the best supported.

        Args:
            predictions: One prediction per marker. A tie goes to the earlier.
        """
        if len(predictions) == 1:
            return predictions[0]
        candidates = [self._rescore_lineage(candidate, predictions) for candidate in predictions]
        total_confidences = [candidate.confidences @ (candidate.taxon_ids >= 0) for candidate in candidates]
        return candidates[np.argmax(total_confidences)]

    def _rescore_lineage(
        self, candidate: MarkerPrediction, predictions: Sequence[MarkerPrediction]
    ) -> MarkerPrediction:
        """Average the log-odds of `candidate`'s taxa over the markers that have those taxa in the reference."""
        has_taxon = candidate.taxon_ids >= 0
        candidate_taxa = candidate.taxon_ids.tolist()
        is_represented = []
        marker_confidences = []
        for prediction in predictions:
            represented_taxa = self._represented_taxa[prediction.marker_index]
            is_represented.append([taxon_id in represented_taxa for taxon_id in candidate_taxa])
            agrees = prediction.taxon_ids == candidate.taxon_ids
            alternative_confidences = (1 - prediction.confidences) * _ALTERNATIVE_TAXON_FRACTION
            marker_confidences.append(np.where(agrees, prediction.confidences, alternative_confidences))
        can_vote = np.array(is_represented) & (np.array([prediction.taxon_ids for prediction in predictions]) >= 0)
        can_vote[:, ~has_taxon] = True

        confidences = _average_log_odds(marker_confidences, can_vote)
        confidences = np.minimum.accumulate(np.where(has_taxon, confidences, 1.0))
        novelties = _average_log_odds([prediction.novelties for prediction in predictions], can_vote)
        novelties = np.maximum.accumulate(np.minimum(novelties, 1 - confidences))
        return replace(candidate, confidences=confidences, novelties=novelties)


def _average_log_odds(probabilities: list[FloatArray], mask: BoolMask) -> FloatArray:
    """Return `[rank]` probabilities from the mean log-odds of the `[marker, rank]` `probabilities` in `mask`."""
    clipped = np.clip(probabilities, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    return compute_sigmoid(np.average(np.log(clipped / (1 - clipped)), axis=0, weights=mask))

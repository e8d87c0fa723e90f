"""The form in which every evaluated method reports its taxa."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cladeweave.arrays import BoolMask, FloatArray, TaxonIds
from cladeweave.core.call import Call
from cladeweave.core.taxonomy import TaxonTable
from cladeweave.phylotune.classifier.novelty import compute_taxon_lineages


@dataclass(frozen=True)
class Predictions:
    """One method's predictions. Every array is [query, rank], and a taxon of -1 is none.

    Attributes:
        best_taxa: The most likely taxon.
        called_taxa: The most likely taxon where the method trusts it.
        confidence: The confidence in the most likely taxon, from 0 to 1.
        novelty: The score that predicts a novel taxon, from 0 to 1.
    """

    best_taxa: TaxonIds
    called_taxa: TaxonIds
    confidence: FloatArray
    novelty: FloatArray


@dataclass(frozen=True)
class EvaluationRound:
    """The predictions of every method, after training on the same tips.

    Attributes:
        training_size: The number of training tips.
        is_known: [query, rank]. Whether the query's true taxon has a training tip.
        predictions: The predictions, by the method's name.
    """

    training_size: int
    is_known: BoolMask
    predictions: dict[str, Predictions]


def convert_calls(calls: Sequence[Call], taxa: TaxonTable) -> Predictions:
    """Return a classifier's calls as predictions. A rejected query has no taxon, and the maximum novelty."""
    shape = (len(calls), len(taxa.ranks))
    best_taxa = np.full(shape, -1)
    called_taxa = np.full(shape, -1)
    confidence = np.zeros(shape)
    novelty = np.ones(shape)
    taxon_lookup = _TaxonLookup(taxa)
    for row, call in enumerate(calls):
        for rank_index, rank in enumerate(taxa.ranks):
            rank_call = call.by_rank.get(rank)
            if rank_call:
                ancestors = best_taxa[row, :rank_index]
                best_taxa[row, rank_index] = taxon_lookup.find_taxon_id(rank_call.best_taxon, ancestors)
                confidence[row, rank_index] = rank_call.confidence
                novelty[row, rank_index] = rank_call.novelty
            if rank == call.rank:
                called_taxa[row, : rank_index + 1] = best_taxa[row, : rank_index + 1]
    return Predictions(best_taxa=best_taxa, called_taxa=called_taxa, confidence=confidence, novelty=novelty)


class _TaxonLookup:
    """Finds taxon ids by name, where several taxa may be homonyms."""

    def __init__(self, taxa: TaxonTable) -> None:
        self._lineages = compute_taxon_lineages(taxa.taxon_ids, len(taxa.names))
        self._homonyms: dict[tuple[str, int], list[int]] = {}
        for rank_index, rank_taxon_ids in enumerate(taxa.taxon_ids.T):
            for taxon_id in np.unique(rank_taxon_ids[rank_taxon_ids >= 0]).tolist():
                self._homonyms.setdefault((taxa.names[taxon_id], rank_index), []).append(taxon_id)

    def find_taxon_id(self, name: str, ancestors: TaxonIds) -> int:
        """Return the taxon with this name that agrees best with `ancestors`, which has one id per higher rank."""
        rank_index = len(ancestors)
        return max(
            self._homonyms[name, rank_index],
            key=lambda taxon_id: (self._lineages[taxon_id, :rank_index] == ancestors).sum(),
        )

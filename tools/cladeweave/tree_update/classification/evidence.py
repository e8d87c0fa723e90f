"""The evidence for a query's taxa, and the confidence that follows from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cladeweave.arrays import BoolMask, FloatArray, Indices, TaxonIds
from cladeweave.core.call import MAX_UNDECIDED_PROBABILITY
from cladeweave.core.reference import Marker
from cladeweave.core.taxonomy import TaxonTable
from cladeweave.kernels.comparisons import COMPARISON_DTYPE
from cladeweave.kernels.evidence import QueryBatch, compute_features
from cladeweave.kernels.similarity import Hits
from cladeweave.tree_update.classification.logistic import compute_sigmoid
from cladeweave.tree_update.search.neighbours import NeighbourSearch


class Evidence(NamedTuple):
    """The evidence that each query belongs to the taxa of its nearest sequence.

    Attributes:
        nearest_indices: `[query]`, the nearest of the marker's sequences.
        taxon_ids: `[query, rank]`, the taxa of that sequence.
        features: `[query, rank, feature]`, indexed by `Feature`.
        is_tied: `[query, rank]`, whether another taxon is equally near.
    """

    nearest_indices: Indices
    taxon_ids: TaxonIds
    features: FloatArray
    is_tied: BoolMask


def get_marker_taxon_ids(marker: Marker, taxa: TaxonTable) -> TaxonIds:
    """Return the taxa of a marker's sequences, as `[rank, sequence]`."""
    return np.ascontiguousarray(taxa.taxon_ids[marker.tip_indices].T)


def collect_evidence(
    marker: Marker, taxon_ids: TaxonIds, searches: Sequence[NeighbourSearch], hits: Sequence[Hits], mask: BoolMask
) -> Evidence:
    """Compute the evidence for queries of one marker.

    One short read takes less time than handing over the GIL, so a thread should pass many queries at once.

    Args:
        marker: The marker.
        taxon_ids: `[rank, sequence]`, the taxa of its sequences.
        searches: The search of each query.
        hits: The hits of each query, within `mask`.
        mask: `[sequence]`, the sequences that count as part of the reference.
    """
    hit_indices, hit_distances, comparisons = zip(*hits, strict=True)
    queries = [search.bases for search in searches]
    batch = QueryBatch(
        bases=np.concatenate(queries),
        base_offsets=np.cumsum([0, *map(len, queries)]),
        hits=Hits(
            sequence_indices=np.concatenate(hit_indices),
            distances=np.concatenate(hit_distances),
            # Without `dtype`, NumPy promotes the fields of each array in Python.
            comparisons=np.concatenate(comparisons, dtype=COMPARISON_DTYPE),
        ),
        hit_offsets=np.cumsum([0, *map(len, hit_indices)]),
        similarities=np.array([search.similarities for search in searches]),
    )
    sequences = marker.sequences
    nearest_indices, features, is_tied = compute_features(batch, sequences.bases, sequences.offsets, taxon_ids, mask)
    return Evidence(nearest_indices, taxon_ids.T[nearest_indices], features, is_tied)


def compute_confidences(weights: FloatArray, evidence: Evidence) -> FloatArray:
    """Compute the probability that each query belongs to each taxon of its nearest sequence.

    Args:
        weights: `[rank, feature]`, the logistic weights.
        evidence: The queries' evidence.

    Returns:
        `[query, rank]`, the confidences. None is higher than at the rank above, and all are below 0.5 from a tie
        downwards.
    """
    probabilities = compute_sigmoid((evidence.features * weights).sum(-1))
    probabilities = np.where(evidence.is_tied, np.minimum(probabilities, MAX_UNDECIDED_PROBABILITY), probabilities)
    return np.minimum.accumulate(np.where(evidence.taxon_ids >= 0, probabilities, 1.0), axis=-1)

"""Assigns each sample to its smallest known taxon, from its nearest reference sequences."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import batched, chain
from typing import NamedTuple

from cladeweave.core.call import CALL_DECIMALS, Call, RankCall
from cladeweave.core.reference import Reference
from cladeweave.core.taxonomy import TaxonTable
from cladeweave.runtime.threads import map_in_threads
from cladeweave.tree_update.classification.predictor import KmerPredictor, MarkerPrediction
from cladeweave.tree_update.search.matches import MarkerMatch
from cladeweave.tree_update.search.record_ids import get_record_label
from cladeweave.tree_update.search.samples import Sample

_MIN_NOVELTY = 0.5  # at which a rank is reported as novel
_SAMPLES_PER_BATCH = 32

# The marker, strand and bases of each of a sample's matches, which determine its classification.
type _MatchesKey = tuple[tuple[int, str, bytes], ...]


@dataclass(slots=True)
class Assignment:
    """The taxonomic fields of a `Call`. The defaults are those of a sample with no assigned taxon."""

    rank: str = ""
    taxon: str = ""
    lineage: str = ""
    confidence: float | None = None
    novel_rank: str = ""
    by_rank: dict[str, RankCall] = field(default_factory=dict)


class _Classification(NamedTuple):
    """The fields of a `Call` that depend only on the sample's matches."""

    markers: str
    strand: str
    base_count: int
    nearest_tip: str
    identity: float
    assignment: Assignment


class KmerClassifier:
    """The default `Classifier`, which needs no neural model."""

    def classify(
        self, reference: Reference, samples: Sequence[Sample], min_confidence: float, threads: int
    ) -> list[Call]:
        """Return one call per sample, in order. See `classify_samples`."""
        return classify_samples(reference, samples, min_confidence, threads)


def classify_samples(
    reference: Reference, samples: Sequence[Sample], min_confidence: float, threads: int
) -> list[Call]:
    """Assign samples to taxa. Samples with identical sequences, such as repeated reads, are classified once.

    Args:
        reference: The reference that the samples were matched to. If it has no taxonomy, a call gives only the
            nearest tip.
        samples: The samples. One with no marker match gets a call with the status "rejected".
        min_confidence: The confidence, from 0.5 to 1, that a taxon needs to be assigned.
        threads: The number of threads. The calls do not depend on it.

    Returns:
        One call per sample, in order.
    """
    keys = [_get_matches_key(sample.matches) for sample in samples]
    distinct_matches = {key: sample.matches for key, sample in zip(keys, samples, strict=True) if sample.matches}
    predictor = KmerPredictor(reference) if reference.taxa else None

    def classify_batch(batch: Sequence[Sequence[MarkerMatch]]) -> list[_Classification]:
        return [
            _classify_matches(reference, matches, prediction, min_confidence)
            for matches, prediction in zip(batch, _predict_batch(predictor, batch), strict=True)
        ]

    batches = list(batched(distinct_matches.values(), _SAMPLES_PER_BATCH, strict=False))
    results = chain.from_iterable(map_in_threads(classify_batch, batches, threads, "Classifying"))
    classifications = dict(zip(distinct_matches, results, strict=True))
    marker_names = [marker.name for marker in reference.markers]
    return [
        _build_call(sample, classifications.get(key), marker_names) for key, sample in zip(keys, samples, strict=True)
    ]


def _get_matches_key(matches: Sequence[MarkerMatch]) -> _MatchesKey:
    return tuple((match.marker_index, match.strand, match.bases.tobytes()) for match in matches)


def _predict_batch(
    predictor: KmerPredictor | None, batch: Sequence[Sequence[MarkerMatch]]
) -> Sequence[MarkerPrediction | None]:
    """Return the pooled prediction of each sample in `batch`, with one kernel call per marker."""
    if predictor is None:
        return [None] * len(batch)
    matches_by_marker = defaultdict(list)
    for match in chain.from_iterable(batch):
        matches_by_marker[match.marker_index].append(match)
    # A sample has at most one match per marker, so each marker's predictions are consumed in the samples' order.
    predictions_by_marker = {
        marker_index: iter(predictor.predict_matches(marker_index, matches))
        for marker_index, matches in matches_by_marker.items()
    }
    pooled_predictions = []
    for matches in batch:
        longest_first = sorted(matches, key=lambda match: -len(match.bases))
        predictions = [next(predictions_by_marker[match.marker_index]) for match in longest_first]
        pooled_predictions.append(predictor.pool_predictions(predictions))
    return pooled_predictions


def _classify_matches(
    reference: Reference, matches: Sequence[MarkerMatch], prediction: MarkerPrediction | None, min_confidence: float
) -> _Classification:
    if prediction is None:
        best_match = max(matches, key=lambda match: len(match.bases))
        nearest_index = int(best_match.hits.sequence_indices[0])
        assignment = Assignment()
    else:
        [best_match] = [match for match in matches if match.marker_index == prediction.marker_index]
        nearest_index = prediction.nearest_index
        assignment = assign_taxon(reference.require_taxa(), prediction, min_confidence)

    hit_index = best_match.hits.sequence_indices.tolist().index(nearest_index)
    tip_index = reference.markers[best_match.marker_index].tip_indices[nearest_index]
    return _Classification(
        markers=";".join(reference.markers[match.marker_index].name for match in matches),
        strand=";".join(match.strand for match in matches),
        base_count=sum(len(match.bases) for match in matches),
        nearest_tip=reference.tip_names[tip_index],
        identity=round(best_match.compute_identity(hit_index), CALL_DECIMALS),
        assignment=assignment,
    )


def assign_taxon(taxa: TaxonTable, prediction: MarkerPrediction, min_confidence: float) -> Assignment:
    """Assign the lowest confident taxon of `prediction`, and find the highest novel rank below it."""
    names = [taxa.names[taxon_id] if taxon_id >= 0 else "" for taxon_id in prediction.taxon_ids.tolist()]
    named_ranks = [rank for rank, name in enumerate(names) if name]
    confidences = prediction.confidences.tolist()
    novelties = prediction.novelties.tolist()

    by_rank = {}
    assigned_rank = -1
    for rank in named_ranks:
        by_rank[taxa.ranks[rank]] = RankCall(
            names[rank], round(confidences[rank], CALL_DECIMALS), round(novelties[rank], CALL_DECIMALS)
        )
        if confidences[rank] >= min_confidence:
            assigned_rank = rank
    novel_ranks = [rank for rank in named_ranks if rank > assigned_rank and novelties[rank] >= _MIN_NOVELTY]
    novel_rank = taxa.ranks[novel_ranks[0]] if novel_ranks else ""
    if assigned_rank < 0:
        return Assignment(novel_rank=novel_rank, by_rank=by_rank)
    rank_name = taxa.ranks[assigned_rank]
    return Assignment(
        rank=rank_name,
        taxon=names[assigned_rank],
        lineage=";".join(names[: assigned_rank + 1]),
        confidence=by_rank[rank_name].confidence,
        novel_rank=novel_rank,
        by_rank=by_rank,
    )


def _build_call(sample: Sample, classification: _Classification | None, marker_names: list[str]) -> Call:
    if classification is None:
        return Call(id=sample.id, status="rejected", reason=sample.reason)
    assignment = classification.assignment
    return Call(
        id=sample.id,
        status="ok",
        reason=sample.reason,
        rank=assignment.rank,
        taxon=assignment.taxon,
        lineage=assignment.lineage,
        confidence=assignment.confidence,
        nearest=classification.nearest_tip,
        identity=classification.identity,
        novel_rank=assignment.novel_rank,
        markers=classification.markers,
        strand=classification.strand,
        bases=classification.base_count,
        records=";".join(get_record_label(record.header, marker_names) for record in sample.records),
        by_rank=assignment.by_rank,
    )

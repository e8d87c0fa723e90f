"""Classifies or places any number of samples in bounded memory, one batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cladeweave.core.call import Call
from cladeweave.core.placement import Placement
from cladeweave.core.reference import Reference
from cladeweave.core.sequences import SequenceRecord
from cladeweave.errors import InputError, format_parameter
from cladeweave.tree_update.classification.protocol import Classifier
from cladeweave.tree_update.placement.engine import LikelihoodEngine
from cladeweave.tree_update.placement.single_placement import place_samples
from cladeweave.tree_update.screening.screener import Screener
from cladeweave.tree_update.search.sample_ids import QuerySettings
from cladeweave.tree_update.search.samples import SampleOutcome, find_samples_in_batches


def prepare_for_classification(reference: Reference, *, nearest_only: bool) -> Reference:
    """Return `reference`, without its taxonomy if only each sample's nearest sequence is requested."""
    if nearest_only:
        return replace(reference, taxa=None, calibrations=None)
    if not reference.taxa:
        raise InputError(
            f"{format_parameter('reference')} has no taxonomy; build it with {format_parameter('taxonomy')}, "
            f"or use {format_parameter('nearest_only', True)}"
        )
    return reference


def classify_in_batches(
    reference: Reference,
    records: Sequence[SequenceRecord],
    settings: QuerySettings,
    classifier: Classifier,
    min_confidence: float,
    threads: int,
) -> Iterator[Call]:
    """Yield one call per sample, in input order."""
    if settings.on_existing == "error":
        # No sample joins the tree, so one may have the name of a tip.
        settings = replace(settings, on_existing="ignore")
    screener = Screener(reference, keep_flagged=settings.keep_flagged)
    for batch in find_samples_in_batches(reference, records, settings, threads):
        samples = screener.screen_samples(batch, threads)
        yield from screener.annotate_calls(classifier.classify(reference, samples, min_confidence, threads), samples)


def place_in_batches(
    reference: Reference, records: Sequence[SequenceRecord], settings: QuerySettings, threads: int
) -> Iterator[tuple[SampleOutcome, Placement | None]]:
    """Yield each sample's outcome in input order, with its placement, or None if the sample is rejected."""
    reference.require_tree()
    engine = LikelihoodEngine(reference)
    screener = Screener(reference, keep_flagged=settings.keep_flagged)
    for batch in find_samples_in_batches(reference, records, settings, threads):
        samples = screener.screen_samples(batch, threads)
        placements = {placement.id: placement for placement in place_samples(engine, samples, threads)}
        for sample in samples:
            yield sample.outcome, placements.get(sample.id)

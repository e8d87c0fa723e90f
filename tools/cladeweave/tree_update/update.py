"""The main job: from a reference and query records to calls and a finished tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from cladeweave.core.call import Call
from cladeweave.core.names import normalise_name
from cladeweave.core.placement import Placement
from cladeweave.core.rebuild import RebuildResult
from cladeweave.core.reference import Reference
from cladeweave.core.sequences import SequenceRecord
from cladeweave.core.taxonomy import Taxonomy
from cladeweave.tree_update.candidate_taxa import find_candidate_taxa
from cladeweave.tree_update.classification.protocol import Classifier
from cladeweave.tree_update.placement.engine import LikelihoodEngine
from cladeweave.tree_update.placement.insertion import check_sample_count, insert_samples
from cladeweave.tree_update.placement.single_placement import align_sample, place_samples
from cladeweave.tree_update.reference.growth import (
    collect_additions,
    collect_query_lineages,
    match_removed_tips,
    remove_tips,
)
from cladeweave.tree_update.reference.lineages import find_lineage_conflicts
from cladeweave.tree_update.results import UpdateResult
from cladeweave.tree_update.screening.screener import Screener
from cladeweave.tree_update.search.sample_ids import QuerySettings, assign_sample_ids
from cladeweave.tree_update.search.samples import Sample, find_samples


class CladeRebuilder(Protocol):
    """Makes the finished tree in place of plain insertion, as PhyloTune does."""

    def rebuild(
        self, engine: LikelihoodEngine, calls: Sequence[Call], placements: Sequence[Placement], threads: int
    ) -> RebuildResult:
        """Return the tree of `engine`'s reference with every placed sample added."""


@dataclass(frozen=True)
class UpdateSettings:
    """How `run_update` treats the samples.

    Attributes:
        queries: How records are grouped into samples, and what happens to a sample that is already a tip.
        classifier: Assigns the samples to taxa.
        min_confidence: The confidence, from 0.5 to 1, that a taxon needs to be assigned.
        place_again: Whether the tips that earlier updates added are placed again with the samples.
        rebuilder: Rebuilds the clades that receive samples. With None, the samples are inserted.
    """

    queries: QuerySettings
    classifier: Classifier
    min_confidence: float
    place_again: bool = False
    rebuilder: CladeRebuilder | None = None


def run_update(
    reference: Reference,
    records: Sequence[SequenceRecord],
    query_taxonomy: Taxonomy | None,
    settings: UpdateSettings,
    threads: int,
) -> UpdateResult:
    """Classify and place the samples in `records`, and return the finished tree. `reference` is not changed.

    Args:
        reference: A reference with a tree.
        records: The unaligned query sequences.
        query_taxonomy: The samples' own lineages, to check against the calls and to keep in the grown reference.
        settings: How the samples are treated.
        threads: The number of threads. The result does not depend on it.
    """
    reference.require_tree()
    sample_ids = assign_sample_ids(reference, records, settings.queries)
    check_sample_count(len(set(map(normalise_name, sample_ids))))
    screener = Screener(reference, keep_flagged=settings.queries.keep_flagged)
    samples = screener.screen_samples(find_samples(reference, records, settings.queries, threads), threads)
    lineages = collect_query_lineages(reference, samples, query_taxonomy, settings.queries.group_by == "organism")
    calls = settings.classifier.classify(reference, samples, settings.min_confidence, threads)
    calls = screener.annotate_calls(calls, samples)

    # An existing tip is either removed and placed again, or stays where it is and only gains sequences.
    removed_tips = _select_tips_to_place_again(reference, samples, settings)
    sequences = {}
    samples_to_place: list[Sample] = []
    for sample in samples:
        if sample.is_existing_tip and sample.id not in removed_tips:
            sequences[sample.id] = align_sample(reference, sample)
        else:
            samples_to_place.append(sample)
    placement_reference = reference
    if removed_tips:
        placement_reference = remove_tips(reference, removed_tips, threads)
        samples_to_place = match_removed_tips(reference, placement_reference, samples_to_place, removed_tips)

    engine = LikelihoodEngine(placement_reference)
    placements = place_samples(engine, samples_to_place, threads)
    rebuild = None
    if settings.rebuilder:
        clade_calls = calls
        if removed_tips:
            clade_calls = settings.classifier.classify(
                placement_reference, samples_to_place, settings.min_confidence, threads
            )
        rebuild = settings.rebuilder.rebuild(engine, clade_calls, placements, threads)
        placements = rebuild.placements
    tree = rebuild.tree if rebuild else insert_samples(engine, placements, threads)

    sequences |= {placement.id: placement.sequences for placement in placements}
    return UpdateResult(
        input_reference=reference,
        tree=tree,
        calls=calls,
        placements=placements,
        candidates=find_candidate_taxa(reference, tree, calls),
        conflicts=find_lineage_conflicts(calls, lineages, reference.ranks),
        rebuild_summary=rebuild.summary if rebuild else None,
        placement_reference=placement_reference,
        rebuild=rebuild,
        additions=collect_additions(reference, samples, sequences, lineages),
        threads=threads,
    )


def _select_tips_to_place_again(reference: Reference, samples: Sequence[Sample], settings: UpdateSettings) -> set[str]:
    tip_names = set(reference.added_tip_names if settings.place_again else ())
    if settings.queries.on_existing == "replace":
        tip_names.update(sample.id for sample in samples if sample.is_existing_tip and sample.matches)
    return tip_names

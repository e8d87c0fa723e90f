"""PhyloTune's update: plan the clades, select their regions, infer their subtrees and graft them."""

from collections.abc import Sequence
from dataclasses import replace

from cladeweave.core.call import Call
from cladeweave.core.clade import Clade
from cladeweave.core.placement import Placement
from cladeweave.core.rebuild import RebuildResult, RebuildSummary
from cladeweave.core.reference import Reference
from cladeweave.core.tree import Tree
from cladeweave.errors import format_parameter
from cladeweave.phylotune.attention_model import AttentionModel
from cladeweave.phylotune.clades import CladePlan, plan_clades
from cladeweave.phylotune.classifier.selection import load_neural_classifier
from cladeweave.phylotune.grafts import graft_clades
from cladeweave.phylotune.regions import select_all_regions
from cladeweave.phylotune.settings import RebuildSettings
from cladeweave.phylotune.subtrees import SubtreeBuilder, build_subtrees
from cladeweave.tree_update.classification.kmer_classifier import KmerClassifier
from cladeweave.tree_update.classification.protocol import Classifier
from cladeweave.tree_update.placement.engine import LikelihoodEngine
from cladeweave.tree_update.placement.insertion import insert_samples

_NO_SUBTREE_REASON = "its clade's regions hold too little of it, of its neighbours or of the outgroup"


class PhyloTuneRebuilder:
    """Runs all four steps in one process.

    Create it before any other work, so that a missing program or model stops the run at once.

    Args:
        reference: A reference with a tree and a taxonomy.
        settings: How the clades are rebuilt.
        classifier: The update's classifier. If it is a neural one, its attention selects the regions.
        device: Where a neural model runs: "auto", "cpu", "cuda" or "cuda:N".
        threads: The number of CPU threads for a neural model.

    Raises:
        InputError: The reference has no taxonomy, or a program or model that `settings` needs is missing.
    """

    def __init__(
        self, reference: Reference, settings: RebuildSettings, classifier: Classifier, device: str, threads: int
    ) -> None:
        reference.require_taxa()
        self._builder = SubtreeBuilder(settings.program, settings.seed)
        self._settings, self._model = resolve_regions(reference, settings, classifier, device, threads)

    def rebuild(
        self, engine: LikelihoodEngine, calls: Sequence[Call], placements: Sequence[Placement], threads: int
    ) -> RebuildResult:
        """Return the tree of `engine`'s reference with every placed sample added."""
        plan, placements = plan_rebuild(engine.reference, calls, placements, self._settings.max_clade)
        clades, votes = select_all_regions(plan.clades, self._settings, self._model)
        clades = build_subtrees(clades, self._builder, threads)
        tree, summary = graft_and_insert(engine, clades, placements, threads)
        return RebuildResult(tree=tree, placements=placements, clades=plan.clades, votes=votes, summary=summary)


def resolve_regions(
    reference: Reference, settings: RebuildSettings, classifier: Classifier | None, device: str, threads: int
) -> tuple[RebuildSettings, AttentionModel | None]:
    """Apply the default of `settings.regions`, and load the reference's trained model if it is needed.

    Args:
        reference: The reference, which may store a trained model.
        settings: The settings, in which `regions` may be None.
        classifier: The update's classifier, or None if this run classifies nothing.
        device: Where a neural model runs: "auto", "cpu", "cuda" or "cuda:N".
        threads: The number of CPU threads for a neural model.

    Returns:
        The settings with `regions` set, and the model if the regions are selected by attention.
    """
    model = classifier if isinstance(classifier, AttentionModel) else None
    if settings.regions is None:
        can_use_stored_model = reference.model_directory is not None and not isinstance(classifier, KmerClassifier)
        settings = replace(settings, regions="high" if model or can_use_stored_model else "full")
    if settings.regions not in ("high", "low"):
        return settings, None
    purpose = format_parameter("regions", settings.regions)
    return settings, model or load_neural_classifier(reference, purpose, device, threads)


def plan_rebuild(
    reference: Reference, calls: Sequence[Call], placements: Sequence[Placement], max_tip_count: int
) -> tuple[CladePlan, list[Placement]]:
    """Plan the clades of at most `max_tip_count` reference tips.

    Returns:
        The plan, and `placements` with a `fallback_reason` for each sample that is in no clade.
    """
    sample_sequences = {placement.id: placement.sequences for placement in placements}
    plan = plan_clades(reference, calls, sample_sequences, max_tip_count)
    annotated_placements = [
        replace(placement, note="", fallback_reason=plan.fallback_reasons.get(placement.id)) for placement in placements
    ]
    return plan, annotated_placements


def graft_and_insert(
    engine: LikelihoodEngine, clades: Sequence[Clade], placements: Sequence[Placement], threads: int
) -> tuple[Tree, RebuildSummary]:
    """Graft the clades that have an inferred tree, and insert every sample that is in none of those trees.

    Args:
        engine: The likelihood engine of the reference.
        clades: The clades that `build_subtrees` returned.
        placements: The placements of all samples, as `plan_rebuild` returned them.
        threads: The number of threads. The result does not depend on it.

    Returns:
        The finished tree, and how each sample was added to it.
    """
    built_clades = []
    clade_of_sample = {}
    for clade in clades:
        if clade.tree:
            built_clades.append(clade)
            for sample_id in clade.sample_ids:
                if sample_id in clade.tree.node_of_tip:
                    clade_of_sample[sample_id] = clade.name
    remaining = [placement for placement in placements if placement.id not in clade_of_sample]
    fallback_reasons = {placement.id: placement.fallback_reason or _NO_SUBTREE_REASON for placement in remaining}
    tree, moved_splits = graft_clades(engine.tree, insert_samples(engine, remaining, threads), built_clades)
    return tree, RebuildSummary(clade_of_sample, fallback_reasons, moved_splits)

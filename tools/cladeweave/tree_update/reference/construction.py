"""Builds a reference from sequences, a tree and a taxonomy."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cladeweave.core.reference import Reference
from cladeweave.core.reference_checks import RankAccuracy, ReferenceChecks
from cladeweave.core.sequences import SequenceRecord
from cladeweave.core.taxon_ids import assign_taxon_ids
from cladeweave.core.taxonomy import Taxonomy
from cladeweave.core.tree import Tree
from cladeweave.tree_update.classification.calibration import calibrate_marker
from cladeweave.tree_update.placement.model_fit import fit_backbone
from cladeweave.tree_update.reference.marker_preparation import prepare_marker
from cladeweave.tree_update.reference.sources import match_sources
from cladeweave.tree_update.reference.taxonomy_checks import find_mislabelled_sequences, find_non_monophyletic_taxa


def construct_reference(
    records_by_marker: Mapping[str, Sequence[SequenceRecord]],
    tree: Tree | None,
    taxonomy: Taxonomy | None,
    *,
    allow_unmatched: bool = False,
    seed: int = 0,
    threads: int = 1,
) -> Reference:
    """Match the inputs by name, align and index each marker, and fit the models.

    Args:
        records_by_marker: At least one record of each marker, aligned or not, by marker name.
        tree: The tree to add to, or None for a reference that can only classify.
        taxonomy: The lineage of each tip, or None to read the lineages from the records.
        allow_unmatched: Whether to omit records that match no tip, and to accept those that match no taxonomy row.
        seed: The seed of the random trials that calibrate the classifier.
        threads: The number of threads. The result does not depend on it.

    Returns:
        The reference, with its `checks` set.

    Raises:
        InputError: A record is invalid, or the inputs' names do not match.
    """
    sources = match_sources(records_by_marker, tree, taxonomy, allow_unmatched=allow_unmatched)
    markers = []
    marker_summaries = []
    for marker_name, record_by_tip in sources.records_by_marker.items():
        marker, summary = prepare_marker(marker_name, record_by_tip, sources.tip_names, tree is not None)
        markers.append(marker)
        marker_summaries.append(summary)
    backbone = fit_backbone(tree, markers, threads) if tree else None
    reference = Reference(tip_names=sources.tip_names, markers=markers, tree=tree, backbone=backbone)

    accuracy_by_marker: dict[str, list[RankAccuracy]] = {}
    tips_without_lineage = []
    if sources.taxonomy:
        reference, accuracy_by_marker = _add_taxonomy(reference, sources.taxonomy, seed, threads)
        tips_without_lineage = [name for name in sources.tip_names if name not in sources.taxonomy.lineages]
    checks = ReferenceChecks(
        tip_count=len(sources.tip_names),
        markers=marker_summaries,
        sequences_without_tip=sources.unmatched_headers,
        tips_without_sequence=_find_tips_without_sequence(reference) if tree else [],
        tips_without_lineage=tips_without_lineage,
        accuracy_by_marker=accuracy_by_marker,
        non_monophyletic_taxa=find_non_monophyletic_taxa(tree, reference.taxa) if tree and reference.taxa else [],
        mislabelled_sequences=find_mislabelled_sequences(reference, threads) if reference.taxa else [],
    )
    return replace(reference, checks=checks)


def _add_taxonomy(
    reference: Reference, taxonomy: Taxonomy, seed: int, threads: int
) -> tuple[Reference, dict[str, list[RankAccuracy]]]:
    """Return `reference` with taxa and calibrations, and the cross-validated accuracy by marker name."""
    empty_lineage = ("",) * len(taxonomy.ranks)
    lineages = [taxonomy.lineages.get(name, empty_lineage) for name in reference.tip_names]
    taxa = assign_taxon_ids(taxonomy.ranks, lineages)
    calibrations = []
    accuracy_by_marker = {}
    for marker in reference.markers:
        calibration, accuracy = calibrate_marker(marker, taxa, seed, threads)
        calibrations.append(calibration)
        accuracy_by_marker[marker.name] = accuracy
    return replace(reference, taxa=taxa, calibrations=calibrations), accuracy_by_marker


def _find_tips_without_sequence(reference: Reference) -> list[str]:
    sequenced_tip_indices: set[int] = set()
    for marker in reference.markers:
        sequenced_tip_indices.update(marker.tip_indices.tolist())
    return [name for index, name in enumerate(reference.tip_names) if index not in sequenced_tip_indices]

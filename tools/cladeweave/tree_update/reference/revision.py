"""Derives a reference from an existing one after its tips have changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from cladeweave.core.reference import Marker, Reference, TipOrigin
from cladeweave.core.sequences import AlignedSequence
from cladeweave.core.taxonomy import Lineage, TaxonTable
from cladeweave.core.tree import Tree
from cladeweave.errors import InputError, pluralise
from cladeweave.tree_update.placement.model_fit import fit_backbone
from cladeweave.tree_update.reference.lineages import reassign_taxon_ids
from cladeweave.tree_update.reference.marker_edits import get_aligned_sequences, replace_marker_sequences

MIN_REFERENCE_TIP_COUNT = 2


@dataclass(frozen=True)
class TipAdditions:
    """The data to add to a reference, by tip name. An existing tip keeps whatever is not replaced here.

    Attributes:
        sequences: Each tip's new sequences by marker name, aligned to the reference's columns.
        lineages: Each tip's new lineage, in the order of the reference's ranks.
        origins: Each tip's new provenance.
    """

    sequences: Mapping[str, Mapping[str, AlignedSequence]] = field(default_factory=dict)
    lineages: Mapping[str, Lineage] = field(default_factory=dict)
    origins: Mapping[str, TipOrigin] = field(default_factory=dict)


def revise_reference(reference: Reference, tree: Tree, additions: TipAdditions, threads: int) -> Reference:
    """Return a reference for a tree that has gained or lost tips.

    The substitution models, calibrations and trained classifier are kept. The k-mer indices are rebuilt, and the
    backbone's branch lengths are refitted. A marker with no remaining sequence is dropped.

    Args:
        reference: A reference with a tree.
        tree: The new tree.
        additions: The data of the new and changed tips.
        threads: The number of threads. The result does not depend on it.

    Raises:
        InputError: `tree` has fewer than two tips, or none of them has a sequence.
    """
    assert reference.backbone
    tip_names = tree.tip_names
    if len(tip_names) < MIN_REFERENCE_TIP_COUNT:
        raise InputError(
            f"{pluralise(len(tip_names), 'tip')} would remain, and at least {MIN_REFERENCE_TIP_COUNT} are needed; "
            "remove fewer tips"
        )
    markers = []
    models = []
    kept_marker_indices = []
    for marker_index, marker in enumerate(reference.markers):
        sequence_by_tip = _collect_sequences(marker, reference.tip_names, tip_names, additions)
        if sequence_by_tip:
            model = reference.backbone.models[marker_index]
            new_marker, new_model = replace_marker_sequences(marker, model, sequence_by_tip)
            markers.append(new_marker)
            models.append(new_model)
            kept_marker_indices.append(marker_index)
    if not markers:
        raise InputError(f"none of the {len(tip_names):,} remaining tips has a sequence; remove fewer tips")

    calibrations = None
    if reference.calibrations:
        calibrations = [reference.calibrations[marker_index] for marker_index in kept_marker_indices]
    origins = {**reference.origins, **additions.origins}
    return replace(
        reference,
        tip_names=tip_names,
        markers=markers,
        tree=tree,
        backbone=fit_backbone(tree, markers, threads, replace(reference.backbone, models=models)),
        taxa=_revise_taxa(reference, tip_names, additions.lineages),
        calibrations=calibrations,
        origins={name: origins[name] for name in tip_names if name in origins},
        fingerprint=None,
        checks=None,
    )


def _collect_sequences(
    marker: Marker, old_tip_names: list[str], new_tip_names: list[str], additions: TipAdditions
) -> dict[int, AlignedSequence]:
    """Return the old and added sequences of one marker, by ascending index into `new_tip_names`."""
    sequence_by_name = get_aligned_sequences(marker, old_tip_names)
    for name, sequence_by_marker in additions.sequences.items():
        if marker.name in sequence_by_marker:
            sequence_by_name[name] = sequence_by_marker[marker.name]
    return {index: sequence_by_name[name] for index, name in enumerate(new_tip_names) if name in sequence_by_name}


def _revise_taxa(reference: Reference, tip_names: list[str], lineages: Mapping[str, Lineage]) -> TaxonTable | None:
    if reference.taxa is None:
        return None
    old_index_by_name = {name: index for index, name in enumerate(reference.tip_names)}
    old_tip_indices = [old_index_by_name.get(name) for name in tip_names]
    new_lineages = {index: lineages[name] for index, name in enumerate(tip_names) if name in lineages}
    return reassign_taxon_ids(reference.taxa, old_tip_indices, new_lineages)


def rename_tips(reference: Reference, new_names: Mapping[str, str]) -> Reference:
    """Return a reference in which each tip that is a key of `new_names` is renamed. Lineages do not change."""
    tree = reference.tree
    if tree:
        labels = list(tree.labels)
        for node in tree.tip_nodes.tolist():
            labels[node] = new_names.get(labels[node], labels[node])
        tree = replace(tree, labels=labels)
    return replace(
        reference,
        tip_names=[new_names.get(name, name) for name in reference.tip_names],
        tree=tree,
        origins={new_names.get(name, name): origin for name, origin in reference.origins.items()},
        fingerprint=None,
        checks=None,
    )

"""The schema of a stored reference, version 1: which array or JSON key holds which attribute.

The string literals in this module are the file format. Attributes may be renamed; these strings may not.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from cladeweave.arrays import AnyArray
from cladeweave.core.reference import Alignment, Backbone, Calibration, Marker, Reference, SubstitutionModel, TipOrigin
from cladeweave.core.sequences import PackedSequences
from cladeweave.core.taxonomy import TaxonTable
from cladeweave.core.tree import Tree
from cladeweave.kernels.kmers import KmerIndex

type ArrayLoader = Callable[[str], AnyArray]


def serialise_arrays(reference: Reference) -> dict[str, AnyArray]:
    """Return every array of `reference`, keyed by the stem of its file in `data/`."""
    arrays = {}
    for marker_index in range(len(reference.markers)):
        for key, array in _serialise_marker(reference, marker_index).items():
            arrays[f"marker{marker_index}.{key}"] = array
    if reference.tree:
        arrays["tree.parent"] = reference.tree.parents
        arrays["tree.length"] = reference.tree.branch_lengths
    if reference.backbone:
        arrays["backbone.nodes"] = reference.backbone.nodes
        arrays["backbone.length"] = reference.backbone.branch_lengths
        arrays["backbone.partials"] = reference.backbone.cached_partials
    if reference.taxa:
        arrays["taxa.codes"] = reference.taxa.taxon_ids
    return arrays


def _serialise_marker(reference: Reference, marker_index: int) -> dict[str, AnyArray]:
    marker = reference.markers[marker_index]
    arrays: dict[str, AnyArray] = {
        "members": marker.tip_indices,
        "bases": marker.sequences.bases,
        "starts": marker.sequences.offsets,
        "bit_of_kmer": marker.kmer_index.bit_indices,
        "bits": marker.kmer_index.bitsets,
        "posting_starts": marker.kmer_index.posting_offsets,
        "postings": marker.kmer_index.postings,
        "distinct": marker.kmer_index.distinct_kmer_counts,
    }
    if marker.alignment:
        arrays["columns"] = marker.alignment.columns
        arrays["counts"] = marker.alignment.counts
    if reference.backbone:
        model = reference.backbone.models[marker_index]
        arrays["exchanges"] = model.exchangeabilities
        arrays["frequencies"] = model.frequencies
        arrays["rates"] = model.class_rates
        arrays["classes"] = model.column_classes
    if reference.calibrations:
        calibration = reference.calibrations[marker_index]
        arrays["confidence"] = calibration.confidence_weights
        arrays["novelty"] = calibration.novelty_weights
    return arrays


def serialise_names(reference: Reference) -> dict[str, Any]:
    """Return the content of `data/names.json`, which holds all the text of `reference`."""
    tree = reference.tree
    taxa = reference.taxa
    origins = {
        name: {"update": origin.update_number, "records": origin.records} for name, origin in reference.origins.items()
    }
    return {
        "members": reference.tip_names,
        "markers": [marker.name for marker in reference.markers],
        "tree": {"label": tree.labels, "comments": tree.comments, "preamble": tree.preamble} if tree else None,
        "taxa": {"ranks": taxa.ranks, "names": taxa.names} if taxa else None,
        "origins": origins,
    }


def deserialise_reference(names: Mapping[str, Any], load_array: ArrayLoader, model_directory: Path | None) -> Reference:
    """Return the reference that `serialise_names` and `serialise_arrays` describe.

    Args:
        names: The content of `data/names.json`.
        load_array: Returns an array, given the stem of its file in `data/`.
        model_directory: The directory of the trained model, if the reference has one.
    """
    prefixes = [f"marker{marker_index}" for marker_index in range(len(names["markers"]))]
    markers = [
        _deserialise_marker(name, prefix, load_array, has_alignment=bool(names["tree"]))
        for name, prefix in zip(names["markers"], prefixes, strict=True)
    ]
    tree = None
    backbone = None
    if names["tree"]:
        tree = _deserialise_tree(names["tree"], load_array)
        backbone = _deserialise_backbone(prefixes, load_array)
    taxa = None
    calibrations = None
    if names["taxa"]:
        taxa = TaxonTable(
            ranks=names["taxa"]["ranks"], names=names["taxa"]["names"], taxon_ids=load_array("taxa.codes")
        )
        calibrations = [
            Calibration(
                confidence_weights=load_array(f"{prefix}.confidence"), novelty_weights=load_array(f"{prefix}.novelty")
            )
            for prefix in prefixes
        ]
    origins = {
        name: TipOrigin(update_number=origin["update"], records=origin["records"])
        for name, origin in names["origins"].items()
    }
    return Reference(
        tip_names=names["members"],
        markers=markers,
        tree=tree,
        backbone=backbone,
        taxa=taxa,
        calibrations=calibrations,
        model_directory=model_directory,
        origins=origins,
    )


def _deserialise_marker(name: str, prefix: str, load_array: ArrayLoader, *, has_alignment: bool) -> Marker:
    alignment = None
    if has_alignment:
        alignment = Alignment(columns=load_array(f"{prefix}.columns"), counts=load_array(f"{prefix}.counts"))
    return Marker(
        name=name,
        tip_indices=load_array(f"{prefix}.members"),
        sequences=PackedSequences(bases=load_array(f"{prefix}.bases"), offsets=load_array(f"{prefix}.starts")),
        kmer_index=KmerIndex(
            bit_indices=load_array(f"{prefix}.bit_of_kmer"),
            bitsets=load_array(f"{prefix}.bits"),
            posting_offsets=load_array(f"{prefix}.posting_starts"),
            postings=load_array(f"{prefix}.postings"),
            distinct_kmer_counts=load_array(f"{prefix}.distinct"),
        ),
        alignment=alignment,
    )


def _deserialise_tree(document: Mapping[str, Any], load_array: ArrayLoader) -> Tree:
    return Tree(
        parents=load_array("tree.parent"),
        branch_lengths=load_array("tree.length"),
        labels=document["label"],
        comments={int(node): tuple(pair) for node, pair in document["comments"].items()},
        preamble=document["preamble"],
    )


def _deserialise_backbone(prefixes: list[str], load_array: ArrayLoader) -> Backbone:
    models = [
        SubstitutionModel(
            exchangeabilities=load_array(f"{prefix}.exchanges"),
            frequencies=load_array(f"{prefix}.frequencies"),
            class_rates=load_array(f"{prefix}.rates"),
            column_classes=load_array(f"{prefix}.classes"),
        )
        for prefix in prefixes
    ]
    return Backbone(
        nodes=load_array("backbone.nodes"),
        branch_lengths=load_array("backbone.length"),
        models=models,
        cached_partials=load_array("backbone.partials"),
    )

"""Placements as jplace version 3, extended with each sample's alignment so that they can be inserted later.

The string literals in this module are the file format.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from cladeweave import __version__
from cladeweave.alphabet import decode_sequence, encode_sequence
from cladeweave.arrays import IntArray
from cladeweave.core.names import normalise_name
from cladeweave.core.placement import CandidateEdges, Placement
from cladeweave.core.reference import Reference
from cladeweave.core.sequences import AlignedSequence
from cladeweave.core.tree import Tree
from cladeweave.errors import InputError
from cladeweave.io.cigar import format_cigar, parse_cigar
from cladeweave.io.newick import format_newick
from cladeweave.io.outputs import write_text
from cladeweave.io.text import read_text

_FIELDS = [
    "edge_num",
    "likelihood",
    "like_weight_ratio",
    "distal_length",
    "pendant_length",
    "post_prob",
    "expected_error",
]
_EXTENSION_VERSION = 1
# Version 1 of the extension stores `Placement.fallback_reason` in the key "note", after this prefix.
_FALLBACK_PREFIX = "inserted, not rebuilt: "
_MAX_BUFFERED_CHARACTERS = 2**24
_MALFORMED_DOCUMENT_ERRORS = (ValueError, KeyError, TypeError, IndexError, AttributeError, RecursionError)


def write_jplace(path: Path, reference: Reference, placements: Iterable[Placement]) -> None:
    """Write placements, streaming them so that memory stays bounded.

    Args:
        path: The file to write.
        reference: The reference that the samples were placed on. The file's tree has its working branch lengths,
            which the placements' lengths refer to. Without a fingerprint, `read_placements` refuses the file.
        placements: The placements, in output order.
    """
    write_text(path, _format_document(reference, placements))


def _format_document(reference: Reference, placements: Iterable[Placement]) -> Iterator[str]:
    tree = _create_working_tree(reference)
    edge_numbers = np.argsort(tree.postorder)  # other programs expect edges to be numbered in postorder
    yield f'{{"version": 3,\n"tree": {_format_json(format_newick(tree, edge_numbers))},\n'
    yield f'"fields": {_format_json(_FIELDS)},\n"placements": ['
    # The alignments come last in the file, so they are spooled while the placements are written.
    with SpooledTemporaryFile(_MAX_BUFFERED_CHARACTERS, "w+", encoding="utf-8") as spool:
        for index, placement in enumerate(placements):
            separator = ",\n  " if index else "\n  "
            rows = _serialise_candidates(placement.candidates, edge_numbers)
            yield separator + _format_json({"p": rows, "n": [placement.id]})
            spool.write(f"{separator}{_format_json(placement.id)}: {_format_json(_serialise_sample(placement))}")
        fingerprint = _format_json(reference.fingerprint or "")
        yield f'\n],\n"metadata": {{"invocation": "cladeweave {__version__}", "cladeweave": '
        yield f'{{"version": {_EXTENSION_VERSION}, "reference": {fingerprint}, "samples": {{'
        spool.seek(0)
        yield from spool
    yield "\n}}}}\n"


def _create_working_tree(reference: Reference) -> Tree:
    tree = reference.tree
    assert tree
    assert reference.backbone
    labels = [label if is_tip else "" for label, is_tip in zip(tree.labels, tree.is_tip.tolist(), strict=True)]
    return Tree(tree.parents, reference.backbone.branch_lengths[: len(tree)], labels)


def _serialise_candidates(candidates: CandidateEdges, edge_numbers: IntArray) -> list[tuple[float, ...]]:
    likelihood_ratios = np.exp(candidates.log_likelihoods - candidates.log_likelihoods.max())
    columns = (
        edge_numbers[candidates.edges],
        candidates.log_likelihoods,
        likelihood_ratios / likelihood_ratios.sum(),
        candidates.distal_lengths,
        candidates.pendant_lengths,
        candidates.probabilities,
        candidates.expected_errors,
    )
    return list(zip(*(column.tolist() for column in columns), strict=True))


def _serialise_sample(placement: Placement) -> dict[str, Any]:
    markers = {
        marker_name: {"sequence": decode_sequence(sequence.bases), "cigar": format_cigar(sequence.columns)}
        for marker_name, sequence in placement.sequences.items()
    }
    note = placement.note if placement.fallback_reason is None else _FALLBACK_PREFIX + placement.fallback_reason
    return {"markers": markers, "is_copy": placement.is_identical_to_tip, "note": note}


def _format_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def read_placements(paths: Sequence[Path], reference: Reference) -> list[Placement]:
    """Return the placements in jplace files that `write_jplace` wrote for `reference`.

    Raises:
        InputError: A file is damaged or belongs to another reference, or a sample occurs twice.
    """
    placements = []
    source_by_name = dict.fromkeys(map(normalise_name, reference.tip_names), "the reference")
    for path in paths:
        for placement in _read_document(path, reference):
            name = normalise_name(placement.id)
            if name in source_by_name:
                raise InputError(
                    f"{path}: {placement.id!r} is also in {source_by_name[name]}; "
                    "keep all of a sample's records in one shard"
                )
            source_by_name[name] = str(path)
            placements.append(placement)
    return placements


def _read_document(path: Path, reference: Reference) -> list[Placement]:
    text = read_text(path)
    try:
        document = json.loads(text)
        extension = document["metadata"]["cladeweave"]
        if extension["version"] > _EXTENSION_VERSION:
            raise InputError(f"{path}: written by a newer cladeweave; upgrade this one")
        if extension["reference"] != reference.fingerprint:
            raise InputError(f"{path}: was placed on another reference; give that one, or run `cladeweave place` again")
        alignment_widths = {marker.name: marker.alignment.width for marker in reference.markers if marker.alignment}
        assert reference.tree
        placements = []
        for entry in document["placements"]:
            candidates = _deserialise_candidates(entry["p"], reference.tree)
            for name in entry["n"]:
                placements.append(_deserialise_sample(name, extension["samples"][name], candidates, alignment_widths))
    except _MALFORMED_DOCUMENT_ERRORS:
        raise InputError(
            f"{path}: damaged, or not from cladeweave; give a file that `cladeweave place` wrote"
        ) from None
    return placements


def _deserialise_candidates(rows: list[list[float]], tree: Tree) -> CandidateEdges:
    values = np.array(rows, float).reshape(-1, len(_FIELDS))
    if not len(values) or not np.isfinite(values).all():
        raise ValueError("a placement has no rows, or a value that is not finite")
    columns = dict(zip(_FIELDS, values.T, strict=True))
    if any(columns[field].min() < 0 for field in ("edge_num", "distal_length", "pendant_length")):
        raise ValueError("a placement has a negative edge number or length")
    edges = tree.postorder[columns["edge_num"].astype(np.int64)]
    if edges.min() == 0:
        raise ValueError("a placement is above the root")
    return CandidateEdges(
        edges=edges,
        log_likelihoods=columns["likelihood"],
        probabilities=columns["post_prob"],
        distal_lengths=columns["distal_length"],
        pendant_lengths=columns["pendant_length"],
        expected_errors=columns["expected_error"],
    )


def _deserialise_sample(
    name: str, sample: Mapping[str, Any], candidates: CandidateEdges, alignment_widths: Mapping[str, int]
) -> Placement:
    sequences = {}
    for marker_name, entry in sample["markers"].items():
        bases = encode_sequence(entry["sequence"])
        columns = parse_cigar(entry["cigar"], len(bases), alignment_widths[marker_name])
        sequences[marker_name] = AlignedSequence(bases, columns)
    if not sequences:
        raise ValueError("a sample has no sequence")
    note = sample["note"]
    if note.startswith(_FALLBACK_PREFIX):
        fallback_reason = note.removeprefix(_FALLBACK_PREFIX)
        return Placement(name, sequences, candidates, sample["is_copy"], fallback_reason=fallback_reason)
    return Placement(name, sequences, candidates, sample["is_copy"], note=note)

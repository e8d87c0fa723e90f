"""The self-contained JSON file in which a clade passes through `clades`, `regions`, `subtree` and `graft`."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from cladeweave.alphabet import decode_sequence, encode_sequence
from cladeweave.core.clade import Clade
from cladeweave.core.sequences import AlignedSequence
from cladeweave.errors import InputError
from cladeweave.io.cigar import format_cigar, parse_cigar
from cladeweave.io.newick import format_newick, parse_newick
from cladeweave.io.outputs import write_text
from cladeweave.io.text import read_text

FORMAT = "cladeweave-clade"
VERSION = 1

_CLADE_NAME_PATTERN = re.compile(r"clade\d+")
_MAX_ALIGNMENT_WIDTH = 10**7


def write_clade(clade: Clade, directory: Path) -> None:
    """Write `clade` to `directory/NAME.json`."""
    # These keys are the file format.
    document = {
        "format": FORMAT,
        "version": VERSION,
        "name": clade.name,
        "reference": clade.reference_fingerprint,
        "node": clade.node,
        "units": clade.taxon_names,
        "queries": clade.sample_ids,
        "outgroup": clade.outgroup,
        "markers": {marker: _serialise_sequences(sequences) for marker, sequences in clade.sequences.items()},
        "regions": clade.regions,
        "tree": format_newick(clade.tree) if clade.tree else None,
    }
    write_text(directory / f"{clade.name}.json", json.dumps(document, ensure_ascii=False))


def read_clades(paths: Iterable[Path]) -> list[Clade]:
    """Return the clades in the order of the reference tree, however they were sharded.

    Args:
        paths: Clade files, or directories of them.

    Raises:
        InputError: A file is not a valid clade, or two files hold clades of the same name.
    """
    clades: dict[str, Clade] = {}
    for path in _list_clade_files(paths):
        clade = _read_clade(path)
        if clade.name in clades:
            raise InputError(f"{path}: {clade.name} is given twice; give each clade once")
        clades[clade.name] = clade
    return sorted(clades.values(), key=lambda clade: clade.node)


def _list_clade_files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if path.is_dir():
            yield from sorted(path.glob("clade[0-9]*.json"))
        else:
            yield path


def _read_clade(path: Path) -> Clade:
    text = read_text(path)
    try:
        document = json.loads(text)
        if document["format"] == FORMAT:
            if document["version"] > VERSION:
                raise InputError(f"{path}: format {document['version']} is newer than this program; upgrade cladeweave")
            # The name becomes a file name, so it must not be able to leave the output directory.
            if _CLADE_NAME_PATTERN.fullmatch(document["name"]):
                return _deserialise_clade(document)
    except ValueError, KeyError, TypeError, AttributeError, RecursionError:
        pass
    raise InputError(f"{path}: damaged, or not a clade; give a file that `cladeweave clades` or a later step wrote")


def _deserialise_clade(document: Mapping[str, Any]) -> Clade:
    return Clade(
        name=document["name"],
        reference_fingerprint=document["reference"],
        node=int(document["node"]),
        taxon_names=document["units"],
        sample_ids=document["queries"],
        outgroup=document["outgroup"],
        sequences={marker: _deserialise_sequences(entries) for marker, entries in document["markers"].items()},
        regions=document["regions"],
        tree=parse_newick(document["tree"]) if document["tree"] else None,
    )


def _serialise_sequences(sequences: Mapping[str, AlignedSequence]) -> dict[str, dict[str, str]]:
    return {
        name: {"sequence": decode_sequence(sequence.bases), "cigar": format_cigar(sequence.columns)}
        for name, sequence in sequences.items()
    }


def _deserialise_sequences(entries: Mapping[str, Mapping[str, str]]) -> dict[str, AlignedSequence]:
    sequences = {}
    for name, entry in entries.items():
        bases = encode_sequence(entry["sequence"])
        columns = parse_cigar(entry["cigar"], len(entry["sequence"]), _MAX_ALIGNMENT_WIDTH)
        sequences[name] = AlignedSequence(bases, columns)
    return sequences

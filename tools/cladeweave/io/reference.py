"""Reads and writes a reference directory: NumPy arrays, and a JSON manifest of their checksums. See docs/formats.md."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from zlib_ng.zlib_ng import crc32  # several times as fast as zlib's

from cladeweave import __version__
from cladeweave.arrays import AnyArray
from cladeweave.core.reference import Reference, TipOrigin
from cladeweave.core.table import Cell, Table
from cladeweave.errors import InputError
from cladeweave.io.newick import write_tree
from cladeweave.io.outputs import write_text
from cladeweave.io.reference_schema import deserialise_reference, serialise_arrays, serialise_names
from cladeweave.io.tables import write_table

FORMAT = "cladeweave-reference"
VERSION = 1
MODEL_DIRECTORY_NAME = "model"

_MANIFEST_FILE = "reference.json"
_NAMES_FILE = "data/names.json"
_RECOVERY_HINT = "copy the reference again, or rebuild it with `cladeweave build`"
_CHECKSUM_BLOCK_SIZE = 2**20


def write_reference(reference: Reference, directory: Path) -> None:
    """Write a reference. This is not atomic, so callers pass a directory from `stage_directory`.

    Args:
        reference: The reference. If its trained model is in another directory, the model is copied.
        directory: An existing directory that is empty, or holds only the trained model.
    """
    (directory / "data").mkdir()
    relative_paths = [_NAMES_FILE]
    for name, array in serialise_arrays(reference).items():
        relative_path = _get_array_path(name)
        np.save(directory / relative_path, np.ascontiguousarray(array), allow_pickle=False)
        relative_paths.append(relative_path)
    write_text(directory / _NAMES_FILE, json.dumps(serialise_names(reference), ensure_ascii=False))

    # These two files are for users. They are never read back, so they have no checksums.
    write_table(directory / "tips.tsv", _tabulate_tips(reference))
    if reference.tree:
        write_tree(directory / "tree.nwk", reference.tree)

    if reference.model_directory:
        if reference.model_directory != directory / MODEL_DIRECTORY_NAME:
            shutil.copytree(reference.model_directory, directory / MODEL_DIRECTORY_NAME)
        relative_paths += sorted(f"{MODEL_DIRECTORY_NAME}/{path.name}" for path in reference.model_directory.iterdir())
    checksums = {relative_path: _compute_checksum(directory / relative_path) for relative_path in relative_paths}
    manifest = {"format": FORMAT, "version": VERSION, "written_by": __version__, "crc32": checksums}
    write_text(directory / _MANIFEST_FILE, json.dumps(manifest, indent=2) + "\n")


def _get_array_path(name: str) -> str:
    return f"data/{name}.npy"


def _tabulate_tips(reference: Reference) -> Table:
    marker_tips = [(marker.name, set(marker.tip_indices.tolist())) for marker in reference.markers]
    default_origin = TipOrigin(update_number=0, records=[])
    rows: list[list[Cell]] = []
    for tip_index, tip_name in enumerate(reference.tip_names):
        origin = reference.origins.get(tip_name, default_origin)
        marker_names = [marker_name for marker_name, tip_indices in marker_tips if tip_index in tip_indices]
        lineage = reference.taxa.get_lineage(tip_index) if reference.taxa else []
        rows.append([tip_name, origin.update_number, "; ".join(origin.records), ";".join(marker_names), *lineage])
    return Table(["id", "update", "records", "markers", *reference.ranks], rows)


def read_reference(directory: Path) -> Reference:
    """Return the reference in `directory`, with its checksums verified and its arrays memory-mapped.

    Raises:
        InputError: `directory` is not a reference, has a newer format, or has a missing or modified file.
    """
    checksums = _read_checksums(directory)

    def verify_file(relative_path: str) -> Path:
        path = directory / relative_path
        if not path.is_file() or _compute_checksum(path) != checksums.get(relative_path):
            raise InputError(f"{path}: missing, truncated or modified; {_RECOVERY_HINT}")
        return path

    def load_array(name: str) -> AnyArray:
        # The map is copy-on-write, because Numba would compile every kernel again for read-only arrays.
        return np.asarray(np.load(verify_file(_get_array_path(name)), mmap_mode="c", allow_pickle=False))

    names = json.loads(verify_file(_NAMES_FILE).read_bytes())
    model_directory = None
    data_checksums = {}
    for relative_path, checksum in checksums.items():
        if relative_path.startswith(f"{MODEL_DIRECTORY_NAME}/"):
            verify_file(relative_path)
            model_directory = directory / MODEL_DIRECTORY_NAME
        else:
            data_checksums[relative_path] = checksum
    # The fingerprint excludes the model, because training changes no placement.
    fingerprint = f"{crc32(json.dumps(data_checksums, sort_keys=True).encode()):08x}"
    return replace(deserialise_reference(names, load_array, model_directory), fingerprint=fingerprint)


def _read_checksums(directory: Path) -> dict[str, str]:
    """Validate the manifest, and return its checksums by relative path."""
    path = directory / _MANIFEST_FILE
    if not path.is_file():
        raise InputError(
            f"{directory}: not a reference (no {_MANIFEST_FILE}); give a directory that `cladeweave build` wrote"
        )
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] == FORMAT:
            if manifest["version"] > VERSION:
                raise InputError(f"{path}: format {manifest['version']} is newer than this program; upgrade cladeweave")
            if manifest["version"] == VERSION:
                return dict(manifest["crc32"])
    except ValueError, KeyError, TypeError, RecursionError:
        pass
    raise InputError(f"{path}: truncated or modified; {_RECOVERY_HINT}")


def _compute_checksum(path: Path) -> str:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(_CHECKSUM_BLOCK_SIZE):
            checksum = crc32(block, checksum)
    return f"{checksum:08x}"

"""Locates the real data, and writes the input files of the measured commands."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from cladeweave.core.sequences import SequenceRecord
from cladeweave.io.sequences import format_fasta, read_sequences

FERN_DATASET = "ferns-ftol"
FERN_MARKERS = ("atpA", "atpB", "matK", "rbcL", "rps4", "trnL-trnF", "rps4-trnS")


def get_dataset_directory(data_directory: Path, dataset: str) -> Path:
    """Return the directory with a real dataset's marker files, tree and taxonomy."""
    return data_directory / "markers" / dataset


def reset_directory(directory: Path) -> None:
    """Create `directory`, after deleting anything that an earlier run left there."""
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)


def read_sequences_by_id(path: Path) -> dict[str, str]:
    """Return the sequences in a file, by the first word of their headers."""
    return {record.header.split()[0]: record.sequence for record in read_sequences(path)}


def write_fasta(path: Path, sequences: Iterable[tuple[str, str]]) -> None:
    """Write (header, sequence) pairs as FASTA."""
    path.write_text(format_fasta(sequences))


def write_records(path: Path, records: Iterable[SequenceRecord]) -> None:
    """Write sequence records as FASTA."""
    write_fasta(path, ((record.header, record.sequence) for record in records))

"""Finds genome files, and reads the composition tables that `cladeweave windows` writes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from cladeweave.core.matrix import LabelledMatrix
from cladeweave.core.sequences import SequenceRecord
from cladeweave.errors import InputError, format_parameter, pluralise
from cladeweave.io.matrices import read_embeddings
from cladeweave.io.sequences import read_sequences
from cladeweave.io.text import list_sequence_files, strip_format_suffixes

type RecordLoader = Callable[[], Iterable[SequenceRecord]]
"""Returns one genome's records when it is called, so that only a few genomes are in memory at a time."""

BASELINE_FILE_NAME = "baseline.safetensors"
KMERS_FILE_NAME = "kmers.tsv"
CODONS_FILE_NAME = "codons.tsv"


def open_genomes(paths: Sequence[Path], names: Sequence[str] = ()) -> dict[str, RecordLoader]:
    """Return a loader for each genome, sorted by id. No file is read yet.

    Args:
        paths: Files of one genome each, or directories of such files.
        names: The id of each genome, in order. By default it is the file's name without its format suffixes.

    Raises:
        InputError: Two genomes have the same id, or the number of names is wrong.
    """
    genome_paths = list_sequence_files(paths)
    if names and len(names) != len(genome_paths):
        raise InputError(
            f"{format_parameter('names')} is given {pluralise(len(names), 'time')} for "
            f"{pluralise(len(genome_paths), 'genome')}; give it once for each genome, or omit it"
        )
    path_by_id: dict[str, Path] = {}
    for path, name in zip(genome_paths, names or map(strip_format_suffixes, genome_paths), strict=True):
        genome_id = " ".join(name.split())
        if genome_id in path_by_id:
            raise InputError(
                f"{path}: {path_by_id[genome_id]} is also the genome {genome_id!r}; keep one file for each genome"
            )
        path_by_id[genome_id] = path
    return {genome_id: partial(read_sequences, path_by_id[genome_id]) for genome_id in sorted(path_by_id)}


@dataclass(frozen=True)
class StoredCompositionTables:
    """The tables in directories that `cladeweave windows` wrote, one per shard. Each is read on first use."""

    directories: Sequence[Path]

    @cached_property
    def baseline(self) -> LabelledMatrix | None:
        """The 4-mer frequencies of each genome's windows."""
        return self._read_table(BASELINE_FILE_NAME)

    @cached_property
    def kmers(self) -> LabelledMatrix | None:
        """The 1- to 4-mer frequencies of each full genome."""
        return self._read_table(KMERS_FILE_NAME)

    @cached_property
    def codons(self) -> LabelledMatrix | None:
        """The codon frequencies of each genome that has genes."""
        return self._read_table(CODONS_FILE_NAME)

    def _read_table(self, file_name: str) -> LabelledMatrix | None:
        paths = [directory / file_name for directory in self.directories if (directory / file_name).exists()]
        return read_embeddings(paths) if paths else None

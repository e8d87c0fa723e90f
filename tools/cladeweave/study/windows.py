"""Samples random windows from a genome, and measures the composition of the full genome."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cladeweave.alphabet import BASE_INDEX, decode_sequence
from cladeweave.arrays import EncodedSequence, FloatArray
from cladeweave.encoders.kmer import count_kmers, list_kmers
from cladeweave.study.settings import WindowSettings

_MAX_AMBIGUOUS_FRACTION = 0.01  # of a window's bases
_KMER_LENGTHS = (1, 2, 3, 4)
COMPOSITION_COLUMNS = [kmer for k in _KMER_LENGTHS for kmer in list_kmers(k)]


@dataclass(frozen=True)
class Window:
    """A window of a genome.

    Attributes:
        contig: The name of its contig.
        start: Its zero-based position in the contig.
        bases: Its sequence.
    """

    contig: str
    start: int
    bases: EncodedSequence


@dataclass(frozen=True, kw_only=True)
class SampledGenome:
    """A genome's windows and composition.

    Attributes:
        id: The genome's id.
        windows: The sampled windows. There are none if no contig holds a full window of unambiguous bases.
        base_count: The length of the genome.
        ambiguous_fraction: The fraction of its bases that are ambiguous.
        kmer_frequencies: The frequency of each of `COMPOSITION_COLUMNS`. Those of each length sum to 1.
        codon_frequencies: The frequency of each codon, or None if the genome has no known genes.
    """

    id: str
    windows: list[Window]
    base_count: int
    ambiguous_fraction: float
    kmer_frequencies: FloatArray
    codon_frequencies: FloatArray | None = None

    def format_records(self) -> list[tuple[str, str]]:
        """Return each window's FASTA header and sequence."""
        records = []
        for number, window in enumerate(self.windows, 1):
            location = f"{window.contig}:{window.start + 1}-{window.start + len(window.bases)}"
            records.append((f"{self.id}/{number}\t{location}", decode_sequence(window.bases)))
        return records


def parse_genome_id(header: str) -> str | None:
    """Return the genome's id in a header from `SampledGenome.format_records`, or None for any other header."""
    window_id, _, _ = header.partition("\t")
    genome_id, _, _ = window_id.rpartition("/")
    return genome_id or None


def compute_gc_content(kmer_frequencies: FloatArray) -> FloatArray:
    """Return the GC content from frequencies whose last axis is `COMPOSITION_COLUMNS`."""
    return kmer_frequencies[..., COMPOSITION_COLUMNS.index("C")] + kmer_frequencies[..., COMPOSITION_COLUMNS.index("G")]


def sample_genome(
    genome_id: str, contigs: Sequence[tuple[str, EncodedSequence]], settings: WindowSettings
) -> SampledGenome:
    """Sample windows that neither overlap nor span contigs. The sample depends only on the seed and this genome.

    Args:
        genome_id: The genome's id.
        contigs: Each contig's name and sequence.
        settings: The length and coverage of the windows.
    """
    rng = np.random.default_rng([settings.seed, *hashlib.sha256(genome_id.encode()).digest()])
    window_length = settings.window
    kmer_counts = {k: np.zeros(4**k) for k in _KMER_LENGTHS}
    base_count = 0
    candidates = []
    for contig, bases in contigs:
        base_count += len(bases)
        for k in _KMER_LENGTHS:
            kmer_counts[k] += count_kmers(bases, k)
        candidates += [(contig, bases, start) for start in _find_window_starts(bases, window_length, rng)]

    window_count = max(1, round(settings.coverage * base_count / window_length))
    windows = []
    for index in np.sort(rng.permutation(len(candidates))[:window_count]):
        contig, bases, start = candidates[index]
        windows.append(Window(contig, start, bases[start : start + window_length].copy()))
    return SampledGenome(
        id=genome_id,
        windows=windows,
        base_count=base_count,
        ambiguous_fraction=float(1 - kmer_counts[1].sum() / max(1, base_count)),
        kmer_frequencies=np.concatenate([counts / max(1, counts.sum()) for counts in kmer_counts.values()]),
    )


def _find_window_starts(bases: EncodedSequence, window_length: int, rng: np.random.Generator) -> list[int]:
    """Tile a contig from a random offset, and return the starts of the tiles with few ambiguous bases."""
    tile_count, remainder = divmod(len(bases), window_length)
    offset = int(rng.integers(remainder + 1))
    tiles = bases[offset : offset + tile_count * window_length].reshape(-1, window_length)
    ambiguous_fractions = (BASE_INDEX.take(tiles) < 0).mean(1)
    return (offset + window_length * np.flatnonzero(ambiguous_fractions <= _MAX_AMBIGUOUS_FRACTION)).tolist()

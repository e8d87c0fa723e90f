"""The `windows` command, which samples windows from genome files and tabulates their composition."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cladeweave.encoders.kmer import list_kmers
from cladeweave.io.genomes import BASELINE_FILE_NAME, CODONS_FILE_NAME, KMERS_FILE_NAME, open_genomes
from cladeweave.io.matrices import tabulate_matrix, write_matrix
from cladeweave.io.outputs import stage_directory, write_text
from cladeweave.io.sequences import format_fasta
from cladeweave.io.tables import write_table
from cladeweave.study.genomes import GenomeTables, SampledGenomes, check_genomes, sample_genomes, tabulate_genomes
from cladeweave.study.settings import WindowSettings
from cladeweave.study.windows import COMPOSITION_COLUMNS


@dataclass(frozen=True)
class GenomeFiles:
    """The genomes to read.

    Attributes:
        genomes: Files of one genome each, or directories of such files.
        names: The id of each genome, in order. By default it comes from the file's name.
        cds: Coding sequences, in one file per genome.
        codons: Whether genes are called if there is no `cds`.
        skip_unreadable: Whether an unreadable genome is omitted, instead of being an error.
    """

    genomes: Sequence[Path]
    names: Sequence[str] = ()
    cds: Sequence[Path] = ()
    codons: bool = True
    skip_unreadable: bool = False


def run_windows(
    files: GenomeFiles, output_directory: Path, settings: WindowSettings, *, threads: int = 1
) -> SampledGenomes:
    """Write `windows.fasta` and the genomes' tables to `output_directory`, and return the windows."""
    with stage_directory(output_directory, "windows", [*files.genomes, *files.cds]) as staged_directory:
        genomes = open_genomes(files.genomes, files.names)
        sampled = sample_genomes(genomes, settings, cds=open_genomes(files.cds), codons=files.codons, threads=threads)
        check_genomes(sampled, skip_unreadable=files.skip_unreadable)
        fasta_blocks = (format_fasta(genome.format_records()) for genome in sampled.genomes)
        write_text(staged_directory / "windows.fasta", fasta_blocks)
        write_genome_tables(tabulate_genomes(sampled), staged_directory)
    return sampled


def write_genome_tables(tables: GenomeTables, directory: Path) -> None:
    """Write `genomes.tsv`, and those of the k-mer table, the codon table and the baseline that have rows."""
    write_table(directory / "genomes.tsv", tables.statistics)
    if tables.kmers:
        write_table(directory / KMERS_FILE_NAME, tabulate_matrix(tables.kmers, COMPOSITION_COLUMNS))
    if tables.codons:
        write_table(directory / CODONS_FILE_NAME, tabulate_matrix(tables.codons, list_kmers(3)))
    if tables.baseline:
        write_matrix(tables.baseline, "embeddings", directory / BASELINE_FILE_NAME)

"""Samples windows from many genomes, and tabulates their composition."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from cladeweave.arrays import FloatArray
from cladeweave.core.matrix import LabelledMatrix
from cladeweave.core.names import NameMatcher
from cladeweave.core.table import Cell, Table
from cladeweave.encoders.kmer import KmerEncoder
from cladeweave.encoders.protocol import EncoderSettings
from cladeweave.errors import InputError, format_names, format_parameter
from cladeweave.io.genomes import RecordLoader
from cladeweave.runtime.extras import has_extra
from cladeweave.runtime.threads import map_in_threads
from cladeweave.study.codons import call_genes, compute_codon_frequencies
from cladeweave.study.embedding import WindowGroup, embed_groups
from cladeweave.study.settings import WindowSettings
from cladeweave.study.windows import SampledGenome, compute_gc_content, sample_genome

logger = logging.getLogger(__name__)

_MAX_LISTED_IDS = 20
_STATISTIC_DECIMALS = 6
_FREQUENCY_DECIMALS = 8


@dataclass(frozen=True)
class SampledGenomes:
    """The windows of many genomes.

    Attributes:
        genomes: Each genome that could be read.
        unreadable: The error message of each other genome, by id.
        settings: How the windows were sampled.
    """

    genomes: list[SampledGenome]
    unreadable: dict[str, str]
    settings: WindowSettings

    @property
    def too_short_ids(self) -> list[str]:
        """The genomes that hold no full window."""
        return [genome.id for genome in self.genomes if not genome.windows]

    @property
    def window_groups(self) -> dict[str, WindowGroup]:
        """The windows of each genome that has any, by id."""
        usable_genomes = [genome for genome in self.genomes if genome.windows]
        return {genome.id: [window.bases for window in genome.windows] for genome in usable_genomes}


@dataclass(frozen=True, eq=False, kw_only=True)
class GenomeTables:
    """What is known of the genomes, without their windows. A matrix is None if it would have no rows.

    Attributes:
        settings: How the windows were sampled.
        statistics: Each genome's status, length, window count and GC content, as in `genomes.tsv`.
        too_short_ids: The genomes that hold no full window.
        unreadable_ids: The genomes that could not be read.
        baseline: The 4-mer frequencies of each genome's windows, which are the control for a model's embeddings.
        kmers: The 1- to 4-mer frequencies of each full genome.
        codons: The codon frequencies of each genome that has genes.
    """

    settings: WindowSettings
    statistics: Table = field(repr=False)
    too_short_ids: list[str]
    unreadable_ids: list[str]
    baseline: LabelledMatrix | None
    kmers: LabelledMatrix | None
    codons: LabelledMatrix | None


@dataclass(frozen=True, eq=False)
class GenomeEmbeddings:
    """The result of `embed_genomes`.

    Attributes:
        layers: One matrix per requested layer, with a row per genome, sorted by id.
        tables: The genomes' composition, and the genomes that were omitted.
    """

    layers: list[LabelledMatrix]
    tables: GenomeTables = field(repr=False)

    @property
    def embeddings(self) -> LabelledMatrix:
        """The embeddings of the only layer, or of the last if several were requested."""
        return self.layers[-1]


def sample_genomes(
    genomes: Mapping[str, RecordLoader],
    settings: WindowSettings,
    *,
    cds: Mapping[str, RecordLoader],
    codons: bool,
    threads: int,
) -> SampledGenomes:
    """Sample each genome's windows, and count its k-mers and codons.

    Args:
        genomes: The loader of each genome's contigs, by id.
        settings: The length and coverage of the windows.
        cds: The loader of each genome's coding sequences, by a name like the genome's. It may be empty.
        codons: Whether genes are called if `cds` is empty.
        threads: The number of threads.

    Raises:
        InputError: `cds` lacks a genome.
    """
    cds_by_id = _match_cds(genomes, cds) if cds else {}
    should_call_genes = codons and not cds
    if should_call_genes and not has_extra("study"):
        logger.warning("Codons are not counted, because calling genes needs the `study` extra.")
        should_call_genes = False

    def load_and_sample(genome_id: str) -> SampledGenome | InputError:
        try:
            contigs = [(record.header.split()[0], record.encode_ungapped()) for record in genomes[genome_id]()]
            genes = [record.encode_ungapped() for record in cds_by_id[genome_id]()] if cds else []
        except InputError as error:
            return InputError(str(error))  # without the traceback, which holds the file's text
        genome = sample_genome(genome_id, contigs, settings)
        if should_call_genes and genome.windows:
            genes = call_genes([bases for _, bases in contigs])
        frequencies = compute_codon_frequencies(genes)
        return replace(genome, codon_frequencies=frequencies) if frequencies.any() else genome

    sampled_genomes = []
    unreadable = {}
    outcomes = map_in_threads(load_and_sample, list(genomes), threads, "Sampling windows")
    for genome_id, outcome in zip(genomes, outcomes, strict=True):
        if isinstance(outcome, InputError):
            unreadable[genome_id] = str(outcome)
        else:
            sampled_genomes.append(outcome)
    return SampledGenomes(sampled_genomes, unreadable, settings)


def _match_cds(genome_ids: Iterable[str], cds: Mapping[str, RecordLoader]) -> dict[str, RecordLoader]:
    matcher = NameMatcher(cds)
    cds_by_id = {}
    missing_ids = []
    for genome_id in genome_ids:
        cds_name = matcher.find_genome(genome_id)
        if cds_name:
            cds_by_id[genome_id] = cds[cds_name]
        else:
            missing_ids.append(genome_id)
    if missing_ids:
        raise InputError(
            f"{format_parameter('cds')}: nothing is named like the genomes {format_names(missing_ids)}; "
            "give coding sequences for each genome"
        )
    return cds_by_id


def check_genomes(sampled: SampledGenomes, *, skip_unreadable: bool, other_error: str | None = None) -> None:
    """Report every unusable genome at once: in one error or, if there is no error, in warnings.

    Args:
        sampled: The genomes.
        skip_unreadable: Whether an unreadable genome is omitted, instead of being an error.
        other_error: The message of another error about these genomes, to raise with the others.
    """
    errors = [other_error] if other_error else []
    if sampled.unreadable and not skip_unreadable:
        first_error = next(iter(sampled.unreadable.values()))
        errors.append(
            f"{first_error}. Unreadable: {format_names(sampled.unreadable, _MAX_LISTED_IDS)}; "
            f"{format_parameter('skip_unreadable', True)} leaves these out"
        )
    warnings = []
    if sampled.too_short_ids:
        warnings.append(
            f"Too short for one window, so left out: {format_names(sampled.too_short_ids, _MAX_LISTED_IDS)}"
        )
    if errors:
        raise InputError(". ".join(errors + warnings))
    warnings += [f"Left out {message}" for message in sampled.unreadable.values()]
    for warning in warnings:
        logger.warning(warning)


def tabulate_genomes(sampled: SampledGenomes) -> GenomeTables:
    """Return the composition of the genomes, and the k-mer baseline of their windows."""
    usable_genomes = [genome for genome in sampled.genomes if genome.windows]
    baseline = None
    if usable_genomes:
        encoder = KmerEncoder(EncoderSettings("kmer", pool_last=0))
        [baseline] = embed_groups(encoder, sampled.window_groups, sampled.settings.window, are_genomes=True)
    return GenomeTables(
        settings=sampled.settings,
        statistics=_tabulate_statistics(sampled),
        too_short_ids=sampled.too_short_ids,
        unreadable_ids=list(sampled.unreadable),
        baseline=baseline,
        kmers=_stack_frequencies({genome.id: genome.kmer_frequencies for genome in usable_genomes}),
        codons=_stack_frequencies(
            {genome.id: genome.codon_frequencies for genome in usable_genomes if genome.codon_frequencies is not None}
        ),
    )


def _stack_frequencies(frequencies_by_id: Mapping[str, FloatArray]) -> LabelledMatrix | None:
    """The values are rounded as in their files, so that an analysis gives the same result from either."""
    if not frequencies_by_id:
        return None
    values = np.array(list(frequencies_by_id.values())).round(_FREQUENCY_DECIMALS)
    return LabelledMatrix(list(frequencies_by_id), values)


def _tabulate_statistics(sampled: SampledGenomes) -> Table:
    rows: list[list[Cell]] = [
        [
            genome.id,
            "ok" if genome.windows else "too short",
            genome.base_count,
            len(genome.windows),
            round(float(compute_gc_content(genome.kmer_frequencies)), _STATISTIC_DECIMALS),
            round(genome.ambiguous_fraction, _STATISTIC_DECIMALS),
        ]
        for genome in sampled.genomes
    ]
    rows += [[genome_id, "unreadable", None, None, None, None] for genome_id in sampled.unreadable]
    return Table(["id", "status", "bases", "windows", "gc", "ambiguous_share"], rows)

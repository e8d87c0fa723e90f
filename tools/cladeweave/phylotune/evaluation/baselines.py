"""Runs MMseqs2, BLAST and Kraken2 as baselines for the classifiers."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cladeweave.alphabet import decode_sequence
from cladeweave.arrays import EncodedSequence, TaxonIds
from cladeweave.io.outputs import write_text
from cladeweave.io.sequences import format_fasta
from cladeweave.phylotune.evaluation.datasets import LabelledSequences
from cladeweave.phylotune.evaluation.predictions import Predictions
from cladeweave.runtime.programs import find_program, run_program

type _Lineage = tuple[int, ...]

# A record's id is one of these letters, followed by the record's index.
_QUERY_PREFIX = "q"
_TRAINING_PREFIX = "r"


@dataclass(frozen=True)
class _BaselineJob:
    """The inputs of one run. `directory` is its working directory, and holds `queries.fasta`."""

    directory: Path
    training_set: LabelledSequences
    query_count: int
    threads: int


@dataclass(frozen=True)
class Baseline:
    """An external program that assigns taxa.

    Attributes:
        name: The method's name in the results.
        executables: The executables that it needs.
        debian_package: The package that provides them.
        run_job: Runs the program in a prepared directory.
    """

    name: str
    executables: tuple[str, ...]
    debian_package: str
    run_job: Callable[[_BaselineJob], Predictions]

    def is_installed(self) -> bool:
        """Return whether all of the baseline's executables are on the path."""
        return all(find_program([executable]) for executable in self.executables)

    def predict_taxa(
        self, training_set: LabelledSequences, queries: Sequence[EncodedSequence], threads: int
    ) -> Predictions:
        """Build the program's database from `training_set`, and return its predictions for `queries`."""
        with tempfile.TemporaryDirectory(prefix="cladeweave-") as directory_name:
            directory = Path(directory_name)
            _write_numbered_fasta(directory / "queries.fasta", _QUERY_PREFIX, queries)
            return self.run_job(_BaselineJob(directory, training_set, len(queries), threads))


def _write_numbered_fasta(path: Path, prefix: str, sequences: Iterable[EncodedSequence]) -> None:
    records = [(f"{prefix}{index}", decode_sequence(bases)) for index, bases in enumerate(sequences)]
    write_text(path, format_fasta(records))


def _run_mmseqs(job: _BaselineJob) -> Predictions:
    _write_numbered_fasta(job.directory / "known.fasta", _TRAINING_PREFIX, job.training_set.sequences)
    command = (
        "mmseqs easy-search queries.fasta known.fasta hits.tsv tmp --search-type 3 --strand 1 -k 11 --max-seqs 30 "
        f"--format-output query,target,pident,bits --threads {job.threads}"
    )
    run_program(command.split(), job.directory)
    return _parse_best_hits((job.directory / "hits.tsv").read_text(), job)


def _run_blast(job: _BaselineJob) -> Predictions:
    _write_numbered_fasta(job.directory / "known.fasta", _TRAINING_PREFIX, job.training_set.sequences)
    run_program(["makeblastdb", "-in", "known.fasta", "-dbtype", "nucl"], job.directory)
    command = f"blastn -query queries.fasta -db known.fasta -strand plus -max_target_seqs 5 -num_threads {job.threads}"
    hit_table = run_program([*command.split(), "-outfmt", "6 qseqid stitle pident bitscore"], job.directory)
    return _parse_best_hits(hit_table, job)


def _parse_best_hits(hit_table: str, job: _BaselineJob) -> Predictions:
    """Predict the lineage of each query's best hit, with its identity as confidence and 1 - identity as novelty."""
    training_taxa = job.training_set.taxon_ids
    taxa = np.full((job.query_count, training_taxa.shape[1]), -1)
    identities = np.zeros(job.query_count)
    best_bit_scores = np.zeros(job.query_count)
    for line in hit_table.splitlines():
        query_id, hit_id, percent_identity, bit_score = line.split()
        query_index = int(query_id.removeprefix(_QUERY_PREFIX))
        if float(bit_score) > best_bit_scores[query_index]:
            best_bit_scores[query_index] = float(bit_score)
            taxa[query_index] = training_taxa[int(hit_id.removeprefix(_TRAINING_PREFIX))]
            identities[query_index] = float(percent_identity) / 100
    confidence = np.where(taxa >= 0, identities[:, None], 0)
    return Predictions(best_taxa=taxa, called_taxa=taxa, confidence=confidence, novelty=1 - confidence)


def _run_kraken(job: _BaselineJob) -> Predictions:
    """Predict Kraken2's own call, which may stop at any rank. The confidence is the fraction of k-mers in the taxon."""
    taxids = _assign_kraken_taxids(job.training_set.taxon_ids)
    _build_kraken_database(job, taxids)
    output = run_program(["kraken2", "--db", "db", "--threads", job.threads, "queries.fasta"], job.directory)

    rank_count = job.training_set.taxon_ids.shape[1]
    lineage_of_taxid = np.full((len(taxids) + 1, rank_count), -1)  # the taxid 0 means unclassified
    for lineage, taxid in taxids.items():
        lineage_of_taxid[taxid, : len(lineage)] = lineage
    taxa = np.full((job.query_count, rank_count), -1)
    confidence = np.zeros((job.query_count, rank_count))
    for line in output.splitlines():
        _, query_id, called_taxid, _, kmer_runs = line.split("\t")
        query_index = int(query_id.removeprefix(_QUERY_PREFIX))
        # Each run is TAXID:COUNT, where "A" stands for k-mers with an ambiguous base.
        runs = [run.replace("A", "0").split(":") for run in kmer_runs.split()]
        run_taxids, kmer_counts = np.array(runs, int).T
        called_lineage = lineage_of_taxid[int(called_taxid)]
        is_in_taxon = (lineage_of_taxid[run_taxids] == called_lineage) & (called_lineage >= 0)
        taxa[query_index] = called_lineage
        confidence[query_index] = kmer_counts @ is_in_taxon / max(1, kmer_counts.sum())
    return Predictions(best_taxa=taxa, called_taxa=taxa, confidence=confidence, novelty=1 - confidence)


def _assign_kraken_taxids(taxon_ids: TaxonIds) -> dict[_Lineage, int]:
    """Number the root, which is the empty lineage, and each lineage that ends in a taxon. The root gets 1."""
    lineages: set[_Lineage] = {()}
    for row in taxon_ids.tolist():
        lineages.update(tuple(row[: rank_index + 1]) for rank_index, taxon in enumerate(row) if taxon >= 0)
    return {lineage: taxid for taxid, lineage in enumerate(sorted(lineages), 1)}


def _find_kraken_taxid(lineage: _Lineage, taxids: dict[_Lineage, int]) -> int:
    """Return the taxid of the lowest taxon in `lineage`."""
    while lineage not in taxids:
        lineage = lineage[:-1]
    return taxids[lineage]


def _build_kraken_database(job: _BaselineJob, taxids: dict[_Lineage, int]) -> None:
    node_lines = []
    name_lines = []
    for lineage, taxid in taxids.items():
        parent_taxid = _find_kraken_taxid(lineage[:-1], taxids)
        node_lines.append(f"{taxid}\t|\t{parent_taxid}\t|\tno rank\t|\n")
        name_lines.append(f"{taxid}\t|\tt{taxid}\t|\t\t|\tscientific name\t|\n")
    taxonomy_directory = job.directory / "db/taxonomy"
    taxonomy_directory.mkdir(parents=True)
    write_text(taxonomy_directory / "nodes.dmp", node_lines)
    write_text(taxonomy_directory / "names.dmp", name_lines)

    records = []
    for index, bases in enumerate(job.training_set.sequences):
        taxid = _find_kraken_taxid(tuple(job.training_set.taxon_ids[index].tolist()), taxids)
        records.append((f"{_TRAINING_PREFIX}{index}|kraken:taxid|{taxid}", decode_sequence(bases)))
    write_text(job.directory / "library.fasta", format_fasta(records))
    run_program(["kraken2-build", "--db", "db", "--add-to-library", "library.fasta", "--no-masking"], job.directory)
    run_program(["kraken2-build", "--db", "db", "--build"], job.directory)


BASELINES = (
    Baseline(name="MMseqs2", executables=("mmseqs",), debian_package="mmseqs2", run_job=_run_mmseqs),
    Baseline(name="BLAST", executables=("makeblastdb", "blastn"), debian_package="ncbi-blast+", run_job=_run_blast),
    Baseline(name="Kraken2", executables=("kraken2-build", "kraken2"), debian_package="kraken2", run_job=_run_kraken),
)

"""Runs VSEARCH's SINTAX classifier on the `queries.fasta` of a directory, and reads its calls."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from cladeweave.core.sequences import SequenceRecord
from input_files import write_fasta
from measure import Cost, run_commands

type Lineage = tuple[str, ...]
"""Taxon names from the highest rank down. A lineage also identifies its last taxon."""

CUTOFFS = [0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 1.0]
_RANK_CODES = "dkpcofg"
_PREDICTION_PATTERN = re.compile(r":(?P<taxon_index>\d+)\((?P<support>[\d.]+)\)")


def run_sintax(
    directory: Path, records: Iterable[SequenceRecord], lineages: Mapping[str, Lineage], threads: int
) -> Cost:
    """Write a SINTAX database, classify the queries, and return the cost of the classification.

    Args:
        directory: The working directory.
        records: The reference sequences.
        lineages: The lineage of each record down to its genus, by header.
        threads: The number of threads. The calls are reproducible only with one.
    """
    # The database has indices in place of taxon names, which could contain SINTAX's delimiters.
    index_by_taxon = {taxon: index for index, taxon in enumerate(_list_taxa(lineages))}
    database = []
    for record in records:
        lineage = lineages[record.header]
        rank_codes = _RANK_CODES[-len(lineage) :]
        depths = range(1, len(lineage) + 1)
        fields = [f"{code}:{index_by_taxon[lineage[:depth]]}" for code, depth in zip(rank_codes, depths, strict=True)]
        database.append((f"{record.header};tax={','.join(fields)};", record.sequence))
    write_fasta(directory / "sintax.fasta", database)
    options = f"--db sintax.fasta --tabbedout sintax.txt --threads {threads} --randseed 1"
    return run_commands(directory, ["vsearch", "--sintax", "queries.fasta", *options.split()])


def read_sintax_calls(directory: Path, lineages: Mapping[str, Lineage]) -> dict[float, dict[str, Lineage]]:
    """Return the called lineages, by cutoff and then by query. Pass the same `lineages` as to `run_sintax`."""
    taxa = _list_taxa(lineages)
    calls_by_cutoff: dict[float, dict[str, Lineage]] = {cutoff: {} for cutoff in CUTOFFS}
    for line in (directory / "sintax.txt").read_text().splitlines():
        query_name, predictions = line.split("\t")[:2]
        for prediction in _PREDICTION_PATTERN.finditer(predictions):
            for cutoff, calls in calls_by_cutoff.items():
                if float(prediction["support"]) >= cutoff:
                    calls[query_name] = taxa[int(prediction["taxon_index"])]
    return calls_by_cutoff


def _list_taxa(lineages: Mapping[str, Lineage]) -> list[Lineage]:
    taxa: set[Lineage] = set()
    for lineage in lineages.values():
        taxa.update(lineage[:depth] for depth in range(1, len(lineage) + 1))
    return sorted(taxa)

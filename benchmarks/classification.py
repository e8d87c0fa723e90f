"""Holds out families, genera and single sequences, and scores the calls of cladeweave and of SINTAX."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

import cladeweave as cw
from cladeweave.io.calls import read_calls
from cladeweave.io.sequences import read_sequences
from cladeweave.io.taxonomy import read_taxonomy
from input_files import FERN_DATASET, get_dataset_directory, reset_directory, write_records
from measure import Prediction, print_calibration, print_table, run_cladeweave
from sintax import CUTOFFS, Lineage, read_sintax_calls, run_sintax

# The dataset and the marker, by the label of their rows.
DATASETS = {
    "rbcL": (FERN_DATASET, "rbcL"),
    "16S gold": ("bacteria-16s-gold", "16S"),
    "ITS2": ("plants-its2-bavaria", "ITS2"),
}
_HELD_OUT_SEQUENCE_FRACTION = 0.1
_HELD_OUT_FRACTION_BY_RANK = {"family": 0.06, "genus": 0.12}
_MAX_HELD_OUT_TAXON_SIZE = 30  # sequences


class Scores(NamedTuple):
    """A classifier's accuracy. A call is exact if it is the query's smallest taxon that the reference has.

    Attributes:
        unit_score: The mean of `known_exact` and `novel_exact`.
        known_exact: The fraction of exact calls among the queries whose genus is in the reference.
        novel_exact: The fraction of exact calls among the other queries.
        over_called: The fraction of those other queries that are assigned to a taxon that is not theirs.
    """

    unit_score: float
    known_exact: float
    novel_exact: float
    over_called: float


@dataclass(frozen=True)
class Replicate:
    """The results for one dataset and one seed.

    Attributes:
        scores: The scores of cladeweave.
        seconds: The duration of `cladeweave classify`.
        genus_predictions: The confidence of each query's best genus, and whether that genus is correct.
        sintax_scores: The scores of SINTAX, by cutoff.
        sintax_seconds: The duration of SINTAX on one thread.
    """

    scores: Scores
    seconds: float
    genus_predictions: list[Prediction]
    sintax_scores: dict[float, Scores]
    sintax_seconds: float


def truncate_to_genus(taxonomy: cw.Taxonomy) -> dict[str, Lineage]:
    """Return each lineage without the ranks below genus."""
    rank_count = taxonomy.ranks.index("genus") + 1
    return {name: lineage[:rank_count] for name, lineage in taxonomy.lineages.items()}


def select_held_out_names(lineages: Mapping[str, Lineage], ranks: Sequence[str], rng: np.random.Generator) -> set[str]:
    """Return the names of some random sequences, and of all sequences in some small random families and genera."""
    held_out_names = {name for name in lineages if rng.random() < _HELD_OUT_SEQUENCE_FRACTION}
    for rank, fraction in _HELD_OUT_FRACTION_BY_RANK.items():
        rank_index = ranks.index(rank)
        names_by_taxon = defaultdict(list)
        for name, lineage in lineages.items():
            if lineage[rank_index]:
                names_by_taxon[lineage[: rank_index + 1]].append(name)
        small_taxa = [names for names in names_by_taxon.values() if len(names) <= _MAX_HELD_OUT_TAXON_SIZE]
        taxon_count = round(fraction * len(names_by_taxon))
        for index in rng.permutation(len(small_taxa))[:taxon_count]:
            held_out_names.update(small_taxa[index])
    return held_out_names


def score_calls(
    called_lineages: Mapping[str, Lineage], true_lineages: Mapping[str, Lineage], reference_taxa: Set[Lineage]
) -> Scores:
    """Score a classifier's calls.

    Args:
        called_lineages: The call for each query. A query that is absent is unassigned.
        true_lineages: The lineage of each query to score, down to its genus.
        reference_taxa: Every taxon in the reference, including the empty lineage.
    """
    is_known_exact = []
    is_novel_exact = []
    is_over_called = []
    for name, true_lineage in true_lineages.items():
        called_lineage = _strip_unnamed_ranks(called_lineages.get(name, ())[: len(true_lineage)])
        expected_lineage = true_lineage
        while expected_lineage and expected_lineage not in reference_taxa:
            expected_lineage = expected_lineage[:-1]
        if expected_lineage == true_lineage:
            is_known_exact.append(called_lineage == expected_lineage)
        else:
            is_novel_exact.append(called_lineage == expected_lineage)
            is_over_called.append(called_lineage != true_lineage[: len(called_lineage)])
    known_exact = float(np.mean(is_known_exact))
    novel_exact = float(np.mean(is_novel_exact))
    return Scores(
        unit_score=(known_exact + novel_exact) / 2,
        known_exact=known_exact,
        novel_exact=novel_exact,
        over_called=float(np.mean(is_over_called)),
    )


def _strip_unnamed_ranks(lineage: Lineage) -> Lineage:
    while lineage and not lineage[-1]:
        lineage = lineage[:-1]
    return lineage


def run_replicate(dataset_directory: Path, marker: str, seed: int, directory: Path) -> Replicate:
    """Hold out some of a marker's sequences, and classify them with both classifiers in `directory`."""
    reset_directory(directory)
    taxonomy_path = dataset_directory / "taxonomy.tsv"
    taxonomy = read_taxonomy(taxonomy_path)
    records = read_sequences(dataset_directory / f"{marker}.fasta.gz")
    all_lineages = truncate_to_genus(taxonomy)
    lineages = {record.header: all_lineages[record.header] for record in records}
    held_out_names = select_held_out_names(lineages, taxonomy.ranks, np.random.default_rng(seed))
    reference_records = [record for record in records if record.header not in held_out_names]
    write_records(directory / "marker.fasta", reference_records)
    write_records(directory / "queries.fasta", (record for record in records if record.header in held_out_names))
    reference_taxa = set()
    for record in reference_records:
        for depth in range(len(taxonomy.ranks)):
            reference_taxa.add(_strip_unnamed_ranks(lineages[record.header][:depth]))
    true_lineages = {name: lineages[name] for name in held_out_names if lineages[name][-1]}

    run_cladeweave(directory, "build --sequences marker.fasta --out reference", "--taxonomy", taxonomy_path)
    cost = run_cladeweave(directory, "classify --reference reference --queries queries.fasta --out calls.tsv")
    called_lineages = {}
    genus_predictions = []
    for call in read_calls(directory / "calls.tsv"):
        called_lineages[call.id] = tuple(call.lineage.split(";"))
        if call.id in true_lineages and "genus" in call.by_rank:
            genus_call = call.by_rank["genus"]
            genus_predictions.append((genus_call.confidence, genus_call.best_taxon == true_lineages[call.id][-1]))

    sintax_cost = run_sintax(directory, reference_records, lineages, threads=1)
    sintax_scores = {
        cutoff: score_calls(calls, true_lineages, reference_taxa)
        for cutoff, calls in read_sintax_calls(directory, lineages).items()
    }
    return Replicate(
        scores=score_calls(called_lineages, true_lineages, reference_taxa),
        seconds=cost.seconds,
        genus_predictions=genus_predictions,
        sintax_scores=sintax_scores,
        sintax_seconds=sintax_cost.seconds,
    )


def run_benchmark(data_directory: Path, work_directory: Path, seeds: Sequence[int]) -> None:
    """Print the mean scores over `seeds`, with SINTAX at its best cutoff, and the calibration of genus calls."""
    rows = []
    genus_predictions = []
    for label, (dataset, marker) in DATASETS.items():
        dataset_directory = get_dataset_directory(data_directory, dataset)
        replicates = []
        for seed in seeds:
            replicate = run_replicate(dataset_directory, marker, seed, work_directory / f"taxa-{marker}-{seed}")
            replicates.append(replicate)
            genus_predictions += replicate.genus_predictions
        scores = _average_scores([replicate.scores for replicate in replicates])
        seconds = np.mean([replicate.seconds for replicate in replicates])
        rows.append([label, "cladeweave", *(f"{score:.3f}" for score in scores), f"{seconds:.1f}"])
        cutoff, scores = _select_best_cutoff(replicates)
        seconds = np.mean([replicate.sintax_seconds for replicate in replicates])
        rows.append([label, f"SINTAX at {cutoff}", *(f"{score:.3f}" for score in scores), f"{seconds:.1f}"])
    print("### Taxon calls\n")
    print_table(["Set", "Classifier", "Unit score", "Known genera", "Novel genera", "Over-called", "Seconds"], rows)
    print_calibration("Mean genus confidence", genus_predictions)


def _select_best_cutoff(replicates: Sequence[Replicate]) -> tuple[float, Scores]:
    """Return the SINTAX cutoff with the greatest mean unit score, and its mean scores."""
    mean_scores = {}
    for cutoff in CUTOFFS:
        mean_scores[cutoff] = _average_scores([replicate.sintax_scores[cutoff] for replicate in replicates])
    best_cutoff = max(CUTOFFS, key=lambda cutoff: mean_scores[cutoff].unit_score)
    return best_cutoff, mean_scores[best_cutoff]


def _average_scores(scores: Sequence[Scores]) -> Scores:
    return Scores(*np.mean(scores, axis=0))

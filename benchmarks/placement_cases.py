"""The trees from which tips are held out, and the input files that every placer receives."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import cladeweave as cw
from cladeweave.core.tree_edits import prune_tips, retain_tips
from cladeweave.io.sequences import read_sequences
from input_files import FERN_DATASET, FERN_MARKERS, get_dataset_directory, reset_directory, write_fasta
from measure import run_cladeweave

_HELD_OUT_CLADE_SIZES = range(3, 11)
_SIMULATION_OPTIONS = "--queries 0 --sites 1500 --indel-rate 0.002 --seed 100"


@dataclass(frozen=True)
class Case:
    """One placement experiment.

    Attributes:
        dataset: The name of a real dataset, or the number of tips to simulate.
        markers: The markers to use. The peers run only if there is exactly one.
        held_out_count: The number of tips to hold out. With `holds_out_clades`, it is a minimum.
        fragment_length: The number of bases in each query, or None for full-length queries.
        holds_out_clades: Whether small clades are held out, rather than independent tips.
    """

    dataset: str | int
    markers: tuple[str, ...]
    held_out_count: int
    fragment_length: int | None = None
    holds_out_clades: bool = False


@dataclass(frozen=True)
class Dataset:
    """The data of a case, before any tip is held out.

    Attributes:
        true_tree: The simulated or published tree, restricted to the tips that have a sequence.
        alignments: The aligned sequences, by marker and then by tip name.
        taxonomy_path: The taxonomy table, or None if the dataset has none.
    """

    true_tree: cw.Tree
    alignments: dict[str, dict[str, str]]
    taxonomy_path: Path | None


CASES = {
    "rbcL": Case(FERN_DATASET, ("rbcL",), held_out_count=200),
    "trnL-trnF": Case(FERN_DATASET, ("trnL-trnF",), held_out_count=200),
    "simulated-10000": Case(10_000, ("marker1",), held_out_count=500),
    "simulated-1000": Case(1000, ("marker1",), held_out_count=100),
    "16S": Case("bacteria-16s-bv652", ("16S",), held_out_count=65),
    "rose-m1": Case("sim-rose-1000m1", ("sim",), held_out_count=100),
    "rose-m4": Case("sim-rose-1000m4", ("sim",), held_out_count=100),
    "fragments": Case(FERN_DATASET, ("rbcL",), held_out_count=200, fragment_length=250),
    "clades": Case(FERN_DATASET, ("rbcL",), held_out_count=200, holds_out_clades=True),
    "seven-markers": Case(FERN_DATASET, FERN_MARKERS, held_out_count=200),
}


def load_dataset(case: Case, data_directory: Path, work_directory: Path) -> Dataset:
    """Read the case's real dataset from `data_directory`, or simulate one in `work_directory`."""
    if isinstance(case.dataset, int):
        directory = work_directory / f"simulated-{case.dataset}"
        run_cladeweave(work_directory, f"simulate --tips {case.dataset} {_SIMULATION_OPTIONS}", "--out", directory)
        path_template = "aligned/{}.fasta"
    else:
        directory = get_dataset_directory(data_directory, case.dataset)
        path_template = "{}.aln.fasta.gz"
    alignments = {}
    sequence_names: set[str] = set()
    for marker in case.markers:
        records = read_sequences(directory / path_template.format(marker))
        alignments[marker] = {record.header: record.sequence for record in records}
        sequence_names.update(alignments[marker])

    # EPA-ng needs a binary tree, so ROSE's model tree is used where there is one.
    model_tree_path = directory / "model-tree.nwk"
    tree = cw.read_tree(model_tree_path if model_tree_path.exists() else directory / "tree.nwk")
    taxonomy_path = directory / "taxonomy.tsv"
    has_taxonomy = taxonomy_path.exists()
    if not has_taxonomy:
        # Only the ROSE datasets lack a taxonomy. Their true branch lengths would be an unfair advantage.
        tree = replace(tree, branch_lengths=np.full(len(tree), np.nan))
    return Dataset(retain_tips(tree, sequence_names), alignments, taxonomy_path if has_taxonomy else None)


def write_inputs(case: Case, dataset: Dataset, seed: int, directory: Path) -> cw.Tree:
    """Hold out tips, and write the reference and the queries.

    Args:
        case: Which tips to hold out, and the length of the queries.
        dataset: The result of `load_dataset` for `case`.
        seed: The seed that selects the tips and the fragments.
        directory: It is emptied, and receives `tree.nwk`, `queries.fasta`, `aligned/` and `unaligned/`.

    Returns:
        The reference tree, which lacks the held-out tips.
    """
    reset_directory(directory)
    (directory / "aligned").mkdir()
    (directory / "unaligned").mkdir()
    rng = np.random.default_rng(seed)
    held_out_names = _select_held_out_tips(case, dataset.true_tree, rng)
    reference_tree = prune_tips(dataset.true_tree, held_out_names)
    (directory / "tree.nwk").write_text(cw.format_newick(reference_tree))
    queries = []
    for marker, alignment in dataset.alignments.items():
        reference_alignment = {name: row for name, row in alignment.items() if name not in held_out_names}
        write_fasta(directory / f"aligned/{marker}.fasta", _remove_empty_columns(reference_alignment).items())
        write_fasta(directory / f"unaligned/{marker}.fasta", _remove_gaps(reference_alignment).items())
        query_alignment = {name: row for name, row in alignment.items() if name in held_out_names}
        queries += list(_remove_gaps(query_alignment).items())
    if case.fragment_length:
        queries = [(name, sample_fragment(sequence, case.fragment_length, rng)) for name, sequence in queries]
    write_fasta(directory / "queries.fasta", queries)
    return reference_tree


def sample_fragment(sequence: str, length: int, rng: np.random.Generator) -> str:
    """Return `length` bases from a random offset, or all of a shorter `sequence`."""
    start = rng.integers(max(1, len(sequence) - length))
    return sequence[start : start + length]


def _select_held_out_tips(case: Case, tree: cw.Tree, rng: np.random.Generator) -> set[str]:
    if not case.holds_out_clades:
        return set(rng.choice(tree.tip_names, case.held_out_count, replace=False).tolist())
    clade_sizes = tree.sum_over_clades(tree.is_tip)
    candidate_roots = np.flatnonzero(np.isin(clade_sizes, _HELD_OUT_CLADE_SIZES))
    names: set[str] = set()
    for root in rng.permutation(candidate_roots):
        if len(names) >= case.held_out_count:
            break
        names.update(tree.labels[node] for node in range(root, tree.clade_ends[root]) if tree.is_tip[node])
    return names


def _remove_empty_columns(alignment: dict[str, str]) -> dict[str, str]:
    """Remove the columns that have only gaps. HMMER does so itself, and all placers must get the same alignment."""
    characters = np.array([np.frombuffer(row.encode(), np.uint8) for row in alignment.values()])
    has_base = (characters != ord("-")).any(axis=0)
    return {name: row.tobytes().decode() for name, row in zip(alignment, characters[:, has_base], strict=True)}


def _remove_gaps(alignment: dict[str, str]) -> dict[str, str]:
    return {name: row.replace("-", "") for name, row in alignment.items()}

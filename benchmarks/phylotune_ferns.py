"""Compares PhyloTune's update with a full rebuild and with insertion, on 700 ferns with seven markers."""

import json
from pathlib import Path

import numpy as np

import cladeweave as cw
from cladeweave.core.tree_edits import prune_tips, retain_tips
from input_files import (
    FERN_DATASET,
    FERN_MARKERS,
    get_dataset_directory,
    read_sequences_by_id,
    reset_directory,
    write_fasta,
)
from measure import print_table, run_cladeweave
from phylotune_methods import rebuild_tree, run_update_method

REFERENCE_TIP_COUNT = 700
QUERY_COUNT = 5
PRETRAINING_STEPS = 300
TRAINING_EPOCHS = 3
# The full rebuild is stopped once the slower update is over this many times faster, or after the maximum timeout.
TARGET_SPEEDUP = 100
MAX_TIMEOUT_SECONDS = 300  # increase it to demonstrate a greater speedup
_TIMEOUT_MARGIN = 1.02


def write_inputs(dataset_directory: Path, seed: int, directory: Path) -> tuple[cw.Tree, list[dict[str, str]]]:
    """Sample the species, and write `tree.nwk`, `markers/` and `queries.fasta` into `directory`.

    Returns:
        The published tree of the reference species and the queries, and their sequences for each marker.
    """
    reset_directory(directory)
    (directory / "markers").mkdir()
    rng = np.random.default_rng(seed)
    published_tree = cw.read_tree(dataset_directory / "tree.nwk")
    selected_names = rng.choice(published_tree.tip_names, REFERENCE_TIP_COUNT + QUERY_COUNT, replace=False).tolist()
    query_names = selected_names[:QUERY_COUNT]
    true_tree = retain_tips(published_tree, selected_names)
    (directory / "tree.nwk").write_text(cw.format_newick(prune_tips(true_tree, query_names)))
    markers = []
    queries = []
    for marker in FERN_MARKERS:
        all_sequences = read_sequences_by_id(dataset_directory / f"{marker}.fasta.gz")
        sequences = {name: sequence for name, sequence in all_sequences.items() if name in true_tree.node_of_tip}
        markers.append(sequences)
        reference_sequences = [(name, sequence) for name, sequence in sequences.items() if name not in query_names]
        write_fasta(directory / f"markers/{marker}.fasta", reference_sequences)
        queries += [(name, sequence) for name, sequence in sequences.items() if name in query_names]
    write_fasta(directory / "queries.fasta", queries)
    return true_tree, markers


def run_benchmark(data_directory: Path, work_directory: Path, seed: int) -> None:
    """Print the time and the error of both updates, and their speedup over a full rebuild."""
    dataset_directory = get_dataset_directory(data_directory, FERN_DATASET)
    directory = work_directory / "phylotune-ferns"
    true_tree, markers = write_inputs(dataset_directory, seed, directory)
    taxonomy_path = dataset_directory / "taxonomy.tsv"
    run_cladeweave(directory, "build --sequences markers --tree tree.nwk --out ref", "--taxonomy", taxonomy_path)
    run_cladeweave(directory, f"pretrain --sequences markers --steps {PRETRAINING_STEPS} --out model")
    run_cladeweave(directory, f"train --reference ref --model model --epochs {TRAINING_EPOCHS} --out trained")
    seconds_by_method = {}
    missed_counts = {}
    for method in ("Insertion", "High-attention regions"):
        seconds_by_method[method] = run_update_method(directory, method, "queries.fasta").seconds
        missed_counts[method] = cw.compare_trees(true_tree, directory / "out/tree.nwk").only_in_first
    clade_metrics = json.loads((directory / "out/metrics.json").read_text())["phylotune"]

    timeout = min(MAX_TIMEOUT_SECONDS, _TIMEOUT_MARGIN * TARGET_SPEEDUP * max(seconds_by_method.values()))
    rebuild = rebuild_tree(directory, markers, timeout)
    prefix = "over " if rebuild.timed_out else ""
    rows = [
        [method, f"{seconds:.1f}", missed_counts[method], f"{prefix}{rebuild.seconds / seconds:.0f}"]
        for method, seconds in seconds_by_method.items()
    ]
    rows.append(["MAFFT and RAxML on all", f"{prefix}{rebuild.seconds:.0f}", "", "1"])
    print(f"### {QUERY_COUNT} species added to {REFERENCE_TIP_COUNT} ferns with seven markers\n")
    print_table(["", "Seconds", "Splits missed", "Times faster"], rows)
    print(f"The clades: {clade_metrics}\n")

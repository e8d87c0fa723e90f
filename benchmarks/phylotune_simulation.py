"""Compares PhyloTune's update with a full rebuild and with insertion, on the design of the paper's simulation."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import cladeweave as cw
from input_files import read_sequences_by_id, reset_directory
from measure import print_table, run_cladeweave
from phylotune_methods import REBUILT_TREE_FILE, UPDATE_OPTIONS_BY_METHOD, rebuild_tree, run_update_method

TIP_COUNTS = (20, 40, 60, 80, 100)
SITE_COUNT = 3000
PRETRAINING_STEPS = 150
TRAINING_EPOCHS = 5
_FULL_REBUILD = "Full rebuild"
# The paper's normalised Robinson-Foulds distances, by method and then by number of tips.
_PUBLISHED_DISTANCES = {
    _FULL_REBUILD: {60: 0.038, 80: 0.020},
    "Full-length clades": {60: 0.007, 80: 0.046, 100: 0.027},
    "High-attention regions": {60: 0.021, 80: 0.054, 100: 0.031},
}


@dataclass(frozen=True)
class Replicate:
    """The results for one simulated tree.

    Attributes:
        distances: The normalised Robinson-Foulds distance to the true tree, by method.
        seconds: The duration, by method.
        is_clade_rebuilt: Whether PhyloTune rebuilt the new tip's clade, instead of falling back to insertion.
    """

    distances: dict[str, float]
    seconds: dict[str, float]
    is_clade_rebuilt: bool


def run_replicate(tip_count: int, seed: int, directory: Path) -> Replicate:
    """Simulate a tree, and add one of its tips to the true tree of the others by each method."""
    reset_directory(directory)
    run_cladeweave(directory, f"simulate --tips {tip_count} --queries 1 --sites {SITE_COUNT} --seed {seed} --out data")
    true_tree = cw.read_tree(directory / "data/true_tree.nwk")
    sequences = read_sequences_by_id(directory / "data/unaligned/marker1.fasta")
    sequences |= read_sequences_by_id(directory / "data/queries.fasta")
    seconds = {_FULL_REBUILD: rebuild_tree(directory, [sequences]).seconds}
    distances = {_FULL_REBUILD: cw.compare_trees(true_tree, directory / REBUILT_TREE_FILE).normalised_rf}
    for command_line in (
        "build --sequences data/unaligned --tree data/tree.nwk --taxonomy data/taxonomy.tsv --out ref",
        f"pretrain --sequences data/unaligned --steps {PRETRAINING_STEPS} --out model",
        f"train --reference ref --model model --epochs {TRAINING_EPOCHS} --out trained",
    ):
        run_cladeweave(directory, command_line)
    is_clade_rebuilt = False
    for method in UPDATE_OPTIONS_BY_METHOD:
        seconds[method] = run_update_method(directory, method, "data/queries.fasta").seconds
        distances[method] = cw.compare_trees(true_tree, directory / "out/tree.nwk").normalised_rf
        metrics = json.loads((directory / "out/metrics.json").read_text())
        if "phylotune" in metrics and metrics["phylotune"]["rebuilt"] > 0:
            is_clade_rebuilt = True
    return Replicate(distances, seconds, is_clade_rebuilt)


def run_benchmark(work_directory: Path, seeds: Sequence[int]) -> None:
    """Print each method's mean error and time over `seeds`, for each of `TIP_COUNTS`."""
    rows = {method: [method] for method in (_FULL_REBUILD, *UPDATE_OPTIONS_BY_METHOD)}
    rebuilt_count = 0
    for tip_count in TIP_COUNTS:
        replicates = [run_replicate(tip_count, seed, work_directory / "phylotune-simulation") for seed in seeds]
        rebuilt_count += sum(replicate.is_clade_rebuilt for replicate in replicates)
        for method, row in rows.items():
            row.append(_format_cell(method, tip_count, replicates))
    print("### The paper's simulation: normalised RF to the true tree [published], and time\n")
    print_table(["Tips", *TIP_COUNTS], rows.values())
    case_count = len(TIP_COUNTS) * len(seeds)
    print(
        f"The new tip's clade was rebuilt in {rebuilt_count} of {case_count} cases. Otherwise the tip was inserted.\n"
    )


def _format_cell(method: str, tip_count: int, replicates: Sequence[Replicate]) -> str:
    mean_distance = np.mean([replicate.distances[method] for replicate in replicates])
    mean_seconds = np.mean([replicate.seconds[method] for replicate in replicates])
    published_distance = _PUBLISHED_DISTANCES.get(method, {}).get(tip_count)
    published_text = "" if published_distance is None else f" [{published_distance:.3f}]"
    return f"{mean_distance:.3f}{published_text}, {mean_seconds:.1f} s"

"""Compares twelve successive updates of the fern rbcL tree with one update that adds the same samples."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

import cladeweave as cw
from cladeweave.io.sequences import read_sequences
from input_files import FERN_DATASET, write_records
from measure import Cost, print_table, run_cladeweave
from placement import build_reference, run_update
from placement_cases import Case, Dataset, load_dataset, write_inputs

UPDATE_COUNT = 12
SAMPLES_PER_UPDATE = 20


def run_benchmark(data_directory: Path, work_directory: Path, seeds: Sequence[int]) -> None:
    """Print the numbers of missed splits and the times, as means over `seeds`."""
    case = Case(FERN_DATASET, ("rbcL",), held_out_count=UPDATE_COUNT * SAMPLES_PER_UPDATE)
    dataset = load_dataset(case, data_directory, work_directory)
    replicates = [_run_replicate(case, dataset, seed, work_directory / f"growing-{seed}") for seed in seeds]
    headings = list(replicates[0])
    means = [np.mean([replicate[heading] for replicate in replicates]) for heading in headings]
    print(f"### {UPDATE_COUNT} updates of {SAMPLES_PER_UPDATE} ferns each\n")
    print_table(headings, [[f"{mean:.1f}" for mean in means]])


def _run_replicate(case: Case, dataset: Dataset, seed: int, directory: Path) -> dict[str, float]:
    """Return the measurements for one seed, by column heading."""
    reference_tree = write_inputs(case, dataset, seed, directory)
    build_cost = build_reference(directory, "aligned", dataset.taxonomy_path)
    single_batch_tree = run_update(directory, reference_tree).tree
    records = read_sequences(directory / "queries.fasta")
    shuffled_records = [records[index] for index in np.random.default_rng(seed).permutation(len(records))]

    reference_names = ["reference"]
    update_costs = []
    for update_index in range(UPDATE_COUNT):
        write_records(directory / "batch.fasta", shuffled_records[update_index::UPDATE_COUNT])
        output_name = f"grown{update_index}"
        update_costs.append(_add_batch(directory, reference_names[-1], output_name))
        reference_names.append(output_name)
    # This repeats the last update, whose queries are still in batch.fasta.
    place_again_cost = _add_batch(directory, reference_names[-2], "placed-again", "--place-again")

    def count_missed_splits(tree: cw.Tree | Path) -> int:
        return cw.compare_trees(dataset.true_tree, tree).only_in_first

    return {
        "Missed: one batch": count_missed_splits(single_batch_tree),
        "Twelve updates": count_missed_splits(directory / reference_names[-1] / "tree.nwk"),
        "The last with `--place-again`": count_missed_splits(directory / "placed-again/tree.nwk"),
        "Seconds: update and grow": float(np.mean([cost.seconds for cost in update_costs])),
        "With `--place-again`": place_again_cost.seconds,
        "`build`": build_cost.seconds,
    }


def _add_batch(directory: Path, input_reference: str, output_reference: str, *options: str) -> Cost:
    command_line = f"update --reference {input_reference} --queries batch.fasta --out out"
    return run_cladeweave(directory, command_line, "--out-reference", output_reference, *options)

"""Holds tips out of trees, adds them back from unaligned sequences, and counts the true splits that are missed."""

import json
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

import cladeweave as cw
import peer_placers
from cladeweave.core.tree_edits import retain_tips
from measure import Cost, Prediction, print_calibration, print_table, run_cladeweave, run_commands
from placement_cases import CASES, load_dataset, write_inputs

type ReferenceForm = Literal["aligned", "unaligned"]

# Both runs write to one directory. The aligned reference is last, because its placements are checked for calibration.
_REFERENCE_FORMS: dict[str, ReferenceForm] = {"cladeweave, unaligned reference": "unaligned", "cladeweave": "aligned"}


@dataclass(frozen=True)
class UpdateRun:
    """The cost of adding the queries to the reference tree, and the resulting tree."""

    cost: Cost
    tree: cw.Tree


def build_reference(directory: Path, form: ReferenceForm, taxonomy_path: Path | None) -> Cost:
    """Build `reference/` from the files that `write_inputs` wrote in `directory`, and return the cost."""
    taxonomy_arguments = ["--taxonomy", taxonomy_path] if taxonomy_path else []
    return run_cladeweave(directory, f"build --sequences {form} --tree tree.nwk --out reference", *taxonomy_arguments)


def run_update(directory: Path, reference_tree: cw.Tree) -> UpdateRun:
    """Add the queries to the reference in `directory`, and exit if that alters `reference_tree`."""
    cost = run_cladeweave(directory, "update --reference reference --queries queries.fasta --out out")
    updated_tree = cw.read_tree(directory / "out/tree.nwk")
    if cw.format_newick(retain_tips(updated_tree, reference_tree.tip_names)) != cw.format_newick(reference_tree):
        raise SystemExit(f"{directory}: out/tree.nwk without the new tips differs from tree.nwk")
    return UpdateRun(cost, updated_tree)


def score_placements(true_tree: cw.Tree, reference_tree: cw.Tree, jplace_path: Path) -> list[Prediction]:
    """Return the probability of each query's best edge, and whether the query joins that edge in `true_tree`."""
    true_ranges = _compute_tip_ranges(true_tree, reference_tree.tip_names)
    reference_ranges = _compute_tip_ranges(reference_tree, reference_tree.tip_names)
    document = json.loads(jplace_path.read_text())
    predictions = []
    for placement in document["placements"]:
        # The true edge is above the query's lowest ancestor that has a reference tip below it.
        true_node = true_tree.node_of_tip[placement["n"][0]]
        while not true_ranges[true_node]:
            true_node = true_tree.parents[true_node]
        best_candidate = dict(zip(document["fields"], placement["p"][0], strict=True))
        predicted_node = reference_tree.postorder[best_candidate["edge_num"]]
        predictions.append((best_candidate["post_prob"], true_ranges[true_node] == reference_ranges[predicted_node]))
    return predictions


def _compute_tip_ranges(tree: cw.Tree, reference_names: list[str]) -> list[range]:
    """Return the preorder indices, among the reference tips, of those below each node. Pruning preserves them."""
    is_reference_tip = tree.is_tip & np.isin(tree.labels, reference_names)
    preceding_counts = np.append(0, np.cumsum(is_reference_tip))
    return list(map(range, preceding_counts[:-1], preceding_counts[tree.clade_ends], strict=True))


def run_benchmark(
    case_name: str, data_directory: Path, peers_directory: Path, work_directory: Path, seeds: Sequence[int]
) -> None:
    """Print the cost, the error and the calibration for one of `CASES`, and save the points that the plot needs.

    Args:
        case_name: A key of `CASES`.
        data_directory: The real data.
        peers_directory: A virtual environment with bscampp and apples.
        work_directory: The directory for all outputs.
        seeds: One seed for each replicate.
    """
    case = CASES[case_name]
    dataset = load_dataset(case, data_directory, work_directory)
    preparation_costs = defaultdict(list)
    runs_by_method = defaultdict(list)
    predictions = []
    for seed in seeds:
        directory = work_directory / f"{case_name}-{seed}"
        reference_tree = write_inputs(case, dataset, seed, directory)
        for method, form in _REFERENCE_FORMS.items():
            preparation_costs[method].append(build_reference(directory, form, dataset.taxonomy_path))
            runs_by_method[method].append(run_update(directory, reference_tree))
        predictions += score_placements(dataset.true_tree, reference_tree, directory / "out/placements.jplace")
        if len(case.markers) == 1:
            shutil.copy(directory / f"aligned/{case.markers[0]}.fasta", directory / peer_placers.ALIGNMENT_FILE)
            fit_cost = peer_placers.fit_model(directory, work_directory / "fits")
            preparation_costs["IQ-TREE model fit, one thread"].append(fit_cost)
            preparation_costs["hmmbuild"].append(peer_placers.build_profile(directory))
            alignment_cost = peer_placers.align_queries(directory)
            for method, placer in peer_placers.find_placers(peers_directory).items():
                cost = alignment_cost + run_commands(directory, placer.command)
                updated_tree = peer_placers.graft_best_placements(directory / placer.jplace_file)
                runs_by_method[method].append(UpdateRun(cost, updated_tree))

    print(f"### {case_name}: {len(dataset.true_tree.tip_nodes):,} tips, {case.held_out_count} held out\n")
    _report_updates(runs_by_method, dataset.true_tree, work_directory / f"{case_name}.points.json")
    preparation_rows = [[step, *_format_costs(costs)] for step, costs in preparation_costs.items()]
    print_table(["Preparation", "Seconds", "Peak MB"], preparation_rows)
    print_calibration("Mean probability of the edge", predictions)


def _report_updates(runs_by_method: Mapping[str, list[UpdateRun]], true_tree: cw.Tree, points_path: Path) -> None:
    """Print a row for each method, and write its mean time and mean number of missed splits to `points_path`."""
    rows = []
    points = {}
    for method, runs in runs_by_method.items():
        costs = [run.cost for run in runs]
        comparisons = [cw.compare_trees(true_tree, run.tree) for run in runs]
        # Trees are compared on their shared tips, so the split that each rejected query would create is added.
        missed_counts = [comparison.only_in_first + comparison.tips_only_in_first for comparison in comparisons]
        unplaced_count = sum(comparison.tips_only_in_first for comparison in comparisons)
        mean_missed_count = np.mean(missed_counts)
        counts_by_seed = ", ".join(map(str, missed_counts))
        rows.append([method, *_format_costs(costs), f"{mean_missed_count:.0f}", counts_by_seed, unplaced_count])
        points[method] = (np.mean([cost.seconds for cost in costs]), mean_missed_count)
    points_path.write_text(json.dumps(points))
    print_table(["Update", "Seconds", "Peak MB", "Splits missed", "By seed", "Queries not placed"], rows)


def _format_costs(costs: Sequence[Cost]) -> tuple[str, str]:
    mean_seconds = np.mean([cost.seconds for cost in costs])
    max_megabytes = max(cost.megabytes for cost in costs)
    return f"{mean_seconds:.1f}", f"{max_megabytes:,.0f}"

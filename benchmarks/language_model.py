"""Pretrains a language model on fern rbcL, and measures its cost, its accuracy and the value of its attention."""

import json
from pathlib import Path

import cladeweave as cw
from input_files import FERN_DATASET, get_dataset_directory, reset_directory
from measure import print_table, run_cladeweave
from region_criteria import compare_region_criteria


def run_benchmark(data_directory: Path, work_directory: Path, seed: int) -> None:
    """Print the cost of each command, the classifiers' scores, and the comparison of the region criteria."""
    dataset_directory = get_dataset_directory(data_directory, FERN_DATASET)
    directory = work_directory / "language"
    reset_directory(directory)
    sequence_arguments = ["--sequences", dataset_directory / "rbcL.aln.fasta.gz"]
    tree_arguments = ["--tree", dataset_directory / "tree.nwk", "--taxonomy", dataset_directory / "taxonomy.tsv"]
    run_cladeweave(directory, "build --out ref", *sequence_arguments, *tree_arguments)
    training_options = f"--reference ref --model model --seed {seed}"
    costs = {
        "pretrain": run_cladeweave(directory, f"pretrain --seed {seed} --out model", *sequence_arguments),
        "train": run_cladeweave(directory, f"train {training_options} --out trained"),
        "evaluate": run_cladeweave(directory, f"evaluate {training_options} --training-size 400 --out scores"),
        "attention": run_cladeweave(directory, "attention --reference trained --out attention"),
    }
    print("### A model pretrained on fern rbcL\n")
    cost_rows = [[command, f"{cost.seconds:.0f}", f"{cost.megabytes:,.0f}"] for command, cost in costs.items()]
    print_table(["Command", "Seconds", "Peak MB"], cost_rows)
    _print_scores(directory / "scores/metrics.json")
    attention_metrics = json.loads((directory / "attention/metrics.json").read_text())
    print(f"Attention's correlations: {attention_metrics['markers']['rbcL']['pearson']}\n")
    compare_region_criteria(cw.load_reference(directory / "trained"), seed)


def _print_scores(metrics_path: Path) -> None:
    rows = []
    for method, metrics in json.loads(metrics_path.read_text())["methods"].items():
        scores = [metrics[key] for key in ("unit_score", "known_exact", "novel_exact", "over_called")]
        scores += [metrics["ranks"]["genus"][key] for key in ("f1", "novelty_auroc")]
        rows.append([method, *(f"{score:.3f}" for score in scores)])
    header = ["", "Unit score", "Known genera", "Novel genera", "Over-called", "Genus F1", "Genus novelty AUROC"]
    print_table(header, rows)

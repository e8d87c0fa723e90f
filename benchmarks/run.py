"""Runs the benchmarks and prints their tables as Markdown. docs/benchmarks.md lists their requirements."""

import argparse
import os
from pathlib import Path

import analyses
import classification
import commands
import phylotune_ferns
import phylotune_simulation
import placement
import placement_plot
import scale
import screening
import short_reads
import successive_updates
from measure import run_cladeweave
from placement_cases import CASES

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
REPOSITORY_ROOT = BENCHMARK_DIRECTORY.parent
BENCHMARK_NAMES = [
    *CASES,
    "plot",
    "taxa",
    "screening",
    "reads",
    "scale",
    "commands",
    "analyses",
    "growing",
    "phylotune-simulation",
    "phylotune-ferns",
    "throughput",
    "language",
]


def run_benchmark(name: str, options: argparse.Namespace) -> None:
    """Run one of `BENCHMARK_NAMES`. The two that need PyTorch are imported only when they run."""
    data_directory = options.data
    work_directory = options.work
    seeds = options.seeds
    match name:
        case "plot":
            placement_plot.draw_plot(work_directory, REPOSITORY_ROOT / "docs/images/time-and-error.png")
        case "taxa":
            classification.run_benchmark(data_directory, work_directory, seeds)
        case "screening":
            screening.run_benchmark(data_directory, work_directory, seeds)
        case "reads":
            short_reads.run_benchmark(data_directory, work_directory, seeds[0])
        case "scale":
            scale.run_benchmark(work_directory, seeds[0])
        case "commands":
            commands.run_benchmark(work_directory, seeds[0], options.skip_engines)
        case "analyses":
            analyses.run_benchmark(work_directory, seeds[0], options.species)
        case "growing":
            successive_updates.run_benchmark(data_directory, work_directory, seeds)
        case "phylotune-simulation":
            phylotune_simulation.run_benchmark(work_directory, seeds)
        case "phylotune-ferns":
            phylotune_ferns.run_benchmark(data_directory, work_directory, seeds[0])
        case "throughput":
            import bert_throughput

            bert_throughput.run_benchmark(data_directory, seeds[0])
        case "language":
            import language_model

            language_model.run_benchmark(data_directory, work_directory, seeds[0])
        case _:
            placement.run_benchmark(name, data_directory, options.peers, work_directory, seeds)


def parse_options() -> argparse.Namespace:
    """Return the command-line options, with absolute paths."""

    def resolve_path(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=BENCHMARK_NAMES, default=BENCHMARK_NAMES, help="the benchmarks to run"
    )
    parser.add_argument(
        "--seeds", nargs="+", type=int, default=[101, 102, 103], help="a benchmark with no replicates uses the first"
    )
    parser.add_argument(
        "--data", type=resolve_path, default=str(REPOSITORY_ROOT.parent / "shared/data"), help="the real data"
    )
    parser.add_argument(
        "--work", type=resolve_path, default=str(BENCHMARK_DIRECTORY / "work"), help="the directory for all outputs"
    )
    parser.add_argument(
        "--peers",
        type=resolve_path,
        default=str(BENCHMARK_DIRECTORY / "work/peers"),
        help="a virtual environment with bscampp and apples",
    )
    parser.add_argument(
        "--skip-engines",
        nargs="+",
        choices=["galaxy", "nextflow"],
        default=[],
        help="the workflow engines that `commands` does not time",
    )
    parser.add_argument(
        "--species", nargs="+", type=int, default=analyses.SPECIES_COUNTS, help="the input sizes for `analyses`"
    )
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    os.environ["PATH"] += f"{os.pathsep}{options.peers / 'bin'}"  # APPLES-2 looks for its helper programs on PATH
    options.work.mkdir(parents=True, exist_ok=True)
    # These compile our kernels and those of umap-learn, so that no timing includes that.
    run_cladeweave(options.work, "demo --out warm-up")
    run_cladeweave(options.work, "umap --embeddings warm-up/study/embeddings.safetensors --out warm-up-umap")
    for name in BENCHMARK_NAMES:
        if name in options.only:
            run_benchmark(name, options)


if __name__ == "__main__":
    main()

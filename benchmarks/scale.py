"""Measures time and memory as the numbers of tips, queries and sites each grow tenfold, and on one thread."""

from dataclasses import dataclass
from pathlib import Path

from cladeweave.io.sequences import read_sequences
from input_files import reset_directory, write_records
from measure import Cost, print_table, run_cladeweave


@dataclass(frozen=True)
class ProblemSize:
    """A simulated reference, and the updates to time on it.

    Attributes:
        tip_count: The number of reference tips.
        site_count: The number of sites at the root of the simulation.
        query_counts: The number of queries in each update, in ascending order.
        times_single_thread: Whether the last update is repeated on one thread.
    """

    tip_count: int
    site_count: int
    query_counts: tuple[int, ...]
    times_single_thread: bool = True


PROBLEM_SIZES = [
    ProblemSize(tip_count=10_000, site_count=150, query_counts=(1000,), times_single_thread=False),
    ProblemSize(tip_count=10_000, site_count=1500, query_counts=(1, 1000, 10_000)),
    ProblemSize(tip_count=100_000, site_count=1500, query_counts=(1, 1000)),
]


def run_benchmark(work_directory: Path, seed: int) -> None:
    """Print the cost of `build` and `update` at each of `PROBLEM_SIZES`."""
    rows = []
    for size in PROBLEM_SIZES:
        directory = work_directory / f"scale-{size.tip_count}-{size.site_count}"
        size_cells = [f"{size.tip_count:,}", f"{size.site_count:,}"]
        for label, cost in _measure_costs(size, seed, directory).items():
            rows.append([*size_cells, label, f"{cost.seconds:.1f}", f"{cost.megabytes:,.0f}"])
    print("### Scale\n")
    print_table(["Tips", "Sites", "Work", "Seconds", "Peak MB"], rows)


def _measure_costs(size: ProblemSize, seed: int, directory: Path) -> dict[str, Cost]:
    reset_directory(directory)
    max_query_count = size.query_counts[-1]
    size_options = f"--tips {size.tip_count + max_query_count} --queries {max_query_count} --sites {size.site_count}"
    run_cladeweave(directory, f"simulate {size_options} --indel-rate 0.0002 --seed {seed} --out data")
    build_command = "build --sequences data/aligned --tree data/tree.nwk --taxonomy data/taxonomy.tsv --out ref"
    costs = {"`build`": run_cladeweave(directory, build_command)}
    records = read_sequences(directory / "data/queries.fasta")
    update_command = "update --reference ref --queries batch.fasta --out out"
    for query_count in size.query_counts:
        write_records(directory / "batch.fasta", records[-query_count:])
        costs[f"`update`, {query_count:,} new"] = run_cladeweave(directory, update_command)
    if size.times_single_thread:
        costs["The same on one thread"] = run_cladeweave(directory, update_command, threads=1)
    return costs

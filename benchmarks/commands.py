"""Times the commands and the other interfaces on a small and a large simulated input."""

import os
import tempfile
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import cladeweave as cw
from cladeweave.pipelines.update import update
from galaxy_client import serve_galaxy
from input_files import reset_directory
from measure import CLADEWEAVE, THREADS, Cost, print_table, run_cladeweave, run_commands

SIMULATION_OPTIONS_BY_SIZE = {
    "1,000 tips, 100 queries, 50 genomes": "--tips 1000 --queries 100 --genomes 50",
    "10,000 tips, 1,000 queries, 500 genomes": "--tips 10000 --queries 1000 --genomes 500",
}
_REPOSITORY_ROOT = Path(__file__).resolve().parents[1]
# The workflow engines look for cladeweave on PATH.
_ENGINE_ENVIRONMENT = {"PATH": f"{CLADEWEAVE.parent}{os.pathsep}{os.environ['PATH']}"}
# Later commands read the outputs of earlier ones.
COMMAND_LINES = [
    "build --sequences data/aligned --tree data/tree.nwk --taxonomy data/taxonomy.tsv --out ref",
    "update --reference ref --queries data/queries.fasta --out update",
    "classify --reference ref --queries data/queries.fasta --out calls.tsv",
    "place --reference ref --queries data/queries.fasta --out placed.jplace",
    "insert --reference ref --placements placed.jplace --out tree.nwk",
    "report --reference ref --tree tree.nwk --calls calls.tsv --placements placed.jplace --out report",
    "compare data/true_tree.nwk tree.nwk --out compared.json",
    "edit --reference ref --remove remove.txt --out edited",
    "evaluate --reference ref --no-peers --out scores",
    "split --reference ref --queries data/queries.fasta --shard-size 5 --out shards",
    "classify --reference ref --queries shards/shard000001.fasta --out five.tsv",
    "clades --reference ref --queries shards/shard000001.fasta --calls five.tsv --out clades",
    "regions --reference ref --clades clades --regions variable --out regions",
    "subtree --clades regions --program fasttree --out subtrees",
    "graft --reference ref --clades subtrees --placements clades/placements.jplace --out grafted",
    "study --genomes data/genomes --model kmer --tree data/tree.nwk --taxonomy data/taxonomy.tsv --out study",
    "windows --genomes data/genomes --out windows",
    "embed --sequences windows/windows.fasta --model kmer --per-genome --out vectors.safetensors",
    "distances --tree data/tree.nwk --embeddings vectors.safetensors --out distances.safetensors",
    "geodesic --embeddings vectors.safetensors --distances distances.safetensors --out geodesic",
    "layers --embeddings vectors.safetensors --taxonomy data/taxonomy.tsv --out layers",
    "subspace --embeddings vectors.safetensors --tree data/tree.nwk --out subspace",
    "project --embeddings vectors.safetensors --map subspace/map.safetensors --out projected.tsv",
    "umap --embeddings vectors.safetensors --taxonomy data/taxonomy.tsv --out umap",
    "composition --embeddings vectors.safetensors --windows windows --out composition",
    "gather --analyses geodesic --analyses subspace --out gathered",
]


def run_benchmark(work_directory: Path, seed: int, skipped_engines: Collection[str]) -> None:
    """Print the cost of every command, of the update through each interface, and of start-up.

    Args:
        work_directory: The directory for all outputs.
        seed: The seed of the simulated inputs.
        skipped_engines: The workflow engines not to time, from "galaxy" and "nextflow".
    """
    directories = []
    for index, size_options in enumerate(SIMULATION_OPTIONS_BY_SIZE.values()):
        directory = work_directory / f"commands-{index}"
        reset_directory(directory)
        run_cladeweave(directory, f"simulate {size_options} --sites 1500 --seed {seed} --out data")
        (directory / "remove.txt").write_text(cw.read_tree(directory / "data/tree.nwk").tip_names[0])
        directories.append(directory)
    _report_commands(directories)
    _report_interfaces(directories, skipped_engines)
    _report_start_up(directories[-1])


def _report_commands(directories: Sequence[Path]) -> None:
    columns = [[_format_label(command_line) for command_line in COMMAND_LINES]]
    for directory in directories:
        columns.append([_format_cost(run_cladeweave(directory, command_line)) for command_line in COMMAND_LINES])
    columns.append([f"{_time_with_empty_cache(directories[0], command_line):.1f} s" for command_line in COMMAND_LINES])
    print("### Every command\n")
    print_table(["", *SIMULATION_OPTIONS_BY_SIZE, "The smaller, with no kernel compiled"], zip(*columns, strict=True))


def _report_interfaces(directories: Sequence[Path], skipped_engines: Collection[str]) -> None:
    rows = []
    for label, function in (
        ("Python, writing every file", _update_files),
        ("`cw.update_tree`, writing nothing", _update_in_memory),
    ):
        rows.append([label, *(f"{_time_second_call(function, directory):.2f} s" for directory in directories)])
    if "nextflow" not in skipped_engines:
        rows.append(["Nextflow", *(f"{_time_nextflow(directory):.1f} s" for directory in directories)])
    if "galaxy" not in skipped_engines:
        rows.append(["Galaxy, after its first job", *(f"{seconds:.1f} s" for seconds in _time_galaxy(directories))])
    print_table(["`update` from", *SIMULATION_OPTIONS_BY_SIZE], rows)


def _report_start_up(directory: Path) -> None:
    rows = []
    for option in ("--version", "--help"):
        rows.append([f"`{option}`", _format_cost(run_commands(directory, [CLADEWEAVE, option]))])
    # This kernel cache is empty for the first run, and full for the second.
    environment = {"NUMBA_CACHE_DIR": str(directory / "kernels")}
    for label in ("`demo`, first run ever", "`demo`"):
        rows.append([label, _format_cost(run_cladeweave(directory, "demo --out demo", environment=environment))])
    print_table(["Start-up", "Cost"], rows)


def _format_label(command_line: str) -> str:
    label = f"`{command_line.split()[0]}`"
    return f"{label}, five queries" if "five.tsv" in command_line else label


def _format_cost(cost: Cost) -> str:
    return f"{cost.seconds:.2f} s, {cost.megabytes:,.0f} MB"


def _time_with_empty_cache(directory: Path, command_line: str) -> float:
    with tempfile.TemporaryDirectory() as cache_directory:
        return run_cladeweave(directory, command_line, environment={"NUMBA_CACHE_DIR": cache_directory}).seconds


def _update_files(directory: Path) -> None:
    update(directory / "ref", [directory / "data/queries.fasta"], directory / "update", threads=THREADS)


def _update_in_memory(directory: Path) -> None:
    cw.update_tree(directory / "ref", directory / "data/queries.fasta", threads=THREADS)


def _time_second_call(function: Callable[[Path], None], directory: Path) -> float:
    """Return the duration of a call in seconds, after a first call has loaded the modules and the kernels."""
    function(directory)
    start_time = time.perf_counter()
    function(directory)
    return time.perf_counter() - start_time


def _time_nextflow(directory: Path) -> float:
    (directory / "sheet.csv").write_text("sample,fasta\nnew,data/queries.fasta\n")
    (directory / "local.config").write_text(f"process.resourceLimits = [cpus: {THREADS}, memory: 8.GB]")
    options = "-c local.config --input sheet.csv --reference ref --outdir nextflow-results"
    command = [_REPOSITORY_ROOT / "tests/engines/nextflow", "run", _REPOSITORY_ROOT, *options.split()]
    return run_commands(directory, command, environment=_ENGINE_ENVIRONMENT).seconds


def _time_galaxy(directories: Sequence[Path]) -> list[float]:
    with serve_galaxy(_REPOSITORY_ROOT, _ENGINE_ENVIRONMENT) as client:

        def time_update(directory: Path) -> float:
            return client.time_update(directory / "ref", directory / "data/queries.fasta")

        time_update(directories[0])  # warm-up
        return [time_update(directory) for directory in directories]

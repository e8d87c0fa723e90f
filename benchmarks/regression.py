"""Record the outputs of every command, and compare two recordings byte for byte.

A change that must not alter results is checked by recording once before it and once after it:

    python benchmarks/regression.py record before/
    python benchmarks/regression.py record after/
    python benchmarks/regression.py compare before/ after/

`PYTHONPATH=OTHER_CHECKOUT/tools` records with another checkout.
"""

import argparse
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

DEFAULT_DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared/data"

_SIMULATE = (
    "simulate --tips 150 --queries 30 --markers 2 --sites 600 --genomes 40 --genome-size 120000 --seed 3 --out data"
)
_BUILD = "build --sequences data/aligned --tree data/tree.nwk --taxonomy data/taxonomy.tsv --out reference"
_QUERIES = "--reference reference --queries data/queries.fasta"
_TRAINED_QUERIES = "--reference trained --queries data/queries.fasta"
_FERNS = "{data}/updates/ferns-ftol-1.7-to-1.8"
_FERN_TREE = f"--tree {_FERNS}/tree.nwk --taxonomy {_FERNS}/taxonomy.tsv"
_EMBEDDINGS = "--embeddings embeddings.safetensors"

# Each suite runs in its own directory, and its commands run in order.
SUITES = {
    "update": [
        _SIMULATE,
        _BUILD,
        "build --sequences data/unaligned --tree data/tree.nwk --out without-taxonomy",
        "build --sequences data/unaligned --taxonomy data/taxonomy.tsv --out without-tree",
        f"update {_QUERIES} --query-taxonomy data/true_taxonomy.tsv --out update --out-reference grown",
        "update --reference without-taxonomy --queries data/queries.fasta --out update-without-taxonomy",
        "update --reference grown --queries data/queries.fasta --on-existing replace --place-again --out replaced",
        "classify --reference without-tree --queries data/queries.fasta --out calls-without-tree.tsv",
        f"split {_QUERIES} --shard-size 12 --out shards",
        f"classify {_QUERIES} --out calls.tsv",
        f"classify {_QUERIES} --nearest-only --out nearest.tsv",
        f"place {_QUERIES} --out placements.jplace",
        "insert --reference reference --placements placements.jplace --out tree.nwk",
        "report --reference reference --tree tree.nwk --calls calls.tsv --placements placements.jplace --out report",
        "compare tree.nwk data/true_tree.nwk --out comparison.json",
    ],
    "ferns": [
        f"build --sequences {_FERNS}/markers/rbcL.fasta.gz {_FERN_TREE} --out rbcL",
        f"build --sequences {_FERNS}/markers {_FERN_TREE} --out seven-markers",
        f"update --reference rbcL --queries {_FERNS}/queries.fasta.gz --on-duplicate longest --out rbcL-update",
        f"update --reference seven-markers --queries {_FERNS}/queries.fasta.gz --on-duplicate longest --out update",
    ],
    "phylotune": [
        _SIMULATE,
        _BUILD,
        "pretrain --sequences data/unaligned --width 32 --steps 60 --vocabulary 512 --out model",
        "train --reference reference --model model --lowest-rank genus --epochs 8 --out trained",
        f"classify {_TRAINED_QUERIES} --out calls.tsv",
        f"update {_TRAINED_QUERIES} --method phylotune --program fasttree --max-clade 15 --out update",
        f"clades {_TRAINED_QUERIES} --calls calls.tsv --max-clade 15 --out clades",
        "regions --reference trained --clades clades --regions variable --out regions",
        "subtree --clades regions --program fasttree --out subtrees",
        "graft --reference trained --clades subtrees --placements clades/placements.jplace --out grafted",
        "report --reference trained --tree grafted/tree.nwk --calls calls.tsv --placements clades/placements.jplace"
        " --grafted grafted --out report",
        "attention --reference trained --out attention",
        "evaluate --reference reference --model model --epochs 1 --training-size 40 --out evaluation",
        "embed --sequences data/unaligned/marker1.fasta --model model --layer all --out embeddings.safetensors",
    ],
    "study": [
        _SIMULATE,
        "windows --genomes data/genomes --out windows",
        "embed --sequences windows/windows.fasta --per-genome --model kmer --out embeddings.safetensors",
        f"distances --tree data/tree.nwk {_EMBEDDINGS} --out distances.safetensors",
        f"layers {_EMBEDDINGS} --taxonomy data/taxonomy.tsv --windows windows --out layers",
        f"geodesic {_EMBEDDINGS} --distances distances.safetensors --taxonomy data/taxonomy.tsv --out geodesic",
        f"subspace {_EMBEDDINGS} --tree data/tree.nwk --windows windows --out subspace",
        f"project {_EMBEDDINGS} --map subspace/map.safetensors --out projected.tsv",
        f"composition {_EMBEDDINGS} --map subspace/map.safetensors --windows windows --out composition",
        "gather --analyses layers --analyses geodesic --analyses subspace --analyses composition --out gathered",
        "study --genomes {data}/genomes/fasta --model kmer --no-codons --tree {data}/genomes/tree.nwk"
        " --taxonomy {data}/genomes/taxonomy.tsv --out study",
    ],
}

# Pages and plots are presentation; the tables and metrics that they show are compared.
IGNORED_SUFFIXES = {".html", ".pdf", ".png"}


def record_outputs(output_directory, suites, data_directory):
    """Run each suite's commands in `output_directory/SUITE`."""
    for suite in suites or SUITES:
        suite_directory = output_directory / suite
        shutil.rmtree(suite_directory, ignore_errors=True)
        suite_directory.mkdir(parents=True)
        for template in SUITES[suite]:
            arguments = [word.format(data=data_directory) for word in shlex.split(template)]
            command = [sys.executable, "-m", "cladeweave", *arguments, "--threads", "2"]
            result = subprocess.run(command, cwd=suite_directory, capture_output=True, text=True, check=False)
            if result.returncode:
                raise SystemExit(f"`cladeweave {shlex.join(arguments)}` failed:\n{result.stderr}")
        print(f"Recorded {suite}.", flush=True)


def list_files(directory, suites):
    """Return the paths, relative to `directory`, of the files to compare."""
    paths = (path for suite in suites or SUITES for path in (directory / suite).rglob("*"))
    return {path.relative_to(directory) for path in paths if path.is_file() and path.suffix not in IGNORED_SUFFIXES}


def compare_outputs(expected_directory, actual_directory, suites):
    """Print each file that differs between two recordings, and exit with status 1 if any does."""
    expected_files = list_files(expected_directory, suites)
    actual_files = list_files(actual_directory, suites)
    if not expected_files:
        raise SystemExit(f"{expected_directory} holds no recording")
    differences = [f"missing: {path}" for path in sorted(expected_files - actual_files)]
    differences += [f"unexpected: {path}" for path in sorted(actual_files - expected_files)]
    for path in sorted(expected_files & actual_files):
        if (expected_directory / path).read_bytes() != (actual_directory / path).read_bytes():
            differences.append(f"differs: {path}")
    print(*differences, f"{len(differences)} differences in {len(expected_files)} files.", sep="\n")
    sys.exit(1 if differences else 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    subparsers = parser.add_subparsers(required=True)
    record_parser = subparsers.add_parser("record")
    record_parser.add_argument("output_directory", type=Path)
    record_parser.add_argument("--data", dest="data_directory", type=Path, default=DEFAULT_DATA_DIRECTORY)
    record_parser.set_defaults(function=record_outputs)
    compare_parser = subparsers.add_parser("compare")
    compare_parser.add_argument("expected_directory", type=Path)
    compare_parser.add_argument("actual_directory", type=Path)
    compare_parser.set_defaults(function=compare_outputs)
    for subparser in (record_parser, compare_parser):
        subparser.add_argument("--suite", dest="suites", action="append", choices=SUITES, help="default: all")
    arguments = vars(parser.parse_args())
    arguments.pop("function")(**arguments)


if __name__ == "__main__":
    main()

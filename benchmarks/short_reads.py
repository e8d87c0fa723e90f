"""Times the classification of many short reads by cladeweave and by SINTAX, on the same number of threads."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cladeweave.core.sequences import SequenceRecord
from cladeweave.io.sequences import read_sequences
from cladeweave.io.taxonomy import read_taxonomy
from classification import DATASETS, truncate_to_genus
from input_files import get_dataset_directory, reset_directory, write_fasta
from measure import THREADS, print_table, run_cladeweave
from placement_cases import sample_fragment
from sintax import run_sintax

READ_COUNT = 100_000
READ_LENGTH = 250
# The probability that a base is replaced by a random one, which can be the same base.
ERROR_RATE = 0.01


def simulate_reads(records: Sequence[SequenceRecord], count: int, rng: np.random.Generator) -> list[tuple[str, str]]:
    """Return `count` (name, sequence) pairs. They start at random offsets, so that few are identical."""
    reads = []
    for read_index, record_index in enumerate(rng.integers(len(records), size=count)):
        fragment = sample_fragment(records[record_index].sequence, READ_LENGTH, rng)
        bases = np.frombuffer(fragment.encode(), np.uint8).copy()
        is_replaced = rng.random(len(bases)) < ERROR_RATE
        bases[is_replaced] = rng.choice(list(b"ACGT"), is_replaced.sum())
        reads.append((f"read{read_index}", bases.tobytes().decode()))
    return reads


def run_benchmark(data_directory: Path, work_directory: Path, seed: int) -> None:
    """Print the cost of both classifiers on `READ_COUNT` reads from each of `DATASETS`."""
    rows = []
    for label, (dataset, marker) in DATASETS.items():
        dataset_directory = get_dataset_directory(data_directory, dataset)
        sequences_path = dataset_directory / f"{marker}.fasta.gz"
        taxonomy_path = dataset_directory / "taxonomy.tsv"
        directory = work_directory / f"reads-{marker}"
        reset_directory(directory)
        records = read_sequences(sequences_path)
        write_fasta(directory / "queries.fasta", simulate_reads(records, READ_COUNT, np.random.default_rng(seed)))
        run_cladeweave(directory, "build --out ref", "--sequences", sequences_path, "--taxonomy", taxonomy_path)
        cost = run_cladeweave(directory, "classify --reference ref --queries queries.fasta --out calls.tsv")
        lineages = truncate_to_genus(read_taxonomy(taxonomy_path))
        sintax_seconds = run_sintax(directory, records, lineages, THREADS).seconds
        speedup = sintax_seconds / cost.seconds
        rows.append([label, f"{cost.seconds:.1f}", f"{cost.megabytes:,.0f}", f"{sintax_seconds:.1f}", f"{speedup:.1f}"])
    print(f"### {READ_COUNT:,} reads of {READ_LENGTH} bases\n")
    print_table(["Set", "Seconds", "Peak MB", "SINTAX's seconds", "Times faster"], rows)

"""Times all of the study's analyses on simulated embeddings that encode a known tree."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import cladeweave as cw
from cladeweave.core.matrix import LabelledMatrix
from cladeweave.encoders.kmer import list_kmers
from cladeweave.io.matrices import write_matrix
from cladeweave.io.taxonomy import format_taxonomy
from cladeweave.simulation.taxonomy import name_clades
from cladeweave.simulation.trees import relax_clock, simulate_yule_tree
from cladeweave.study.windows import COMPOSITION_COLUMNS
from input_files import reset_directory
from measure import print_table, run_cladeweave
from simulated_embeddings import simulate_brownian_motion, simulate_embeddings

SPECIES_COUNTS = (2400, 24_000)
EMBEDDING_WIDTH = 4096
_TREE_HEIGHT = 1.5  # substitutions per site
# The logarithm of each composition value is Brownian motion on the tree plus independent noise.
_COMPOSITION_SIGNAL_STD = 0.1
_COMPOSITION_NOISE_STD = 0.2
_COMPOSITION_DECIMALS = 5


def write_inputs(species_count: int, seed: int, directory: Path) -> None:
    """Simulate a tree, a taxonomy, embeddings and the composition tables of `cladeweave windows` into `directory`."""
    reset_directory(directory)
    rng = np.random.default_rng(seed)
    dated_tree, taxonomy = name_clades(simulate_yule_tree(species_count, rng))
    tree = relax_clock(dated_tree, _TREE_HEIGHT, rng)
    (directory / "tree.nwk").write_text(cw.format_newick(tree))
    (directory / "taxonomy.tsv").write_text(format_taxonomy(taxonomy))
    embeddings = LabelledMatrix(tree.tip_names, simulate_embeddings(tree, EMBEDDING_WIDTH, rng))
    write_matrix(embeddings, "embeddings", directory / "embeddings.safetensors")

    (directory / "windows").mkdir()
    column_counts = {
        "baseline.safetensors": len(list_kmers(4)),
        "kmers.tsv": len(COMPOSITION_COLUMNS),
        "codons.tsv": len(list_kmers(3)),
    }
    for file_name, column_count in column_counts.items():
        signal = _COMPOSITION_SIGNAL_STD * simulate_brownian_motion(tree, column_count, rng)
        noise = rng.normal(0, _COMPOSITION_NOISE_STD, (species_count, column_count))
        values = np.exp(signal + noise).round(_COMPOSITION_DECIMALS)
        write_matrix(LabelledMatrix(tree.tip_names, values), "embeddings", directory / "windows" / file_name)


def run_benchmark(work_directory: Path, seed: int, species_counts: Sequence[int]) -> None:
    """Print the cost and the main statistics of `cladeweave study` for each number of species."""
    rows = []
    for species_count in species_counts:
        directory = work_directory / f"analyses-{species_count}"
        write_inputs(species_count, seed, directory)
        inputs = "--embeddings embeddings.safetensors --windows windows --tree tree.nwk --taxonomy taxonomy.tsv"
        cost = run_cladeweave(directory, f"study {inputs} --out study")
        metrics = json.loads((directory / "study/metrics.json").read_text())
        rows.append(
            [
                f"{species_count:,}",
                f"{cost.seconds:.0f}",
                f"{cost.megabytes:,.0f}",
                f"{metrics['pairs']['species']:,}",
                metrics["geodesic"]["pearson"],
                metrics["subspace"]["dimensions"],
                metrics["subspace"]["heldout_pearson"],
            ]
        )
    print("### All analyses\n")
    print_table(["Species", "Seconds", "Peak MB", "Species paired", "Geodesic", "Dimensions", "Held-out clades"], rows)

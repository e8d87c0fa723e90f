"""The `demo` command, which updates a tree and runs a study on simulated data."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cladeweave.core.call import Call
from cladeweave.core.splits import TreeComparison, compare_splits
from cladeweave.encoders.protocol import EncoderSettings
from cladeweave.io.newick import read_tree
from cladeweave.io.outputs import stage_directory, write_text
from cladeweave.io.sequences import format_fasta
from cladeweave.io.study_metrics import StudyMetrics
from cladeweave.pipelines.build import run_build
from cladeweave.pipelines.genomes import GenomeFiles
from cladeweave.pipelines.simulate import run_simulate
from cladeweave.pipelines.update import update
from cladeweave.runtime.extras import has_extra
from cladeweave.simulation.dataset import SimulationSettings
from cladeweave.study.settings import AnalysisSettings, WindowSettings

_SIMULATION = SimulationSettings(tips=400, queries=40, markers=2, sites=800, genomes=80, genome_size=400_000)
_RANDOM_QUERY_LENGTH = 500
_UMAP_SKIP_REASON = "the demo omits it because umap-learn is slow to compile; `cladeweave study` includes it"


@dataclass(frozen=True)
class DemoResult:
    """The results of the demo.

    Attributes:
        calls: The call of each query.
        comparison: The true tree compared with the updated one.
        study_metrics: The metrics of the study, or None without the `study` extra.
    """

    calls: list[Call]
    comparison: TreeComparison
    study_metrics: StudyMetrics | None


def run_demo(output_directory: Path, *, seed: int = 0, threads: int = 1) -> DemoResult:
    """Write the subdirectories `data`, `reference`, `update` and, with the `study` extra, `study`."""
    with stage_directory(output_directory, "demo") as staged_directory:
        data_directory = staged_directory / "data"
        reference_directory = staged_directory / "reference"
        update_directory = staged_directory / "update"
        run_simulate(_SIMULATION, data_directory, seed=seed)
        random_bases = "".join(np.random.default_rng(seed).choice(list("ACGT"), _RANDOM_QUERY_LENGTH))
        write_text(data_directory / "junk.fasta", format_fasta([("random_bases", random_bases)]))
        run_build(
            [data_directory / "unaligned"],
            reference_directory,
            tree_path=data_directory / "tree.nwk",
            taxonomy_path=data_directory / "taxonomy.tsv",
            seed=seed,
            threads=threads,
        )
        query_paths = [data_directory / "queries.fasta", data_directory / "junk.fasta"]
        calls = update(reference_directory, query_paths, update_directory, threads=threads).calls
        true_tree = read_tree(data_directory / "true_tree.nwk")
        comparison = compare_splits(true_tree, read_tree(update_directory / "tree.nwk"))
        study_metrics = None
        if has_extra("study"):
            study_metrics = _run_demo_study(data_directory, staged_directory / "study", seed, threads)
    return DemoResult(calls, comparison, study_metrics)


def _run_demo_study(data_directory: Path, output_directory: Path, seed: int, threads: int) -> StudyMetrics:
    from cladeweave.pipelines.study import GenomeSource, StudyFiles, run_study

    genomes = GenomeSource(
        files=GenomeFiles([data_directory / "genomes"], codons=False),  # simulated genomes have no genes to call
        encoder=EncoderSettings("kmer"),
        windows=WindowSettings(seed=seed),
    )
    files = StudyFiles(tree=data_directory / "tree.nwk", taxonomy=data_directory / "taxonomy.tsv")
    settings = AnalysisSettings(seed=seed)
    return run_study(files, genomes, output_directory, settings, excluded={"umap": _UMAP_SKIP_REASON}, threads=threads)

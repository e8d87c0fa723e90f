"""The `study` command, and the command of each of its analyses."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cladeweave.encoders.loading import prepare_encoder
from cladeweave.encoders.protocol import EncoderSettings
from cladeweave.errors import format_names
from cladeweave.io.genomes import StoredCompositionTables, open_genomes
from cladeweave.io.linear_map import read_linear_map
from cladeweave.io.matrices import open_embeddings, read_matrix, write_layers, write_matrix
from cladeweave.io.newick import read_tree
from cladeweave.io.outputs import open_resume_directory, stage_directory
from cladeweave.io.study_metrics import StudyMetrics
from cladeweave.io.taxonomy import read_taxonomy
from cladeweave.pipelines.genomes import GenomeFiles
from cladeweave.pipelines.study_outputs import DISTANCES_FILE_NAME, write_study_result
from cladeweave.study.analysis import run_all_analyses, run_selected_analyses
from cladeweave.study.dataset import StudyDataset, check_min_species
from cladeweave.study.embedding import embed_groups
from cladeweave.study.genomes import SampledGenomes, check_genomes, sample_genomes, tabulate_genomes
from cladeweave.study.inputs import StudyInputs
from cladeweave.study.settings import AnalysisName, AnalysisSettings, WindowSettings
from cladeweave.study.tips import TipMatches, find_taxa, match_tips

logger = logging.getLogger(__name__)

_MAX_LISTED_IDS = 20


@dataclass(frozen=True, kw_only=True)
class StudyFiles:
    """The files of `StudyInputs`, each named like its option. A sequence of paths has one per shard."""

    embeddings: Sequence[Path] = ()
    layer: int | None = None
    tree: Path | None = None
    distances: Path | None = None
    taxonomy: Path | None = None
    windows: Sequence[Path] = ()
    random_embeddings: Sequence[Path] = ()
    map: Path | None = None
    allow_unmatched: bool = False

    def list_paths(self) -> list[Path | None]:
        """Return every input, so that no output replaces one."""
        shard_paths = [*self.embeddings, *self.windows, *self.random_embeddings]
        return [*shard_paths, self.tree, self.distances, self.taxonomy, self.map]

    def get_file_names(self) -> dict[str, str]:
        """Return the file, or the first shard, that error messages name for each attribute of `StudyInputs`."""
        paths = {
            "embeddings": next(iter(self.embeddings), None),
            "tree": self.tree,
            "distances": self.distances,
            "taxonomy": self.taxonomy,
            "windows": next(iter(self.windows), None),
            "random_embeddings": next(iter(self.random_embeddings), None),
            "linear_map": self.map,
        }
        return {name: str(path) for name, path in paths.items() if path}


@dataclass(frozen=True, kw_only=True)
class GenomeSource:
    """The genomes from which a study starts, and how they are embedded.

    Attributes:
        files: The genomes.
        encoder: The model and how it runs.
        windows: How windows are sampled.
        random_control: Whether the genomes are also embedded with random weights.
    """

    files: GenomeFiles
    encoder: EncoderSettings
    windows: WindowSettings
    random_control: bool = False


def run_analysis(
    name: AnalysisName, files: StudyFiles, output_directory: Path, settings: AnalysisSettings, *, threads: int = 1
) -> StudyMetrics:
    """Run one analysis, write its results to `output_directory`, and return its metrics."""
    with stage_directory(output_directory, name, files.list_paths()) as staged_directory:
        result = run_selected_analyses(StudyDataset(_read_inputs(files), threads), settings, [name])
        return write_study_result(result, staged_directory)


def run_study(
    files: StudyFiles,
    genomes: GenomeSource | None,
    output_directory: Path,
    settings: AnalysisSettings,
    *,
    excluded: Mapping[AnalysisName, str] | None = None,
    threads: int = 1,
) -> StudyMetrics:
    """Run every possible analysis, write the results, and return the metrics.

    Args:
        files: The inputs, which must include a tree.
        genomes: The genomes to embed, or None to start from the embeddings in `files`.
        output_directory: The directory to write. An interrupted run resumes its embedding.
        settings: The settings of the analyses.
        excluded: The analyses not to run, each with the reason to record.
        threads: The number of threads.
    """
    input_paths = files.list_paths()
    if genomes:
        input_paths += [*genomes.files.genomes, *genomes.files.cds, Path(genomes.encoder.model)]
    with (
        open_resume_directory(output_directory) as cache_directory,
        stage_directory(output_directory, "study", input_paths) as staged_directory,
    ):
        if genomes:
            inputs, unmatched_ids = _embed_genomes(genomes, files, staged_directory, cache_directory, threads)
        else:
            inputs = _read_inputs(files)
            unmatched_ids = []
        dataset = StudyDataset(inputs, threads)
        dataset.unmatched_ids += unmatched_ids
        # Writing copies the matrix, so it is done before the analyses allocate theirs.
        write_matrix(dataset.tree_distances, "distances", staged_directory / DISTANCES_FILE_NAME)
        return write_study_result(run_all_analyses(dataset, settings, excluded), staged_directory)


def _read_inputs(files: StudyFiles) -> StudyInputs:
    return StudyInputs(
        embeddings=open_embeddings(files.embeddings),
        layer=files.layer,
        taxonomy=read_taxonomy(files.taxonomy) if files.taxonomy else None,
        tree=read_tree(files.tree) if files.tree else None,
        distances=read_matrix(files.distances, "distances") if files.distances else None,
        windows=StoredCompositionTables(files.windows) if files.windows else None,
        random_embeddings=open_embeddings(files.random_embeddings) if files.random_embeddings else None,
        linear_map=read_linear_map(files.map) if files.map else None,
        allow_unmatched=files.allow_unmatched,
        file_names=files.get_file_names(),
    )


def _embed_genomes(
    genomes: GenomeSource, files: StudyFiles, directory: Path, cache_directory: Path, threads: int
) -> tuple[StudyInputs, list[str]]:
    """Write the embeddings, and return the study's inputs and the genomes that match no tip.

    Every check that can fail precedes the download of the weights.
    """
    window = genomes.windows.window
    encoder_settings = genomes.encoder
    uses_default_layer = encoder_settings.layers == "default"
    if uses_default_layer:
        # The layers before the default cost nothing more, and show whether it is the best.
        encoder_settings = replace(encoder_settings, layers="up to default")
    embeddings_path = directory / "embeddings.safetensors"
    encoder_loaders = {embeddings_path: prepare_encoder(encoder_settings, window, threads)}
    random_paths = []
    if genomes.random_control:
        random_paths = [directory / "random_embeddings.safetensors"]
        random_settings = replace(encoder_settings, random_weights=True, backend="native")
        encoder_loaders[random_paths[0]] = prepare_encoder(random_settings, window, threads)
    sampled, matches = _sample_matched_genomes(genomes, files, threads)

    for path, load_encoder in encoder_loaders.items():
        layers = embed_groups(
            load_encoder(), sampled.window_groups, window, are_genomes=True, cache_directory=cache_directory
        )
        write_layers(layers, path)
    inputs = _read_inputs(replace(files, embeddings=[embeddings_path], random_embeddings=random_paths))
    layer = inputs.embeddings.layers[-1] if uses_default_layer and inputs.embeddings.layers else None
    return replace(inputs, layer=layer, windows=tabulate_genomes(sampled)), matches.unmatched_ids


def _sample_matched_genomes(
    genomes: GenomeSource, files: StudyFiles, threads: int
) -> tuple[SampledGenomes, TipMatches]:
    """Sample the genomes that match a tip. One error names all unmatched, unreadable and short genomes."""
    assert files.tree
    taxonomy = read_taxonomy(files.taxonomy) if files.taxonomy else None
    loaders = open_genomes(genomes.files.genomes, genomes.files.names)
    matches = match_tips(loaders, read_tree(files.tree), taxonomy, str(files.tree))
    if taxonomy:
        find_taxa(taxonomy, matches.tip_by_genome, str(files.taxonomy))  # only for its check
    match_error = matches.format_error() if matches.unmatched_ids and not files.allow_unmatched else None
    sampled = sample_genomes(
        {genome_id: loaders[genome_id] for genome_id in matches.tip_by_genome},
        genomes.windows,
        cds=open_genomes(genomes.files.cds),
        codons=genomes.files.codons and not match_error,  # calling genes is slow, and the run will fail
        threads=threads,
    )
    check_genomes(sampled, skip_unreadable=genomes.files.skip_unreadable, other_error=match_error)
    if matches.unmatched_ids:
        logger.warning(f"Left out (no tip): {format_names(matches.unmatched_ids, _MAX_LISTED_IDS)}")
    check_min_species(len(sampled.window_groups), str(genomes.files.genomes[0]))
    return sampled, matches

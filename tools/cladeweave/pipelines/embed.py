"""The `embed` and `project` commands, which write vectors."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from cladeweave.core.matrix import LabelledMatrix
from cladeweave.core.names import IdRule
from cladeweave.encoders.protocol import EncoderSettings
from cladeweave.io.linear_map import read_linear_map
from cladeweave.io.matrices import check_multilayer_path, open_embeddings, write_layers, write_matrix
from cladeweave.io.outputs import open_resume_directory, stage_file
from cladeweave.io.sequences import read_sequences
from cladeweave.io.text import list_sequence_files
from cladeweave.study.projection import project_embeddings
from cladeweave.study.records import RecordEmbeddings, embed_records
from cladeweave.study.settings import WindowSettings


def run_embed(
    sequence_paths: Sequence[Path],
    output_path: Path,
    settings: EncoderSettings,
    *,
    window: int = WindowSettings.window,
    per_genome: bool = False,
    ids: IdRule = "auto",
    threads: int = 1,
) -> RecordEmbeddings:
    """Embed sequence files as `embed_records` does, and write the vectors. An interrupted run resumes."""
    with (
        open_resume_directory(output_path) as cache_directory,
        stage_file(output_path, [*sequence_paths, Path(settings.model)]) as staged_path,
    ):
        if _has_several_layers(settings):
            check_multilayer_path(output_path)
        result = embed_records(
            chain.from_iterable(map(read_sequences, list_sequence_files(sequence_paths))),
            settings,
            window=window,
            ids=ids,
            source=str(sequence_paths[0]),
            per_genome=per_genome,
            cache_directory=cache_directory,
            threads=threads,
        )
        write_layers(result.layers, staged_path)
    return result


def _has_several_layers(settings: EncoderSettings) -> bool:
    if isinstance(settings.layers, str):
        return settings.layers != "default"
    return len(set(settings.layers)) > 1


def run_project(map_path: Path, embedding_paths: Sequence[Path], output_path: Path) -> LabelledMatrix:
    """Write and return the coordinates of embeddings in the subspace of a stored map."""
    with stage_file(output_path, [map_path, *embedding_paths]) as staged_path:
        linear_map = read_linear_map(map_path)
        embeddings = open_embeddings(embedding_paths).load_matching_layer(linear_map.provenance)
        coordinates = project_embeddings(linear_map, embeddings, str(map_path))
        write_matrix(coordinates, "embeddings", staged_path)
    return coordinates

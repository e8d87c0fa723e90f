"""Job 3: embedding sequences and genomes, and storing the embeddings."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, overload

from cladeweave.api.inputs import (
    PathInput,
    SequencesInput,
    convert_sequences,
    is_mapping,
)
from cladeweave.api.study_inputs import (
    EmbeddingsInput,
    GenomesInput,
    LayersInput,
    PathsInput,
    convert_genomes,
    convert_layers,
    convert_paths,
    create_encoder_settings,
)
from cladeweave.api.validation import check_choice, check_integer, check_number, resolve_threads
from cladeweave.core.matrix import LabelledMatrix
from cladeweave.core.names import IdRule
from cladeweave.encoders.loading import prepare_encoder
from cladeweave.errors import InputError, format_parameter
from cladeweave.io.matrices import check_multilayer_path, read_embeddings, write_layers
from cladeweave.io.outputs import stage_file
from cladeweave.study.embedding import embed_groups
from cladeweave.study.genomes import GenomeEmbeddings, check_genomes, sample_genomes, tabulate_genomes
from cladeweave.study.records import embed_records
from cladeweave.study.settings import WindowSettings

_MIN_WINDOW = 16


@overload
def embed_sequences(
    sequences: SequencesInput, model: PathInput, *, layers: int | None = None, **options: Any
) -> LabelledMatrix: ...


@overload
def embed_sequences(
    sequences: SequencesInput, model: PathInput, *, layers: Sequence[int] | Literal["all"], **options: Any
) -> list[LabelledMatrix]: ...


def embed_sequences(  # type: ignore[misc]  # the overloads abbreviate the options
    sequences: SequencesInput,
    model: PathInput,
    *,
    layers: LayersInput = None,
    window: int = 4000,
    ids: IdRule | None = None,
    pool_last: int = 2000,
    dtype: Literal["float32", "bfloat16"] | None = None,
    device: str = "auto",
    backend: Literal["native", "evo2"] = "native",
    trust_remote_code: bool = False,
    random_weights: bool = False,
    threads: int | None = None,
) -> LabelledMatrix | list[LabelledMatrix]:
    """Embed each sequence as one vector. A sequence with too few unambiguous bases is omitted, with a warning.

    Args:
        sequences: DNA sequences, as paths, Biopython records or a mapping from ids to sequences.
        model: "kmer" for 4-mer frequencies, a hub name such as "evo2_7b", or a model's directory.
        layers: The block after which the embedding is read, counting from 0, or a list of blocks, or "all". The
            default is 24 in Evo 2 7B, and the last block in other models.
        window: The length in bases of the windows into which a longer sequence is split. Their vectors are averaged.
        ids: Whether a record's id is the first word of its header ("word") or the full header ("header"). "auto"
            uses the first word, but keeps a binomial. The default is "header" for a mapping, and "auto" otherwise.
        pool_last: The number of bases at the end of each window that are averaged, or 0 for all.
        dtype: The model's precision. The default is "bfloat16" on a GPU, and "float32" on a CPU.
        device: Where a neural model runs: "auto", "cpu", "cuda" or "cuda:N".
        backend: Whether Evo 2 runs in cladeweave's implementation ("native") or in the upstream package ("evo2").
        trust_remote_code: Whether the code that comes with a Hugging Face model may run.
        random_weights: Whether to use the model's architecture with untrained weights, as a control.
        threads: The number of threads; by default, all cores.

    Returns:
        A float32 matrix of shape `[sequence, feature]`, in input order. If `layers` is a list or "all", the result
        is a list with one such matrix per layer, in ascending order.

    Raises:
        InputError: An input is invalid, or the model cannot run.
    """
    if ids is None:
        ids = "header" if is_mapping(sequences) else "auto"
    check_choice("ids", ids, get_args(IdRule))
    check_integer("window", window, _MIN_WINDOW)
    settings = create_encoder_settings(
        model,
        layers,
        pool_last=pool_last,
        dtype=dtype,
        device=device,
        backend=backend,
        trust_remote_code=trust_remote_code,
        random_weights=random_weights,
    )
    result = embed_records(
        convert_sequences(sequences, "sequences"),
        settings,
        window=window,
        ids=ids,
        source=format_parameter("sequences"),
        threads=resolve_threads(threads),
    )
    return result.layers if isinstance(layers, Iterable) else result.layers[0]


def embed_genomes(
    genomes: GenomesInput,
    model: PathInput,
    *,
    layers: LayersInput = None,
    window: int = 4000,
    coverage: float = 0.05,
    cds: GenomesInput | None = None,
    codons: bool = True,
    skip_unreadable: bool = False,
    seed: int = 0,
    threads: int | None = None,
    **model_options: Any,
) -> GenomeEmbeddings:
    """Embed each genome as the mean of random windows, and measure its composition.

    A genome that is too short for one window is omitted, with a warning.

    Args:
        genomes: Files of one genome each, or directories of such files; each genome is named after its file. It may
            also be a mapping from each genome's id to its contigs, in any form that `embed_sequences` accepts.
        model: "kmer" for 4-mer frequencies, a hub name such as "evo2_7b", or a model's directory.
        layers: The block after which the embedding is read, counting from 0, or a list of blocks, or "all". The
            default is 24 in Evo 2 7B, and the last block in other models.
        window: The length of a window, in bases.
        coverage: The fraction of each genome that its windows cover. It must be above 0 and at most 1.
        cds: The coding sequences of each genome, in the same forms as `genomes`.
        codons: Whether genes are called to count their codons, if there is no `cds`.
        skip_unreadable: Whether a genome that cannot be read is omitted, instead of being an error.
        seed: The seed of the windows' positions.
        threads: The number of threads; by default, all cores.
        **model_options: `pool_last`, `dtype`, `device`, `backend`, `trust_remote_code` and `random_weights`, as in
            `embed_sequences`.

    Returns:
        The embeddings, with the tables that `analyse_embeddings` needs for its baseline and for `composition`.

    Raises:
        InputError: An input is invalid, or the model cannot run.
    """
    check_integer("window", window, _MIN_WINDOW)
    check_number("coverage", coverage, 0, 1)
    if coverage == 0:
        raise InputError(f"{format_parameter('coverage')} is {coverage!r}; give a number above 0")
    check_integer("seed", seed, 0)
    threads = resolve_threads(threads)
    load_encoder = prepare_encoder(create_encoder_settings(model, layers, **model_options), window, threads)
    sampled = sample_genomes(
        convert_genomes(genomes, "genomes"),
        WindowSettings(window=int(window), coverage=float(coverage), seed=int(seed)),
        cds={} if cds is None else convert_genomes(cds, "cds"),
        codons=codons,
        threads=threads,
    )
    no_windows_error = None
    if not sampled.window_groups:
        no_windows_error = f"{format_parameter('genomes')}: no genome holds a window of {window:,} unambiguous bases"
    check_genomes(sampled, skip_unreadable=skip_unreadable, other_error=no_windows_error)
    matrices = embed_groups(load_encoder(), sampled.window_groups, window, are_genomes=True)
    return GenomeEmbeddings(matrices, tabulate_genomes(sampled))


def load_embeddings(paths: PathsInput, *, layer: int | None = None) -> LabelledMatrix:
    """Load embeddings that `save_embeddings` or `cladeweave embed` wrote, or a table of vectors.

    Args:
        paths: A file, or one file per shard.
        layer: The layer to load. It is required if the files hold several.

    Returns:
        One matrix of shape `[id, feature]`, sorted by id.

    Raises:
        InputError: A file is damaged or lacks the layer, or the shards do not belong together.
    """
    if layer is not None:
        check_integer("layer", layer, 0)
    return read_embeddings(convert_paths(paths, "paths"), layer)


def save_embeddings(embeddings: EmbeddingsInput, path: PathInput) -> None:
    """Save embeddings in the format that the commands read.

    Args:
        embeddings: A matrix, a list of layers, the result of `embed_genomes`, or a data frame.
        path: The safetensors file to write, or a table if the name ends in .tsv. A table holds only one layer, and
            does not record the provenance.

    Raises:
        InputError: The embeddings are invalid, or several layers would be written to a table.
    """
    matrices = convert_layers(embeddings, "embeddings")
    if len(matrices) > 1:
        check_multilayer_path(Path(path))
    with stage_file(Path(path)) as staged_path:
        write_layers(matrices, staged_path)

"""Computes one vector per record or genome: the mean of its windows' embeddings."""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import batched
from pathlib import Path

import numpy as np

from cladeweave.arrays import EncodedSequence, FloatArray
from cladeweave.core.matrix import LabelledMatrix
from cladeweave.encoders.kmer import KmerEncoder
from cladeweave.encoders.protocol import Encoder
from cladeweave.errors import pluralise
from cladeweave.runtime.progress import track_progress

logger = logging.getLogger(__name__)

type WindowGroup = Sequence[EncodedSequence]
"""The windows of one record or genome."""

type _Batch = Sequence[WindowGroup]

_RECORDS_PER_BATCH = 64
_WINDOWS_PER_CALL = 512
_CACHE_TIMEOUT_SECONDS = 600


def cut_windows(bases: EncodedSequence, window: int) -> list[EncodedSequence]:
    """Split `bases` into consecutive windows of `window` bases. The last is shifted back to have the full length."""
    last_start = max(0, len(bases) - window)
    starts = [min(start, last_start) for start in range(0, len(bases), window)]
    return [bases[start : start + window] for start in starts]


def embed_groups(
    encoder: Encoder,
    groups: Mapping[str, WindowGroup],
    window: int,
    *,
    are_genomes: bool,
    cache_directory: Path | None = None,
) -> list[LabelledMatrix]:
    """Embed each group of windows as their mean.

    Args:
        encoder: The model.
        groups: The windows of each record or genome, by id.
        window: The window length in bases, which is recorded in the provenance.
        are_genomes: Whether each group is a batch of its own, so that not even rounding depends on its shard.
        cache_directory: Where finished vectors are stored, so that an interrupted run can resume.

    Returns:
        One float32 matrix per layer of `encoder`, with rows in the order of `groups`.
    """
    batch_size = 1 if are_genomes else _RECORDS_PER_BATCH
    batches = list(batched(groups.values(), batch_size, strict=False))
    if cache_directory and not isinstance(encoder, KmerEncoder):
        batch_vectors = _embed_with_cache(encoder, batches, cache_directory)
    else:
        batch_vectors = [_embed_batch(encoder, batch) for batch in track_progress(batches, "Embedding", len(batches))]
    vectors = np.concatenate(batch_vectors)
    return [
        LabelledMatrix(list(groups), vectors[:, index], encoder.provenance | {"layer": layer, "window": str(window)})
        for index, layer in enumerate(encoder.layers)
    ]


def _embed_batch(encoder: Encoder, batch: _Batch) -> FloatArray:
    """Return the mean of each group, as `[group, layer, feature]`."""
    windows = [window for group in batch for window in group]
    group_indices = np.repeat(np.arange(len(batch)), [len(group) for group in batch])
    sum_by_group: dict[int, FloatArray] = {}
    for start in range(0, len(windows), _WINDOWS_PER_CALL):
        chunk = slice(start, start + _WINDOWS_PER_CALL)
        for group_index, vector in zip(group_indices[chunk].tolist(), encoder.embed(windows[chunk]), strict=True):
            sum_by_group[group_index] = sum_by_group.get(group_index, 0) + vector.astype(np.float64)
    return np.array([sum_by_group[index] / len(group) for index, group in enumerate(batch)], np.float32)


def _embed_with_cache(encoder: Encoder, batches: Sequence[_Batch], cache_directory: Path) -> list[FloatArray]:
    cache_directory.mkdir(exist_ok=True)
    keyed_batches = [(_compute_cache_key(encoder, batch), batch) for batch in batches]
    with closing(sqlite3.connect(cache_directory / "vectors.sqlite", timeout=_CACHE_TIMEOUT_SECONDS)) as cache:
        cache.execute("create table if not exists vectors (key text primary key, value blob)")
        cached_keys = {key for (key,) in cache.execute("select key from vectors")}
        cached_count = sum(len(batch) for key, batch in keyed_batches if key in cached_keys)
        if cached_count:
            logger.info(f"Resuming: {pluralise(cached_count, 'vector')} already finished.")

        pending_batches = {key: batch for key, batch in keyed_batches if key not in cached_keys}
        for key, batch in track_progress(pending_batches.items(), "Embedding", len(pending_batches)):
            blob = _embed_batch(encoder, batch).tobytes()
            with cache:
                cache.execute("insert or replace into vectors values (?, ?)", (key, blob))

        batch_vectors: list[FloatArray] = []
        for key, batch in keyed_batches:
            (blob,) = cache.execute("select value from vectors where key = ?", [key]).fetchone()
            batch_vectors.append(np.frombuffer(blob, np.float32).reshape(len(batch), len(encoder.layers), -1))
    return batch_vectors


def _compute_cache_key(encoder: Encoder, batch: _Batch) -> str:
    """Hash everything that the vectors depend on, so that a stale entry is never used."""
    window_lengths = [list(map(len, group)) for group in batch]
    digest = hashlib.sha256(json.dumps([encoder.provenance, encoder.layers, window_lengths]).encode())
    for group in batch:
        digest.update(np.concatenate(group).data)
    return digest.hexdigest()

"""Embeds sequence records, each by itself or grouped by genome."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cladeweave.alphabet import BASE_INDEX
from cladeweave.arrays import EncodedSequence
from cladeweave.core.matrix import LabelledMatrix
from cladeweave.core.names import IdRule, parse_record_id
from cladeweave.core.sequences import SequenceRecord
from cladeweave.encoders.loading import prepare_encoder
from cladeweave.encoders.protocol import EncoderSettings
from cladeweave.errors import InputError, format_names, format_parameter
from cladeweave.study.embedding import cut_windows, embed_groups
from cladeweave.study.windows import parse_genome_id

logger = logging.getLogger(__name__)

_MIN_UNAMBIGUOUS_RUN = 4  # bases; a record without one 4-mer would have a zero vector
_MAX_LISTED_IDS = 20


@dataclass(frozen=True)
class RecordEmbeddings:
    """The result of `embed_records`.

    Attributes:
        layers: One matrix per layer, with rows in input order.
        ambiguous_fraction: The fraction of all bases that were N or another ambiguity code.
    """

    layers: list[LabelledMatrix]
    ambiguous_fraction: float


def embed_records(
    records: Iterable[SequenceRecord],
    settings: EncoderSettings,
    *,
    window: int,
    ids: IdRule,
    source: str,
    per_genome: bool = False,
    cache_directory: Path | None = None,
    threads: int = 1,
) -> RecordEmbeddings:
    """Embed each record as the mean of its windows. Records with too few unambiguous bases are omitted.

    Args:
        records: The sequences. Gaps are ignored.
        settings: The model and how it runs.
        window: The length in bases of the windows into which a longer record is split.
        ids: How a record's id is taken from its header.
        source: The file or parameter that error messages name.
        per_genome: Whether the records are windows named GENOME/NUMBER, which are averaged per genome.
        cache_directory: Where finished vectors are stored, so that an interrupted run can resume.
        threads: The number of threads.

    Raises:
        InputError: Two records have the same id, no record can be embedded, or the model cannot run.
    """
    sequences_by_id = _group_records(records, per_genome, ids)
    usable_sequences = {
        group_id: sequences
        for group_id, sequences in sequences_by_id.items()
        if any(map(_has_unambiguous_run, sequences))
    }
    if not usable_sequences:
        raise InputError(f"{source}: no record has enough unambiguous bases to embed; give DNA sequences")
    omitted_ids = [group_id for group_id in sequences_by_id if group_id not in usable_sequences]
    if omitted_ids:
        logger.warning(f"Left out (too few unambiguous bases): {format_names(omitted_ids, _MAX_LISTED_IDS)}")

    all_sequences = [bases for sequences in sequences_by_id.values() for bases in sequences]
    max_length = max(map(len, all_sequences))
    if per_genome:
        window = max_length
    groups = {group_id: _cut_sequences(sequences, window) for group_id, sequences in usable_sequences.items()}
    load_encoder = prepare_encoder(settings, min(window, max_length), threads)
    layers = embed_groups(load_encoder(), groups, window, are_genomes=per_genome, cache_directory=cache_directory)
    ambiguous_count = sum(int((BASE_INDEX.take(bases) < 0).sum()) for bases in all_sequences)
    return RecordEmbeddings(layers, ambiguous_count / sum(map(len, all_sequences)))


def _group_records(
    records: Iterable[SequenceRecord], per_genome: bool, ids: IdRule
) -> dict[str, list[EncodedSequence]]:
    sequences_by_id: dict[str, list[EncodedSequence]] = {}
    for record in records:
        group_id = parse_genome_id(record.header) if per_genome else parse_record_id(record.header, ids)
        if not group_id:
            raise InputError(
                f"{record.source}: {format_names([record.header])} is not named GENOME/NUMBER; "
                f"omit {format_parameter('per_genome')}"
            )
        if group_id in sequences_by_id and not per_genome:
            raise InputError(
                f"{record.source}: more than one record is {group_id!r}; "
                f"rename them, or use {format_parameter('ids', 'header')}"
            )
        sequences_by_id.setdefault(group_id, []).append(record.encode_ungapped())
    return sequences_by_id


def _cut_sequences(sequences: Iterable[EncodedSequence], window: int) -> list[EncodedSequence]:
    return [window_bases for bases in sequences for window_bases in cut_windows(bases, window)]


def _has_unambiguous_run(bases: EncodedSequence) -> bool:
    is_unambiguous = BASE_INDEX.take(bases) >= 0
    return bytes([True] * _MIN_UNAMBIGUOUS_RUN) in is_unambiguous.tobytes()

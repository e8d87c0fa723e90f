"""Divides each marker of a clade into K parts, and keeps the M parts that its sequences vote for."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cladeweave.alphabet import BASE_INDEX
from cladeweave.arrays import ColumnIndices, FloatArray, Indices, IntArray
from cladeweave.core.clade import Clade
from cladeweave.core.rebuild import RegionVote
from cladeweave.core.sequences import AlignedSequence
from cladeweave.phylotune.attention_model import AttentionModel
from cladeweave.phylotune.settings import RebuildSettings
from cladeweave.runtime.progress import track_progress

# A sequence stays in the clade if the selected parts hold this many of its bases, or over half a part.
_MIN_SELECTED_BASE_COUNT = 20
# A sequence scores a part only if it has more bases there than this fraction of its largest part.
_MIN_PART_COVERAGE = 0.25
# A column that fewer than this fraction of the sequences span counts for less than a full column.
_MIN_SPANNING_FRACTION = 0.25
_NUCLEOTIDE_COUNT = 4
_SCORE_DECIMALS = 6


class VoteTally(NamedTuple):
    """The outcome of the vote on one marker.

    Attributes:
        votes: [part]. The number of sequences that voted for each part.
        mean_scores: [part]. The mean over the sequences that have the part.
        selected_parts: The indices of the winning parts, in ascending order.
    """

    votes: IntArray
    mean_scores: FloatArray
    selected_parts: Indices


def select_all_regions(
    clades: Sequence[Clade], settings: RebuildSettings, model: AttentionModel | None
) -> tuple[list[Clade], list[RegionVote]]:
    """Apply `select_regions` to each clade, and return the trimmed clades with all their votes."""
    trimmed_clades = []
    votes = []
    for clade in track_progress(clades, "Selecting regions", len(clades)):
        trimmed_clade, clade_votes = select_regions(clade, settings, model)
        trimmed_clades.append(trimmed_clade)
        votes += clade_votes
    return trimmed_clades, votes


def select_regions(
    clade: Clade, settings: RebuildSettings, model: AttentionModel | None
) -> tuple[Clade, list[RegionVote]]:
    """Trim a clade's sequences to the parts that they vote for. The outgroup does not vote.

    Args:
        clade: A clade with full-length sequences.
        settings: Settings whose `regions` is not None.
        model: The model whose attention scores the parts. It is needed only for the regions "high" and "low".

    Returns:
        The trimmed clade, and one vote count for each part of each marker.
    """
    if settings.regions == "full":
        return clade, []
    sign = -1 if settings.regions == "low" else 1
    trimmed_sequences = {}
    regions = {}
    votes = []
    for marker, sequences in clade.sequences.items():
        part_indices = dict(zip(sequences, assign_parts(list(sequences.values()), settings.parts), strict=True))
        scores = _score_parts(clade, marker, part_indices, settings, model)
        tally = count_votes(sign * scores, settings.keep)
        trimmed_sequences[marker] = _trim_sequences(sequences, part_indices, tally.selected_parts, settings.parts)
        regions[marker] = (tally.selected_parts + 1).tolist()
        for part_index in range(settings.parts):
            vote = RegionVote(
                clade=clade.name,
                marker=marker,
                part=part_index + 1,
                votes=int(tally.votes[part_index]),
                mean_score=round(float(sign * tally.mean_scores[part_index]), _SCORE_DECIMALS),
                is_kept=part_index in tally.selected_parts,
            )
            votes.append(vote)
    return replace(clade, sequences=trimmed_sequences, regions=regions), votes


def assign_parts(sequences: Sequence[AlignedSequence], part_count: int) -> list[Indices]:
    """Return the part index of each base of each sequence.

    The parts have equal lengths in a typical sequence. Their boundaries are at the same alignment columns in every
    sequence, so that the parts of a fragment are homologous to those of a full-length sequence.
    """
    filled_columns = [_fill_missing_columns(sequence.columns) for sequence in sequences]
    aligned_columns = [sequence.columns[sequence.columns >= 0] for sequence in sequences]
    # The extra column 0 keeps the counts non-empty when no base is aligned.
    base_counts = np.bincount(np.concatenate([*aligned_columns, [0]]))
    spanning_counts = np.zeros(len(base_counts))
    for columns in filled_columns:
        spanning_counts[columns[0] : columns[-1] + 1] += 1
    occupancy = base_counts / np.maximum(spanning_counts, max(1, len(sequences) * _MIN_SPANNING_FRACTION))
    column_midpoints = occupancy.cumsum() - occupancy / 2
    part_of_column = (part_count * column_midpoints / occupancy.sum()).astype(int).clip(0, part_count - 1)
    return [part_of_column[columns] for columns in filled_columns]


def count_votes(scores: FloatArray, keep_count: int) -> VoteTally:
    """Let each sequence vote for its `keep_count` highest-scoring parts. The mean score breaks ties.

    Args:
        scores: [sequence, part], with NaN where a sequence lacks the part.
        keep_count: The number of parts to select.
    """
    has_part = ~np.isnan(scores)
    preference_ranks = np.argsort(np.argsort(-scores, 1, kind="stable"), 1)
    votes = ((preference_ranks < keep_count) & has_part).sum(0)
    mean_scores = np.nansum(scores, 0) / np.maximum(has_part.sum(0), 1)
    parts_by_preference = np.lexsort((-mean_scores, -votes))
    return VoteTally(votes, mean_scores, np.sort(parts_by_preference[:keep_count]))


def _fill_missing_columns(columns: ColumnIndices) -> ColumnIndices:
    """Give each unaligned base the column of the previous aligned base, or else that of the first one."""
    aligned_columns = columns[columns >= 0]
    if len(aligned_columns) == 0:
        return np.zeros_like(columns)
    return np.maximum.accumulate(columns).clip(aligned_columns.min())


def _score_parts(
    clade: Clade,
    marker: str,
    part_indices: Mapping[str, Indices],
    settings: RebuildSettings,
    model: AttentionModel | None,
) -> FloatArray:
    """Return the scores [sequence, part] of the sequences other than the outgroup."""
    ingroup = {name: sequence for name, sequence in clade.sequences[marker].items() if name != clade.outgroup}
    if settings.regions == "random":
        rng = np.random.default_rng([settings.seed, clade.node, zlib.crc32(marker.encode())])
        return np.tile(rng.random(settings.parts), (len(ingroup), 1))
    if settings.regions == "variable":
        base_scores = _compute_variability(list(ingroup.values()))
    else:
        assert model
        base_scores = model.compute_attention([sequence.bases for sequence in ingroup.values()])
    part_scores = [
        _average_by_part(scores, part_indices[name], settings.parts)
        for name, scores in zip(ingroup, base_scores, strict=True)
    ]
    return np.array(part_scores)


def _average_by_part(base_scores: FloatArray, part_indices: Indices, part_count: int) -> FloatArray:
    base_counts = np.bincount(part_indices, minlength=part_count)
    means = np.bincount(part_indices, base_scores, part_count) / np.maximum(base_counts, 1)
    return np.where(base_counts > base_counts.max() * _MIN_PART_COVERAGE, means, np.nan)


def _compute_variability(sequences: Sequence[AlignedSequence]) -> list[FloatArray]:
    """Return, at each base, the fraction of sequences that lack the most common base of its column."""
    width = max(sequence.columns.max() for sequence in sequences) + 1
    # The index -1 selects the extra row for an unaligned base, and the extra column for an ambiguous base.
    counts = np.zeros((width + 1, _NUCLEOTIDE_COUNT + 1))
    for sequence in sequences:
        counts[sequence.columns, BASE_INDEX[sequence.bases]] += sequence.columns >= 0
    base_counts = counts[:, :_NUCLEOTIDE_COUNT]
    totals = base_counts.sum(1)
    variability = (totals - base_counts.max(1)) / np.maximum(totals, 1)
    return [variability[sequence.columns] for sequence in sequences]


def _trim_sequences(
    sequences: Mapping[str, AlignedSequence],
    part_indices: Mapping[str, Indices],
    selected_parts: Indices,
    part_count: int,
) -> dict[str, AlignedSequence]:
    trimmed_sequences = {}
    for name, sequence in sequences.items():
        is_selected = np.isin(part_indices[name], selected_parts)
        half_part_length = len(sequence.bases) // part_count // 2
        if is_selected.sum() >= min(_MIN_SELECTED_BASE_COUNT, half_part_length + 1):
            trimmed_sequences[name] = AlignedSequence(sequence.bases[is_selected], sequence.columns[is_selected])
    return trimmed_sequences

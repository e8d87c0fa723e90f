"""Generates calibration data by classifying the reference's own sequences.

Each trial holds out a sequence, or its entire taxon at some rank, and then classifies that sequence. The trials are
mixed so that about half have a known genus and half a novel one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cladeweave.arrays import BoolMask, EncodedSequence, Indices, IntArray, TaxonIds
from cladeweave.core.reference import Marker
from cladeweave.kernels.evidence import FEATURE_COUNT
from cladeweave.runtime.threads import map_in_threads
from cladeweave.tree_update.classification.evidence import Evidence, collect_evidence
from cladeweave.tree_update.search.neighbours import NeighbourSearch

_MAX_TRIAL_COUNT = 2400
_MAX_TRIALS_PER_SEQUENCE = 8
_FRAGMENT_FRACTION = 0.2
_MIN_FRAGMENT_LENGTH = 80
_TYPICAL_NOVEL_TAXON_SIZE = 30  # the taxa that a reference lacks are seldom large

# What a trial holds out, where that is not the taxon at a rank.
_HOLD_OUT_NOTHING = -2
_HOLD_OUT_SEQUENCE = -1

# The fractions of the trials, by what they hold out.
_NOTHING_FRACTION = 0.1
_SEQUENCE_FRACTION = 0.3
_BELOW_GENUS_FRACTION = 0.15  # divided among those ranks
_SEQUENCE_FRACTION_WITHOUT_SPECIES = 0.45  # the previous two together, if no rank is below the genus
_GENUS_FRACTION = 0.33
_HIGHER_RANK_DIVISOR = 3.5  # each rank above the genus has this many times fewer than the next lower


@dataclass(frozen=True)
class Trials:
    """The results of a marker's trials.

    Attributes:
        sequence_indices: `[trial]`, the sequence that was classified.
        is_full_length_holdout: `[trial]`, whether the query was the full sequence and could not match itself.
        evidence: The evidence of each trial's query.
        true_taxon_ids: `[trial, rank]`, the sequence's own taxa.
        is_novel: `[trial, rank]`, whether no sequence of the true taxon remained in the reference.
    """

    sequence_indices: Indices
    is_full_length_holdout: BoolMask
    evidence: Evidence
    true_taxon_ids: TaxonIds
    is_novel: BoolMask


class _TrialPlan(NamedTuple):
    sequence_index: int
    held_out: int  # a rank, `_HOLD_OUT_SEQUENCE` or `_HOLD_OUT_NOTHING`


def count_taxon_sizes(taxon_ids: TaxonIds) -> IntArray:
    """Return, for each entry of `taxon_ids`, the number of entries that have the same taxon."""
    shifted_ids = taxon_ids + 1  # `bincount` does not accept -1
    return np.bincount(shifted_ids.ravel())[shifted_ids]


def run_trials(marker: Marker, taxon_ids: TaxonIds, genus_rank: int, rng: np.random.Generator, threads: int) -> Trials:
    """Draw and run the trials of one marker.

    Args:
        marker: The marker.
        taxon_ids: `[rank, sequence]`, the taxa of its sequences.
        genus_rank: The index of the rank that acts as the genus.
        rng: Draws the sequences and their fragments.
        threads: The number of threads. The results do not depend on it.
    """
    rank_count, sequence_count = taxon_ids.shape
    plans = _plan_trials(taxon_ids, genus_rank, rng)
    fragment_draws, length_draws, start_draws = rng.random((len(plans), 3)).T
    is_fragment = fragment_draws < _FRAGMENT_FRACTION
    empty_evidence = Evidence(
        nearest_indices=np.full(1, -1),
        taxon_ids=np.full((1, rank_count), -1),
        features=np.zeros((1, rank_count, FEATURE_COUNT)),
        is_tied=np.zeros((1, rank_count), bool),
    )

    def run_trial(trial: int) -> tuple[Evidence, BoolMask]:
        sequence_index, held_out = plans[trial]
        if held_out >= 0:
            mask = taxon_ids[held_out] != taxon_ids[held_out, sequence_index]
        else:
            mask = np.ones(sequence_count, bool)
        mask[sequence_index] = held_out == _HOLD_OUT_NOTHING
        is_in_true_taxon = taxon_ids == taxon_ids[:, [sequence_index]]
        is_novel = ~(is_in_true_taxon & mask).any(axis=1)
        if not mask.any():
            return empty_evidence, is_novel

        bases = marker.sequences[sequence_index]
        if is_fragment[trial]:
            bases = _cut_fragment(bases, length_draws[trial], start_draws[trial])
        search = NeighbourSearch(marker.sequences, marker.kmer_index, bases)
        return collect_evidence(marker, taxon_ids, [search], [search.find_nearest(mask)], mask), is_novel

    results = map_in_threads(run_trial, range(len(plans)), threads, f"Calibrating {marker.name}")
    trial_evidence, is_novel = zip(*results, strict=True)
    evidence_fields = zip(*trial_evidence, strict=True)
    sequence_indices, held_out = np.array(plans).T
    return Trials(
        sequence_indices=sequence_indices,
        is_full_length_holdout=(held_out != _HOLD_OUT_NOTHING) & ~is_fragment,
        evidence=Evidence(*map(np.concatenate, evidence_fields)),
        true_taxon_ids=taxon_ids[:, sequence_indices].T,
        is_novel=np.array(is_novel),
    )


def _plan_trials(taxon_ids: TaxonIds, genus_rank: int, rng: np.random.Generator) -> list[_TrialPlan]:
    rank_count, sequence_count = taxon_ids.shape
    lower_ranks = range(genus_rank + 1, rank_count)
    fractions = {
        _HOLD_OUT_NOTHING: _NOTHING_FRACTION,
        _HOLD_OUT_SEQUENCE: _SEQUENCE_FRACTION if lower_ranks else _SEQUENCE_FRACTION_WITHOUT_SPECIES,
    }
    for rank in lower_ranks:
        fractions[rank] = _BELOW_GENUS_FRACTION / len(lower_ranks)
    for rank in range(genus_rank + 1):
        fractions[rank] = _GENUS_FRACTION / _HIGHER_RANK_DIVISOR ** (genus_rank - rank)

    trial_count = min(_MAX_TRIAL_COUNT, _MAX_TRIALS_PER_SEQUENCE * sequence_count)
    taxon_sizes = count_taxon_sizes(taxon_ids)
    plans = []
    for held_out, fraction in fractions.items():
        weights = np.ones(sequence_count)
        if held_out >= 0:
            size_weights = np.minimum(1, _TYPICAL_NOVEL_TAXON_SIZE / taxon_sizes[held_out]) ** 2
            weights = np.where(taxon_ids[held_out] >= 0, size_weights, 0.0)
        if weights.any():
            sequence_indices = rng.choice(sequence_count, round(fraction * trial_count), p=weights / weights.sum())
            plans += [_TrialPlan(sequence_index, held_out) for sequence_index in sequence_indices.tolist()]
    return plans


def _cut_fragment(bases: EncodedSequence, length_draw: float, start_draw: float) -> EncodedSequence:
    """Return a fragment with a log-uniform length and a uniform start, given two uniform draws from 0 to 1."""
    if len(bases) <= _MIN_FRAGMENT_LENGTH:
        return bases
    length = int(_MIN_FRAGMENT_LENGTH * (len(bases) / _MIN_FRAGMENT_LENGTH) ** length_draw)
    start = int(start_draw * (len(bases) - length))
    return bases[start : start + length]

"""Evolves a marker along a tree, with HKY-like substitutions, gamma site rates, insertions and deletions."""

from dataclasses import dataclass

import numpy as np

from cladeweave.arrays import ColumnIndices, EncodedSequence, FloatArray, IntArray
from cladeweave.core.tree import Tree
from cladeweave.runtime.progress import track_progress

_BASE_FREQUENCIES = np.array([0.28, 0.21, 0.23, 0.28])  # of the states 0 to 3: A, C, G and T
_GAMMA_SHAPE = 0.6
_MEAN_INDEL_LENGTH = 3
_DELETION_PROBABILITY = 0.5
_NO_SITE = -1

# A substitution event redraws a site's state, either from all four bases or within its class. The class is
# `state % 2`: 0 for the purines A and G, and 1 for the pyrimidines C and T. The redrawn state can equal the old one.
_WITHIN_CLASS_FRACTION = 0.4
_FIRST_BASE_PROBABILITIES = _BASE_FREQUENCIES[:2] / (_BASE_FREQUENCIES[:2] + _BASE_FREQUENCIES[2:])  # of A, and of C
_WITHIN_CLASS_CHANGE_PROBABILITY = 2 * _BASE_FREQUENCIES[:2] @ (1 - _FIRST_BASE_PROBABILITIES)
_UNRESTRICTED_CHANGE_PROBABILITY = 1 - _BASE_FREQUENCIES @ _BASE_FREQUENCIES
_SUBSTITUTIONS_PER_EVENT = (
    _WITHIN_CLASS_FRACTION * _WITHIN_CLASS_CHANGE_PROBABILITY
    + (1 - _WITHIN_CLASS_FRACTION) * _UNRESTRICTED_CHANGE_PROBABILITY
)


@dataclass(frozen=True)
class SimulatedMarker:
    """The sequences of one marker and their true alignment. The lists are in the order of the tree's tips.

    Attributes:
        bases: Each tip's sequence, without gaps.
        columns: The alignment column of each of those bases.
        width: The number of alignment columns, including those whose site survives in no tip.
    """

    bases: list[EncodedSequence]
    columns: list[ColumnIndices]
    width: int

    def get_aligned_sequence(self, tip_index: int) -> EncodedSequence:
        """Return a tip's row of the alignment, with gaps and with shape `[width]`."""
        row = np.zeros(self.width, np.uint8)
        row[self.columns[tip_index]] = self.bases[tip_index]
        return row


@dataclass(frozen=True)
class _NodeSequence:
    """The sequence at one node. Every array has shape `[site]`, and homologous sites have equal ids."""

    states: IntArray
    rates: FloatArray
    site_ids: IntArray


def simulate_marker(tree: Tree, site_count: int, indel_rate: float, rng: np.random.Generator) -> SimulatedMarker:
    """Evolve a random sequence from the root of a tree to its tips.

    Args:
        tree: A tree with branch lengths in substitutions per site.
        site_count: The length of the sequence at the root.
        indel_rate: The expected number of insertions and deletions per substitution.
        rng: The random number generator.

    Returns:
        The tips' sequences and their true alignment.
    """
    next_site_ids = [*range(1, site_count), _NO_SITE]  # the alignment's column order, as a linked list of site ids
    sequence_by_node = {0: _draw_sites(0, site_count, rng)}
    for node in track_progress(range(1, len(tree)), "Simulating", len(tree) - 1):
        parent = int(tree.parents[node])
        branch_length = tree.branch_lengths[node]
        sequence = _apply_substitutions(sequence_by_node[parent], branch_length, rng)
        is_last_child = tree.clade_ends[node] == tree.clade_ends[parent]
        if is_last_child:
            del sequence_by_node[parent]
        indel_count = rng.poisson(indel_rate * branch_length * len(sequence.site_ids))
        for _ in range(indel_count):
            sequence = _apply_indel(sequence, next_site_ids, rng)
        sequence_by_node[node] = sequence

    column_by_site = _assign_columns(next_site_ids)
    tip_sequences = [sequence_by_node[node] for node in tree.tip_nodes.tolist()]
    return SimulatedMarker(
        bases=[(1 << sequence.states).astype(np.uint8, copy=False) for sequence in tip_sequences],
        columns=[column_by_site[sequence.site_ids] for sequence in tip_sequences],
        width=len(next_site_ids),
    )


def _draw_sites(first_site_id: int, site_count: int, rng: np.random.Generator) -> _NodeSequence:
    states = rng.choice(len(_BASE_FREQUENCIES), site_count, p=_BASE_FREQUENCIES).astype(np.uint8)
    rates = rng.gamma(_GAMMA_SHAPE, 1 / _GAMMA_SHAPE, site_count)
    return _NodeSequence(states, rates, np.arange(first_site_id, first_site_id + site_count))


def _apply_substitutions(sequence: _NodeSequence, branch_length: float, rng: np.random.Generator) -> _NodeSequence:
    expected_event_counts = sequence.rates * (branch_length / _SUBSTITUTIONS_PER_EVENT)
    waiting_times = rng.standard_exponential(len(expected_event_counts))
    event_sites = np.flatnonzero(waiting_times < expected_event_counts)
    # One unrestricted event erases a site's state, whatever other events occur on the branch.
    is_unrestricted = waiting_times[event_sites] < expected_event_counts[event_sites] * (1 - _WITHIN_CLASS_FRACTION)

    uniform_draws = rng.random(len(event_sites))
    unrestricted_states = np.searchsorted(np.cumsum(_BASE_FREQUENCIES[:-1]), uniform_draws)
    base_classes = sequence.states[event_sites] % 2
    is_first_base = uniform_draws < _FIRST_BASE_PROBABILITIES[base_classes]
    within_class_states = np.where(is_first_base, base_classes, base_classes + 2)
    states = sequence.states.copy()
    states[event_sites] = np.where(is_unrestricted, unrestricted_states, within_class_states)
    return _NodeSequence(states, sequence.rates, sequence.site_ids)


def _apply_indel(sequence: _NodeSequence, next_site_ids: list[int], rng: np.random.Generator) -> _NodeSequence:
    """Return `sequence` after one insertion or deletion. Inserted sites are linked into `next_site_ids` in place."""
    # The first site is never affected, so it stays the head of the linked list.
    position = int(rng.integers(1, len(sequence.site_ids) + 1))
    length = int(rng.geometric(1 / _MEAN_INDEL_LENGTH))
    if rng.random() < _DELETION_PROBABILITY:
        deleted_range = slice(position, position + length)
        return _NodeSequence(
            states=np.delete(sequence.states, deleted_range),
            rates=np.delete(sequence.rates, deleted_range),
            site_ids=np.delete(sequence.site_ids, deleted_range),
        )
    insertion = _draw_sites(len(next_site_ids), length, rng)
    previous_site_id = int(sequence.site_ids[position - 1])
    next_site_ids.extend(insertion.site_ids[1:].tolist())
    next_site_ids.append(next_site_ids[previous_site_id])
    next_site_ids[previous_site_id] = int(insertion.site_ids[0])
    return _NodeSequence(
        states=np.insert(sequence.states, position, insertion.states),
        rates=np.insert(sequence.rates, position, insertion.rates),
        site_ids=np.insert(sequence.site_ids, position, insertion.site_ids),
    )


def _assign_columns(next_site_ids: list[int]) -> ColumnIndices:
    """Return each site's position in the linked list, with shape `[site id]`."""
    column_by_site = np.zeros(len(next_site_ids), np.int32)
    site_id = 0
    for column in range(len(next_site_ids)):
        column_by_site[site_id] = column
        site_id = next_site_ids[site_id]
    return column_by_site

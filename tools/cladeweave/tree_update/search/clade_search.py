"""Finds the relatives of a query that resembles no single sequence, by aligning it to the profiles of clades."""

import numpy as np

from cladeweave.arrays import EncodedSequence, Indices
from cladeweave.core.reference import Marker
from cladeweave.kernels.chains import index_seeds
from cladeweave.kernels.comparisons import compare_sequences
from cladeweave.kernels.guides import extract_guide
from cladeweave.kernels.similarity import Hits
from cladeweave.tree_update.search.neighbours import NeighbourSearch, are_sequences_saturated
from cladeweave.tree_update.search.profile_alignment import align_to_guide

_MIN_SEQUENCE_COUNT = 100
_MAX_CLADE_COUNT = 48
_MAX_ALIGNMENT_CELLS = 200_000_000  # pairs of bases per query
_POOLED_CLADE_COUNT = 4
_MIN_POOLED_BITS = 22  # unrelated sequences score up to about 10
_SATURATED_DISTANCE = 0.5  # edits per base


def find_related_clade(marker: Marker, bases: EncodedSequence) -> Hits | None:
    """Return the clade whose profile best matches a query, or None if the match could be due to chance.

    A clade here is a sequence's nearest neighbours. The search is slow, so it applies only to an aligned marker whose
    own sequences are saturated. In any other, a homologue resembles at least one sequence.

    Args:
        marker: The marker.
        bases: The query, on the marker's strand.
    """
    sequences = marker.sequences
    alignment = marker.alignment
    clade_count = min(_MAX_CLADE_COUNT, _MAX_ALIGNMENT_CELLS // (len(bases) * sequences.max_length))
    if not alignment or len(sequences) < _MIN_SEQUENCE_COUNT or clade_count < _POOLED_CLADE_COUNT:
        return None
    if not are_sequences_saturated(sequences, marker.kmer_index):
        return None

    def score_profile(sequence_indices: Indices) -> float:
        guide = extract_guide(sequences.bases, alignment.columns, sequences.offsets, sequence_indices)
        distances = np.full(len(sequence_indices), _SATURATED_DISTANCE)
        _, bits = align_to_guide(bases, guide, distances, alignment.counts)
        return bits

    clades = [
        NeighbourSearch(sequences, marker.kmer_index, sequences[sequence_index]).find_nearest().sequence_indices
        for sequence_index in np.linspace(0, len(sequences) - 1, clade_count, dtype=int).tolist()
    ]
    clades.sort(key=score_profile, reverse=True)
    # Pooling the best clades reinforces a homologue's signal, whereas their chance matches are in different columns.
    if score_profile(np.unique(clades[:_POOLED_CLADE_COUNT])) < _MIN_POOLED_BITS:
        return None
    comparisons = compare_sequences(index_seeds(bases), sequences.bases, sequences.offsets, clades[0])
    return Hits(clades[0], np.full(len(clades[0]), _SATURATED_DISTANCE), comparisons)

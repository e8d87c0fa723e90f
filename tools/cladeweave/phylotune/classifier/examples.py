"""The labelled sequences that a classifier is trained on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cladeweave.arrays import EncodedSequence, Indices, TaxonIds
from cladeweave.core.reference import Reference
from cladeweave.errors import InputError
from cladeweave.phylotune.classifier.holdouts import select_held_out
from cladeweave.phylotune.classifier.novelty import compute_taxon_lineages

_MIN_SEQUENCE_COUNT = 4


class ExampleSplit(NamedTuple):
    """The indices of the examples to train on, and of those to validate on."""

    training: Indices
    held_out: Indices


@dataclass(frozen=True)
class TrainingExamples:
    """The sequences of a reference that have a taxon at any probed rank.

    Attributes:
        sequences: The sequences of all markers.
        tip_indices: [sequence]. The tip that each sequence belongs to.
        taxon_ids: [sequence, probed rank].
        taxon_lineages: [taxon, probed rank], as `compute_taxon_lineages` returns it.
    """

    sequences: list[EncodedSequence]
    tip_indices: Indices
    taxon_ids: TaxonIds
    taxon_lineages: TaxonIds

    def draw_split(self, rng: np.random.Generator) -> ExampleSplit:
        """Return a random split that keeps the markers of each tip together.

        If that would hold out nothing, or leave a rank with no training example, both sets are all the examples.
        """
        _, first_indices, tip_positions = np.unique(self.tip_indices, return_index=True, return_inverse=True)
        is_held_out = select_held_out(self.taxon_ids[first_indices], rng)[tip_positions]
        is_rank_trained = (self.taxon_ids[~is_held_out] >= 0).any(0)
        if is_held_out.any() and is_rank_trained.all():
            return ExampleSplit(training=np.flatnonzero(~is_held_out), held_out=np.flatnonzero(is_held_out))
        all_indices = np.arange(len(self.sequences))
        return ExampleSplit(training=all_indices, held_out=all_indices)


def collect_examples(reference: Reference, rank_indices: list[int]) -> TrainingExamples:
    """Return the training examples of `reference` for the ranks at `rank_indices`.

    Raises:
        InputError: Too few sequences have a taxon.
    """
    taxa = reference.require_taxa()
    taxon_ids = taxa.taxon_ids[:, rank_indices]
    has_taxon = (taxon_ids >= 0).any(1)
    sequences = []
    tip_indices = []
    for marker in reference.markers:
        for sequence_index, tip_index in enumerate(marker.tip_indices.tolist()):
            if has_taxon[tip_index]:
                sequences.append(marker.sequences[sequence_index])
                tip_indices.append(tip_index)
    if len(sequences) < _MIN_SEQUENCE_COUNT:
        raise InputError(
            f"training needs {_MIN_SEQUENCE_COUNT} sequences with named taxa, and the reference has {len(sequences)}; "
            "build a larger reference"
        )
    return TrainingExamples(
        sequences=sequences,
        tip_indices=np.array(tip_indices),
        taxon_ids=taxon_ids[tip_indices],
        taxon_lineages=compute_taxon_lineages(taxon_ids, len(taxa.names)),
    )

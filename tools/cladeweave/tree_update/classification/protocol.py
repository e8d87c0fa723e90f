"""The interface that the k-mer classifier and PhyloTune's neural classifier share."""

from collections.abc import Sequence
from typing import Protocol

from cladeweave.core.call import Call
from cladeweave.core.reference import Reference
from cladeweave.tree_update.search.samples import Sample


class Classifier(Protocol):
    """Assigns samples to their smallest known taxa."""

    def classify(
        self, reference: Reference, samples: Sequence[Sample], min_confidence: float, threads: int
    ) -> list[Call]:
        """Return one call per sample, in order.

        Args:
            reference: The reference that the samples were matched to.
            samples: The samples. One with no marker match gets a call with the status "rejected".
            min_confidence: The confidence, from 0.5 to 1, that a taxon needs to be assigned.
            threads: The number of threads. The calls do not depend on it.
        """

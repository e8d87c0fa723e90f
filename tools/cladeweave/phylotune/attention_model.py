"""The interface through which PhyloTune reads a model's attention. It needs no PyTorch."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from cladeweave.arrays import EncodedSequence, FloatArray


@runtime_checkable
class AttentionModel(Protocol):
    """A model that reports where it attends in a sequence, as `NeuralClassifier` does."""

    def compute_attention(self, sequences: Sequence[EncodedSequence], label: str | None = None) -> list[FloatArray]:
        """Return the attention at each base of each sequence. Uniform attention is 1 everywhere.

        Args:
            sequences: Unaligned sequences.
            label: The label of the progress display, or None for no display.
        """

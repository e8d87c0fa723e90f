"""The untrained baseline encoder: k-mer frequencies."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from cladeweave.arrays import EncodedSequence, FloatArray, IntArray
from cladeweave.encoders.protocol import EncoderSettings
from cladeweave.errors import InputError, format_parameter
from cladeweave.kernels.kmers import encode_kmers

_KMER_LENGTH = 4


def list_kmers(k: int) -> list[str]:
    """Return all k-mers over ACGT, in lexicographic order."""
    return ["".join(bases) for bases in product("ACGT", repeat=k)]


def count_kmers(sequence: EncodedSequence, k: int) -> IntArray:
    """Return the count of each k-mer, in the order of `list_kmers`. K-mers with an ambiguous base are ignored."""
    kmer_codes = encode_kmers(sequence, k)  # -1 for an ambiguous k-mer
    return np.bincount(kmer_codes + 1, minlength=4**k + 1)[1:]


class KmerEncoder:
    """An `Encoder` whose embedding is the frequency of each 4-mer. It does not need PyTorch.

    Args:
        settings: Only `pool_last` is used.

    Raises:
        InputError: `settings` requests specific layers, bfloat16 or random weights.
    """

    def __init__(self, settings: EncoderSettings) -> None:
        if isinstance(settings.layers, tuple) or settings.dtype == "bfloat16" or settings.random_weights:
            raise InputError(
                f"the kmer model has no layers or weights; omit {format_parameter('layers')}, "
                f"{format_parameter('dtype')} and {format_parameter('random_weights')}"
            )
        self._pool_last = settings.pool_last
        self.layers = ["none"]
        self.provenance = {"model": "kmer", "pooling": settings.pooling, "precision": "float32"}

    def embed(self, windows: Sequence[EncodedSequence]) -> FloatArray:
        """Return the float32 frequencies [window, 1, k-mer]. They are zero for a window without a valid k-mer."""
        # Each pooled position represents the k-mer that ends there.
        start = -(self._pool_last + _KMER_LENGTH - 1) if self._pool_last else 0
        counts = np.array([count_kmers(window[start:], _KMER_LENGTH) for window in windows])
        frequencies = counts / np.maximum(counts.sum(1, keepdims=True), 1)
        return frequencies.astype(np.float32)[:, None]

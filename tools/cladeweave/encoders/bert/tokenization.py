"""Tokenizers that record the interval of bases that each token covers."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import tokenizers

from cladeweave.alphabet import decode_sequence
from cladeweave.arrays import EncodedSequence, FloatArray, Indices, IntArray
from cladeweave.kernels.kmers import encode_kmers

# The special tokens have the first ids, in these orders.
DNABERT_SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
BPE_SPECIAL_TOKENS = ("[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]")

_DNABERT_DIGITS = np.array([0, 2, 3, 1])  # of A, C, G and T; DNABERT numbers k-mers in the order A, T, C, G
_MAX_BPE_TOKEN_LENGTH = 12
_MIN_BPE_PAIR_COUNT = 8
_TRAINING_FRAGMENT_LENGTH = 300
_MAX_TRAINING_FRAGMENT_COUNT = 8000


@dataclass(frozen=True)
class Tokens:
    """A tokenized sequence or a chunk of one, without special tokens. Each array is [token].

    Attributes:
        token_ids: The id of each token.
        starts: The index of each token's first base in the full sequence.
        ends: The index after each token's last base.
    """

    token_ids: IntArray
    starts: Indices
    ends: Indices

    @classmethod
    def concatenate_chunks(cls, chunks: Sequence[Tokens]) -> Tokens:
        """Return the tokens of all `chunks`, in order. This is the inverse of `split_into_chunks`."""
        return cls(
            token_ids=np.concatenate([chunk.token_ids for chunk in chunks]),
            starts=np.concatenate([chunk.starts for chunk in chunks]),
            ends=np.concatenate([chunk.ends for chunk in chunks]),
        )

    def split_into_chunks(self, max_token_count: int) -> list[Tokens]:
        """Return chunks of at most `max_token_count` tokens. They have equal sizes, so that none is very short."""
        chunk_count = math.ceil(len(self.token_ids) / max_token_count)
        chunk_arrays = zip(
            np.array_split(self.token_ids, chunk_count),
            np.array_split(self.starts, chunk_count),
            np.array_split(self.ends, chunk_count),
            strict=True,
        )
        return [Tokens(token_ids, starts, ends) for token_ids, starts, ends in chunk_arrays]

    def average_by_base(self, token_values: FloatArray, base_count: int) -> FloatArray:
        """Return, for each of `base_count` bases, the mean of `token_values` over the tokens that cover it."""
        value_sums = self._sum_by_base(token_values, base_count)
        token_counts = self._sum_by_base(None, base_count)
        return value_sums / np.maximum(token_counts, 1)

    def _sum_by_base(self, token_values: FloatArray | None, base_count: int) -> FloatArray:
        """Return the sum over the tokens that cover each base, or their count if `token_values` is None."""
        increments = np.bincount(self.starts, token_values, base_count + 1)
        decrements = np.bincount(self.ends, token_values, base_count + 1)
        return np.cumsum(increments - decrements)[:-1]


class Tokenizer(Protocol):
    """Converts DNA to tokens.

    Attributes:
        cls_id: The id of the token that starts every input.
        separator_id: The id of the token that ends every input.
        padding_id: The id of the token that pads a batch.
    """

    cls_id: int
    separator_id: int
    padding_id: int

    def tokenize(self, sequence: EncodedSequence) -> Tokens:
        """Return the tokens of `sequence`."""


class KmerTokenizer:
    """The `Tokenizer` of DNABERT. A k-mer with an ambiguous base is the unknown token.

    Args:
        k: The length of a k-mer.
        stride: The distance between the starts of consecutive k-mers: 1 if they overlap, and `k` if they do not.
    """

    cls_id = DNABERT_SPECIAL_TOKENS.index("[CLS]")
    separator_id = DNABERT_SPECIAL_TOKENS.index("[SEP]")
    padding_id = DNABERT_SPECIAL_TOKENS.index("[PAD]")

    def __init__(self, k: int, stride: int) -> None:
        self._k = k
        self._stride = stride
        digit_weights = 4 ** np.arange(k)
        base_indices = np.arange(4**k)[:, None] // digit_weights % 4
        kmer_ids = len(DNABERT_SPECIAL_TOKENS) + _DNABERT_DIGITS[base_indices] @ digit_weights
        # The code -1 of an ambiguous k-mer selects the last entry.
        self._token_id_by_code = np.append(kmer_ids, DNABERT_SPECIAL_TOKENS.index("[UNK]"))

    def tokenize(self, sequence: EncodedSequence) -> Tokens:
        """Return the tokens of `sequence`. A remainder that is shorter than a k-mer is one unknown token."""
        starts = np.arange(0, max(1, len(sequence) - self._k + self._stride), self._stride)
        ends = np.minimum(starts + self._k, len(sequence))
        padded_codes = np.append(encode_kmers(sequence, self._k), np.full(self._k, -1))
        return Tokens(self._token_id_by_code[padded_codes[starts]], starts, ends)


class BpeTokenizer:
    """The byte-pair encoding `Tokenizer` of DNABERT-2, DNABERT-S and pretrained models.

    Attributes:
        backend: The tokenizer of the `tokenizers` library. Its truncation and padding are disabled.
    """

    def __init__(self, backend: tokenizers.Tokenizer) -> None:
        backend.no_truncation()
        backend.no_padding()
        self.backend = backend
        vocabulary = backend.get_vocab()
        self.cls_id = vocabulary["[CLS]"]
        self.separator_id = vocabulary["[SEP]"]
        self.padding_id = vocabulary["[PAD]"]

    def tokenize(self, sequence: EncodedSequence) -> Tokens:
        """Return the tokens of `sequence`."""
        encoding = self.backend.encode(decode_sequence(sequence), add_special_tokens=False)
        starts, ends = np.array(encoding.offsets).T
        return Tokens(np.array(encoding.ids), starts, ends)


def train_bpe_tokenizer(
    sequences: Sequence[EncodedSequence], max_vocabulary_size: int, rng: np.random.Generator
) -> BpeTokenizer:
    """Learn a byte-pair encoding from a random sample of fragments.

    Unlike non-overlapping k-mers, its tokens resynchronise after an indel, and they make the inputs short.

    Args:
        sequences: Unaligned sequences.
        max_vocabulary_size: The maximum number of token ids, including the special tokens.
        rng: The source of the sample.
    """
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="[UNK]"))
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=max_vocabulary_size,
        min_frequency=_MIN_BPE_PAIR_COUNT,
        show_progress=False,
        special_tokens=list(BPE_SPECIAL_TOKENS),
        initial_alphabet=list("ACGT"),
        max_token_length=_MAX_BPE_TOKEN_LENGTH,
    )
    backend.train_from_iterator(_sample_unambiguous_fragments(sequences, rng), trainer)
    backend.post_processor = tokenizers.processors.BertProcessing(
        ("[SEP]", BPE_SPECIAL_TOKENS.index("[SEP]")), ("[CLS]", BPE_SPECIAL_TOKENS.index("[CLS]"))
    )
    return BpeTokenizer(backend)


def _sample_unambiguous_fragments(sequences: Sequence[EncodedSequence], rng: np.random.Generator) -> Iterator[str]:
    fragments = []
    for sequence in sequences:
        for start in range(0, len(sequence), _TRAINING_FRAGMENT_LENGTH):
            fragments.append(sequence[start : start + _TRAINING_FRAGMENT_LENGTH])
    for index in rng.permutation(len(fragments))[:_MAX_TRAINING_FRAGMENT_COUNT]:
        yield from re.findall("[ACGT]+", decode_sequence(fragments[index]))

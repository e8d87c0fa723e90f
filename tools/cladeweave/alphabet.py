"""DNA encoded as one byte per base, with one bit each for A (1), C (2), G (4) and T (8).

An IUPAC ambiguity code is the bitwise union of its bases, and a gap is zero.
"""

import numpy as np

from cladeweave.arrays import EncodedSequence, Indices

GAP = 0
ANY_BASE = 15

_SYMBOLS = "-ACMGRSVTWYHKDBN"  # indexed by code
_COMPLEMENT_SYMBOLS = "-TGKCYSBAWRDMHVN"
_SYMBOL_BY_SYNONYM = {"U": "T", "X": "N", "?": "N", ".": "-", "~": "-"}
_INVALID_CODE = 255

# Text is reported as a protein if its symbols that only amino acids use exceed both of these thresholds.
_PROTEIN_ONLY_SYMBOLS = "EFILPQefilpq"
_PROTEIN_COUNT_THRESHOLD = 2
_PROTEIN_FRACTION_THRESHOLD = 0.1


def _build_encoding_table() -> EncodedSequence:
    code_by_byte = np.full(256, _INVALID_CODE, np.uint8)
    for symbol in [*_SYMBOLS, *_SYMBOL_BY_SYNONYM]:
        code = _SYMBOLS.index(_SYMBOL_BY_SYNONYM.get(symbol, symbol))
        code_by_byte[ord(symbol)] = code
        code_by_byte[ord(symbol.lower())] = code
    return code_by_byte


_CODE_BY_BYTE = _build_encoding_table()
_BYTE_BY_CODE = np.frombuffer(_SYMBOLS.encode(), np.uint8)
_COMPLEMENT_BY_CODE = np.array([_SYMBOLS.index(symbol) for symbol in _COMPLEMENT_SYMBOLS], np.uint8)

BASE_INDEX = np.array(["ACGT".find(symbol) for symbol in _SYMBOLS], np.int8)
"""Indexed by code: 0 to 3 for A, C, G and T, and -1 for a gap or an ambiguity code."""


class InvalidSequenceError(ValueError):
    """The text is not DNA. The message is also the rejection reason in `calls.tsv`."""


def encode_sequence(sequence: str) -> EncodedSequence:
    """Encode DNA or RNA text.

    Args:
        sequence: IUPAC symbols in either case. U is read as T, X and ? as N, and . and ~ as a gap.

    Returns:
        One code per character.

    Raises:
        InvalidSequenceError: `sequence` contains any other character.
    """
    encoded_sequence = _CODE_BY_BYTE.take(np.frombuffer(sequence.encode("latin-1", "replace"), np.uint8))
    # The codec replaces characters outside Latin-1 by "?", which is valid, so non-ASCII text needs its own check.
    if sequence.isascii() and (not sequence or encoded_sequence.max() != _INVALID_CODE):
        return encoded_sequence
    raise InvalidSequenceError(_describe_invalid_sequence(sequence, encoded_sequence))


def _describe_invalid_sequence(sequence: str, encoded_sequence: EncodedSequence) -> str:
    invalid_indices = [
        index
        for index, symbol in enumerate(sequence)
        if not symbol.isascii() or encoded_sequence[index] == _INVALID_CODE
    ]
    first_index = invalid_indices[0]
    location = f"{sequence[first_index]!r} at position {first_index + 1:,}"
    protein_symbol_count = sum(sequence[index] in _PROTEIN_ONLY_SYMBOLS for index in invalid_indices)
    if protein_symbol_count > max(_PROTEIN_COUNT_THRESHOLD, _PROTEIN_FRACTION_THRESHOLD * len(sequence)):
        return f"it looks like a protein ({location})"
    return f"{location} is not a DNA letter"


def decode_sequence(encoded_sequence: EncodedSequence) -> str:
    """Return an encoded sequence as upper-case IUPAC text."""
    return _BYTE_BY_CODE.take(encoded_sequence).tobytes().decode()


def reverse_complement(encoded_sequence: EncodedSequence) -> EncodedSequence:
    """Return the reverse complement of an encoded sequence."""
    return _COMPLEMENT_BY_CODE.take(encoded_sequence[::-1])


def find_base_positions(encoded_sequence: EncodedSequence) -> Indices:
    """Return the indices of a sequence's bases, excluding all gaps and the Ns that pad its ends."""
    informative_positions = np.flatnonzero((encoded_sequence != GAP) & (encoded_sequence != ANY_BASE))
    if not len(informative_positions):
        return informative_positions
    start = informative_positions[0]
    end = informative_positions[-1] + 1
    return start + np.flatnonzero(encoded_sequence[start:end])

"""Infers how branch lengths were rounded, and whether rounding explains a tree's unequal tip depths."""

import numpy as np

from cladeweave.arrays import BoolMask, FloatArray, NodeIndices

# A length with more significant digits was computed, as by grafting, and does not show the precision of the input.
_MAX_DIGIT_COUNT = 6
_RELATIVE_FLOAT_ERROR = 1e-12
_PRECISION_QUANTILE = 0.9  # a few computed lengths have few digits by chance
_MIN_ROUNDED_LENGTH_COUNT = 3

# The maximum error of a length, in units of the last digit. A computed one accumulates the errors of several edges.
_ROUNDED_LENGTH_ERROR = 0.4999
_COMPUTED_LENGTH_ERROR = 1.5

# With coarser rounding than this, a phylogram cannot be distinguished from a dated tree.
_MIN_HEIGHT_IN_UNITS = 25


def is_rounded_ultrametric(parents: NodeIndices, branch_lengths: FloatArray, height: float) -> bool:
    """Return whether the lengths can be those of an ultrametric tree, rounded to fixed decimals or significant digits.

    Args:
        parents: `[node]`, as in `Tree`.
        branch_lengths: `[node]`, as in `Tree`. Only the root's can be NaN, and it is ignored.
        height: The greatest tip depth.
    """
    magnitudes = np.abs(np.append(0, branch_lengths[1:]))
    is_positive = magnitudes > 0
    exponents = np.floor(np.log10(np.where(is_positive, magnitudes, magnitudes[is_positive].min())))
    digit_counts = _count_significant_digits(magnitudes / 10**exponents)
    is_rounded = is_positive & (digit_counts <= _MAX_DIGIT_COUNT)
    if len(np.unique(magnitudes[is_rounded])) < _MIN_ROUNDED_LENGTH_COUNT:
        return False

    decimal_counts = digit_counts - 1 - exponents
    common_decimal_count = _estimate_precision(decimal_counts, is_rounded)
    common_digit_count = _estimate_precision(digit_counts, is_rounded)
    for kept_decimal_counts in (np.full(len(parents), common_decimal_count), common_digit_count - 1 - exponents):
        units = 10.0**-kept_decimal_counts
        is_computed = is_positive & (~is_rounded | (decimal_counts > kept_decimal_counts))
        errors = units * np.where(is_computed, _COMPUTED_LENGTH_ERROR, _ROUNDED_LENGTH_ERROR)
        if height >= _MIN_HEIGHT_IN_UNITS * units.max() and _has_consistent_ages(parents, branch_lengths, errors):
            return True
    return False


def _count_significant_digits(mantissas: FloatArray) -> FloatArray:
    """Return the digits of each number from 1 to 10, or `_MAX_DIGIT_COUNT + 1` if it has more than that maximum."""
    digit_counts = np.full(len(mantissas), _MAX_DIGIT_COUNT + 1.0)
    for digit_count in range(_MAX_DIGIT_COUNT, 0, -1):
        differences = np.abs(mantissas - np.round(mantissas, digit_count - 1))
        digit_counts[differences <= _RELATIVE_FLOAT_ERROR * mantissas] = digit_count
    return digit_counts


def _estimate_precision(counts: FloatArray, is_rounded: BoolMask) -> float:
    """Return the number of digits or decimals that suffices for nearly all rounded lengths."""
    return float(np.quantile(counts[is_rounded], _PRECISION_QUANTILE, method="higher"))


def _has_consistent_ages(parents: NodeIndices, branch_lengths: FloatArray, errors: FloatArray) -> bool:
    """Return whether node ages exist that are 0 at every tip and match each branch length to within its error."""
    is_tip = np.bincount(parents[1:], minlength=len(parents)) == 0
    min_ages = np.where(is_tip, 0, -np.inf).tolist()
    max_ages = np.where(is_tip, 0, np.inf).tolist()
    min_lengths = (branch_lengths - errors).tolist()
    max_lengths = (branch_lengths + errors).tolist()
    for node, parent in reversed(list(enumerate(parents[1:].tolist(), 1))):
        min_ages[parent] = max(min_ages[parent], min_ages[node] + min_lengths[node])
        max_ages[parent] = min(max_ages[parent], max_ages[node] + max_lengths[node])
        if min_ages[parent] > max_ages[parent]:
            return False
    return True

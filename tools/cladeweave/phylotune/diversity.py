"""Population-genetic diversity along an alignment.

`base_counts` always has the shape [population, column, base]. A column with too few bases gives NaN.
"""

import numpy as np

from cladeweave.arrays import AnyArray, FloatArray


def compute_heterozygosity(base_counts: FloatArray) -> FloatArray:
    """Return, for each column, the probability that two distinct sequences differ."""
    return _compute_within_diversity(base_counts.sum(0))


def compute_dxy(base_counts: FloatArray) -> FloatArray:
    """Return, for each column, the probability that sequences of two populations differ, averaged over all pairs."""
    sequence_counts = base_counts.sum(2, keepdims=True)
    frequencies = base_counts / np.maximum(sequence_counts, 1)
    population_counts = (sequence_counts[..., 0] > 0).sum(0)
    identity_sums = (frequencies.sum(0) ** 2 - (frequencies**2).sum(0)).sum(1)
    return 1 - _divide_or_nan(identity_sums, population_counts * (population_counts - 1))


def compute_fst(base_counts: FloatArray, window_size: int = 1) -> FloatArray:
    """Return Hudson's F_ST, 1 - within / between, as a ratio of sums over each window.

    Args:
        base_counts: [population, column, base]. A population with one base in a column is excluded there.
        window_size: The number of columns in a window.
    """
    base_counts = np.where(base_counts.sum(2, keepdims=True) > 1, base_counts, 0)
    within = _compute_within_diversity(base_counts)
    between = compute_dxy(base_counts)
    mean_within = _divide_or_nan(np.nansum(within, 0), (~np.isnan(within)).sum(0))
    mean_within[np.isnan(between)] = np.nan
    return 1 - _divide_or_nan(average_windows(mean_within, window_size), average_windows(between, window_size))


def average_windows(values: FloatArray, window_size: int) -> FloatArray:
    """Return the mean of each run of `window_size` consecutive values, ignoring NaN."""
    starts = np.arange(0, len(values), window_size)
    sums = np.add.reduceat(np.nan_to_num(values), starts)
    counts = np.add.reduceat((~np.isnan(values)).astype(int), starts)
    return _divide_or_nan(sums, counts)


def _compute_within_diversity(base_counts: FloatArray) -> FloatArray:
    sequence_counts = base_counts.sum(-1)
    differing_pair_counts = sequence_counts**2 - (base_counts**2).sum(-1)
    return _divide_or_nan(differing_pair_counts, sequence_counts * (sequence_counts - 1))


def _divide_or_nan(numerators: AnyArray, denominators: AnyArray) -> FloatArray:
    quotients = np.full(np.broadcast(numerators, denominators).shape, np.nan)
    return np.divide(numerators, denominators, out=quotients, where=denominators > 0)

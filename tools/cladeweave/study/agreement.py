"""Correlates a distance between embeddings with the tree's, with a confidence interval and a p-value.

Pairs of species are not independent. So the null distribution comes from permuting the tree's tips (a Mantel test),
and the intervals come from resampling species.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import squareform
from scipy.stats import rankdata

from cladeweave.arrays import FloatArray, Indices
from cladeweave.runtime.threads import map_in_threads
from cladeweave.study.pairs import compute_pearson, condense_matrix, standardise_values
from cladeweave.study.scores import DECIMALS, Agreement, round_score

_BOOTSTRAP_COUNT = 400
_INTERVAL_QUANTILES = (0.025, 0.975)
_BLOCK_ROW_COUNT = 64  # few enough to stay in the CPU cache
_TIE_TOLERANCE = 1e-6  # the permuted correlations are computed in float32
_P_VALUE_DECIMALS = 6


@dataclass(frozen=True)
class CorrelationSamples:
    """The observed correlations, and samples of their distributions.

    Attributes:
        observed: Pearson's and Spearman's correlation, as `[2]`.
        bootstrapped: Both correlations for each resample of the species, as `[2, resample]`.
        permuted: Pearson's correlation for each permutation of the tips, as `[permutation]`.
    """

    observed: FloatArray
    bootstrapped: FloatArray
    permuted: FloatArray


def sample_correlations(
    distances: FloatArray, tree_distances: FloatArray, permutations: int, seed: int, threads: int
) -> CorrelationSamples:
    """Correlate two distance matrices as they are, with resampled species, and with permuted tips.

    Args:
        distances: The distances between embeddings, as `[species, species]`.
        tree_distances: The distances in the tree, in the same order.
        permutations: The number of permutations.
        seed: The seed of the permutations and the resamples.
        threads: The number of threads.
    """
    rng = np.random.default_rng(seed)
    species_count = len(distances)
    tip_orders = [rng.permutation(species_count) for _ in range(permutations)]
    probabilities = np.full(species_count, 1 / species_count)
    draw_counts = rng.multinomial(species_count, probabilities, _BOOTSTRAP_COUNT).astype(np.float32)

    pair_values = [condense_matrix(distances), condense_matrix(tree_distances)]
    pair_ranks = list(map_in_threads(rankdata, pair_values, threads))
    value_matrices = [_expand_standardised(values) for values in pair_values]
    rank_matrices = [_expand_standardised(ranks) for ranks in pair_ranks]

    def bootstrap_correlation(matrices: list[FloatArray]) -> FloatArray:
        return compute_weighted_pearson(matrices[0], matrices[1], draw_counts)

    def permute_correlation(tip_order: Indices) -> float:
        return _compute_permuted_pearson(value_matrices[0], value_matrices[1], tip_order)

    return CorrelationSamples(
        observed=np.array([compute_pearson(*pair_values), compute_pearson(*pair_ranks)]),
        bootstrapped=np.array(list(map_in_threads(bootstrap_correlation, [value_matrices, rank_matrices], threads))),
        permuted=np.array(list(map_in_threads(permute_correlation, tip_orders, threads, "Shuffling the tree"))),
    )


def _expand_standardised(pair_values: FloatArray) -> FloatArray:
    return squareform(standardise_values(pair_values).astype(np.float32))


def _compute_permuted_pearson(fixed_matrix: FloatArray, permuted_matrix: FloatArray, tip_order: Indices) -> float:
    block_products = []
    for start in range(0, len(tip_order), _BLOCK_ROW_COUNT):
        rows = slice(start, start + _BLOCK_ROW_COUNT)
        permuted_block = permuted_matrix[tip_order[rows]].take(tip_order, 1)
        block_products.append(float(np.vdot(fixed_matrix[rows], permuted_block)))
    return sum(block_products) / 2  # a square matrix holds each pair twice


def compute_weighted_pearson(first: FloatArray, second: FloatArray, draw_counts: FloatArray) -> FloatArray:
    """Return Pearson's correlation for each bootstrap resample, over its pairs of different species.

    Args:
        first: A `[species, species]` matrix with a zero diagonal.
        second: Another such matrix.
        draw_counts: How often each resample drew each species, as `[resample, species]`.
    """
    pair_counts = np.maximum(draw_counts.sum(1) ** 2 - (draw_counts**2).sum(1), 1)

    def average_pairs(matrix: FloatArray) -> FloatArray:
        return ((draw_counts @ matrix) * draw_counts).sum(1, dtype=np.float64) / pair_counts

    first_mean = average_pairs(first)
    second_mean = average_pairs(second)
    first_variance = average_pairs(first * first) - first_mean * first_mean
    second_variance = average_pairs(second * second) - second_mean * second_mean
    covariance = average_pairs(first * second) - first_mean * second_mean
    return np.clip(covariance / np.sqrt(np.maximum(first_variance * second_variance, 1e-60)), -1, 1)


def summarise_correlations(samples: Sequence[CorrelationSamples]) -> Agreement:
    """Return the statistics of the mean correlation over `samples`, which come from disjoint sets of species."""
    pearson, spearman = np.mean([sample.observed for sample in samples], 0)
    bootstrapped = np.mean([sample.bootstrapped for sample in samples], 0)
    permuted = np.mean([sample.permuted for sample in samples], 0)
    intervals = np.quantile(bootstrapped, _INTERVAL_QUANTILES, axis=1).T
    pearson_interval, spearman_interval = intervals.round(DECIMALS).tolist()
    exceedance_count = int((permuted >= pearson - _TIE_TOLERANCE).sum())
    return Agreement(
        pearson=round_score(pearson),
        pearson_interval=tuple(pearson_interval),
        spearman=round_score(spearman),
        spearman_interval=tuple(spearman_interval),
        p_value=round((1 + exceedance_count) / (1 + len(permuted)), _P_VALUE_DECIMALS),
        shuffled_pearson=round_score(permuted.mean()),
        shuffled_pearson_95=round_score(np.quantile(permuted, 0.95)),
    )

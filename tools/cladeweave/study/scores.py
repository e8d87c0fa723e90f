"""The statistics that the analyses report. This module does not need the `study` extra."""

from dataclasses import dataclass
from typing import SupportsFloat

DECIMALS = 4


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """How well a distance between embeddings follows the distance in the tree.

    Attributes:
        pearson: Pearson's correlation over all pairs of species.
        pearson_interval: Its 95% bootstrap interval, from resampling species.
        spearman: Spearman's rank correlation.
        spearman_interval: Its 95% bootstrap interval.
        p_value: The one-sided p-value of `pearson` in a Mantel test.
        shuffled_pearson: The mean of Pearson's correlation over permutations of the tips.
        shuffled_pearson_95: Its 95th percentile over those permutations.
    """

    pearson: float
    pearson_interval: tuple[float, float]
    spearman: float
    spearman_interval: tuple[float, float]
    p_value: float
    shuffled_pearson: float
    shuffled_pearson_95: float


@dataclass(frozen=True, kw_only=True)
class ProbeScore:
    """How well a linear probe predicts the taxa of one rank.

    Attributes:
        rank: The rank.
        taxon_count: The number of taxa that have enough species to be probed.
        species_count: The number of species in those taxa.
        balanced_accuracy: The mean recall over those taxa, in leave-one-out cross-validation.
        chance_accuracy: The balanced accuracy of a random guess.
    """

    rank: str
    taxon_count: int
    species_count: int
    balanced_accuracy: float
    chance_accuracy: float


@dataclass(frozen=True, kw_only=True)
class TaxonResidual:
    """How far one taxon lies from the regression of geodesic distances on tree distances.

    Attributes:
        rank: The taxon's rank.
        taxon: The taxon's name.
        species_count: Its number of species.
        mean_residual: The mean residual of its pairs with other taxa, in standard deviations. It is positive if
            the taxon is further from the others than the tree predicts.
        outlier_fraction: The fraction of the outlying pairs that include one of its species.
        pair_fraction: The fraction of all pairs that include one of its species.
    """

    rank: str
    taxon: str
    species_count: int
    mean_residual: float
    outlier_fraction: float
    pair_fraction: float


@dataclass(frozen=True)
class SubspaceScores:
    """Pearson's correlation between the angles in a subspace and the tree distances, for three sets of pairs.

    The field names are the columns of `sweep.tsv`.

    Attributes:
        train_pearson: For pairs of training species.
        heldout_pearson: For pairs of held-out species.
        mixed_pearson: For pairs of a training species and a held-out species.
    """

    train_pearson: float
    heldout_pearson: float
    mixed_pearson: float


def round_score(value: SupportsFloat) -> float:
    """Return `value` at the precision with which statistics are reported."""
    return round(float(value), DECIMALS)

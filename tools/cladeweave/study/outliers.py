"""Finds the taxa that lie off the regression line of geodesic distances on tree distances."""

from collections.abc import Mapping, Sequence

import numpy as np

from cladeweave.arrays import FloatArray
from cladeweave.study.pairs import condense_matrix
from cladeweave.study.scores import TaxonResidual, round_score

_OUTLIER_THRESHOLD = 2.5  # standard deviations


def compute_taxon_residuals(
    distances: FloatArray, tree_distances: FloatArray, taxa: Mapping[str, Sequence[str]]
) -> list[TaxonResidual]:
    """Summarise the residuals of each taxon that holds from two species to half of them.

    Args:
        distances: The distances between embeddings, as `[species, species]`.
        tree_distances: The distances in the tree, in the same order.
        taxa: Each species' taxon, by rank.

    Returns:
        The taxa, starting with the one that has the greatest excess of outlying pairs.
    """
    residuals = _compute_standardised_residuals(distances, tree_distances)
    is_outlier = abs(residuals) > _OUTLIER_THRESHOLD
    outlier_count = max(1, int(is_outlier.sum()))
    species_count = len(distances)
    taxon_residuals = []
    for rank, species_taxa in taxa.items():
        taxon_names, taxon_ids = np.unique(species_taxa, return_inverse=True)
        for taxon_id, taxon in enumerate(taxon_names.tolist()):
            members = np.flatnonzero(taxon_ids == taxon_id)
            if not taxon or not 1 < len(members) <= species_count / 2:
                continue
            internal_pairs = np.ix_(members, members)
            other_count = species_count - len(members)
            external_residual_sum = residuals[members].sum() - residuals[internal_pairs].sum()
            taxon_outlier_count = 2 * is_outlier[members].sum() - is_outlier[internal_pairs].sum()
            other_pair_fraction = other_count * (other_count - 1) / (species_count * (species_count - 1))
            taxon_residuals.append(
                TaxonResidual(
                    rank=rank,
                    taxon=taxon,
                    species_count=len(members),
                    mean_residual=round_score(external_residual_sum / (len(members) * other_count)),
                    outlier_fraction=round_score(taxon_outlier_count / outlier_count),
                    pair_fraction=round_score(1 - other_pair_fraction),
                )
            )
    return sorted(taxon_residuals, key=_get_sort_key)


def _compute_standardised_residuals(distances: FloatArray, tree_distances: FloatArray) -> FloatArray:
    pair_distances = condense_matrix(distances)
    pair_tree_distances = condense_matrix(tree_distances)
    slope = np.cov(pair_distances, pair_tree_distances)[0, 1] / (pair_tree_distances.var(ddof=1) or 1)
    residuals = (distances - pair_distances.mean()) - slope * (tree_distances - pair_tree_distances.mean())
    residuals /= condense_matrix(residuals).std() or 1
    np.fill_diagonal(residuals, 0)
    return residuals


def _get_sort_key(residual: TaxonResidual) -> tuple[float, float]:
    return residual.pair_fraction - residual.outlier_fraction, -abs(residual.mean_residual)

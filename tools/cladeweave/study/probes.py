"""Measures how well a linear probe predicts each rank's taxa from embeddings."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.linalg import inv

from cladeweave.arrays import FloatArray
from cladeweave.study.scores import ProbeScore, round_score

_MIN_TAXON_SIZE = 3
_RIDGE_PENALTY = 0.05  # relative to the squared norm of a standardised vector, which is 1


def score_probes(vectors: FloatArray, taxa: Mapping[str, Sequence[str]]) -> list[ProbeScore]:
    """Score one-against-all ridge regression by leave-one-out cross-validation, which has a closed form.

    Args:
        vectors: The embeddings, as `[species, feature]`.
        taxa: Each species' taxon, by rank.

    Returns:
        A score for each rank that has at least two taxa of three species.
    """
    features = vectors.astype(np.float64)
    features = (features - features.mean(0)) / np.maximum(features.std(0), 1e-30) / np.sqrt(features.shape[1])
    kernel = features @ features.T + 1  # the 1 is an intercept
    kernel[np.diag_indices_from(kernel)] += _RIDGE_PENALTY
    inverse_kernel = inv(kernel, overwrite_a=True)
    scores = []
    for rank, species_taxa in taxa.items():
        taxon_names, taxon_ids, taxon_sizes = np.unique(species_taxa, return_inverse=True, return_counts=True)
        probed_taxa = np.flatnonzero((taxon_names != "") & (taxon_sizes >= _MIN_TAXON_SIZE))
        if len(probed_taxa) < 2:
            continue
        is_member = taxon_ids[:, None] == probed_taxa
        # Each target has unit variance, so that a large taxon does not outweigh a small one.
        targets = (is_member - is_member.mean(0)) / is_member.std(0)
        predictions = targets - inverse_kernel @ targets / inverse_kernel.diagonal()[:, None]
        is_predicted = predictions.argmax(1)[:, None] == np.arange(len(probed_taxa))
        recalls = (is_member & is_predicted).sum(0) / is_member.sum(0)
        scores.append(
            ProbeScore(
                rank=rank,
                taxon_count=len(probed_taxa),
                species_count=int(is_member.sum()),
                balanced_accuracy=round_score(recalls.mean()),
                chance_accuracy=round_score(1 / len(probed_taxa)),
            )
        )
    return scores

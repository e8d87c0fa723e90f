"""Principal components, and their prediction from sequence composition."""

from dataclasses import dataclass

import numpy as np
import xgboost

from cladeweave.arrays import FloatArray
from cladeweave.runtime.threads import map_in_threads
from cladeweave.study.holdouts import FOLD_COUNT
from cladeweave.study.pairs import compute_pearson

_MAX_COMPONENT_COUNT = 10
_MIN_RELATIVE_SINGULAR_VALUE = 1e-5
_BOOSTING_ROUND_COUNT = 100
_BIN_COUNT = 32
_BOOSTING_PARAMETERS = {
    "max_depth": 4,
    "eta": 0.12,
    "colsample_bytree": 0.2,
    "subsample": 0.8,
    "max_bin": _BIN_COUNT,
    "nthread": 1,
}


@dataclass(frozen=True)
class PrincipalComponents:
    """The leading principal components.

    Attributes:
        scores: The coordinates, as `[species, component]`.
        variance_fractions: The fraction of the total variance in each component.
    """

    scores: FloatArray
    variance_fractions: FloatArray


def compute_principal_components(vectors: FloatArray) -> PrincipalComponents:
    """Return up to ten components of `[species, feature]` vectors. Each one's largest loading is positive."""
    centred = vectors - vectors.mean(0, dtype=np.float64)
    left_vectors, singular_values, axes = np.linalg.svd(centred, full_matrices=False)
    largest_loadings = axes[np.arange(len(axes)), abs(axes).argmax(1)]
    numerical_rank = (singular_values > _MIN_RELATIVE_SINGULAR_VALUE * singular_values[0]).sum()
    component_count = min(_MAX_COMPONENT_COUNT, max(1, numerical_rank))
    scores = left_vectors * singular_values * np.sign(largest_loadings)
    variances = singular_values**2
    variance_fractions = variances / (variances.sum() or 1)
    return PrincipalComponents(scores[:, :component_count], variance_fractions[:component_count])


def correlate_columns(scores: FloatArray, features: FloatArray) -> FloatArray:
    """Return Pearson's correlation of each column of `scores` with each of `features`, as `[component, feature]`."""
    correlations = np.empty((scores.shape[1], features.shape[1]))
    for component, component_scores in enumerate(scores.T):
        correlations[component] = [compute_pearson(component_scores, feature) for feature in features.T]
    return correlations


def predict_out_of_fold(features: FloatArray, targets: FloatArray, seed: int, threads: int) -> FloatArray:
    """Predict each species' targets with gradient-boosted trees that were trained without it.

    Args:
        features: The predictors, as `[species, feature]`.
        targets: The values to predict, as `[species, target]`.
        seed: The seed of the folds and of the boosting.
        threads: The number of threads.

    Returns:
        The predictions, in the shape of `targets`.
    """
    folds = np.random.default_rng(seed).permutation(len(features)) % FOLD_COUNT

    def predict_fold(fold: int) -> FloatArray:
        is_training = folds != fold
        training_data = xgboost.QuantileDMatrix(features[is_training], max_bin=_BIN_COUNT, nthread=1)
        columns = []
        for target in targets[is_training].T:
            target_std = target.std() or 1
            training_data.set_label(target / target_std)
            booster = xgboost.train(_BOOSTING_PARAMETERS | {"seed": seed}, training_data, _BOOSTING_ROUND_COUNT)
            columns.append(target_std * booster.inplace_predict(features[~is_training]))
        return np.array(columns).T

    predictions = np.empty_like(targets)
    for fold, fold_predictions in enumerate(map_in_threads(predict_fold, range(FOLD_COUNT), threads, "Boosting")):
        predictions[folds == fold] = fold_predictions
    return predictions

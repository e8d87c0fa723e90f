import numpy as np
import pytest
from scipy.stats import pearsonr, spearmanr
from sklearn.linear_model import Ridge

from cladeweave.study.agreement import compute_weighted_pearson, sample_correlations, summarise_correlations
from cladeweave.study.composition import predict_out_of_fold
from cladeweave.study.geodesics import compute_angles
from cladeweave.study.outliers import compute_taxon_residuals
from cladeweave.study.pairs import compute_pearson, condense_matrix, select_submatrix
from cladeweave.study.probes import score_probes


def generate_distances(species_count, rng, dimensions=3):
    return compute_angles(rng.normal(size=(species_count, dimensions)))


def test_weighted_pearson_matches_explicit_resample(rng):
    first = generate_distances(12, rng)
    second = generate_distances(12, rng)
    resample = rng.integers(12, size=12)
    is_pair = resample[:, None] != resample
    expected = pearsonr(select_submatrix(first, resample)[is_pair], select_submatrix(second, resample)[is_pair])
    actual = compute_weighted_pearson(first, second, np.bincount(resample, minlength=12)[None])
    assert actual == pytest.approx(expected.statistic)


def test_correlations_match_scipy_and_are_calibrated_on_noise(rng):
    p_values = []
    interval_covers_zero = []
    for seed in range(60):
        first = generate_distances(15, rng)
        second = generate_distances(15, rng)
        actual = summarise_correlations([sample_correlations(first, second, permutations=39, seed=seed, threads=1)])
        pairs = (condense_matrix(first), condense_matrix(second))
        assert actual.pearson == pytest.approx(pearsonr(*pairs).statistic, abs=1e-4)
        assert actual.spearman == pytest.approx(spearmanr(*pairs).statistic, abs=1e-4)
        p_values.append(actual.p_value)
        interval_covers_zero.append(actual.pearson_interval[0] < 0 < actual.pearson_interval[1])
    assert np.mean(interval_covers_zero) >= 0.9
    assert 0.38 < np.mean(p_values) < 0.64
    assert np.std(p_values) > 0.2  # 0.29 for a uniform distribution, and 0 for a constant


def test_interval_and_p_value_detect_correlation(rng):
    distances = generate_distances(30, rng)
    noisy_distances = distances + generate_distances(30, rng)
    samples = sample_correlations(noisy_distances, distances, permutations=39, seed=0, threads=1)
    actual = summarise_correlations([samples])
    assert 0.5 < actual.pearson_interval[0] < actual.pearson < actual.pearson_interval[1] < 0.9
    assert actual.p_value == 1 / 40


def test_displaced_taxon_is_first_outlier(rng):
    tree_distances = generate_distances(60, rng, dimensions=4)
    orders = np.repeat(list("abcdefghijklmnopqrst"), 3)
    is_displaced = (orders == "g")[:, None] != (orders == "g")
    distances = 2 * tree_distances + 3 * is_displaced
    actual = compute_taxon_residuals(distances, tree_distances, {"order": orders.tolist()})[0]
    assert actual.taxon == "g"
    assert actual.outlier_fraction == 1
    assert actual.mean_residual > 2


def test_probe_matches_leave_one_out_ridge(rng):
    taxon_ids = np.repeat([0, 1, 2], [5, 10, 15])
    vectors = rng.normal(size=(30, 8)) + 0.8 * np.eye(8)[taxon_ids]
    features = np.column_stack([(vectors - vectors.mean(0)) / vectors.std(0) / 8**0.5, np.ones(30)])
    is_member = np.eye(3)[taxon_ids]
    targets = (is_member - is_member.mean(0)) / is_member.std(0)
    predictions = np.empty(30, int)
    for species in range(30):
        model = Ridge(0.05, fit_intercept=False).fit(np.delete(features, species, 0), np.delete(targets, species, 0))
        predictions[species] = model.predict(features[[species]]).argmax()
    expected = np.mean([(predictions[taxon_ids == taxon_id] == taxon_id).mean() for taxon_id in range(3)])
    [actual] = score_probes(vectors, {"genus": list(map(str, taxon_ids))})
    assert actual.balanced_accuracy == pytest.approx(expected, abs=1e-4)


def test_boosting_predicts_signal_but_not_noise(rng):
    features = rng.random((300, 10))
    targets = np.column_stack([np.sin(6 * features[:, 0]), rng.normal(size=300)])
    predictions = predict_out_of_fold(features, targets, seed=0, threads=2)
    assert compute_pearson(predictions[:, 0], targets[:, 0]) > 0.8
    assert abs(compute_pearson(predictions[:, 1], targets[:, 1])) < 0.2

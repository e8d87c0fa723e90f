import json
from itertools import combinations, product

import numpy as np
import pytest

from cladeweave.phylotune.diversity import average_windows, compute_dxy, compute_fst, compute_heterozygosity
from support import assert_input_error, read_table, run_command


def count_bases(populations):
    """Return counts [population, column, base] for one array [sequence, column] of base indices per population."""
    return np.array([(np.asarray(sequences)[..., None] == np.arange(4)).sum(0) for sequences in populations], float)


def compute_difference_rate(pairs):
    return np.mean([first != second for first, second in pairs])


def test_statistics_match_worked_example():
    # The columns hold a fixed difference, a polymorphism that both populations have, and no variation.
    counts = count_bases([[[0, 0, 2], [0, 1, 2]], [[3, 0, 2], [3, 1, 2]]])
    assert compute_heterozygosity(counts) == pytest.approx([4 / 6, 4 / 6, 0])
    assert compute_dxy(counts) == pytest.approx([1, 0.5, 0])
    assert compute_fst(counts) == pytest.approx([1, -1, np.nan], nan_ok=True)
    assert compute_fst(counts, 3) == pytest.approx([1 - 1 / 1.5])
    assert average_windows(np.array([1, np.nan, 3, 5, np.nan]), 2) == pytest.approx([1, 4, np.nan], nan_ok=True)


@pytest.mark.parametrize("seed", range(5))
def test_statistics_match_pairwise_counts(seed):
    rng = np.random.default_rng(seed)
    populations = [rng.integers(-1, 3, (size, 1)) for size in (9, 14, 11)]
    bases = [sequences[sequences >= 0] for sequences in populations]
    total = compute_difference_rate(combinations(np.concatenate(bases), 2))
    between = np.mean([compute_difference_rate(product(*pair)) for pair in combinations(bases, 2)])
    within = np.mean([compute_difference_rate(combinations(population, 2)) for population in bases])

    counts = count_bases(populations)
    assert compute_heterozygosity(counts) == pytest.approx([total])
    assert compute_dxy(counts) == pytest.approx([between])
    assert compute_fst(counts) == pytest.approx([1 - within / between])


def test_attention_requires_trained_model(reference_directory, tmp_path):
    assert "cladeweave train" in assert_input_error("attention", "--reference", reference_directory, "--out", tmp_path)


def test_attention_correlations_match_table(trained_reference_directory, tmp_path):
    run_command("attention", "--reference", trained_reference_directory, "--columns", 1, "--out", tmp_path)
    rows = [row for row in read_table(tmp_path / "attention.tsv") if row["marker"] == "marker2"]
    attention = np.array([row["attention"] for row in rows], float)
    rates = np.array([row["substitution_rate"] for row in rows], float)
    heterozygosity = np.array([row["heterozygosity"] for row in rows], float)

    actual = json.loads((tmp_path / "metrics.json").read_text())["markers"]["marker2"]["pearson"]
    assert actual["substitution_rate"] == pytest.approx(np.corrcoef(attention, rates)[0, 1], abs=1e-3)
    assert np.corrcoef(rates, heterozygosity)[0, 1] > 0.6
    assert attention.mean() == pytest.approx(1, abs=0.2)
    assert (tmp_path / "report.html").read_text().count("<img") == 2

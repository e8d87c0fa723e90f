"""Tests the profile and the band by their properties and by examples worked by hand."""

from collections import defaultdict

import numpy as np
import pytest

from cladeweave.alphabet import decode_sequence, encode_sequence
from cladeweave.core.sequences import PackedSequences
from cladeweave.kernels.alignment import AMBIGUOUS_INDEX, DELETE_DELETE, DELETE_MATCH, MATCH_DELETE, MATCH_MATCH
from cladeweave.kernels.chains import chain_matches, index_seeds
from cladeweave.kernels.guides import (
    Guide,
    compute_band,
    compute_emission_odds,
    compute_transition_probabilities,
    extract_guide,
    select_columns,
)
from support import generate_dna, mutate_sequence

BALANCED_QUERY = "ACGT" * 5
BAND_MARGIN = 10
MIN_ANCHOR_LENGTH = 14


def compute_column_odds(guide_counts, marker_counts, distance, query=BALANCED_QUERY):
    """Return the odds of A, C, G and T in one column, given its counts of those bases."""
    guide_table = np.array([[*guide_counts, 0]], float)
    marker_table = np.array([[*marker_counts, 0]], float)
    odds = compute_emission_odds(encode_sequence(query), guide_table, marker_table, np.zeros(1, np.int32), distance)
    return odds[0, :4]


def test_guide_has_the_requested_order():
    sequences = PackedSequences.pack([encode_sequence(text) for text in ("AC", "G", "TTA")])
    guide = extract_guide(sequences.bases, np.arange(6, dtype=np.int32), sequences.offsets, np.array([2, 0]))
    assert decode_sequence(guide.bases) == "TTAAC"
    assert guide.columns.tolist() == [3, 4, 5, 0, 1]
    assert guide.offsets.tolist() == [0, 3, 5]


def test_guide_columns_and_occupied_columns_are_selected(rng):
    counts = rng.random((60, 5)) * [1, 1, 1, 1, 10]
    guide_columns = rng.integers(60, size=20, dtype=np.int32)
    expected_occupancy = counts[:, :4].sum(axis=1) / counts.sum(axis=1)
    expected_columns = sorted({*guide_columns, *np.flatnonzero(expected_occupancy > 0.3)})
    assert len(set(guide_columns)) < len(expected_columns) < 60

    selected_columns, occupancy, profile_columns = select_columns(guide_columns, counts)
    assert selected_columns.tolist() == expected_columns
    np.testing.assert_allclose(occupancy, expected_occupancy[selected_columns])
    np.testing.assert_array_equal(selected_columns[profile_columns], guide_columns)


@pytest.mark.parametrize("distance", [0.0, 0.1, 0.9])
def test_emission_probabilities_sum_to_one(distance, rng):
    query = encode_sequence("A" * 45 + "C" * 5 + "G" * 15 + "T" * 15 + "NN")
    background = np.array([0.5, 0.1, 0.2, 0.2])  # with 5 pseudocounts per base
    selected_columns = np.arange(0, 30, 2, dtype=np.int32)
    odds = compute_emission_odds(query, rng.random((15, 5)), 40 * rng.random((30, 5)), selected_columns, distance)
    assert (odds > 0).all()
    np.testing.assert_allclose(odds[:, :4] @ background, 1)
    assert (odds[:, AMBIGUOUS_INDEX] == 1).all()


@pytest.mark.parametrize(
    ("guide_counts", "marker_counts", "distance", "expected"),
    [
        # With no data, no base is favoured.
        ([0, 0, 0, 0], [0, 0, 0, 0], 0.0, [1, 1, 1, 1]),
        # C has the frequency 9.25 / 10, or 3.7 times the background. A fifth of the bases have mutated.
        ([0, 0, 0, 0], [0, 9, 0, 0], 0.3, [0.28, 3.16, 0.28, 0.28]),
        # However distant the query is, at most half have mutated.
        ([0, 0, 0, 0], [0, 9, 0, 0], 0.9, [0.55, 2.35, 0.55, 0.55]),
        # The guide has twice the marker's weight, which gives A 0.675 and C 0.3083. A fiftieth have mutated.
        ([1, 0, 0, 0], [0, 9, 0, 0], 0.0, [2.666, 1.2287, 0.0527, 0.0527]),
    ],
)
def test_emission_odds_match_worked_examples(guide_counts, marker_counts, distance, expected):
    assert compute_column_odds(guide_counts, marker_counts, distance) == pytest.approx(expected, abs=1e-4)


def test_conserved_columns_favour_their_base():
    marker_counts = 50 * np.eye(4, 5)
    selected_columns = np.array([1, 3], np.int32)
    query = encode_sequence(BALANCED_QUERY)
    odds = compute_emission_odds(query, np.zeros((2, 5)), marker_counts, selected_columns, 0.1)
    assert np.argwhere(odds > 1).tolist() == [[0, 1], [1, 3]]


def test_a_base_that_is_common_in_the_query_is_weaker_evidence():
    counts = [5, 0, 0, 0]
    at_rich_odds = compute_column_odds(counts, counts, 0.1, "AATT" * 50)
    gc_rich_odds = compute_column_odds(counts, counts, 0.1, "AGCT" * 10 + "GC" * 80)
    assert at_rich_odds[0] < compute_column_odds(counts, counts, 0.1)[0] < gc_rich_odds[0]


@pytest.mark.parametrize("distance", [0.0, 0.1, 0.9])
def test_transition_probabilities_sum_to_one(distance, rng):
    probabilities = compute_transition_probabilities(rng.random((40, 4)), rng.random(40), distance)
    assert (probabilities > 0).all()
    np.testing.assert_allclose(probabilities[:, MATCH_MATCH] + probabilities[:, MATCH_DELETE], 1)
    np.testing.assert_allclose(probabilities[:, DELETE_MATCH] + probabilities[:, DELETE_DELETE], 1)


@pytest.mark.parametrize(("distance", "expected_min_open"), [(0.0, 0.002), (0.1, 0.005)])
def test_deletions_follow_the_markers_occupancy(distance, expected_min_open):
    # Half of the marker's sequences have a deletion that opens at column 1 and closes at column 2.
    probabilities = compute_transition_probabilities(np.zeros((3, 4)), np.array([0.99, 0.49, 0.99]), distance)
    assert probabilities[:, MATCH_DELETE] == pytest.approx([expected_min_open, 0.5, expected_min_open])
    assert probabilities[:, DELETE_MATCH] == pytest.approx([0.15, 0.03, 0.9])


def test_the_guides_deletions_outweigh_the_markers_occupancy():
    counts = np.zeros((2, 4))
    counts[0, [MATCH_MATCH, MATCH_DELETE, DELETE_MATCH, DELETE_DELETE]] = [1, 1, 1.5, 0.5]
    counts[1, [MATCH_DELETE, DELETE_DELETE]] = 100
    probabilities = compute_transition_probabilities(counts, np.full(2, 0.99), 0.0)
    # The marker adds half a sequence, which never opens a deletion and closes one with the probability 0.15.
    # Even a unanimous guide leaves every transition possible.
    assert probabilities[:, MATCH_DELETE] == pytest.approx([0.4, 0.98])
    assert probabilities[:, DELETE_MATCH] == pytest.approx([0.63, 0.01])


def compute_band_on_ungapped_guide(query, target):
    guide = Guide(encode_sequence(target), np.arange(len(target), dtype=np.int32), np.array([0, len(target)]))
    return compute_band(index_seeds(encode_sequence(query)), guide, len(target))


@pytest.mark.parametrize("seed", range(4))
def test_band_is_narrow_and_contains_the_true_alignment(seed):
    rng = np.random.default_rng(seed)
    target = generate_dna(600, rng)
    # The query has a deletion of 60 bases, and an insertion of 40.
    query = target[20:200] + target[260:400] + generate_dna(40, rng) + target[400:]
    true_columns = np.r_[20:200, 260:400, [-1] * 40, 400:600]
    band_starts, band_ends = compute_band_on_ungapped_guide(mutate_sequence(query, 0.03, rng), target)
    is_in_band = (band_starts <= true_columns) & (true_columns < band_ends)
    assert is_in_band[true_columns >= 0].all()
    assert np.median(band_ends - band_starts) < 60
    assert (np.diff([band_starts, band_ends]) >= 0).all()


def test_band_spans_all_columns_without_anchors(rng):
    band_starts, band_ends = compute_band_on_ungapped_guide(generate_dna(100, rng), generate_dna(150, rng))
    assert set(band_starts) == {0}
    assert set(band_ends) == {150}


def compute_expected_bounds(anchor_columns, position, width):
    """Return one base's bounds, given the columns to which exact matches anchor each query position."""
    start = 0
    end = width
    earlier = [anchor for anchor in anchor_columns if anchor <= position - BAND_MARGIN]
    if earlier:
        last_anchor = max(earlier)
        start = min(min(columns) for anchor, columns in anchor_columns.items() if anchor >= last_anchor) - BAND_MARGIN
    later = [anchor for anchor in anchor_columns if anchor >= position + BAND_MARGIN]
    if later:
        first_anchor = min(later)
        end = max(max(columns) for anchor, columns in anchor_columns.items() if anchor <= first_anchor)
        end += BAND_MARGIN + 1
    return max(start, 0), min(end, width)


@pytest.mark.parametrize("seed", range(8))
def test_band_equals_a_search_over_all_anchors(seed):
    rng = np.random.default_rng(seed)
    width = 330
    query = generate_dna(300, rng)
    targets = [encode_sequence(mutate_sequence(query, 0.04 * seed, rng)[rng.integers(40) :]) for _ in range(3)]
    target_columns = [np.sort(rng.choice(width, len(target), replace=False)) for target in targets]
    seeds = index_seeds(encode_sequence(query))
    anchor_columns = defaultdict(list)
    for target, columns in zip(targets, target_columns, strict=True):
        chain, _ = chain_matches(seeds, target)
        for query_start, target_start, length in chain[chain["length"] >= MIN_ANCHOR_LENGTH].tolist():
            for offset in range(length):
                anchor_columns[query_start + offset].append(columns[target_start + offset])
    expected = [compute_expected_bounds(anchor_columns, position, width) for position in range(len(query))]

    sequences = PackedSequences.pack(targets)
    guide = Guide(sequences.bases, np.concatenate(target_columns).astype(np.int32), sequences.offsets)
    assert list(zip(*compute_band(seeds, guide, width), strict=True)) == expected

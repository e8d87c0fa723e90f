"""Tests each search kernel against a slow, obvious implementation."""

from itertools import pairwise

import numpy as np
import pytest

from cladeweave.alphabet import encode_sequence
from cladeweave.core.sequences import PackedSequences
from cladeweave.kernels.alignment import (
    DELETE_DELETE,
    DELETE_MATCH,
    GAP_INDEX,
    MATCH_DELETE,
    MATCH_MATCH,
    NO_COLUMN,
    Profile,
    align_to_profile,
    count_bases,
    count_transitions,
)
from cladeweave.kernels.chains import chain_matches, index_seeds
from cladeweave.kernels.comparisons import compare_sequences, score_ungapped_segments
from cladeweave.kernels.kmers import (
    MAX_WORD_COMPARISONS,
    count_shared_kmers,
    find_distinct_kmers,
    index_kmers,
    select_top_indices,
)
from support import generate_dna, mutate_sequence

RANDOM_SEEDS = range(12)
INSERTION_OPEN_SCORE = -8


def pack_sequences(sequences):
    return PackedSequences.pack([encode_sequence(sequence) for sequence in sequences])


def collect_kmers(sequence, k):
    kmers = {sequence[start : start + k] for start in range(len(sequence) - k + 1)}
    return {kmer for kmer in kmers if "N" not in kmer}


@pytest.mark.parametrize("seed", range(3))
def test_shared_kmers_equal_set_intersection(seed):
    rng = np.random.default_rng(seed)
    query = generate_dna(100, rng) + "N" + generate_dna(100, rng)
    targets = [mutate_sequence(query, 0.04, rng)[rng.integers(50) :] for _ in range(70)]
    sequences = pack_sequences(targets)
    index = index_kmers(sequences.bases, sequences.offsets, 8)
    assert index.bitsets.size
    assert index.postings.size
    actual = count_shared_kmers(index, find_distinct_kmers(encode_sequence(query), 8), MAX_WORD_COMPARISONS)
    assert actual.tolist() == [len(collect_kmers(query, 8) & collect_kmers(target, 8)) for target in targets]


def test_sampled_counts_are_exact_for_the_best_sequences(rng):
    targets = [generate_dna(900, rng)]
    while len(targets) < 1500:
        targets.append(mutate_sequence(targets[rng.integers(len(targets))], 0.01, rng))
    sequences = pack_sequences(targets)
    index = index_kmers(sequences.bases, sequences.offsets, 8)
    kmers = find_distinct_kmers(encode_sequence(targets[-1]), 8)
    exact_counts = count_shared_kmers(index, kmers, MAX_WORD_COMPARISONS)
    sampled_counts = count_shared_kmers(index, kmers, 20_000)
    best_indices = np.argsort(-exact_counts)[:16]
    assert sampled_counts[best_indices].tolist() == exact_counts[best_indices].tolist()
    assert 0 < np.abs(sampled_counts - exact_counts).mean() < 0.2 * exact_counts.mean()


@pytest.mark.parametrize("max_count", [1, 5, 80])
def test_top_indices_equal_a_stable_sort(rng, max_count):
    scores = rng.integers(0, 6, 50).astype(np.float32)
    expected = [index for index in np.argsort(-scores, kind="stable") if scores[index]]
    assert select_top_indices(scores, max_count).tolist() == expected[:max_count]


def compute_edit_distance(query, target):
    costs = list(range(len(target) + 1))
    for row, query_base in enumerate(query, 1):
        previous_costs = costs
        costs = [row]
        for column, target_base in enumerate(target):
            substitution_cost = previous_costs[column] + (query_base != target_base)
            costs.append(min(substitution_cost, previous_costs[column + 1] + 1, costs[-1] + 1))
    return costs[-1]


def compare_pair(query, target):
    sequences = pack_sequences([target])
    return compare_sequences(index_seeds(encode_sequence(query)), sequences.bases, sequences.offsets, np.array([0]))[0]


@pytest.mark.parametrize("mutation_rate", [0, 0.03, 0.2])
@pytest.mark.parametrize("seed", RANDOM_SEEDS)
def test_chained_edits_approximate_the_edit_distance(seed, mutation_rate):
    rng = np.random.default_rng(seed)
    prefix = generate_dna(30, rng)
    middle = generate_dna(240, rng)
    suffix = generate_dna(30, rng)
    query = prefix + mutate_sequence(middle[:60] + middle[62:150] + "T" + middle[150:], mutation_rate, rng) + suffix
    target = prefix + middle + suffix

    chain, _ = chain_matches(index_seeds(encode_sequence(query)), encode_sequence(target))
    for query_start, target_start, length in chain.tolist():
        assert query[query_start : query_start + length] == target[target_start : target_start + length]
    assert (np.diff(chain["query_start"]) >= chain["length"][:-1]).all()
    assert (np.diff(chain["target_start"]) >= chain["length"][:-1]).all()

    indel_lengths = np.abs(np.diff(chain["query_start"] - chain["target_start"]))
    uncounted_edits = np.maximum(indel_lengths - 3, 0).sum()  # an indel costs at most 3
    # Forcing the path through exact matches can only cost more, and seldom does.
    excess_edits = compare_pair(query, target)["edit_count"] - compute_edit_distance(query, target)
    assert -uncounted_edits <= excess_edits <= 10 * mutation_rate


@pytest.mark.parametrize("length", [1, 63, 64, 65, 130, 158])
def test_edits_between_matches_equal_the_edit_distance(rng, length):
    prefix = generate_dna(200, rng)
    suffix = generate_dna(200, rng)
    # The segments share no 8-mer, and differ at both ends so that no match extends into them.
    query_segment = "A" + "".join(rng.choice(list("AC"), length)) + "A"
    target_segment = "T" + "".join(rng.choice(list("CGT"), length)) + "T"
    comparison = compare_pair(prefix + query_segment + suffix, prefix + target_segment + suffix)
    assert comparison["edit_count"] == compute_edit_distance(query_segment, target_segment)


def test_overhangs_and_ambiguous_bases_are_not_compared(rng):
    target = generate_dna(400, rng)
    query = target[100:200] + "N" * 20 + target[220:] + generate_dna(90, rng)
    comparison = compare_pair(query, target)
    assert comparison["edit_count"] == 0
    assert comparison["overlap"] == 280


def test_comparison_locates_the_chain():
    shared = "GATTACAGGCTTAACCGTATGCCATAGTCG"
    comparison = compare_pair("A" * 5 + shared + "A" * 7, "C" * 11 + shared + "C" * 13)
    assert comparison["bits"] == 60
    assert (comparison["query_start"], comparison["query_end"]) == (5, 35)
    assert (comparison["target_prefix_length"], comparison["target_suffix_length"]) == (11, 13)


def compute_expected_segment_score(query, target):
    total_score = 0
    for diagonal in range(-len(target), len(query)):
        max_score = score = 0
        for query_base, target_base in zip(query[max(0, diagonal) :], target[max(0, -diagonal) :], strict=False):
            score = max(0, score + (5 if query_base == target_base else -4))
            max_score = max(max_score, score)
        total_score += max(0, max_score - 70)
    return total_score


def test_ungapped_scores_sum_the_best_segment_of_each_diagonal(rng):
    query = generate_dna(90, rng)
    targets = [mutate_sequence(query[7:], 0.3, rng), generate_dna(60, rng)]
    sequences = pack_sequences(targets)
    actual = score_ungapped_segments(encode_sequence(query), sequences.bases, sequences.offsets, np.arange(2))
    assert actual.tolist() == [compute_expected_segment_score(query, target) for target in targets]
    assert actual[0] > 0


def test_base_and_transition_counts():
    aligned_sequences = [encode_sequence("-AC--GN"), encode_sequence("TA-A---")]
    columns = np.concatenate([np.flatnonzero(bases) for bases in aligned_sequences]).astype(np.int32)
    sequences = PackedSequences.pack([bases[bases > 0] for bases in aligned_sequences])
    weights = np.array([1.0, 10.0])
    base_counts = count_bases(sequences.bases, columns, sequences.offsets, weights, 7)
    assert base_counts[:, 0].tolist() == [0, 11, 0, 10, 0, 0, 0]
    assert base_counts[:, GAP_INDEX].tolist() == [0, 0, 10, 1, 1, 0, 0]
    transition_counts = count_transitions(columns, sequences.offsets, weights, 7)
    assert transition_counts[:, MATCH_MATCH].tolist() == [0, 10, 1, 0, 0, 0, 1]
    assert transition_counts[:, MATCH_DELETE].tolist() == [0, 0, 10, 1, 0, 0, 0]
    assert transition_counts[:, DELETE_MATCH].tolist() == [0, 0, 0, 10, 0, 1, 0]
    assert transition_counts[:, DELETE_DELETE].tolist() == [0, 0, 0, 0, 1, 0, 0]


def score_step(profile, previous_cell, cell):
    """Return the score from one matched (position, column) to the next: adjacent, or across an indel."""
    previous_position, previous_column = previous_cell
    position, column = cell
    inserted_count = position - previous_position - 1
    deleted_count = column - previous_column - 1
    if inserted_count and deleted_count:
        return -np.inf
    if inserted_count:
        return INSERTION_OPEN_SCORE + profile.insertion_score * (inserted_count - 1)
    transitions = profile.transition_scores
    if not deleted_count:
        return transitions[column, MATCH_MATCH]
    extension_score = transitions[previous_column + 2 : column, DELETE_DELETE].sum()
    return transitions[previous_column + 1, MATCH_DELETE] + extension_score + transitions[column, DELETE_MATCH]


def score_clip(profile, base_count):
    return INSERTION_OPEN_SCORE + profile.clip_score * base_count if base_count else 0


@pytest.mark.parametrize("seed", RANDOM_SEEDS)
def test_banded_viterbi_equals_a_search_over_all_matched_pairs(seed):
    rng = np.random.default_rng(seed)
    length = 14
    width = 18
    query = generate_dna(length, rng)
    profile = Profile(
        emission_scores=rng.normal(0, 7, (width, 5)),
        transition_scores=-rng.exponential(2, (width, 4)),
        insertion_score=-0.5,
        clip_score=-float(seed % 2),
    )
    emissions = profile.emission_scores[:, ["ACGT".index(base) for base in query]].T  # [position, column]
    # The band follows the diagonal. For half of the seeds, it is narrow enough to constrain the path.
    radius = 3 if seed % 4 < 2 else width
    band_starts = np.maximum(np.arange(length) - radius, 0)
    band_ends = np.minimum(np.arange(length) + radius + 1, width)

    best_scores = {}  # of a path that ends in each cell
    for position in range(length):
        for column in range(band_starts[position], band_ends[position]):
            entry_scores = [score_clip(profile, position)]
            for previous_cell, score in best_scores.items():
                if previous_cell[0] < position and previous_cell[1] < column:
                    entry_scores.append(score + score_step(profile, previous_cell, (position, column)))
            best_scores[position, column] = max(entry_scores) + emissions[position, column]
    expected = max(score + score_clip(profile, length - 1 - position) for (position, _), score in best_scores.items())

    columns, actual = align_to_profile(encode_sequence(query), profile, band_starts, band_ends)
    assert actual == pytest.approx(expected)
    path = [(position, column) for position, column in enumerate(columns) if column != NO_COLUMN]
    path_score = score_clip(profile, path[0][0]) + score_clip(profile, length - 1 - path[-1][0])
    path_score += sum(emissions[cell] for cell in path)
    path_score += sum(score_step(profile, *cells) for cells in pairwise(path))
    assert path_score == pytest.approx(expected)

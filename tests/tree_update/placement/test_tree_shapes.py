"""Checks that an update preserves the input tree, for any topology, labels and branch length units."""

from dataclasses import replace

import numpy as np
import pytest

from cladeweave.alphabet import decode_sequence
from cladeweave.core.patristic import compute_patristic_distances
from cladeweave.core.tree_edits import retain_tips
from cladeweave.io.newick import format_newick, parse_newick, read_tree
from cladeweave.simulation.markers import simulate_marker
from cladeweave.simulation.trees import simulate_yule_tree
from support import generate_dna, generate_tree, mutate_sequence, read_table, run_command, write_file


def scale_tree(tree, factor):
    return replace(tree, branch_lengths=tree.branch_lengths * factor)


def set_uniform_lengths(tree):
    return replace(tree, branch_lengths=np.full(len(tree), 0.03))


def simulate_sequences(tree, rng):
    simulated = simulate_marker(tree, 500, 0, rng)
    return dict(zip(tree.tip_names, map(decode_sequence, simulated.bases), strict=True))


def build_and_update(directory, tree, sequences, queries):
    """Return the updated tree, after checking that it has every query and that pruning them restores `tree`."""
    marker_path = write_file(directory / "marker.fa", sequences)
    tree_path = write_file(directory / "tree.nwk", format_newick(tree))
    query_path = write_file(directory / "queries.fa", queries)
    run_command("build", "--sequences", marker_path, "--tree", tree_path, "--out", directory / "reference")
    run_command(
        "update", "--reference", directory / "reference", "--queries", query_path, "--out", directory / "output"
    )
    updated_tree = read_tree(directory / "output/tree.nwk")
    assert sorted(updated_tree.tip_names) == sorted([*tree.tip_names, *queries])
    assert format_newick(retain_tips(updated_tree, tree.tip_names)) == format_newick(tree)
    return updated_tree


def is_monophyletic(tree, tip_names):
    ancestor = tree.find_common_ancestor(np.array([tree.node_of_tip[name] for name in tip_names]))
    return tree.sum_over_clades(tree.is_tip)[ancestor] == len(tip_names)


def get_tip_length(tree, tip_name):
    return tree.branch_lengths[tree.node_of_tip[tip_name]]


def count_labels(tree):
    return sum(map(bool, tree.labels))


@pytest.mark.parametrize(
    "newick",
    [
        "(A,B);",
        "((A,B,C,D),E,F);",
        "(((A,B),(C,D)),O);",
        "((A,B)90,(C,(D,E)70)80,F);",
        "[&R]((A[&x=1]:1,B:2[&&NHX:S=b])'98:f__X; g__Y':1,((C:0)),D:-0.5)root:0;",
    ],
)
def test_small_trees(tmp_path, rng, newick):
    tree = parse_newick(newick)
    sequences = simulate_sequences(set_uniform_lengths(tree), rng)
    queries = {f"near{name}": mutate_sequence(sequence, 0.01, rng) for name, sequence in sequences.items()}
    updated_tree = build_and_update(tmp_path, tree, sequences, queries)
    assert is_monophyletic(updated_tree, ["A", "nearA"])
    assert updated_tree.has_branch_lengths == tree.has_branch_lengths
    assert count_labels(updated_tree) == count_labels(tree) + len(queries)


@pytest.mark.parametrize("seed", range(8))
def test_random_trees_with_missing_sequences(tmp_path, seed):
    rng = np.random.default_rng(seed)
    tree = generate_tree(70, rng, (1, 2, 2, 2, 6))
    records = list(simulate_sequences(tree, rng).items())
    queries = {}
    for index in range(40):
        _, sequence = records[rng.integers(len(records))]
        queries[f"q{index}"] = mutate_sequence(sequence, rng.choice([0, 0.01, 0.1]), rng)
    updated_tree = build_and_update(tmp_path, tree, records[10:], queries)
    assert (updated_tree.branch_lengths[1:] >= 0).all()


def test_dated_tree_stays_ultrametric_and_in_years(tmp_path, rng):
    root_age = 1e8
    root_height = 0.2  # substitutions per site
    unit_tree = simulate_yule_tree(40, rng)
    sequences = simulate_sequences(scale_tree(unit_tree, root_height), rng)
    ancestor = mutate_sequence(sequences["t9"], 0.08, rng)
    queries = {
        "near": mutate_sequence(sequences["t1"], 0.02, rng),
        "x": mutate_sequence(ancestor, 0.01, rng),
        "y": mutate_sequence(ancestor, 0.01, rng),
    }
    updated_tree = build_and_update(tmp_path, scale_tree(unit_tree, root_age), sequences, queries)
    np.testing.assert_allclose(updated_tree.depths[updated_tree.tip_nodes], root_age)
    # Under a clock, half of the divergence of 0.02 is on the query's branch.
    expected_age = 0.01 / root_height * root_age
    assert expected_age / 2 < get_tip_length(updated_tree, "near") < expected_age * 2
    # A new clade is scaled to the age of its attachment point, which can be much less than its own divergence.
    for name in ("x", "y"):
        assert 1e5 < get_tip_length(updated_tree, name) < expected_age * 2


def test_rounded_dated_tree_gets_positive_ages_and_stays_dated(tmp_path, rng):
    unit_tree = simulate_yule_tree(40, rng)
    sequences = simulate_sequences(scale_tree(unit_tree, 0.2), rng)
    tree = replace(unit_tree, branch_lengths=np.round(unit_tree.branch_lengths * 6, 2))
    novel_sequence = mutate_sequence(sequences["t9"], 0.1, rng)
    queries = {"identical": sequences["t5"], "first": novel_sequence, "duplicate": novel_sequence}
    updated_tree = build_and_update(tmp_path, tree, sequences, queries)
    np.testing.assert_allclose(updated_tree.depths[updated_tree.tip_nodes], 6, atol=0.03)
    assert updated_tree.is_ultrametric
    for name in queries:
        assert get_tip_length(updated_tree, name) > 0.001


def test_new_lengths_use_the_units_of_the_input_tree(tmp_path, rng):
    tree = generate_tree(40, rng)
    sequences = simulate_sequences(tree, rng)
    # The divergence is well above the tree's mean length of 0.03, so a typical length would fail.
    queries = {"query": mutate_sequence(sequences["t3"], 0.08, rng)}
    updated_tree = build_and_update(tmp_path, scale_tree(tree, 1000), sequences, queries)
    assert get_tip_length(updated_tree, "query") == pytest.approx(80, rel=0.3)


def test_identical_sequences_are_tips_at_distance_zero(tmp_path, rng):
    tree = generate_tree(20, rng)
    sequences = simulate_sequences(tree, rng)
    novel_sequence = mutate_sequence(sequences["t5"], 0.05, rng)
    queries = {"q1": sequences["t5"], "q2": sequences["t5"], "n1": novel_sequence, "n2": novel_sequence}
    updated_tree = build_and_update(tmp_path, tree, sequences, queries)
    assert is_monophyletic(updated_tree, ["t5", "q1", "q2"])
    assert compute_patristic_distances(updated_tree, ["t5", "q1", "q2"]).max() == 0
    assert compute_patristic_distances(updated_tree, ["n1", "n2"]).max() == 0


def test_new_clade_is_resolved_internally(tmp_path, rng):
    tree = generate_tree(30, rng)
    sequences = simulate_sequences(tree, rng)
    clade_ancestor = mutate_sequence(sequences["t5"], 0.06, rng)
    ancestors = {prefix: mutate_sequence(clade_ancestor, 0.03, rng) for prefix in "ab"}
    queries = {name: mutate_sequence(ancestors[name[0]], 0.01, rng) for name in ("a1", "b1", "a2", "b2")}
    updated_tree = build_and_update(tmp_path, tree, sequences, queries)
    assert is_monophyletic(updated_tree, ["a1", "a2"])
    assert is_monophyletic(updated_tree, ["b1", "b2"])
    assert is_monophyletic(updated_tree, list(queries))


def test_clade_without_the_marker_is_reported_and_stays_monophyletic(tmp_path, rng):
    tree = parse_newick("(((A,(X,Y)),B),(C,D));")
    sequences = simulate_sequences(set_uniform_lengths(tree), rng)
    queries = {"query": sequences.pop("X")}
    del sequences["Y"]
    updated_tree = build_and_update(tmp_path, tree, sequences, queries)
    assert is_monophyletic(updated_tree, ["X", "Y"])
    assert "the clade of Y, which has no marker" in read_table(tmp_path / "output/placements.tsv")[0]["note"]


def test_caterpillar_tree_of_50000_tips(tmp_path, rng):
    tip_count = 50_000
    tree = parse_newick("(" * (tip_count - 1) + "t0" + "".join(f",t{tip})" for tip in range(1, tip_count)) + ";")
    sequences = {}
    sequence = generate_dna(200, rng)
    for tip in range(0, tip_count, 100):
        sequence = mutate_sequence(sequence, 0.02, rng)
        sequences[f"t{tip}"] = sequence
    queries = {"identical": sequences["t20000"], "mutated": mutate_sequence(sequences["t300"], 0.02, rng)}
    updated_tree = build_and_update(tmp_path, tree, sequences, queries)
    assert is_monophyletic(updated_tree, ["identical", "t20000"])

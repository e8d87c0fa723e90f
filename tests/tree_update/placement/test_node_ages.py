"""Tests the detection of dated trees, and the ages of new nodes."""

from dataclasses import replace

import numpy as np
import pytest

from cladeweave.core.tree import Tree
from cladeweave.core.tree_edits import Graft, graft_subtrees, retain_tips
from cladeweave.io.newick import format_newick, parse_newick
from cladeweave.simulation.trees import simulate_yule_tree
from cladeweave.tree_update.placement.branch_lengths import convert_to_tree_units

SITE_COUNT = 1000


def round_lengths(tree, factors, length_format):
    lengths = [float(format(length, length_format)) for length in tree.branch_lengths * factors]
    return replace(tree, branch_lengths=np.array(lengths))


def insert_grafts(tree, grafts):
    site_counts = {name: SITE_COUNT for graft in grafts for name in graft.subtree.tip_names}
    fitted_lengths = np.nan_to_num(tree.branch_lengths) / 100 + 1e-7
    updated_tree = graft_subtrees(tree, convert_to_tree_units(tree, fitted_lengths, grafts, site_counts))
    assert format_newick(retain_tips(updated_tree, tree.tip_names)) == format_newick(tree)
    return updated_tree


@pytest.mark.parametrize(("height", "length_format"), [(6, ".2f"), (1, ".2f"), (20, ".1f"), (150, ".0f"), (60, ".3g")])
@pytest.mark.parametrize("seed", range(3))
def test_rounded_tree_is_dated_before_and_after_grafting(height, length_format, seed):
    rng = np.random.default_rng(seed)
    tree = round_lengths(simulate_yule_tree(100, rng), height, length_format)
    assert tree.is_ultrametric
    edges = rng.integers(1, len(tree), 100).tolist()
    grafts = [Graft(edge, 0.0, parse_newick(f"(a{index}:0,b{index}:0):0;")) for index, edge in enumerate(edges)]
    updated_tree = insert_grafts(tree, grafts)
    assert updated_tree.is_ultrametric
    assert all(updated_tree.branch_lengths[updated_tree.node_of_tip[f"a{index}"]] > 0 for index in range(100))


@pytest.mark.parametrize(("height", "rate_deviation"), [(0.03, 0.3), (0.1, 0.3), (0.5, 0.1), (6, 0.02)])
def test_rounded_phylogram_is_not_dated(height, rate_deviation, rng):
    tree = simulate_yule_tree(50, rng)
    assert not round_lengths(tree, height * rng.lognormal(0, rate_deviation, len(tree)), ".2f").is_ultrametric


@pytest.mark.parametrize("newick", ["((A:1,B:1):1,C:1);", "((A:0.1,B:0.2):0.3,C:0.4);", "((A:1.31,B:1.33):1,C:2.32);"])
def test_small_phylogram_is_not_dated(newick):
    assert not parse_newick(newick).is_ultrametric


@pytest.mark.parametrize("substitution_count", [0, 20, 60])
def test_age_is_the_posterior_mean(substitution_count):
    tree = parse_newick("(A:10,B:10);")  # 100 substitutions on each edge
    subtree = Tree(np.array([-1]), np.array([substitution_count / SITE_COUNT]), ["q"])
    updated_tree = insert_grafts(tree, [Graft(1, substitution_count / 100, subtree)])
    # Two lineages accumulate 20 substitutions per unit of time, and the prior adds 1.
    expected_age = (2 * substitution_count + 1) / 20
    assert updated_tree.branch_lengths[updated_tree.node_of_tip["q"]] == pytest.approx(expected_age, rel=0.05)

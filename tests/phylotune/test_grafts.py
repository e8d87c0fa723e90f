from dataclasses import replace

import numpy as np
import pytest

from cladeweave.core.clade import Clade
from cladeweave.core.patristic import compute_patristic_distances
from cladeweave.core.sequences import AlignedSequence
from cladeweave.core.splits import compare_splits
from cladeweave.core.subtrees import extract_clade, root_and_remove_outgroup
from cladeweave.core.tree_edits import retain_tips
from cladeweave.io.newick import format_newick, parse_newick
from cladeweave.phylotune.grafts import graft_clades
from cladeweave.simulation.trees import simulate_yule_tree
from support import generate_tree


def graft_clade(tree, node, rebuilt_tree, outgroup="O", sequences=None):
    """Replace the clade of `node` by `rebuilt_tree`, which holds the sample "q"."""
    clade = Clade(
        name="clade1",
        reference_fingerprint=None,
        node=node,
        taxon_names=[],
        sample_ids=["q"],
        outgroup=outgroup,
        sequences=sequences or {},
        tree=rebuilt_tree,
    )
    return graft_clades(tree, tree, [clade])


@pytest.mark.parametrize("seed", range(10))
def test_rerooting_preserves_path_lengths(seed):
    tree = generate_tree(12, np.random.default_rng(seed), (2, 2, 3))
    outgroup, *ingroup = np.random.default_rng(seed).permutation(tree.tip_names).tolist()
    rooted = root_and_remove_outgroup(tree, outgroup)
    np.testing.assert_allclose(
        compute_patristic_distances(rooted, ingroup), compute_patristic_distances(tree, ingroup), atol=1e-12
    )
    outgroup_distances = compute_patristic_distances(tree, [outgroup, *rooted.tip_names])[0, 1:]
    np.testing.assert_allclose(rooted.branch_lengths[0] + rooted.depths[rooted.tip_nodes], outgroup_distances)


def test_clade_is_rooted_and_rescaled_without_support_values():
    tree = parse_newick("(((A[&x]:2,B:2)90:2,C:2)'99:g__G':4,(O:1,P:3)70:1)root;")
    actual, moved_splits = graft_clade(tree, 1, parse_newick("(A:0.1,(O:9,B:0.1):0.1,(C:0.05,q:0.3):0.05);"))
    assert format_newick(actual) == "(((A[&x]:2,(C:1,q:6):1):2,B:2)'99:g__G':4,(O:1,P:3)70:1)root;"
    assert [(split.label, split.tip_names) for split in moved_splits] == [("90", "A;B")]


def test_tree_without_branch_lengths_gains_none():
    tree = parse_newick("(((A,B),C),(O,P));")
    actual, moved_splits = graft_clade(tree, 1, parse_newick("((A:1,B:1):1,C:1,(q:1,O:1):1);"))
    assert format_newick(actual) == "((((A,B),C),q),(O,P));"
    assert moved_splits == []


@pytest.mark.parametrize("seed", range(40))
def test_graft_preserves_outside_and_tips_without_sequence(seed):
    rng = np.random.default_rng(seed)
    tree = simulate_yule_tree(30, rng) if seed % 2 else generate_tree(30, rng, (2, 2, 3))
    node = rng.choice(np.flatnonzero(tree.sum_over_clades(tree.is_tip) >= 4)[1:])
    clade_tips = extract_clade(tree, node).tip_names
    outside_tips = [name for name in tree.tip_names if name not in clade_tips]
    sequenced_tips = rng.permutation(clade_tips)[: rng.integers(2, len(clade_tips) + 1)].tolist()
    rebuilt_tips = [*sequenced_tips, "q", outside_tips[0]]
    rebuilt_tree = generate_tree(len(rebuilt_tips), rng)
    name_of_label = {f"t{index}": name for index, name in enumerate(rebuilt_tips)}
    rebuilt_tree = replace(rebuilt_tree, labels=[name_of_label.get(label, "") for label in rebuilt_tree.labels])

    actual, _ = graft_clade(tree, node, rebuilt_tree, outside_tips[0])

    assert sorted(actual.tip_names) == sorted([*tree.tip_names, "q"])
    assert format_newick(retain_tips(actual, outside_tips)) == format_newick(retain_tips(tree, outside_tips))
    assert sorted(extract_clade(actual, node).tip_names) == sorted([*clade_tips, "q"])
    assert compare_splits(actual, rebuilt_tree).rf == 0
    assert actual.is_ultrametric == tree.is_ultrametric
    assert (actual.branch_lengths[1:] >= 0).all()


def test_identical_sequences_get_a_positive_age_in_a_dated_tree():
    tree = parse_newick("(((A:5,B:5):5,C:10):10,O:20);")
    sequences = {"marker": {"q": AlignedSequence(np.ones(500, np.uint8), np.arange(500))}}
    rebuilt_tree = parse_newick("(((A:0,q:0):0.05,B:0.05):0.05,C:0.1,O:0.3);")
    actual, _ = graft_clade(tree, 1, rebuilt_tree, sequences=sequences)
    assert actual.is_ultrametric
    assert actual.branch_lengths[actual.node_of_tip["q"]] == pytest.approx(100 / 500, rel=0.1)

import dendropy
import numpy as np
import pytest

from cladeweave.core.patristic import compute_patristic_distances
from cladeweave.core.splits import compare_splits
from cladeweave.core.tree_edits import Graft, graft_subtrees, prune_tips, retain_tips
from cladeweave.io.newick import format_newick, parse_newick
from support import generate_tree


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::SyntaxWarning")
@pytest.mark.parametrize("seed", range(30))
def test_rf_equals_ete3(seed):
    import ete3

    rng = np.random.default_rng(seed)
    first = generate_tree(30, rng, (2, 2, 3))
    if seed % 2:
        second = graft_subtrees(prune_tips(first, ["t1", "t2"]), [Graft(3, 0.5, parse_newick("(t1,t2,extra);"))])
    else:
        second = generate_tree(25, rng, (2, 2, 4))
    ete_first = ete3.Tree(format_newick(first), format=1)
    ete_second = ete3.Tree(format_newick(second), format=1)
    expected_rf, expected_max_rf, shared_tips, *_ = ete_first.robinson_foulds(ete_second, unrooted_trees=True)

    actual = compare_splits(first, second)

    assert (actual.rf, actual.max_rf, actual.shared_tips) == (expected_rf, expected_max_rf, len(shared_tips))
    assert actual.normalised_rf == pytest.approx(expected_rf / expected_max_rf)


def test_rf_ignores_root():
    assert compare_splits(parse_newick("(((A,B),C),(D,E));"), parse_newick("(A,(B,(C,(E,D))));")).rf == 0


def test_rf_counts_splits_of_each_tree():
    comparison = compare_splits(parse_newick("(((A,B),C),(D,E));"), parse_newick("(A,B,C,(D,E));"))
    assert (comparison.only_in_first, comparison.only_in_second) == (1, 0)


@pytest.mark.parametrize("seed", range(5))
def test_patristic_distances_equal_dendropy(seed):
    rng = np.random.default_rng(seed)
    tree = generate_tree(25, rng, (1, 2, 2, 4))
    tip_names = rng.permutation(tree.tip_names)[:15].tolist()
    dendropy_tree = dendropy.Tree.get(data=format_newick(tree), schema="newick")
    matrix = dendropy_tree.phylogenetic_distance_matrix()
    taxa = [dendropy_tree.taxon_namespace.get_taxon(name) for name in tip_names]
    expected = []
    for row_taxon in taxa:
        expected.append([matrix.patristic_distance(row_taxon, column_taxon) for column_taxon in taxa])
    np.testing.assert_allclose(compute_patristic_distances(tree, tip_names), expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(40))
def test_pruning_reverses_grafting_exactly(seed):
    rng = np.random.default_rng(seed)
    tree = generate_tree(12, rng, (1, 2, 2, 3))
    grafts = []
    for index in range(30):
        subtree = parse_newick(f"(a{index}:1,b{index}:2):3;")
        grafts.append(Graft(edge=int(rng.integers(1, len(tree))), fraction=rng.random(), subtree=subtree))
    grafted_tree = graft_subtrees(tree, grafts)
    assert len(grafted_tree.tip_nodes) == 72
    assert format_newick(retain_tips(grafted_tree, tree.tip_names)) == format_newick(tree)


def test_grafting_keeps_support_on_its_split():
    tree = parse_newick("((A:1,B:1)90[note]:2,C:3);")
    grafted_tree = graft_subtrees(tree, [Graft(1, 0.25, parse_newick("(x:1,y:1):4;"))])
    assert format_newick(grafted_tree) == "(((A:1,B:1)90[note]:0.5,(x:1,y:1):4):1.5,C:3);"


@pytest.mark.parametrize(
    ("newick", "expected"),
    [
        ("((A,B),C);", [5, 4, 3, 4, 5]),
        ("(A,(B,(C,((D)))));", [9, 2, 9, 4, 9, 6, 9, 9, 9]),
        ("((A,B,C),(D));", [7, 5, 3, 4, 5, 7, 7]),
    ],
)
def test_clade_ends(newick, expected):
    assert parse_newick(newick).clade_ends.tolist() == expected


def test_tree_repr():
    assert repr(parse_newick("((A,B),C);")) == "<Tree: 3 tips, 2 internal nodes>"

"""Reading and writing Newick, and reading NEXUS trees."""

import dendropy
import numpy as np
import pytest

from cladeweave.errors import InputError
from cladeweave.io.newick import format_newick, parse_newick, read_tree, read_trees
from support import AWKWARD_NAMES, generate_tree, get_real_data_path, write_file


@pytest.mark.parametrize(
    "text",
    [
        "((A,B,C,D),E,F);",
        "((A,B)90,(C,(D,E)70)80,F);",
        "((A,B)'98:f__X; g__Y':1,C,D);",
        "[&R]((A[&rate={1,2}]:1e-06,B:0.1[&&NHX:S=x])[&p=1]:2[98],'it''s':0)Root:0;",
        "(((A:-0.1)),B);",
    ],
)
def test_round_trip_preserves_text(text):
    assert format_newick(parse_newick(text)) == text


@pytest.mark.parametrize("seed", range(10))
def test_output_matches_dendropy(seed):
    expected = generate_tree(20, np.random.default_rng(seed), (1, 2, 2, 5))
    for tip, name in zip(expected.tip_nodes, [*AWKWARD_NAMES, "two words", "under_score"], strict=False):
        expected.labels[tip] = name
    expected_lengths = expected.branch_lengths[1:].tolist()
    text = format_newick(expected)

    actual = parse_newick(text)
    assert actual.labels == expected.labels
    assert actual.branch_lengths[1:].tolist() == expected_lengths
    assert actual.parents.tolist() == expected.parents.tolist()

    dendropy_nodes = list(dendropy.Tree.get(data=text, schema="newick", preserve_underscores=True))
    assert [node.taxon.label if node.taxon else node.label for node in dendropy_nodes] == expected.labels
    assert [node.edge_length for node in dendropy_nodes[1:]] == expected_lengths


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("", "no tree found"),
        ("((A,B),C", "truncated"),
        ("(A,B));", "unexpected '\\)'"),
        ("(A:x,B);", "branch length"),
        ("(A:nan,B);", "branch length"),
        ("(A:-nan,B);", "'-nan'.*the branch length is not finite"),
        ("(A,'B);", "quote"),
        ("(A,B[unclosed);", "unexpected"),
        ("(A,,B);", "no name"),
        ("(A,B,A);", "more than one tip is named 'A'"),
        ("(A,B);(A,B);", "holds 2 trees"),
        (">A\nACGT", "starts with '\\('"),
    ],
)
def test_error_names_file_and_cause(tmp_path, text, expected_message):
    with pytest.raises(InputError, match=f"bad.nwk: .*{expected_message}"):
        read_tree(write_file(tmp_path / "bad.nwk", text))


@pytest.mark.parametrize("text", ["", "[&R];"])
def test_string_without_tree_is_rejected(text):
    with pytest.raises(InputError, match="no tree found"):
        parse_newick(text)


def test_nexus_translates_only_tip_labels(tmp_path):
    text = "#nexus\nbegin trees; translate 1 a, [skip; this] 2 'b; c'; tree 'x=y' [&p=1] = [&R] ((1,2)1,d); end;"
    assert format_newick(read_tree(write_file(tmp_path / "tree.nex", text))) == "[&R]((a,'b; c')1,d);"


@pytest.mark.parametrize("template", ["{}", "#NEXUS\nbegin trees; translate A 'x y', B z; tree t = {} end;"])
def test_corrupted_tree_is_read_or_rejected(tmp_path, rng, template):
    trial_count = 1000
    accepted_count = 0
    for _ in range(trial_count):
        characters = list(template.format("((A:1,B[c]:2)'x y':3,(C,D)9,E);"))
        for index in rng.integers(len(characters), size=2):
            characters[index] = rng.choice([*"(),:;'[] \nA1", ""])
        try:
            tree = read_tree(write_file(tmp_path / "tree", "".join(characters)))
        except InputError:
            continue
        assert parse_newick(format_newick(tree)).labels == tree.labels
        accepted_count += 1
    assert 0 < accepted_count < trial_count


@pytest.mark.parametrize(
    ("file_name", "tip_count", "first_tip_name", "total_length"),
    [
        ("newick/quoted-labels.nwk", 108, "AE009439_12~638154507", 1164.134),
        ("newick/gtdb-r95.nwk", 1672, "RS_GCF_002286985.1", 446.8549),
        ("newick/iqtree-support.nwk", 9, "GCA001510755", 0.6364),
        ("newick/raxml-branch-labels.nwk", 64, "A_Hokkaido_M1_2014_H3N2_2014", 0.4055),
        ("newick/nhx.nhx", 16, "Prayidae_D27SS7@2825365", 2.11296),
        ("newick/polytomies-no-lengths.nwk", 1566, "1", 0),
        ("newick/scientific-notation.nwk", 720, "Thermanaerovibrio_acidaminovorans", 88.78054),
        ("newick/multiline.dnd", 7, "gi|6273291|gb|AF191665.1|AF191665", 0.0264),
        ("newick/bom-unicode.nwk", 3, "中", 0),
        ("nexus/beast-mcc.nex", 15, "K_2013", 106.59516),
        ("nexus/mrbayes-crlf.nex", 12, "M_s", 4.44069),
    ],
)
def test_real_trees(file_name, tip_count, first_tip_name, total_length):
    tree = read_tree(get_real_data_path(f"formats/{file_name}"))
    assert len(tree.tip_nodes) == tip_count
    assert tree.tip_names[0] == first_tip_name
    assert np.nansum(tree.branch_lengths) == pytest.approx(total_length, abs=1e-3)


def test_real_file_with_several_trees():
    trees = read_trees(get_real_data_path("formats/newick/several-trees.nwk"))
    assert [len(tree.tip_nodes) for tree in trees] == [33] * 11

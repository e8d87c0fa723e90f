"""Everything that commit 8156d7d stored must open, and give the results that it gave then.

That commit wrote `format-1.tar.xz` from simulated data. The archive stands for the files that users hold, so it is
never written again.
"""

import tarfile
from pathlib import Path

import numpy as np
import pytest

from cladeweave.core.patristic import compute_patristic_distances
from cladeweave.core.splits import compare_splits
from cladeweave.io.clades import read_clades, write_clade
from cladeweave.io.linear_map import read_linear_map, write_linear_map
from cladeweave.io.matrices import read_embeddings, read_matrix, write_matrix
from cladeweave.io.newick import read_tree
from cladeweave.io.reference import read_reference, write_reference
from support import read_directory, read_table, run_command


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    directory = tmp_path_factory.mktemp("format-1")
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(directory, filter="data")
    return directory


def assert_same_topology(actual_path, expected_path):
    comparison = compare_splits(read_tree(actual_path), read_tree(expected_path))
    assert (comparison.rf, comparison.tips_only_in_first, comparison.tips_only_in_second) == (0, 0, 0)


@pytest.mark.parametrize(
    "name", ["reference", "reference-without-tree", "reference-without-taxonomy", "trained-reference"]
)
def test_reference_is_rewritten_without_loss(stored, name, tmp_path):
    write_reference(read_reference(stored / name), tmp_path)
    assert read_directory(tmp_path / "data") == read_directory(stored / name / "data")
    assert read_directory(tmp_path / "model") == read_directory(stored / name / "model")
    assert read_table(tmp_path / "tips.tsv") == read_table(stored / name / "tips.tsv")


@pytest.mark.parametrize(
    ("name", "expected_path"),
    [
        ("reference", "calls.tsv"),
        ("reference-without-tree", "expected/calls-without-tree.tsv"),
        ("trained-reference", "expected/trained-calls.tsv"),
    ],
)
def test_reference_gives_the_same_calls(stored, name, expected_path, tmp_path):
    inputs = ["--reference", stored / name, "--queries", stored / "queries.fasta"]
    run_command("classify", *inputs, "--out", tmp_path / "calls.tsv")
    for actual, expected in zip(read_table(tmp_path / "calls.tsv"), read_table(stored / expected_path), strict=True):
        for column in ("id", "lineage", "nearest", "genus_best"):
            assert actual[column] == expected[column]
        # An exact copy of a tip is never novel, whatever the stored classifier predicts.
        assert actual["novel_rank"] == ("" if "identical_to_tip" in actual["flags"] else expected["novel_rank"])
        assert float(actual["genus_confidence"]) == pytest.approx(float(expected["genus_confidence"]), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "expected_path"),
    [("reference", "expected/inserted.nwk"), ("reference-without-taxonomy", "expected/tree-without-taxonomy.nwk")],
)
def test_reference_gives_the_same_tree(stored, name, expected_path, tmp_path):
    run_command("update", "--reference", stored / name, "--queries", stored / "queries.fasta", "--out", tmp_path)
    assert_same_topology(tmp_path / "tree.nwk", stored / expected_path)


def test_placements_give_the_same_tree(stored, tmp_path):
    inputs = ["--reference", stored / "reference", "--placements", stored / "placements.jplace"]
    run_command("insert", *inputs, "--out", tmp_path / "tree.nwk")
    assert_same_topology(tmp_path / "tree.nwk", stored / "expected/inserted.nwk")


@pytest.mark.parametrize("stage", ["clades", "regions", "subtrees"])
def test_clades_are_rewritten_without_loss(stored, stage, tmp_path):
    for clade in read_clades([stored / stage]):
        write_clade(clade, tmp_path)
    expected = {path.name: path.read_bytes() for path in (stored / stage).glob("clade*.json")}
    assert len(expected) > 1
    assert read_directory(tmp_path) == expected


def test_subtrees_give_the_same_tree_and_fallback_reasons(stored, tmp_path):
    inputs = ["--clades", stored / "subtrees", "--placements", stored / "clades/placements.jplace"]
    run_command("graft", "--reference", stored / "reference", *inputs, "--out", tmp_path)
    assert_same_topology(tmp_path / "tree.nwk", stored / "expected/grafted/tree.nwk")
    samples = read_table(tmp_path / "samples.tsv")
    assert samples == read_table(stored / "expected/grafted/samples.tsv")
    assert {sample["method"] for sample in samples} == {"inserted", "rebuilt"}


def test_model_gives_the_same_embeddings_and_provenance(stored, tmp_path):
    """Equal provenance lets embeddings from an earlier release be joined with new ones."""
    output_path = tmp_path / "layers.safetensors"
    inputs = ["--sequences", stored / "marker1.fasta", "--model", stored / "model"]
    run_command("embed", *inputs, "--layer", "all", "--out", output_path)
    for layer in (0, 1):
        actual = read_embeddings([output_path], layer)
        expected = read_embeddings([stored / "layers.safetensors"], layer)
        assert (actual.ids, actual.provenance) == (expected.ids, expected.provenance)
        np.testing.assert_allclose(actual.values, expected.values, atol=1e-4)


@pytest.mark.parametrize("matrix_type", ["embeddings", "distances"])
def test_matrix_is_rewritten_without_loss(stored, matrix_type, tmp_path):
    name = f"{matrix_type}.safetensors"
    write_matrix(read_matrix(stored / name, matrix_type), matrix_type, tmp_path / name)
    assert (tmp_path / name).read_bytes() == (stored / name).read_bytes()


def test_distances_are_those_of_the_tree(stored):
    distances = read_matrix(stored / "distances.safetensors", "distances")
    np.testing.assert_allclose(
        distances.values, compute_patristic_distances(read_tree(stored / "tree.nwk"), distances.ids)
    )


def test_map_gives_the_same_projection(stored, tmp_path):
    write_linear_map(read_linear_map(stored / "map.safetensors"), tmp_path / "map.safetensors")
    assert (tmp_path / "map.safetensors").read_bytes() == (stored / "map.safetensors").read_bytes()
    inputs = ["--embeddings", stored / "embeddings.safetensors", "--map", stored / "map.safetensors"]
    run_command("project", *inputs, "--out", tmp_path / "projected.tsv")
    actual = read_embeddings([tmp_path / "projected.tsv"])
    expected = read_embeddings([stored / "expected/projected.tsv"])
    assert actual.ids == expected.ids
    np.testing.assert_allclose(actual.values, expected.values, atol=1e-4)

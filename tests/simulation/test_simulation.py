import numpy as np
import pytest

from cladeweave.io.newick import parse_newick, read_tree
from cladeweave.simulation.markers import simulate_marker
from cladeweave.simulation.trees import simulate_yule_tree
from support import assert_input_error, read_directory, read_fasta, run_command


def test_yule_tree_is_binary_and_ultrametric(rng):
    tree = simulate_yule_tree(50, rng)
    assert len(tree) == 99
    np.testing.assert_allclose(tree.depths[tree.tip_nodes], 1)


def test_divergence_equals_short_path_length(rng):
    first, second = simulate_marker(parse_newick("(a:0.004,b:0.006);"), 300_000, 0, rng).bases
    assert np.mean(first != second) == pytest.approx(0.01, rel=0.08)


def test_output_files_are_consistent(data_directory, reference_sequences):
    alignment = read_fasta(data_directory / "aligned/marker1.fasta")
    assert {name: row.replace("-", "") for name, row in alignment.items()} == reference_sequences
    assert len({len(row) for row in alignment.values()}) == 1
    assert len({len(sequence) for sequence in reference_sequences.values()}) > 1
    assert list(reference_sequences) == read_tree(data_directory / "tree.nwk").tip_names
    query_names = {header.split()[0] for header in read_fasta(data_directory / "queries.fasta")}
    assert query_names == set(read_tree(data_directory / "true_tree.nwk").tip_names) - set(reference_sequences)


def test_seed_determines_output(tmp_path):
    def simulate_files(name, seed):
        size_options = ["--tips", 12, "--genomes", 2, "--genome-size", 900]
        run_command("simulate", *size_options, "--seed", seed, "--out", tmp_path / name)
        return read_directory(tmp_path / name)

    expected = simulate_files("first", seed=1)
    assert simulate_files("same_seed", seed=1) == expected
    assert simulate_files("other_seed", seed=2) != expected


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--tips 10 --queries 7", "--tips 10 minus --queries 7 must be at least 4"),
        ("--tips 10 --genomes 10", "at least --genomes 10"),
        ("--tips 1000000 --markers 2", "--tips 1000000, --sites 1000 and --markers 2 exceed"),
        ("--genomes 2 --genome-size 600000000", "--genomes 2 and --genome-size 600000000 exceed"),
    ],
)
def test_invalid_size_is_rejected(tmp_path, options, expected_message):
    assert expected_message in assert_input_error("simulate", *options.split(), "--out", tmp_path / "data")
    assert not list(tmp_path.iterdir())

"""Fixtures that several test modules share. Each is built once, by the command that a user would run."""

import os

import numpy as np
import pytest

from support import read_fasta, run_command


def pytest_configure(config):
    if config.option.markexpr != "gpu":  # a visible GPU would change the default precision
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(scope="session")
def data_directory(tmp_path_factory):
    """Simulated data: 120 reference species with two markers, 30 queries and 24 genomes."""
    directory = tmp_path_factory.mktemp("data")
    options = "--tips 150 --queries 30 --markers 2 --sites 600 --genomes 24 --genome-size 120000 --seed 3"
    run_command("simulate", *options.split(), "--out", directory)
    return directory


@pytest.fixture(scope="session")
def reference_directory(data_directory, tmp_path_factory):
    """The reference of the simulated data, with its tree and taxonomy."""
    directory = tmp_path_factory.mktemp("reference")
    inputs = ["--tree", data_directory / "tree.nwk", "--taxonomy", data_directory / "taxonomy.tsv"]
    run_command("build", "--sequences", data_directory / "aligned", *inputs, "--out", directory)
    return directory


@pytest.fixture(scope="session")
def update_directory(data_directory, reference_directory, tmp_path_factory):
    """The result of updating the reference with the simulated queries."""
    directory = tmp_path_factory.mktemp("update")
    inputs = ["--reference", reference_directory, "--queries", data_directory / "queries.fasta"]
    run_command("update", *inputs, "--out", directory, "--threads", 1)
    return directory


@pytest.fixture(scope="session")
def reference_sequences(data_directory):
    """The unaligned sequences of the reference's first marker, by tip name."""
    return read_fasta(data_directory / "unaligned/marker1.fasta")


@pytest.fixture(scope="session")
def evo2_directory(tmp_path_factory):
    """An Evo 2 model with random weights, all 32 blocks and a width of 64."""
    from evo2_support import create_small_evo2_config, save_evo2_model

    return save_evo2_model(tmp_path_factory.mktemp("evo2"), create_small_evo2_config())


@pytest.fixture(scope="session")
def model_directory(data_directory, tmp_path_factory):
    """A small BERT that is pretrained on the reference's sequences."""
    directory = tmp_path_factory.mktemp("pretrained")
    options = ["--width", 64, "--steps", 150, "--vocabulary", 1024]
    run_command("pretrain", "--sequences", data_directory / "unaligned", *options, "--out", directory)
    return directory


@pytest.fixture(scope="session")
def trained_reference_directory(reference_directory, model_directory, tmp_path_factory):
    """The reference with a neural classifier that is trained down to genus."""
    directory = tmp_path_factory.mktemp("trained")
    inputs = ["--reference", reference_directory, "--model", model_directory]
    run_command("train", *inputs, "--lowest-rank", "genus", "--out", directory)
    return directory

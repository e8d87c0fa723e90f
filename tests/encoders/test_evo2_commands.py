"""The `embed`, `download` and `check` commands with Evo 2 models."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from cladeweave.cli.main import cladeweave
from cladeweave.encoders import hub
from cladeweave.encoders.evo2 import network, source
from cladeweave.encoders.evo2.encoder import Evo2Encoder
from cladeweave.encoders.hardware import Hardware
from cladeweave.errors import InputError
from cladeweave.io.matrices import read_embeddings
from evo2_support import create_small_evo2_config, save_evo2_model
from support import assert_input_error, generate_dna, run_command, write_file


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "embeddings.safetensors"


@pytest.fixture
def embed_arguments(tmp_path, output_path, rng):
    sequence = generate_dna(300, rng)
    records = {"upper": sequence, "lower": sequence.lower(), "short": sequence[:40]}
    return ["embed", "--sequences", write_file(tmp_path / "sequences.fa", records), "--out", output_path]


def count_cached_vectors(directory):
    """Return the number of embeddings in the resume cache of a run that writes to `directory`."""
    for path in directory.glob(".*resume*/vectors.sqlite"):
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path)) as connection:
            return connection.execute("select count(*) from vectors").fetchone()[0]
    return 0


def test_embedding_is_independent_of_layers_backend_and_case(evo2_directory, embed_arguments, output_path):
    run_command(*embed_arguments, "--model", evo2_directory, "--layer", "3,blocks.24", "--layer", 30)
    expected = read_embeddings([output_path], 24).values
    for options in (["--backend", "evo2"], []):
        run_command(*embed_arguments, "--model", evo2_directory, *options)
        np.testing.assert_allclose(read_embeddings([output_path], 24).values, expected, atol=1e-4)

    embeddings = read_embeddings([output_path])
    lower_case_vector, short_vector, upper_case_vector = embeddings.values
    np.testing.assert_allclose(lower_case_vector, upper_case_vector, atol=1e-6)
    assert abs(short_vector - upper_case_vector).max() > 0.01
    expected_provenance = {"layer": "24", "pooling": "last 2000", "precision": "float32"}
    assert expected_provenance.items() <= embeddings.provenance.items()
    with pytest.raises(InputError, match="holds the layers 24"):
        read_embeddings([output_path], 3)


def test_blocks_after_last_layer_are_not_used(embed_arguments, tmp_path):
    def corrupt_block_9(checkpoint):
        checkpoint["blocks.9.mlp.l1.weight"].fill_(np.nan)

    model_directory = save_evo2_model(tmp_path / "model", create_small_evo2_config(), corrupt_block_9)
    run_command(*embed_arguments, "--model", model_directory, "--layer", 8)
    assert "not finite" in assert_input_error(*embed_arguments, "--model", model_directory, "--layer", 9)


@pytest.mark.parametrize(
    ("modify_checkpoint", "expected_message"),
    [
        (lambda checkpoint: checkpoint.pop("blocks.30.filter.D"), "lacks 'blocks.30.filter.D'"),
        (lambda checkpoint: checkpoint.update(extra=torch.ones(1)), "unknown 'extra'"),
        (
            lambda checkpoint: checkpoint.update({"blocks.1.filter.h": torch.ones(4, 1, 7)}),
            "wrong shape for 'blocks.1.filter.h'",
        ),
        (lambda checkpoint: checkpoint.update(code=os.getcwd), "objects other than tensors"),
    ],
)
def test_mismatched_checkpoint_is_rejected(embed_arguments, tmp_path, modify_checkpoint, expected_message):
    model_directory = save_evo2_model(tmp_path / "model", create_small_evo2_config(), modify_checkpoint)
    assert expected_message in assert_input_error(*embed_arguments, "--model", model_directory)


def test_invalid_options_are_rejected(evo2_directory, embed_arguments, tmp_path):
    arguments = [*embed_arguments, "--model", evo2_directory]
    assert "choose --layer from 0 to 31" in assert_input_error(*arguments, "--layer", 32)
    assert "'x' is not a layer index" in assert_input_error(*arguments, "--layer", "3,x")
    assert "--device cuda:7 is not available" in assert_input_error(*arguments, "--device", "cuda:7")
    assert "one layer" in assert_input_error(*arguments, "--layer", "all", "--out", tmp_path / "embeddings.tsv")


def test_invalid_model_directory_is_rejected(evo2_directory, embed_arguments, tmp_path):
    model_directory = shutil.copytree(evo2_directory, tmp_path / "model")
    arguments = [*embed_arguments, "--model", model_directory]
    write_file(model_directory / "model.pt", (evo2_directory / "model.pt").read_bytes()[:100_000])
    assert "model.pt: truncated" in assert_input_error(*arguments)
    for config_text in ("[", "just text", "hidden_size: 64"):
        write_file(model_directory / "config.yml", config_text)
        assert "config.yml" in assert_input_error(*arguments)
    write_file(model_directory / "config.yml", json.dumps(create_small_evo2_config(interleave=False)))
    assert "'interleave'" in assert_input_error(*arguments)


def test_unsuitable_hardware_is_rejected_before_download(embed_arguments, monkeypatch):
    monkeypatch.setattr(hub, "snapshot_download", lambda *_arguments, **_keywords: pytest.fail("a download started"))
    for model_name in ("evo2_1b_base", "arcinstitute/evo2_40b"):
        assert "without FP8" in assert_input_error(*embed_arguments, "--model", model_name)
    monkeypatch.setattr(Hardware, "get_free_bytes", lambda _self: 8e9)
    assert "needs 10.5 GB" in assert_input_error(*embed_arguments, "--model", "evo2_7b", "--dtype", "bfloat16")


def test_download_joins_shards_into_usable_model(evo2_directory, embed_arguments, output_path, tmp_path, monkeypatch):
    cache_directory = tmp_path / "cache"
    cache_directory.mkdir()
    checkpoint_bytes = (evo2_directory / "model.pt").read_bytes()
    # With more than 10 shards, the numeric order differs from the lexicographic order.
    for shard_index, shard in enumerate(np.array_split(np.frombuffer(checkpoint_bytes, np.uint8), 12)):
        write_file(cache_directory / f"evo2_7b.pt.part{shard_index}", shard.tobytes())
    requested_repositories = set()

    def download_snapshot(repository, **_keywords):
        requested_repositories.add(repository)
        return cache_directory

    monkeypatch.setattr(hub, "snapshot_download", download_snapshot)
    monkeypatch.setattr(source, "build_released_config", lambda _name: create_small_evo2_config())
    model_directory = tmp_path / "model"
    run_command("download", "--model", "evo2_7b", "--out", model_directory)
    assert requested_repositories == {"arcinstitute/evo2_7b"}
    assert (model_directory / "evo2_7b.pt").read_bytes() == checkpoint_bytes

    # The copy has the original's fingerprint, so their embeddings can be read together.
    run_command(*embed_arguments, "--model", model_directory)
    other_sequence_path = write_file(tmp_path / "other.fa", {"other": "ACGT" * 9})
    other_output_path = tmp_path / "other.safetensors"
    run_command("embed", "--sequences", other_sequence_path, "--model", evo2_directory, "--out", other_output_path)
    assert len(read_embeddings([output_path, other_output_path]).ids) == 4


def test_check_fails_when_backends_disagree(evo2_directory, monkeypatch):
    monkeypatch.setattr(network, "gelu", torch.relu)
    result = CliRunner().invoke(cladeweave, ["check", "--model", str(evo2_directory), "--window", "200"])
    assert result.exit_code == 1
    assert json.loads(result.stdout)["agrees"] is False


def test_killed_run_resumes_without_repeating_genomes(evo2_directory, output_path, tmp_path, rng, monkeypatch):
    genome_count = 12
    records = {f"g{index // 2}/{index}": generate_dna(1500, rng) for index in range(2 * genome_count)}
    windows_path = write_file(tmp_path / "windows.fa", records)
    arguments = ["embed", "--sequences", windows_path, "--model", evo2_directory, "--per-genome", "--out", output_path]
    with subprocess.Popen([sys.executable, "-m", "cladeweave", *arguments]) as process:
        while process.poll() is None and count_cached_vectors(tmp_path) < 3:
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
    cached_count = count_cached_vectors(tmp_path)
    assert 3 <= cached_count < genome_count
    [resume_directory] = tmp_path.glob(".*resume*")
    backup_directory = shutil.copytree(resume_directory, tmp_path / "backup")

    embedded_batches = []
    original_embed = Evo2Encoder.embed

    def record_and_embed(encoder, windows):
        embedded_batches.append(windows)
        return original_embed(encoder, windows)

    monkeypatch.setattr(Evo2Encoder, "embed", record_and_embed)
    assert f"Resuming: {cached_count} vectors" in run_command(*arguments).stderr
    assert len(embedded_batches) == genome_count - cached_count
    assert not resume_directory.exists()

    resumed_bytes = output_path.read_bytes()
    run_command(*arguments)
    assert output_path.read_bytes() == resumed_bytes

    backup_directory.rename(resume_directory)
    assert "Resuming" not in run_command(*arguments, "--layer", 2).stderr

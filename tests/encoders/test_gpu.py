"""Tests that need a CUDA GPU: `tests/run -m gpu`. The oracle is the CPU path, which others compare with upstream."""

import json

import pytest
import torch

from cladeweave.alphabet import encode_sequence
from cladeweave.encoders.bert.config import BertConfig
from cladeweave.encoders.bert.model import Bert
from cladeweave.encoders.bert.network import BertNetwork
from cladeweave.encoders.bert.tokenization import KmerTokenizer
from cladeweave.encoders.evo2.encoder import Evo2Encoder
from cladeweave.encoders.evo2.parity import compute_relative_errors
from cladeweave.encoders.evo2.source import find_evo2_source
from cladeweave.encoders.hardware import select_hardware
from cladeweave.encoders.protocol import EncoderSettings
from evo2_support import create_small_evo2_config, save_evo2_model
from support import generate_dna, read_table, run_command

pytestmark = pytest.mark.gpu
TOLERANCES = {"float32": 1e-5, "bfloat16": 3e-2}


@pytest.fixture(scope="module")
def wide_evo2_directory(tmp_path_factory):
    """A model with the released head size of 128, which determines the attention kernel."""
    return save_evo2_model(tmp_path_factory.mktemp("evo2"), create_small_evo2_config(hidden_size=512))


def create_evo2_encoder(directory, device, dtype):
    settings = EncoderSettings(str(directory), layers=(2, 24), pool_last=600)
    return Evo2Encoder(find_evo2_source(settings.model), settings, select_hardware(device, dtype, 2))


def create_random_bert(config, device, dtype):
    hardware = select_hardware(device, dtype, 2)
    weights = {key: tensor.to(hardware.device) for key, tensor in config.create_random_weights(seed=0).items()}
    network = BertNetwork(config, weights)
    return Bert(name="random", network=network, tokenizer=KmerTokenizer(3, stride=3), hardware=hardware)


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_check_against_upstream_passes(wide_evo2_directory, dtype):
    report = json.loads(run_command("check", "--model", wide_evo2_directory, "--dtype", dtype).stdout)
    assert report["device"] == "cuda"
    assert report["agrees"] is True


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_evo2_matches_cpu_on_mixed_lengths(wide_evo2_directory, dtype, rng):
    windows = [encode_sequence(generate_dna(length, rng)) for length in (1000, 1000, 951, 513, 128, 129, 9, 1)]
    actual = create_evo2_encoder(wide_evo2_directory, "cuda", dtype).embed(windows)
    expected = create_evo2_encoder(wide_evo2_directory, "cpu", "float32").embed(windows)
    assert compute_relative_errors(actual, expected).max() < TOLERANCES[dtype]


def test_out_of_memory_recovery_gives_same_embeddings(wide_evo2_directory, rng):
    encoder = create_evo2_encoder(wide_evo2_directory, "cuda", "float32")
    windows = [encode_sequence(generate_dna(4000, rng)) for _ in range(16)]
    expected = encoder.embed(windows)
    initial_token_limit = encoder._batcher.max_token_count

    torch.cuda.empty_cache()
    _, total_bytes = torch.cuda.mem_get_info()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 4e8) / total_bytes)
    try:
        actual = encoder.embed(windows)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)

    assert encoder._batcher.max_token_count < initial_token_limit
    assert compute_relative_errors(actual, expected).max() < TOLERANCES["float32"]


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("position_count", [512, None])
def test_bert_matches_cpu(dtype, position_count, rng):
    config = BertConfig(
        layer_count=3,
        hidden_size=768,
        head_count=12,
        intermediate_size=3072,
        vocabulary_size=69,
        position_count=position_count,
    )
    sequences = [encode_sequence(generate_dna(length, rng)) for length in (2000, 901, 870, 860, 30)]
    actual = create_random_bert(config, "cuda", dtype).encode(sequences)
    expected = create_random_bert(config, "cpu", "float32").encode(sequences)
    assert compute_relative_errors(actual.features, expected.features).max() < TOLERANCES[dtype]
    for actual_attention, expected_attention in zip(actual.attention, expected.attention, strict=True):
        assert compute_relative_errors(actual_attention, expected_attention) < TOLERANCES[dtype]


def test_gpu_trained_model_gives_same_calls_on_cpu(data_directory, trained_reference_directory, tmp_path):
    def classify_queries(device):
        inputs = ["--reference", trained_reference_directory, "--queries", data_directory / "queries.fasta"]
        run_command("classify", *inputs, "--device", device, "--out", tmp_path / device)
        return [row["taxon"] for row in read_table(tmp_path / device)]

    gpu_taxa = classify_queries("cuda")
    assert len(set(gpu_taxa)) > 5
    assert gpu_taxa == classify_queries("cpu")

"""The native Evo 2 backend, with the upstream package as the oracle."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from cladeweave.alphabet import encode_sequence
from cladeweave.encoders.evo2 import mixers, network
from cladeweave.encoders.evo2.config import Evo2Config
from cladeweave.encoders.evo2.encoder import Evo2Encoder, tokenize_sequence
from cladeweave.encoders.evo2.network import NativeNetwork
from cladeweave.encoders.evo2.parity import compute_relative_errors
from cladeweave.encoders.evo2.releases import RELEASED_MODEL_NAMES, build_released_config
from cladeweave.encoders.evo2.source import find_evo2_source
from cladeweave.encoders.evo2.upstream import UpstreamNetwork
from cladeweave.encoders.hardware import select_hardware
from cladeweave.encoders.protocol import EncoderSettings
from evo2_support import create_small_evo2_config, read_upstream_config, save_evo2_model
from support import generate_dna, run_command

TOLERANCE = 1e-5
LAYER_INDEX = 24
CPU = select_hardware("cpu", "float32", 2)
WINDOW = encode_sequence(generate_dna(4000, np.random.default_rng(0)))
TOKEN_IDS = torch.from_numpy(tokenize_sequence(WINDOW))[None]

# Plausible misinterpretations of the checkpoint: the suffix of the affected keys, and the change to their tensors.
WEIGHT_MUTATIONS = {
    "medium filter reversed": ("blocks.5.filter.h", lambda taps: taps.flip(-1)),
    "short filter reversed": ("blocks.4.filter.h", lambda taps: taps.flip(-1)),
    "Wqkv rows not grouped by head": (
        "Wqkv.weight",
        lambda rows: rows.view(3, 4, -1, 64).transpose(0, 1).reshape(rows.shape),
    ),
    "frequencies recomputed": ("inv_freq", lambda stored: 1e4 ** -(torch.arange(len(stored)) / len(stored))),
    "channels not interleaved": ("projections.weight", lambda rows: rows.view(3, 64, 64).transpose(0, 1).flatten(0, 1)),
    "skip connection omitted": ("filter.D", torch.zeros_like),
}


@pytest.fixture(autouse=True)
def disable_gradients():
    with torch.inference_mode():
        yield


@pytest.fixture(scope="module")
def source(evo2_directory):
    return find_evo2_source(str(evo2_directory))


@pytest.fixture(scope="module")
def upstream_network(source):
    return UpstreamNetwork(source.fetch_checkpoint(), source.config, CPU)


@pytest.fixture(scope="module")
def expected_states(upstream_network):
    return upstream_network.compute_states(TOKEN_IDS, LAYER_INDEX).numpy()


def compute_max_position_error(weights, config, expected_states, layer_index=LAYER_INDEX):
    """Return the native backend's maximum error over the positions that `expected_states` has."""
    native_network = NativeNetwork(weights, config, layer_index + 1, CPU)
    actual_states = native_network.compute_states(TOKEN_IDS[:, : expected_states.shape[1]], layer_index)
    return compute_relative_errors(actual_states.numpy(), expected_states).max()


def compute_pooled_error(source, hardware, expected_states):
    """Return the native backend's error in the mean over the second half of the positions of `expected_states`."""
    length = expected_states.shape[1]
    pooled_length = length // 2
    pooling_weights = torch.full((1, pooled_length), 1 / pooled_length)
    native_network = NativeNetwork(source.load_weights(), source.config, LAYER_INDEX + 1, hardware)
    actual = native_network.compute_pooled_states(TOKEN_IDS[:, :length], pooling_weights, [LAYER_INDEX])
    return compute_relative_errors(actual[0, 0].numpy(), expected_states[0, -pooled_length:].mean(0))


def test_every_position_matches_upstream(source, expected_states):
    assert compute_max_position_error(source.load_weights(), source.config, expected_states) < TOLERANCE


def test_tensor_shapes_match_upstream(source, upstream_network):
    upstream_weights = upstream_network._evo2.model.state_dict()
    expected = {key: tuple(tensor.shape) for key, tensor in upstream_weights.items() if "unembed" not in key}
    assert source.config.compute_tensor_shapes() == expected


@pytest.mark.parametrize("mutation_name", WEIGHT_MUTATIONS)
def test_tolerance_detects_misinterpreted_tensor(source, expected_states, mutation_name):
    key_suffix, mutate_tensor = WEIGHT_MUTATIONS[mutation_name]
    weights = source.load_weights()
    for key in weights:
        if key.endswith(key_suffix):
            weights[key] = mutate_tensor(weights[key])
    assert compute_max_position_error(weights, source.config, expected_states) > 2 * TOLERANCE


def test_tolerance_detects_missing_position_interpolation(source, expected_states):
    config = replace(source.config, position_divisor=1)
    assert compute_max_position_error(source.load_weights(), config, expected_states) > 0.01


def test_tolerance_detects_gelu_in_every_block(source, expected_states, monkeypatch):
    apply_gate = network._apply_gate
    monkeypatch.setattr(network, "_apply_gate", lambda gates_and_values, _has_gelu: apply_gate(gates_and_values, True))
    assert compute_max_position_error(source.load_weights(), source.config, expected_states) > 0.01


def test_tolerance_detects_change_in_any_tensor(source, expected_states):
    weights = source.load_weights()
    # These four blocks include every block type.
    prefixes = ("embedding", "blocks.21.", "blocks.22.", "blocks.23.", "blocks.24.")
    tested_keys = [key for key in weights if key.startswith(prefixes)]
    assert len(tested_keys) == 43
    for key in tested_keys:
        changed_weights = weights | {key: weights[key] * 1.1}
        assert compute_max_position_error(changed_weights, source.config, expected_states[:, :400]) >= TOLERANCE, key


def test_epsilon_is_outside_square_root(tmp_path, monkeypatch):
    def shrink_embedding(checkpoint):
        checkpoint["embedding_layer.weight"].mul_(0.003)

    def normalise_with_standard_formula(states, epsilon):
        return torch.rms_norm(states, states.shape[-1:], eps=epsilon)

    source = find_evo2_source(str(save_evo2_model(tmp_path, create_small_evo2_config(), shrink_embedding)))
    upstream_network = UpstreamNetwork(source.fetch_checkpoint(), source.config, CPU)
    expected_states = upstream_network.compute_states(TOKEN_IDS[:, :300], 0).numpy()
    assert compute_max_position_error(source.load_weights(), source.config, expected_states, layer_index=0) < TOLERANCE
    monkeypatch.setattr(network, "_normalise_rms", normalise_with_standard_formula)
    assert compute_max_position_error(source.load_weights(), source.config, expected_states, layer_index=0) > 0.01


@pytest.mark.parametrize(
    ("layers", "pool_last"), [((0, 5, 24), 200), ((21,), 200), ((22,), 0), ((23,), 1), ((3, 31), 0)]
)
def test_padded_batches_match_unbatched_upstream(source, upstream_network, rng, layers, pool_last):
    windows = [encode_sequence(generate_dna(length - 1, rng) + "N") for length in (500, 470, 513, 128, 129, 9, 4)]
    settings = EncoderSettings(source.name, layers=layers, pool_last=pool_last)
    embeddings = Evo2Encoder(source, settings, CPU).embed(windows)
    for window, actual in zip(windows, embeddings, strict=True):
        token_ids = torch.from_numpy(tokenize_sequence(window))[None]
        layer_outputs = upstream_network._compute_layer_outputs(token_ids, layers)
        expected = np.array([states[0, -pool_last:].mean(0).numpy() for states in layer_outputs])
        assert compute_relative_errors(actual, expected).max() < TOLERANCE


def test_tolerance_detects_misaligned_causal_mask(source, expected_states, monkeypatch):
    def create_upper_left_mask(query_count, key_count):
        return torch.ones(query_count, key_count, dtype=bool).tril()

    assert compute_pooled_error(source, CPU, expected_states) < TOLERANCE
    monkeypatch.setattr(mixers, "causal_lower_right", create_upper_left_mask)
    assert compute_pooled_error(source, CPU, expected_states) > 10 * TOLERANCE


@pytest.mark.parametrize("compute_dtype", [torch.bfloat16, torch.float32])
def test_bfloat16_approximates_float32(source, expected_states, compute_dtype):
    hardware = replace(CPU, weight_dtype=torch.bfloat16, compute_dtype=compute_dtype)
    assert 1e-5 < compute_pooled_error(source, hardware, expected_states[:, :600]) < 1e-2


@pytest.mark.usefixtures("upstream_network")  # imports evo2 with the stubs that it needs on a CPU
@pytest.mark.parametrize("model_name", RELEASED_MODEL_NAMES)
def test_released_config_matches_upstream(model_name):
    from evo2.utils import CONFIG_MAP

    expected_entries = read_upstream_config(CONFIG_MAP[model_name])
    actual_entries = build_released_config(model_name)
    differences = {key: value for key, value in actual_entries.items() if expected_entries.get(key) != value}
    assert differences == {"model_name": model_name}

    expected = Evo2Config.from_upstream(expected_entries)
    actual = Evo2Config.from_upstream(actual_entries)
    assert actual == expected
    assert actual.requires_fp8 == expected.requires_fp8 == ("7b" not in model_name)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_check_accepts_config_that_download_writes(tmp_path, dtype, monkeypatch):
    all_entries = create_small_evo2_config()
    downloaded_entries = {key: all_entries[key] for key in build_released_config("evo2_7b")}
    model_directory = save_evo2_model(tmp_path / "model", downloaded_entries)
    monkeypatch.chdir(tmp_path)

    report = json.loads(run_command("check", "--model", model_directory, "--window", 300, "--dtype", dtype).stdout)

    assert report["pooled_error"] > 0
    assert list(report) == [
        "agrees",
        "layer",
        "precision",
        "device",
        "position_error",
        "pooled_error",
        "tolerances",
        "native_seconds",
        "stock_seconds",
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["model"]

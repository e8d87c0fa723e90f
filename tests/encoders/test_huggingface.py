"""The encoder for other `transformers` models, with the unbatched model as the oracle."""

import json

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from safetensors.torch import load_file, save_file

from cladeweave.io.matrices import read_embeddings
from support import assert_input_error, generate_dna, run_command, write_file


def save_transformers_model(directory, model_type, alphabet="ACGT"):
    """Write a small model with one token per character, and return the model and its vocabulary."""
    vocabulary = {token: token_id for token_id, token in enumerate(["[PAD]", "[UNK]", "[CLS]", *alphabet])}
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], unk_token="[UNK]"))
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        "[CLS] $A", special_tokens=[("[CLS]", vocabulary["[CLS]"])]
    )
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, unk_token="[UNK]", pad_token="[PAD]")
    tokenizer.save_pretrained(directory)
    config = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=8,
        max_position_embeddings=256,
        pad_token_id=vocabulary["[PAD]"],
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=3,
        num_attention_heads=4,
    )
    model = transformers.AutoModel.from_config(config).eval()
    model.save_pretrained(directory)
    return model, vocabulary


@pytest.fixture
def records(rng):
    return {"a": generate_dna(200, rng), "b": generate_dna(190, rng), "c": generate_dna(30, rng)}


@pytest.fixture
def transformers_directory(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "embeddings"


@pytest.fixture
def embed_arguments(tmp_path, records, transformers_directory, output_path):
    sequence_path = write_file(tmp_path / "sequences.fa", records)
    return ["embed", "--sequences", sequence_path, "--model", transformers_directory, "--out", output_path]


@pytest.mark.parametrize("model_type", ["esm", "llama"])
def test_padded_batches_match_unbatched_model(
    transformers_directory, embed_arguments, output_path, records, model_type
):
    model, vocabulary = save_transformers_model(transformers_directory, model_type)
    run_command(*embed_arguments, "--layer", 1, "--layer", 2, "--pool-last", 50)
    for sequence, actual in zip(records.values(), read_embeddings([output_path], 1).values, strict=True):
        token_ids = torch.tensor([[vocabulary[token] for token in ["[CLS]", *sequence]]])
        base_states = model(token_ids, output_hidden_states=True).hidden_states[2][0, 1:]
        np.testing.assert_allclose(actual, base_states[-50:].mean(0).detach(), atol=1e-5)

    trained_embeddings = read_embeddings([output_path], 2)
    run_command(*embed_arguments, "--random-weights", "--pool-last", 50)
    assert not np.allclose(read_embeddings([output_path]).values, trained_embeddings.values, atol=1e-3)


def test_remote_code_runs_only_when_trusted(tmp_path, transformers_directory, embed_arguments, monkeypatch):
    monkeypatch.setattr(transformers.dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path / "modules"))
    save_transformers_model(transformers_directory, "llama")
    sentinel_path = tmp_path / "code_was_run"
    remote_code = (
        f"import transformers\nopen({str(sentinel_path)!r}, 'w')\nclass Custom(transformers.LlamaModel): pass\n"
    )
    write_file(transformers_directory / "custom.py", remote_code)
    config_path = transformers_directory / "config.json"
    config_entries = json.loads(config_path.read_text())
    config_entries["auto_map"] = {"AutoModel": "custom.Custom"}
    write_file(config_path, json.dumps(config_entries))

    assert "--trust-remote-code" in assert_input_error(*embed_arguments)
    assert not sentinel_path.exists()
    run_command(*embed_arguments, "--trust-remote-code")
    assert sentinel_path.exists()


def test_tokenizer_without_dna_is_rejected(transformers_directory, embed_arguments):
    save_transformers_model(transformers_directory, "llama", alphabet="wxyz")
    assert "does not accept DNA" in assert_input_error(*embed_arguments)


def test_window_beyond_context_length_is_rejected(transformers_directory, embed_arguments, tmp_path, rng):
    save_transformers_model(transformers_directory, "llama")
    long_sequence_path = write_file(tmp_path / "long.fa", {"long": generate_dna(900, rng)})
    assert "use --window 230" in assert_input_error(*embed_arguments, "--sequences", long_sequence_path)


def test_missing_weights_are_rejected(transformers_directory, embed_arguments):
    save_transformers_model(transformers_directory, "llama")
    checkpoint_path = transformers_directory / "model.safetensors"
    weights = {key: tensor.clone() for key, tensor in load_file(checkpoint_path).items() if "layers.1" not in key}
    save_file(weights, checkpoint_path)
    assert "would be random" in assert_input_error(*embed_arguments)

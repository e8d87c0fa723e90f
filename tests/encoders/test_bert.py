"""The DNABERT family. The oracles are transformers for DNABERT, and multimolecule for DNABERT-2 and DNABERT-S."""

import json
from itertools import product

import numpy as np
import pytest
import torch
import transformers

from cladeweave.alphabet import encode_sequence
from cladeweave.encoders.bert.config import BertConfig
from cladeweave.encoders.bert.files import load_bert
from cladeweave.encoders.bert.tokenization import KmerTokenizer, train_bpe_tokenizer
from cladeweave.encoders.hardware import select_hardware
from cladeweave.io.matrices import read_embeddings
from support import assert_input_error, generate_dna, run_command, write_file

CPU = select_hardware("cpu", "float32", 2)
DIMENSIONS = {"hidden_size": 48, "num_attention_heads": 12, "intermediate_size": 80, "num_hidden_layers": 3}
KMER_VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *map("".join, product("ATCG", repeat=3))]


def add_noise(weights):
    """Return perturbed weights, so that no bias is 0 and no scale is 1."""
    generator = torch.Generator().manual_seed(0)
    return {key: tensor + 0.15 * torch.randn(tensor.shape, generator=generator) for key, tensor in weights.items()}


@pytest.fixture
def dnabert_oracle(tmp_path):
    """A 3-mer model, which is saved in `tmp_path` with the legacy names gamma and beta and a language model head."""
    config = transformers.BertConfig(
        vocab_size=len(KMER_VOCABULARY), max_position_embeddings=102, attn_implementation="eager", **DIMENSIONS
    )
    model = transformers.BertModel(config).eval()
    model.load_state_dict(add_noise(model.state_dict()))
    checkpoint = {"cls.predictions.bias": torch.ones(len(KMER_VOCABULARY))}
    for key, tensor in model.state_dict().items():
        legacy_key = key.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")
        checkpoint[f"bert.{legacy_key}"] = tensor
    config.save_pretrained(tmp_path)
    torch.save(checkpoint, tmp_path / "pytorch_model.bin")
    write_file(tmp_path / "vocab.txt", "\n".join(KMER_VOCABULARY))
    return model


def save_dnabert2(directory, key_prefix, rng):
    """Write a model whose config declares a standard BERT, as the official one does, and return its weights."""
    tokenizer = train_bpe_tokenizer([encode_sequence(generate_dna(20_000, rng))], 64, rng)
    tokenizer.backend.save(str(directory / "tokenizer.json"))
    config = BertConfig(
        layer_count=3, hidden_size=48, head_count=12, intermediate_size=80, vocabulary_size=64, position_count=None
    )
    weights = add_noise(config.create_random_weights(seed=0))
    weights["pooler.dense.weight"] = torch.eye(48)
    weights["pooler.dense.bias"] = torch.zeros(48)
    torch.save({key_prefix + key: tensor for key, tensor in weights.items()}, directory / "pytorch_model.bin")
    config_entries = {
        **DIMENSIONS,
        "model_type": "bert",
        "position_embedding_type": "absolute",
        "max_position_embeddings": 512,
        "pad_token_id": 0,
        "vocab_size": 64,
        "auto_map": {"AutoModel": "bert_layers.BertModel"},
    }
    write_file(directory / "config.json", json.dumps(config_entries))
    return weights


def assert_matches_oracle(bert, oracle, rng):
    chunks = [bert.tokenize_chunks(encode_sequence(generate_dna(length, rng)))[0] for length in (240, 170, 31)]
    token_ids, attention_mask = bert.build_inputs(chunks)
    with torch.no_grad():
        expected = oracle(input_ids=token_ids, attention_mask=attention_mask.long(), output_attentions=True)
        *_, final_states = bert.network.iterate_hidden_states(token_ids, attention_mask)
        cls_states, cls_attention = bert.network.compute_cls_output(token_ids, attention_mask)
    assert not attention_mask.all()
    np.testing.assert_allclose(final_states[attention_mask], expected.last_hidden_state[attention_mask], atol=2e-5)
    np.testing.assert_allclose(cls_states, expected.last_hidden_state[:, 0], atol=2e-5)
    np.testing.assert_allclose(cls_attention, expected.attentions[-1][:, :, 0].mean(1), atol=2e-6)


def test_dnabert_matches_transformers(dnabert_oracle, tmp_path, rng):
    assert_matches_oracle(load_bert(str(tmp_path), CPU), dnabert_oracle, rng)


@pytest.mark.parametrize("key_prefix", ["bert.", ""], ids=["DNABERT-2", "DNABERT-S"])
def test_dnabert2_matches_multimolecule(tmp_path, rng, key_prefix):
    from multimolecule.models.dnaberts import DnaBertSConfig, DnaBertSModel
    from multimolecule.models.dnaberts.convert_checkpoint import _convert_checkpoint

    weights = save_dnabert2(tmp_path, key_prefix, rng)
    oracle = DnaBertSModel(DnaBertSConfig(vocab_size=64, attn_implementation="eager", **DIMENSIONS)).eval()
    oracle.load_state_dict(_convert_checkpoint(oracle.config, weights))
    assert_matches_oracle(load_bert(str(tmp_path), CPU), oracle, rng)


def test_consecutive_kmers_have_dnabert_ids_and_base_intervals():
    tokens = KmerTokenizer(3, stride=3).tokenize(encode_sequence("ATCGNAGGGTT"))
    assert [KMER_VOCABULARY[token_id] for token_id in tokens.token_ids] == ["ATC", "[UNK]", "GGG", "[UNK]"]
    assert tokens.average_by_base(np.arange(4.0), 11).tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3]


def test_overlapping_kmers_have_dnabert_ids_and_base_intervals():
    tokens = KmerTokenizer(3, stride=1).tokenize(encode_sequence("ATCGA"))
    assert [KMER_VOCABULARY[token_id] for token_id in tokens.token_ids] == ["ATC", "TCG", "CGA"]
    assert tokens.average_by_base(np.array([1.0, 2, 6]), 5).tolist() == [1, 1.5, 3, 4, 6]


@pytest.mark.usefixtures("dnabert_oracle")
def test_long_sequence_combines_its_chunks_independently_of_batch(tmp_path, rng):
    bert = load_bert(str(tmp_path), CPU)
    first_half = encode_sequence(generate_dna(300, rng))
    second_half = encode_sequence(generate_dna(300, rng))
    unrelated_sequence = encode_sequence(generate_dna(280, rng))
    first_output = bert.encode([first_half])
    second_output = bert.encode([second_half])

    actual = bert.encode([unrelated_sequence, np.concatenate([first_half, second_half]), first_half])

    expected_features = (first_output.features[0] + second_output.features[0]) / 2
    expected_attention = np.concatenate([first_output.attention[0], second_output.attention[0]])
    np.testing.assert_allclose(actual.features[1], expected_features, atol=1e-5)
    np.testing.assert_allclose(actual.attention[1], expected_attention, atol=1e-4)
    np.testing.assert_allclose(actual.features[2], first_output.features[0], atol=1e-5)


def test_base_attention_matches_transformers(dnabert_oracle, tmp_path, rng):
    bert = load_bert(str(tmp_path), CPU)
    sequence = encode_sequence(generate_dna(300, rng))
    token_ids, _ = bert.build_inputs(bert.tokenize_chunks(sequence))
    with torch.no_grad():
        last_attention = dnabert_oracle(token_ids, output_attentions=True).attentions[-1]
    token_attention = last_attention[0, :, 0, 1:-1].sum(0)
    expected = (token_attention / token_attention.mean()).repeat_interleave(3)
    np.testing.assert_allclose(bert.encode([sequence]).attention[0], expected, atol=1e-4)


def test_embed_pools_overlapping_kmers(dnabert_oracle, tmp_path, rng):
    sequence = generate_dna(90, rng)
    sequence_path = write_file(tmp_path / "sequences.fa", {"a": sequence, "b": generate_dna(85, rng)})
    output_path = tmp_path / "embeddings"
    options = ["--model", tmp_path, "--layer", 1, "--pool-last", 40]
    run_command("embed", "--sequences", sequence_path, *options, "--out", output_path)

    tokens = ["[CLS]", *(sequence[start : start + 3] for start in range(88)), "[SEP]"]
    token_ids = torch.tensor([[KMER_VOCABULARY.index(token) for token in tokens]])
    layer_output = dnabert_oracle(token_ids, output_hidden_states=True).hidden_states[2]
    expected = layer_output[0, -41:-1].mean(0).detach()
    np.testing.assert_allclose(read_embeddings([output_path]).values[0], expected, atol=1e-5)


def test_incomplete_model_is_rejected(tmp_path, rng):
    weights = save_dnabert2(tmp_path, "", rng)
    sequence_path = write_file(tmp_path / "sequences.fa", {"a": "ACGT" * 9})
    output_path = tmp_path / "embeddings"
    arguments = ["embed", "--sequences", sequence_path, "--model", tmp_path, "--out", output_path]
    run_command(*arguments)
    output_path.unlink()

    (tmp_path / "tokenizer.json").unlink()
    assert "tokenizer.json" in assert_input_error(*arguments)

    del weights["encoder.layer.2.mlp.wo.bias"]
    torch.save(weights, tmp_path / "pytorch_model.bin")
    assert "lacks 'encoder.layer.2.mlp.wo.bias'" in assert_input_error(*arguments)


def test_pretrain_metrics_have_stable_keys(tmp_path, rng):
    sequence_path = write_file(tmp_path / "sequences.fa", {name: generate_dna(300, rng) for name in "abc"})
    run_command("pretrain", "--sequences", sequence_path, "--steps", 2, "--width", 32, "--out", tmp_path / "model")
    metrics = json.loads((tmp_path / "model/metrics.json").read_text())
    assert set(metrics) == {"steps", "parameters", "bases_per_token", "loss", "loss_by_frequency", "accuracy"}

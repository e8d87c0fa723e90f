"""Reading and writing a BERT's directory, in the layout of the official checkpoints."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.torch
import tokenizers
from torch import Tensor

from cladeweave.encoders.bert.config import BertConfig
from cladeweave.encoders.bert.model import Bert
from cladeweave.encoders.bert.network import BertNetwork
from cladeweave.encoders.bert.tokenization import DNABERT_SPECIAL_TOKENS, BpeTokenizer, KmerTokenizer, Tokenizer
from cladeweave.encoders.checkpoints import read_checkpoint, validate_weights
from cladeweave.encoders.hardware import Hardware
from cladeweave.encoders.hub import resolve_model_directory
from cladeweave.errors import InputError, format_parameter

FORMAT_VERSION = 1

_CHECKPOINT_NAMES = ("model.safetensors", "pytorch_model.bin")
_KMER_LENGTH_BY_VOCABULARY_SIZE = {4**k + len(DNABERT_SPECIAL_TOKENS): k for k in (3, 4, 5, 6)}
_UNUSED_KEY = re.compile(r"cls\.|pooler\.|classifier|embeddings\.(position|token_type)_ids|encoder\.alibi")


def is_dnabert(model: str) -> bool:
    """Return whether a model directory or hub name has one of the architectures that `load_bert` implements.

    Other models with remote code declare the model type "bert" too, so the name of that code is also checked.

    Raises:
        InputError: The model's `config.json` is missing, is corrupt or has a newer format.
    """
    entries = _read_config_entries(model)
    is_standard_bert = (
        entries.get("model_type", "bert") == "bert"
        and entries.get("hidden_act", "gelu") == "gelu"
        and entries.get("position_embedding_type", "absolute") == "absolute"
    )
    if "auto_map" not in entries:
        return is_standard_bert
    remote_classes = str(entries["auto_map"])
    return is_standard_bert and ("dnabert" in remote_classes or "bert_layers" in remote_classes)


def load_bert(
    model: str,
    hardware: Hardware,
    *,
    last_layer: int | None = None,
    overlapping_kmers: bool = False,
    random_weights: bool = False,
) -> Bert:
    """Load a model of the DNABERT family, downloading it if necessary.

    Args:
        model: A model directory or a hub name.
        hardware: The device for the weights, and the precision.
        last_layer: The zero-based index of the last layer to keep, or None to keep all.
        overlapping_kmers: For a k-mer vocabulary, whether k-mers overlap as in DNABERT's pretraining. Otherwise they
            are consecutive, as in PhyloTune.
        random_weights: Whether to replace the weights by untrained ones.

    Raises:
        InputError: The model is of another family, its files are missing or inconsistent, or it has no `last_layer`.
    """
    if model == "kmer" or not is_dnabert(model):
        raise InputError(
            f"{model}: not of the DNABERT family; give a model that is, or a directory that `cladeweave pretrain` wrote"
        )
    config_entries = _read_config_entries(model)
    directory = resolve_model_directory(model, with_weights=True)
    checkpoint_path = _find_checkpoint(directory)
    weights = _normalise_keys(read_checkpoint(checkpoint_path))
    # The config of DNABERT-2 declares a standard BERT, so only the tensor names identify its architecture.
    has_alibi = any("Wqkv" in key for key in weights)
    config = _parse_config(config_entries, directory / "config.json", has_alibi=has_alibi)
    validate_weights(weights, config.compute_tensor_shapes(), checkpoint_path)

    if random_weights:
        weights = config.create_random_weights(seed=0)
    if last_layer is not None:
        if last_layer >= config.layer_count:
            raise InputError(
                f"{model}: has no layer {last_layer}; "
                f"choose {format_parameter('layer')} from 0 to {config.layer_count - 1}"
            )
        config = replace(config, layer_count=last_layer + 1)
    device_weights = {key: weights[key].float().to(hardware.device) for key in config.compute_tensor_shapes()}
    return Bert(
        name=Path(model).resolve().name,
        network=BertNetwork(config, device_weights),
        tokenizer=_load_tokenizer(directory, config, overlapping_kmers=overlapping_kmers),
        hardware=hardware,
    )


def save_bert(bert: Bert, directory: Path) -> None:
    """Write `bert` to an existing directory, in the layout that `load_bert` reads."""
    config = bert.network.config
    config_entries = {
        "cladeweave": {"version": FORMAT_VERSION},
        "model_type": "bert",
        "num_hidden_layers": config.layer_count,
        "hidden_size": config.hidden_size,
        "num_attention_heads": config.head_count,
        "intermediate_size": config.intermediate_size,
        "vocab_size": config.vocabulary_size,
        "max_position_embeddings": config.position_count,
        "type_vocab_size": config.token_type_count,
        "layer_norm_eps": config.layer_norm_epsilon,
        "pad_token_id": bert.tokenizer.padding_id,
    }
    if config.has_alibi:
        del config_entries["max_position_embeddings"]
    (directory / "config.json").write_text(json.dumps(config_entries, indent=2) + "\n")
    weights = {key: tensor.detach().cpu().clone() for key, tensor in bert.network.weights.items()}
    (directory / "model.safetensors").write_bytes(safetensors.torch.save(weights, {"format": "pt"}))
    if isinstance(bert.tokenizer, BpeTokenizer):
        bert.tokenizer.backend.save(str(directory / "tokenizer.json"), pretty=False)


def _read_config_entries(model: str) -> dict[str, Any]:
    path = resolve_model_directory(model, with_weights=False) / "config.json"
    try:
        entries = dict(json.loads(path.read_bytes()))
    except OSError, ValueError, TypeError:
        raise InputError(f"{path}: missing or corrupt; give a complete model directory") from None
    version = entries.get("cladeweave", {}).get("version", FORMAT_VERSION)
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: its format version {version} is newer than this program; upgrade cladeweave")
    return entries


def _parse_config(entries: dict[str, Any], path: Path, *, has_alibi: bool) -> BertConfig:
    try:
        return BertConfig(
            layer_count=int(entries["num_hidden_layers"]),
            hidden_size=int(entries["hidden_size"]),
            head_count=int(entries["num_attention_heads"]),
            intermediate_size=int(entries["intermediate_size"]),
            vocabulary_size=int(entries["vocab_size"]),
            position_count=None if has_alibi else int(entries["max_position_embeddings"]),
            token_type_count=int(entries.get("type_vocab_size", BertConfig.token_type_count)),
            layer_norm_epsilon=float(entries.get("layer_norm_eps", BertConfig.layer_norm_epsilon)),
        )
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: an entry is missing or invalid ({error}); download the model again") from None


def _find_checkpoint(directory: Path) -> Path:
    for name in _CHECKPOINT_NAMES:
        if (directory / name).exists():
            return directory / name
    raise InputError(f"{directory}: has no {' or '.join(_CHECKPOINT_NAMES)}; download the model again")


def _normalise_keys(checkpoint: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the encoder's tensors under their current names, without task heads and buffers."""
    weights = {}
    for stored_key, tensor in checkpoint.items():
        key = stored_key.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias")
        if not _UNUSED_KEY.match(key):
            weights[key] = tensor
    return weights


def _load_tokenizer(directory: Path, config: BertConfig, *, overlapping_kmers: bool) -> Tokenizer:
    tokenizer_path = directory / "tokenizer.json"
    vocabulary_path = directory / "vocab.txt"
    k = _KMER_LENGTH_BY_VOCABULARY_SIZE.get(config.vocabulary_size)
    has_only_tokenizer_file = tokenizer_path.exists() and not vocabulary_path.exists()
    if k is None or config.has_alibi or has_only_tokenizer_file:
        return _load_bpe_tokenizer(tokenizer_path, config.vocabulary_size)
    if vocabulary_path.exists():
        _validate_kmer_order(vocabulary_path, k)
    return KmerTokenizer(k, stride=1 if overlapping_kmers else k)


def _validate_kmer_order(vocabulary_path: Path, k: int) -> None:
    kmers = vocabulary_path.read_bytes().split()[len(DNABERT_SPECIAL_TOKENS) :]
    expected_first_kmers = [base.rjust(k, "A").encode() for base in "ATCG"]
    if kmers[: len(expected_first_kmers)] != expected_first_kmers:
        raise InputError(f"{vocabulary_path}: its k-mers are not in DNABERT's order; use the official file")


def _load_bpe_tokenizer(path: Path, max_vocabulary_size: int) -> BpeTokenizer:
    with suppress(Exception):  # the tokenizers library raises the base class
        backend = tokenizers.Tokenizer.from_file(str(path))
        if type(backend.model).__name__ == "BPE" and backend.get_vocab_size() <= max_vocabulary_size:
            return BpeTokenizer(backend)
    raise InputError(f"{path}: missing, corrupt, or not this model's DNA tokenizer; download the model again")

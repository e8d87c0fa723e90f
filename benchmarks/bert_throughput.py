"""Compares the throughput of cladeweave's BERT with that of transformers, at DNABERT's size with random weights."""

import tempfile
import time
from collections.abc import Callable, Sequence
from itertools import batched
from pathlib import Path

import numpy as np
import torch
import transformers

from cladeweave.arrays import EncodedSequence, FloatArray
from cladeweave.encoders.bert.files import load_bert
from cladeweave.encoders.hardware import select_hardware
from cladeweave.io.sequences import read_sequences
from input_files import FERN_DATASET, FERN_MARKERS, get_dataset_directory
from measure import THREADS, print_table

SEQUENCE_COUNT = 64
_UPSTREAM_BATCH_SIZE = 16
_WARM_UP_SEQUENCE_COUNT = 2
_VOCABULARY_SIZE = 69  # 64 3-mers and 5 special tokens
_MAX_BASE_COUNT = 1530  # 510 3-mers, which fill the context together with CLS and SEP

type Encode = Callable[[Sequence[EncodedSequence]], FloatArray]


def run_benchmark(data_directory: Path, seed: int) -> None:
    """Print each implementation's throughput on fern sequences of all seven markers, in random order."""
    hardware = select_hardware("auto", "float32", THREADS)
    sequences = _sample_sequences(get_dataset_directory(data_directory, FERN_DATASET), seed)
    config = transformers.BertConfig(vocab_size=_VOCABULARY_SIZE, attn_implementation="eager")
    upstream_model = transformers.BertModel(config).eval()
    with tempfile.TemporaryDirectory() as model_directory:
        upstream_model.save_pretrained(model_directory)
        bert = load_bert(model_directory, hardware)
    upstream_model.to(hardware.device)

    @torch.inference_mode()
    def encode_upstream(inputs: Sequence[EncodedSequence]) -> FloatArray:
        batch_features = []
        for batch in batched(inputs, _UPSTREAM_BATCH_SIZE, strict=False):
            token_ids, attention_mask = bert.build_inputs([bert.tokenize_chunks(sequence)[0] for sequence in batch])
            output = upstream_model(token_ids, attention_mask.long(), output_attentions=True)
            cls_states = output.last_hidden_state[:, 0]
            # Both implementations compute the attention, although only the states are compared.
            cls_attention = output.attentions[-1][:, :, 0].mean(1)
            batch_features.append(torch.cat([cls_states, cls_attention], 1)[:, : config.hidden_size])
        return torch.cat(batch_features).cpu().numpy()

    implementations: dict[str, Encode] = {
        "cladeweave": lambda inputs: bert.encode(inputs).features,
        "transformers, eager": encode_upstream,
    }
    features = {}
    rows = []
    for label, encode in implementations.items():
        encode(sequences[:_WARM_UP_SEQUENCE_COUNT])
        start_time = time.perf_counter()
        features[label] = encode(sequences)
        sequences_per_second = len(sequences) / (time.perf_counter() - start_time)
        max_difference = np.abs(features[label] - features["cladeweave"]).max()
        rows.append([label, f"{sequences_per_second:.2f}", f"{max_difference:.0e}"])
    print(f"### CLS state and attention, at DNABERT's size, on {hardware.device}\n")
    print_table(["", "Sequences per second", "Largest difference from cladeweave"], rows)


def _sample_sequences(dataset_directory: Path, seed: int) -> list[EncodedSequence]:
    records = []
    for marker in FERN_MARKERS:
        records += read_sequences(dataset_directory / f"{marker}.fasta.gz")
    indices = np.random.default_rng(seed).choice(len(records), SEQUENCE_COUNT, replace=False)
    return [records[index].encode_ungapped()[:_MAX_BASE_COUNT] for index in indices]

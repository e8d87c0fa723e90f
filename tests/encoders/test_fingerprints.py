"""Embeddings files store fingerprints, so these values must never change."""

import pytest
import torch

from cladeweave.encoders.bert.config import BertConfig
from cladeweave.encoders.checkpoints import compute_fingerprint
from cladeweave.encoders.evo2.releases import RELEASED_MODEL_NAMES
from cladeweave.encoders.evo2.source import find_evo2_source

EVO2_FINGERPRINTS = {
    "evo2_1b_base": "809fb52829c0fb44",
    "evo2_7b": "03613cad5d2a2538",
    "evo2_7b_262k": "76f328d2425f1f83",
    "evo2_7b_base": "2cd1b6cf2aac97f3",
    "evo2_20b": "49d1618cd7a81d1f",
    "evo2_40b": "17a2c198f7506135",
    "evo2_40b_base": "d73a1a214d2821b7",
}
# The keys are unsorted, one tensor is longer than its two sampled ends, and one is not float32.
WEIGHTS = {"b": torch.arange(5000.0).reshape(50, 100), "a": torch.arange(3).bfloat16()}


@pytest.mark.parametrize("model_name", RELEASED_MODEL_NAMES)
def test_evo2_fingerprint_is_stable(model_name):
    description = find_evo2_source(model_name).config.format_for_fingerprint()
    assert compute_fingerprint({}, description) == EVO2_FINGERPRINTS[model_name]


@pytest.mark.parametrize(
    ("vocabulary_size", "position_count", "expected"),
    [(4101, 512, "f0fea73e7b55a4a8"), (4096, None, "da3d75406557132b")],
    ids=["DNABERT", "DNABERT-2"],
)
def test_bert_fingerprint_is_stable(vocabulary_size, position_count, expected):
    config = BertConfig(
        layer_count=12,
        hidden_size=768,
        head_count=12,
        intermediate_size=3072,
        vocabulary_size=vocabulary_size,
        position_count=position_count,
    )
    assert compute_fingerprint(WEIGHTS, config.format_for_fingerprint()) == expected


@pytest.mark.parametrize(
    ("description", "expected"), [("None", "0b9ac140a44d6883"), (("genus", 3), "de149d15b97bd453")]
)
def test_description_is_string_or_other_object(description, expected):
    assert compute_fingerprint(WEIGHTS, description) == expected

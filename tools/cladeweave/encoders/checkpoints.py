"""Safe reading, validation and fingerprinting of model weights."""

import hashlib
import io
import zipfile
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from cladeweave.errors import InputError, format_names

type TensorShapes = dict[str, tuple[int, ...]]

_MAX_REPORTED_KEY_COUNT = 3
_SAMPLED_VALUE_COUNT = 2048  # at each end of a tensor
_FINGERPRINT_LENGTH = 16


def read_checkpoint(path: Path) -> dict[str, Tensor]:
    """Return the tensors of a checkpoint by name, without executing any code in the file.

    The file is memory-mapped, so a tensor is read from disk only when it is used.

    Args:
        path: A safetensors file, or a file that `torch.save` wrote in PyTorch 1.6 or later.

    Raises:
        InputError: The file is truncated or corrupt, or it holds arbitrary Python objects.
    """
    is_safetensors = path.suffix == ".safetensors"
    if not is_safetensors and not zipfile.is_zipfile(path):
        raise InputError(
            f"{path}: truncated, or in the format from before PyTorch 1.6, which cannot be read safely; "
            "download it again, or convert it to safetensors"
        )
    try:
        if is_safetensors:
            return load_file(path)
        # Transformer Engine stores its state in BytesIO objects.
        with torch.serialization.safe_globals([io.BytesIO]):
            entries = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
        return {key: value for key, value in entries.items() if isinstance(value, Tensor)}
    except Exception:  # each layer of the format raises its own exception classes
        raise InputError(f"{path}: corrupt, or contains objects other than tensors; download it again") from None


def validate_weights(weights: Mapping[str, Tensor], expected_shapes: TensorShapes, path: Path) -> None:
    """Check that `weights` has exactly the expected tensors.

    Args:
        weights: The tensors by name.
        expected_shapes: The shape of every tensor that the model's config implies.
        path: The checkpoint, for the error message.

    Raises:
        InputError: A tensor is missing, is unknown or has the wrong shape.
    """
    keys_by_problem = {
        "lacks": [key for key in expected_shapes if key not in weights],
        "has the unknown": [key for key in weights if key not in expected_shapes],
        "has the wrong shape for": [
            key for key, shape in expected_shapes.items() if key in weights and weights[key].shape != shape
        ],
    }
    problems = [
        f"{problem} {format_names(keys, _MAX_REPORTED_KEY_COUNT)}" for problem, keys in keys_by_problem.items() if keys
    ]
    if problems:
        raise InputError(f"{path}: {', and '.join(problems)}; use the checkpoint that matches the config")


def compute_fingerprint(weights: Mapping[str, Tensor], description: object) -> str:
    """Return a hash of 16 hexadecimal digits that identifies a model.

    Only the two ends of each tensor are hashed, because reading gigabytes of weights would take longer than a small
    job. Embeddings files store the result as provenance, so the algorithm is part of their format.

    Args:
        weights: The tensors by name.
        description: What else identifies the model. Its `str` is hashed, so for a fingerprint that is stored, pass
            a string with a fixed schema, such as that of `Evo2Config.format_for_fingerprint`.
    """
    digest = hashlib.sha256(str(description).encode())
    for key in sorted(weights):
        values = weights[key].detach().flatten()
        sampled_values = torch.cat([values[:_SAMPLED_VALUE_COUNT], values[-_SAMPLED_VALUE_COUNT:]])
        digest.update(sampled_values.float().cpu().numpy().data)
    return digest.hexdigest()[:_FINGERPRINT_LENGTH]

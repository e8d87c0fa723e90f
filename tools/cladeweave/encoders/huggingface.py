"""An encoder for any DNA model that `transformers` can load and that has no native implementation here."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from cladeweave.alphabet import BASE_INDEX, decode_sequence
from cladeweave.arrays import EncodedSequence, FloatArray, IntArray
from cladeweave.encoders.batching import Batcher, pad_rows
from cladeweave.encoders.checkpoints import compute_fingerprint
from cladeweave.encoders.hardware import Hardware
from cladeweave.encoders.hub import resolve_model_directory
from cladeweave.encoders.protocol import EncoderSettings
from cladeweave.errors import InputError, format_names, format_parameter

_AUTO_CLASS_NAMES = ("AutoModel", "AutoModelForMaskedLM", "AutoModelForCausalLM")
_FINGERPRINT_DESCRIPTION = "None"  # only the weights identify such a model; stored fingerprints hash this string
_MAX_CAUSE_LENGTH = 200
_UNLIMITED_TOKEN_COUNT = 2**31
_DEFAULT_HIDDEN_SIZE = 1024
_BYTES_PER_HIDDEN_VALUE = 512  # an estimate of the working memory, over all layers
_WINDOW_SAFETY_FACTOR = 0.9  # the number of bases per token varies between windows


def load_validated_config(settings: EncoderSettings, hardware: Hardware) -> Any:
    """Return the model's `transformers` config, after the checks that need no weights.

    Raises:
        InputError: The model cannot be loaded, has remote code that is not trusted, lacks a requested layer or does
            not fit in memory.
    """
    directory = resolve_model_directory(settings.model, with_weights=False)
    with _convert_loading_errors(settings.model):
        if not settings.trust_remote_code:
            # Without its own code, such a model may load as the standard architecture and give wrong embeddings.
            config_entries, _ = transformers.PretrainedConfig.get_config_dict(directory)
            if "auto_map" in config_entries:
                raise InputError(
                    f"{settings.model}: includes its own code; review it, "
                    f"then use {format_parameter('trust_remote_code', True)}"
                )
        config = transformers.AutoConfig.from_pretrained(directory, trust_remote_code=settings.trust_remote_code)
        _select_layers(config, settings)
        if not settings.trust_remote_code:
            with torch.device("meta"):
                parameter_count = _create_random_model(config, settings).num_parameters()
            hardware.require_memory(settings.model, parameter_count * hardware.compute_dtype.itemsize)
    return config


class HuggingFaceEncoder:
    """An `Encoder` that averages the hidden states of a `transformers` model.

    Args:
        config: The result of `load_validated_config`.
        settings: The model, its layers and the pooling.
        hardware: The device and the precision.
    """

    def __init__(self, config: Any, settings: EncoderSettings, hardware: Hardware) -> None:
        directory = resolve_model_directory(settings.model, with_weights=not settings.random_weights)
        with _convert_loading_errors(settings.model):
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(
                directory, trust_remote_code=settings.trust_remote_code
            )
            if settings.random_weights:
                model = _create_random_model(config, settings)
            else:
                model = _load_trained_model(directory, config, settings)
        weights = {key: tensor for key, tensor in model.state_dict().items() if "pooler" not in key}
        fingerprint = compute_fingerprint(weights, _FINGERPRINT_DESCRIPTION)

        self._model = model.to(hardware.device, hardware.compute_dtype).eval()
        self._settings = settings
        self._device = hardware.device
        self._layer_indices = _select_layers(config, settings)
        position_count = getattr(config, "max_position_embeddings", _UNLIMITED_TOKEN_COUNT)
        self._max_token_count = min(self._tokenizer.model_max_length, position_count)
        hidden_size = getattr(config, "hidden_size", _DEFAULT_HIDDEN_SIZE)
        self._batcher = Batcher(hardware, _BYTES_PER_HIDDEN_VALUE * hidden_size)
        if "attention_mask" not in self._tokenizer.model_input_names:
            self._batcher.max_token_count = 0  # one window per batch, because the model would attend to padding

        self.layers = [str(layer_index) for layer_index in self._layer_indices]
        model_name = Path(settings.model).resolve().name
        self.provenance = settings.build_provenance(model_name, fingerprint, hardware.precision)

    def embed(self, windows: Sequence[EncodedSequence]) -> FloatArray:
        """Return the float32 embeddings [window, layer, channel].

        Raises:
            InputError: The tokenizer does not accept DNA, or a window exceeds the model's context length.
        """
        token_ids, pooling_weights = zip(*map(self._tokenize_window, windows), strict=True)

        def embed_batch(batch: list[int]) -> Tensor:
            return self._embed_tokens(
                [token_ids[index] for index in batch], [pooling_weights[index] for index in batch]
            )

        return np.array(self._batcher.run_batches(embed_batch, [len(row) for row in token_ids]))

    def _embed_tokens(self, token_ids: Sequence[IntArray], pooling_weights: Sequence[FloatArray]) -> Tensor:
        """Return the embeddings [window, layer, channel] of one batch, whose rows are in descending length."""
        inputs = {"input_ids": pad_rows(token_ids, self._tokenizer.pad_token_id or 0, self._device)}
        has_padding = len(token_ids[0]) > len(token_ids[-1])
        if has_padding:
            inputs["attention_mask"] = pad_rows([np.ones_like(row) for row in token_ids], 0, self._device)
        hidden_states = self._model(**inputs, output_hidden_states=True).hidden_states
        layer_outputs = hidden_states[1:]  # the first entry is the input embedding
        padded_weights = pad_rows(pooling_weights, 0, self._device)[:, None]
        return torch.cat([padded_weights @ layer_outputs[index].float() for index in self._layer_indices], 1)

    def _tokenize_window(self, window: EncodedSequence) -> tuple[IntArray, FloatArray]:
        """Return the token ids, and the weight of each token in the mean.

        `pool_last` counts bases. It is converted to tokens by assuming that all tokens have the same length.
        """
        encoding = self._tokenizer(decode_sequence(window), return_special_tokens_mask=True)
        token_ids = np.array(encoding["input_ids"])
        dna_positions = np.flatnonzero(np.array(encoding["special_tokens_mask"]) == 0)
        dna_token_count = len(dna_positions)

        ambiguous_count = (BASE_INDEX.take(window) < 0).sum()
        unknown_count = (token_ids[dna_positions] == self._tokenizer.unk_token_id).sum()
        if dna_token_count == 0 or unknown_count > ambiguous_count + dna_token_count / 2:
            raise InputError(f"{self._settings.model}: its tokenizer does not accept DNA; give a DNA model")
        if len(token_ids) > self._max_token_count:
            suggested_window = int(_WINDOW_SAFETY_FACTOR * len(window) * self._max_token_count / len(token_ids))
            raise InputError(
                f"{self._settings.model}: accepts at most {self._max_token_count:,} tokens, and a window has "
                f"{len(token_ids):,}; use {format_parameter('window', suggested_window)}"
            )

        pooled_base_count = self._settings.pool_last or len(window)
        pooled_token_count = max(1, round(dna_token_count * pooled_base_count / len(window)))
        pooled_positions = dna_positions[-pooled_token_count:]
        pooling_weights = np.zeros(len(token_ids), np.float32)
        pooling_weights[pooled_positions] = 1 / len(pooled_positions)
        return token_ids, pooling_weights


@contextmanager
def _convert_loading_errors(model: str) -> Iterator[None]:
    """Silence `transformers`, and convert its exceptions to `InputError`."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each architecture raises its own exception classes
        cause = " ".join(str(error).split())[:_MAX_CAUSE_LENGTH]
        raise InputError(f"{model}: transformers cannot load it ({cause}); give a complete model directory") from None


def _select_layers(config: Any, settings: EncoderSettings) -> list[int]:
    layer_count = getattr(config, "num_hidden_layers", None) or config.n_layer
    return settings.select_layers(layer_count, default_layer=layer_count - 1)


def _select_auto_class(config: Any) -> Any:
    remote_classes = getattr(config, "auto_map", None) or {}
    for class_name in _AUTO_CLASS_NAMES:
        if class_name in remote_classes:
            return getattr(transformers, class_name)
    return transformers.AutoModel


def _create_random_model(config: Any, settings: EncoderSettings) -> Any:
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        return _select_auto_class(config).from_config(config, trust_remote_code=settings.trust_remote_code)


def _load_trained_model(directory: Path, config: Any, settings: EncoderSettings) -> Any:
    model, loading_info = _select_auto_class(config).from_pretrained(
        directory, config=config, trust_remote_code=settings.trust_remote_code, output_loading_info=True
    )
    missing_keys = sorted(key for key in loading_info["missing_keys"] if "pooler" not in key)
    if missing_keys:
        raise InputError(
            f"{settings.model}: lacks {format_names(missing_keys, max_count=3)}, which would be random; "
            "use the config that matches the checkpoint"
        )
    return model

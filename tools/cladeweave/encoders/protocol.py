"""The interface that every encoder implements, and the settings that select and configure one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from cladeweave.arrays import EncodedSequence, FloatArray
from cladeweave.errors import InputError, format_parameter

type LayerSelection = tuple[int, ...] | Literal["default", "all", "up to default"]


@dataclass(frozen=True)
class EncoderSettings:
    """A DNA model, and how to compute embeddings with it.

    Attributes:
        model: "kmer", a hub name such as "evo2_7b" or "OWNER/NAME", or a model directory.
        layers: The zero-based indices of the layers whose output is pooled, or a named selection. The default layer is
            24 in Evo 2 7B and the last in models of other families.
        pool_last: The number of bases at the end of each window that are averaged, or 0 for all.
        dtype: "float32", "bfloat16", or None for bfloat16 on a GPU and float32 on a CPU.
        device: "auto", "cpu", "cuda" or "cuda:N".
        backend: For Evo 2, "native" for cladeweave's implementation or "evo2" for the upstream package.
        trust_remote_code: Whether to run the code that is distributed with a Hugging Face model.
        random_weights: Whether to use the model's architecture with untrained weights, as a control.
    """

    model: str
    layers: LayerSelection = "default"
    pool_last: int = 2000
    dtype: str | None = None
    device: str = "auto"
    backend: str = "native"
    trust_remote_code: bool = False
    random_weights: bool = False

    @property
    def pooling(self) -> str:
        """The pooling as the provenance records it, such as "last 2000" or "all"."""
        return f"last {self.pool_last}" if self.pool_last else "all"

    def build_provenance(self, model_name: str, fingerprint: str, precision: str) -> dict[str, str]:
        """Return the `Encoder.provenance` of a neural model. Embeddings files store its keys and values.

        Args:
            model_name: The model's name, without its owner or parent directory.
            fingerprint: The result of `compute_fingerprint`.
            precision: The name of the weights' dtype.
        """
        return {
            "model": model_name,
            "weights": f"random {fingerprint}" if self.random_weights else fingerprint,
            "backend": self.backend,
            "pooling": self.pooling,
            "precision": precision,
        }

    def select_layers(self, layer_count: int, default_layer: int) -> list[int]:
        """Resolve `layers` to distinct indices in ascending order.

        Args:
            layer_count: The number of layers that the model has.
            default_layer: The index that "default" selects.

        Raises:
            InputError: An index is not less than `layer_count`.
        """
        if self.layers == "default":
            return [default_layer]
        if self.layers == "up to default":
            return list(range(default_layer + 1))
        if self.layers == "all":
            return list(range(layer_count))
        last_layer = max(self.layers)
        if last_layer >= layer_count:
            raise InputError(
                f"{self.model}: has no layer {last_layer}; "
                f"choose {format_parameter('layers')} from 0 to {layer_count - 1}"
            )
        return sorted(set(self.layers))


class Encoder(Protocol):
    """A model that embeds windows of DNA as vectors."""

    @property
    def layers(self) -> list[str]:
        """The names of the layers that `embed` returns, in order. A model without layers has the single name "none"."""

    @property
    def provenance(self) -> dict[str, str]:
        """The model, pooling and precision. Embeddings of a layer are comparable only if these are equal."""

    def embed(self, windows: Sequence[EncodedSequence]) -> FloatArray:
        """Return the float32 embeddings [window, layer, channel].

        A window's embedding depends on the other windows of the call only through rounding errors.
        """

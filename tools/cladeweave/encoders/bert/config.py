"""The dimensions of a BERT, and the weight tensors that follow from them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from cladeweave.encoders.checkpoints import TensorShapes

_INITIAL_WEIGHT_STD = 0.02


@dataclass(frozen=True, kw_only=True)
class BertConfig:
    """The architecture of a BERT.

    Attributes:
        layer_count: The number of transformer layers.
        hidden_size: The number of channels in a token's hidden state.
        head_count: The number of attention heads.
        intermediate_size: The number of hidden channels in the MLP.
        vocabulary_size: The number of token ids.
        position_count: The number of learned position embeddings, or None for DNABERT-2 and DNABERT-S, which have
            ALiBi and a gated MLP.
        token_type_count: The number of token type embeddings, of which only the first is used.
        layer_norm_epsilon: The constant that layer normalisation adds to the variance.
    """

    layer_count: int
    hidden_size: int
    head_count: int
    intermediate_size: int
    vocabulary_size: int
    position_count: int | None
    token_type_count: int = 2
    layer_norm_epsilon: float = 1e-12

    @property
    def has_alibi(self) -> bool:
        """Whether this is the architecture of DNABERT-2 and DNABERT-S rather than the original BERT."""
        return not self.position_count

    def format_for_fingerprint(self) -> str:
        """Return the description that `compute_fingerprint` hashes.

        This schema is a stored format, independent of the attribute names. Any change to it makes new embeddings
        incomparable with stored ones.
        """
        return (
            f"BertShape(layers={self.layer_count}, width={self.hidden_size}, heads={self.head_count}, "
            f"hidden={self.intermediate_size}, vocabulary={self.vocabulary_size}, positions={self.position_count}, "
            f"token_types={self.token_type_count}, eps={self.layer_norm_epsilon})"
        )

    def compute_tensor_shapes(self) -> TensorShapes:
        """Return the shape of each weight tensor, by its name in the official checkpoints.

        The order of the keys is the order in which `create_random_weights` draws them.
        """
        shapes: TensorShapes = {}
        row_counts = {
            "word": self.vocabulary_size,
            "token_type": self.token_type_count,
            "position": self.position_count,
        }
        for table_name, row_count in row_counts.items():
            if row_count:
                shapes[f"embeddings.{table_name}_embeddings.weight"] = (row_count, self.hidden_size)
        shapes["embeddings.LayerNorm.weight"] = (self.hidden_size,)
        shapes["embeddings.LayerNorm.bias"] = (self.hidden_size,)

        layer_shapes = self._compute_layer_shapes()
        for layer_index in range(self.layer_count):
            for name, shape in layer_shapes.items():
                shapes[f"encoder.layer.{layer_index}.{name}"] = shape
        return shapes

    def create_random_weights(self, seed: int) -> dict[str, Tensor]:
        """Return BERT's initial weights: normal matrices, unit normalisation scales and zero biases."""
        generator = torch.Generator().manual_seed(seed)
        weights = {}
        for key, shape in self.compute_tensor_shapes().items():
            if len(shape) > 1:
                weights[key] = _INITIAL_WEIGHT_STD * torch.randn(shape, generator=generator)
            elif key.endswith("weight"):
                weights[key] = torch.ones(shape)
            else:
                weights[key] = torch.zeros(shape)
        return weights

    def _compute_layer_shapes(self) -> TensorShapes:
        hidden_size = self.hidden_size
        intermediate_size = self.intermediate_size
        shapes: TensorShapes = {}
        module_shapes: TensorShapes
        if self.has_alibi:
            shapes["mlp.gated_layers.weight"] = (2 * intermediate_size, hidden_size)  # the only module without a bias
            module_shapes = {
                "attention.output.dense": (hidden_size, hidden_size),
                "attention.self.Wqkv": (3 * hidden_size, hidden_size),
                "mlp.wo": (hidden_size, intermediate_size),
                "attention.output.LayerNorm": (hidden_size,),
                "mlp.layernorm": (hidden_size,),
            }
        else:
            module_shapes = {
                "attention.output.dense": (hidden_size, hidden_size),
                "attention.self.query": (hidden_size, hidden_size),
                "attention.self.key": (hidden_size, hidden_size),
                "attention.self.value": (hidden_size, hidden_size),
                "intermediate.dense": (intermediate_size, hidden_size),
                "output.dense": (hidden_size, intermediate_size),
                "attention.output.LayerNorm": (hidden_size,),
                "output.LayerNorm": (hidden_size,),
            }
        for module_name, weight_shape in module_shapes.items():
            shapes[f"{module_name}.weight"] = weight_shape
            shapes[f"{module_name}.bias"] = weight_shape[:1]
        return shapes

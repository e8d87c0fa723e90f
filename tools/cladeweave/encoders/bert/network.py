"""BERT's forward pass, on tensors that are named as in the official checkpoints."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import embedding, gelu, layer_norm, linear, scaled_dot_product_attention

from cladeweave.encoders.bert.config import BertConfig

_PADDING_BIAS = -10_000.0  # added to the attention scores of padding


@dataclass(frozen=True)
class BertNetwork:
    """A BERT's weights and forward pass.

    Attributes:
        config: The architecture.
        weights: The tensors of `config.compute_tensor_shapes()`, by name.
    """

    config: BertConfig
    weights: dict[str, Tensor]

    def iterate_hidden_states(self, token_ids: Tensor, attention_mask: Tensor) -> Iterator[Tensor]:
        """Run the layers one at a time, so that the caller can stop early.

        Args:
            token_ids: [sequence, position], padded on the right.
            attention_mask: [sequence, position], False for padding.

        Yields:
            The output of each layer, as [sequence, position, channel].
        """
        states = self._embed_tokens(token_ids)
        attention_bias = self._compute_attention_bias(attention_mask)
        for layer_index in range(self.config.layer_count):
            states = self._apply_layer(states, layer_index, attention_bias)
            yield states

    def compute_cls_output(self, token_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, Tensor]:
        """Run all layers, computing the last one only for the CLS token.

        Args:
            token_ids: [sequence, position], padded on the right.
            attention_mask: [sequence, position], False for padding.

        Returns:
            The CLS token's final state [sequence, channel], and its attention in the last layer [sequence, position],
            averaged over heads. Both are float32.
        """
        states = self._embed_tokens(token_ids)
        attention_bias = self._compute_attention_bias(attention_mask)
        last_layer = self.config.layer_count - 1
        for layer_index in range(last_layer):
            states = self._apply_layer(states, layer_index, attention_bias)

        query, key, value = self._project_heads(states[:, :1], states, last_layer)
        scores = query @ key.mT * query.shape[-1] ** -0.5
        if attention_bias is not None:
            scores = scores + attention_bias[:, :, :1]
        attention = scores.float().softmax(-1)
        cls_states = self._apply_output_and_mlp(states[:, :1], attention.to(value.dtype) @ value, last_layer)
        return cls_states[:, 0].float(), attention.mean(1)[:, 0]

    def _embed_tokens(self, token_ids: Tensor) -> Tensor:
        states = embedding(token_ids, self.weights["embeddings.word_embeddings.weight"])
        states = states + self.weights["embeddings.token_type_embeddings.weight"][0]
        if not self.config.has_alibi:
            states = states + self.weights["embeddings.position_embeddings.weight"][: token_ids.shape[1]]
        return self._apply_layer_norm(states, "embeddings.LayerNorm")

    def _compute_attention_bias(self, attention_mask: Tensor) -> Tensor | None:
        """Return the bias of the scores, broadcastable to [sequence, head, query, key], or None if it is zero."""
        padding_bias = None if attention_mask.all() else _PADDING_BIAS * ~attention_mask[:, None, None]
        if not self.config.has_alibi:
            return padding_bias
        positions = torch.arange(attention_mask.shape[1], device=attention_mask.device)
        distances = (positions - positions[:, None]).abs()
        slopes = _compute_alibi_slopes(self.config.head_count).to(positions.device)
        alibi_bias = -slopes[None, :, None, None] * distances
        return alibi_bias if padding_bias is None else alibi_bias + padding_bias

    def _apply_layer(self, states: Tensor, layer_index: int, attention_bias: Tensor | None) -> Tensor:
        query, key, value = self._project_heads(states, states, layer_index)
        head_outputs = scaled_dot_product_attention(query, key, value, attention_bias)
        return self._apply_output_and_mlp(states, head_outputs, layer_index)

    def _project_heads(self, query_states: Tensor, states: Tensor, layer_index: int) -> tuple[Tensor, Tensor, Tensor]:
        """Return the queries of `query_states` and the keys and values of `states` [sequence, head, position, _]."""
        prefix = f"encoder.layer.{layer_index}.attention.self"
        if self.config.has_alibi:
            query_weight, key_weight, value_weight = self.weights[f"{prefix}.Wqkv.weight"].chunk(3)
            query_bias, key_bias, value_bias = self.weights[f"{prefix}.Wqkv.bias"].chunk(3)
            query = linear(query_states, query_weight, query_bias)
            key = linear(states, key_weight, key_bias)
            value = linear(states, value_weight, value_bias)
        else:
            query = self._apply_linear(query_states, f"{prefix}.query")
            key = self._apply_linear(states, f"{prefix}.key")
            value = self._apply_linear(states, f"{prefix}.value")
        return self._split_heads(query), self._split_heads(key), self._split_heads(value)

    def _split_heads(self, projection: Tensor) -> Tensor:
        return projection.unflatten(-1, (self.config.head_count, -1)).transpose(1, 2)

    def _apply_output_and_mlp(self, states: Tensor, head_outputs: Tensor, layer_index: int) -> Tensor:
        """Return a layer's output, from its input `states` and the outputs of its attention heads."""
        prefix = f"encoder.layer.{layer_index}"
        merged_heads = head_outputs.transpose(1, 2).flatten(2)
        attention_output = self._apply_linear(merged_heads, f"{prefix}.attention.output.dense")
        states = self._apply_layer_norm(states + attention_output, f"{prefix}.attention.output.LayerNorm")
        if self.config.has_alibi:
            gate, value = self._apply_linear(states, f"{prefix}.mlp.gated_layers").chunk(2, -1)
            mlp_output = self._apply_linear(gelu(gate) * value, f"{prefix}.mlp.wo")
            return self._apply_layer_norm(states + mlp_output, f"{prefix}.mlp.layernorm")
        activations = gelu(self._apply_linear(states, f"{prefix}.intermediate.dense"))
        mlp_output = self._apply_linear(activations, f"{prefix}.output.dense")
        return self._apply_layer_norm(states + mlp_output, f"{prefix}.output.LayerNorm")

    def _apply_linear(self, inputs: Tensor, module_name: str) -> Tensor:
        return linear(inputs, self.weights[f"{module_name}.weight"], self.weights.get(f"{module_name}.bias"))

    def _apply_layer_norm(self, inputs: Tensor, module_name: str) -> Tensor:
        weight = self.weights[f"{module_name}.weight"]
        bias = self.weights[f"{module_name}.bias"]
        return layer_norm(inputs, inputs.shape[-1:], weight, bias, self.config.layer_norm_epsilon)


def _compute_alibi_slopes(head_count: int) -> Tensor:
    """Return each head's slope: a geometric series for the largest power of two of heads, then midpoints of it."""
    power_of_two = 1 << (head_count.bit_length() - 1)
    exponents = torch.cat([torch.arange(1, power_of_two + 1), torch.arange(head_count - power_of_two) + 0.5])
    return 2 ** (-8 * exponents / power_of_two)

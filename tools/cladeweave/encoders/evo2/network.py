"""Evo 2's forward pass. The weights are rearranged at load time, so that matrix products dominate the run time."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import gelu, linear

from cladeweave.encoders.evo2.config import Evo2Config
from cladeweave.encoders.evo2.mixers import AttentionMixer, HyenaMixer, Mixer, convert_weight
from cladeweave.encoders.hardware import Hardware


class NativeNetwork:
    """The leading blocks of an Evo 2 model.

    Args:
        weights: The checkpoint's tensors, by name.
        config: The architecture.
        block_count: The number of blocks to load. The weights of later blocks are never read.
        hardware: The device and the precision.
    """

    def __init__(self, weights: Mapping[str, Tensor], config: Evo2Config, block_count: int, hardware: Hardware) -> None:
        self._embedding = weights["embedding_layer.weight"].to(hardware.device, hardware.compute_dtype)
        self._blocks = [_Block(block_index, weights, config, hardware) for block_index in range(block_count)]

    def compute_states(self, token_ids: Tensor, layer_index: int) -> Tensor:
        """Return the residual stream [window, position, channel] after a block, for `token_ids` [window, position]."""
        states = self._embedding[token_ids]
        for block in self._blocks[: layer_index + 1]:
            states = block.compute_states(states)
        return states

    def compute_pooled_states(self, token_ids: Tensor, pooling_weights: Tensor, layer_indices: Sequence[int]) -> Tensor:
        """Compute weighted means of the residual stream.

        Args:
            token_ids: [window, position].
            pooling_weights: float32 [window, position], for the last positions of `token_ids`. Each row sums to 1.
            layer_indices: The blocks whose outputs are pooled, in ascending order.

        Returns:
            The float32 means [window, layer, channel].
        """
        last_layer = layer_indices[-1]
        states = self._embedding[token_ids]
        pooled_states = []
        for block_index, block in enumerate(self._blocks[:last_layer]):
            states = block.compute_states(states)
            if block_index in layer_indices:
                pooled_states.append(pool_states(states, pooling_weights))
        pooled_states.append(self._blocks[last_layer].compute_pooled_states(states, pooling_weights))
        return torch.stack(pooled_states, 1)


def pool_states(states: Tensor, pooling_weights: Tensor) -> Tensor:
    """Return the float32 weighted sums [window, channel].

    Args:
        states: [window, position, channel].
        pooling_weights: float32 [window, position], for the last positions of `states`.
    """
    pooled_length = pooling_weights.shape[1]
    return (pooling_weights[:, None] @ states[:, -pooled_length:].float())[:, 0]


class _Block:
    """A mixer and a gated MLP, each with a normalised input and a residual connection."""

    def __init__(
        self, block_index: int, model_weights: Mapping[str, Tensor], config: Evo2Config, hardware: Hardware
    ) -> None:
        prefix = f"blocks.{block_index}."
        # Iterating over the keys avoids drawing the other blocks' tensors from `RandomWeights`.
        weights = {key.removeprefix(prefix): model_weights[key] for key in model_weights if key.startswith(prefix)}
        block_type = config.block_types[block_index]
        self._mixer: Mixer
        if block_type == "attn":
            self._mixer = AttentionMixer(weights, config, hardware)
        else:
            self._mixer = HyenaMixer(weights, block_type, config, hardware)
        self._output_projection = convert_weight(weights[f"{self._mixer.output_module_name}.weight"], hardware)
        self._output_bias = convert_weight(weights[f"{self._mixer.output_module_name}.bias"], hardware)
        gate_and_value_rows = torch.cat([weights["mlp.l1.weight"], weights["mlp.l2.weight"]])
        self._up_projection = convert_weight(gate_and_value_rows, hardware, weights["post_norm.scale"])
        self._down_projection = convert_weight(weights["mlp.l3.weight"], hardware)
        self._has_gelu = block_index == 0  # the gates of later blocks have no activation function
        self._epsilon = config.eps
        self._normalise_and_add_bias = hardware.compile_kernel(_normalise_and_add_bias)
        self._normalise_rms = hardware.compile_kernel(_normalise_rms)
        self._apply_gate = hardware.compile_kernel(_apply_gate)

    def compute_states(self, states: Tensor) -> Tensor:
        """Return the block's output. Both it and `states` are [window, position, channel]."""
        residual, activations = self._compute_mlp_activations(states, start_position=0)
        residual.flatten(0, 1).addmm_(activations.flatten(0, 1), self._down_projection.to(residual.dtype).T)
        return residual

    def compute_pooled_states(self, states: Tensor, pooling_weights: Tensor) -> Tensor:
        """Return the pooled output [window, channel]. The down projection is linear, so it is applied after pooling."""
        start_position = states.shape[1] - pooling_weights.shape[1]
        residual, activations = self._compute_mlp_activations(states, start_position)
        pooled_activations = pool_states(activations, pooling_weights)
        return pool_states(residual, pooling_weights) + linear(pooled_activations, self._down_projection.float())

    def _compute_mlp_activations(self, states: Tensor, start_position: int) -> tuple[Tensor, Tensor]:
        """Return the residual stream after the mixer, and the MLP's hidden activations, from `start_position` on."""
        mixer_input, residual = self._normalise_and_add_bias(states, self._epsilon, self._output_bias, start_position)
        mixer_output = self._mixer.mix_positions(mixer_input, start_position)
        residual.flatten(0, 1).addmm_(mixer_output, self._output_projection.to(residual.dtype).T)
        mlp_input = self._normalise_rms(residual, self._epsilon)
        gates_and_values = linear(mlp_input, self._up_projection.to(residual.dtype))
        return residual, self._apply_gate(gates_and_values, self._has_gelu)


def _normalise_rms(states: Tensor, epsilon: float) -> Tensor:
    """Apply RMS normalisation without its scale, which is folded into the next matrix.

    Unlike in the usual formula, `epsilon` is added outside the square root.
    """
    rms = torch.linalg.vector_norm(states, dim=-1, keepdim=True, dtype=torch.float32) * states.shape[-1] ** -0.5
    return (states / (rms + epsilon)).to(states.dtype)


def _normalise_and_add_bias(states: Tensor, epsilon: float, bias: Tensor, start_position: int) -> tuple[Tensor, Tensor]:
    """Return the mixer's input, and a copy of the residual stream that includes the mixer's output bias."""
    return _normalise_rms(states, epsilon), states[:, start_position:] + bias


def _apply_gate(gates_and_values: Tensor, has_gelu: bool) -> Tensor:
    gate, value = gates_and_values.chunk(2, -1)
    if has_gelu:
        gate = gelu(gate)
    return gate * value

"""Time Evo 2 on a 4,000-base window up to block 24, with the native and the upstream backend, on random weights."""

import argparse
import gc
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from cladeweave.encoders.checkpoints import read_checkpoint
from cladeweave.encoders.evo2.config import Evo2Config
from cladeweave.encoders.evo2.network import NativeNetwork
from cladeweave.encoders.evo2.parity import compute_relative_errors
from cladeweave.encoders.evo2.random_weights import RandomWeights
from cladeweave.encoders.evo2.releases import build_released_config
from cladeweave.encoders.evo2.upstream import UpstreamNetwork
from cladeweave.encoders.hardware import select_hardware
from measure import THREADS, print_table

WINDOW_LENGTH = 4000
POOLED_LENGTH = 2000
GPU_BATCH_SIZES = (1, 4, 8)
SCALED_CONFIG_KEYS = (
    "hidden_size",
    "num_filters",
    "hcl_filter_groups",
    "hcs_filter_groups",
    "hcm_filter_groups",
    "inner_mlp_size",
    "num_attention_heads",
)


@dataclass(frozen=True)
class Measurement:
    seconds_per_window: float
    first_embedding: np.ndarray


def create_scaled_config(hidden_size, block_count):
    """Return the config of the 7B model, with its other dimensions scaled in proportion to `hidden_size`."""
    upstream_config = build_released_config("evo2_7b")
    released_hidden_size = upstream_config["hidden_size"]
    for key in SCALED_CONFIG_KEYS:
        upstream_config[key] = upstream_config[key] * hidden_size // released_hidden_size
    upstream_config["num_layers"] = block_count
    return Evo2Config.from_upstream(upstream_config)


def save_random_checkpoint(config, path):
    random_weights = RandomWeights(config)
    keys = list(random_weights)
    with ThreadPoolExecutor(os.cpu_count()) as executor:
        checkpoint = dict(zip(keys, executor.map(random_weights.get, keys), strict=True))
    checkpoint["unembed.weight"] = checkpoint["embedding_layer.weight"]
    torch.save(checkpoint, path)


def load_native_network(checkpoint_path, config, hardware):
    return NativeNetwork(read_checkpoint(checkpoint_path), config, config.default_layer + 1, hardware)


def measure_batch(network, layer_index, batch_size, repeat_count, device):
    """Return the measurement of the fastest of `repeat_count` runs."""
    bases = np.random.default_rng(0).choice(list(b"ACGT"), (batch_size, WINDOW_LENGTH))
    token_ids = torch.from_numpy(bases).to(device)
    pooling_weights = torch.full((batch_size, POOLED_LENGTH), 1 / POOLED_LENGTH, device=device)
    durations = []
    with torch.inference_mode():
        for _ in range(repeat_count):
            start_time = time.perf_counter()
            embeddings = network.compute_pooled_states(token_ids, pooling_weights, [layer_index]).cpu().numpy()
            durations.append(time.perf_counter() - start_time)
    return Measurement(min(durations) / batch_size, embeddings[0, 0])


def measure_network(label, network, layer_index, hardware, repeat_count):
    """Return the measurement of the network's fastest batch size."""
    batch_sizes = GPU_BATCH_SIZES if hardware.is_gpu else (1,)
    measurements = []
    for batch_size in batch_sizes:
        measurement = measure_batch(network, layer_index, batch_size, repeat_count, hardware.device)
        print(f"{label}, batch size {batch_size}: {measurement.seconds_per_window:.4f} s per window", file=sys.stderr)
        measurements.append(measurement)
    return min(measurements, key=lambda measurement: measurement.seconds_per_window)


def print_results(measurements, config, hardware):
    device_name = torch.cuda.get_device_name() if hardware.is_gpu else f"{THREADS} CPU threads"
    print(
        f"### Evo 2 in {hardware.precision}: width {config.hidden_size:,}, "
        f"block {config.default_layer} of {config.block_count}, {device_name}\n"
    )
    print(f"The native backend computes in {hardware.compute_dtype}.\n")
    native = measurements["native"]
    rows = []
    for label, measurement in measurements.items():
        time_ratio = measurement.seconds_per_window / native.seconds_per_window
        difference = compute_relative_errors(native.first_embedding, measurement.first_embedding)
        rows.append([label, f"{measurement.seconds_per_window:.4f}", f"{time_ratio:.2f}", f"{difference:.1e}"])
    print_table(["Backend", "Seconds per window", "Time relative to native", "Relative difference from native"], rows)


def run_benchmark(config, hardware, repeat_count):
    loaders = {"native": load_native_network, "upstream": UpstreamNetwork}
    if hardware.is_gpu:
        loaders["upstream, with its kernels"] = partial(UpstreamNetwork, use_kernels=True)
    measurements = {}
    with tempfile.TemporaryDirectory() as directory:
        checkpoint_path = Path(directory, "model.pt")
        save_random_checkpoint(config, checkpoint_path)
        for label, load_network in loaders.items():
            network = load_network(checkpoint_path, config, hardware)
            measurements[label] = measure_network(label, network, config.default_layer, hardware, repeat_count)
            del network
            gc.collect()
    print_results(measurements, config, hardware)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=4096, help="the hidden size")
    parser.add_argument("--blocks", type=int, default=32, help="the block count; lower it if the model does not fit")
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--repeats", type=int, default=3, help="the number of runs, of which the fastest is reported")
    arguments = parser.parse_args()
    config = create_scaled_config(arguments.width, arguments.blocks)
    hardware = select_hardware(arguments.device, arguments.dtype, THREADS)
    run_benchmark(config, hardware, arguments.repeats)


if __name__ == "__main__":
    main()

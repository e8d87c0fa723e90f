"""The comparison of compiled with uncompiled kernels, on the CPU with `torch.compile` backends that inject faults."""

from functools import cache
from unittest.mock import Mock

import pytest
import torch

from cladeweave.encoders import hardware
from cladeweave.encoders.evo2 import network
from cladeweave.encoders.verification import KERNEL_TOLERANCES, KernelVerifier
from cladeweave.errors import InputError
from support import assert_input_error, generate_dna, run_command, write_file


def create_scaling_backend(factor):
    """Return a `torch.compile` backend that multiplies every output of a graph by `factor`."""

    def compile_graph(graph, _example_inputs):
        return lambda *inputs: [output * factor for output in graph(*inputs)]

    return compile_graph


def install_gate_kernel(monkeypatch, factor):
    """Compile the MLP gate on the CPU, with its output multiplied by `factor`."""

    @cache
    def compile_function(function):
        if function is network._apply_gate:
            return torch.compile(function, backend=create_scaling_backend(factor))
        return function

    monkeypatch.setattr(hardware.Hardware, "is_compilation_enabled", True)
    monkeypatch.setattr(hardware, "_compile_function", compile_function)


@pytest.fixture(autouse=True)
def reset_compiler():
    torch.compiler.reset()


@pytest.fixture
def embed_arguments(evo2_directory, tmp_path, rng):
    sequence_path = write_file(tmp_path / "sequences.fa", {"record": generate_dna(200, rng)})
    output_path = tmp_path / "embeddings.safetensors"
    return ["embed", "--sequences", sequence_path, "--model", evo2_directory, "--layer", 3, "--out", output_path]


def test_embed_accepts_correct_kernel(embed_arguments, monkeypatch):
    install_gate_kernel(monkeypatch, 1.0)
    run_command(*embed_arguments)


@pytest.mark.parametrize("factor", [1.01, float("nan")])
def test_embed_rejects_incorrect_kernel(embed_arguments, monkeypatch, factor):
    install_gate_kernel(monkeypatch, factor)
    assert "compiled GPU kernels differ" in assert_input_error(*embed_arguments)
    assert not embed_arguments[-1].exists()


def test_verified_kernels_are_not_compared_again():
    forward = Mock(return_value=torch.ones(2, 4))
    verifier = KernelVerifier("float32")
    for _ in range(3):
        verifier.run_batch(forward)
    assert forward.call_count == 4


@pytest.mark.parametrize("precision", KERNEL_TOLERANCES)
def test_incorrect_recompiled_kernel_is_rejected(precision):
    backends = iter([create_scaling_backend(1.0), create_scaling_backend(2.0)])
    kernel = torch.compile(lambda values: values + 1, backend=lambda *arguments: next(backends)(*arguments))
    verifier = KernelVerifier(precision)
    verifier.run_batch(lambda: kernel(torch.ones(2, 4)))
    with pytest.raises(InputError, match="compiled GPU kernels differ"):
        verifier.run_batch(lambda: kernel(torch.ones(3, 4)))


def test_non_finite_weights_are_not_attributed_to_kernels():
    result = KernelVerifier("float32").run_batch(lambda: torch.full((1, 4), torch.nan))
    assert result.isnan().all()

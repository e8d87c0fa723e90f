"""The command line as a whole: help, errors, signals and progress."""

import os
import pty
import signal
import subprocess
import sys
import termios
import time

import pytest

from cladeweave import __version__
from cladeweave.cli.main import cladeweave
from support import assert_input_error, read_directory, run_command

PROGRAM = [sys.executable, "-m", "cladeweave"]


@pytest.mark.parametrize("name", cladeweave.list_commands(None))
def test_command_documents_its_options_and_takes_threads(name):
    assert "--threads" in run_command(name, "--help").stdout
    parameters = cladeweave.get_command(None, name).params
    options = [parameter for parameter in parameters if parameter.param_type_name == "option"]
    assert [option.name for option in options if not option.help] == []


@pytest.mark.parametrize(("option", "expected_output"), [("--help", "Update a tree"), ("--version", __version__)])
def test_help_and_version_do_not_import_numpy(option, expected_output):
    command = [sys.executable, "-X", "importtime", "-m", "cladeweave", option]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert expected_output in result.stdout
    assert "click" in result.stderr
    assert "numpy" not in result.stderr


def test_update_imports_no_heavy_optional_library(data_directory, reference_directory, tmp_path):
    inputs = ["--reference", reference_directory, "--queries", data_directory / "queries.fasta"]
    command = [sys.executable, "-X", "importtime", "-m", "cladeweave", "update", *inputs, "--out", tmp_path]
    stderr = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported_modules = {line.rpartition("|")[2].strip() for line in stderr.splitlines()}
    assert "numba" in imported_modules
    assert imported_modules.isdisjoint({"Bio", "matplotlib", "pandas", "sklearn", "torch"})


def test_usage_errors_are_one_line(data_directory, tmp_path):
    assert "missing.fa" in assert_input_error("build", "--sequences", "missing.fa", "--out", tmp_path)
    assert "either --genomes" in assert_input_error("study", "--tree", data_directory / "tree.nwk", "--out", tmp_path)
    inputs = ["--sequences", data_directory / "unaligned/marker1.fasta", "--model", "x"]
    assert "unknown model" in assert_input_error("embed", *inputs, "--out", tmp_path / "embeddings")


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signal_leaves_the_earlier_result_unchanged(tmp_path, signal_number):
    output_directory = tmp_path / "result"
    run_command("simulate", "--tips", 10, "--out", output_directory)
    expected_files = read_directory(output_directory)
    process = subprocess.Popen(
        [*PROGRAM, "simulate", "--tips", "20000", "--markers", "9", "--out", output_directory],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it as ignored
    )
    while process.poll() is None and not list(tmp_path.glob(".*.partial/new/tree.nwk")):
        time.sleep(0.02)
    process.send_signal(signal_number)
    _, stderr = process.communicate()

    assert b"Traceback" not in stderr
    assert process.returncode != 0
    assert read_directory(output_directory) == expected_files
    if signal_number != signal.SIGKILL:
        assert list(tmp_path.iterdir()) == [output_directory]


def test_progress_is_shown_only_on_a_terminal(tmp_path):
    command = [*PROGRAM, "simulate", "--tips", "20000", "--sites", "200", "--out", tmp_path]
    controller, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with subprocess.Popen(command, stderr=terminal):
        terminal_output = b""
        while b"Wrote" not in terminal_output:
            terminal_output += os.read(controller, 4096)
    assert b"Simulating" in terminal_output
    assert b"Simulating" not in subprocess.run(command, capture_output=True, check=True).stderr

"""Measures the time and memory of processes, start-up included, and prints the results as Markdown tables."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

THREADS = 2
CLADEWEAVE = Path(sys.executable).with_name("cladeweave")
_KILOBYTES_PER_MEGABYTE = 1024
_CALIBRATION_BIN_EDGES = [0.5, 0.7, 0.85, 0.95]

type Command = Sequence[object]
"""A program and its arguments, each of which is converted with `str`."""

type Prediction = tuple[float, bool]
"""A predicted probability, and whether the prediction was correct."""


@dataclass(frozen=True)
class Cost:
    """The resources that some processes used. The sum of two costs is that of running one after the other.

    Attributes:
        seconds: The wall-clock time.
        megabytes: The peak resident memory of the largest process.
    """

    seconds: float
    megabytes: float

    def __add__(self, other: Cost) -> Cost:
        return Cost(self.seconds + other.seconds, max(self.megabytes, other.megabytes))


def run_commands(directory: Path, *commands: Command, environment: Mapping[str, str] | None = None) -> Cost:
    """Run commands concurrently, and return their cost.

    Args:
        directory: The working directory. The commands' output is appended to its `log.txt`.
        commands: The commands to run.
        environment: Variables to add to this process's environment.

    Raises:
        SystemExit: A command has a non-zero exit code.
    """
    log_path = directory / "log.txt"
    usage_paths = [directory / f"usage{index}.txt" for index in range(len(commands))]
    processes = []
    start_time = time.perf_counter()
    with log_path.open("a") as log_file:
        for command, usage_path in zip(commands, usage_paths, strict=True):
            # GNU time measures the memory, because a child forked from this process would inherit its peak.
            process = subprocess.Popen(
                ["/usr/bin/time", "-f", "%M", "-o", usage_path, *map(str, command)],
                cwd=directory,
                stdout=log_file,
                stderr=log_file,
                env={**os.environ, **(environment or {})},
            )
            processes.append(process)
        exit_codes = [process.wait() for process in processes]
    seconds = time.perf_counter() - start_time
    for command, exit_code in zip(commands, exit_codes, strict=True):
        if exit_code != 0:
            raise SystemExit(f"{shlex.join(map(str, command))} exited with code {exit_code}; see {log_path}")
    peak_kilobytes = max(int(path.read_text()) for path in usage_paths)
    return Cost(seconds, peak_kilobytes / _KILOBYTES_PER_MEGABYTE)


def run_cladeweave(
    directory: Path,
    command_line: str,
    *extra_arguments: object,
    threads: int = THREADS,
    environment: Mapping[str, str] | None = None,
) -> Cost:
    """Run one cladeweave command as `run_commands` does, and return its cost.

    Args:
        directory: The working directory.
        command_line: The subcommand and its arguments, which are split at whitespace.
        extra_arguments: Further arguments that are not split, such as absolute paths.
        threads: The value of `--threads`.
        environment: Variables to add to this process's environment.
    """
    command = [CLADEWEAVE, *command_line.split(), *extra_arguments, "--threads", threads]
    return run_commands(directory, command, environment=environment)


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, followed by a blank line."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def print_calibration(probability_heading: str, predictions: Sequence[Prediction]) -> None:
    """Bin `predictions` by probability, and print each bin's mean probability, accuracy and size."""
    probabilities, is_correct = np.array(predictions).T
    bin_indices = np.digitize(probabilities, _CALIBRATION_BIN_EDGES)
    rows = []
    for bin_index in np.unique(bin_indices):
        mask = bin_indices == bin_index
        rows.append([f"{probabilities[mask].mean():.2f}", f"{is_correct[mask].mean():.2f}", f"{mask.sum():,}"])
    print_table([probability_heading, "Fraction correct", "Cases"], rows)

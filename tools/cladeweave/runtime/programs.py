"""Runs external programs. They receive only file names and ids that cladeweave generated, and no shell is used."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from cladeweave.errors import InputError

_MAX_DIAGNOSTIC_LENGTH = 300

_running_processes: set[subprocess.Popen[bytes]] = set()


class ProgramError(OSError):
    """An external program exited with a non-zero status."""


def find_program(names: Sequence[str]) -> str | None:
    """Return the path of the first executable in `names` that is on the PATH, or None."""
    for name in names:
        if path := shutil.which(name):
            return path
    return None


def require_program(names: Sequence[str], package: str) -> str:
    """Return the path of the first executable in `names` that is on the PATH.

    Args:
        names: The program's executable names, in order of preference. The error message uses the last.
        package: The Debian and Bioconda package that provides the program.

    Raises:
        InputError: The program is not installed.
    """
    if path := find_program(names):
        return path
    raise InputError(
        f"{names[-1]} is not installed; get it with `apt install {package}` or `conda install -c bioconda {package}`"
    )


def run_program(command: Sequence[object], working_directory: Path, stdout_name: str = "stdout.txt") -> str:
    """Run a program and wait for it to exit.

    Args:
        command: The executable and its arguments, each of which is converted with `str`.
        working_directory: The directory to run in. Standard error is written to `stderr.txt` there.
        stdout_name: The file in `working_directory` to which standard output is written.

    Returns:
        The program's standard output.

    Raises:
        ProgramError: The exit status is not zero. The message has the end of the program's output.
    """
    arguments = [str(argument) for argument in command]
    stdout_path = working_directory / stdout_name
    stderr_path = working_directory / "stderr.txt"
    with (
        stdout_path.open("wb") as stdout_file,
        stderr_path.open("wb") as stderr_file,
        subprocess.Popen(
            arguments, cwd=working_directory, stdin=subprocess.DEVNULL, stdout=stdout_file, stderr=stderr_file
        ) as process,
    ):
        _running_processes.add(process)
        try:
            process.wait()
        finally:
            _running_processes.discard(process)
    stdout = stdout_path.read_text(errors="replace")
    if process.returncode:
        stderr = stderr_path.read_text(errors="replace").strip()
        diagnostic = " ".join((stderr or stdout).split())[-_MAX_DIAGNOSTIC_LENGTH:]
        raise ProgramError(f"{Path(arguments[0]).name} failed with status {process.returncode}: {diagnostic}")
    return stdout


def stop_programs() -> None:
    """Terminate every program that `run_program` is waiting for, in any thread."""
    for process in list(_running_processes):
        process.terminate()

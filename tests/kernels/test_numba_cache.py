"""Kernels run when no cache directory is writable."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cladeweave
from support import write_file

KERNEL_SOURCE = """
from cladeweave.kernels.decorators import kernel

@kernel
def add_one(value):
    return value + 1
"""


@pytest.mark.parametrize("cache_name", [None, "file/cache"])
def test_kernel_runs_with_read_only_package_and_home(tmp_path, cache_name):
    package_directory = tmp_path / "cladeweave"
    shutil.copytree(Path(cladeweave.__file__).parent, package_directory, ignore=shutil.ignore_patterns("__pycache__"))
    write_file(package_directory / "kernels/example.py", KERNEL_SOURCE)
    # A file at a directory's path makes it unwritable even for the root user.
    write_file(package_directory / "kernels/__pycache__", "")
    home_path = write_file(tmp_path / "file", "")
    temporary_directory = tmp_path / "temporary"
    temporary_directory.mkdir()
    environment = os.environ | {
        "PYTHONPATH": str(tmp_path),
        "HOME": str(home_path),
        "XDG_CACHE_HOME": str(home_path),
        "TMPDIR": str(temporary_directory),
        "NUMBA_CACHE_DIR": str(tmp_path / cache_name) if cache_name else "",
    }
    script = "from cladeweave.kernels.example import add_one; assert add_one(1) == 2"
    subprocess.run([sys.executable, "-c", script], env=environment, cwd=tmp_path, check=True)
    assert not list(temporary_directory.iterdir())

"""Gives Numba a cache directory that it can write to."""

import atexit
import os
import shutil
import stat
import tempfile
from pathlib import Path

from numba import config
from numba.misc.appdirs import AppDirs

_PACKAGE_CACHE_DIRECTORY = Path(__file__).parents[1] / "kernels" / "__pycache__"


def ensure_writable_cache() -> None:
    """Switch to a temporary cache if Numba cannot write to its own. Call this before any cached function is defined.

    Numba ignores a configured cache that it cannot write to, such as the one in a container image, so that one is
    copied. It raises an error if it can write neither to the package nor to the user's cache directory.
    """
    configured_directory = config.CACHE_DIR
    if configured_directory and _prepare_directory(Path(configured_directory)):
        return
    if os.access(configured_directory, os.R_OK) and Path(configured_directory).is_dir():
        _copy_cache(Path(configured_directory), _activate_temporary_cache())
        return
    user_directory = Path(AppDirs(appname="numba", appauthor=False).user_cache_dir)
    if not _prepare_directory(_PACKAGE_CACHE_DIRECTORY) and not _prepare_directory(user_directory):
        _activate_temporary_cache()


def _prepare_directory(directory: Path) -> bool:
    """Create `directory` if necessary, and return whether a file can be created in it."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:
        return False
    return True


def _activate_temporary_cache() -> Path:
    """Create a directory that is deleted at exit, make it Numba's cache, and return it."""
    directory = tempfile.mkdtemp(prefix="cladeweave-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    os.environ["NUMBA_CACHE_DIR"] = config.CACHE_DIR = directory
    return Path(directory)


def _copy_cache(source: Path, target: Path) -> None:
    shutil.copytree(source, target, dirs_exist_ok=True)
    # `copytree` also copies the read-only permissions.
    for directory, _, _ in target.walk():
        directory.chmod(stat.S_IRWXU)

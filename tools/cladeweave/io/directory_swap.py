"""The file system operations that replace an output directory with a staged one."""

import ctypes
import fcntl
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

# Arguments of Linux's renameat2(2).
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


def list_relative_files(directory: Path) -> list[str]:
    """Return the sorted, relative POSIX paths of all files and symbolic links under `directory`."""
    file_paths = (path for path in directory.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(directory).as_posix() for path in file_paths)


def is_immovable_directory(path: Path) -> bool:
    """Return whether `path` is the working directory, a mount point, or a directory with a read-only parent."""
    return path.is_dir() and (path == Path.cwd() or os.path.ismount(path) or not os.access(path.parent, os.W_OK))


def replace_directory(source: Path, target: Path, obsolete_files: set[str]) -> None:
    """Move the files of `source` to `target`: atomically if the system allows it, and otherwise one by one.

    Args:
        source: A directory on the file system of `target`. The caller deletes whatever remains at this path.
        target: The resolved path of the destination, which need not exist.
        obsolete_files: The relative paths of the files in `target` to discard. Its other files are kept.
    """
    if is_immovable_directory(target):
        _move_files(source, target, obsolete_files)
    elif target.exists():
        _copy_retained_files(target, source, obsolete_files)
        if not _exchange_atomically(source, target):
            _replace_with_two_renames(source, target)
    else:
        source.rename(target)


def _move_files(source: Path, target: Path, obsolete_files: set[str]) -> None:
    new_files = list_relative_files(source)
    for name in new_files:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).replace(target / name)
    for name in obsolete_files.intersection(list_relative_files(target)).difference(new_files):
        (target / name).unlink()


def _copy_retained_files(old_directory: Path, new_directory: Path, obsolete_files: set[str]) -> None:
    def select_obsolete_names(directory: str, names: list[str]) -> list[str]:
        relative_directory = Path(directory).relative_to(old_directory)
        return [name for name in names if (relative_directory / name).as_posix() in obsolete_files]

    shutil.copytree(old_directory, new_directory, symlinks=True, ignore=select_obsolete_names, dirs_exist_ok=True)


def _exchange_atomically(source: Path, target: Path) -> bool:
    """Swap two directories in one system call, so that `target` exists even if the process is killed.

    Returns:
        Whether they were swapped. Not every operating system and file system supports it.
    """
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
    if renameat2 is None:
        return False
    return renameat2(_AT_FDCWD, bytes(source), _AT_FDCWD, bytes(target), _RENAME_EXCHANGE) == 0


def _replace_with_two_renames(source: Path, target: Path) -> None:
    # The backup is outside the temporary directory, so that no clean-up deletes it before `target` exists again.
    backup = target.with_name(f"{target.name}.previous-{secrets.token_hex(4)}")
    try:
        target.rename(backup)
        source.rename(target)
    finally:
        if not target.exists():
            backup.rename(target)
    shutil.rmtree(backup, ignore_errors=True)


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold an exclusive advisory lock on `directory`, if its file system supports locks."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def lock_directories(directories: Iterable[Path]) -> Iterator[None]:
    """Hold `lock_directory` on several directories. Each is locked once and in inode order, which prevents deadlock."""
    directory_by_inode = {}
    for directory in directories:
        status = directory.stat()
        directory_by_inode[status.st_ino, status.st_dev] = directory
    with ExitStack() as locks:
        for inode in sorted(directory_by_inode):
            locks.enter_context(lock_directory(directory_by_inode[inode]))
        yield


def sync_file(path: Path) -> None:
    """Flush a file to disk, so that it is complete before a rename makes it visible."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())

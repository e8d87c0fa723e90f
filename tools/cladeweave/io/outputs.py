"""Writes outputs atomically, and never overwrites an input or a user's file in an output directory.

An output is staged: it is written to a temporary path, which is renamed to the output path on success.
"""

import json
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cladeweave.errors import InputError
from cladeweave.io.directory_swap import (
    is_immovable_directory,
    list_relative_files,
    lock_directories,
    replace_directory,
    sync_file,
)

# The manifest records which command wrote a directory (key "kind") and which files it wrote (key "files").
_MANIFEST_NAME = ".cladeweave"
_TEMPORARY_NAME_TEMPLATE = ".cladeweave-{}.partial"
# Keeps the name of a resume directory within the file system's limit.
_MAX_RESUME_STEM_LENGTH = 100


@dataclass(frozen=True)
class _StagedOutput:
    output_directory: Path
    target: Path  # `output_directory`, resolved
    staged_directory: Path
    command_name: str


@dataclass
class _Transaction:
    """Staged directories that replace their output directories together."""

    temporary_directories: ExitStack
    outputs: list[_StagedOutput] = field(default_factory=list)


# The open transactions, by the directory that `stage_directory` yielded.
_transactions: dict[Path, _Transaction] = {}


def write_text(path: Path, text: str | Iterable[str]) -> None:
    """Write a string, or stream an iterable of strings, as UTF-8 with Unix line endings."""
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines([text] if isinstance(text, str) else text)


def format_json(value: Any) -> str:
    """Return `value` as indented JSON with a final newline. NaN and infinity raise `ValueError`."""
    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


@contextmanager
def stage_file(output_path: Path, inputs: Iterable[Path | None] = ()) -> Iterator[Path]:
    """Yield a path to write to, which is renamed to `output_path` if the `with` block succeeds.

    Args:
        output_path: The final path. A pipe or a device cannot be replaced, so it is yielded itself.
        inputs: Files and directories that must not be overwritten. None is ignored.

    Raises:
        InputError: `output_path` is a directory, is an input or a file in an input directory, or is not writable.
    """
    if output_path.is_dir():
        raise InputError(f"{output_path}: this is a directory; give the path of a file as the output")
    if _is_special_file(output_path):
        yield output_path
        return
    target = output_path.resolve()
    for input_path in _resolve_paths(inputs):
        if target == input_path or (target.exists() and input_path in target.parents):
            raise InputError(f"{output_path}: this is one of the inputs; choose another output path")
    with _create_temporary_directory(output_path) as temporary_directory:
        staged_path = temporary_directory / output_path.name
        yield staged_path
        sync_file(staged_path)
        staged_path.replace(target)


@contextmanager
def stage_directory(output_directory: Path, command_name: str, inputs: Iterable[Path | None] = ()) -> Iterator[Path]:
    """Yield an empty directory, which replaces `output_directory` if the `with` block succeeds.

    Args:
        output_directory: The final path. It may be new, empty, or an earlier output of the same command, in which
            case the files that the user added to it are kept.
        command_name: The command that writes the directory, such as "update".
        inputs: Files and directories that must not be overwritten. None is ignored.

    Raises:
        InputError: `output_directory` has other contents or is not writable, or the output would replace an input or
            a file that the user added.
    """
    with ExitStack() as temporary_directories:
        transaction = _Transaction(temporary_directories)
        output = _create_staged_output(transaction, output_directory, command_name, inputs)
        _transactions[output.staged_directory] = transaction
        try:
            yield output.staged_directory
        finally:
            del _transactions[output.staged_directory]
        _commit_outputs([*transaction.outputs, output])


@contextmanager
def stage_secondary_directory(
    secondary_directory: Path | None,
    primary_directory: Path,
    staged_primary_directory: Path,
    command_name: str,
    inputs: Iterable[Path | None],
) -> Iterator[Path | None]:
    """Yield an empty directory for a command's optional second output, or None if that output is not requested.

    The second output is replaced together with the first, when the `with` block of `stage_directory` succeeds.

    Args:
        secondary_directory: The final path of the second output, or None. It may be inside `primary_directory`.
        primary_directory: The final path of the first output.
        staged_primary_directory: What `stage_directory` yielded for `primary_directory`.
        command_name: As for `stage_directory`.
        inputs: As for `stage_directory`.

    Raises:
        InputError: `secondary_directory` is or contains `primary_directory`, or `stage_directory` rejects it.
    """
    if secondary_directory is None:
        yield None
        return
    primary_target = primary_directory.resolve()
    secondary_target = secondary_directory.resolve()
    if primary_target.is_relative_to(secondary_target):
        raise InputError(
            f"{secondary_directory}: this is or contains the output directory {primary_directory}; "
            "give each output its own directory"
        )
    if secondary_target.is_relative_to(primary_target):
        nested_directory = staged_primary_directory / secondary_target.relative_to(primary_target)
        nested_directory.mkdir(parents=True)
        yield nested_directory
    else:
        transaction = _transactions[staged_primary_directory]
        output = _create_staged_output(transaction, secondary_directory, command_name, inputs)
        yield output.staged_directory
        transaction.outputs.append(output)


@contextmanager
def open_resume_directory(output_path: Path) -> Iterator[Path]:
    """Yield a directory for intermediate results, from which an interrupted run can resume.

    The directory may not exist yet. It is deleted if the `with` block succeeds, and kept after a failure or a kill.

    Args:
        output_path: The file or directory that the run writes, which determines the yielded path. For a pipe or a
            device, there is no such path, so the directory is always deleted.
    """
    if _is_special_file(output_path):
        with tempfile.TemporaryDirectory() as temporary_directory:
            yield Path(temporary_directory)
        return
    stem = output_path.resolve().name[:_MAX_RESUME_STEM_LENGTH]
    resume_directory = _select_temporary_parent(output_path) / _TEMPORARY_NAME_TEMPLATE.format(f"{stem}.resume")
    yield resume_directory
    shutil.rmtree(resume_directory, ignore_errors=True)


def _create_staged_output(
    transaction: _Transaction, output_directory: Path, command_name: str, inputs: Iterable[Path | None]
) -> _StagedOutput:
    """Check `output_directory`, and create an empty directory for it that exists until `transaction` ends."""
    _check_inputs_preserved(output_directory, command_name, inputs)
    temporary_directory = transaction.temporary_directories.enter_context(_create_temporary_directory(output_directory))
    staged_directory = temporary_directory / "new"
    staged_directory.mkdir()
    return _StagedOutput(output_directory, output_directory.resolve(), staged_directory, command_name)


def _commit_outputs(outputs: list[_StagedOutput]) -> None:
    """Replace every output directory, or raise `InputError` before replacing any."""
    for output in outputs:
        manifest = {"kind": output.command_name, "files": list_relative_files(output.staged_directory)}
        write_text(output.staged_directory / _MANIFEST_NAME, format_json(manifest))
        for name in list_relative_files(output.staged_directory):
            sync_file(output.staged_directory / name)
    # Concurrent runs replace all their outputs in turn, so the manifests are read again under the locks.
    with lock_directories(_select_temporary_parent(output.output_directory) for output in outputs):
        obsolete_files = [_find_obsolete_files(output) for output in outputs]
        for output, names in zip(outputs, obsolete_files, strict=True):
            replace_directory(output.staged_directory, output.target, names)


def _find_obsolete_files(output: _StagedOutput) -> set[str]:
    """Return the files that the last run wrote. Raise `InputError` if `output` would overwrite any other file."""
    previous_files = _read_previous_files(output.output_directory, output.command_name)
    for name in list_relative_files(output.staged_directory):
        if name not in previous_files and (output.target / name).exists():
            raise InputError(
                f"{output.output_directory}: {name} was not written by `cladeweave {output.command_name}` and would "
                "be overwritten; move it, or choose another output path"
            )
    return previous_files


def _is_special_file(path: Path) -> bool:
    return path.exists() and not path.is_file() and not path.is_dir()


def _resolve_paths(paths: Iterable[Path | None]) -> list[Path]:
    return [path.resolve() for path in paths if path]


def _check_inputs_preserved(output_directory: Path, command_name: str, inputs: Iterable[Path | None]) -> None:
    """Raise `InputError` if an input is a file of the previous output, or a directory in it that holds one."""
    target = output_directory.resolve()
    replaced_paths = {target / name for name in _read_previous_files(output_directory, command_name)}
    for input_path in _resolve_paths(inputs):
        holds_replaced_file = input_path.is_relative_to(target) and any(
            input_path in path.parents for path in replaced_paths
        )
        if input_path in replaced_paths or holds_replaced_file:
            raise InputError(
                f"{output_directory}: writing here would replace the input {input_path}; choose another output path"
            )


def _read_previous_files(output_directory: Path, command_name: str) -> set[str]:
    """Return the relative paths of the files that the last run wrote; none for a new or empty directory."""
    if not output_directory.exists():
        return set()
    temporary_pattern = _TEMPORARY_NAME_TEMPLATE.format("*")
    if output_directory.is_dir() and all(path.match(temporary_pattern) for path in output_directory.iterdir()):
        return set()
    try:
        manifest = json.loads((output_directory / _MANIFEST_NAME).read_bytes())
        if manifest["kind"] == command_name:
            return {_MANIFEST_NAME, *manifest["files"]}
    except OSError, ValueError, KeyError, TypeError:
        pass
    raise InputError(
        f"{output_directory}: already exists and was not written by `cladeweave {command_name}`; "
        "choose a new or empty directory"
    )


def _select_temporary_parent(output_path: Path) -> Path:
    """Return the directory that holds the temporary files of `output_path`.

    A rename is atomic only within one file system, so this is the output's parent. If the output is a directory that
    cannot be renamed, it is that directory.
    """
    target = output_path.resolve()
    return target if is_immovable_directory(target) else target.parent


@contextmanager
def _create_temporary_directory(output_path: Path) -> Iterator[Path]:
    directory = _select_temporary_parent(output_path) / _TEMPORARY_NAME_TEMPLATE.format(secrets.token_hex(6))
    try:
        directory.mkdir(parents=True)
    except OSError as error:
        raise InputError(f"{output_path}: cannot write here ({error.strerror}); choose another output path") from None
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)

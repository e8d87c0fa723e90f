"""Staged outputs replace only what an earlier run wrote, and only on success."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cladeweave.errors import InputError
from cladeweave.io import directory_swap, outputs
from cladeweave.io.outputs import stage_directory, stage_file, stage_secondary_directory
from support import read_directory, write_file


def write_output(output_directory, text_by_name, command_name="update", inputs=(), error=None):
    """Stage the given files, and raise `error`, if any, before they replace the output."""
    with stage_directory(output_directory, command_name, inputs) as staged_directory:
        for name, text in text_by_name.items():
            write_file(staged_directory / name, text)
        if error:
            raise error


@pytest.mark.parametrize("is_working_directory", [False, True])
def test_rerun_replaces_outputs_and_keeps_user_files(tmp_path, monkeypatch, is_working_directory):
    output_directory = tmp_path / "output"
    output_directory.mkdir()
    monkeypatch.chdir(output_directory if is_working_directory else tmp_path)
    write_output(output_directory, {"tree": "old", "stale": "old"})
    write_file(output_directory / "notes.txt", "user")
    write_output(output_directory, {"tree": "new"})
    actual = read_directory(tmp_path)
    del actual["output/.cladeweave"]
    assert actual == {"output/tree": b"new", "output/notes.txt": b"user"}
    assert Path.cwd().exists()


@pytest.mark.parametrize("error_type", [KeyboardInterrupt, OSError, InputError])
def test_failed_run_changes_nothing(tmp_path, error_type):
    write_output(tmp_path / "existing", {"tree": "old"})
    expected = read_directory(tmp_path)
    for name in ("existing", "missing"):
        with pytest.raises(error_type):
            write_output(tmp_path / name, {"tree": "partial"}, error=error_type())
    assert read_directory(tmp_path) == expected
    assert [path.name for path in tmp_path.iterdir()] == ["existing"]


def test_interrupt_between_renames_restores_old_output(tmp_path, monkeypatch):
    write_output(tmp_path / "output", {"tree": "old"})
    expected = read_directory(tmp_path)
    original_rename = Path.rename

    def rename_or_interrupt(source, target):
        if source.name == "new":
            raise KeyboardInterrupt
        return original_rename(source, target)

    monkeypatch.setattr(directory_swap, "_exchange_atomically", lambda *_: False)
    monkeypatch.setattr(Path, "rename", rename_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_output(tmp_path / "output", {"tree": "new"})
    assert read_directory(tmp_path) == expected


@pytest.mark.parametrize(
    ("output_name", "command_name", "input_names", "expected_message"),
    [
        (".", "update", [], "already exists and was not written by `cladeweave update`"),
        ("output", "build", [], "already exists and was not written by `cladeweave build`"),
        ("output", "update", ["output/tree"], "would replace the input"),
        ("output", "update", ["output"], "would replace the input"),
        ("output", "update", [], "notes was not written by .* would be overwritten"),
        ("output/tree/child", "update", [], "cannot write here"),
    ],
)
def test_directory_never_replaces_inputs_or_user_files(
    tmp_path, output_name, command_name, input_names, expected_message
):
    write_output(tmp_path / "output", {"tree": "old"})
    write_file(tmp_path / "output/notes", "user")
    expected = read_directory(tmp_path)
    inputs = [tmp_path / name for name in input_names]
    with pytest.raises(InputError, match=expected_message) as error:
        write_output(tmp_path / output_name, {"tree": "new", "notes": "new"}, command_name, inputs)
    assert "--out" not in str(error.value)
    assert read_directory(tmp_path) == expected


def test_file_never_replaces_an_input(tmp_path):
    path = write_file(tmp_path / "notes", "user")
    for input_path in (path, tmp_path):
        with pytest.raises(InputError, match="one of the inputs"), stage_file(path, [input_path]):
            pass
    assert read_directory(tmp_path) == {"notes": b"user"}


def test_secondary_directory_cannot_contain_the_primary(tmp_path):
    primary_directory = tmp_path / "reference/output"
    with (
        pytest.raises(InputError, match="is or contains the output directory"),
        stage_directory(primary_directory, "update") as staged_directory,
        stage_secondary_directory(tmp_path / "reference", primary_directory, staged_directory, "update", []),
    ):
        pass
    assert read_directory(tmp_path) == {}


def write_both_outputs(directory, text, before_commit=lambda: None):
    with stage_directory(directory / "results/output", "update") as primary:
        write_file(primary / "tree", text)
        with stage_secondary_directory(
            directory / "reference", directory / "results/output", primary, "grow", []
        ) as secondary:
            write_file(secondary / "tree", text)
        before_commit()


def read_both_outputs(directory):
    return [(directory / name / "tree").read_text() for name in ("results/output", "reference")]


def test_interleaved_runs_leave_both_outputs_of_one_run(tmp_path):
    write_both_outputs(tmp_path, "first", before_commit=lambda: write_both_outputs(tmp_path, "second"))
    assert read_both_outputs(tmp_path) == ["first", "first"]


def test_second_run_waits_until_both_outputs_are_replaced(tmp_path, monkeypatch):
    futures = []

    def replace_and_start_second_run(*arguments):
        directory_swap.replace_directory(*arguments)
        monkeypatch.undo()
        futures.append(executor.submit(write_both_outputs, tmp_path, "second"))
        with pytest.raises(TimeoutError):
            futures[0].result(timeout=0.2)

    monkeypatch.setattr(outputs, "replace_directory", replace_and_start_second_run)
    with ThreadPoolExecutor(1) as executor:
        write_both_outputs(tmp_path, "first")
    futures[0].result()
    assert read_both_outputs(tmp_path) == ["second", "second"]


def test_rejected_primary_output_preserves_the_secondary(tmp_path):
    write_both_outputs(tmp_path, "first")
    manifest_path = tmp_path / "results/output/.cladeweave"
    with pytest.raises(InputError, match="already exists"):
        write_both_outputs(tmp_path, "second", before_commit=manifest_path.unlink)
    assert read_both_outputs(tmp_path) == ["first", "first"]

"""Outputs stay consistent after a kill, a full disk or concurrent runs, and oversized inputs are rejected."""

import gzip
import itertools
import os
import resource
import signal
import subprocess
import sys
from functools import partial

import pytest

from cladeweave.io.outputs import stage_directory, stage_file
from support import read_directory, run_command, write_file

DIRECTORY_FILE_NAMES = ("tree", "data/calls")


def write_output_directory(output_path, text):
    with stage_directory(output_path, "update") as staged_directory:
        (staged_directory / "data").mkdir()
        for name in DIRECTORY_FILE_NAMES:
            write_file(staged_directory / name, text)


def write_output_file(output_path, text):
    with stage_file(output_path) as staged_path:
        write_file(staged_path, text)


def read_consistent_output(output_path):
    """Return the text of an output file, or the text that all files of an output directory must have in common."""
    paths = [output_path] if output_path.is_file() else [output_path / name for name in DIRECTORY_FILE_NAMES]
    texts = {path.read_text() for path in paths}
    assert len(texts) == 1
    return texts.pop()


def start_child_process(function):
    """Call `function` in a forked process, and return the process id."""
    process_id = os.fork()
    if process_id == 0:
        exit_code = 1
        try:
            function()
            exit_code = 0
        finally:
            os._exit(exit_code)
    return process_id


def wait_for_exit_code(process_id):
    _, status = os.waitpid(process_id, 0)
    return os.waitstatus_to_exitcode(status)


def run_with_resource_limit(resource_id, limit, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "cladeweave", *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},  # Python would cache bytecode that the limit truncated
        preexec_fn=lambda: resource.setrlimit(resource_id, (limit, limit)),
    )


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("write_output", [write_output_directory, write_output_file])
def test_kill_before_any_file_operation_leaves_consistent_output(tmp_path, write_output):
    def write_until_killed(output_path, kill_index):
        event_indices = itertools.count()

        def kill_on_event(event, _):
            if event != "os.kill" and next(event_indices) == kill_index:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(kill_on_event)  # every file operation raises an audit event
        write_output(output_path, "new")

    texts = []
    for kill_index in itertools.count():
        output_path = tmp_path / str(kill_index) / "output"
        write_output(output_path, "old")
        exit_code = wait_for_exit_code(start_child_process(partial(write_until_killed, output_path, kill_index)))
        assert exit_code in (0, -signal.SIGKILL)
        texts.append(read_consistent_output(output_path))
        write_output(output_path, "next")
        assert read_consistent_output(output_path) == "next"
        if exit_code == 0:
            break
    assert kill_index > 5
    assert set(texts) == {"old", "new"}
    assert texts[-1] == "new"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_concurrent_runs_leave_consistent_output(tmp_path):
    def write_repeatedly():
        for _ in range(25):
            write_output_directory(tmp_path / "output", str(os.getpid()))

    process_ids = [start_child_process(write_repeatedly) for _ in range(4)]
    assert [wait_for_exit_code(process_id) for process_id in process_ids] == [0, 0, 0, 0]
    assert int(read_consistent_output(tmp_path / "output")) in process_ids
    assert [path.name for path in tmp_path.iterdir()] == ["output"]


@pytest.mark.parametrize("max_file_size", [1000, 200_000])
def test_full_disk_keeps_previous_outputs(data_directory, reference_directory, tmp_path, max_file_size):
    command = ["update", "--reference", reference_directory]
    command += ["--out", tmp_path / "output", "--out-reference", tmp_path / "reference"]
    run_command(*command, "--queries", data_directory / "unaligned/marker1.fasta", "--on-existing", "skip")
    expected = read_directory(tmp_path)
    process = run_with_resource_limit(
        resource.RLIMIT_FSIZE, max_file_size, *command, "--queries", data_directory / "queries.fasta"
    )
    assert process.returncode == 1
    assert process.stderr.count("\n") == 1
    assert "earlier results are unchanged" in process.stderr
    assert read_directory(tmp_path) == expected


@pytest.mark.parametrize(
    ("create_content", "expected_message"),
    [
        pytest.param(lambda: gzip.compress(b"A" * 2**24) * 260, "limit of 4 GiB", id="decompressed size"),
        pytest.param(lambda: b"(" * 9_000_000, "limit of 4,000,000 nodes", id="nested parentheses"),
        pytest.param(lambda: b"(a,b" + b"[" * 1_000_000, "unexpected '['", id="nested comments"),
    ],
)
def test_oversized_input_is_rejected_in_bounded_memory(tmp_path, create_content, expected_message):
    path = write_file(tmp_path / "large", create_content())
    process = run_with_resource_limit(resource.RLIMIT_AS, 2**30, "compare", path, path)
    assert process.returncode == 2, process.stderr
    assert expected_message in process.stderr

"""The commands and the API pass on `keep_flagged`, and carry the calls' flags and evidence to their outputs."""

import json

import pytest

import cladeweave as cw
from cladeweave.io.evidence import read_evidence
from cladeweave.tree_update.screening.screener import Screener
from cladeweave.tree_update.search import samples
from evidence_support import CHIMERA_CALL, add_example_flags
from support import assert_input_error, read_fasta, run_command, write_file

EXPECTED_SUMMARY = "Samples by flag: chimera 1, marker_conflict 1, identical_to_tip 1, clipped 2."


@pytest.fixture
def query_path(data_directory, tmp_path):
    return write_file(tmp_path / "queries.fasta", list(read_fasta(data_directory / "queries.fasta").items())[:3])


@pytest.fixture
def input_options(reference_directory, query_path):
    return ["--reference", reference_directory, "--queries", query_path]


@pytest.fixture
def example_flags(monkeypatch):
    """Makes screening return fixed flags and evidence."""
    annotate = Screener.annotate_calls
    monkeypatch.setattr(Screener, "annotate_calls", lambda *arguments: add_example_flags(annotate(*arguments)))


@pytest.fixture
def received_settings(monkeypatch):
    """The `QuerySettings` with which records are grouped into samples during the test."""
    received = []
    assign_sample_ids = samples.assign_sample_ids

    def record_settings(reference, records, settings):
        received.append(settings)
        return assign_sample_ids(reference, records, settings)

    monkeypatch.setattr(samples, "assign_sample_ids", record_settings)
    return received


@pytest.mark.usefixtures("example_flags")
def test_steps_report_the_same_flags_and_evidence_as_update(reference_directory, input_options, tmp_path):
    update_directory = tmp_path / "update"
    assert EXPECTED_SUMMARY in run_command("update", *input_options, "--out", update_directory).stderr
    assert read_evidence(update_directory / "evidence.tsv")[CHIMERA_CALL.id] == CHIMERA_CALL.evidence
    assert json.loads((update_directory / "metrics.json").read_text())["flags"] == {
        "chimera": 1,
        "marker_conflict": 1,
        "outside_reference": 0,
        "long_branch": 0,
        "frameshift": 0,
        "identical_to_tip": 1,
        "clipped": 2,
    }

    output_options = ["--out", tmp_path / "calls.tsv", "--out-evidence", tmp_path / "evidence.tsv"]
    assert EXPECTED_SUMMARY in run_command("classify", *input_options, *output_options).stderr
    run_command(
        "report",
        *("--reference", reference_directory),
        *("--tree", update_directory / "tree.nwk"),
        *("--placements", update_directory / "placements.jplace"),
        *("--calls", tmp_path / "calls.tsv"),
        *("--evidence", tmp_path / "evidence.tsv"),
        *("--out", tmp_path / "report"),
    )
    for name in ("calls.tsv", "evidence.tsv", "report/metrics.json", "report/report.html"):
        assert (tmp_path / name).read_bytes() == (update_directory / name.removeprefix("report/")).read_bytes(), name


@pytest.mark.usefixtures("example_flags")
@pytest.mark.parametrize("function", [cw.update_tree, cw.classify_sequences])
def test_dataframe_has_one_row_per_sample_and_marker(reference_directory, query_path, function):
    frame = function(reference_directory, query_path).to_dataframe("evidence")
    assert frame["marker"].tolist() == ["rbcL", "atpB", "rbcL", "rbcL", "rbcL"]
    assert frame.set_index("id").loc[CHIMERA_CALL.id, "breakpoint"] == 200


def test_one_path_for_calls_and_evidence_is_rejected(input_options, tmp_path):
    path = tmp_path / "calls.tsv"
    stderr = assert_input_error("classify", *input_options, "--out", path, "--out-evidence", path)
    assert "both --out and --out-evidence" in stderr


def test_evidence_does_not_overwrite_an_input(input_options, query_path, tmp_path):
    stderr = assert_input_error("classify", *input_options, "--out", tmp_path / "out", "--out-evidence", query_path)
    assert "one of the inputs" in stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("command", ["update", "classify", "place"])
def test_command_passes_keep_flagged(input_options, received_settings, tmp_path, command):
    run_command(command, *input_options, "--out", tmp_path / "default")
    assert not received_settings[0].keep_flagged
    received_settings.clear()
    run_command(command, *input_options, "--keep-flagged", "--out", tmp_path / "kept")
    assert received_settings[0].keep_flagged


@pytest.mark.parametrize("function", [cw.update_tree, cw.classify_sequences, cw.place_sequences])
def test_function_passes_keep_flagged(reference_directory, query_path, received_settings, function):
    function(reference_directory, query_path)
    assert not received_settings[0].keep_flagged
    received_settings.clear()
    function(reference_directory, query_path, keep_flagged=True)
    assert received_settings[0].keep_flagged

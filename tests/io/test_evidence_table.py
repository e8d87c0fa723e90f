"""`evidence.tsv`, and the column `flags` of `calls.tsv`."""

from dataclasses import fields, replace

import pytest

from cladeweave.core.call import Call
from cladeweave.core.screening import ChimeraEvidence, MarkerEvidence
from cladeweave.errors import InputError
from cladeweave.io.calls import read_calls, tabulate_calls
from cladeweave.io.evidence import attach_evidence, open_evidence_writer, read_evidence, tabulate_evidence
from cladeweave.io.tables import write_table
from evidence_support import CHIMERA_CALL, add_example_flags
from support import AWKWARD_NAMES, write_file

CALLS = [*add_example_flags([Call(id=name, status="ok") for name in AWKWARD_NAMES]), Call("empty", "rejected")]
CALLS_WITHOUT_EVIDENCE = [replace(call, evidence=()) for call in CALLS]


@pytest.fixture
def evidence_path(tmp_path):
    path = tmp_path / "evidence.tsv"
    write_table(path, tabulate_evidence(CALLS))
    return path


def test_flags_are_the_last_column_and_round_trip(tmp_path):
    table = tabulate_calls(CALLS, ["genus"])
    assert table.columns[-2:] == ["genus_novelty", "flags"]
    write_table(tmp_path / "calls.tsv", table)
    assert read_calls(tmp_path / "calls.tsv") == CALLS_WITHOUT_EVIDENCE


def test_calls_without_the_flags_column_are_read(tmp_path):
    write_table(tmp_path / "calls.tsv", tabulate_calls(CALLS, ["genus"]))
    lines = (tmp_path / "calls.tsv").read_text().splitlines()
    path = write_file(tmp_path / "old.tsv", "".join(line.rpartition("\t")[0] + "\n" for line in lines))
    assert read_calls(path) == [replace(call, flags="") for call in CALLS_WITHOUT_EVIDENCE]


def test_evidence_has_a_column_for_every_field():
    field_names = [field.name for field in (*fields(MarkerEvidence), *fields(ChimeraEvidence))]
    field_names.remove("chimera")
    assert list(tabulate_evidence([]).columns) == ["id", *field_names]


def test_evidence_round_trips(evidence_path):
    assert attach_evidence(CALLS_WITHOUT_EVIDENCE, [evidence_path]) == CALLS


def test_streamed_evidence_equals_the_table(evidence_path, tmp_path):
    with open_evidence_writer(tmp_path / "streamed.tsv") as write_evidence:
        for call in CALLS:
            write_evidence(call)
    assert (tmp_path / "streamed.tsv").read_bytes() == evidence_path.read_bytes()


def test_evidence_without_rows_is_read(tmp_path):
    write_table(tmp_path / "evidence.tsv", tabulate_evidence([]))
    assert read_evidence(tmp_path / "evidence.tsv") == {}


@pytest.mark.parametrize(
    ("original_text", "corrupted_text", "expected_message"),
    [
        ("\tcoverage", "\tother", "header lacks 'coverage'"),
        ("\t0.97\t", "\tnan\t", "line 2 is damaged"),
        ("\tforward", "", "line 2 is damaged"),
        ("\t200\t", "\t\t", "line 11 is damaged"),
    ],
)
def test_corrupted_evidence_is_rejected(evidence_path, original_text, corrupted_text, expected_message):
    write_file(evidence_path, evidence_path.read_text().replace(original_text, corrupted_text, 1))
    with pytest.raises(InputError, match=expected_message):
        read_evidence(evidence_path)


def test_evidence_of_other_samples_is_rejected(evidence_path):
    with pytest.raises(InputError, match="the calls lack"):
        attach_evidence([CHIMERA_CALL], [evidence_path])


def test_repeated_evidence_file_is_rejected(evidence_path):
    with pytest.raises(InputError, match="give each file once"):
        attach_evidence(CALLS, [evidence_path, evidence_path])

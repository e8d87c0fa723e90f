"""Text encodings, zip archives, QIIME 2 artifacts and Excel workbooks."""

import gzip
import zipfile

import pytest
from openpyxl import Workbook

from cladeweave.errors import InputError
from cladeweave.io import text
from cladeweave.io.marker_files import read_marker_files
from cladeweave.io.newick import read_tree
from cladeweave.io.sequences import read_sequence_files, read_sequences
from cladeweave.io.tables import read_name_list, read_rows
from support import read_fasta, write_file

ARTIFACT_ROOT = "0a1b2c3d-0000-4000-8000-123456789abc"


def write_archive(path, content_by_name):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in content_by_name.items():
            archive.writestr(name, content)
    return path


def write_workbook(path, *sheets):
    workbook = Workbook()  # its first worksheet stays empty
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_table_encodings(tmp_path, encoding):
    path = write_file(tmp_path / "table", "id\tauthor\r\na\tFée \u2013 Š\r\n".encode(encoding))
    assert [row.cells for row in read_rows(path)] == [["id", "author"], ["a", "Fée \u2013 Š"]]


@pytest.mark.parametrize("cell", ["Ã©", "蕨", "+AGE-", "<?xml version='1.0' encoding='koi8-r'?>é"])
def test_utf8_is_never_decoded_as_another_encoding(tmp_path, cell):
    assert read_rows(write_file(tmp_path / "table", f"{cell}\tx\n"))[0].cells == [cell, "x"]


def test_utf16_sequences(tmp_path):
    assert read_fasta(write_file(tmp_path / "a.fa", ">Zoë\r\nACGT\r\n".encode("utf-16"))) == {"Zoë": "ACGT"}


def test_archive_of_one_file(tmp_path):
    members = {"data/": "", "data/q.fa.gz": gzip.compress(b">a\nACGT\n"), "__MACOSX/data/._q.fa.gz": b"\0\5"}
    assert read_fasta(write_archive(tmp_path / "dataset.dat", members)) == {"a": "ACGT"}


def test_qiime2_artifact(tmp_path):
    members = {"metadata.yaml": "type: x", "VERSION": "QIIME 2", "provenance/a.yaml": "x", "data/tree.nwk": "(a,b);"}
    path = write_archive(tmp_path / "t.qza", {f"{ARTIFACT_ROOT}/{name}": value for name, value in members.items()})
    assert read_tree(path).tip_names == ["a", "b"]


def test_archive_of_several_files_is_read_as_a_directory(tmp_path):
    path = write_archive(tmp_path / "q.zip", {"README.md": "x", "rbcL.fa": ">a\nAC", "matK.fa": ">b\nGT"})
    assert [record.header for record in read_sequence_files([path])] == ["b", "a"]
    assert list(read_marker_files([path])) == ["matK", "rbcL"]
    for read_file in (read_sequences, read_rows):
        with pytest.raises(InputError, match=r"q\.zip: the archive holds more than one file"):
            read_file(path)


@pytest.mark.parametrize(
    "members",
    [
        {"a.fa": "A" * 2000},
        {"a.fa.gz": gzip.compress(b"A" * 600), "b.fa.gz": gzip.compress(b"A" * 600)},
        {"xl/workbook.xml": "A" * 2000},
    ],
)
def test_size_limit_applies_inside_archives(tmp_path, monkeypatch, members):
    monkeypatch.setattr(text, "MAX_FILE_SIZE", 1000)
    path = write_archive(tmp_path / "big.zip", members)
    assert path.stat().st_size < 1000
    with pytest.raises(InputError, match="over the limit"):
        text.read_files(path)


def test_truncated_archive_is_rejected(tmp_path):
    content = write_archive(tmp_path / "q.zip", {"q.fa": ">a\nACGT"}).read_bytes()
    with pytest.raises(InputError, match="corrupt or truncated"):
        read_sequences(write_file(tmp_path / "q.zip", content[:-30]))


def test_workbook(tmp_path):
    path = write_workbook(tmp_path / "t.xlsx", [["id", "genus", "x"], [], [101, "Fée, A", 0.5], ["007", None, "y"]])
    assert read_rows(path) == [(1, ["id", "genus", "x"]), (3, ["101", "Fée, A", "0.5"]), (4, ["007", "", "y"])]
    assert read_name_list(path, []) == ["id", "101", "007"]
    assert read_rows(write_archive(tmp_path / "t.zip", {"t.xlsx": path.read_bytes()})) == read_rows(path)
    with pytest.raises(InputError, match="accepted only as a table"):
        read_sequences(path)


def test_workbook_with_two_tables_is_rejected(tmp_path):
    with pytest.raises(InputError, match="more than one worksheet has data"):
        read_rows(write_workbook(tmp_path / "t.xlsx", [["a", "b"]], [["c", "d"]]))

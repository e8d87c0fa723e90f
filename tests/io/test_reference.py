"""A stored reference survives a round trip, and its corruption is detected."""

import shutil

import pytest

from cladeweave.errors import InputError
from cladeweave.io.reference import read_reference, write_reference
from support import assert_input_error, read_directory, write_file


def test_round_trip_gives_identical_files(reference_directory, tmp_path):
    write_reference(read_reference(reference_directory), tmp_path)
    assert read_directory(tmp_path / "data") == read_directory(reference_directory / "data")


def test_error_names_the_corrupted_file(reference_directory, tmp_path):
    copied_directory = shutil.copytree(reference_directory, tmp_path / "copy")
    for path in [copied_directory / "reference.json", *(copied_directory / "data").iterdir()]:
        original = path.read_bytes()
        truncated = original[: len(original) // 2]
        bit_flipped = bytearray(original)
        bit_flipped[-3] ^= 1
        for corrupted in (truncated, bit_flipped):
            path.write_bytes(corrupted)
            with pytest.raises(InputError, match=path.name):
                read_reference(copied_directory)
        path.write_bytes(original)


def test_newer_format_and_wrong_directory_are_rejected(data_directory, reference_directory, tmp_path):
    manifest = (reference_directory / "reference.json").read_text()
    write_file(tmp_path / "reference.json", manifest.replace('"version": 1', '"version": 99'))
    options = ["--queries", data_directory / "queries.fasta", "--out", tmp_path / "calls.tsv"]
    assert "upgrade cladeweave" in assert_input_error("classify", "--reference", tmp_path, *options)
    assert "not a reference" in assert_input_error("classify", "--reference", data_directory, *options)

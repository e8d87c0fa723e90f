"""Reading sequence files, and deriving ids from their headers."""

import bz2
import gzip
import lzma
import os
from pathlib import Path

import pytest

from cladeweave import alphabet
from cladeweave.core.names import NameMatcher, parse_record_id
from cladeweave.errors import InputError
from cladeweave.io import text
from cladeweave.io.sequences import read_sequences
from support import get_real_data_path, read_fasta, write_file

VALID_FASTA = b">a\nACGTACGT\n>b\nTTGGCCAA\n"


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf\r\n> a \r\nACGT\r\nACGT\r\n\r\n\xef\xbb\xbf>b\r\nTTGG CCAA",
        b"; a comment\r>a\rACGTACGT\r>b\rTTGGCCAA\r",
        gzip.compress(VALID_FASTA, mtime=0),
        bz2.compress(VALID_FASTA),
        lzma.compress(VALID_FASTA),
        b"@a\nACGTACGT\n+\n@IIIIIII\n@b\nTTGGCCAA\n+\nIIIIIIII\n\n",
        b"2 8\na ACGTACGT\nb TTGGCCAA\n",
        b"#FormatVersion Mauve1\n" + VALID_FASTA + b"= score=1\n",
    ],
)
def test_format_is_detected_from_content(tmp_path, content):
    assert read_fasta(write_file(tmp_path / "dataset_1.dat", content)) == {"a": "ACGTACGT", "b": "TTGGCCAA"}


@pytest.mark.parametrize("template", [">a.1\n{}\n>b\n{}\n>c\n{}\n", "3 10\na.1 {}\nb {}\nc {}\n"])
@pytest.mark.parametrize(
    ("rows", "expected_rows"),
    [
        (["ACGT-ACGTA", "..A.C..--.", ".........."], ["ACGT-ACGTA", "ACATCAC--A", "ACGT-ACGTA"]),
        (["ACGTTACGTA", "..........", ".........."], ["ACGTTACGTA"] * 3),
        (["ACGTTACGTA", "......CGTA", "acg......."], None),
        (["..GT-ACGTA", "ACGT-AC...", ".CGTTACGT."], None),
        (["ACGTTACGTA", "ACGTTACGTC", ".........."], None),
    ],
)
def test_dots_are_matches_or_gaps(tmp_path, template, rows, expected_rows):
    sequences = read_fasta(write_file(tmp_path / "alignment", template.format(*rows)))
    assert sequences == dict(zip(["a.1", "b", "c"], expected_rows or rows, strict=True))


def test_compressed_pipe():
    read_descriptor, write_descriptor = os.pipe()
    os.write(write_descriptor, gzip.compress(VALID_FASTA))
    os.close(write_descriptor)
    assert list(read_fasta(Path(f"/dev/fd/{read_descriptor}"))) == ["a", "b"]
    os.close(read_descriptor)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"", "empty"),
        (b"ACGT\n", "FASTA starts with"),
        (b">\nACGT\n", "record 1 has no name"),
        (b">a\nAC\0GT", "NUL bytes"),
        (b">a\nAC\n=\n>a\nGT\n=\n", "XMFA file of 2 alignment blocks"),
        (b">a\nAC\n>Zo\xeb\nACGT", "line 3 is not UTF-8"),
        (gzip.compress(VALID_FASTA, mtime=0)[:-9], "truncated"),
        (b"@a\nACGT\n+\nII\n", "not valid fastq"),
        (b"2000 4\na ACGT\n", "declares more sequences"),
        (b"LOCUS       X\nORIGIN\n        1 acgt", "no closing"),
    ],
)
def test_error_names_file_and_cause(tmp_path, content, expected_message):
    with pytest.raises(InputError, match=f"bad.fa: .*{expected_message}"):
        read_sequences(write_file(tmp_path / "bad.fa", content))


def test_size_limit_applies_after_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_FILE_SIZE", 1000)
    with pytest.raises(InputError, match="over the limit"):
        read_sequences(write_file(tmp_path / "big.gz", gzip.compress(b">a\n" + b"A" * 10_000)))


def test_base_encoding(tmp_path):
    assert alphabet.decode_sequence(alphabet.encode_sequence("acguRYN?-.")) == "ACGTRYNN--"
    assert alphabet.decode_sequence(alphabet.reverse_complement(alphabet.encode_sequence("AACRBN"))) == "NVYGTT"
    with pytest.raises(InputError, match=r"x\.fa: record 'a': 'J' at position 3"):
        read_sequences(write_file(tmp_path / "x.fa", ">a\nACJT"))[0].encode()


@pytest.mark.parametrize(
    ("header", "expected_id"),
    [
        ("MN123.1 Pteris vittata rbcL gene", "MN123.1"),
        ("Lemur_catta rbcL gene", "Lemur_catta"),
        ("Lemur catta", "Lemur catta"),
        ("Lemur catta RBCL gene", "Lemur catta"),
        ("P. vittata", "P. vittata"),
        ("sample 2", "sample 2"),
        ("query from the north", "query"),
    ],
)
def test_record_id(header, expected_id):
    assert parse_record_id(header, markers=["rbcL"]) == expected_id


def test_names_match_only_if_unambiguous():
    matcher = NameMatcher(["Lemur_catta", "Lemur_catta_2", "a b_c", "a_b c", "RS_GCF_000005845.2"])
    assert matcher.find("Lemur catta") == matcher.find("Lemur_catta rbcL gene") == "Lemur_catta"
    assert matcher.find("Lemur catta 2 rbcL") == "Lemur_catta_2"
    assert matcher.find("Lemur_catta_3") is None
    assert matcher.find("a_b_c") is None
    assert matcher.find_genome("GCF_000005845.2_ASM584v2_genomic") == "RS_GCF_000005845.2"


@pytest.mark.parametrize(
    ("file_name", "record_count", "base_count", "first_id"),
    [
        ("nexus/interleaved-matrix.nex", 12, 12 * 898, "Lemur_catta"),
        ("fasta/crlf.fasta", 1, 655, "gi|5049839|gb|AI730987.1|AI730987"),
        ("fasta/ncbi-blank-lines.fasta", 94, 67_518, "gi|2765658|emb|Z78533.1|CIZ78533"),
        ("fasta/spaces-in-names.fasta", 12, 12 * 898, "Lemur catta"),
        ("fasta/bom-mixed-case.fasta", 1, 12, "Some kinda DNA"),
        ("fasta/rdp-lower-case.fasta", 6, 7545, "S000448483"),
        ("fasta/silva-rna.fasta", 10, 24_902, "GCVF01000431.1.2369"),
        ("fasta/sintax-mixed.fasta", 10, 4318, "ASV7"),
        ("genbank/orchids.gbk.gz", 94, 67_518, "Z78533.1"),
        ("genbank/cor6_6.gb", 6, 2819, "X55053.1"),
        ("alignments/strict-interleaved.phy", 6, 6 * 39, "Archaeopt"),
        ("alignments/relaxed.phy", 33, 33 * 2716, "Xenopeltis_unicolor"),
        ("alignments/rfam.sto", 13, 13 * 153, "AL627272.1/127686-127830"),
    ],
)
def test_real_files(file_name, record_count, base_count, first_id):
    records = read_sequences(get_real_data_path(f"formats/{file_name}"))
    assert len(records) == record_count
    assert sum(len(record.encode()) for record in records) == base_count
    assert parse_record_id(records[0].header) == first_id

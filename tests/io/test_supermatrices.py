"""Splitting a concatenated alignment by NEXUS charsets or a partition file."""

import re

import numpy as np
import pytest

import cladeweave as cw
from cladeweave.errors import InputError
from cladeweave.io.marker_files import read_marker_files
from support import run_command, write_file

ROW = "".join(np.random.default_rng(0).choice(list("ACGT"), 600))
GENES = {"rbcL": ROW[:300], "atpB": ROW[300:]}
GENE_CHARSETS = "charset rbcL = 1-300; charset atpB = 301-600;"


def write_nexus(path, commands, block_name="sets"):
    data = f"dimensions ntax=2 nchar=600;\nformat datatype=dna gap=-;\nmatrix\na {ROW}\nb {ROW}\n;"
    return write_file(path, f"#NEXUS\nbegin data;\n{data}\nend;\nbegin {block_name};\n{commands}\nend;\n")


def get_first_rows(records_by_marker):
    return {name: records[0].sequence for name, records in records_by_marker.items()}


@pytest.mark.parametrize("block_name", ["sets", "mrbayes"])
@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        (GENE_CHARSETS + "charpartition p = GTR+G:rbcL, HKY{2}:atpB;", GENES),
        ("[charset x = 1-99;] CHARSET * 'rbcL' = 1 - 300;\nCharSet atpB=301-.;", GENES),
        (r"charset all = 1-.; charset pos3 = 3-.\3; charset plastid = rbcL atpB;" + GENE_CHARSETS, GENES),
        (GENE_CHARSETS + "charset excluded = 5-9 20-90; charset stems = 280-310 320-330;", GENES),
        (r"charset rbcL_pos12 = 1-300\3 2-300\3; charset rbcL_pos3 = 3-300\3; charset atpB = 301-600;", GENES),
        ("charset rbcL = 1-400;", {"rbcL": ROW[:400], "m_401-600": ROW[400:]}),
        (r"charset pos1 = 1-.\3; charset pos2 = 2-.\3; charset pos3 = 3-.\3;", {"m": ROW}),
        ("charset variable = 101-200;", {"m": ROW}),
    ],
)
def test_charsets_give_markers(tmp_path, block_name, commands, expected):
    assert get_first_rows(read_marker_files([write_nexus(tmp_path / "m.nex", commands, block_name)])) == expected


@pytest.mark.parametrize(
    ("partitions", "expected"),
    [
        ("DNA, rbcL = 1-300\r\n\r\nGTR+G+FU{0.2/0.3/0.2/0.3},atpB=301-600\r\n", GENES),
        ("DNA, rbcL_1 = 1-300\\3\nDNA, rbcL_2 = 2-300/3, 3-300/3\nDNA, atpB = 301-600", GENES),
        (f"#nexus\nbegin sets;\n{GENE_CHARSETS}\nend;", GENES),
        (
            "DNA, s = 1-200, 401-600\nDNA, t = 201-400",
            {"s_1-200": ROW[:200], "t": ROW[200:400], "s_401-600": ROW[400:]},
        ),
    ],
)
def test_partition_file_overrides_charsets(tmp_path, partitions, expected):
    path = write_nexus(tmp_path / "m.nex", "charset x = 1-100; charset y = 101-600;")
    assert get_first_rows(read_marker_files([path], partitions_path=write_file(tmp_path / "p", partitions))) == expected


@pytest.mark.parametrize(
    ("second_row", "partitions", "expected_message"),
    [
        (ROW, "DNA, a = 1-601", "'1-601', which is not a range within the alignment's 600 columns"),
        (ROW, "DNA, a = 1-3x0", "'1-3x0', which is not a range"),
        (ROW, "DNA, a = 1-400\nDNA, b = 200-600", "'a', 'b' overlap in the columns 200-400"),
        (ROW, "rbcL 1 300", "line 1 is not a partition"),
        (ROW[1:], "DNA, a = 1-300", "the sequences differ in length"),
    ],
)
def test_invalid_partitions_are_rejected(tmp_path, second_row, partitions, expected_message):
    path = write_file(tmp_path / "m.fa", {"a": ROW, "b": second_row})
    with pytest.raises(InputError, match=re.escape(expected_message)):
        read_marker_files([path], partitions_path=write_file(tmp_path / "p", partitions))


def test_interfaces_accept_partitions_and_ranks(tmp_path):
    rows = {"a": ROW, "b": ROW[:300] + "-" * 300}
    partitions = write_file(tmp_path / "p", "DNA, rbcL = 1-300\nDNA, atpB = 301-600")
    taxonomy = write_file(tmp_path / "t.csv", "id,order,family,genus\na,O,F,G\nb,O,F,H")
    reference = cw.build_reference({"m": rows}, taxonomy=taxonomy, partitions=partitions, ranks=["order", "genus"])
    assert {marker.name: len(marker.sequences) for marker in reference.markers} == {"rbcL": 2, "atpB": 1}
    assert list(reference.taxa.ranks) == ["order", "genus"]

    inputs = ["--sequences", write_file(tmp_path / "m.fa", rows), "--partitions", partitions, "--taxonomy", taxonomy]
    stderr = run_command("build", *inputs, "--ranks", "order, genus", "--out", tmp_path / "ref").stderr
    assert "Ranks: order, genus\n" in stderr
    assert "atpB: 1 sequence" in stderr

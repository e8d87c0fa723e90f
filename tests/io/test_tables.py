"""Generic tables, tables of name pairs, and the table of calls."""

import pytest

from cladeweave.core.call import Call, RankCall
from cladeweave.errors import InputError
from cladeweave.io.calls import read_calls, tabulate_calls
from cladeweave.io.tables import format_tsv, read_matrix_table, read_name_list, read_name_pairs, read_rows, write_table
from support import AWKWARD_NAMES, write_file


def test_formulas_are_escaped_and_survive_a_round_trip(tmp_path):
    names = [*AWKWARD_NAMES, "+1", "@SUM(A1)", "'=quoted", "```id", "```"]
    text = format_tsv(["id", "n"], ([name, -1] for name in names))
    assert not any(line.startswith(("=", "+", "@")) for line in text.splitlines())
    _, *rows = read_rows(write_file(tmp_path / "table.tsv", text))
    assert [row.cells for row in rows] == [[name, "-1"] for name in names]


def test_markdown_fences_are_skipped(tmp_path):
    assert read_rows(write_file(tmp_path / "table", "```csv\na,b\n```\n")) == [(2, ["a", "b"])]


def test_name_list_is_literal_or_escaped(tmp_path):
    names = ['"dq', "'=q", "```x", "a,b", "=r", 's"t']
    text = "".join(f"{name}\n" for name in names[:4]) + format_tsv([names[4], "note"], [[names[5], "note"]])
    assert read_name_list(write_file(tmp_path / "names", text), [*names, "=q"]) == names


@pytest.mark.parametrize("header", ["", "id,x,y\n", ",0,1\n", "name,1,2\n", "key,0,1\n", "1,2\n"])
def test_matrix_header_is_optional(tmp_path, header):
    ids, _, values = read_matrix_table(write_file(tmp_path / "matrix", header + "a,0.5,1\nb,2,-3.5\n"))
    assert ids == ["a", "b"]
    assert values.tolist() == [[0.5, 1], [2, -3.5]]


def test_ambiguous_matrix_header_is_rejected(tmp_path):
    with pytest.raises(InputError, match="line 1 may be a header or a row of values"):
        read_matrix_table(write_file(tmp_path / "matrix", "a,0,1\nb,5,3\n"))


def test_quotation_mark_as_delimiter_is_rejected(tmp_path):
    with pytest.raises(InputError, match="line 1 declares the delimiter"):
        read_rows(write_file(tmp_path / "table.csv", 'sep="\na"b\n'))


@pytest.mark.parametrize(
    "text",
    [
        "a\tx\nb\ty z\n",
        "# comment\nTitle\nRecord ID,Sample name\na,x\nb,y  z\n",
        "new_name;notes;old_name\nx;1;a\ny z;2;b\n",
    ],
)
def test_name_pair_layouts(tmp_path, text):
    assert read_name_pairs(write_file(tmp_path / "pairs", text)) == {"a": "x", "b": "y z"}


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [("a\nb\n", "line 1 needs two names"), ("sep=,\na,x\na,y\n", "line 3 gives 'a' a second")],
)
def test_invalid_name_pairs_are_rejected(tmp_path, text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_name_pairs(write_file(tmp_path / "pairs", text))


def test_calls_survive_a_round_trip(tmp_path):
    accepted_call = Call(
        id="=q1",
        status="ok",
        rank="family",
        taxon="F",
        lineage="O;F",
        confidence=0.9,
        nearest="tip",
        identity=0.8,
        novel_rank="genus",
        markers="rbcL",
        strand="forward",
        bases=600,
        records="r1",
        by_rank={"family": RankCall(best_taxon="F", confidence=0.9, novelty=0.0)},
    )
    expected = [accepted_call, Call(id="q2", status="rejected", reason="too short")]
    write_table(tmp_path / "calls.tsv", tabulate_calls(expected, ["family", "genus"]))
    assert read_calls(tmp_path / "calls.tsv") == expected


def test_call_without_status_is_rejected(tmp_path):
    write_table(tmp_path / "calls.tsv", tabulate_calls([Call(id="q", status="")], []))
    with pytest.raises(InputError, match="line 2 is damaged"):
        read_calls(tmp_path / "calls.tsv")

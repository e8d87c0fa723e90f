import json
import shutil

import pytest

from cladeweave.core.splits import compare_splits
from cladeweave.io.newick import read_tree
from support import (
    assert_input_error,
    get_real_data_path,
    read_directory,
    read_fasta,
    read_table,
    run_command,
    write_file,
)


@pytest.fixture
def tree_option(data_directory):
    return ["--tree", data_directory / "tree.nwk"]


@pytest.fixture
def taxonomy_option(data_directory):
    return ["--taxonomy", data_directory / "taxonomy.tsv"]


def test_spelling_order_and_threads_do_not_change_reference(
    data_directory, reference_directory, tree_option, taxonomy_option, tmp_path
):
    header_formatters = {"marker1": lambda name: name.replace("_", " "), "marker2": lambda name: f"{name} gene"}
    sequence_options = []
    for index, (marker_name, format_header) in enumerate(header_formatters.items()):
        alignment = read_fasta(data_directory / f"aligned/{marker_name}.fasta")
        records = [(format_header(name), row.lower()) for name, row in reversed(alignment.items())]
        sequence_options += ["--sequences", write_file(tmp_path / f"{index}.dat", records), "--marker", marker_name]
    run_command("build", *sequence_options, *tree_option, *taxonomy_option, "--out", tmp_path / "ref", "--threads", 3)
    assert read_directory(tmp_path / "ref") == read_directory(reference_directory)


def test_reference_without_taxonomy_only_places(data_directory, tree_option, tmp_path):
    run_command("build", "--sequences", data_directory / "unaligned", *tree_option, "--out", tmp_path / "ref")
    inputs = ["--reference", tmp_path / "ref", "--queries", data_directory / "queries.fasta"]
    run_command("update", *inputs, "--out", tmp_path / "update")
    comparison = compare_splits(read_tree(data_directory / "true_tree.nwk"), read_tree(tmp_path / "update/tree.nwk"))
    assert comparison.tips_only_in_first == 0
    assert comparison.only_in_first <= 5

    assert "has no taxonomy" in assert_input_error("classify", *inputs, "--out", tmp_path / "calls.tsv")
    run_command("classify", *inputs, "--out", tmp_path / "calls.tsv", "--nearest-only")
    assert read_table(tmp_path / "calls.tsv") == read_table(tmp_path / "update/calls.tsv")


def test_reference_without_tree_only_classifies(data_directory, taxonomy_option, tmp_path):
    run_command("build", "--sequences", data_directory / "unaligned", *taxonomy_option, "--out", tmp_path / "ref")
    inputs = ["--reference", tmp_path / "ref", "--queries", data_directory / "queries.fasta"]
    assert "has no tree" in assert_input_error("update", *inputs, "--out", tmp_path / "update")

    run_command("classify", *inputs, "--out", tmp_path / "calls.tsv")
    true_genera = {row["id"]: row["genus"] for row in read_table(data_directory / "true_taxonomy.tsv")}
    genus_calls = [call for call in read_table(tmp_path / "calls.tsv") if call["rank"] == "genus"]
    assert sum(call["taxon"] == true_genera[call["id"]] for call in genus_calls) > 15


def test_directory_input_uses_only_alignments(data_directory, tree_option, tmp_path):
    shutil.copy(data_directory / "aligned/marker1.fasta", tmp_path / "m.aln.fasta")
    shutil.copy(data_directory / "unaligned/marker1.fasta", tmp_path / "m.fasta")
    shutil.copy(data_directory / "taxonomy.tsv", tmp_path)
    result = run_command("build", "--sequences", tmp_path, *tree_option, "--out", tmp_path / "ref")
    assert "alignment given" in result.stderr
    checks = json.loads((tmp_path / "ref/checks.json").read_text())
    assert [marker["alignment"] for marker in checks["markers"]] == ["given"]


def test_unmatched_records_and_tips_are_listed(reference_sequences, tree_option, tmp_path):
    (tip_name, sequence), *other_records = reference_sequences.items()
    path = write_file(tmp_path / "m.fa", [("misspelt", sequence), *other_records])
    command = ["build", "--sequences", path, *tree_option, "--out", tmp_path / "ref"]
    stderr = assert_input_error(*command)
    for expected_text in ("m.fa", "'misspelt'", tip_name, "--allow-unmatched"):
        assert expected_text in stderr

    run_command(*command, "--allow-unmatched")
    checks = json.loads((tmp_path / "ref/checks.json").read_text())
    assert checks["sequences_without_tip"] == ["misspelt"]
    assert checks["tips_without_sequence"] == [tip_name]


@pytest.mark.parametrize(
    ("fasta_template", "taxonomy", "expected_message"),
    [
        pytest.param(">a\n{0}\n>b\n{0}J", "id,genus\na,G\nb,G", "m.fa: record 'b': 'J' at position 61", id="not_dna"),
        pytest.param(">a\n{0}\n>a again\n{0}", "id,genus\na,G", "m.fa: more than one record is 'a'", id="duplicate"),
        pytest.param(">a\nACGT", "id,genus\na,G", "m.fa: no record has 30", id="too_short"),
        pytest.param(
            ">a\n{0}\n>b\n{0}",
            "id,genus\na,G\nb2,G",
            "m.fa: no row of --taxonomy matches the records 'b', and no record matches the rows 'b2'",
            id="unmatched_row",
        ),
        pytest.param(">a\n{0}", "id,genus\na,unidentified", "--taxonomy: no sequence has a named taxon", id="no_taxa"),
        pytest.param(">a\n{0}", None, "give --tree, --taxonomy or both", id="no_lineages"),
        pytest.param(">a\n" + "{0}" * 900, "id,genus\na,G", "limit of 50,000 bases", id="too_long"),
    ],
)
def test_invalid_input_is_rejected_without_output(
    reference_sequences, tmp_path, fasta_template, taxonomy, expected_message
):
    options = ["--taxonomy", write_file(tmp_path / "t.csv", taxonomy)] if taxonomy else []
    sequence = next(iter(reference_sequences.values()))[:60]
    path = write_file(tmp_path / "m.fa", fasta_template.format(sequence))
    input_paths = sorted(tmp_path.iterdir())
    assert expected_message in assert_input_error("build", "--sequences", path, *options, "--out", tmp_path / "ref")
    assert sorted(tmp_path.iterdir()) == input_paths


@pytest.mark.parametrize(
    ("file_name", "expected_tip_count", "expected_lineage"),
    [
        ("genbank/orchids.gbk.gz", 94, "Orchidaceae;Cypripedium;Cypripedium irapeanum"),
        ("fasta/dada2-lineage-only.fa.gz", 100, "Mycobacteriaceae;Mycobacterium"),
        ("fasta/silva-rna.fasta", 10, "Alcanivorax"),
        ("fasta/unite-headers.fasta", 5, "Glomeromycota"),
    ],
)
def test_lineages_are_read_from_real_records(tmp_path, file_name, expected_tip_count, expected_lineage):
    run_command("build", "--sequences", get_real_data_path(f"formats/{file_name}"), "--out", tmp_path)
    tips = read_table(tmp_path / "tips.tsv")
    assert len(tips) == expected_tip_count
    assert expected_lineage in ";".join(tips[0].values())

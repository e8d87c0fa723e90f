"""Updates and edits that write a new reference."""

import json

import numpy as np
import pytest

from cladeweave.alphabet import decode_sequence
from cladeweave.core.splits import compare_splits
from cladeweave.core.tree_edits import prune_tips, retain_tips
from cladeweave.io.newick import format_newick, read_tree
from cladeweave.io.reference import read_reference
from cladeweave.tree_update.reference.marker_edits import get_aligned_sequences
from support import (
    assert_input_error,
    generate_dna,
    mutate_sequence,
    read_directory,
    read_fasta,
    read_table,
    reverse_complement,
    run_command,
    write_file,
)


@pytest.fixture(scope="module")
def query_sequences(data_directory):
    """The sequences of each query, in marker order, by query name."""
    sequences_by_name = {}
    for header, sequence in read_fasta(data_directory / "queries.fasta").items():
        sequences_by_name.setdefault(header.split()[0], []).append(sequence)
    return sequences_by_name


def grow_reference(reference_directory, directory, records, *options):
    """Run `update` with its results in `directory / "results"`, and return the new reference's directory."""
    directory.mkdir(exist_ok=True)
    inputs = ["--reference", reference_directory, "--queries", write_file(directory / "queries.dat", records)]
    run_command("update", *inputs, "--out", directory / "results", "--out-reference", directory / "ref", *options)
    return directory / "ref"


def classify_queries(reference_directory, queries_path, output_path, *options):
    inputs = ["--reference", reference_directory, "--queries", queries_path]
    run_command("classify", *inputs, "--out", output_path, *options)
    return read_table(output_path)


def select_records(query_sequences, names):
    records = []
    for name in names:
        records += [(name, sequence) for sequence in query_sequences[name]]
    return records


def read_tip_sequences(reference_directory, tip_name):
    reference = read_reference(reference_directory)
    sequences = []
    for marker in reference.markers:
        sequence_by_tip = get_aligned_sequences(marker, reference.tip_names)
        if tip_name in sequence_by_tip:
            sequences.append(decode_sequence(sequence_by_tip[tip_name].bases))
    return sequences


def read_tip_rows(reference_directory):
    return {row["id"]: row for row in read_table(reference_directory / "tips.tsv")}


def format_genbank_record(accession, organism, sequence):
    lines = [
        f"LOCUS       {accession:<16}{len(sequence):>12} bp    DNA     linear   PLN 01-JAN-2027",
        "DEFINITION  A gene.",
        f"ACCESSION   {accession}",
        f"VERSION     {accession}.1",
        f"SOURCE      {organism}",
        f"  ORGANISM  {organism}",
        "            Eukaryota; Viridiplantae; Polypodiidae; Polypodiales; Aspleniaceae.",
        "FEATURES             Location/Qualifiers",
        "ORIGIN",
    ]
    lines += [f"{start + 1:>9} {sequence[start : start + 60].lower()}" for start in range(0, len(sequence), 60)]
    return "\n".join([*lines, "//\n"])


def test_sequential_updates_approximate_one_batch(
    data_directory, reference_directory, update_directory, query_sequences, tmp_path
):
    original_files = read_directory(reference_directory)
    original_tree = read_tree(data_directory / "tree.nwk")
    batch_tree = read_tree(update_directory / "tree.nwk")
    true_tree = read_tree(data_directory / "true_tree.nwk")
    batches = np.array_split(list(query_sequences), 12)
    grown_directory = reference_directory
    for update_number, names in enumerate(batches, 1):
        previous_tree = read_tree(grown_directory / "tree.nwk")
        records = select_records(query_sequences, names)
        grown_directory = grow_reference(grown_directory, tmp_path / str(update_number), records)
        grown_tree = read_tree(grown_directory / "tree.nwk")
        assert format_newick(prune_tips(grown_tree, names)) == format_newick(previous_tree)
    batch_missed_splits = compare_splits(true_tree, batch_tree).only_in_first
    assert compare_splits(true_tree, grown_tree).only_in_first <= batch_missed_splits + 2

    for name, expected_sequences in query_sequences.items():
        assert read_tip_sequences(grown_directory, name) == expected_sequences
    tip_rows = read_tip_rows(grown_directory)
    last_tip = tip_rows[batches[-1][0]]
    assert (last_tip["update"], last_tip["genus"]) == ("12", "")
    assert f"marker2: {last_tip['id']} in queries.dat" in last_tip["records"]
    assert tip_rows[original_tree.tip_names[0]]["update"] == "0"

    assert read_directory(reference_directory) == original_files
    grown_files = read_directory(grown_directory)
    calibration_names = [name for name in original_files if name.endswith(("confidence.npy", "novelty.npy"))]
    assert len(calibration_names) == 4
    for name in calibration_names:
        assert grown_files[name] == original_files[name]

    final_directory = grow_reference(grown_directory, tmp_path / "final", {"invalid": "A" * 300}, "--place-again")
    final_tree = read_tree(final_directory / "tree.nwk")
    assert format_newick(retain_tips(final_tree, original_tree.tip_names)) == format_newick(original_tree)
    assert compare_splits(final_tree, batch_tree).rf <= 2
    assert json.loads((tmp_path / "final/results/metrics.json").read_text())["placed_again"] == 30
    assert read_tip_rows(final_directory) == tip_rows


def test_tips_without_lineage_do_not_change_calls(
    data_directory, reference_directory, update_directory, query_sequences, tmp_path
):
    records = [(f"copy_{name}", sequence) for name, sequence in select_records(query_sequences, query_sequences)]
    grown_directory = grow_reference(reference_directory, tmp_path, records)
    actual = classify_queries(grown_directory, data_directory / "queries.fasta", tmp_path / "calls.tsv")
    expected = read_table(update_directory / "calls.tsv")
    assert [call["lineage"] for call in actual] == [call["lineage"] for call in expected]
    assert all(call["identity"] == "1.0" for call in actual)


def test_query_taxonomy_is_checked_and_stored(
    data_directory, reference_directory, update_directory, query_sequences, tmp_path, rng
):
    calls = read_table(update_directory / "calls.tsv")
    novel_call = next(call for call in calls if call["novel_rank"] == "genus")
    genus_call = next(call for call in calls if call["rank"] == "genus")
    taxonomy_rows = read_table(data_directory / "taxonomy.tsv")
    wrong_lineage = next(row for row in taxonomy_rows if row["order"] != genus_call["order_best"])
    taxonomy_path = write_file(
        tmp_path / "taxonomy.csv",
        "Genus,ID,Family\n"
        f"Newgenus,{novel_call['id']},{novel_call['taxon'].lower()}\n"
        f"{wrong_lineage['genus']},{genus_call['id']},\n",
    )
    records = select_records(query_sequences, [novel_call["id"], genus_call["id"]])
    grown_directory = grow_reference(reference_directory, tmp_path, records, "--query-taxonomy", taxonomy_path)
    [conflict] = read_table(tmp_path / "results/conflicts.tsv")
    assert (conflict["id"], conflict["rank"]) == (genus_call["id"], "order")
    assert (conflict["given"], conflict["called"]) == (wrong_lineage["order"], genus_call["order_best"])

    relative = [("relative", mutate_sequence(sequence, 0.005, rng)) for sequence in query_sequences[novel_call["id"]]]
    relative_path = write_file(tmp_path / "relative.fa", relative)
    [relative_call] = classify_queries(grown_directory, relative_path, tmp_path / "calls.tsv")
    assert relative_call["lineage"] == f"{novel_call['lineage']};Newgenus"

    inputs = ["--reference", reference_directory, "--queries", relative_path, "--query-taxonomy", taxonomy_path]
    assert "match no sample" in assert_input_error("update", *inputs, "--out", tmp_path / "unused")


def test_grouping_by_organism_selects_best_records(
    reference_directory, update_directory, query_sequences, tmp_path, rng
):
    genus_call = next(call for call in read_table(update_directory / "calls.tsv") if call["rank"] == "genus")
    marker1, marker2 = query_sequences[genus_call["id"]]
    plastome = (
        generate_dna(40_000, rng)
        + marker2
        + generate_dna(60_000, rng)
        + reverse_complement(marker1)
        + generate_dna(50_000, rng)
    )
    records = [
        ("AA1", "Asplenium novum", marker1[:300]),
        ("AA2", "Asplenium novum", marker1[:200] + "N" * 350 + marker1[550:]),
        ("AA3", "Asplenium novum", marker1[:500]),
        ("AA4", "Asplenium novum", marker2),
        ("AA5", "Asplenium totum", plastome),
        ("AA6", "Asplenium sp.", marker1),
        ("AA7", "Asplenium sp.", marker2),
    ]
    genbank_text = "".join(format_genbank_record(*record) for record in records)
    grouping = ["--group-by", "organism"]
    grown_directory = grow_reference(reference_directory, tmp_path, genbank_text, *grouping)
    calls = read_table(tmp_path / "results/calls.tsv")
    assert [(call["id"], call["records"]) for call in calls] == [
        ("Asplenium_novum", "AA3.1;AA4.1"),
        ("Asplenium_totum", "AA5.1;AA5.1"),
        ("Asplenium_sp._AA6.1", "AA6.1"),
        ("Asplenium_sp._AA7.1", "AA7.1"),
    ]
    assert read_tip_rows(grown_directory)["Asplenium_novum"]["species"] == "Asplenium novum"
    assert len(read_table(tmp_path / "results/conflicts.tsv")) == 4

    options = ["--reference", reference_directory, *grouping]
    shard_directory = tmp_path / "shards"
    run_command("split", *options, "--queries", tmp_path / "queries.dat", "--shard-size", 1, "--out", shard_directory)
    assert classify_queries(reference_directory, shard_directory, tmp_path / "sharded.tsv", *grouping) == calls

    unannotated_path = write_file(tmp_path / "unannotated.fa", {"x": marker1})
    stderr = assert_input_error("classify", *options, "--queries", unannotated_path, "--out", tmp_path / "unused")
    assert "names no organism" in stderr


@pytest.mark.parametrize(
    "table_text", ["AA1\tmine\nAA2.1\tmine\n", "My samples\n\nSample ID;Accession\r\nmine;AA1\r\nmine;AA2\r\n;\r\n"]
)
def test_sample_table_groups_records(reference_directory, query_sequences, tmp_path, table_text):
    marker1, marker2 = next(iter(query_sequences.values()))
    queries_path = write_file(tmp_path / "queries.fa", {"AA1.2 a gene": marker1, "AA2.1": marker2})
    calls_path = tmp_path / "calls.tsv"
    command = ["classify", "--reference", reference_directory, "--queries", queries_path, "--out", calls_path]
    run_command(*command, "--sample-table", write_file(tmp_path / "complete", table_text))
    assert [(call["id"], call["markers"]) for call in read_table(calls_path)] == [("mine", "marker1;marker2")]

    stderr = assert_input_error(*command, "--sample-table", write_file(tmp_path / "incomplete", "AA1,mine"))
    assert "no row for the records 'AA2.1'" in stderr


def test_add_marker_keeps_tree_and_existing_sequence(reference_directory, query_sequences, tmp_path):
    name, *_, other_name = query_sequences
    marker1, marker2 = query_sequences[name]
    first_directory = grow_reference(reference_directory, tmp_path / "first", {name: marker1})
    records = [(name, query_sequences[other_name][0]), (name, marker2)]
    second_directory = grow_reference(first_directory, tmp_path / "second", records, "--on-existing", "add-marker")
    assert read_tip_sequences(second_directory, name) == [marker1, marker2]
    assert (second_directory / "tree.nwk").read_text() == (first_directory / "tree.nwk").read_text()
    [call] = read_table(tmp_path / "second/results/calls.tsv")
    assert "already a tip of the reference, with marker1" in call["reason"]


def test_replace_moves_only_that_tip(data_directory, reference_directory, tmp_path):
    tree = read_tree(data_directory / "tree.nwk")
    tip_name, *_, distant_name = tree.tip_names
    records = [(tip_name, sequence) for sequence in read_tip_sequences(reference_directory, distant_name)]
    grown_directory = grow_reference(reference_directory, tmp_path, records, "--on-existing", "replace")
    new_tree = read_tree(grown_directory / "tree.nwk")
    assert new_tree.parents[new_tree.node_of_tip[tip_name]] == new_tree.parents[new_tree.node_of_tip[distant_name]]
    assert format_newick(prune_tips(new_tree, [tip_name])) == format_newick(prune_tips(tree, [tip_name]))


def test_replace_keeps_other_markers_and_lineage(data_directory, reference_directory, query_sequences, tmp_path):
    tip_name = read_tree(data_directory / "tree.nwk").tip_names[0]
    new_marker1, _ = next(iter(query_sequences.values()))
    _, old_marker2 = read_tip_sequences(reference_directory, tip_name)
    # The new sequence is from another lineage than the tip's other marker, so screening would reject it.
    options = ["--on-existing", "replace", "--keep-flagged"]
    grown_directory = grow_reference(reference_directory, tmp_path, {tip_name: new_marker1}, *options)
    assert read_tip_sequences(grown_directory, tip_name) == [new_marker1, old_marker2]
    assert read_tip_rows(grown_directory)[tip_name]["species"] == tip_name.replace("_", " ")


def test_edit_removes_and_renames_tips(data_directory, trained_reference_directory, tmp_path):
    tree = read_tree(data_directory / "tree.nwk")
    removed_names = tree.tip_names[:9]
    old_name = tree.tip_names[20]
    remove_path = write_file(tmp_path / "remove.txt", "\r\n".join(removed_names).replace("_", " "))
    rename_path = write_file(tmp_path / "rename.csv", f"old,new\n{old_name},d'Or (1)")
    edited_directory = tmp_path / "ref"
    command = ["edit", "--reference", trained_reference_directory, "--out", edited_directory]
    run_command(*command, "--remove", remove_path, "--rename", rename_path)
    expected_newick = format_newick(prune_tips(tree, removed_names)).replace(f"{old_name}:", "'d''Or (1)':")
    assert (edited_directory / "tree.nwk").read_text() == expected_newick + "\n"

    records = [("query", sequence) for sequence in read_tip_sequences(trained_reference_directory, old_name)]
    queries_path = write_file(tmp_path / "queries.fa", records)
    [original_call] = classify_queries(trained_reference_directory, queries_path, tmp_path / "original.tsv")
    [edited_call] = classify_queries(edited_directory, queries_path, tmp_path / "edited.tsv")
    assert edited_call == original_call | {"nearest": "d'Or (1)"}

    assert "no tip 'nobody'" in assert_input_error(*command, "--remove", write_file(remove_path, "nobody"))
    write_file(rename_path, f"{old_name}\t{tree.tip_names[30]}")
    assert "more than one tip would be named" in assert_input_error(*command, "--rename", rename_path)


def test_related_novel_samples_form_one_candidate(reference_directory, reference_sequences, tmp_path, rng):
    sequences = list(reference_sequences.values())
    ancestors = {"a": mutate_sequence(sequences[0], 0.14, rng), "b": mutate_sequence(sequences[70], 0.14, rng)}
    records = {}
    for prefix, ancestor in ancestors.items():
        for index in range(3):
            records[f"{prefix}{index}"] = mutate_sequence(ancestor, 0.005, rng)
    records["not_novel"] = sequences[0]
    grow_reference(reference_directory, tmp_path, records)
    candidates = read_table(tmp_path / "results/candidates.tsv")
    assert sorted(row["members"] for row in candidates) == ["a0;a1;a2", "b0;b1;b2"]


def test_outputs_never_replace_input_reference(data_directory, reference_directory, tmp_path):
    command = ["update", "--queries", data_directory / "queries.fasta", "--on-existing", "skip", "--reference"]
    results_directory = tmp_path / "results"
    nested_reference = results_directory / "ref"
    separate_reference = tmp_path / "ref"
    run_command(*command, reference_directory, "--out", results_directory, "--out-reference", nested_reference)
    run_command(*command, nested_reference, "--out", tmp_path / "second", "--out-reference", separate_reference)
    expected_files = read_directory(tmp_path)

    assert "would replace the input" in assert_input_error(*command, nested_reference, "--out", results_directory)
    outputs = ["--out", tmp_path / "third", "--out-reference", separate_reference]
    assert "would replace the input" in assert_input_error(*command, separate_reference, *outputs)
    assert read_directory(tmp_path) == expected_files

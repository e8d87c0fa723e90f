"""Tests the `update` command, and the separate steps that it is equivalent to."""

import json
import re

import numpy as np
import pytest

import cladeweave as cw
from cladeweave.core.splits import compare_splits
from cladeweave.core.tree import Tree
from cladeweave.core.tree_edits import Graft, graft_subtrees, prune_tips, retain_tips
from cladeweave.io.cigar import format_cigar, parse_cigar
from cladeweave.io.newick import format_newick, read_tree
from cladeweave.tree_update.placement import insertion
from support import (
    assert_input_error,
    get_real_data_path,
    read_directory,
    read_fasta,
    read_table,
    reverse_complement,
    run_command,
    write_file,
)

QUERY_COUNT = 30  # in the `data_directory` fixture
FERN_MARKERS = ["atpA", "atpB", "matK", "rbcL", "rps4", "rps4-trnS", "trnL-trnF"]


def run_update_command(reference_directory, query_path, output_directory, *options):
    run_command(
        "update", "--reference", reference_directory, "--queries", query_path, "--out", output_directory, *options
    )


def count_missed_splits(true_tree, tree):
    comparison = compare_splits(true_tree, tree)
    assert comparison.tips_only_in_first == 0
    return comparison.only_in_first


def attach_to_nearest_tips(tree, calls):
    """Return the baseline for placement: `tree` with each query as the sister of its nearest reference sequence."""
    grafts = []
    for call in calls:
        subtree = Tree(parents=np.array([-1]), branch_lengths=np.zeros(1), labels=[call["id"]])
        grafts.append(Graft(tree.node_of_tip[call["nearest"]], 0.5, subtree))
    return graft_subtrees(tree, grafts)


def read_calls_without_strand(output_directory):
    return {call["id"]: call | {"strand": ""} for call in read_table(output_directory / "calls.tsv")}


def test_updated_tree_is_accurate_and_contains_the_input_tree(data_directory, update_directory):
    true_tree_path = data_directory / "true_tree.nwk"
    input_tree = read_tree(data_directory / "tree.nwk")
    updated_tree = read_tree(update_directory / "tree.nwk")
    calls = read_table(update_directory / "calls.tsv")
    comparison = json.loads(run_command("compare", true_tree_path, update_directory / "tree.nwk").stdout)
    assert comparison["shared_tips"] == 150

    # The update misses 0 splits and the baseline 28. EPA-ng misses 13 per 100 simulated queries, or 4 per 30.
    max_missed_splits = 2
    baseline_tree = attach_to_nearest_tips(input_tree, calls)
    assert comparison["only_in_first"] <= max_missed_splits
    assert count_missed_splits(read_tree(true_tree_path), baseline_tree) > max_missed_splits

    assert format_newick(retain_tips(updated_tree, input_tree.tip_names)) == format_newick(input_tree)
    assert {call["markers"] for call in calls} == {"marker1;marker2"}
    metrics = json.loads((update_directory / "metrics.json").read_text())
    assert metrics["samples"] == {"total": QUERY_COUNT, "inserted": QUERY_COUNT, "rejected": 0}


def test_sharded_steps_equal_one_update(data_directory, reference_directory, update_directory, tmp_path):
    records = list(read_fasta(data_directory / "queries.fasta").items())
    first_marker_records = records[:QUERY_COUNT]
    second_marker_records = records[QUERY_COUNT:]
    reference_options = ["--reference", reference_directory]
    call_options = []
    placement_options = []
    calls = []
    for shard_index, shard in enumerate([slice(0, 11), slice(11, QUERY_COUNT)]):
        shard_records = first_marker_records[shard] + second_marker_records[shard]
        query_path = write_file(tmp_path / f"{shard_index}.fa", shard_records)
        call_path = tmp_path / f"{shard_index}.tsv"
        placement_path = tmp_path / f"{shard_index}.jplace"
        evidence_path = tmp_path / f"{shard_index}.evidence.tsv"
        output_options = ["--out", call_path, "--out-evidence", evidence_path]
        run_command("classify", *reference_options, "--queries", query_path, *output_options)
        run_command("place", *reference_options, "--queries", query_path, "--out", placement_path)
        call_options += ["--calls", call_path, "--evidence", evidence_path]
        placement_options += ["--placements", placement_path]
        calls += read_table(call_path)

    tree_path = tmp_path / "tree.nwk"
    report_directory = tmp_path / "report"
    insert_arguments = ["insert", *reference_options, "--out", tree_path]
    report_arguments = ["report", *reference_options, "--tree", tree_path, *call_options, "--out", report_directory]
    run_command(*insert_arguments, *placement_options)
    run_command(*report_arguments, *placement_options)
    assert tree_path.read_bytes() == (update_directory / "tree.nwk").read_bytes()
    assert calls == read_table(update_directory / "calls.tsv")
    for file_name in ("report.html", "metrics.json", "placements.tsv", "itol.txt"):
        assert (report_directory / file_name).read_bytes() == (update_directory / file_name).read_bytes()

    # Repeating a shard, or omitting one, is an error.
    assert "one shard" in assert_input_error(*insert_arguments, *placement_options, *placement_options)
    assert "disagree" in assert_input_error(*report_arguments, *placement_options[:2])


def test_shards_keep_the_samples_that_are_grouped_by_file(data_directory, reference_directory, tmp_path):
    sequences = list(read_fasta(data_directory / "queries.fasta").values())
    sample_ids = ["isolate A", "isolate B", "GCF_1.2"]
    options = ["--reference", reference_directory, "--group-by", "file"]
    query_options = []
    for index, sample_id in enumerate(sample_ids):
        contigs = {"contig1": sequences[index], "contig2": sequences[QUERY_COUNT + index]}
        query_options += ["--queries", write_file(tmp_path / f"{sample_id}.fna", contigs)]
    run_command("classify", *options, *query_options, "--out", tmp_path / "expected.tsv")

    run_command("split", *options, *query_options, "--shard-size", 2, "--out", tmp_path / "shards")
    calls = []
    for shard_path in sorted(tmp_path.glob("shards/*.fasta")):
        run_command("classify", *options, "--queries", shard_path, "--out", tmp_path / "calls.tsv")
        calls += read_table(tmp_path / "calls.tsv")
    assert [call["id"] for call in calls] == sample_ids
    assert calls == read_table(tmp_path / "expected.tsv")


def test_results_ignore_query_order_and_strand(data_directory, reference_directory, update_directory, tmp_path, rng):
    queries = read_fasta(data_directory / "queries.fasta")
    records = [(header, reverse_complement(sequence)) for header, sequence in queries.items()]
    query_path = write_file(tmp_path / "queries.fa", [records[index] for index in rng.permutation(len(records))])
    output_directory = tmp_path / "output"
    run_update_command(reference_directory, query_path, output_directory, "--threads", 4)
    assert (output_directory / "tree.nwk").read_bytes() == (update_directory / "tree.nwk").read_bytes()
    assert read_calls_without_strand(output_directory) == read_calls_without_strand(update_directory)

    # With the original queries, every file equals that of one thread, also when it replaces an earlier output.
    run_update_command(reference_directory, data_directory / "queries.fasta", output_directory, "--threads", 4)
    assert read_directory(output_directory) == read_directory(update_directory)


def test_jplace_conforms_to_version_3(update_directory):
    document = json.loads((update_directory / "placements.jplace").read_text())
    edges = re.findall(r":([^{]+)\{(\d+)\}", document["tree"])
    edge_lengths = [float(length) for length, _ in edges]
    assert document["version"] == 3
    assert [int(number) for _, number in edges] == list(range(239))
    assert len(document["placements"]) == QUERY_COUNT
    for placement in document["placements"]:
        candidates = [dict(zip(document["fields"], row, strict=True)) for row in placement["p"]]
        assert sum(candidate["like_weight_ratio"] for candidate in candidates) == pytest.approx(1)
        for candidate in candidates:
            assert 0 <= candidate["distal_length"] <= edge_lengths[candidate["edge_num"]]


def test_cigars_round_trip(rng):
    for _ in range(50):
        is_insertion = rng.random(20) < 0.3
        columns = np.where(is_insertion, -1, np.sort(rng.choice(40, 20, replace=False)))
        assert parse_cigar(format_cigar(columns), 20, 40).tolist() == columns.tolist()


@pytest.mark.parametrize(
    ("original_text", "corrupted_text", "expected_message"),
    [
        ('"reference": "', '"reference": "0', "another reference"),
        ('"cigar": "', '"cigar": "9999D', "damaged"),
        ('"p": [[', '"p": [[9999', "damaged"),
        ('"metadata"', '"other"', "not from cladeweave"),
    ],
)
def test_insert_rejects_invalid_placements(
    reference_directory, update_directory, tmp_path, original_text, corrupted_text, expected_message
):
    document = (update_directory / "placements.jplace").read_text()
    path = write_file(tmp_path / "placements.jplace", document.replace(original_text, corrupted_text, 1))
    stderr = assert_input_error(
        "insert", "--reference", reference_directory, "--placements", path, "--out", tmp_path / "tree.nwk"
    )
    assert expected_message in stderr


def test_update_rejects_too_many_samples(data_directory, reference_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(insertion, "MAX_SAMPLE_COUNT", QUERY_COUNT - 1)
    stderr = assert_input_error(
        "update", "--reference", reference_directory, "--queries", data_directory / "queries.fasta", "--out", tmp_path
    )
    assert "30 samples are over the limit of 29" in stderr


@pytest.mark.parametrize(
    ("marker_names", "max_missed_splits"),
    [
        # The update misses 122 splits and the baseline 274. In docs/benchmarks.md, on other held-out tips, EPA-ng
        # misses 146 where the update misses 107.
        pytest.param(["rbcL"], 134, id="rbcL"),
        # The update misses 65 splits and the baseline about 500. EPA-ng accepts only one marker.
        pytest.param(FERN_MARKERS, 80, id="seven-markers"),
    ],
)
def test_accuracy_on_held_out_ferns(tmp_path, rng, marker_names, max_missed_splits):
    fern_directory = get_real_data_path("markers/ferns-ftol")
    alignments = {name: read_fasta(fern_directory / f"{name}.aln.fasta.gz") for name in marker_names}
    true_tree = retain_tips(read_tree(fern_directory / "tree.nwk"), set().union(*alignments.values()))
    held_out_names = set(rng.choice(true_tree.tip_names, 200, replace=False).tolist())
    input_tree = prune_tips(true_tree, held_out_names)

    marker_directory = tmp_path / "markers"
    marker_directory.mkdir()
    query_records = []
    for marker_name, alignment in alignments.items():
        reference_records = {name: sequence for name, sequence in alignment.items() if name not in held_out_names}
        write_file(marker_directory / f"{marker_name}.fa", reference_records)
        query_records += [(name, sequence) for name, sequence in alignment.items() if name in held_out_names]
    tree_path = write_file(tmp_path / "tree.nwk", format_newick(input_tree))
    inputs = ["--sequences", marker_directory, "--tree", tree_path, "--taxonomy", fern_directory / "taxonomy.tsv"]
    run_command("build", *inputs, "--out", tmp_path / "reference")
    query_path = write_file(tmp_path / "queries.fa", query_records)
    # Every held-out tip is scored, although screening takes one of these public records for a chimera.
    run_update_command(tmp_path / "reference", query_path, tmp_path / "output", "--keep-flagged")
    default_calls = cw.classify_sequences(tmp_path / "reference", query_path).calls
    assert sum(not call.is_accepted for call in default_calls) < 0.01 * len(held_out_names)

    updated_tree = read_tree(tmp_path / "output/tree.nwk")
    calls = read_table(tmp_path / "output/calls.tsv")
    assert format_newick(prune_tips(updated_tree, held_out_names)) == format_newick(input_tree)
    assert count_missed_splits(true_tree, updated_tree) <= max_missed_splits
    assert count_missed_splits(true_tree, attach_to_nearest_tips(input_tree, calls)) > max_missed_splits
    # The classifier gets 193 and 194 genera right, as does the nearest sequence, so this only detects regressions.
    assert sum(call["genus_best"] == call["id"].split("_")[0] for call in calls) >= 190

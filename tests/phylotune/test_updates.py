import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from cladeweave.core.splits import compare_splits
from cladeweave.core.subtrees import extract_clade
from cladeweave.core.tree_edits import Graft, graft_subtrees
from cladeweave.io.newick import read_tree
from cladeweave.phylotune import subtrees
from support import AWKWARD_NAMES, assert_input_error, read_fasta, read_table, require_resource, run_command, write_file

PHYLOTUNE_UPDATE = ["update", "--method", "phylotune"]


@pytest.fixture(autouse=True, scope="module")
def require_programs():
    for name in ("mafft", "raxmlHPC", "fasttree", "iqtree2"):
        require_resource(shutil.which(name), name)


@pytest.fixture
def query_options(data_directory, tmp_path):
    """The option `--queries` with six samples whose names need quoting."""
    records = [
        (header.split()[0], sequence) for header, sequence in read_fasta(data_directory / "queries.fasta").items()
    ]
    new_names = dict(zip([sample_id for sample_id, _ in records[12:18]], AWKWARD_NAMES, strict=False))
    renamed_records = [(new_names[sample_id], sequence) for sample_id, sequence in records if sample_id in new_names]
    return ["--queries", write_file(tmp_path / "renamed.fasta", renamed_records)]


def attach_to_nearest_tips(tree, calls, true_tree):
    """Return the tree of the trivial method that makes each sample the sister of its nearest sequence."""
    grafts = [
        Graft(tree.node_of_tip[call["nearest"]], 0.5, extract_clade(true_tree, true_tree.node_of_tip[call["id"]]))
        for call in calls
    ]
    return graft_subtrees(tree, grafts)


def test_full_length_update_is_accurate_without_torch(data_directory, reference_directory, tmp_path):
    inputs = ["--reference", reference_directory, "--queries", data_directory / "queries.fasta"]
    command = [sys.executable, "-X", "importtime", "-m", "cladeweave", *PHYLOTUNE_UPDATE, *inputs, "--out", tmp_path]
    import_log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "cladeweave.phylotune.rebuild" in import_log
    assert "torch" not in import_log

    reference_tree = read_tree(data_directory / "tree.nwk")
    true_tree = read_tree(data_directory / "true_tree.nwk")
    actual_tree = read_tree(tmp_path / "tree.nwk")
    trivial_tree = attach_to_nearest_tips(reference_tree, read_table(tmp_path / "calls.tsv"), true_tree)
    comparison = compare_splits(true_tree, actual_tree)
    trivial_error_count = compare_splits(true_tree, trivial_tree).only_in_first
    moved_split_count = compare_splits(reference_tree, actual_tree).only_in_first
    assert comparison.shared_tips == 150
    assert comparison.only_in_first < min(20, trivial_error_count / 2)
    assert json.loads((tmp_path / "metrics.json").read_text())["phylotune"]["rebuilt"] >= 20
    assert len(read_table(tmp_path / "moved_splits.tsv")) == moved_split_count > 0


def test_sharded_steps_equal_update(trained_reference_directory, query_options, tmp_path):
    reference = ["--reference", trained_reference_directory]
    calls = ["--calls", tmp_path / "calls.tsv"]
    parts = ["-K", 4, "-M", 2]
    program = ["--program", "fasttree"]
    run_command(*PHYLOTUNE_UPDATE, *reference, *query_options, *parts, *program, "--out", tmp_path / "update")

    evidence_path = tmp_path / "evidence.tsv"
    run_command(
        "classify", *reference, *query_options, "--out", tmp_path / "calls.tsv", "--out-evidence", evidence_path
    )
    run_command("clades", *reference, *query_options, *calls, "--out", tmp_path / "clades")
    run_command("regions", *reference, "--clades", tmp_path / "clades", *parts, "--out", tmp_path / "regions")
    shard_options = []
    for path in sorted(tmp_path.glob("regions/*.json"), reverse=True):
        run_command("subtree", "--clades", path, *program, "--out", tmp_path / path.stem)
        shard_options += ["--clades", tmp_path / path.stem]
    placements = ["--placements", tmp_path / "clades/placements.jplace"]
    graft_command = ["graft", *reference, *placements, "--out", tmp_path / "graft"]
    assert "give every clade" in assert_input_error(*graft_command, *shard_options[2:])
    assert "no tree yet" in assert_input_error(*graft_command, "--clades", tmp_path / "regions")
    run_command(*graft_command, *shard_options)
    graft_outputs = ["--tree", tmp_path / "graft/tree.nwk", "--grafted", tmp_path / "graft"]
    report_inputs = [*graft_outputs, *calls, *placements, "--evidence", evidence_path]
    run_command("report", *reference, *report_inputs, "--out", tmp_path / "report")

    step_files = [
        "graft/tree.nwk",
        "graft/samples.tsv",
        "regions/regions.tsv",
        "clades/clades.tsv",
        "report/report.html",
    ]
    for relative_path in step_files:
        path = tmp_path / relative_path
        assert path.read_bytes() == (tmp_path / "update" / path.name).read_bytes(), relative_path
    assert set(AWKWARD_NAMES[:6]) < set(read_tree(tmp_path / "update/tree.nwk").tip_names)
    votes = read_table(tmp_path / "update/regions.tsv")
    assert 2 * sum(vote["kept"] == "True" for vote in votes) == len(votes) > 0


def test_clades_are_disjoint_with_taxa_inside_and_outgroups_outside(
    data_directory, reference_directory, update_directory, tmp_path
):
    inputs = ["--queries", data_directory / "queries.fasta", "--calls", update_directory / "calls.tsv"]
    run_command("clades", "--reference", reference_directory, *inputs, "--out", tmp_path)
    tree = read_tree(data_directory / "tree.nwk")
    lineages = read_table(data_directory / "taxonomy.tsv")
    all_tip_names = []
    for path in tmp_path.glob("clade*.json"):
        clade = json.loads(path.read_text())
        tip_names = set(extract_clade(tree, clade["node"]).tip_names)
        parent_tip_names = set(extract_clade(tree, tree.parents[clade["node"]]).tip_names)
        assert tip_names == {row["id"] for row in lineages if set(row.values()) & set(clade["units"])}
        assert clade["outgroup"] in parent_tip_names - tip_names
        all_tip_names += tip_names
    assert len(set(all_tip_names)) == len(all_tip_names) > 0


def test_samples_of_oversized_clades_are_inserted(data_directory, reference_directory, update_directory, tmp_path):
    inputs = ["--reference", reference_directory, "--queries", data_directory / "queries.fasta"]
    result = run_command(*PHYLOTUNE_UPDATE, *inputs, "--program", "fasttree", "--max-clade", 4, "--out", tmp_path)
    assert "over the limit of 4" in result.stderr
    assert {row["method"] for row in read_table(tmp_path / "samples.tsv")} == {"rebuilt", "inserted"}
    expected_tip_names = sorted(read_tree(update_directory / "tree.nwk").tip_names)
    assert sorted(read_tree(tmp_path / "tree.nwk").tip_names) == expected_tip_names


def test_iqtree_gives_every_branch_a_length(reference_directory, query_options, tmp_path):
    options = ["--program", "iqtree", "--regions", "variable", "--out", tmp_path / "update"]
    run_command(*PHYLOTUNE_UPDATE, "--reference", reference_directory, *query_options, *options)
    assert "rebuilt" in {row["method"] for row in read_table(tmp_path / "update/samples.tsv")}
    branch_lengths = read_tree(tmp_path / "update/tree.nwk").branch_lengths[1:]
    assert np.isfinite(branch_lengths).all()
    assert (branch_lengths >= 0).all()


def test_invalid_options_and_missing_programs_are_reported(reference_directory, query_options, tmp_path, monkeypatch):
    options = ["--reference", reference_directory, *query_options, "--out", tmp_path / "update"]
    assert "need --method phylotune" in assert_input_error("update", *options, "--parts", 4)
    assert "need --method phylotune" in assert_input_error("update", *options, "--regions", "full")
    assert "cladeweave train" in assert_input_error(*PHYLOTUNE_UPDATE, *options, "--regions", "high")
    stderr = assert_input_error(*PHYLOTUNE_UPDATE, *options, "--keep", 4)
    assert "--keep 4 is greater than --parts 3; keep fewer" in stderr
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "apt install mafft" in assert_input_error(*PHYLOTUNE_UPDATE, *options)


def test_threaded_raxml_is_not_oversubscribed(tmp_path, monkeypatch):
    for name in ("mafft", "raxmlHPC", "raxmlHPC-PTHREADS"):
        write_file(tmp_path / name, "").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    worker_counts = []

    def record_worker_count(_function, _items, worker_count, _label):
        worker_counts.append(worker_count)
        return []

    monkeypatch.setattr(subtrees, "map_in_threads", record_worker_count)
    subtrees.build_subtrees([], subtrees.SubtreeBuilder("raxml", 0), 7)
    subtrees.build_subtrees([], subtrees.SubtreeBuilder("raxml", 0), 2)
    assert worker_counts == [3, 1]

"""Run the pipeline and its modules in real Nextflow, and compare the results with the single-process commands'."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cladeweave.io.newick import quote_label
from examples import NAME_WITH_SHELL_SYNTAX
from steps import STEPS
from support import ROOT, assert_input_error, read_table, require_resource, run_command, write_file

pytestmark = pytest.mark.engines
TIMEOUT_SECONDS = 900


def run_nextflow(directory, *arguments, expect_failure=False):
    """Run Nextflow in `directory` with `cladeweave` on its path, check its exit status, and return its output."""
    require_resource((ROOT / ".engines/nextflow").exists(), "Nextflow (tests/engines/install)")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = [ROOT / "tests/engines/nextflow", *map(str, arguments)]
    process = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    output = process.stdout + process.stderr
    assert (process.returncode != 0) == expect_failure, output
    return output


def run_pipeline(directory, rows, *arguments, expect_failure=False):
    """Run the pipeline on a sample sheet of `rows`, with its results in `directory / "out"`."""
    # As from a spreadsheet program: a byte order mark, a capitalised header and a trailing empty row.
    with (directory / "sheet.csv").open("w", encoding="utf-8-sig") as sheet:
        csv.writer(sheet).writerows([("Sample", "fasta"), *rows, ()])
    write_file(directory / "small.config", "process.resourceLimits = [cpus: 1, memory: 2.GB]")
    command = ["run", ROOT, "-c", "small.config", "--input", "sheet.csv", "--outdir", "out", *arguments]
    return run_nextflow(directory, *command, expect_failure=expect_failure)


def list_executed_tasks(directory):
    """Return the names of the last run's tasks that were not cached, such as `SPLIT (new)`."""
    trace = read_table(directory / "out/pipeline_info/trace.tsv")
    return sorted(row["name"].split("CLADEWEAVE_")[1] for row in trace if row["status"] != "CACHED")


def count_executed_tasks(directory, process_name):
    return sum(name.startswith(process_name) for name in list_executed_tasks(directory))


def assert_same_files(actual_directory, expected_directory, relative_paths):
    """Compare files of the pipeline with the command's, which are all at the top of `expected_directory`."""
    for relative_path in relative_paths:
        expected = (expected_directory / Path(relative_path).name).read_bytes()
        assert (actual_directory / relative_path).read_bytes() == expected, relative_path


def test_update_equals_command_and_resumes(data_directory, update_directory, tmp_path):
    # One file per marker, so that every sample spans two rows.
    lines = (data_directory / "queries.fasta").read_text().splitlines(keepends=True)
    rows = []
    for index, marker_lines in enumerate([lines[:60], lines[60:]]):
        path = write_file(tmp_path / f"{NAME_WITH_SHELL_SYNTAX}{index}.fa", "".join(marker_lines))
        rows.append((NAME_WITH_SHELL_SYNTAX, path.name))
    options = [
        *("--sequences", data_directory / "aligned"),
        *("--tree", data_directory / "tree.nwk"),
        *("--taxonomy", data_directory / "taxonomy.tsv"),
        *("--samples_per_shard", 16),
    ]
    run_pipeline(tmp_path, rows, *options)

    [batch_directory] = tmp_path.glob("out/a_b*")
    compared_paths = ["tree.nwk", "calls.tsv", "evidence.tsv", "report/metrics.json", "report/report.html"]
    assert_same_files(batch_directory, update_directory, compared_paths)
    assert count_executed_tasks(tmp_path, "PLACE") == 2
    assert (tmp_path / "out/reference/reference.json").exists()
    multiqc_content = json.loads(next(tmp_path.glob("out/multiqc/*_mqc.json")).read_text())
    assert multiqc_content["data"][batch_directory.name]["added"] == 30

    run_pipeline(tmp_path, rows, *options, "-resume")
    assert list_executed_tasks(tmp_path) == []


def test_phylotune_equals_command_and_resumes(data_directory, reference_directory, model_directory, tmp_path):
    lines = (data_directory / "queries.fasta").read_text().splitlines(keepends=True)
    queries_path = write_file(tmp_path / "queries.fa", "".join(lines[24:32]))
    rows = [("new", queries_path)]
    options = [
        *("--workflow", "phylotune"),
        *("--reference", reference_directory),
        *("--model", model_directory),
        "--train_args=--epochs 3",
        "--subtree_args=--program fasttree",
    ]
    run_pipeline(tmp_path, rows, *options)
    assert count_executed_tasks(tmp_path, "SUBTREE") > 1

    run_command(
        "update",
        *("--method", "phylotune"),
        *("--program", "fasttree"),
        *("--reference", tmp_path / "out/trained_reference"),
        *("--queries", queries_path),
        *("--out", tmp_path / "expected"),
        *("--threads", 1),
    )
    compared_paths = ["tree.nwk", "calls.tsv", "grafted/samples.tsv", "regions/regions.tsv", "report/report.html"]
    assert_same_files(tmp_path / "out/new", tmp_path / "expected", compared_paths)

    run_pipeline(tmp_path, rows, *options, "-resume")
    assert list_executed_tasks(tmp_path) == []


def test_study_equals_command_and_new_genome_reruns_one_shard(data_directory, tmp_path):
    rows = [(path.name.removesuffix(".fna.gz"), path) for path in sorted((data_directory / "genomes").iterdir())]
    first_name, first_path = rows[0]
    rows[0] = (NAME_WITH_SHELL_SYNTAX, first_path)
    newick = (data_directory / "tree.nwk").read_text()
    tree_path = write_file(
        tmp_path / "tree.nwk", newick.replace(f"{first_name}:", f"{quote_label(NAME_WITH_SHELL_SYNTAX)}:")
    )
    inputs = ["--tree", tree_path, "--taxonomy", data_directory / "taxonomy.tsv", "--model", "kmer"]
    options = ["--workflow", "study", *inputs, "--genomes_per_shard", 8, "--windows_args=--no-codons"]

    run_pipeline(tmp_path, rows[:-1], *options)
    assert count_executed_tasks(tmp_path, "EMBED") == 4
    run_pipeline(tmp_path, rows, *options, "-resume")
    assert count_executed_tasks(tmp_path, "WINDOWS") == 1
    assert count_executed_tasks(tmp_path, "EMBED") == 1

    genome_arguments = []
    for name, path in rows:
        genome_arguments += ["--genomes", path, "--name", name]
    run_command("study", *genome_arguments, *inputs, "--no-codons", "--out", tmp_path / "expected")
    actual = json.loads((tmp_path / "out/study/metrics.json").read_text())
    expected = json.loads((tmp_path / "expected/metrics.json").read_text())
    for key in ("embeddings", "layers", "cosine", "geodesic", "subspace", "umap", "composition", "controls"):
        assert actual[key] == expected[key], key
    assert NAME_WITH_SHELL_SYNTAX in [row["id"] for row in read_table(tmp_path / "out/study/neighbours.tsv")]

    run_pipeline(tmp_path, rows, *options, "-resume")
    assert list_executed_tasks(tmp_path) == []


def test_input_error_is_shown_and_not_retried(reference_directory, tmp_path):
    queries_path = write_file(tmp_path / "queries.fa", "no sequences here")
    stderr = assert_input_error(
        "split", "--reference", reference_directory, "--queries", queries_path, "--out", tmp_path / "shards"
    )
    # The task's message differs only in the directory of the staged file.
    expected_message = stderr[stderr.index(queries_path.name) :].strip()

    output = run_pipeline(tmp_path, [("new", queries_path)], "--reference", reference_directory, expect_failure=True)
    assert expected_message in output
    assert list_executed_tasks(tmp_path) == ["SPLIT (new)"]


def test_all_invalid_parameters_are_reported(tmp_path):
    rows = [("new", write_file(tmp_path / "queries.fa", {"sample": "ACGT"}))]
    output = run_pipeline(tmp_path, rows, "--refrence", tmp_path, "--workflow", "x", expect_failure=True)
    assert "--refrence is unknown" in output
    assert "--workflow must be one of" in output
    assert "--sequences is required" in output


def test_module_runs_in_another_pipeline(data_directory, reference_directory, update_directory, tmp_path):
    shutil.copytree(ROOT / "modules/cladeweave/classify", tmp_path / "classify")
    script = f"""
        include {{ CLADEWEAVE_CLASSIFY }} from './classify/main'
        workflow {{
            CLADEWEAVE_CLASSIFY(
                [[id: 's'], file('{data_directory}/queries.fasta')], [[:], file('{reference_directory}')], [[:], []]
            )
        }}
    """
    write_file(tmp_path / "main.nf", script)
    run_nextflow(tmp_path, "run", "main.nf")
    assert next(tmp_path.glob("work/*/*/s.calls.tsv")).read_bytes() == (update_directory / "calls.tsv").read_bytes()


def format_empty_input(declaration):
    """Return a Groovy value without files for one line of a process's input block."""
    meta_map = "[id: 's']"
    if "tuple" not in declaration:
        return meta_map
    empty_lists = ["[]"] * declaration.count("path(")
    return f"[{', '.join([meta_map, *empty_lists])}]"


def test_every_stub_runs(tmp_path):
    includes = []
    calls = []
    for step in STEPS:
        module_path = ROOT / f"modules/cladeweave/{step.name}/main.nf"
        input_block = module_path.read_text().partition("input:")[2].partition("output:")[0]
        inputs = map(format_empty_input, input_block.strip().splitlines())
        process_name = f"CLADEWEAVE_{step.name.upper()}"
        includes.append(f"include {{ {process_name} }} from '{module_path}'")
        calls.append(f"{process_name}({', '.join(inputs)})")
    write_file(tmp_path / "all.nf", "\n".join([*includes, "workflow {", *calls, "}"]))
    assert run_nextflow(tmp_path, "run", "all.nf", "-stub").count("Submitted process") == len(STEPS)


@pytest.mark.parametrize(
    ("executor_profile", "expected_executor", "software_profile"),
    [
        ("slurm", "slurm", "apptainer"),
        ("awsbatch", "awsbatch", "docker"),
        ("googlebatch", "google-batch", "podman"),
        ("azurebatch", "azurebatch", "conda"),
    ],
)
def test_profiles_resolve(tmp_path, executor_profile, expected_executor, software_profile):
    profiles = f"{executor_profile},{software_profile},gpu,test"
    output = run_nextflow(tmp_path, "config", "-flat", "-profile", profiles, ROOT)
    assert f"process.executor = '{expected_executor}'" in output
    assert f"{software_profile}.enabled = true" in output
    assert "params.gpu = true" in output
    assert "WARN" not in output

import json
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import cladeweave as cw
from cladeweave.runtime import extras
from support import read_directory, read_fasta, require_resource, run_command

PRETRAINING_ARGUMENTS = {"steps": 10, "width": 32, "depth": 3, "vocabulary": 256, "seed": 2, "threads": 1}
TRAINING_ARGUMENTS = {"layer": 1, "lowest_rank": "family", "probe_epochs": 6, "epochs": 1, "learning_rate": 0.002}
TRAINING_ARGUMENTS |= {"seed": 5, "threads": 1}


def format_options(arguments):
    return [f"--{name.replace('_', '-')}={value}" for name, value in arguments.items()]


def assert_frame_matches_file(actual, path):
    pd.testing.assert_frame_equal(actual, pd.read_csv(path, sep="\t"), check_dtype=False)


@pytest.fixture(scope="module")
def command_directory(data_directory, reference_directory, tmp_path_factory):
    """The outputs of `pretrain` in `model`, and of `train` in `trained`."""
    directory = tmp_path_factory.mktemp("commands")
    inputs = ["--sequences", data_directory / "unaligned/marker1.fasta"]
    run_command("pretrain", *inputs, *format_options(PRETRAINING_ARGUMENTS), "--out", directory / "model")
    inputs = ["--reference", reference_directory, "--model", directory / "model"]
    run_command("train", *inputs, *format_options(TRAINING_ARGUMENTS), "--out", directory / "trained")
    return directory


@pytest.fixture(scope="module")
def reference(reference_directory):
    return cw.load_reference(reference_directory)


@pytest.fixture(scope="module")
def model(data_directory):
    return cw.pretrain_model(read_fasta(data_directory / "unaligned/marker1.fasta"), **PRETRAINING_ARGUMENTS)


@pytest.fixture(scope="module")
def classifier(reference, model):
    return cw.train_classifier(reference, model, **TRAINING_ARGUMENTS)


def test_import_loads_no_optional_library():
    script = "import sys, cladeweave as cw; cw.train_classifier, cw.RebuildSettings(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "cladeweave.api.phylotune" in modules
    assert not {"torch", "sklearn", "pandas", "matplotlib", "scipy.stats", "tokenizers", "transformers"} & set(modules)


def test_missing_extra_is_reported(reference, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _name: None)
    for function, arguments in [
        (cw.pretrain_model, [{"a": "ACGT"}]),
        (cw.train_classifier, [reference, "model"]),
        (cw.evaluate_classifiers, [reference]),
        (cw.analyse_attention, [reference]),
    ]:
        with pytest.raises(cw.InputError, match=f"`{function.__name__}` needs the `lm` extra"):
            function(*arguments)


def test_saved_model_equals_command_output(model, command_directory, tmp_path):
    cw.save_model(model, str(tmp_path / "model"))
    assert read_directory(tmp_path / "model") == read_directory(command_directory / "model")


def test_saved_classifier_equals_command_output(reference, classifier, command_directory, tmp_path):
    cw.save_reference(reference, tmp_path / "trained", classifier=classifier)
    assert read_directory(tmp_path / "trained/model") == read_directory(command_directory / "trained/model")
    expected_report = json.loads((command_directory / "trained/training.json").read_text())
    assert classifier.training_report.thresholds == expected_report["thresholds"]
    assert classifier.training_report.histories["everything"].serialise() == expected_report["histories"]["everything"]


def test_model_directory_equals_model_object(reference_directory, classifier, command_directory):
    actual = cw.train_classifier(reference_directory, command_directory / "model", **TRAINING_ARGUMENTS)
    assert actual.training_report == classifier.training_report


def test_phylotune_update_equals_command_output(data_directory, reference, classifier, command_directory, tmp_path):
    for program in ("mafft", "fasttree"):
        require_resource(shutil.which(program), program)
    queries = data_directory / "queries.fasta"
    arguments = {"parts": 4, "keep": 2, "program": "fasttree", "max_clade": 60, "seed": 3}
    inputs = ["--reference", command_directory / "trained", "--queries", queries, "--threads", 1]
    run_command("update", "--method", "phylotune", *inputs, *format_options(arguments), "--out", tmp_path / "expected")

    rebuild = cw.RebuildSettings(**arguments)
    result = cw.update_tree(reference, queries, classifier=classifier, rebuild=rebuild, threads=1)
    cw.save_update(result, tmp_path / "actual")

    assert result.rebuild.summary.clade_of_sample
    assert result.rebuild.votes  # the classifier's attention selected the regions
    assert read_directory(tmp_path / "actual") == read_directory(tmp_path / "expected")
    assert cw.classify_sequences(reference, queries, classifier=classifier, threads=1).calls == result.calls


def test_classifier_accepts_only_its_own_or_derived_reference(data_directory, reference, classifier, tmp_path):
    queries = data_directory / "queries.fasta"
    edited_reference = cw.edit_reference(reference, remove=reference.tip_names[:3], threads=1)
    assert cw.classify_sequences(edited_reference, queries, classifier=classifier, threads=1).calls

    sequences = dict(list(read_fasta(data_directory / "unaligned/marker1.fasta").items())[:10])
    lineages = {name: {"family": "Poaceae"} for name in sequences}
    other_reference = cw.build_reference({"marker1": sequences}, taxonomy=lineages, threads=1)
    with pytest.raises(cw.InputError, match="`classifier` was trained on other taxa"):
        cw.classify_sequences(other_reference, queries, classifier=classifier, threads=1)
    with pytest.raises(cw.InputError, match="`classifier` was trained on other taxa"):
        cw.save_reference(other_reference, tmp_path, classifier=classifier)


def test_evaluation_equals_command_output(reference, reference_directory, model, command_directory, tmp_path):
    arguments = TRAINING_ARGUMENTS | {"epochs": 0}
    inputs = ["--reference", reference_directory, "--model", command_directory / "model"]
    run_command("evaluate", *inputs, *format_options(arguments), "--training-size", 30, "--no-peers", "--out", tmp_path)

    result = cw.evaluate_classifiers(reference, model, training_sizes=[30], baselines=False, **arguments)

    assert list(result.unit_scores) == ["Frozen encoder", "K-mer classifier"]
    for table in ("units", "scores", "taxa", "curves"):
        assert_frame_matches_file(result.to_dataframe(table), tmp_path / f"{table}.tsv")
    with pytest.raises(cw.InputError, match="'units', 'scores', 'taxa', 'curves'"):
        result.to_dataframe("unknown")


def test_attention_equals_command_output(reference, classifier, command_directory, tmp_path):
    arguments = {"rank": "order", "columns": 25, "seed": 4, "threads": 1}
    inputs = ["--reference", command_directory / "trained", "--most-sequences", 40]
    run_command("attention", *inputs, *format_options(arguments), "--out", tmp_path)
    expected_metrics = json.loads((tmp_path / "metrics.json").read_text())["markers"]["marker1"]

    for result in (
        cw.analyse_attention(reference, classifier, max_sequences=40, **arguments),
        cw.analyse_attention(command_directory / "trained", max_sequences=40, **arguments),
    ):
        assert_frame_matches_file(result.to_dataframe(), tmp_path / "attention.tsv")
        actual_row = result.to_dataframe("correlations").iloc[0].to_dict()
        assert actual_row == {"marker": "marker1", "sequences": 40, **expected_metrics["pearson"]}


@pytest.mark.parametrize(
    ("function_name", "arguments", "expected_message"),
    [
        ("pretrain_model", {"steps": 0}, "`steps` is 0"),
        ("pretrain_model", {"width": 48}, "`width` is 48"),
        ("pretrain_model", {"depth": 25}, "`depth` is 25"),
        ("pretrain_model", {"vocabulary": 15}, "`vocabulary` is 15"),
        ("pretrain_model", {"seed": -1}, "`seed` is -1"),
        ("pretrain_model", {"device": "tpu"}, "tpu"),
        ("pretrain_model", {}, "`sequences` has 0"),
        ("save_model", {"model": "name"}, "`model` holds a value of type str"),
        ("train_classifier", {"model": None}, "`model` holds a value of type NoneType"),
        ("train_classifier", {"layer": -1}, "`layer` is -1"),
        ("train_classifier", {"layer": 3}, "layer 3"),
        ("train_classifier", {"lowest_rank": "tribe"}, "no rank 'tribe'; choose `lowest_rank`"),
        ("train_classifier", {"probe_epochs": 0}, "`probe_epochs` is 0"),
        ("train_classifier", {"epochs": 1.5}, "`epochs` is 1.5"),
        ("train_classifier", {"learning_rate": 0}, "`learning_rate` is 0"),
        ("train_classifier", {"threads": 0}, "`threads` is 0"),
        ("evaluate_classifiers", {"training_sizes": [20, 5]}, "`training_sizes[1]` is 5"),
        ("evaluate_classifiers", {"seed": -1}, "`seed` is -1"),
        ("analyse_attention", {"max_sequences": 1}, "`max_sequences` is 1"),
        ("analyse_attention", {"columns": 0}, "`columns` is 0"),
        ("analyse_attention", {"rank": "tribe"}, "no rank 'tribe'; choose `rank`"),
        ("analyse_attention", {"classifier": "model"}, "`classifier` holds a value of type str"),
        ("analyse_attention", {}, "needs a trained model"),
        ("RebuildSettings", {"regions": "best"}, "`regions` is 'best'"),
        ("RebuildSettings", {"program": "phyml"}, "`program` is 'phyml'"),
        ("RebuildSettings", {"parts": 1001}, "`parts` is 1001"),
        ("RebuildSettings", {"keep": 0}, "`keep` is 0"),
        ("RebuildSettings", {"keep": 4}, "`keep=4` is greater than `parts=3`"),
        ("RebuildSettings", {"max_clade": 1}, "`max_clade` is 1"),
        ("RebuildSettings", {"seed": "1"}, "`seed` is '1'"),
    ],
)
def test_invalid_argument_is_named(reference, model, tmp_path, function_name, arguments, expected_message):
    required_arguments = {
        "pretrain_model": {"sequences": {"short": "ACGT"}},
        "save_model": {"directory": tmp_path},
        "train_classifier": {"reference": reference, "model": model},
        "RebuildSettings": {},
    }.get(function_name, {"reference": reference})
    with pytest.raises(cw.InputError, match=re.escape(expected_message)):
        getattr(cw, function_name)(**required_arguments | arguments)

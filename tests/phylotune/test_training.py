import json
import shutil
from collections import Counter

import numpy as np
import pytest
import transformers

from cladeweave.io.taxonomy import read_taxonomy
from cladeweave.phylotune.classifier.trainer import Trainer
from support import (
    assert_input_error,
    generate_dna,
    mutate_sequence,
    read_directory,
    read_table,
    run_command,
    write_file,
)


def classify_queries(reference_directory, query_path, tmp_path, *options):
    calls_path = tmp_path / "calls.tsv"
    run_command("classify", "--reference", reference_directory, "--queries", query_path, *options, "--out", calls_path)
    return read_table(calls_path)


def compute_majority_accuracy(true_taxa):
    """Return the accuracy of the trivial predictor that always names the most common true taxon."""
    return max(Counter(true_taxa).values()) / len(true_taxa)


def test_pretraining_beats_token_frequencies(model_directory):
    metrics = json.loads((model_directory / "metrics.json").read_text())
    assert metrics["loss"] < metrics["loss_by_frequency"] - 0.3


def test_transformers_loads_pretrained_model(model_directory):
    _, loading_info = transformers.BertModel.from_pretrained(
        model_directory, add_pooling_layer=False, output_loading_info=True
    )
    assert not loading_info["missing_keys"]


def test_model_calls_have_kmer_columns_and_rejections(
    data_directory, trained_reference_directory, update_directory, tmp_path
):
    query_path = data_directory / "queries.fasta"
    unmatched_path = write_file(tmp_path / "unmatched.fasta", {"unmatched": "A" * 300})
    *calls, rejection = classify_queries(trained_reference_directory, query_path, tmp_path, "--queries", unmatched_path)
    kmer_calls = read_table(update_directory / "calls.tsv")
    assert list(rejection) == list(kmer_calls[0])
    assert rejection["status"] == "rejected"
    assert calls != kmer_calls
    assert classify_queries(trained_reference_directory, query_path, tmp_path, "--classifier", "kmer") == kmer_calls


def test_model_beats_majority_family(data_directory, trained_reference_directory, tmp_path):
    calls = classify_queries(trained_reference_directory, data_directory / "queries.fasta", tmp_path)
    lineages = read_taxonomy(data_directory / "true_taxonomy.tsv").lineages
    known_families = {row["family"] for row in read_table(data_directory / "taxonomy.tsv")}
    known_calls = [call for call in calls if lineages[call["id"]][1] in known_families]
    true_families = [lineages[call["id"]][1] for call in known_calls]
    accuracy = np.mean(np.array([call["family_best"] for call in known_calls]) == true_families)
    assert accuracy > max(0.6, compute_majority_accuracy(true_families) + 0.3)


def test_model_beats_majority_genus(distinct_genera_directory, tmp_path):
    inputs = ["--reference", distinct_genera_directory / "reference", "--model", distinct_genera_directory / "model"]
    run_command("train", *inputs, "--threads", 1, "--out", tmp_path / "trained")
    calls = classify_queries(tmp_path / "trained", distinct_genera_directory / "queries.fasta", tmp_path)
    true_genera = [call["id"].split("_")[0] for call in calls]
    # An assigned taxon has also passed the confidence and novelty thresholds.
    accuracy = np.mean(np.array([call["taxon"] for call in calls]) == true_genera)
    assert accuracy > compute_majority_accuracy(true_genera) + 0.6


def test_fine_tuning_lowers_validation_loss(trained_reference_directory):
    histories = json.loads((trained_reference_directory / "training.json").read_text())["histories"]
    assert min(histories["everything"]["validation"]) < 0.9 * min(histories["probes"]["validation"])


def test_missing_or_altered_model_is_rejected(
    data_directory, reference_directory, trained_reference_directory, tmp_path
):
    command = ["classify", "--queries", data_directory / "queries.fasta", "--out", tmp_path / "calls.tsv"]
    stderr = assert_input_error(*command, "--reference", reference_directory, "--classifier", "model")
    assert "cladeweave train" in stderr
    probes_path = shutil.copytree(trained_reference_directory, tmp_path / "copy") / "model/probes.safetensors"
    write_file(probes_path, probes_path.read_bytes()[:-1] + b"x")
    assert "probes.safetensors" in assert_input_error(*command, "--reference", tmp_path / "copy")


def test_resumed_training_equals_uninterrupted_training(reference_directory, model_directory, tmp_path, monkeypatch):
    command = ["train", "--reference", reference_directory, "--model", model_directory]
    command += ["--epochs", 3, "--probe-epochs", 3]
    run_command(*command, "--out", tmp_path / "uninterrupted")
    save_checkpoint = Trainer._save_checkpoint
    checkpoint_count = 0

    def fail_after_second_checkpoint(*arguments):
        nonlocal checkpoint_count
        save_checkpoint(*arguments)
        checkpoint_count += 1
        if checkpoint_count == 2:
            raise RuntimeError("killed")

    monkeypatch.setattr(Trainer, "_save_checkpoint", fail_after_second_checkpoint)
    with pytest.raises(RuntimeError, match="killed"):
        run_command(*command, "--out", tmp_path / "resumed")
    assert "Resuming after 2 epochs" in run_command(*command, "--out", tmp_path / "resumed").stderr
    assert checkpoint_count == 3
    assert read_directory(tmp_path / "resumed") == read_directory(tmp_path / "uninterrupted")


def test_small_single_rank_reference_uses_svm(model_directory, tmp_path, rng):
    ancestors = {clade: generate_dna(500, rng) for clade in "ABCDE"}
    sequences = {}
    for clade, ancestor in ancestors.items():
        sequences |= {f"{clade}{index}": mutate_sequence(ancestor, 0.02, rng) for index in range(7)}
    queries = {f"{clade}0": sequences.pop(f"{clade}0") for clade in ancestors}
    taxonomy = "id\tclade\n" + "".join(f"{name}\t{name[0]}\n" for name in sequences)
    inputs = ["--sequences", write_file(tmp_path / "marker.fasta", sequences)]
    inputs += ["--taxonomy", write_file(tmp_path / "taxonomy.tsv", taxonomy)]
    run_command("build", *inputs, "--out", tmp_path / "reference")

    inputs = ["--reference", tmp_path / "reference", "--model", model_directory]
    assert "(svm)" in run_command("train", *inputs, "--out", tmp_path / "trained").stderr
    calls = classify_queries(tmp_path / "trained", write_file(tmp_path / "queries.fasta", queries), tmp_path)
    assert [call["clade_best"] for call in calls] == list("ABCDE")

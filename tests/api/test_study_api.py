import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cladeweave as cw
from cladeweave.core.matrix import LabelledMatrix
from support import generate_dna, read_directory, read_fasta, run_command, write_file

FAST_OPTIONS = {"dimensions": 3, "permutations": 19, "seed": 2}


@pytest.fixture(scope="module")
def tree(data_directory):
    return cw.read_tree(data_directory / "tree.nwk")


@pytest.fixture(scope="module")
def genomes(data_directory):
    return cw.embed_genomes(data_directory / "genomes", "kmer", window=1000, coverage=0.1, seed=2)


@pytest.fixture(scope="module")
def result(genomes, tree, data_directory):
    return cw.analyse_embeddings(genomes, tree, taxonomy=data_directory / "taxonomy.tsv", threads=1, **FAST_OPTIONS)


@pytest.fixture(scope="module")
def study_directory(data_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    inputs = ["--genomes", data_directory / "genomes", "--model", "kmer", "--window", 1000, "--coverage", 0.1]
    inputs += ["--tree", data_directory / "tree.nwk", "--taxonomy", data_directory / "taxonomy.tsv"]
    options = [f"--{name}={value}" for name, value in FAST_OPTIONS.items()]
    run_command("study", *inputs, *options, "--threads", 2, "--out", directory)
    return directory


def test_saved_study_matches_command(genomes, result, study_directory, tmp_path):
    cw.save_study(result, tmp_path)
    cw.save_embeddings(genomes, tmp_path / "embeddings.safetensors")
    actual = read_directory(tmp_path)
    expected = read_directory(study_directory)
    assert actual.keys() == expected.keys()
    assert [name for name in expected if actual[name] != expected[name]] == [".cladeweave"]  # which lists the files


@pytest.mark.parametrize(
    "name", ["genomes", "layers", "neighbours", "outliers", "subspace", "holdouts", "umap", "composition"]
)
def test_dataframe_matches_command_table(result, study_directory, name):
    expected = pd.read_csv(study_directory / f"{name}.tsv", sep="\t", keep_default_na=False)
    pd.testing.assert_frame_equal(result.to_dataframe(name), expected)


def test_missing_table_is_an_error(result):
    with pytest.raises(cw.InputError, match=r"'sweep'.*'holdouts'"):
        result.to_dataframe("sweep")


def test_embedding_forms_give_same_result(genomes, result, tree, study_directory):
    frame = genomes.embeddings.to_dataframe()
    path = study_directory / "embeddings.safetensors"
    for embeddings in (genomes.embeddings, frame.iloc[::-1], frame.reset_index(), str(path), [path]):
        actual = cw.analyse_embeddings(embeddings, tree, analyses="geodesic", **FAST_OPTIONS)
        assert actual.geodesic.scores == result.geodesic.scores
        assert actual.subspace is None
    distances = result.tree_distances.to_dataframe("distances").iloc[::-1, ::-1]
    actual = cw.analyse_embeddings(frame, distances=distances, analyses=["geodesic"], **FAST_OPTIONS)
    assert actual.geodesic.scores == result.geodesic.scores


def test_stored_map_and_windows_give_same_composition(genomes, result, study_directory):
    inputs = {"windows": study_directory, "linear_map": study_directory / "map.safetensors"}
    actual = cw.analyse_embeddings(genomes.embeddings, analyses="composition", **inputs, **FAST_OPTIONS)
    assert actual.composition.components == result.composition.components


def test_impossible_analysis_is_skipped_unless_requested(genomes):
    embeddings = genomes.embeddings.select(genomes.embeddings.ids[:5])
    actual = cw.analyse_embeddings(embeddings)
    assert actual.skipped["layers"] == "probes need taxa; give `taxonomy`"
    assert {"geodesic", "subspace", "umap", "composition"} <= actual.skipped.keys()
    with pytest.raises(cw.InputError, match="give `tree` or `distances`"):
        cw.analyse_embeddings(embeddings, analyses="geodesic")


def test_best_layer_is_analysed(genomes, data_directory, rng, tmp_path):
    signal = replace(genomes.embeddings, provenance={"layer": "1"})
    noise = rng.random(signal.values.shape, np.float32)
    layers = [LabelledMatrix(signal.ids, noise, {"layer": "0"}), signal]
    layers.append(LabelledMatrix(signal.ids, noise, {"layer": "2"}))
    cw.save_embeddings(layers, tmp_path / "layers.safetensors")
    for embeddings in (layers, tmp_path / "layers.safetensors"):
        actual = cw.analyse_embeddings(embeddings, taxonomy=data_directory / "taxonomy.tsv", analyses="layers")
        assert actual.layers.best_layer == 1
        np.testing.assert_array_equal(actual.embeddings.values, signal.values)
    np.testing.assert_array_equal(cw.load_embeddings(tmp_path / "layers.safetensors", layer=2).values, noise)
    with pytest.raises(cw.InputError, match="choose one of them with `layer`"):
        cw.analyse_embeddings(layers, analyses="umap")
    with pytest.raises(cw.InputError, match="a table holds one layer"):
        cw.save_embeddings(layers, tmp_path / "layers.tsv")


def test_projection_matches_command(genomes, result, study_directory, tmp_path):
    inputs = ["--embeddings", study_directory / "embeddings.safetensors", "--map", study_directory / "map.safetensors"]
    run_command("project", *inputs, "--out", tmp_path / "projected")
    expected = cw.load_embeddings(tmp_path / "projected")
    for linear_map in (result.subspace.linear_map, study_directory / "map.safetensors"):
        actual = cw.project_embeddings(genomes, linear_map)
        assert (actual.ids, actual.provenance) == (expected.ids, expected.provenance)
        np.testing.assert_array_equal(actual.values, expected.values)
    with pytest.raises(cw.InputError, match="`linear_map`: was learned on embeddings of another width"):
        cw.project_embeddings(genomes.embeddings.to_dataframe().iloc[:, :9], result.subspace.linear_map)


@pytest.mark.parametrize("suffix", [".tsv", ".safetensors"])
def test_embedded_sequences_match_command(data_directory, tmp_path, suffix):
    path = data_directory / "unaligned/marker1.fasta"
    options = ["--model", "kmer", "--window", 200, "--pool-last", 50]
    run_command("embed", "--sequences", path, *options, "--out", tmp_path / f"expected{suffix}")
    for sequences in (path, read_fasta(path)):
        cw.save_embeddings(
            cw.embed_sequences(sequences, "kmer", window=200, pool_last=50), tmp_path / f"actual{suffix}"
        )
        assert (tmp_path / f"actual{suffix}").read_bytes() == (tmp_path / f"expected{suffix}").read_bytes()


def test_list_of_layers_gives_list_of_matrices(evo2_directory, rng):
    sequences = {"a": generate_dna(60, rng), "b": generate_dna(60, rng)}
    matrices = cw.embed_sequences(sequences, evo2_directory, layers=[3, 1])
    assert [matrix.provenance["layer"] for matrix in matrices] == ["1", "3"]
    single_matrix = cw.embed_sequences(sequences, evo2_directory, layers=1)
    np.testing.assert_allclose(single_matrix.values, matrices[0].values, atol=1e-6)


def test_genomes_in_memory_match_files(rng, tmp_path):
    contigs_by_genome = {"b": {"contig": generate_dna(3000, rng)}, "a": {"contig": generate_dna(2000, rng)}}
    contigs_by_genome["short"] = {"contig": "ACGT"}
    paths = [write_file(tmp_path / f"{name}.fa", contigs) for name, contigs in contigs_by_genome.items()]
    cds = {name: {"gene": "ATGTAA"} for name in contigs_by_genome}
    actual = cw.embed_genomes(contigs_by_genome, "kmer", window=100, cds=cds, pool_last=0)
    expected = cw.embed_genomes(paths, "kmer", window=100, codons=False, pool_last=0)
    assert actual.embeddings.ids == expected.embeddings.ids == ["a", "b"]
    np.testing.assert_array_equal(actual.embeddings.values, expected.embeddings.values)
    assert actual.tables.too_short_ids == ["short"]
    assert actual.tables.codons.values.max() == 0.5


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("analyses", ["pca"]),
        ("analyses", []),
        ("layer", -1),
        ("k", 0),
        ("permutations", 100_001),
        ("dimensions", 1),
        ("umap_neighbours", 2),
        ("umap_min_distance", 1.5),
        ("seed", -1),
        ("threads", 0),
        ("distances", "also_a_tree.tsv"),
        ("windows", "missing"),
        ("linear_map", 3),
        ("random_embeddings", np.ones((4, 4))),
    ],
)
def test_invalid_analysis_argument_is_named(genomes, tree, name, value):
    with pytest.raises(cw.InputError, match=f"`{name}`"):
        cw.analyse_embeddings(genomes, tree, **{name: value})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("genomes", {}),
        ("genomes", {"short": {"contig": "ACGT"}}),
        ("model", None),
        ("layers", -1),
        ("layers", "last"),
        ("layers", []),
        ("window", 15),
        ("coverage", 0),
        ("coverage", 1.1),
        ("cds", "missing"),
        ("seed", 0.5),
        ("pool_last", -1),
        ("dtype", "float16"),
        ("backend", "other"),
    ],
)
def test_invalid_embedding_argument_is_named(data_directory, name, value):
    with pytest.raises(cw.InputError, match=f"`{name}`"):
        cw.embed_genomes(**{"genomes": data_directory / "genomes", "model": "kmer", name: value})


@pytest.mark.parametrize(
    ("columns", "expected_message"),
    [
        ({"id": ["a", "a"], "x": [1, 2]}, "more than one row is named 'a'"),
        ({"id": ["a", "b"], "x": [1, None]}, "the row of 'b' is not finite"),
        ({"id": ["a", "b"], "x": [1, 0]}, "the vector of 'b' is all zeros"),
        ({"id": ["a", "b"], "x": [1, "text"]}, "not numbers"),
        ({"id": ["a", "b"]}, "values of shape (2, 0)"),
    ],
)
def test_invalid_dataframe_is_rejected(columns, expected_message):
    with pytest.raises(cw.InputError, match=f"`embeddings`.*{re.escape(expected_message)}"):
        cw.analyse_embeddings(pd.DataFrame(columns))


def test_api_works_without_extras():
    script = """
import json, sys
optional_modules = ["matplotlib", "networkx", "pandas", "pyrodigal", "scipy", "sklearn", "torch", "umap", "xgboost"]
sys.modules.update(dict.fromkeys(optional_modules))  # None makes an import fail
import cladeweave as cw
embeddings = cw.embed_sequences({"a": "ACGTACGT"}, "kmer")
try:
    cw.analyse_embeddings(embeddings)
except cw.InputError as error:
    print(json.dumps([embeddings.values.shape, str(error)]))
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    shape, message = json.loads(process.stdout)
    assert shape == [1, 256]
    assert "needs the `study` extra" in message

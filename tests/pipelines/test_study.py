import json
import shutil
import weakref

import networkx as nx
import numpy as np
import pytest

from cladeweave.encoders.evo2.source import Evo2Source
from cladeweave.io.matrices import read_embeddings, read_matrix
from cladeweave.io.newick import format_newick
from cladeweave.io.tables import format_matrix_tsv
from cladeweave.simulation.trees import relax_clock, simulate_yule_tree
from cladeweave.study import geodesics
from simulated_embeddings import simulate_embeddings
from support import (
    assert_input_error,
    generate_dna,
    get_real_data_path,
    read_fasta,
    read_table,
    run_command,
    write_file,
)


@pytest.fixture(scope="module")
def tree_option(data_directory):
    return ["--tree", data_directory / "tree.nwk"]


@pytest.fixture(scope="module")
def taxonomy_option(data_directory):
    return ["--taxonomy", data_directory / "taxonomy.tsv"]


@pytest.fixture(scope="module")
def study_directory(data_directory, tree_option, taxonomy_option, tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    inputs = ["--genomes", data_directory / "genomes", *tree_option, *taxonomy_option]
    run_command("study", *inputs, "--model", "kmer", "--out", directory)
    return directory


def read_metrics(directory):
    return json.loads((directory / "metrics.json").read_text())


def repeat_option(flag, values):
    return [argument for value in values for argument in (flag, value)]


def test_study_recovers_simulated_tree(study_directory):
    metrics = read_metrics(study_directory)
    assert metrics["species"] == 24
    assert metrics["cosine"]["spearman"] > 0.3
    assert metrics["geodesic"]["p_value"] <= 0.01
    graph = nx.read_graphml(study_directory / "graph.graphml")
    assert nx.is_connected(graph)
    assert all(node["genus"] and name.startswith(node["genus"]) for name, node in graph.nodes.items())


def test_sharded_steps_match_study(data_directory, tree_option, taxonomy_option, study_directory, tmp_path):
    genome_paths = sorted((data_directory / "genomes").iterdir())
    window_directories = [tmp_path / "windows0", tmp_path / "windows1"]
    shard_paths = [tmp_path / "shard0.dat", tmp_path / "shard1.dat"]
    for shard in range(2):
        run_command("windows", *repeat_option("--genomes", genome_paths[shard::2]), "--out", window_directories[shard])
        fasta_path = window_directories[shard] / "windows.fasta"
        run_command("embed", "--sequences", fasta_path, "--model", "kmer", "--per-genome", "--out", shard_paths[shard])
    expected_embeddings = read_embeddings([study_directory / "embeddings.safetensors"])
    np.testing.assert_array_equal(read_embeddings(shard_paths).values, expected_embeddings.values)

    embeddings = repeat_option("--embeddings", shard_paths)
    windows = repeat_option("--windows", window_directories)
    map_option = ["--map", tmp_path / "subspace/map.safetensors"]
    run_command("distances", *tree_option, *embeddings, "--out", tmp_path / "distances.tsv")
    options_by_analysis = {
        "layers": [*taxonomy_option, *windows],
        "geodesic": ["--distances", tmp_path / "distances.tsv", *taxonomy_option, *windows],
        "subspace": [*tree_option, *windows],
        "umap": [*map_option, *taxonomy_option],
        "composition": [*map_option, *windows],
    }
    for analysis, options in options_by_analysis.items():
        run_command(analysis, *embeddings, *options, "--out", tmp_path / analysis, "--threads", 1)
    analysis_directories = [tmp_path / analysis for analysis in options_by_analysis]
    run_command("gather", *repeat_option("--analyses", analysis_directories), "--out", tmp_path / "gathered")

    actual_metrics = read_metrics(tmp_path / "gathered")
    expected_metrics = read_metrics(study_directory)
    for key in [*options_by_analysis, "cosine", "controls", "skipped"]:
        assert actual_metrics[key] == expected_metrics[key], key
    table_paths = list((tmp_path / "gathered").glob("*.tsv"))
    assert len(table_paths) == 8
    for path in table_paths:
        assert path.read_bytes() == (study_directory / path.name).read_bytes(), path.name
    assert (tmp_path / "gathered/report.html").read_text().count("<img") == 10


def test_gather_rejects_unrelated_directories(study_directory, tmp_path):
    command = ["gather", "--out", tmp_path / "output", "--analyses", study_directory, "--analyses", tmp_path / "other"]
    (tmp_path / "other").mkdir()
    write_file(tmp_path / "other/metrics.json", "[]")
    assert "not an analysis" in assert_input_error(*command)
    write_file(tmp_path / "other/metrics.json", json.dumps(read_metrics(study_directory) | {"species": 5}))
    assert "other species or embeddings" in assert_input_error(*command)


def test_project_matches_subspace_and_checks_provenance(data_directory, study_directory, tmp_path):
    command = ["project", "--map", study_directory / "map.safetensors", "--out", tmp_path / "projected.tsv"]
    genome_path = min((data_directory / "genomes").iterdir())
    run_command("windows", "--genomes", genome_path, "--no-codons", "--out", tmp_path / "windows")
    embed = ["embed", "--sequences", tmp_path / "windows/windows.fasta", "--per-genome", "--model", "kmer"]
    run_command(*embed, "--out", tmp_path / "same")
    run_command(*command, "--embeddings", tmp_path / "same")
    actual = read_embeddings([tmp_path / "projected.tsv"])
    expected = read_embeddings([study_directory / "subspace.tsv"]).select(actual.ids)
    np.testing.assert_allclose(actual.values, expected.values, atol=1e-4)

    run_command(*embed, "--pool-last", 9, "--out", tmp_path / "other")
    assert "another pooling" in assert_input_error(*command, "--embeddings", tmp_path / "other")


def test_one_neighbour_graph_is_in_memory_at_a_time(study_directory, tree_option, tmp_path, monkeypatch):
    live_graphs = weakref.WeakSet()
    live_counts = []
    create_graph = geodesics.NeighbourGraph.from_vectors

    def track_graph(*arguments):
        graph = create_graph(*arguments)
        live_graphs.add(graph)
        live_counts.append(len(live_graphs))
        return graph

    monkeypatch.setattr(geodesics.NeighbourGraph, "from_vectors", track_graph)
    inputs = ["--embeddings", study_directory / "embeddings.safetensors", "--windows", study_directory, *tree_option]
    run_command("study", *inputs, "--dimensions", 3, "--out", tmp_path)
    assert live_counts == [1, 1, 1]  # the baseline, the embeddings and the subspace


@pytest.mark.parametrize("has_signal", [True, False])
def test_study_detects_signal_but_not_noise(tmp_path, rng, has_signal):
    tree = relax_clock(simulate_yule_tree(300, rng), 1, rng)
    vectors = simulate_embeddings(tree, 200, rng) if has_signal else 1 + rng.normal(size=(300, 200))
    table = format_matrix_tsv(tree.tip_names, list(map(str, range(200))), vectors)
    embeddings_path = write_file(tmp_path / "embeddings.tsv", table)
    tree_path = write_file(tmp_path / "tree.nwk", format_newick(tree))
    run_command("study", "--embeddings", embeddings_path, "--tree", tree_path, "--out", tmp_path / "study")
    metrics = read_metrics(tmp_path / "study")
    for analysis in ("cosine", "geodesic", "subspace"):
        assert (metrics[analysis]["p_value"] < 0.02) == has_signal, analysis
    if has_signal:
        assert metrics["subspace"]["heldout_pearson"] > 0.8
    else:
        assert abs(metrics["subspace"]["heldout_pearson"]) < 0.05
    assert abs(metrics["controls"]["shuffled_tree"]["subspace"]["heldout_pearson"]) < 0.05
    assert set(metrics["skipped"]) == {"windows", "embed", "kmer baseline", "layers", "composition"}
    assert metrics["skipped"]["layers"] == "probes need taxa; give --taxonomy"


def test_unusable_genomes_are_named_before_model_loads(
    data_directory, tree_option, evo2_directory, tmp_path, monkeypatch
):
    genome_directory = shutil.copytree(data_directory / "genomes", tmp_path / "genomes")
    short_path, truncated_path, *other_paths = sorted(genome_directory.iterdir())
    short_id = write_file(short_path, ">tiny\nACGTACGT").name.removesuffix(".fna.gz")
    truncated_id = write_file(truncated_path, truncated_path.read_bytes()[:500]).name.removesuffix(".fna.gz")
    write_file(genome_directory / "unmatched.fa", ">x\nACGT")
    for path in other_paths[5:]:
        path.unlink()
    command = ["study", "--genomes", genome_directory, *tree_option, "--out", tmp_path / "study", "--no-codons"]
    monkeypatch.setattr(Evo2Source, "load_weights", lambda _: pytest.fail("the model was loaded"))
    stderr = assert_input_error(*command, "--model", evo2_directory)
    for expected_text in (repr(short_id), repr(truncated_id), "'unmatched'", "--allow-unmatched", "--skip-unreadable"):
        assert expected_text in stderr

    assert short_id in run_command(*command, "--model", "kmer", "--allow-unmatched", "--skip-unreadable").stderr
    expected = {"too_short": [short_id], "no_tip": ["unmatched"], "unreadable": [truncated_id]}
    assert read_metrics(tmp_path / "study")["left_out"] == expected


def test_evo2_study_probes_layers_and_runs_controls(
    data_directory, tree_option, taxonomy_option, evo2_directory, tmp_path
):
    inputs = ["--genomes", data_directory / "genomes", "--model", evo2_directory, *tree_option, *taxonomy_option]
    options = ["--window", 200, "--coverage", 0.004, "--no-codons", "--dimensions", 3, "--random-weights"]
    run_command("study", *inputs, *options, "--out", tmp_path / "study")
    metrics = read_metrics(tmp_path / "study")
    assert metrics["embeddings"]["layer"] == "24"
    assert metrics["layers"]["probed"] == 25
    assert metrics["skipped"] == {}
    assert set(metrics["controls"]) == {"kmer", "random_weights", "shuffled_tree"}

    embeddings = ["--embeddings", tmp_path / "study/embeddings.safetensors"]
    run_command("layers", *embeddings, *taxonomy_option, "--out", tmp_path / "layers")
    assert read_metrics(tmp_path / "layers")["layers"] == metrics["layers"]
    stderr = assert_input_error("subspace", *embeddings, *tree_option, "--out", tmp_path / "subspace")
    assert "choose one of them with --layer" in stderr

    control = ["--random-embeddings", tmp_path / "study/random_embeddings.safetensors", "--dimensions", 3]
    run_command("study", *embeddings, *control, *tree_option, *taxonomy_option, "--out", tmp_path / "best")
    assert read_metrics(tmp_path / "best")["embeddings"]["layer"] == str(metrics["layers"]["best"])


def test_genome_matches_tip_of_its_species(tmp_path):
    species = {"RS_GCF_000000001.1": "A a", "GB_GCA_000000002.1": "B b", "RS_GCF_000000003.1": "B b", "c": "C c"}
    rows = [f"{genome_id}\td__D;g__G;s__{name}\n" for genome_id, name in species.items()]
    taxonomy_path = write_file(tmp_path / "taxonomy.tsv", "".join(rows))
    tree_path = write_file(tmp_path / "tree.nwk", "(RS_GCF_000000001.1:1,GB_GCA_000000002.1:2,c:4);")
    (tmp_path / "genomes").mkdir()
    for genome_id in ("GCF_000000001.2_ASM1_genomic", "GCF_000000003.1", "C_c"):
        write_file(tmp_path / f"genomes/{genome_id}.fna", ">x\nACGT")
    inputs = ["--tree", tree_path, "--taxonomy", taxonomy_path, "--genomes", tmp_path / "genomes"]
    run_command("distances", *inputs, "--out", tmp_path / "distances.tsv")
    assert list(read_table(tmp_path / "distances.tsv")[0].values()) == ["C_c", "0.0", "5.0", "6.0"]


def test_codons_are_counted_in_given_genes(tmp_path, rng):
    genome_path = write_file(tmp_path / "genome.fa", {"contig": generate_dna(5000, rng)})
    (tmp_path / "cds").mkdir()
    write_file(tmp_path / "cds/genome.ffn", {"first": "ATGAAAAAATAA", "second": "atgNAAccc"})
    run_command("windows", "--genomes", genome_path, "--cds", tmp_path / "cds", "--out", tmp_path / "windows")
    [row] = read_table(tmp_path / "windows/codons.tsv")
    del row["id"]
    counts = {codon: round(6 * float(frequency), 4) for codon, frequency in row.items() if float(frequency)}
    assert counts == {"AAA": 2, "ATG": 2, "CCC": 1, "TAA": 1}


def test_gene_calling_detects_genetic_code(tmp_path):
    run_command("windows", "--genomes", get_real_data_path("genomes/whole"), "--out", tmp_path)
    # Mycoplasmoides reads TGA as tryptophan; in the others it only ends some genes.
    frequencies = sorted(float(row["TGA"]) for row in read_table(tmp_path / "codons.tsv"))
    assert frequencies[1] < 0.002 < 0.004 < frequencies[2]


def test_windows_avoid_ambiguous_bases_and_contig_ends(tmp_path, rng):
    contigs = {
        "a": generate_dna(3000, rng) + "N" * 700 + generate_dna(3000, rng),
        "b": generate_dna(499, rng),
        "c": generate_dna(500, rng),
    }
    genome_path = write_file(tmp_path / "genome.fa", contigs)
    run_command("windows", "--genomes", genome_path, "--window", 500, "--coverage", 1, "--out", tmp_path / "windows")
    windows = read_fasta(tmp_path / "windows/windows.fasta")
    assert len(windows) >= 11
    for header, sequence in windows.items():
        contig, span = header.split("\t")[1].split(":")
        start, end = map(int, span.split("-"))
        assert len(sequence) == 500
        assert sequence == contigs[contig][start - 1 : end]
        assert sequence.count("N") <= 5
    genome = "".join(contigs.values())
    expected_gc = (genome.count("G") + genome.count("C")) / (len(genome) - 700)
    [row] = read_table(tmp_path / "windows/genomes.tsv")
    assert float(row["gc"]) == pytest.approx(expected_gc, abs=1e-6)


def test_kmer_embedding_ignores_case_and_pools_last_bases(tmp_path, rng):
    sequence = "ACGTNACGTA"
    records = {"upper": sequence, "lower": sequence.lower(), "long": generate_dna(400, rng) + "A" * 53, "n": "NNNNN"}
    inputs = ["--sequences", write_file(tmp_path / "sequences.fa", records), "--model", "kmer"]
    stderr = run_command("embed", *inputs, "--pool-last", 50, "--out", tmp_path / "embeddings.tsv").stderr
    long_vector, lower_vector, upper_vector = read_embeddings([tmp_path / "embeddings.tsv"]).values
    np.testing.assert_array_equal(lower_vector, upper_vector)
    assert upper_vector[upper_vector > 0].tolist() == pytest.approx([2 / 3, 1 / 3])
    assert long_vector[0] == 1
    assert "'n'" in stderr
    assert "1.46% of bases were N" in stderr


def test_incompatible_or_damaged_embeddings_are_rejected(data_directory, tree_option, study_directory, tmp_path):
    valid_path = study_directory / "embeddings.safetensors"
    other_path = tmp_path / "other.safetensors"
    sequences_path = data_directory / "unaligned/marker1.fasta"
    run_command("embed", "--sequences", sequences_path, "--model", "kmer", "--pool-last", 0, "--out", other_path)
    command = ["study", *tree_option, "--out", tmp_path / "study", "--embeddings"]
    assert "in its pooling" in assert_input_error(*command, valid_path, "--embeddings", other_path)
    assert "more than one file" in assert_input_error(*command, valid_path, "--embeddings", valid_path)
    truncated = valid_path.read_bytes()[:-8]
    for content in (truncated, truncated + b"12345678"):
        assert "other.safetensors: truncated, modified" in assert_input_error(*command, write_file(other_path, content))


def test_tree_without_branch_lengths_is_rejected(tmp_path):
    tree_path = write_file(tmp_path / "tree.nwk", "(a,b,c);")
    assert "no length" in assert_input_error("distances", "--tree", tree_path, "--out", tmp_path / "distances")


def test_real_genomes_on_full_gtdb_tree(tmp_path):
    data = get_real_data_path("genomes")
    genomes = ["--genomes", data / "fasta"]
    pruned_tree = ["--tree", data / "tree.nwk", "--taxonomy", data / "taxonomy.tsv"]
    run_command("study", *genomes, *pruned_tree, "--model", "kmer", "--no-codons", "--out", tmp_path)
    metrics = read_metrics(tmp_path)
    assert metrics["species"] == 353
    assert 0.1 < metrics["geodesic"]["pearson"] < 0.5
    assert metrics["subspace"]["heldout_pearson"] > 0.3

    gtdb = data / "gtdb"
    full_tree = ["--tree", gtdb / "bac120_r207.tree.gz", "--taxonomy", gtdb / "bac120_taxonomy_r207_reps.tsv.gz"]
    run_command("distances", *genomes, *full_tree, "--allow-unmatched", "--out", tmp_path / "full")
    actual = read_matrix(tmp_path / "full", "distances")
    assert len(actual.ids) == sum("representative" in row["matched_by"] for row in read_table(data / "sources.tsv"))
    expected = read_matrix(tmp_path / "distances.safetensors", "distances").select(actual.ids, "distances")
    np.testing.assert_allclose(actual.values, expected.values, atol=1e-4)

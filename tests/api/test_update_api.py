"""The Python API of job 1 gives the commands' results, from every form of input."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from Bio import SeqIO
from Bio.Seq import Seq

import cladeweave as cw
from cladeweave.pipelines.update import update
from support import generate_dna, read_directory, read_fasta, read_table, run_command


@pytest.fixture(scope="module")
def reference(reference_directory):
    return cw.load_reference(str(reference_directory))


@pytest.fixture(scope="module")
def result(reference, data_directory):
    return cw.update_tree(reference, data_directory / "queries.fasta")


def group_by_sample(sequence_by_header):
    sequences_by_sample = {}
    for header, sequence in sequence_by_header.items():
        sequences_by_sample.setdefault(header.split()[0], []).append(sequence)
    return sequences_by_sample


def test_import_is_lazy():
    script = """
import sys
import cladeweave as cw
assert "numpy" not in sys.modules
for name in cw.__all__:
    if name.islower():
        getattr(cw, name)
assert "numpy" in sys.modules
assert not {"matplotlib", "pandas", "sklearn", "torch", "umap", "xgboost"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_saved_update_equals_the_files_of_the_command(result, update_directory, tmp_path):
    cw.save_update(result, tmp_path)
    assert read_directory(tmp_path) == read_directory(update_directory)


def test_path_based_update_equals_the_command(reference_directory, data_directory, update_directory, tmp_path):
    result = update(Path(reference_directory), [data_directory / "queries.fasta"], tmp_path, threads=4)
    expected = [(call["id"], call["taxon"]) for call in read_table(update_directory / "calls.tsv")]
    assert [(call.id, call.taxon) for call in result.calls] == expected
    assert read_directory(tmp_path) == read_directory(update_directory)


@pytest.mark.parametrize("name", ["calls", "placements", "candidates"])
def test_dataframe_equals_the_table(result, update_directory, name):
    expected = pd.read_csv(update_directory / f"{name}.tsv", sep="\t", keep_default_na=False, dtype=str)
    actual = result.to_dataframe(name)
    assert len(actual) > 0
    assert actual.to_csv(index=False) == expected.to_csv(index=False)


QUERY_CONVERTERS = {
    "string path": str,
    "list of paths": lambda path: [path],
    "Biopython iterator": lambda path: SeqIO.parse(path, "fasta"),
    "mapping": lambda path: group_by_sample(read_fasta(path)),
    "mapping to Seq": lambda path: group_by_sample({key: Seq(value) for key, value in read_fasta(path).items()}),
    "series": lambda path: pd.Series(group_by_sample(read_fasta(path))),
}


@pytest.mark.parametrize("form", QUERY_CONVERTERS)
def test_every_form_of_queries_gives_the_same_result(reference, result, data_directory, form):
    actual = cw.update_tree(reference, QUERY_CONVERTERS[form](data_directory / "queries.fasta"), threads=1)
    assert actual.calls == result.calls
    assert cw.format_newick(actual.tree) == cw.format_newick(result.tree)


def test_keys_of_a_mapping_are_ids_as_given(reference, reference_sequences):
    sequences = list(reference_sequences.values())
    calls = cw.classify_sequences(reference, {"isolate A": sequences[0], "isolate B": sequences[50]}).calls
    assert [call.id for call in calls] == ["isolate A", "isolate B"]


TAXONOMY_CONVERTERS = {
    "frame": lambda frame: frame,
    "indexed frame": lambda frame: frame.set_index("id"),
    "shuffled frame": lambda frame: frame.sample(frac=1, random_state=0),
    "mapping of ranks": lambda frame: frame.set_index("id").to_dict("index"),
    "mapping of lineages": lambda frame: {
        row.id: f"o__{row.order};f__{row.family};g__{row.genus};s__{row.species}" for row in frame.itertuples()
    },
}


@pytest.mark.parametrize("form", TAXONOMY_CONVERTERS)
def test_reference_from_objects_equals_that_of_the_command(data_directory, reference_directory, tmp_path, form):
    paths = sorted((data_directory / "aligned").iterdir())
    sequences = {"marker1": list(SeqIO.parse(paths[0], "fasta")), "marker2": read_fasta(paths[1])}
    taxonomy = TAXONOMY_CONVERTERS[form](pd.read_csv(data_directory / "taxonomy.tsv", sep="\t"))
    reference = cw.build_reference(sequences, tree=(data_directory / "tree.nwk").read_text(), taxonomy=taxonomy)
    cw.save_reference(reference, tmp_path)
    assert read_directory(tmp_path) == read_directory(reference_directory)


def test_missing_values_in_a_frame_are_not_taxa(reference_sequences):
    names = list(reference_sequences)[:6]
    taxonomy = pd.DataFrame({"id": names, "family": "Family1", "genus": ["A", "A", "B", "B", None, float("nan")]})
    reference = cw.build_reference({"marker": {name: reference_sequences[name] for name in names}}, taxonomy=taxonomy)
    assert reference.taxa.names == ["Family1", "A", "B"]


def test_grown_reference_equals_that_of_the_command(result, reference, reference_directory, data_directory, tmp_path):
    inputs = ["--reference", reference_directory, "--queries", data_directory / "queries.fasta"]
    run_command("update", *inputs, "--out", tmp_path / "update", "--out-reference", tmp_path / "expected")
    cw.save_reference(result.reference, tmp_path / "actual")
    assert read_directory(tmp_path / "actual/data") == read_directory(tmp_path / "expected/data")
    assert (len(reference.tip_names), len(result.reference.tip_names)) == (120, 150)
    assert result.reference.fingerprint is None


def test_reference_can_be_saved_over_the_directory_that_it_was_loaded_from(reference, data_directory, tmp_path):
    cw.save_reference(reference, tmp_path)
    grown_reference = cw.update_tree(tmp_path, data_directory / "queries.fasta").reference
    cw.save_reference(grown_reference, tmp_path)
    assert cw.load_reference(tmp_path).tip_names == grown_reference.tip_names


def test_separate_steps_agree_with_the_update(reference, result, data_directory, rng):
    queries = group_by_sample(read_fasta(data_directory / "queries.fasta")) | {"random": generate_dna(300, rng)}
    calls = cw.classify_sequences(reference, queries).calls
    assert calls[:-1] == result.calls
    assert calls[-1].status == "rejected"
    placement_result = cw.place_sequences(reference, queries)
    assert placement_result.to_dataframe().equals(result.to_dataframe("placements"))
    assert placement_result.rejections == {"random": calls[-1].reason}


def test_edit_removes_and_renames_tips(reference):
    removed_name, old_name, *_ = reference.tip_names
    edited = cw.edit_reference(reference, remove=[removed_name], rename={old_name: "New name"})
    assert edited.tip_names == ["New name", *reference.tip_names[2:]]
    assert reference.tip_names[:2] == [removed_name, old_name]


def test_trees_are_compared_and_written(tmp_path):
    tree = cw.read_tree("((a:1,b:1):1,(c:1,'d x':1):1,e:1);")
    cw.write_tree(tree, tmp_path / "tree.nwk")
    assert cw.compare_trees(tree, tmp_path / "tree.nwk").rf == 0
    comparison = cw.compare_trees(tree, "((a,c),(b,d_x),e);")
    assert (comparison.rf, comparison.shared_tips) == (4, 5)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"queries": "ACGTACGT"}, "`queries`: there is no file"),
        ({"queries": []}, "`queries` holds no sequences"),
        ({"queries": {"a": 5}}, "`queries` holds a value of type int"),
        ({"queries": {"": "ACGT"}}, "empty id"),
        ({"queries": pd.DataFrame({"a": ["ACGT"]})}, "`queries` holds a value of type DataFrame"),
        ({"reference": 5}, "`reference` holds a value of type int"),
        ({"min_confidence": 99}, "`min_confidence` is 99"),
        ({"on_existing": "overwrite"}, "`on_existing` is 'overwrite'"),
        ({"classifier": "blast"}, "`classifier` is 'blast'"),
        ({"classifier": "model"}, "`classifier='model'` needs a trained model"),
        ({"threads": 0}, "`threads` is 0"),
        ({"query_taxonomy": pd.DataFrame()}, "`query_taxonomy`: "),
        ({"sample_table": {"other": "sample"}}, "`sample_table`"),
    ],
)
def test_invalid_argument_is_named(reference, data_directory, arguments, expected_message):
    valid_arguments = {"reference": reference, "queries": data_directory / "queries.fasta"}
    with pytest.raises(cw.InputError, match=expected_message):
        cw.update_tree(**valid_arguments | arguments)

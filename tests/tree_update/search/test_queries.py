"""Tests `update` on queries in the forms in which users have them."""

import pytest

from cladeweave.core.patristic import compute_patristic_distances
from cladeweave.io.newick import read_tree
from support import (
    AWKWARD_NAMES,
    assert_input_error,
    generate_dna,
    mutate_sequence,
    read_fasta,
    read_table,
    reverse_complement,
    run_command,
    write_file,
)


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "output"


@pytest.fixture
def run_update(reference_directory, output_directory, tmp_path):
    """Return a function that runs `update`, and returns its calls by id and its tree."""

    def run_update(queries, *options):
        path = write_file(tmp_path / "queries.fa", queries)
        run_command(
            "update", "--reference", reference_directory, "--queries", path, "--out", output_directory, *options
        )
        calls = {row["id"]: row for row in read_table(output_directory / "calls.tsv")}
        return calls, read_tree(output_directory / "tree.nwk")

    return run_update


@pytest.fixture
def tip_name(reference_sequences):
    return list(reference_sequences)[40]


@pytest.fixture
def query(reference_sequences, tip_name, rng):
    return mutate_sequence(reference_sequences[tip_name], 0.005, rng)


def test_invalid_records_are_rejected_with_a_reason(run_update, query, rng):
    invalid_records = {
        "random": (generate_dna(300, rng), "no match"),
        "long_random": (generate_dna(5000, rng), "no match"),
        "poly_a": ("A" * 300, "low complexity"),
        "repeat": ("CAG" * 100, "low complexity"),
        "short": (query[:12], "too short"),
        "empty": ("", "too short"),
        "unknown": ("N" * 300, "too short"),
        "protein": ("MSPQTETKASVGFKAGVKEYKLTYYTPEYETKDTDILAAFRVTPQPGVPPEE", "protein"),
        "typo": (query[:99] + "J" + query[100:], "'J' at position 100"),
    }
    calls, tree = run_update({name: sequence for name, (sequence, _) in invalid_records.items()} | {"valid": query})
    assert list(calls) == [*invalid_records, "valid"]
    for name, (_, expected_reason) in invalid_records.items():
        assert calls[name]["status"] == "rejected"
        assert calls[name]["taxon"] == ""
        assert expected_reason in calls[name]["reason"]
        assert name not in tree.node_of_tip
    assert calls["valid"]["status"] == "ok"
    assert "valid" in tree.node_of_tip


def test_tree_is_unchanged_if_every_record_is_rejected(run_update, data_directory, output_directory):
    run_update({"short": "ACGT"})
    assert (output_directory / "tree.nwk").read_text() == (data_directory / "tree.nwk").read_text()


def test_strand_case_gaps_and_padding_change_nothing(run_update, query):
    variants = {
        "reversed": reverse_complement(query),
        "rna": query.lower().replace("t", "u"),
        "gapped": "--" + query[:50] + "-.-" + query[50:],
        "padded": "NN??" + query + "NNN",
    }
    calls, tree = run_update({"plain": query} | variants)
    for name in variants:
        expected_strand = "reverse" if name == "reversed" else "forward"
        assert calls[name] == calls["plain"] | {"id": name, "records": name, "strand": expected_strand}
    assert compute_patristic_distances(tree, list(calls)).max() == 0


def test_only_the_matching_region_is_placed(run_update, query, tip_name, data_directory, rng):
    second_marker = read_fasta(data_directory / "unaligned/marker2.fasta")[tip_name]
    spacers = [generate_dna(length, rng) for length in (2500, 40_000, 9000)]
    queries = {
        "fragment": query[200:400],
        "flanked": spacers[0] + query + spacers[2][:2500],
        "plastome": spacers[0] + reverse_complement(query) + spacers[1] + second_marker + spacers[2],
    }
    calls, tree = run_update(queries)
    expected_genus = tip_name.split("_")[0]
    assert {call["lineage"].split(";")[2] for call in calls.values()} == {expected_genus}
    assert calls["plastome"]["markers"] == "marker1;marker2"
    assert calls["plastome"]["strand"] == "reverse;forward"
    assert int(calls["flanked"]["bases"]) < len(query) + 200
    assert compute_patristic_distances(tree, [tip_name, *queries])[0].max() < 0.03


def test_names_with_special_characters_are_preserved(run_update, query, rng):
    calls, tree = run_update({name: mutate_sequence(query, 0.01, rng) for name in AWKWARD_NAMES})
    assert set(AWKWARD_NAMES) <= set(tree.tip_names)
    # A table escapes a name that a spreadsheet would evaluate.
    assert list(calls) == ["'=1+1" if name == "=1+1" else name for name in AWKWARD_NAMES]


def test_one_error_reports_every_conflict(run_update, reference_directory, output_directory, tmp_path, query, tip_name):
    queries = [(tip_name, query), ("q", query[:400]), ("q", query)]
    path = write_file(tmp_path / "conflicts.fa", queries)
    message = assert_input_error(
        "update", "--reference", reference_directory, "--queries", path, "--out", output_directory
    )
    for expected_text in ("conflicts.fa", tip_name, "'q'", "--on-existing", "--on-duplicate longest"):
        assert expected_text in message
    assert not output_directory.exists()

    calls, tree = run_update(queries, "--on-existing", "skip", "--on-duplicate", "longest")
    assert calls[tip_name]["status"] == "rejected"
    assert calls["q"]["bases"] == str(len(query))
    assert len(tree.tip_nodes) == 121


def test_a_sample_with_one_rejected_record_is_accepted(run_update, query, rng):
    calls, _ = run_update([("q", query), ("q", generate_dna(400, rng))])
    assert calls["q"]["status"] == "ok"
    assert calls["q"]["markers"] == "marker1"
    assert "no match" in calls["q"]["reason"]

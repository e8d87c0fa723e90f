"""Tests how records are grouped into samples by their headers and by their files."""

import pytest

from cladeweave.core.reference import Reference
from cladeweave.core.sequences import SequenceRecord
from cladeweave.errors import InputError
from cladeweave.tree_update.reference.marker_preparation import prepare_marker
from cladeweave.tree_update.search.sample_ids import QuerySettings, assign_sample_ids, format_shard_headers
from cladeweave.tree_update.search.samples import find_samples
from support import generate_dna, mutate_sequence

BY_FILE = QuerySettings(group_by="file")


@pytest.fixture
def genes(rng):
    return {name: generate_dna(600, rng) for name in ("rbcL", "geneX")}


@pytest.fixture
def reference(genes):
    names = ["a", "b"]
    markers = []
    for marker_name, gene in genes.items():
        records = {name: SequenceRecord(name, gene, "m.fa") for name in names}
        markers.append(prepare_marker(marker_name, records, names, needs_alignment=False)[0])
    return Reference(names, markers)


def assert_sample_ids(reference, records, settings, expected_ids):
    """Assert the ids of `records`, both together and with each record in a shard of its own."""
    assert assign_sample_ids(reference, records, settings) == expected_ids
    for header, expected_id in zip(format_shard_headers(reference, records, settings), expected_ids, strict=True):
        assert assign_sample_ids(reference, [SequenceRecord(header, "", "shard1.fasta")], settings) == [expected_id]


@pytest.mark.parametrize(
    "id_by_header",
    [
        {"isolate A": "isolate A"},
        {"isolate A rbcL": "isolate A", "isolate A geneX": "isolate A", "isolate B geneX": "isolate B"},
        {"pop1 north": "pop1 north", "pop1 south": "pop1 south", "pop2 east": "pop2"},
        {"pop1 rbcL A": "pop1 A", "pop1 geneX B": "pop1 B", "pop1": "pop1"},
        {"Lemur catta rbcL voucher 1": "Lemur catta voucher 1", "Lemur catta geneX 2": "Lemur catta 2"},
        {"sample1 rbcL gene, partial cds": "sample1", "sample1 matK": "sample1", "sample1 GENEX": "sample1"},
        {"MN123456.1 Pteris vittata rbcL gene": "MN123456.1", "MN123456.1 maturase K": "MN123456.1"},
        {"hCoV-19/South Africa/N1/2020|EPI_1 spike": "hCoV-19/South Africa/N1/2020|EPI_1"},
        {"A/mallard duck/New York/6750/78 segment 4": "A/mallard duck/New York/6750/78", "read/1 a/b": "read/1"},
    ],
)
def test_only_headers_of_one_specimen_share_an_id(reference, id_by_header):
    records = [SequenceRecord(header, "", "q.fa") for header in id_by_header]
    assert_sample_ids(reference, records, QuerySettings(), list(id_by_header.values()))


def test_explicit_id_rules_are_applied_as_given(reference):
    records = [SequenceRecord(header, "", "q.gb", "Pteris vittata") for header in ("isolate A", "isolate B")]
    assert_sample_ids(reference, records, QuerySettings(ids="word"), ["isolate", "isolate"])
    assert_sample_ids(reference, records, QuerySettings(ids="header"), ["isolate A", "isolate B"])


def test_a_file_names_its_sample(reference):
    sources = ["run/strain [1].fna.gz", "run/strain [1].fna.gz", "GCF_1.2.fasta"]
    records = [SequenceRecord("contig1", "", source) for source in sources]
    assert_sample_ids(reference, records, BY_FILE, ["strain [1]", "strain [1]", "GCF_1.2"])


def test_two_files_with_one_name_are_an_error(reference):
    records = [SequenceRecord("contig1", "", source) for source in ("a/contigs.fa", "b/contigs.fa")]
    with pytest.raises(InputError, match=r"a/contigs\.fa, b/contigs\.fa: .* 'contigs'"):
        assign_sample_ids(reference, records, BY_FILE)


def test_an_assembly_is_one_sample_with_the_longest_copy_of_each_marker(reference, genes, rng):
    contigs = {
        "random": generate_dna(2000, rng),
        "short": "ACGT",
        "repeat": "AT" * 200,
        "truncated": generate_dna(900, rng) + genes["rbcL"][:400] + generate_dna(900, rng),
        "complete": mutate_sequence(genes["rbcL"], 0.02, rng),
        "weak": generate_dna(900, rng) + genes["geneX"][:45] + generate_dna(900, rng),
    }
    records = [SequenceRecord(name, contig, "strain.fa") for name, contig in contigs.items()]
    records += [SequenceRecord(name, contigs[name], "empty.fa") for name in ("random", "short", "repeat")]
    sample, empty_sample = find_samples(reference, records, BY_FILE, 1)
    assert sample.outcome == ("strain", True, "a second rbcL record was left out")
    assert [record.header for record in sample.records] == ["complete"]
    assert empty_sample.outcome == ("empty", False, "no match to the reference's markers (rbcL, geneX)")

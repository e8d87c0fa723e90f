"""Reading taxonomy tables, and lineages from FASTA headers."""

import pytest

from cladeweave.errors import InputError
from cladeweave.io.lineages import parse_header_lineage, parse_lineages
from cladeweave.io.sequences import read_sequences
from cladeweave.io.tables import TableRow
from cladeweave.io.taxonomy import parse_taxonomy_rows, read_taxonomy
from support import get_real_data_path, write_file

EXPECTED_LINEAGES = {"a": ("F1", "G1", "s1"), "b": ("F1", "G2", ""), "c": ("F1", "", "s3")}


@pytest.mark.parametrize(
    "text",
    [
        "id\tfamily\tgenus\tspecies\na\tF1\tG1\ts1\nb\tF1\tG2\nc\tF1\t\ts3\n",
        '\ufeffID,Family,GENUS,Species\r\n\r\n"a", F1 ,G1,s1\r\n,,,\r\nb,F1,G2,NA\r\nc,F1,unidentified,s3',
        "My ferns, 2026;;;\n\nid;family;genus;species\na;F1;G1;s1\nb;F1;G2;\nc;F1;;s3\n",
        "sep=;\nid;family;genus;species\na;F1;G1;s1\nb;F1;G2;G2 sp.\nc;F1;;s3\n",
        "species,genus,family,notes,id\ns1,G1,F1,x,a\n,G2,F1,y,b\ns3,,F1,z,c\n",
        ",id,family,genus,species\n1,a,F1,G1,s1\n2,b,F1,G2,\n3,c,F1,,s3\n",
        "Feature ID\tTaxon\tConfidence\n#q2:types\tx\ty\n"
        "a\tf__F1; g__G1; s__s1\t1\nb\tf__F1; g__G2; s__\t1\nc\tf__F1; s__s3\t1",
        "a\tf__F1;g__G1;s__s1\nb\tf__F1;g__G2\nc\tf__F1;g__;s__s3\n",
        'id;lineage\na;"f__F1;g__G1;s__s1"\nb;f__F1;g__G2\nc;"f__F1;g__;s__s3"\n',
    ],
)
def test_table_layouts(tmp_path, text):
    taxonomy = read_taxonomy(write_file(tmp_path / "taxa", text))
    assert taxonomy.ranks == ("family", "genus", "species")
    assert taxonomy.lineages == EXPECTED_LINEAGES


@pytest.mark.parametrize(
    "text",
    [
        "a\tF1;G1;s1\nb\tF1;G2\nc\tF1;;s3\n",
        "a,F1,G1,s1\nb,F1,G2,\nc,F1,,s3\n",
        "x,top,mid,low\na,F1,G1,s1\nb,F1,G2\nc,F1,,s3",
    ],
)
def test_nonstandard_ranks_keep_their_positions(tmp_path, text):
    assert read_taxonomy(write_file(tmp_path / "taxa", text)).lineages == EXPECTED_LINEAGES


def test_unknown_column_is_a_rank_only_if_nested(tmp_path):
    rows = ["id,family,clade,genus,habitat", "a,F,C1,G1,wet", "b,F,C1,G2,wet", "c,F,C2,G3,dry", "d,F,C2,G3,wet"]
    assert read_taxonomy(write_file(tmp_path / "taxa", "\n".join(rows))).ranks == ("family", "clade", "genus")


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("id,genus\na,G1\na,G2\n", "line 3 gives 'a' a second"),
        ("id,genus\n,G1\n", "line 2 has no id"),
        ("id,genus\na,G1,extra\n", "line 2 has more cells"),
        ('id,genus\na,"G1\nb,G2\n', "line 2: a quotation mark"),
        ("id,genus,genus\na,G1,G1\n", "each rank once"),
        ("a\nb\n", "no lineages"),
    ],
)
def test_error_names_file_and_cause(tmp_path, text, expected_message):
    with pytest.raises(InputError, match=f"bad.csv: .*{expected_message}"):
        read_taxonomy(write_file(tmp_path / "bad.csv", text))


@pytest.mark.parametrize("rows", [[], [TableRow(1, ["id"])], [TableRow(1, ["id", "family", "genus"])]])
def test_table_without_data_rows_is_rejected(rows):
    with pytest.raises(InputError, match="no lineages found"):
        parse_taxonomy_rows(rows)


@pytest.mark.parametrize(
    ("file_name", "row_count", "first_id", "lowest_taxon"),
    [
        ("qiime2-empty-ranks.tsv", 9, "228057", "Pelagibacteraceae"),
        ("qiime2-blank-lines.tsv", 2, "SEQUENCE1", "Baz"),
        ("gtdb-r95.tsv", 200, "RS_GCF_000980155.1", "Methanosarcina mazei"),
    ],
)
def test_real_tables(file_name, row_count, first_id, lowest_taxon):
    lineages = read_taxonomy(get_real_data_path(f"formats/taxonomy/{file_name}")).lineages
    assert len(lineages) == row_count
    assert next(iter(lineages)) == first_id
    assigned_taxa = [taxon for taxon in lineages[first_id] if taxon]
    assert assigned_taxa[-1] == lowest_taxon


@pytest.mark.parametrize(
    ("file_stem", "lineage_count", "rank", "first_taxon"),
    [
        ("rdp-lower-case", 6, "genus", "Sparassis"),
        ("silva-rna", 10, "genus", "Alcanivorax"),
        ("unite-headers", 5, "phylum", "Glomeromycota"),
        ("sintax-mixed", 7, "family", "Glomeraceae"),
        ("ncbi-blank-lines", 0, None, None),
    ],
)
def test_real_headers(file_stem, lineage_count, rank, first_taxon):
    lineages = {}
    for record in read_sequences(get_real_data_path(f"formats/fasta/{file_stem}.fasta")):
        lineage = parse_header_lineage(record.header)
        if lineage:
            lineages[record.header] = lineage
    assert len(lineages) == lineage_count
    if lineages:
        taxonomy = parse_lineages(lineages)
        first_lineage = next(iter(taxonomy.lineages.values()))
        assert first_lineage[taxonomy.ranks.index(rank)] == first_taxon

"""Finding the rank columns of a taxonomy table."""

import pytest

from cladeweave.errors import InputError
from cladeweave.io.taxonomy import read_taxonomy
from support import write_file

ROW_COUNT = 16
IDS = [f"t{index}" for index in range(ROW_COUNT)]
FAMILIES = [("Aaceae", "Baceae")[index // 8] for index in range(ROW_COUNT)]
GENERA = [("Aus", "Bus", "Cus", "Dus")[index // 4] for index in range(ROW_COUNT)]
SPECIES = [f"{genus} e{letter}us" for genus, letter in zip(GENERA, "abcdefghijklmnop", strict=True)]
EXPECTED_LINEAGES = dict(zip(IDS, zip(FAMILIES, GENERA, SPECIES, strict=True), strict=True))
METADATA_COLUMNS = {
    "accession": [f"MN{index:06}" for index in range(ROW_COUNT)],
    "number": [f"{index}.5" for index in range(ROW_COUNT)],
    "crossing": ["wet", "dry"] * (ROW_COUNT // 2),
    "constant": ["NY"] * ROW_COUNT,
    "sequence": ["ACGT" * 6 + "A" * index for index in range(ROW_COUNT)],
    "sparse": ["checked", *[""] * (ROW_COUNT - 1)],
}


def write_columns(tmp_path, columns):
    rows = [["id", *columns], *zip(IDS, *columns.values(), strict=True)]
    return write_file(tmp_path / "taxa.tsv", "\n".join("\t".join(row) for row in rows))


@pytest.mark.parametrize("ranks", [("family", "genus", "species"), ("heimo", "suku", "laji")])
@pytest.mark.parametrize("kind", METADATA_COLUMNS)
@pytest.mark.parametrize("position", range(4))
def test_metadata_column_is_not_a_rank(tmp_path, ranks, kind, position):
    columns = list(zip(ranks, (FAMILIES, GENERA, SPECIES), strict=True))
    columns.insert(position, ("extra", METADATA_COLUMNS[kind]))
    taxonomy = read_taxonomy(write_columns(tmp_path, dict(columns)))
    assert taxonomy.ranks == ranks
    assert taxonomy.lineages == EXPECTED_LINEAGES


@pytest.mark.parametrize(
    "columns",
    [
        {"laji": SPECIES, "suku": GENERA, "heimo": FAMILIES},
        {"suku": GENERA, "laji": SPECIES, "heimo": FAMILIES},
        {"genus": GENERA, "species": SPECIES, "heimo": FAMILIES},
        {"organism": SPECIES, "family": FAMILIES, "genus": GENERA},
        {"family_name": FAMILIES, "genus_name": GENERA, "species_name": SPECIES},
        {"section": FAMILIES, "genus": GENERA, "species": SPECIES},
    ],
)
def test_ranks_are_ordered_by_nesting(tmp_path, columns):
    assert read_taxonomy(write_columns(tmp_path, columns)).lineages == EXPECTED_LINEAGES


def test_ranks_parameter_selects_and_orders_columns(tmp_path):
    path = write_columns(tmp_path, {"Genus": GENERA, "Habitat": METADATA_COLUMNS["crossing"], "family": FAMILIES})
    taxonomy = read_taxonomy(path, ["habitat", "genus"])
    assert taxonomy.ranks == ("Habitat", "genus")
    assert taxonomy.lineages["t1"] == ("dry", "Aus")
    with pytest.raises(InputError, match="`ranks` names 'tribe', which the table lacks"):
        read_taxonomy(path, ["tribe"])
    with pytest.raises(InputError, match="twice"):
        read_taxonomy(path, ["genus", "Genus"])


def test_ranks_parameter_selects_or_names_the_ranks_of_lineages(tmp_path):
    path = write_file(tmp_path / "taxa", "a\tf__F;g__G\n")
    assert read_taxonomy(path, ["genus"]).lineages == {"a": ("G",)}
    assert read_taxonomy(path, ["tribe", "genus"]).ranks == ("tribe", "genus")


@pytest.mark.parametrize(
    "text",
    [
        '"genus" "species"\n"a" "Aus" "Aus bus"\n"b" "Cus" NA\n',
        '"id" "genus" "species"\n"1" "a" "Aus" "Aus bus"\n"2" "b" "Cus" NA\n',
        "genus\tspecies\na\tAus\tAus bus\nb\tCus\tNA\n",
        '"","specimen","genus","species"\n"1","a","Aus","Aus bus"\n"2","b","Cus",NA\n',
        "processid\tsampleid\tgenus_taxID\tgenus_name\tspecies_name\na\tx\t1\tAus\tAus bus\nb\ty\t2\tCus\t\n",
    ],
)
def test_tables_from_r_and_bold(tmp_path, text):
    taxonomy = read_taxonomy(write_file(tmp_path / "taxa", text))
    assert taxonomy.ranks == ("genus", "species")
    assert taxonomy.lineages == {"a": ("Aus", "Aus bus"), "b": ("Cus", "")}


def test_respelled_taxa_are_one_taxon(tmp_path):
    text = "id,order,genus\na,OALES,Aus\nb,Oales.,[Aus]\nc,Oales,aus\n"
    lineages = read_taxonomy(write_file(tmp_path / "taxa", text)).lineages
    assert list(lineages.values()) == [("Oales", "Aus"), ("Oales", "[Aus]"), ("Oales", "Aus")]

"""Reading lineages as each database writes them."""

import pytest

from cladeweave.io.lineages import parse_header_lineage, parse_lineages, parse_organism_lineage, remove_header_lineage
from cladeweave.io.taxonomy import read_taxonomy
from support import write_file

BACTERIAL_PATH = "Bacteria;Pota;Cia;Oales;Faceae"


def parse_headers(*headers):
    """Return each header's named taxa as "rank=name", joined by spaces."""
    lineages = {remove_header_lineage(header).split()[0]: parse_header_lineage(header) for header in headers}
    return format_lineages(parse_lineages(lineages))


def format_lineages(taxonomy):
    return [
        " ".join(f"{rank}={name}" for rank, name in zip(taxonomy.ranks, lineage, strict=True) if name)
        for lineage in taxonomy.lineages.values()
    ]


@pytest.mark.parametrize(
    ("header", "expected_id", "expected_lineage"),
    [
        pytest.param(
            "AB001-20|COI-5P|Costa Rica|Animalia,P,C,O,F,Sf,T,Aus,Aus bus,None",
            "AB001-20",
            "kingdom=Animalia phylum=P class=C order=O family=F subfamily=Sf tribe=T genus=Aus species=Aus bus",
            id="bold_release",
        ),
        pytest.param(
            "AB001-20|COI-5P|Peru|Animalia,P,C,O,F,None,Aus,None,None",
            "AB001-20",
            "kingdom=Animalia phylum=P class=C order=O family=F genus=Aus",
            id="bold_release_without_tribe",
        ),
        pytest.param("AB001-20|Pteris bus|rbcL|MN1", "AB001-20", "genus=Pteris species=Pteris bus", id="bold_search"),
        pytest.param(
            "AB1.1.9_U;tax=k:Eukaryota,d:TSAR,p:D-S,c:C,o:C_X,f:C_XX,g:Aus,s:Aus_sp.",
            "AB1.1.9_U",
            "domain=Eukaryota supergroup=TSAR division=D-S class=C genus=Aus",
            id="pr2_sintax",
        ),
        pytest.param(
            "AB1.1.9_U|18S_rRNA|nucleus||Eukaryota|TSAR|D|S|C|O|O_X|Aus|Aus_bus",
            "AB1.1.9_U",
            "domain=Eukaryota supergroup=TSAR division=D subdivision=S class=C order=O genus=Aus species=Aus_bus",
            id="pr2_long",
        ),
        pytest.param(
            "MG1.1.<1.>9###root_1;Eukaryota_2759;P_2;C_3;order_F_5;F_5;Aus_6;Aus bus_7",
            "MG1.1.<1.>9",
            "domain=Eukaryota phylum=P class=C family=F genus=Aus species=Aus bus",
            id="midori_positional",
        ),
        pytest.param(
            "MG1.1.1.9\troot_1;domain_Eukaryota_2759;clade_X_2;phylum_P_3;genus_Aus_6;species_Aus bus_7",
            "MG1.1.1.9",
            "domain=Eukaryota phylum=P genus=Aus species=Aus bus",
            id="midori_labelled",
        ),
        pytest.param(
            "MG1.1.1.9;tax=k:Eukaryota_2759,p:P_2,o:order_F_5,f:F_5",
            "MG1.1.1.9",
            "kingdom=Eukaryota phylum=P family=F",
            id="midori_sintax",
        ),
        pytest.param(
            "U1|SH1.08FU;tax=d:Fungi,g:Aus,s:Aus_bus_SH1.08FU;",
            "U1|SH1.08FU",
            "domain=Fungi genus=Aus species=Aus_bus",
            id="unite_sintax",
        ),
    ],
)
def test_header_gives_id_and_ranks(header, expected_id, expected_lineage):
    assert remove_header_lineage(header) == expected_id
    assert parse_headers(header) == [expected_lineage]


def test_silva_organism_is_a_species_only_within_its_genus():
    higher_taxa = "domain=Bacteria phylum=Pota class=Cia order=Oales family=Faceae"
    assert parse_headers(
        f"AB1.1.9 {BACTERIAL_PATH};Aus-Cus;Cus bus K-12",
        f"AB2.1.9 {BACTERIAL_PATH};Aus-Cus;Oryza sativa",
        f"AB3.1.9 {BACTERIAL_PATH};uncultured;uncultured bacterium",
        "AB4.1.9 Bacteria;Pota;Cia;Chloroplast;Zea mays",
        "AB5.1.9 Eukaryota;A;B;Fungi;C;Dmycota;E;Fmycetes;Gales;Haceae;Ius;Ius jus",
        "AB6.1.9 Eukaryota;A;Metazoa;Mammalia;Homo sapiens (human)",
    ) == [
        f"{higher_taxa} genus=Aus-Cus species=Cus bus",
        f"{higher_taxa} genus=Aus-Cus",
        higher_taxa,
        "domain=Bacteria phylum=Pota class=Cia order=Chloroplast",
        "domain=Eukaryota phylum=Dmycota class=Fmycetes order=Gales family=Haceae genus=Ius species=Ius jus",
        "domain=Eukaryota genus=Homo species=Homo sapiens",
    ]


@pytest.mark.parametrize(
    ("row", "expected_lineage"),
    [
        ('a\tBacteria(100);"P"(99);C(90);O(80);O_fa(70);O_ge(70);', "domain=Bacteria phylum=P class=C order=O"),
        ("a\tk__Fungi;g__Aus;s__Aus_bus;sh__SH1.10FU", "kingdom=Fungi genus=Aus species=Aus_bus"),
        (
            "a\td__Bacteria;f__Caceae;g__Cus_X;s__Cus_X bus",
            "domain=Bacteria family=Caceae genus=Cus_X species=Cus_X bus",
        ),
        ("AB1.1.9\td__Bacteria; g__Aus; s__Oryza_sativa", "domain=Bacteria genus=Aus"),
        ("a\td__Bacteria; g__Aus; s__Cus_bus", "domain=Bacteria genus=Aus species=Cus_bus"),
    ],
)
def test_lineage_column(tmp_path, row, expected_lineage):
    assert format_lineages(read_taxonomy(write_file(tmp_path / "taxa", row))) == [expected_lineage]


@pytest.mark.parametrize(
    ("organism", "higher_taxa", "expected_lineage"),
    [
        (
            "Lachnospiraceae bacterium",
            "Bacteria;Bacillati;Bacillota;Clostridia;Lachnospirales;Lachnospiraceae",
            "domain=Bacteria phylum=Bacillota class=Clostridia order=Lachnospirales family=Lachnospiraceae",
        ),
        ("Lepidoptera sp.", "Eukaryota;Metazoa;Insecta;Lepidoptera", "domain=Eukaryota"),
        ("Pteris cf. bus", "Eukaryota;Pteridaceae;Pteris", "domain=Eukaryota family=Pteridaceae genus=Pteris"),
    ],
)
def test_genbank_lineage(organism, higher_taxa, expected_lineage):
    fields = parse_organism_lineage(organism, higher_taxa.split(";"))
    assert format_lineages(parse_lineages({"a": fields})) == [expected_lineage]


def test_numbered_prefixes_are_positions_among_rank_codes():
    taxonomy = parse_lineages({"a": ["k__Bacteria", "p__P"], "b": ["D_0__Archaea", "D_1__Q"]})
    assert format_lineages(taxonomy) == ["domain=Bacteria phylum=P", "domain=Archaea phylum=Q"]

"""Parsing the names of organisms."""

import pytest

from cladeweave.core.organisms import OrganismName, is_undetermined_organism, parse_organism_name
from cladeweave.core.sequences import SequenceRecord


@pytest.mark.parametrize(
    ("name", "expected_genus", "expected_species"),
    [
        ("Pteris vittata L.", "Pteris", "Pteris vittata"),
        ("Pteris_vittata_subsp._longa", "Pteris", "Pteris vittata"),
        ("Polygonia c-album", "Polygonia", "Polygonia c-album"),
        ("Aedes (Stegomyia) aegypti", "Aedes", "Aedes aegypti"),
        ("Candidatus Pelagibacter ubique HTCC1062", "Candidatus Pelagibacter", "Candidatus Pelagibacter ubique"),
        ("Clostridium_P perfringens", "Clostridium_P", "Clostridium_P perfringens"),
        ("[Clostridium] innocuum", "", "[Clostridium] innocuum"),
        ("Mentha \N{MULTIPLICATION SIGN}piperita", "Mentha", "Mentha x piperita"),
        ("x Cystocarpium roskamianum", "x Cystocarpium", "x Cystocarpium roskamianum"),
        ("Salix alba x Salix fragilis", "Salix", "Salix alba x Salix fragilis"),
        ("Festuca rubra x Vulpia myuros", "", "Festuca rubra x Vulpia myuros"),
        ("Pteris cf. vittata", "Pteris", ""),
        ("Pteris aff vittata", "Pteris", ""),
        ("Pteris sp. MR-2013", "Pteris", ""),
        ("uncultured Bacillus sp.", "Bacillus", ""),
        ("Wolbachia endosymbiont of Culex pipiens", "Wolbachia", ""),
        ("Lachnospiraceae bacterium A4", "", ""),
        ("Firmicutes bacterium", "", ""),
        ("Pteridaceae sp.", "", ""),
        ("Tobacco mosaic virus", "", "Tobacco mosaic virus"),
        ("", "", ""),
    ],
)
def test_parse_organism_name(name, expected_genus, expected_species):
    assert parse_organism_name(name) == OrganismName(expected_genus, expected_species)


@pytest.mark.parametrize(
    "name", ["Pteris", "Pteris sp.", "Pteris cf. vittata", "Uncultured bacterium", "Lachnospiraceae bacterium"]
)
def test_undetermined_names(name):
    assert is_undetermined_organism(name)


@pytest.mark.parametrize("name", ["Pteris vittata", "Mentha x piperita", "Pteris sp. MR-2013", "Pteris sp. A"])
def test_determined_names(name):
    assert not is_undetermined_organism(name)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("MN1.1 Pteris vittata voucher 3 rbcL", "Pteris vittata"),
        ("MN1.1 UNVERIFIED: Pteris cf. vittata rbcL", "Pteris cf. vittata"),
        ("MN1.1 Pteris cretica var. nervosa rbcL", "Pteris cretica var. nervosa"),
        ("MN1.1 Candidatus Pelagibacter ubique 16S", "Candidatus Pelagibacter ubique"),
        ("MN1.1 Salix alba x Salix fragilis rbcL", "Salix alba x Salix fragilis"),
        ("MN1.1 Aus bus [organism=Pteris_vittata]", "Pteris vittata"),
        ("FERN001-19|Pteris vittata|rbcL|MN1", "Pteris vittata"),
        ("sample rbcL", ""),
    ],
)
def test_organism_in_header(header, expected):
    assert SequenceRecord(header, "ACGT", "queries").organism == expected

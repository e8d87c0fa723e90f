"""Matching records, tips and taxonomy rows whose names are spelled differently."""

import pytest

from cladeweave.core.names import match_tip_spelling
from cladeweave.core.sequences import SequenceRecord
from cladeweave.core.taxon_ids import assign_taxon_ids
from cladeweave.core.taxonomy import Taxonomy
from cladeweave.errors import InputError
from cladeweave.io.newick import parse_newick
from cladeweave.tree_update.reference.lineages import map_to_reference_ranks
from cladeweave.tree_update.reference.sources import match_sources


def create_records(headers, source="m.fa"):
    return [SequenceRecord(header, "ACGT", source) for header in headers]


def test_respelled_names_match_tips_and_rows():
    tree = parse_newick("(Capsella_bursa_pastoris,Aus_sp_1);")
    records = create_records(["Capsella bursa-pastoris rbcL", "Aus_sp._1"])
    taxonomy = Taxonomy(("genus",), {"CAPSELLA BURSA-PASTORIS": ("Capsella",), "Aus sp. 1": ("Aus",)})
    sources = match_sources({"m": records}, tree, taxonomy, allow_unmatched=False)
    assert list(sources.records_by_marker["m"]) == tree.tip_names
    assert sources.taxonomy.lineages == {"Capsella_bursa_pastoris": ("Capsella",), "Aus_sp_1": ("Aus",)}


def test_respelling_is_unmatched_if_ambiguous_or_if_the_tip_has_a_record():
    records = create_records(["A", "a", "b.1"])
    sources = match_sources({"m": records}, parse_newick("(a,b-1,b_1);"), None, allow_unmatched=True)
    assert sources.unmatched_headers == ["A", "b.1"]


def test_unmatched_name_is_listed_once_with_every_file():
    records = {name: create_records(["a", f"x1 {name}"], f"{name}.fa") for name in ("m", "n")}
    with pytest.raises(InputError, match=r"^m\.fa, n\.fa: ") as error:
        match_sources(records, parse_newick("(a,b);"), None, allow_unmatched=False)
    assert str(error.value).count("x1") == 1


def test_match_tip_spelling_accepts_only_unique_respellings():
    tree = match_tip_spelling(parse_newick("(a_b,c-1,c_1);"), ["A-b", "c.1"])
    assert tree.tip_names == ["A-b", "c-1", "c_1"]


def test_query_lineage_takes_the_spelling_of_the_reference():
    taxa = assign_taxon_ids(["rank1", "rank2"], [("Oales", "Aus")])
    taxonomy = Taxonomy(("order", "genus"), {"q": ("OALES.", "Bus")})
    assert map_to_reference_ranks(taxonomy, taxa) == {"q": ("Oales", "Bus")}

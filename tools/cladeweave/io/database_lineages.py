"""Applies the conventions of MIDORI2, mothur, PR2, SILVA and UNITE to lineages that have been split into fields."""

import re
from collections.abc import Collection, Mapping, Sequence

from cladeweave.core.organisms import parse_organism_name
from cladeweave.core.taxonomy import Lineage, Taxonomy

DEFAULT_RANKS = ("domain", "phylum", "class", "order", "family", "genus", "species")

_PROKARYOTIC_DOMAINS = {"Bacteria", "Archaea"}
_DOMAINS = {*_PROKARYOTIC_DOMAINS, "Eukaryota"}
_KINGDOMS = {"Animalia", "Metazoa", "Plantae", "Viridiplantae", "Fungi", "Chromista", "Protista", "Protozoa"}
_RANKS_WITH_KINGDOM = ("domain", "kingdom", *DEFAULT_RANKS[1:])
_ROOT_NAMES = {"root", "cellular organisms"}
# Version 5 of PR2 has nine ranks, and version 4 has eight.
_PR2_RANKS_BY_COUNT = {
    9: ("domain", "supergroup", "division", "subdivision", *DEFAULT_RANKS[2:]),
    8: ("kingdom", "supergroup", "division", *DEFAULT_RANKS[2:]),
}

_SUFFIXES_BY_RANK = {
    "phylum": ("mycota", "viricota"),
    "class": ("opsida", "mycetes", "phyceae", "viricetes"),
    "order": ("ales", "iformes"),
    "family": ("aceae", "idae"),
}
# In botanical nomenclature, "-idae" marks a subclass and not a family.
_BOTANICAL_KINGDOMS = ("Viridiplantae", "Chloroplastida", "Fungi")
_PROKARYOTIC_KINGDOM_SUFFIX = "ati"

# "Bacteria(100)", as in mothur's classifications
_BOOTSTRAP_SUFFIX = re.compile(r"\(\d+(?:\.\d+)?\)$")
# UNITE gives its species hypothesis, such as "SH1140878.08FU", as a last field or after the species.
_SPECIES_HYPOTHESIS_PREFIX = "sh__"
_SPECIES_HYPOTHESIS_SUFFIX = re.compile(r"_SH\d+\.\d+FU$")
# A parent's name with a suffix stands for an unknown taxon: "_X" or "_XX" in PR2, and "_fa" or "_ge" in mothur.
_FILLER_NAME = re.compile(r"(?P<parent>.+)_(?:X+|ph|cl|or|fa|ge)(?P<organelle>:[a-z]+)?")

_MIDORI_FIRST_FIELD = re.compile(r"root_1|(?:k__|k:|superkingdom_|domain_)?Eukaryota_2759")
_MIDORI_TAXON_ID = re.compile(r"_\d+$")
_MIDORI_LABELLED_DOMAINS = ("superkingdom_Eukaryota", "domain_Eukaryota")
# "order_Vannellidae" stands for the unnamed order of that family.
_MIDORI_FILLER_NAME = re.compile(r"(?:[a-z](?:__|:))?(?:phylum|class|order|family|genus)_.*")

# An accession, and the start and end of the gene.
_SILVA_ID = re.compile(r"[A-Z]+\d+\.\d+\.\d+")
_SILVA_UNIDENTIFIED_ORGANISM = re.compile(r"uncultured .*|.*metagenome")
# SILVA does not list the genera of these taxa.
_SILVA_TAXA_WITHOUT_GENERA = {"Metazoa", "Animalia", "Embryophyta"}
_WORD = re.compile(r"[^\W\d_]+")


def remove_annotations(fields: Sequence[str]) -> list[str]:
    """Return `fields` without bootstrap values, quotation marks, taxon ids, species hypotheses and the root."""
    plain_fields = [field for field in fields if not field.startswith(_SPECIES_HYPOTHESIS_PREFIX)]
    if all(_BOOTSTRAP_SUFFIX.search(field) for field in plain_fields if field):
        plain_fields = [_BOOTSTRAP_SUFFIX.sub("", field) for field in plain_fields]
    plain_fields = [_SPECIES_HYPOTHESIS_SUFFIX.sub("", _remove_quotes(field)) for field in plain_fields]
    if plain_fields and _MIDORI_FIRST_FIELD.fullmatch(plain_fields[0]):
        return _convert_midori_fields(plain_fields)
    while len(plain_fields) > 1 and plain_fields[0].casefold() in _ROOT_NAMES:
        del plain_fields[0]
    return plain_fields


def _remove_quotes(field: str) -> str:
    return field[1:-1] if field.startswith('"') and field.endswith('"') else field


def _convert_midori_fields(fields: Sequence[str]) -> list[str]:
    names = [_MIDORI_TAXON_ID.sub("", field) for field in fields if field != "root_1"]
    if not any(name in _MIDORI_LABELLED_DOMAINS for name in names):
        return ["" if _MIDORI_FILLER_NAME.fullmatch(name) else name for name in names]
    # Every name of NCBI's lineage starts with its rank, as in "clade_Opisthokonta" and "class_Insecta".
    prefixed_fields = []
    for labelled_name in names:
        label, _, name = labelled_name.partition("_")
        rank = "domain" if label == "superkingdom" else label
        if rank in _RANKS_WITH_KINGDOM and not name.startswith(("group_", "subgroup_")):
            prefixed_fields.append(f"{rank}__{name}")
    return prefixed_fields


def remove_filler_names(lineage: Lineage) -> Lineage:
    """Return `lineage` with an empty string for each name that PR2 or mothur derives from a higher taxon."""
    names = list(lineage)
    for rank_index, name in enumerate(lineage):
        if "_" in name and (filler := _FILLER_NAME.fullmatch(name)):
            parent_name = filler["parent"] + (filler["organelle"] or "")
            if any(higher_name.endswith(parent_name) for higher_name in lineage[:rank_index]):
                names[rank_index] = ""
    return tuple(names)


def infer_rank_names(lineages: Collection[Sequence[str]]) -> tuple[str, ...]:
    """Return the ranks of lineages that do not name them: a database's if they fit one, or else "rank1" and so on."""
    rank_count = max(map(len, lineages))
    if rank_count == len(DEFAULT_RANKS):
        return DEFAULT_RANKS
    # PR2 appends the organelle, as in "Eukaryota:plas".
    top_names = {lineage[0].partition(":")[0] for lineage in lineages if lineage} - {"", "unknown", "Unassigned"}
    if top_names and top_names <= _DOMAINS:
        if rank_count < len(DEFAULT_RANKS) and top_names & _PROKARYOTIC_DOMAINS:
            return DEFAULT_RANKS[:rank_count]
        has_kingdoms = any(len(lineage) > 1 and lineage[1] in _KINGDOMS for lineage in lineages)
        if has_kingdoms and rank_count == len(_RANKS_WITH_KINGDOM):
            return _RANKS_WITH_KINGDOM
        is_complete = all(len(lineage) == rank_count for lineage in lineages)
        if is_complete and not has_kingdoms and "Eukaryota" in top_names and rank_count in _PR2_RANKS_BY_COUNT:
            return _PR2_RANKS_BY_COUNT[rank_count]
    if top_names and top_names <= _KINGDOMS and rank_count == len(DEFAULT_RANKS) - 1:
        return _RANKS_WITH_KINGDOM[1:-1]
    return tuple(f"rank{number}" for number in range(1, rank_count + 1))


def infer_higher_ranks(taxa: Sequence[str]) -> dict[str, str]:
    """Return the taxa from domain to family, by rank, in a lineage that starts with the domain and names no ranks."""
    name_by_rank = {"domain": taxa[0]} if taxa else {}
    is_botanical = any(taxon.endswith(_BOTANICAL_KINGDOMS) for taxon in taxa)
    for taxon in taxa:
        for rank, suffixes in _SUFFIXES_BY_RANK.items():
            if taxon.endswith(suffixes) and not (is_botanical and taxon.endswith("idae")):
                name_by_rank[rank] = taxon
    if name_by_rank.get("domain") in _PROKARYOTIC_DOMAINS:
        name_by_rank |= _infer_prokaryotic_ranks(taxa[1:])
    return name_by_rank


def _infer_prokaryotic_ranks(taxa: Sequence[str]) -> dict[str, str]:
    """Return the phylum and class, which have no reliable suffix and are the first formal names below the domain."""
    formal_names = []
    for taxon in taxa:
        if taxon.endswith(("ales", "aceae")):
            break
        is_formal = taxon.removeprefix("Candidatus ").isalpha()
        if is_formal and not taxon.endswith(_PROKARYOTIC_KINGDOM_SUFFIX):
            formal_names.append(taxon)
    phylum, class_name, *_ = [*formal_names, "", ""]
    return {"phylum": phylum, "class": class_name}


def has_silva_ids(record_ids: Collection[str]) -> bool:
    """Return whether most of `record_ids` have SILVA's form, "accession.start.end"."""
    return 2 * sum(bool(_SILVA_ID.fullmatch(record_id)) for record_id in record_ids) > len(record_ids)


def is_silva_export(lineages: Mapping[str, Sequence[str]]) -> bool:
    """Return whether each lineage is a path in SILVA's taxonomy followed by the name that the submitter gave."""
    if not all(names and names[0] in _DOMAINS for names in lineages.values()):
        return False
    last_names = {names[-1] for names in lineages.values()}
    if not any(parse_organism_name(name).species or name.startswith("uncultured ") for name in last_names):
        return False
    depths = {len(names) for names in lineages.values()}
    if len(DEFAULT_RANKS) in depths and max(depths) > len(DEFAULT_RANKS):
        return True
    return has_silva_ids(lineages) or any(map(_SILVA_UNIDENTIFIED_ORGANISM.fullmatch, last_names))


def find_silva_species(organism: str, genus: str) -> str:
    """Return the species of `organism` if it is in `genus`, or else an empty string.

    SILVA curates taxa down to the genus. The organism is the submitter's, and may be the host or the sample's source.
    """
    species = parse_organism_name(organism).species
    species_words = _WORD.findall(species.removeprefix("Candidatus "))
    # A genus may be a compound, such as "Escherichia-Shigella" or "Clostridium sensu stricto 1".
    if not species_words or species_words[0] not in _WORD.findall(genus):
        return ""
    return species if " " in organism else species.replace(" ", "_")


def assign_silva_ranks(lineages: Mapping[str, Sequence[str]]) -> Taxonomy:
    """Return the taxonomy of lineages for which `is_silva_export` holds. Placeholder names are kept.

    The ranks are domain to species. A eukaryote's path has any depth, so its higher ranks are inferred from suffixes.
    If all lineages are eukaryotic, their paths are kept instead, as "rank2" and so on between domain and genus.
    """
    distinct_lineages = set(map(tuple, lineages.values()))
    genera = {names[-2] for names in distinct_lineages if len(names) > 2 and find_silva_species(names[-1], names[-2])}
    is_eukaryotic = all(names[0] == "Eukaryota" for names in distinct_lineages)
    parts_by_lineage = {names: _split_silva_lineage(names, genera) for names in distinct_lineages}
    higher_rank_count = max(len(higher_taxa) for higher_taxa, _, _ in parts_by_lineage.values())
    keeps_paths = is_eukaryotic and {len(names) for names in distinct_lineages} != {len(DEFAULT_RANKS)}
    higher_ranks: tuple[str, ...] = DEFAULT_RANKS[:-2]
    if keeps_paths:
        higher_ranks = ("domain", *(f"rank{number}" for number in range(2, higher_rank_count + 1)))

    ranked_lineages = {}
    for names, (higher_taxa, genus, species) in parts_by_lineage.items():
        if names[0] == "Eukaryota" and not is_eukaryotic:
            name_by_rank = infer_higher_ranks(higher_taxa)
        else:
            name_by_rank = dict(zip(higher_ranks, higher_taxa, strict=False))
        ranked_lineages[names] = (*(name_by_rank.get(rank, "") for rank in higher_ranks), genus, species)
    lineage_by_id = {record_id: ranked_lineages[tuple(names)] for record_id, names in lineages.items()}
    return Taxonomy((*higher_ranks, "genus", "species"), lineage_by_id)


def _split_silva_lineage(names: Lineage, genera: Collection[str]) -> tuple[list[str], str, str]:
    """Return the taxa above the genus, the genus and the species. `genera` are names that are known to be genera."""
    has_organism = " " in names[-1] or names[-1][:1].islower() or bool(parse_organism_name(names[-1]).species)
    organism = names[-1] if has_organism else ""
    taxa = list(names[:-1] if has_organism else names)
    genus_index = DEFAULT_RANKS.index("genus")
    if names[0] in _PROKARYOTIC_DOMAINS:
        for index, taxon in enumerate(taxa[:genus_index]):
            if taxon.endswith("aceae"):
                # A few paths omit the order or class above a family.
                taxa[index:index] = [""] * (genus_index - 1 - index)
                break
        genus = taxa[genus_index] if len(taxa) > genus_index else ""
        del taxa[genus_index:]
    elif taxa[-1] in genera or (len(taxa) > 1 and taxa[-2].endswith("aceae")):
        genus = taxa.pop()
    else:
        organism_name = parse_organism_name(organism)
        is_named_by_organism = organism_name.species and not _SILVA_TAXA_WITHOUT_GENERA.isdisjoint(taxa)
        genus = organism_name.genus if is_named_by_organism else ""
    return taxa, genus, find_silva_species(organism, genus)

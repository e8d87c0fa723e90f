"""Parses lineages that are written as one string, as in QIIME 2, GTDB, UNITE, SINTAX, SILVA, RDP, PR2 and BOLD.

A lineage is first split into fields, one per taxon. A field may start with a rank prefix, such as the `g__` of
`g__Pteris`, which is a rank's one-letter code or its name.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache

from cladeweave.core.names import unify_taxon_spellings
from cladeweave.core.organisms import find_bold_organism, parse_organism_name
from cladeweave.core.taxonomy import STANDARD_RANKS, Lineage, Taxonomy
from cladeweave.io.database_lineages import (
    assign_silva_ranks,
    find_silva_species,
    has_silva_ids,
    infer_higher_ranks,
    infer_rank_names,
    is_silva_export,
    remove_annotations,
    remove_filler_names,
)
from cladeweave.io.rank_columns import NameColumn, check_rank_count, is_inverted

_RANK_BY_CODE = {
    "d": "domain",
    "sk": "superkingdom",
    "k": "kingdom",
    "p": "phylum",
    "c": "class",
    "o": "order",
    "f": "family",
    "g": "genus",
    "s": "species",
    "t": "strain",
}
# PR2's SINTAX release puts "k:" above "d:", and uses these codes for other ranks.
_PR2_RANK_BY_CODED_RANK = {"kingdom": "domain", "domain": "supergroup", "phylum": "division"}
# Older BOLD releases have no tribe.
_BOLD_RANKS = ("kingdom", "phylum", "class", "order", "family", "subfamily", "tribe", "genus", "species", "subspecies")
_RDP_RANKS = set(_RANK_BY_CODE.values())

_RANK_PREFIX = re.compile(
    rf"""
    (?P<code> [dkpcofgst] | sk ) (?: __ | : )     # "g__" in QIIME 2, GTDB and UNITE; "g:" in SINTAX
    | (?P<rank> {"|".join(STANDARD_RANKS)} ) __
    | (?: [a-z]{{2}} | D_\d+ ) __                 # prefixes that give no rank, such as SILVA's "D_5__"
    """,
    re.VERBOSE,
)
# A name that stands for an unknown taxon.
_PLACEHOLDER_NAME = re.compile(
    r"""
    [-?.]* | n/?a | \#n/a | nan | null | none  # missing values
    | root | other
    | (?: \w+ [ ] )? metagenome | environmental [ ] samples
    # A first word, as in "uncultured bacterium":
    | (?: unidentified | unclassified | unknown | uncultured | unassigned | undetermined | undefined ) (?: [ _] .* )?
    # A last word, as in "Pteris sp." and "Helotiales_fam_Incertae_sedis":
    | (?: .* [ _] )? (?: incertae [ _] sedis | unclassified | spp? \.? (?: :[a-z]+ )? )
    | [^\W_]+ [ _] (?: bacterium | archaeon )  # "Lachnospiraceae bacterium"
    """,
    re.VERBOSE | re.IGNORECASE,
)

# ">id;tax=k:Fungi,p:Ascomycota;"
_SINTAX_HEADER = re.compile(r"\btax=(?P<lineage>[^;]*)")
# ">id Lineage=Root;rootrank;Fungi;domain", in which each name is followed by its rank
_RDP_HEADER = re.compile(r"\bLineage=(?P<lineage>.*)")
# ">id|k__Fungi;p__Ascomycota|SH1", as in UNITE and GTDB
_PREFIXED_HEADER = re.compile(
    r"""
    (?<! [^\s|;] )    # at the start, or after whitespace, "|" or ";"
    (?: [dkp] | sk ) __ [^|;]* ;  # a domain, kingdom or phylum
    [^|]*             # the lower ranks
    """,
    re.VERBOSE,
)
# ">id|COI-5P|Canada|Animalia,Arthropoda,Insecta,...", as in BOLD's data packages
_BOLD_RELEASE_HEADER = re.compile(r"(?P<id>[^|\s]+)\|[^|]*\|[^|]*\|(?P<lineage>(?:[^|,;]*,){8,9}[^|,;]*)")
# ">id|18S_rRNA|nucleus|strain|Eukaryota|TSAR|...", as in PR2's "taxo_long" files
_PR2_HEADER = re.compile(
    r"(?P<id>[^|\s]+)(?:\|[^|]*){3}\|(?P<lineage>(?:Eukaryota|Bacteria|Archaea)(?::[a-z]+)?(?:\|[^|]*){7,8})"
)
# ">id###root_1;Eukaryota_2759;...", with "###" or whitespace
_MIDORI_HEADER = re.compile(r"(?P<id>[^\s#]+)(?:###|\s+)(?P<lineage>root_1;.*)")
# " [locus_tag=X] [location=1..9]", which GTDB appends to the lineage
_TRAILING_MODIFIERS = re.compile(r" \[\w+=.*")
# ">Bacteria;Firmicutes;Bacilli;", with no id
_DADA2_HEADER = re.compile(r"(?:[^;\t|=]+;)+")
# ">id Bacteria;Firmicutes;Bacilli"
_SILVA_HEADER = re.compile(
    r"""
    [^\s;]+ \s+                               # the id
    (?P<lineage> [^\s;=]+ ; [^;=]+ ; [^=]* )  # at least three fields, and no "key=value" annotation
    """,
    re.VERBOSE,
)


def parse_taxon_name(field: str) -> str:
    """Return the name in `field` without its rank prefix, or "" for a placeholder such as "unidentified"."""
    name = _remove_rank_prefix(field)
    return "" if _PLACEHOLDER_NAME.fullmatch(name) else name


def _remove_rank_prefix(field: str) -> str:
    prefix = _RANK_PREFIX.match(field)
    name_start = prefix.end() if prefix else 0
    return " ".join(field[name_start:].split())


def _parse_field_rank(field: str) -> str | None:
    prefix = _RANK_PREFIX.match(field)
    if prefix is None:
        return None
    return prefix["rank"] or _RANK_BY_CODE.get(prefix["code"])


def split_lineage(lineage: str) -> list[str]:
    """Return the stripped fields of a semicolon-separated lineage."""
    return [field.strip() for field in lineage.strip().removesuffix(";").split(";")]


def parse_lineages(lineages: Mapping[str, Sequence[str]]) -> Taxonomy:
    """Return the taxonomy of lineages that have been split into fields.

    If every taxon has a rank prefix, the prefixes give the ranks, so that an omitted rank does not shift the others.
    Otherwise the position gives the rank, by the conventions in `database_lineages`.

    Args:
        lineages: The fields of each id, from the highest rank to the lowest. It must not be empty.

    Raises:
        InputError: A lineage has more than `MAX_RANK_COUNT` ranks.
    """
    remove_cached_annotations = cache(remove_annotations)
    plain_lineages = {record_id: remove_cached_annotations(tuple(fields)) for record_id, fields in lineages.items()}
    distinct_fields: set[str] = set().union(*plain_lineages.values())
    rank_by_field = {field: rank for field in distinct_fields if (rank := _parse_field_rank(field))}
    unranked_fields = distinct_fields - rank_by_field.keys()
    if rank_by_field and not any(map(parse_taxon_name, unranked_fields)):
        taxonomy = _assign_ranks_by_prefix(plain_lineages, rank_by_field)
    else:
        taxonomy = _assign_ranks_by_position(plain_lineages)
    return normalise_taxonomy(taxonomy)


def normalise_taxonomy(taxonomy: Taxonomy) -> Taxonomy:
    """Return `taxonomy` with an empty string for each placeholder, and one spelling of each taxon."""
    parse_cached_name = cache(parse_taxon_name)
    lineages = map(cache(remove_filler_names), taxonomy.lineages.values())
    columns = [unify_taxon_spellings(list(map(parse_cached_name, names))) for names in zip(*lineages, strict=True)]
    if not columns:
        return taxonomy
    return Taxonomy(taxonomy.ranks, dict(zip(taxonomy.lineages, zip(*columns, strict=True), strict=True)))


def _assign_ranks_by_prefix(lineages: Mapping[str, Sequence[str]], rank_by_field: Mapping[str, str]) -> Taxonomy:
    name_by_field = {field: _remove_rank_prefix(field) for field in rank_by_field}
    names_by_id = {}
    for record_id, fields in lineages.items():
        names_by_id[record_id] = {
            rank_by_field[field]: name_by_field[field] for field in fields if field in rank_by_field
        }
    used_ranks = set(rank_by_field.values())
    if any(list(names)[:2] == ["kingdom", "domain"] for names in names_by_id.values()):
        used_ranks = {_PR2_RANK_BY_CODED_RANK.get(rank, rank) for rank in used_ranks}
        for record_id, names in names_by_id.items():
            names_by_id[record_id] = {_PR2_RANK_BY_CODED_RANK.get(rank, rank): name for rank, name in names.items()}
    elif used_ranks >= {"domain", "kingdom"} and not any(
        names.keys() >= {"domain", "kingdom"} for names in names_by_id.values()
    ):
        # The lineages mix two conventions: Greengenes' kingdom is GTDB's domain.
        used_ranks.remove("kingdom")
        for names in names_by_id.values():
            names.setdefault("domain", names.get("kingdom", ""))
    elif used_ranks >= {"genus", "species"} and has_silva_ids(lineages):
        for names in names_by_id.values():
            if parse_organism_name(names.get("species", "")).species:
                names["species"] = find_silva_species(names["species"], names.get("genus", ""))
    ranks = tuple(rank for rank in STANDARD_RANKS if rank in used_ranks)
    ranked_lineages = {}
    for record_id, names in names_by_id.items():
        ranked_lineages[record_id] = tuple(names.get(rank, "") for rank in ranks)
    return Taxonomy(ranks, ranked_lineages)


def _assign_ranks_by_position(lineages: Mapping[str, Sequence[str]]) -> Taxonomy:
    rank_count = max(map(len, lineages.values()))
    check_rank_count(rank_count)
    remove_cached_prefix = cache(_remove_rank_prefix)
    names_by_id = {record_id: tuple(map(remove_cached_prefix, fields)) for record_id, fields in lineages.items()}
    if is_silva_export(names_by_id):
        return assign_silva_ranks(names_by_id)
    if _are_lineages_inverted(names_by_id.values()):
        names_by_id = {record_id: names[::-1] for record_id, names in names_by_id.items()}
    ranks = infer_rank_names(names_by_id.values())
    padded_lineages = {record_id: names + ("",) * (rank_count - len(names)) for record_id, names in names_by_id.items()}
    return Taxonomy(ranks, padded_lineages)


def _are_lineages_inverted(lineages: Collection[Lineage]) -> bool:
    """Return whether the lineages all have one length, and start with the lowest rank."""
    if len(set(map(len, lineages))) > 1:
        return False
    parse_cached_name = cache(parse_taxon_name)
    columns = []
    for index, names in enumerate(zip(*lineages, strict=True)):
        columns.append(NameColumn(index, "", list(map(parse_cached_name, names))))
    return is_inverted(columns)


def parse_organism_lineage(organism: str, higher_taxa: Sequence[str]) -> list[str]:
    """Return the fields, for `parse_lineages`, of a GenBank or EMBL record's annotation.

    These records do not name their ranks, so the ranks above the genus are inferred from the names.

    Args:
        organism: The organism's name, which gives the genus and species if it determines them.
        higher_taxa: The taxa that contain the organism, starting with the domain. It may be empty.
    """
    organism_name = parse_organism_name(organism)
    genus = organism_name.genus
    is_genus_listed = organism_name.species and genus in higher_taxa
    name_by_rank = infer_higher_ranks(higher_taxa[: higher_taxa.index(genus)] if is_genus_listed else higher_taxa)
    if genus in higher_taxa and not organism_name.species and "family" not in name_by_rank:
        genus = ""  # "Lepidoptera sp." names a higher taxon
    if name_by_rank.get("domain") == "Viruses":
        # A virus's name does not contain its genus.
        genus = next((taxon for taxon in higher_taxa if taxon.isalpha() and taxon.endswith("virus")), "")
    name_by_rank |= {"genus": genus, "species": organism_name.species}
    return _format_fields(name_by_rank.items())


def _format_fields(ranked_names: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{rank}__{name}" for rank, name in ranked_names if parse_taxon_name(name)]


def remove_header_lineage(header: str) -> str:
    """Return the part of a FASTA header that holds the id, which is empty if the header is only a lineage."""
    for pattern in (_BOLD_RELEASE_HEADER, _PR2_HEADER, _MIDORI_HEADER):
        if match := pattern.fullmatch(header):
            return match["id"]
    if find_bold_organism(header):
        return header.partition("|")[0]
    if parse_header_lineage(header) == split_lineage(header):
        return ""
    if match := _SINTAX_HEADER.search(header):
        return header[: match.start()].removesuffix(";").strip()
    return header


def parse_header_lineage(header: str) -> list[str]:
    """Return the fields, for `parse_lineages`, of the lineage in a FASTA header; empty if it has none."""
    if match := _SINTAX_HEADER.search(header):
        return match["lineage"].split(",")
    if match := _RDP_HEADER.search(header):
        return _parse_rdp_lineage(match["lineage"])
    if match := _MIDORI_HEADER.fullmatch(header):
        return split_lineage(match["lineage"])
    if match := _PR2_HEADER.fullmatch(header):
        return match["lineage"].split("|")
    if match := _BOLD_RELEASE_HEADER.fullmatch(header):
        return _parse_bold_lineage(match["lineage"])
    if organism := find_bold_organism(header):
        # A single word may be a taxon of any rank.
        return parse_organism_lineage(organism, ()) if " " in organism else []
    if match := _PREFIXED_HEADER.search(header):
        return split_lineage(_TRAILING_MODIFIERS.sub("", match[0]))
    if _DADA2_HEADER.fullmatch(header):
        return split_lineage(header)
    if match := _SILVA_HEADER.fullmatch(header):
        return split_lineage(match["lineage"])
    return []


def _parse_rdp_lineage(lineage: str) -> list[str]:
    fields = split_lineage(lineage.replace('"', ""))
    names = fields[::2]
    ranks = fields[1::2]
    return [f"{rank}__{name}" for name, rank in zip(names, ranks, strict=False) if rank in _RDP_RANKS]


def _parse_bold_lineage(lineage: str) -> list[str]:
    names = lineage.split(",")
    ranks = [rank for rank in _BOLD_RANKS if rank != "tribe" or len(names) == len(_BOLD_RANKS)]
    return _format_fields(zip(ranks, names, strict=True))

"""Parses the names of organisms, as NCBI, SILVA, GTDB and BOLD write them."""

import re
from dataclasses import dataclass

# The endings that the codes of nomenclature prescribe for ranks above the genus.
HIGHER_TAXON_SUFFIXES = (
    *("mycota", "phyta", "mycetes", "phyceae", "opsida", "ales", "iformes"),
    *("ineae", "aceae", "idae", "oideae", "inae"),
)

_GENUS = r"(?:(?:Candidatus|Ca\.)[ ]|x[ ])?\[?[A-Z][a-zë]+(?:-[a-z]+)?(?:_[A-Z]{1,2})?\]?"
_SUBGENUS = r"\([A-Z][a-z]+\)"
_EPITHET = r"(?:sp\d{9}|(?:[a-z]-)?[a-zë][a-zë-]+(?:_[A-Z]{1,2})?)"
_ORGANISM_NAME = re.compile(
    rf"""
    (?P<genus> {_GENUS} ) (?: [ ] {_SUBGENUS} )?
    (?: [ ] (?P<epithet> (?: x [ ] )? {_EPITHET} ) (?! [\w.] ) )?
    (?: [ ] (?P<remainder> .* ) )?
    """,
    re.VERBOSE,
)
# What follows the first parent in a hybrid formula.
_SECOND_PARENT = re.compile(rf"(?:^|[ ])x[ ](?:(?P<genus>{_GENUS}|[A-Z]\.)[ ])?{_EPITHET}")
# An underscore stands for a space, except in GTDB's suffixes, as in "Clostridium_P".
_WORD_SEPARATOR = re.compile(r"_(?![A-Z]{1,2}(?:[ _]|$))")
# A word that stands in the position of an epithet, and says that the first word need not be a genus.
_INFORMAL_GROUP = re.compile(r"\w*bacterium|archaeon|\w*archaeote|eukaryote|fungus|gen|environmental|metagenome")
# A word that stands in the position of an epithet, and leaves the species open.
_OPEN_QUALIFIER = re.compile(
    r"spp?(?:_[A-Z]+)?|cf|aff|nr|indet|sensu|species|hybrid|group|complex|clade|clone|isolate|strain|str|\w*symbiont"
)
_UNIDENTIFIED_PREFIX = re.compile(r"(?:uncultured|unidentified|unclassified|unknown|environmental)\b ?", re.IGNORECASE)
_VIRUS_WORD = re.compile(r"(?:virus|viroid|phage)\b")

_ORGANISM_MODIFIER = re.compile(r"\[organism=(?P<name>[^\]]+)\]")
# ">PROCESS001-19|Pteris vittata|rbcL|MN000001", as in BOLD's search results
_BOLD_HEADER = re.compile(r"[A-Z][A-Z0-9_]*\d-\d\d\|(?P<name>[A-Z][a-z]{2,}(?: [^|]+)?)\|[^|,]+(?:\|[^|,]*)?")
_ACCESSION = re.compile(r"(?=\S*\d)\S+\s+(?:(?:UNVERIFIED|PREDICTED|TPA|MAG)\w*:[ ])*")
_LEADING_NAME = re.compile(
    rf"""
    {_GENUS} (?: [ ] {_SUBGENUS} )?
    [ ] (?: (?: x | cf\.? | aff\.? | nr\.? ) [ ] )? {_EPITHET} \.?
    (?: [ ] (?: subsp | ssp | var | f ) \. [ ] {_EPITHET} )?
    (?: [ ] x [ ] (?: {_GENUS} [ ] )? {_EPITHET} )?  # the second parent of a hybrid
    (?! [\w(] )
    """,
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class OrganismName:
    """The taxa that an organism's name determines.

    Attributes:
        genus: The genus, with "Candidatus" if the name has it, or an empty string.
        species: The full name of the species, without strain, subspecies or author, or an empty string.
    """

    genus: str = ""
    species: str = ""


def _normalise_organism_name(name: str) -> str:
    spaced_name = _WORD_SEPARATOR.sub(" ", name).replace("\N{MULTIPLICATION SIGN}", " x ")
    return " ".join(spaced_name.split())


def parse_organism_name(name: str) -> OrganismName:
    """Return the genus and species that `name` determines.

    "Pteris sp." and "Pteris cf. vittata" determine only a genus, and "Lachnospiraceae bacterium" neither rank. The
    brackets of "[Clostridium] innocuum" say that the species is not in that genus. A hybrid formula is a species.
    """
    text = _normalise_organism_name(name.replace("'", "").replace('"', ""))
    if prefix := _UNIDENTIFIED_PREFIX.match(text):
        text = text[prefix.end() :]
    if _VIRUS_WORD.search(text):
        return OrganismName(species="" if prefix or " sp." in text else text)
    match = _ORGANISM_NAME.fullmatch(text)
    if match is None:
        return OrganismName()
    genus = "" if "[" in match["genus"] else match["genus"]
    epithet = match["epithet"] or ""
    remainder = match["remainder"] or ""
    if _INFORMAL_GROUP.fullmatch(epithet) or remainder.startswith("gen."):
        return OrganismName()
    if not epithet or _OPEN_QUALIFIER.fullmatch(epithet):
        return OrganismName(genus="" if genus.endswith(HIGHER_TAXON_SUFFIXES) else genus)
    second_parent = _SECOND_PARENT.search(remainder)
    if second_parent is None:
        return OrganismName(genus, f"{match['genus']} {epithet}")
    is_intergeneric = second_parent["genus"] not in (None, genus, f"{genus[:1]}.")
    formula = text[: match.start("remainder") + second_parent.end()]
    return OrganismName("" if is_intergeneric else genus, formula)


def is_undetermined_organism(name: str) -> bool:
    """Return whether two specimens that are both called `name` may be of different species.

    This holds for "Pteris sp.", "Pteris cf. vittata" and "uncultured bacterium". It does not hold for a name that ends
    in a strain or voucher code, such as "Pteris sp. MR-2013".
    """
    text = _normalise_organism_name(name)
    if _UNIDENTIFIED_PREFIX.match(text):
        return True
    if parse_organism_name(text).species:
        return False
    later_words = text.removeprefix("Candidatus ").split()[1:]
    return not later_words or (later_words[-1].islower() and not any(map(str.isdigit, later_words[-1])))


def find_header_organism(header: str) -> str:
    """Return the organism in `[organism=NAME]`, in a BOLD header or after an accession, or else an empty string."""
    if modifier := _ORGANISM_MODIFIER.search(header):
        return " ".join(modifier["name"].replace("_", " ").split())
    if bold_organism := find_bold_organism(header):
        return bold_organism
    accession = _ACCESSION.match(header)
    if accession is None:
        return ""
    match = _LEADING_NAME.match(_normalise_organism_name(header[accession.end() :]))
    return match[0] if match else ""


def find_bold_organism(header: str) -> str:
    """Return the organism in a header of the form "process id|organism|marker|accession", or else an empty string."""
    match = _BOLD_HEADER.fullmatch(header.strip())
    return match["name"] if match else ""

"""Derives the ids of query records from their headers, so that records of different specimens never share an id."""

import re
from collections.abc import Collection, Sequence

from cladeweave.core.names import IdRule, normalise_name, parse_record_id

# The fields that `split` appends to a header: the annotated organism, and then an id that a shard cannot derive.
_ORGANISM_FIELD = re.compile(r"\t\[organism=[^\t]*\]$")
_ID_FIELD = re.compile(r"\t\[id=(?P<id>[^\t]+)\]$")

_ACCESSION = re.compile(r"(?:[A-Z]{2}_)?[A-Z]{0,6}\d{5,}\.\d+")  # INSDC or RefSeq, with its version
_SPECIMEN_NOUNS = frozenset({"clone", "individual", "isolate", "sample", "specimen", "strain", "voucher"})
_MAX_FIELD_WORD_COUNT = 5  # in one field of a name such as "hCoV-19/Democratic Republic of the Congo/1/2020"

# Common loci, which a header may name although the reference lacks them or spells them differently.
_LOCUS = r"""
    (?: acc | atp | gyr | mat | ndh | pet | psa | psb | rbc | rec | rpo | trn | tuf ) [A-Z] \d?
    | (?i: rbcl | matk | (?: cox | nad | rpb | rpl | rps | tef | ycf ) \d+ | its [12]? | co (?: 1 | i+ ) | cytb )
    | (?: 5\.8 | 12 | 16 | 18 | 23 | 26 | 28 ) S | [LS]SU
"""
# A word that describes the sequence, and so does not distinguish specimens.
_SEQUENCE_DESCRIPTOR = re.compile(
    rf"""
    (?: {_LOCUS} ) (?: - (?: {_LOCUS} ) )*
    | (?i: genes? | partial | complete | cds | sequence | region | intergenic | spacer | intron | r[dr]na
         | chloroplast | plastid | mitochondrial | (?: gene | marker | locus | len | length ) = \S+
         | (?: gene | marker | locus ) _? \d+ )
    | [12] : [YN] : \d+ : \S*  # Illumina's read number, filter flag, control number and index
    """,
    re.VERBOSE,
)
_PUNCTUATION = "()[],;."


def assign_record_ids(headers: Sequence[str], rule: IdRule, marker_names: Collection[str]) -> list[str]:
    """Return the id of each header.

    Under "auto", headers that give one id keep it only if they differ in nothing but marker names and other
    descriptions of the sequence. Otherwise each id is the header without those words.

    Args:
        headers: The headers of all records.
        rule: How an id is parsed from a header.
        marker_names: The reference's markers.
    """
    record_ids = [parse_query_id(header, rule, marker_names) for header in headers]
    if rule != "auto":
        return record_ids
    indices_by_key: dict[str, list[int]] = {}
    for index, record_id in enumerate(record_ids):
        indices_by_key.setdefault(normalise_name(record_id), []).append(index)
    for key, indices in indices_by_key.items():
        if len(indices) == 1 or _ACCESSION.fullmatch(key):
            continue
        names = [
            parse_id_field(headers[index]) or _remove_descriptors(headers[index], marker_names) for index in indices
        ]
        if len(set(map(normalise_name, names))) > 1:
            for index, name in zip(indices, names, strict=True):
                record_ids[index] = name
    return record_ids


def parse_query_id(header: str, rule: IdRule, marker_names: Collection[str]) -> str:
    """Return the id that `header` has if no other header gives the same id. The arguments are `parse_record_id`'s."""
    if " " not in header and "\t" not in header:
        return parse_record_id(header, rule, marker_names)
    if stored_id := parse_id_field(header):
        return stored_id
    header = remove_appended_fields(header)
    record_id = parse_record_id(header, rule, marker_names)
    if rule != "auto" or " " in record_id:
        return record_id
    if record_id.casefold() in _SPECIMEN_NOUNS:
        return _remove_descriptors(header, marker_names)
    if "/" in record_id:
        return _parse_slash_separated_name(header.partition("\t")[0].split())
    return record_id


def get_record_label(header: str, marker_names: Collection[str]) -> str:
    """Return the id by which the results refer to a record, which is the same in a shard."""
    return parse_query_id(remove_appended_fields(header), "auto", marker_names)


def append_id_field(header: str, record_id: str) -> str:
    """Return `header` with a field that fixes its id as `record_id`."""
    return f"{_ID_FIELD.sub('', header)}\t[id={record_id}]"


def parse_id_field(header: str) -> str | None:
    """Return the id that `append_id_field` stored in `header`, or None."""
    match = _ID_FIELD.search(header)
    return match["id"] if match else None


def remove_appended_fields(header: str) -> str:
    """Return `header` as it was before `split` wrote it to a shard."""
    return _ORGANISM_FIELD.sub("", _ID_FIELD.sub("", header))


def _remove_descriptors(header: str, marker_names: Collection[str]) -> str:
    """Return `header` without the words, after its first, that name a marker or describe the sequence."""
    marker_keys = {name.casefold() for name in marker_names}
    first_word, *other_words = remove_appended_fields(header).split()
    kept_words = [first_word]
    for word in other_words:
        bare_word = word.strip(_PUNCTUATION)
        if bare_word.casefold() not in marker_keys and not _SEQUENCE_DESCRIPTOR.fullmatch(bare_word):
            kept_words.append(word)
    return " ".join(kept_words)


def _parse_slash_separated_name(words: Sequence[str]) -> str:
    """Return the leading words that form a name such as "A/mallard duck/New York/6750/78"."""
    word_count = 1
    for index in range(1, len(words)):
        # A space is within a field only if the field's text so far is a word, rather than a number or a date.
        preceding_text = words[index - 1].rpartition("/")[2]
        if index - word_count >= _MAX_FIELD_WORD_COUNT or any(map(str.isdigit, preceding_text)):
            break
        if "/" in words[index]:
            word_count = index + 1
    return " ".join(words[:word_count])

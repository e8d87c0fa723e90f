"""Extracts names from sequence headers, and matches names that differ only in spelling."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

from cladeweave.core.tree import Tree

IdRule = Literal["auto", "word", "header"]

_SPACE_PATTERN = re.compile(r"[\s_]+")
_SEPARATOR_PATTERN = re.compile(r"[\s|;]|###")
_DIACRITIC_PATTERN = re.compile(r"[\u0300-\u036f]")
_TAXON_PUNCTUATION_PATTERN = re.compile(r"""[\s_.,"\u2010-\u2015-]+""")
_PUNCTUATION_PATTERN = re.compile(r"[\W_]+")
_ASSEMBLY_ACCESSION_PATTERN = re.compile(r"GC[AF]_(\d{9})")


def normalise_name(name: str) -> str:
    """Return the form of a name that is used for comparison.

    Newick treats a space and an underscore as equal, so each run of either becomes one underscore. Leading and
    trailing whitespace is removed, and Unicode is composed (NFC).
    """
    # Most names are already normalised, and these tests are several times faster than the substitution.
    if name.isascii() and name.isprintable() and " " not in name and "__" not in name:
        return name
    return _SPACE_PATTERN.sub("_", unicodedata.normalize("NFC", name).strip())


def normalise_taxon_name(name: str) -> str:
    """Return the form of a taxon's name that is equal for all its spellings.

    Case, diacritics, and the choice of space, underscore, hyphen, comma or full stop are ignored. Brackets are not,
    because "[Ruminococcus]" and "Ruminococcus" are different taxa.
    """
    return _TAXON_PUNCTUATION_PATTERN.sub("_", _fold_letters(name)).strip("_") or name


def _normalise_tip_spelling(name: str) -> str:
    """Return `name` without case, diacritics or punctuation, which tree programs replace with underscores."""
    return _PUNCTUATION_PATTERN.sub("_", _fold_letters(name)).strip("_") or name


def _fold_letters(name: str) -> str:
    if name.isascii():
        return name.lower()
    decomposed_name = unicodedata.normalize("NFKD", name.replace("\N{MULTIPLICATION SIGN}", " x "))
    return _DIACRITIC_PATTERN.sub("", decomposed_name).casefold()


def unify_taxon_spellings(names: Sequence[str]) -> list[str]:
    """Return `names` with each taxon in its most frequent spelling or, in a tie, its most conventional one."""
    name_counts = Counter(names)
    spellings_by_key: dict[str, list[str]] = {}
    for name in name_counts:
        spellings_by_key.setdefault(normalise_taxon_name(name), []).append(name)
    preferred_spellings = {}
    for spellings in spellings_by_key.values():
        preferred = max(spellings, key=lambda name: (name_counts[name], name == name.capitalize().rstrip(".,")))
        preferred_spellings.update(dict.fromkeys(spellings, preferred))
    return [preferred_spellings[name] for name in names]


def match_tip_spelling(tree: Tree, names: Iterable[str]) -> Tree:
    """Return `tree` with each tip that is a respelling of one of `names` spelled as in `names`."""
    all_names = dict.fromkeys(names)
    unused_names = [name for name in all_names if name not in tree.node_of_tip]
    spelling_by_key = {normalise_name(name): name for name in unused_names}
    labels = list(tree.labels)
    unmatched_nodes: dict[str, list[int]] = {}
    for node in tree.tip_nodes.tolist():
        # Each spelling is used once, so that tip names stay unique.
        labels[node] = spelling_by_key.pop(normalise_name(labels[node]), labels[node])
        if labels[node] not in all_names:
            unmatched_nodes.setdefault(_normalise_tip_spelling(labels[node]), []).append(node)
    for key, spellings in _group_by_spelling(spelling_by_key.values()).items():
        nodes = unmatched_nodes.get(key, [])
        if len(nodes) == len(spellings) == 1:
            labels[nodes[0]] = spellings[0]
    return replace(tree, labels=labels)


def _group_by_spelling(names: Iterable[str]) -> dict[str, list[str]]:
    names_by_spelling: dict[str, list[str]] = {}
    for name in names:
        names_by_spelling.setdefault(_normalise_tip_spelling(name), []).append(name)
    return names_by_spelling


def parse_record_id(header: str, rule: IdRule = "auto", markers: Collection[str] = ()) -> str:
    """Return the id in a record's header. It depends on no other record, so all shards agree on it.

    Args:
        header: The header, without ">".
        rule: "word" takes the first word, and "header" the full header. "auto" takes the first word unless it is
            only the start of a name, as in "Lemur catta" or "sample 2"; it then takes all words before a marker name.
        markers: The marker names that end an id under "auto", in any case.
    """
    if rule == "header":
        return " ".join(header.split())
    words = header.partition("\t")[0].split()
    first_word = words[0]
    if rule == "word" or len(words) == 1:
        return first_word
    is_genus = first_word.rstrip(".").isalpha() and first_word.istitle()
    is_numbered_name = first_word.isalpha() and words[1].isdigit()
    if not (is_genus or is_numbered_name):
        return first_word
    marker_keys = {marker.casefold() for marker in markers}
    for index in range(1, len(words)):
        if words[index].casefold() in marker_keys:
            return " ".join(words[:index])
    return " ".join(words)


class NameMatcher:
    """Finds the name that a header, table id or file name refers to.

    Args:
        names: The candidate names, such as a tree's tips or a taxonomy's ids.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._names_by_key: dict[str, list[str]] = {}
        self._names_by_assembly_number: dict[str, list[str]] = {}
        for name in self._names:
            self._names_by_key.setdefault(normalise_name(name), []).append(name)
            if accession := _ASSEMBLY_ACCESSION_PATTERN.search(name):
                self._names_by_assembly_number.setdefault(accession[1], []).append(name)
        # A matching prefix can be longer than its name, because normalisation shortens text.
        self._max_prefix_length = 2 * max(map(len, self._names), default=0) + 2

    def find(self, text: str) -> str | None:
        """Return the name that equals the longest prefix of `text` that ends at a word boundary.

        An exact match takes precedence over a match after normalisation.

        Returns:
            The name, or None if no name matches or the longest match is ambiguous.
        """
        if text in self._names:
            return text
        for prefix in self._list_prefixes(text):
            if prefix in self._names:
                return prefix
            if matching_names := self._names_by_key.get(normalise_name(prefix)):
                return _get_unique_name(matching_names)
        return None

    def find_all(self, texts: Sequence[str]) -> list[str | None]:
        """Return the result of `find` for each text or, where it is None, the name that the text respells.

        A respelling differs in case, diacritics or punctuation. It matches only if it fits one name, and `find` gives
        that name to no other text.
        """
        names = [self.find(text) for text in texts]
        matched_names = set(names)
        for index, text in enumerate(texts):
            if names[index] is None and (name := self._find_respelling(text)) not in matched_names:
                names[index] = name
        return names

    @cached_property
    def _names_by_spelling(self) -> dict[str, list[str]]:
        return _group_by_spelling(self._names)

    def _find_respelling(self, text: str) -> str | None:
        for prefix in self._list_prefixes(text):
            if matching_names := self._names_by_spelling.get(_normalise_tip_spelling(prefix)):
                return _get_unique_name(matching_names)
        return None

    def _list_prefixes(self, text: str) -> list[str]:
        """Return `text` and its prefixes that end at a word boundary, from the longest to the shortest."""
        prefix_ends = [match.start() for match in _SEPARATOR_PATTERN.finditer(text, 0, self._max_prefix_length)]
        return [text[:end] for end in [len(text), *reversed(prefix_ends)]]

    def find_genome(self, text: str) -> str | None:
        """Return the result of `find`, or else the only name that `text` respells or that has its NCBI assembly number.

        For example, `GCF_000005845.2_ASM584v2_genomic` matches `RS_GCF_000005845.2`.
        """
        if name := self.find(text):
            return name
        accession = _ASSEMBLY_ACCESSION_PATTERN.search(text)
        if accession is None:
            return self._find_respelling(text)
        return _get_unique_name(self._names_by_assembly_number.get(accession[1], []))


def _get_unique_name(names: list[str]) -> str | None:
    return names[0] if len(names) == 1 else None

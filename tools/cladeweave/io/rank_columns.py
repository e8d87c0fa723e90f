"""Finds which columns of a taxonomy table are ranks, and their order, from how their names nest."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from cladeweave.core.organisms import HIGHER_TAXON_SUFFIXES, parse_organism_name
from cladeweave.core.taxonomy import STANDARD_RANKS
from cladeweave.errors import InputError

MAX_RANK_COUNT = 64

_TRANSLATIONS_BY_RANK = {
    "kingdom": ("regnum", "reino", "règne", "regno", "reich"),
    "phylum": ("filo", "embranchement"),
    "class": ("classis", "clase", "classe", "klasse"),
    "order": ("ordo", "orden", "ordem", "ordre", "ordine", "ordnung"),
    "family": ("familia", "família", "famille", "famiglia", "familie"),
    "genus": ("género", "genero", "gênero", "genre", "genere", "gattung"),
    "species": ("especie", "espécie", "espèce", "espece", "specie", "art"),
}
RANK_BY_KEY = {key: rank for rank in STANDARD_RANKS for key in (rank, *_TRANSLATIONS_BY_RANK.get(rank, ()))}

_METADATA_KEY = re.compile(
    r"""
    | notes? | comments? | remarks? | confidence | source | date | year | lat | lon | long | sex | site | status | host
    | (?: gene | marker | locus | habit | region | state | province | continent | island | project | batch | plate )
    | .* (?: author | voucher | country | locality | location | taxid | genbank | accession | herbarium | museum
           | institution | collect | latitude | longitude | habitat | common | vernacular | reference ) .*
    """,
    re.VERBOSE,
)
_RANK_LIKE_KEY = re.compile(r".*(?:clade|lineage)s?|(?:sub|super|infra|parv)?(?:series|cohort|realm|complex)")
_NUMBERED_RANK_KEY = re.compile(r"(?:rank|level|tax|taxon|taxonomy|l)\d+")
# An accession or voucher number, a URL, or a sequence.
_IDENTIFIER = re.compile(r"\d{3}|://|^[ACGTUNacgtun-]{20}")

# In nested ranks each taxon has one parent. These limits tolerate a few errors in the table.
_MAX_MEAN_PARENT_COUNT = 1.1
_MAX_CONFLICTING_REPEAT_FRACTION = 0.25
# A column in which at least this fraction of the names are distinct does not group the rows.
_MIN_UNIQUE_FRACTION = 0.9


@dataclass(frozen=True, eq=False)
class NameColumn:
    """A column that may be a rank.

    Attributes:
        index: The column's index in the table.
        key: The normalised header.
        names: The name in each row, which is empty if it is missing.
    """

    index: int
    key: str
    names: Sequence[str]

    @cached_property
    def distinct_names(self) -> set[str]:
        """The names that are not empty."""
        return set(self.names) - {""}

    @cached_property
    def is_unique(self) -> bool:
        """Whether nearly every name occurs in one row only."""
        return len(self.distinct_names) >= _MIN_UNIQUE_FRACTION * sum(map(bool, self.names))

    @cached_property
    def has_letters(self) -> bool:
        """Whether most names have a letter."""
        return self.test_majority(lambda name: any(map(str.isalpha, name)))

    @cached_property
    def has_species(self) -> bool:
        """Whether the header says species, or most names are binomials."""
        if self.key in RANK_BY_KEY:
            return RANK_BY_KEY[self.key] == "species"
        return self.test_majority(lambda name: bool(parse_organism_name(name).species))

    @cached_property
    def is_rank_like(self) -> bool:
        """Whether the header, such as "clade", or the names' suffixes, such as "-aceae", indicate a rank."""
        if _RANK_LIKE_KEY.fullmatch(self.key) or _NUMBERED_RANK_KEY.fullmatch(self.key):
            return True
        return self.test_majority(lambda name: name.endswith(HIGHER_TAXON_SUFFIXES))

    def test_majority(self, predicate: Callable[[str], bool]) -> bool:
        """Return whether `predicate` holds for more than half of the distinct names."""
        return 2 * sum(map(predicate, self.distinct_names)) > len(self.distinct_names)


def check_rank_count(rank_count: int) -> None:
    """Raise `InputError` if `rank_count` exceeds `MAX_RANK_COUNT`."""
    if rank_count > MAX_RANK_COUNT:
        raise InputError(
            f"{rank_count:,} ranks are over the limit of {MAX_RANK_COUNT}; remove the fields that are not ranks"
        )


def is_metadata_key(key: str) -> bool:
    """Return whether a normalised header is never a rank. An empty one heads the row numbers of R and pandas."""
    return bool(_METADATA_KEY.fullmatch(key))


def select_rank_columns(columns: Sequence[NameColumn]) -> list[NameColumn]:
    """Return the columns that are ranks, from the highest rank to the lowest.

    A column that is named after a standard rank is one. Any other must hold names that nest with the other ranks.

    Raises:
        InputError: More than `MAX_RANK_COUNT` columns may be ranks.
    """
    standard_columns = [column for column in columns if column.key in RANK_BY_KEY]
    other_columns = [column for column in columns if column.key not in RANK_BY_KEY and _may_hold_taxa(column)]
    check_rank_count(len(standard_columns) + len(other_columns))
    if not standard_columns:
        return _find_nested_chain(other_columns)
    if any(column.has_letters for column in standard_columns):
        # A column of numbers that is called "order" is a sort order.
        standard_columns = [column for column in standard_columns if column.has_letters or not column.distinct_names]
    chain = _sort_standard_columns(standard_columns)
    for column in other_columns:
        for position in range(len(chain) + 1):
            if _is_intermediate_rank(column, chain[:position], chain[position:]):
                chain.insert(position, column)
                break
    return chain


def is_inverted(columns: Sequence[NameColumn]) -> bool:
    """Return whether `columns` nest from the last to the first, and not from the first to the last."""
    return not _is_chain(columns) and _is_chain(columns[::-1])


def _may_hold_taxa(column: NameColumn) -> bool:
    if _NUMBERED_RANK_KEY.fullmatch(column.key):
        return True
    if not column.has_letters:
        return False
    if len(column.distinct_names) == 1:
        # A single name nests with every column, so it must at least be capitalised as a taxon is.
        return column.is_rank_like or column.has_species or column.test_majority(str.istitle)
    has_identifiers = column.is_unique and column.test_majority(lambda name: bool(_IDENTIFIER.search(name)))
    return not has_identifiers or column.has_species


def _is_nested(parent: NameColumn, child: NameColumn) -> bool:
    """Return whether nearly every name in `child` occurs with one name in `parent`."""
    row_pairs = [pair for pair in zip(parent.names, child.names, strict=True) if pair[0] and pair[1]]
    pairs = set(row_pairs)
    child_count = len({child_name for _, child_name in pairs})
    # Only a name that is repeated can conflict.
    max_conflict_count = _MAX_CONFLICTING_REPEAT_FRACTION * (len(row_pairs) - child_count)
    return len(pairs) <= min(_MAX_MEAN_PARENT_COUNT * child_count, child_count + max_conflict_count)


def _is_chain(columns: Sequence[NameColumn]) -> bool:
    return all(_is_nested(parent, child) for parent, child in pairwise(columns))


def _sort_standard_columns(columns: Sequence[NameColumn]) -> list[NameColumn]:
    """Sort columns in the conventional order, except where they nest the other way, as a zoological section does."""
    chain: list[NameColumn] = []
    for column in sorted(columns, key=lambda column: STANDARD_RANKS.index(RANK_BY_KEY[column.key])):
        position = len(chain)
        # One epithet can occur in several genera, so the species is never moved.
        while position and not column.has_species and is_inverted([chain[position - 1], column]):
            position -= 1
        chain.insert(position, column)
    return chain


def _is_intermediate_rank(column: NameColumn, higher: Sequence[NameColumn], lower: Sequence[NameColumn]) -> bool:
    """Return whether `column` is a rank below the columns `higher` and above the columns `lower`."""
    if not column.is_rank_like and not _is_plausible_position(column, higher, lower):
        return False
    if not all(_is_nested(parent, column) for parent in higher):
        return False
    if not all(_is_nested(column, child) for child in lower):
        return False
    if column.is_rank_like:
        # If it nests both ways with the next rank, the order in the table decides.
        return not (lower and lower[0].index < column.index and _is_nested(lower[0], column))
    if column.has_species and not lower:
        return True
    # A constant, a name per row and a synonym of a rank nest too, but add no grouping.
    is_synonym = (higher and _is_nested(column, higher[-1])) or (lower and _is_nested(lower[0], column))
    return len(column.distinct_names) > 1 and not column.is_unique and not is_synonym


def _is_plausible_position(column: NameColumn, higher: Sequence[NameColumn], lower: Sequence[NameColumn]) -> bool:
    """Return whether `column` is above the species, and lies between the higher and the lower ranks in the table."""
    if any(parent.has_species for parent in higher):
        return False
    if column.has_species and not lower:
        return True
    indices = [neighbour.index for neighbour in (*higher[-2:], column, *lower[:2])]
    return indices in (sorted(indices), sorted(indices, reverse=True))


def _find_nested_chain(columns: list[NameColumn]) -> list[NameColumn]:
    """Return the longest sequence of `columns` in which each nests in the one before, down to the species."""
    if is_inverted(columns):
        chain = columns[::-1]
    elif _is_chain(columns) or all(_NUMBERED_RANK_KEY.fullmatch(column.key) for column in columns):
        chain = columns
    else:
        chains: list[list[NameColumn]] = []
        for column in sorted(columns, key=lambda column: len(column.distinct_names)):
            if len(column.distinct_names) > 1 or column.is_rank_like:
                parent_chains = [parents for parents in chains if _is_nested(parents[-1], column)]
                chains.append([*max(parent_chains, key=_score_chain, default=[]), column])
        chain = max(chains, key=_score_chain, default=[])
    species_positions = [position for position, column in enumerate(chain) if column.has_species]
    return chain[: species_positions[-1] + 1] if species_positions else chain


def _score_chain(chain: Sequence[NameColumn]) -> tuple[int, int]:
    return len(chain), sum(column.is_rank_like or column.has_species for column in chain)

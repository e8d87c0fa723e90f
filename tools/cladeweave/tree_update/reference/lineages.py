"""The lineages of new tips: mapped to the reference's ranks, checked against the calls, and assigned taxon ids."""

from collections.abc import Mapping, Sequence

import numpy as np

from cladeweave.core.call import Call
from cladeweave.core.names import normalise_taxon_name
from cladeweave.core.taxon_ids import assign_taxon_ids
from cladeweave.core.taxonomy import NO_TAXON, Lineage, LineageConflict, Taxonomy, TaxonTable
from cladeweave.errors import InputError, format_names

type _TaxonKey = tuple[int, str]


def map_to_reference_ranks(taxonomy: Taxonomy, taxa: TaxonTable) -> dict[str, Lineage]:
    """Convert lineages to a reference's ranks. Names are compared without regard to case or punctuation.

    A name that matches exactly one taxon of the reference takes that taxon's spelling, and the taxon's ancestors
    fill the missing ranks above it.

    Args:
        taxonomy: The lineages to convert. Ranks that the reference lacks are dropped.
        taxa: The reference's taxa.

    Returns:
        A lineage in the order of `taxa.ranks` for each key of `taxonomy.lineages`.

    Raises:
        InputError: `taxonomy` has none of the reference's ranks.
    """
    columns = _match_ranks(taxonomy.ranks, taxa.ranks)
    if all(column is None for column in columns):
        raise InputError(
            f"its ranks ({format_names(taxonomy.ranks)}) match none of the reference's ({format_names(taxa.ranks)}); "
            "use the reference's rank names"
        )
    reference_lineages = _index_lineages_by_taxon(taxa)
    mapped_lineages = {}
    for row_id, lineage in taxonomy.lineages.items():
        names = ["" if column is None else lineage[column] for column in columns]
        mapped_lineages[row_id] = _complete_lineage(names, reference_lineages)
    return mapped_lineages


def _match_ranks(ranks: Sequence[str], reference_ranks: Sequence[str]) -> list[int | None]:
    """Return the index in `ranks` of each of `reference_ranks`, or None if it is absent."""
    index_by_key = {_get_rank_key(rank): index for index, rank in enumerate(ranks)}
    indices = [index_by_key.get(_get_rank_key(rank)) for rank in reference_ranks]
    is_numbered = all(rank == f"rank{number}" for number, rank in enumerate(reference_ranks, 1))
    if is_numbered and len(ranks) == len(reference_ranks) and all(index is None for index in indices):
        return list(range(len(ranks)))
    return indices


def _get_rank_key(rank: str) -> str:
    return rank.casefold().removesuffix("_name")


def _get_taxon_key(rank_index: int, name: str) -> _TaxonKey:
    return rank_index, normalise_taxon_name(name)


def _index_lineages_by_taxon(taxa: TaxonTable) -> dict[_TaxonKey, set[Lineage]]:
    """Return the distinct lineages that lead to each taxon name, truncated at that name's rank."""
    tip_lineages = {tuple(taxa.get_lineage(tip_index)) for tip_index in range(len(taxa.taxon_ids))}
    lineages_by_taxon: dict[_TaxonKey, set[Lineage]] = {}
    taxon_lineages = {lineage[:depth] for lineage in tip_lineages for depth in range(1, len(lineage) + 1)}
    for lineage in taxon_lineages:
        lineages_by_taxon.setdefault(_get_taxon_key(len(lineage) - 1, lineage[-1]), set()).add(lineage)
    return lineages_by_taxon


def _complete_lineage(names: Sequence[str], reference_lineages: Mapping[_TaxonKey, set[Lineage]]) -> Lineage:
    lineage = list(names)
    for rank_index in reversed(range(len(lineage))):
        if not lineage[rank_index]:
            continue
        matching_lineages = reference_lineages.get(_get_taxon_key(rank_index, lineage[rank_index]), set())
        spellings = {matching_lineage[rank_index] for matching_lineage in matching_lineages}
        if len(spellings) == 1:
            [lineage[rank_index]] = spellings
        if len(matching_lineages) != 1:
            continue
        [reference_lineage] = matching_lineages
        for ancestor_index in range(rank_index):
            if not lineage[ancestor_index]:
                lineage[ancestor_index] = reference_lineage[ancestor_index]
    return tuple(lineage)


def find_lineage_conflicts(
    calls: Sequence[Call], lineages: Mapping[str, Lineage], ranks: Sequence[str]
) -> list[LineageConflict]:
    """Find the samples whose call contradicts their given lineage.

    Args:
        calls: The samples' calls.
        lineages: The given lineages by sample id, in the order of `ranks`.
        ranks: The reference's ranks, from highest to lowest.

    Returns:
        At most one conflict per call, at the highest rank where the two name different taxa.
    """
    conflicts = []
    for call in calls:
        given_lineage = lineages.get(call.id, ())
        for rank, given, called in zip(ranks, given_lineage, call.lineage.split(";"), strict=False):
            if given and called and given != called:
                confidence = call.by_rank[rank].confidence
                conflict = LineageConflict(id=call.id, rank=rank, given=given, called=called, confidence=confidence)
                conflicts.append(conflict)
                break
    return conflicts


def reassign_taxon_ids(
    taxa: TaxonTable, old_tip_indices: Sequence[int | None], new_lineages: Mapping[int, Lineage]
) -> TaxonTable:
    """Return the taxon table for a new list of tips.

    Existing taxa keep their ids even if they have no tip left, because a trained model refers to taxa by id.

    Args:
        taxa: The table of the old tips.
        old_tip_indices: For each new tip, its row in `taxa`, or None if it has none.
        new_lineages: Lineages by new tip index, which override the old rows. A tip with neither has no taxa.
    """
    old_tip_count = len(taxa.taxon_ids)
    old_lineages = [taxa.get_lineage(tip_index) for tip_index in range(old_tip_count)]
    empty_lineage = ("",) * len(taxa.ranks)
    combined_taxa = assign_taxon_ids(taxa.ranks, [*old_lineages, *new_lineages.values(), empty_lineage])

    # Maps the ids of `combined_taxa` to the final ids. The extra last element maps NO_TAXON, which is -1, to itself.
    final_ids = np.full(len(combined_taxa.names) + 1, NO_TAXON, np.int32)
    final_ids[combined_taxa.taxon_ids[:old_tip_count]] = taxa.taxon_ids
    added_ids = np.flatnonzero(final_ids[:-1] == NO_TAXON)
    final_ids[added_ids] = len(taxa.names) + np.arange(len(added_ids))
    added_names = [combined_taxa.names[taxon_id] for taxon_id in added_ids]

    # The rows are the old tips, then the new lineages, and last the empty lineage.
    all_rows = np.concatenate([taxa.taxon_ids, final_ids[combined_taxa.taxon_ids[old_tip_count:]]])
    empty_row_index = len(all_rows) - 1
    row_indices = [empty_row_index if index is None else index for index in old_tip_indices]
    for row_index, tip_index in enumerate(new_lineages, old_tip_count):
        row_indices[tip_index] = row_index
    return TaxonTable(ranks=taxa.ranks, names=[*taxa.names, *added_names], taxon_ids=all_rows[row_indices])

"""Assigns an integer id to each taxon of a taxonomy."""

from collections.abc import Sequence

import numpy as np

from cladeweave.core.taxonomy import NO_TAXON, Lineage, TaxonTable


def assign_taxon_ids(ranks: Sequence[str], lineages: Sequence[Sequence[str]]) -> TaxonTable:
    """Convert lineages of names to a table of taxon ids.

    Equal names at one rank are one taxon, unless their lineages name different taxa at a higher rank. A missing name
    conflicts with nothing.

    Args:
        ranks: The rank names, from highest to lowest.
        lineages: The taxon names, with shape `[tip, rank]`. A missing name is an empty string.

    Returns:
        The table, with one row per lineage. The ids ascend from the highest rank to the lowest.
    """
    taxon_ids = np.full((len(lineages), len(ranks)), NO_TAXON, np.int32)
    taxon_names: list[str] = []
    for rank_index in range(len(ranks)):
        ancestors_by_name: dict[str, dict[int, list[int]]] = {}  # then by taxon id
        id_by_lineage: dict[Lineage, int] = {}
        # Complete lineages come first, so that an incomplete one can join the taxon that it is compatible with.
        missing_counts = (taxon_ids[:, :rank_index] == NO_TAXON).sum(axis=1)
        for tip_index in np.argsort(missing_counts, kind="stable").tolist():
            lineage = tuple(lineages[tip_index][: rank_index + 1])
            name = lineage[-1]
            if not name:
                continue
            if lineage not in id_by_lineage:
                ancestor_ids = taxon_ids[tip_index, :rank_index].tolist()
                homonyms = ancestors_by_name.setdefault(name, {})
                taxon_id = _find_compatible_taxon(ancestor_ids, homonyms)
                if taxon_id is None:
                    taxon_id = len(taxon_names)
                    taxon_names.append(name)
                    homonyms[taxon_id] = ancestor_ids
                id_by_lineage[lineage] = taxon_id
            taxon_ids[tip_index, rank_index] = id_by_lineage[lineage]
    return TaxonTable(ranks=list(ranks), names=taxon_names, taxon_ids=taxon_ids)


def _find_compatible_taxon(ancestor_ids: list[int], ancestors_by_taxon: dict[int, list[int]]) -> int | None:
    """Return the first taxon whose ancestors equal `ancestor_ids` at every rank where both have one."""
    for taxon_id, other_ancestor_ids in ancestors_by_taxon.items():
        id_pairs = zip(ancestor_ids, other_ancestor_ids, strict=True)
        if all(first == second or NO_TAXON in (first, second) for first, second in id_pairs):
            return taxon_id
    return None

"""Holds out taxa and tips of a reference, and scores the calls that a classifier makes for them."""

from typing import NamedTuple

import numpy as np

from cladeweave.arrays import BoolMask, TaxonIds

_MAX_HELD_OUT_TAXON_SIZE = 30
_TAXON_FRACTION = 0.12  # at the lowest rank; it halves with each rank above
_MAX_TIP_FRACTION_IN_TAXA = 0.25
_RANDOM_TIP_FRACTION = 0.1


class UnitScores(NamedTuple):
    """How often a call is exact: correct, and ending at the query's lowest known taxon.

    A fraction of no queries is NaN. The field names are columns of `units.tsv`.

    Attributes:
        unit_score: The mean of `known_exact` and `novel_exact`.
        known_exact: The fraction of exact calls among the queries whose taxon at the lowest rank is known.
        novel_exact: The fraction of exact calls among the queries whose taxon at the lowest rank is novel.
        over_called: The fraction of those novel queries that were assigned a wrong taxon.
    """

    unit_score: float
    known_exact: float
    novel_exact: float
    over_called: float


def select_held_out(taxon_ids: TaxonIds, rng: np.random.Generator) -> BoolMask:
    """Return a mask of the tips to hold out: some entire small taxa of each rank, and a random tenth of all tips.

    Args:
        taxon_ids: [tip, rank].
        rng: The random number generator.
    """
    tip_count = len(taxon_ids)
    is_held_out = np.zeros(tip_count, bool)
    for height, rank_taxon_ids in enumerate(taxon_ids.T[::-1]):
        taxa, sizes = np.unique(rank_taxon_ids[rank_taxon_ids >= 0], return_counts=True)
        taxon_count = round(len(taxa) * _TAXON_FRACTION / 2**height)
        if height == 0 and len(taxa) > 2:
            taxon_count = max(taxon_count, 1)
        for taxon in rng.permutation(taxa[sizes <= _MAX_HELD_OUT_TAXON_SIZE])[:taxon_count]:
            extended_mask = is_held_out | (rank_taxon_ids == taxon)
            if extended_mask.mean() <= _MAX_TIP_FRACTION_IN_TAXA:
                is_held_out = extended_mask
    random_tips = rng.permutation(tip_count)[: round(_RANDOM_TIP_FRACTION * tip_count)]
    is_held_out[random_tips] = True
    return is_held_out


def compute_unit_scores(called_taxa: TaxonIds, true_taxa: TaxonIds, is_known: BoolMask) -> UnitScores:
    """Score calls against the truth.

    Args:
        called_taxa: [query, rank], with -1 below the assigned taxon.
        true_taxa: [query, rank]. A query with no taxon at the lowest rank is not scored.
        is_known: [query, rank]. Whether the true taxon was in the training set.
    """
    depths = np.arange(1, true_taxa.shape[1] + 1)
    called_depths = np.where(called_taxa >= 0, depths, 0).max(1)
    known_depths = np.where(is_known, depths, 0).max(1)
    is_wrong = ((called_taxa >= 0) & (true_taxa >= 0) & (called_taxa != true_taxa)).any(1)
    is_exact = ~is_wrong & (called_depths == known_depths)

    is_labelled = true_taxa[:, -1] >= 0
    is_novel = is_labelled & ~is_known[:, -1]
    known_exact = _compute_fraction(is_exact[is_labelled & is_known[:, -1]])
    novel_exact = _compute_fraction(is_exact[is_novel])
    return UnitScores(
        unit_score=float(np.nanmean([known_exact, novel_exact])) if is_labelled.any() else np.nan,
        known_exact=known_exact,
        novel_exact=novel_exact,
        over_called=_compute_fraction(is_wrong[is_novel]),
    )


def _compute_fraction(mask: BoolMask) -> float:
    return float(mask.mean()) if len(mask) else np.nan

"""Which ranks a classifier learns, and for how long it trains. This module needs no PyTorch."""

from dataclasses import dataclass

import numpy as np

from cladeweave.arrays import BoolMask, TaxonIds
from cladeweave.core.reference import Reference
from cladeweave.errors import InputError, format_names, format_parameter
from cladeweave.tree_update.classification.calibration import find_genus_rank

# A rank below genus is learned if more than this fraction of sequences share their taxon and marker with another.
_MIN_REPLICATED_FRACTION = 0.5


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    """How a neural classifier is trained. The field names are the keys under "settings" in `training.json`.

    Attributes:
        probe_epochs: The maximum number of epochs with the encoder frozen.
        epochs: The maximum number of epochs of fine-tuning. With 0, the encoder stays frozen.
        learning_rate: The encoder's initial learning rate. None selects a rate that is lower for a wider encoder.
        lowest_rank: The lowest rank to learn. None selects genus, or a lower rank whose taxa have several sequences.
        seed: The seed of the held-out split and of the batch order.
    """

    probe_epochs: int = 100
    epochs: int = 15
    learning_rate: float | None = None
    lowest_rank: str | None = None
    seed: int = 0


def select_probed_ranks(reference: Reference, lowest_rank: str | None) -> list[int]:
    """Return the indices of the ranks that get a probe, from highest to lowest. A rank with no taxon gets none.

    Args:
        reference: A reference with a taxonomy.
        lowest_rank: As in `TrainingSettings`.

    Raises:
        InputError: The reference has no taxonomy, or no rank named `lowest_rank`.
    """
    taxa = reference.require_taxa()
    taxon_ids_by_marker = [taxa.taxon_ids[marker.tip_indices] for marker in reference.markers]
    if lowest_rank is None:
        is_replicated = np.concatenate([_flag_replicated_taxa(taxon_ids) for taxon_ids in taxon_ids_by_marker])
        replicated_ranks = np.flatnonzero(is_replicated.mean(0) > _MIN_REPLICATED_FRACTION).tolist()
        lowest_index = max([find_genus_rank(taxa.ranks), *replicated_ranks])
    elif lowest_rank in taxa.ranks:
        lowest_index = taxa.ranks.index(lowest_rank)
    else:
        raise InputError(
            f"the reference has no rank {lowest_rank!r}; "
            f"choose {format_parameter('lowest_rank')} from {format_names(taxa.ranks, len(taxa.ranks))}"
        )
    has_taxon = np.concatenate(taxon_ids_by_marker).max(0) >= 0
    return [rank_index for rank_index in range(lowest_index + 1) if has_taxon[rank_index]]


def _flag_replicated_taxa(taxon_ids: TaxonIds) -> BoolMask:
    """Return, as [sequence, rank], whether another sequence has the same taxon."""
    sequence_counts = np.bincount(taxon_ids.ravel() + 1)  # shifted, because a missing taxon is -1
    return (taxon_ids >= 0) & (sequence_counts[taxon_ids + 1] > 1)

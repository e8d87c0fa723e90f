"""The steps of an update that change the reference: removing tips before placement, and collecting additions after."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from pathlib import Path

from cladeweave.core.names import NameMatcher
from cladeweave.core.reference import Reference, TipOrigin
from cladeweave.core.sequences import AlignedSequence
from cladeweave.core.taxonomy import Lineage, Taxonomy, TaxonTable
from cladeweave.core.tree_edits import prune_tips
from cladeweave.errors import InputError, format_names, format_parameter
from cladeweave.io.lineages import parse_lineages, parse_organism_lineage
from cladeweave.tree_update.reference.lineages import map_to_reference_ranks
from cladeweave.tree_update.reference.marker_edits import get_aligned_sequences
from cladeweave.tree_update.reference.revision import MIN_REFERENCE_TIP_COUNT, TipAdditions, revise_reference
from cladeweave.tree_update.search.matches import match_reference_sequence
from cladeweave.tree_update.search.samples import Sample


def remove_tips(reference: Reference, tip_names: Set[str], threads: int) -> Reference:
    """Return a reference without the tips that an update will place again.

    Args:
        reference: A reference with a tree.
        tip_names: The tips to remove.
        threads: The number of threads.

    Raises:
        InputError: Fewer than two tips would remain, or a marker would have no sequence left.
    """
    tree = reference.require_tree()
    tip_count = len(reference.tip_names)
    hint = "replace fewer tips, or build a new reference"
    if tip_count - len(tip_names) < MIN_REFERENCE_TIP_COUNT:
        raise InputError(
            f"{len(tip_names):,} of {tip_count:,} tips would be placed again, and at least "
            f"{MIN_REFERENCE_TIP_COUNT} must remain to place them on; {hint}"
        )
    pruned_reference = revise_reference(reference, prune_tips(tree, tip_names), TipAdditions(), threads)
    remaining_markers = {marker.name for marker in pruned_reference.markers}
    lost_markers = sorted(marker.name for marker in reference.markers if marker.name not in remaining_markers)
    if lost_markers:
        raise InputError(f"every tip with a sequence of {format_names(lost_markers)} would be placed again; {hint}")
    return pruned_reference


def match_removed_tips(
    reference: Reference, pruned_reference: Reference, samples: Sequence[Sample], removed_tips: Set[str]
) -> list[Sample]:
    """Match the accepted samples and the removed tips to the pruned reference.

    Args:
        reference: The reference before the tips were removed.
        pruned_reference: The result of `remove_tips`.
        samples: The samples, as matched to `reference`.
        removed_tips: The names of the removed tips. Each keeps its sequence of every marker that no sample of the
            same name replaces.

    Returns:
        One sample per accepted sample or removed tip, sorted by id.
    """
    sample_by_id = {sample.id: sample for sample in samples if sample.matches}
    sequences_by_marker = [get_aligned_sequences(marker, reference.tip_names) for marker in reference.markers]
    matched_samples = []
    for sample_id in sorted(sample_by_id.keys() | removed_tips):
        sample = sample_by_id.get(sample_id, Sample(sample_id))
        bases_by_marker = {match.marker_index: match.bases for match in sample.matches}
        if sample_id in removed_tips:
            for marker_index, sequence_by_tip in enumerate(sequences_by_marker):
                if sample_id in sequence_by_tip:
                    bases_by_marker.setdefault(marker_index, sequence_by_tip[sample_id].bases)
        matches = [
            match_reference_sequence(pruned_reference, marker_index, bases_by_marker[marker_index])
            for marker_index in sorted(bases_by_marker)
        ]
        matched_samples.append(replace(sample, matches=matches))
    return matched_samples


def collect_query_lineages(
    reference: Reference, samples: Sequence[Sample], query_taxonomy: Taxonomy | None, is_grouped_by_organism: bool
) -> dict[str, Lineage]:
    """Return the lineages that the input gives for the accepted samples.

    Args:
        reference: The reference, whose ranks and spelling the lineages take.
        samples: The samples.
        query_taxonomy: The samples' lineages, or None. It takes precedence over their organisms.
        is_grouped_by_organism: Whether the samples are named after organisms, which then give genus and species.

    Returns:
        The lineages by sample id, for the samples that have one.

    Raises:
        InputError: `query_taxonomy` matches no sample or no rank, or the reference has no taxonomy.
    """
    if reference.taxa is None:
        if query_taxonomy:
            raise InputError(
                f"{format_parameter('query_taxonomy')} cannot be used, because "
                f"{format_parameter('reference')} has no taxonomy; omit it"
            )
        return {}
    accepted_samples = [sample for sample in samples if sample.matches]
    lineages: dict[str, Lineage] = {}
    if is_grouped_by_organism and "genus" in reference.ranks:
        lineages |= _parse_organism_lineages(accepted_samples, reference.taxa)
    if query_taxonomy:
        lineages |= _match_query_taxonomy(accepted_samples, query_taxonomy, reference.taxa)
    return lineages


def _parse_organism_lineages(samples: Sequence[Sample], taxa: TaxonTable) -> dict[str, Lineage]:
    lineages = {}
    for sample in samples:
        if lineage := parse_organism_lineage(sample.records[0].organism, ()):
            lineages[sample.id] = lineage
    return map_to_reference_ranks(parse_lineages(lineages), taxa) if lineages else {}


def _match_query_taxonomy(samples: Sequence[Sample], query_taxonomy: Taxonomy, taxa: TaxonTable) -> dict[str, Lineage]:
    try:
        lineage_by_row = map_to_reference_ranks(query_taxonomy, taxa)
    except InputError as error:
        raise InputError(f"{format_parameter('query_taxonomy')}: {error}") from None
    matcher = NameMatcher(query_taxonomy.lineages)
    sample_ids = []
    names = []
    for sample in samples:
        for name in [sample.id, *(record.header for record in sample.records)]:
            sample_ids.append(sample.id)
            names.append(name)
    lineages: dict[str, Lineage] = {}
    for sample_id, row_id in zip(sample_ids, matcher.find_all(names), strict=True):
        if row_id:
            lineages.setdefault(sample_id, lineage_by_row[row_id])
    if samples and not lineages:
        raise InputError(
            f"{format_parameter('query_taxonomy')}: its rows ({format_names(lineage_by_row)}) match no sample "
            f"({format_names(sample.id for sample in samples)}); correct the names"
        )
    return {sample_id: lineage for sample_id, lineage in lineages.items() if any(lineage)}


def collect_additions(
    reference: Reference,
    samples: Sequence[Sample],
    sequences: Mapping[str, Mapping[str, AlignedSequence]],
    lineages: Mapping[str, Lineage],
) -> TipAdditions:
    """Return what an update adds to a reference, with the origin of each accepted sample.

    Args:
        reference: The reference before the update.
        samples: The update's samples.
        sequences: The aligned sequences by tip name, and then by marker name.
        lineages: The given lineages by tip name.
    """
    existing_tips = set(reference.tip_names)
    update_number = 1 + max((origin.update_number for origin in reference.origins.values()), default=0)
    origins = {}
    for sample in samples:
        if not sample.matches:
            continue
        default_origin = TipOrigin(update_number=0 if sample.id in existing_tips else update_number, records=[])
        previous_origin = reference.origins.get(sample.id, default_origin)
        descriptions = list(previous_origin.records)
        for match, record in zip(sample.matches, sample.records, strict=True):
            marker_name = reference.markers[match.marker_index].name
            descriptions.append(f"{marker_name}: {record.header.split()[0]} in {Path(record.source).name}")
        origins[sample.id] = TipOrigin(update_number=previous_origin.update_number, records=descriptions)
    return TipAdditions(sequences=sequences, lineages=lineages, origins=origins)

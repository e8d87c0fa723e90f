"""The tables of an update. Their column names are part of the commands' contract."""

from collections.abc import Iterable

from cladeweave.core.placement import Placement
from cladeweave.core.rebuild import RebuildSummary
from cladeweave.core.table import Table
from cladeweave.core.taxonomy import LineageConflict
from cladeweave.tree_update.candidate_taxa import CandidateTaxon

_DECIMALS = 6


def tabulate_placements(placements: Iterable[Placement], rebuild_summary: RebuildSummary | None = None) -> Table:
    """Return the table `placements.tsv`, which describes each sample's selected edge."""
    rows = [
        (
            placement.id,
            round(placement.probability, _DECIMALS),
            round(placement.expected_error, _DECIMALS),
            round(placement.pendant_length, _DECIMALS),
            describe_placement(placement, rebuild_summary),
        )
        for placement in placements
    ]
    return Table(["id", "probability", "expected_error", "pendant_length", "note"], rows)


def describe_placement(placement: Placement, rebuild_summary: RebuildSummary | None) -> str:
    """Return the note to show with a placement: what PhyloTune did with the sample, or else its own note."""
    if rebuild_summary is None:
        return f"inserted, as {placement.fallback_reason}" if placement.fallback_reason else placement.note
    if placement.id in rebuild_summary.fallback_reasons:
        return f"inserted, as {rebuild_summary.fallback_reasons[placement.id]}"
    if placement.id in rebuild_summary.clade_of_sample:
        return f"rebuilt in {rebuild_summary.clade_of_sample[placement.id]}"
    return ""


def tabulate_candidates(candidates: Iterable[CandidateTaxon]) -> Table:
    """Return the table `candidates.tsv`."""
    rows = [
        (taxon.name, taxon.rank, taxon.parent_lineage, len(taxon.sample_ids), ";".join(taxon.sample_ids))
        for taxon in candidates
    ]
    return Table(["candidate", "rank", "within", "samples", "members"], rows)


def tabulate_conflicts(conflicts: Iterable[LineageConflict]) -> Table:
    """Return the table `conflicts.tsv`."""
    rows = [
        (conflict.id, conflict.rank, conflict.given, conflict.called, conflict.confidence) for conflict in conflicts
    ]
    return Table(["id", "rank", "given", "called", "confidence"], rows)

"""The page of an update: its headline numbers, and the data that its scripts draw."""

from collections import defaultdict
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal

import numpy as np

from cladeweave.core.call import Call
from cladeweave.core.screening import ChimeraEvidence, Flag, MarkerEvidence
from cladeweave.errors import pluralise
from cladeweave.reports.html import write_page
from cladeweave.tree_update.results import UpdateSummary
from cladeweave.tree_update.tables import describe_placement

type SampleCategory = Literal["new", "novel", "rejected"]

_ROUTINE_FLAGS = frozenset({Flag.IDENTICAL_TO_TIP, Flag.CLIPPED})  # these alone do not make a sample "flagged"
_EVIDENCE_FIELDS = tuple(field.name for field in fields(MarkerEvidence))
_EVIDENCE_DECIMALS = 4


def write_update_page(summary: UpdateSummary, path: Path) -> None:
    """Write the page with the finished tree and the table of calls."""
    data = {
        "tree": _serialise_tree(summary),
        "ranks": summary.input_reference.ranks,
        "novelLabel": _format_novel_label(summary),
        "evidenceFields": _EVIDENCE_FIELDS,
        "calls": _serialise_samples(summary),
    }
    write_page(path, "update.html", title="Tree update", statistics=_collect_statistics(summary), data=data)


def get_sample_categories(summary: UpdateSummary) -> list[SampleCategory]:
    """Return each call's category. "novel" is a new tip of a novel genus or higher taxon."""
    novelty_ranks = summary.novelty_ranks
    categories: list[SampleCategory] = []
    for call in summary.calls:
        if not call.is_accepted:
            categories.append("rejected")
        elif call.novel_rank in novelty_ranks:
            categories.append("novel")
        else:
            categories.append("new")
    return categories


def _is_flagged(call: Call) -> bool:
    return bool(call.flags) and not _ROUTINE_FLAGS.issuperset(call.flags.split(";"))


def _format_novel_label(summary: UpdateSummary) -> str:
    match summary.novelty_ranks:
        case []:
            return "Novel"
        case [rank]:
            return f"Novel {rank}"
        case ranks:
            return f"Novel {ranks[-1]} or higher"


def _collect_statistics(summary: UpdateSummary) -> list[tuple[str, str]]:
    categories = get_sample_categories(summary)
    counts = {"tips in the tree": len(summary.tree.tip_nodes), "added": len(summary.query_placements)}
    if summary.novelty_ranks:
        counts[_format_novel_label(summary).lower()] = categories.count("novel")
    counts["rejected"] = categories.count("rejected")
    flagged_count = sum(map(_is_flagged, summary.calls))
    if flagged_count:
        counts["flagged"] = flagged_count
    if summary.candidates:
        counts["candidate taxa"] = len(summary.candidates)
    if summary.conflicts:
        counts["conflicts"] = len(summary.conflicts)
    if summary.rebuild_summary:
        counts["in rebuilt clades"] = len(summary.rebuild_summary.clade_of_sample)
        counts["old splits moved"] = len(summary.rebuild_summary.moved_splits)
    return [(f"{count:,}", caption) for caption, count in counts.items()]


def _serialise_tree(summary: UpdateSummary) -> dict[str, Any]:
    tree = summary.tree
    reference = summary.input_reference
    data: dict[str, Any] = {
        "parents": tree.parents.tolist(),
        "labels": tree.labels,
        "branchLengths": None,
        "taxonIds": [],
        "taxonNames": [],
    }
    if tree.has_branch_lengths:
        data["branchLengths"] = [float(f"{length:.4g}") for length in np.nan_to_num(tree.branch_lengths).tolist()]
    if reference.taxa:
        reference_nodes = [tree.node_of_tip[name] for name in reference.tip_names]
        taxon_ids = np.full((len(tree), len(reference.ranks)), -1)
        taxon_ids[reference_nodes] = reference.taxa.taxon_ids
        data["taxonIds"] = taxon_ids[tree.tip_nodes].T.tolist()
        data["taxonNames"] = reference.taxa.names
    return data


def _serialise_samples(summary: UpdateSummary) -> list[dict[str, Any]]:
    placements = {placement.id: placement for placement in summary.placements}
    remarks = _collect_remarks(summary)
    samples = []
    for call, category in zip(summary.calls, get_sample_categories(summary), strict=True):
        placement = placements.get(call.id)
        samples.append(
            {
                **_serialise_call(call),
                "category": category,
                "is_flagged": _is_flagged(call),
                "node": summary.tree.node_of_tip[call.id] if call.is_accepted else None,
                "probability": round(placement.probability, 3) if placement else None,
                "expected_error": round(placement.expected_error, 2) if placement else None,
                "note": describe_placement(placement, summary.rebuild_summary) if placement else "",
                "remarks": remarks[call.id],
            }
        )
    return samples


def _serialise_call(call: Call) -> dict[str, Any]:
    by_rank = {
        rank: {"best_taxon": rank_call.best_taxon, "confidence": rank_call.confidence, "novelty": rank_call.novelty}
        for rank, rank_call in call.by_rank.items()
    }
    evidence = [_serialise_evidence(marker_evidence) for marker_evidence in call.evidence]
    # The other fields are named like the columns of calls.tsv.
    return vars(call) | {"by_rank": by_rank, "evidence": evidence}


def _serialise_evidence(evidence: MarkerEvidence) -> list[Any]:
    """Return the values of `_EVIDENCE_FIELDS`. The page stores the field names once, to stay small."""
    values = vars(evidence) | {
        "identity": _round_fraction(evidence.identity),
        "coverage": _round_fraction(evidence.coverage),
        "confidence": _round_fraction(evidence.confidence),
        "chimera": _serialise_chimera(evidence.chimera) if evidence.chimera else None,
    }
    return [values[name] for name in _EVIDENCE_FIELDS]


def _serialise_chimera(chimera: ChimeraEvidence) -> dict[str, Any]:
    return vars(chimera) | {
        "left_identities": [_round_fraction(identity) for identity in chimera.left_identities],
        "right_identities": [_round_fraction(identity) for identity in chimera.right_identities],
    }


def _round_fraction(fraction: float | None) -> float | None:
    return None if fraction is None else round(float(fraction), _EVIDENCE_DECIMALS)


def _collect_remarks(summary: UpdateSummary) -> dict[str, list[str]]:
    remarks = defaultdict(list)
    for taxon in summary.candidates:
        size = pluralise(len(taxon.sample_ids), "sample")
        for sample_id in taxon.sample_ids:
            remarks[sample_id].append(f"in {taxon.name}, a new {taxon.rank} of {size}")
    for conflict in summary.conflicts:
        remarks[conflict.id].append(f"conflict: its {conflict.rank} was given as {conflict.given}")
    return remarks

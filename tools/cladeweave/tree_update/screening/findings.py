"""A sample with what screening found out about it, and the effect of that on its call."""

from dataclasses import dataclass, field, replace

from cladeweave.core.call import CALL_DECIMALS, MAX_UNDECIDED_PROBABILITY, Call, RankCall
from cladeweave.core.screening import Flag, MarkerEvidence, format_flags
from cladeweave.tree_update.search.samples import Sample


@dataclass
class ScreenedSample(Sample):
    """A sample whose matches are trimmed to their markers. A sample that screening rejects has no matches.

    Attributes:
        flags: The findings.
        evidence: The findings of each marker that was found, also if the sample is rejected.
        membership: For a sample that is outside the reference, its score, from 0 to 0.5, for being inside.
        shared_rank_count: For such a sample, the number of highest ranks at which its markers have a single taxon.
    """

    flags: set[Flag] = field(default_factory=set)
    evidence: list[MarkerEvidence] = field(default_factory=list)
    membership: float | None = None
    shared_rank_count: int = 0


def apply_findings(call: Call, sample: ScreenedSample, ranks: list[str]) -> Call:
    """Return a classifier's `call` with the sample's flags and evidence, and without claims that they contradict.

    Args:
        call: The call for `sample`.
        sample: The screened sample.
        ranks: The reference's ranks.
    """
    if sample.membership is not None and call.by_rank:
        call = _withdraw_taxon(call, sample.membership, ranks[max(0, sample.shared_rank_count - 1) :])
    if Flag.IDENTICAL_TO_TIP in sample.flags and call.novel_rank:
        by_rank = {
            rank: replace(rank_call, novelty=min(rank_call.novelty, MAX_UNDECIDED_PROBABILITY))
            for rank, rank_call in call.by_rank.items()
        }
        call = replace(call, novel_rank="", by_rank=by_rank)
    if len(sample.evidence) == 1 and call.is_accepted:
        [row] = sample.evidence
        row.rank, row.taxon, row.confidence = call.rank, call.taxon, call.confidence
    return replace(call, flags=format_flags(sample.flags), evidence=tuple(sample.evidence))


def _withdraw_taxon(call: Call, membership: float, novel_ranks: list[str]) -> Call:
    """The reference cannot show how far above its own group the sample differs, so no taxon is assigned."""
    by_rank = {}
    for rank, rank_call in call.by_rank.items():
        novelty = max(rank_call.novelty, 1 - membership) if rank in novel_ranks else rank_call.novelty
        confidence = min(rank_call.confidence, membership)
        by_rank[rank] = RankCall(rank_call.best_taxon, round(confidence, CALL_DECIMALS), round(novelty, CALL_DECIMALS))
    novel_rank = next((rank for rank in novel_ranks if rank in by_rank), "")
    return replace(call, rank="", taxon="", lineage="", confidence=None, novel_rank=novel_rank, by_rank=by_rank)

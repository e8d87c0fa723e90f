"""What PhyloTune's commands print when they finish."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from cladeweave.cli.terminal import print_first_messages, print_message
from cladeweave.errors import format_names, pluralise

if TYPE_CHECKING:
    from cladeweave.core.rebuild import RebuildSummary


def print_fallback_reasons(reasons: Mapping[str, str]) -> None:
    """Print why samples are inserted instead of rebuilt."""
    print_first_messages(
        [f"Falls back to insertion: {format_names([sample_id])}, as {reason}" for sample_id, reason in reasons.items()]
    )


def print_rebuild_summary(summary: RebuildSummary) -> None:
    """Print how many samples were rebuilt or inserted, and how many splits changed."""
    print_fallback_reasons(summary.fallback_reasons)
    clades = pluralise(len(set(summary.clade_of_sample.values())), "clade")
    samples = pluralise(len(summary.clade_of_sample), "sample")
    splits = pluralise(len(summary.moved_splits), "old split")
    print_message(
        f"Rebuilt {clades} with {samples}, and inserted {len(summary.fallback_reasons):,}. "
        f"{splits} moved; see moved_splits.tsv."
    )

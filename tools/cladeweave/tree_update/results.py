"""The results of classifying samples, placing them and updating a tree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from cladeweave.core.call import Call
from cladeweave.core.placement import Placement
from cladeweave.core.rebuild import RebuildResult, RebuildSummary
from cladeweave.core.reference import Reference
from cladeweave.core.table import Table
from cladeweave.core.taxonomy import LineageConflict
from cladeweave.core.tree import Tree
from cladeweave.errors import InputError, format_names
from cladeweave.io.calls import tabulate_calls
from cladeweave.io.evidence import tabulate_evidence
from cladeweave.tree_update.candidate_taxa import CandidateTaxon, get_novelty_ranks
from cladeweave.tree_update.reference.revision import TipAdditions, revise_reference
from cladeweave.tree_update.tables import tabulate_candidates, tabulate_conflicts, tabulate_placements

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class ClassificationResult:
    """The result of `classify_sequences`.

    Attributes:
        calls: One call per sample, in input order.
        ranks: The reference's ranks, from highest to lowest.
    """

    calls: list[Call] = field(repr=False)
    ranks: list[str]

    def to_dataframe(self, table: str = "calls") -> pd.DataFrame:
        """Return a table with the columns of its TSV file.

        Args:
            table: "calls" for one row per sample, or "evidence" for one row per sample and marker.
        """
        tables = {"calls": tabulate_calls(self.calls, self.ranks), "evidence": tabulate_evidence(self.calls)}
        return _select_table(tables, table).to_dataframe()


@dataclass(frozen=True, eq=False)
class PlacementResult:
    """The result of `place_sequences`.

    Attributes:
        placements: One placement per accepted sample, in input order.
        rejections: The reason for each sample that could not be placed, by its id.
    """

    placements: list[Placement] = field(repr=False)
    rejections: dict[str, str]

    def to_dataframe(self) -> pd.DataFrame:
        """Return one row per placed sample, with the columns of `placements.tsv`."""
        return tabulate_placements(self.placements).to_dataframe()


@dataclass(frozen=True, eq=False)
class UpdateSummary:
    """What the report of an update shows.

    Attributes:
        input_reference: The reference before the update.
        tree: The finished tree, with branch lengths in the units of the input tree.
        calls: One call per sample, in input order.
        placements: One placement per sample that was placed, including earlier tips that were placed again.
        candidates: The groups of novel samples that could be new taxa.
        conflicts: The samples whose given lineage contradicts their call.
        rebuild_summary: What PhyloTune did with each sample, or None if all samples were inserted.
    """

    input_reference: Reference
    tree: Tree
    calls: list[Call]
    placements: list[Placement]
    candidates: list[CandidateTaxon]
    conflicts: list[LineageConflict]
    rebuild_summary: RebuildSummary | None

    def __repr__(self) -> str:
        accepted_count = sum(call.is_accepted for call in self.calls)
        return (
            f"<{type(self).__name__}: {accepted_count:,} of {len(self.calls):,} samples accepted, "
            f"{len(self.tree.tip_nodes):,} tips>"
        )

    @cached_property
    def query_placements(self) -> list[Placement]:
        """The placements of this update's queries, without the earlier tips that were only placed again."""
        sample_ids = {call.id for call in self.calls}
        return [placement for placement in self.placements if placement.id in sample_ids]

    @property
    def novelty_ranks(self) -> Sequence[str]:
        """The ranks at which a novel sample is reported: genus and above."""
        return get_novelty_ranks(self.input_reference)

    def get_tables(self) -> dict[str, Table]:
        """Return each table, by the stem of the TSV file that `cladeweave update` writes it to."""
        return {
            "calls": tabulate_calls(self.calls, self.input_reference.ranks),
            "evidence": tabulate_evidence(self.calls),
            "placements": tabulate_placements(self.query_placements, self.rebuild_summary),
            "candidates": tabulate_candidates(self.candidates),
            "conflicts": tabulate_conflicts(self.conflicts),
        }

    def to_dataframe(self, table: str = "calls") -> pd.DataFrame:
        """Return a table with the columns of its TSV file.

        Args:
            table: "calls", "evidence", "placements", "candidates" or "conflicts".
        """
        return _select_table(self.get_tables(), table).to_dataframe()


@dataclass(frozen=True, eq=False, repr=False)
class UpdateResult(UpdateSummary):
    """The result of `update_tree`.

    Attributes:
        placement_reference: The reference that `placements` refer to. It is `input_reference` without the tips that
            were placed again.
        rebuild: The details of PhyloTune's steps, or None if all samples were inserted.
        additions: The sequences, lineages and origins that the samples add to the reference.
        threads: The number of threads with which `reference` is computed.
    """

    placement_reference: Reference
    rebuild: RebuildResult | None
    additions: TipAdditions
    threads: int

    @cached_property
    def reference(self) -> Reference:
        """The reference with the new samples added, for the next update. It is computed on first use."""
        return revise_reference(self.input_reference, self.tree, self.additions, self.threads)


def _select_table(tables: Mapping[str, Table], name: str) -> Table:
    if name not in tables:
        raise InputError(f"`table` is {name!r}; choose one of {format_names(tables)}")
    return tables[name]

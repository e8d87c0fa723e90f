"""The tables of a PhyloTune update. Their column names are part of the commands' contract."""

from collections.abc import Sequence
from pathlib import Path

from cladeweave.core.clade import Clade
from cladeweave.core.rebuild import MovedSplit, RebuildResult, RebuildSummary, RegionVote
from cladeweave.core.table import Table
from cladeweave.core.tree import Tree
from cladeweave.errors import InputError
from cladeweave.io.tables import read_rows, write_table

_SAMPLES_FILE_NAME = "samples.tsv"
_MOVED_SPLITS_FILE_NAME = "moved_splits.tsv"


def write_rebuild_summary(summary: RebuildSummary, directory: Path) -> None:
    """Write `samples.tsv` and `moved_splits.tsv` into `directory`."""
    sample_rows = [(sample_id, "rebuilt", clade, "") for sample_id, clade in summary.clade_of_sample.items()]
    sample_rows += [(sample_id, "inserted", "", reason) for sample_id, reason in summary.fallback_reasons.items()]
    write_table(directory / _SAMPLES_FILE_NAME, Table(["id", "method", "clade", "reason"], sorted(sample_rows)))

    split_rows = [(split.clade, split.label, split.tip_count, split.tip_names) for split in summary.moved_splits]
    write_table(directory / _MOVED_SPLITS_FILE_NAME, Table(["clade", "label", "tips", "members"], split_rows))


def read_rebuild_summary(directory: Path) -> RebuildSummary:
    """Return the summary that `write_rebuild_summary` wrote into `directory`.

    Raises:
        InputError: A table has the wrong number of columns, or a count that is not an integer.
    """
    sample_rows = [row.cells for row in read_rows(directory / _SAMPLES_FILE_NAME)[1:]]
    split_rows = [row.cells for row in read_rows(directory / _MOVED_SPLITS_FILE_NAME)[1:]]
    try:
        return RebuildSummary(
            clade_of_sample={sample_id: clade for sample_id, _, clade, _ in sample_rows if clade},
            fallback_reasons={sample_id: reason for sample_id, _, clade, reason in sample_rows if not clade},
            moved_splits=[
                MovedSplit(clade=clade, label=label, tip_count=int(tip_count), tip_names=tip_names)
                for clade, label, tip_count, tip_names in split_rows
            ],
        )
    except ValueError:
        raise InputError(
            f"{directory}: {_SAMPLES_FILE_NAME} or {_MOVED_SPLITS_FILE_NAME} is damaged; run `cladeweave graft` again"
        ) from None


def write_clade_table(clades: Sequence[Clade], reference_tree: Tree, directory: Path) -> None:
    """Write `clades.tsv` into `directory`."""
    tip_counts = reference_tree.sum_over_clades(reference_tree.is_tip)
    columns = ["clade", "units", "old_tips", "queries", "outgroup", "markers"]
    rows = [
        (
            clade.name,
            ";".join(clade.taxon_names),
            int(tip_counts[clade.node]),
            len(clade.sample_ids),
            clade.outgroup,
            ";".join(clade.sequences),
        )
        for clade in clades
    ]
    write_table(directory / "clades.tsv", Table(columns, rows))


def write_region_votes(votes: Sequence[RegionVote], directory: Path) -> None:
    """Write `regions.tsv` into `directory`."""
    columns = ["clade", "marker", "part", "votes", "mean_score", "kept"]
    rows = [(vote.clade, vote.marker, vote.part, vote.votes, vote.mean_score, vote.is_kept) for vote in votes]
    write_table(directory / "regions.tsv", Table(columns, rows))


def write_rebuild_result(result: RebuildResult, reference_tree: Tree, directory: Path) -> None:
    """Write the tables of all of PhyloTune's steps into `directory`."""
    write_clade_table(result.clades, reference_tree, directory)
    write_region_votes(result.votes, directory)
    write_rebuild_summary(result.summary, directory)

"""Reads the queries of a command, with the table that groups them into samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cladeweave.core.names import IdRule
from cladeweave.core.sequences import SequenceRecord
from cladeweave.io.sequences import read_sequence_files
from cladeweave.io.tables import read_name_pairs
from cladeweave.tree_update.search.sample_ids import GroupBy, OnDuplicate, OnExisting, QuerySettings


@dataclass(frozen=True)
class QueryOptions:
    """`QuerySettings` as a command receives them, with the sample table as a path."""

    ids: IdRule = QuerySettings.ids
    group_by: GroupBy = QuerySettings.group_by
    sample_table: Path | None = None
    on_duplicate: OnDuplicate | None = QuerySettings.on_duplicate
    on_existing: OnExisting = QuerySettings.on_existing
    keep_flagged: bool = QuerySettings.keep_flagged


DEFAULT_QUERY_OPTIONS = QueryOptions()


def read_queries(paths: Sequence[Path], options: QueryOptions) -> tuple[list[SequenceRecord], QuerySettings]:
    """Return the records in `paths`, and the settings that group them into samples."""
    settings = QuerySettings(
        ids=options.ids,
        group_by=options.group_by,
        sample_table=read_name_pairs(options.sample_table) if options.sample_table else None,
        on_duplicate=options.on_duplicate,
        on_existing=options.on_existing,
        keep_flagged=options.keep_flagged,
    )
    return read_sequence_files(paths), settings

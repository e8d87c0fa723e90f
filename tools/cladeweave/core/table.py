"""A result table, from which both a TSV file and a data frame are made."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

type Cell = str | int | float | None


class Table(NamedTuple):
    """Column names and rows. `rows` may be a generator, so that a large table can be streamed to a file."""

    columns: Sequence[str]
    rows: Iterable[Sequence[Cell]]

    def to_dataframe(self) -> pd.DataFrame:
        """Return the table as a pandas data frame."""
        import pandas as pd  # takes longer to import than a small update takes to run

        return pd.DataFrame(list(self.rows), columns=list(self.columns))

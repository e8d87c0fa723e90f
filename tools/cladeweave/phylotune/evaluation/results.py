"""The result of an evaluation. Importing this module imports neither pandas nor scikit-learn."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from cladeweave.errors import InputError, format_names

if TYPE_CHECKING:
    import pandas as pd

ALL_MARKERS = "all markers"
"""The value of the column "marker" in the rows that cover every query."""

CURVE_GRID = np.linspace(0, 1, 101)
"""The false-positive rates or recalls at which each curve is tabulated."""

CURVE_COLUMNS = [f"{value:.2f}" for value in CURVE_GRID]


@dataclass(frozen=True, eq=False)
class EvaluationResult:
    """The result of `evaluate_classifiers`.

    Attributes:
        methods: The names of the methods that were scored.
        ranks: The ranks that were scored, from highest to lowest.
        training_sizes: The number of training samples in each round, in ascending order.
        query_count: The number of held-out sequences.
        missing_baselines: The baselines that were requested but are not installed.
        tables: The tables that `to_dataframe` offers, by the stem of the TSV file that `cladeweave evaluate` writes.
        novelty_scores: One row per method, rank and query at the full training size, with the columns "method",
            "rank", "is_known" and "novelty".
    """

    methods: list[str]
    ranks: list[str]
    training_sizes: list[int]
    query_count: int
    missing_baselines: list[str]
    tables: dict[str, pd.DataFrame] = field(repr=False)
    novelty_scores: pd.DataFrame = field(repr=False)

    @property
    def unit_scores(self) -> dict[str, float]:
        """Each method's unit score at the full training size, from 0 to 1, or NaN if no query could be scored."""
        rows = self.select_overall_rows("units")
        return dict(zip(rows["method"], rows["unit_score"], strict=True))

    def to_dataframe(self, table: str = "units") -> pd.DataFrame:
        """Return a copy of a table, with the columns of its TSV file. An undefined score is NaN.

        Args:
            table: "units" scores the assigned taxa, by method, training size and marker. "scores" has the novelty and
                classification scores of each rank. At the full training size, "taxa" has the scores of each known
                taxon, and "curves" has the ROC and precision-recall curves.
        """
        if table not in self.tables:
            raise InputError(f"`table` is {table!r}; choose one of {format_names(self.tables)}")
        return self.tables[table].copy()

    def select_overall_rows(self, table: str) -> pd.DataFrame:
        """Return the rows of the table "units" or "scores" that cover all markers at the full training size."""
        rows = self.tables[table]
        return rows[(rows["marker"] == ALL_MARKERS) & (rows["training_size"] == self.training_sizes[-1])]

    def compute_mean_curves(self, rank: str) -> pd.DataFrame:
        """Return the curves of `rank` averaged over its taxa, indexed by "curve" and "method"."""
        curves = self.tables["curves"]
        return curves[curves["rank"] == rank].groupby(["curve", "method"], sort=False)[CURVE_COLUMNS].mean()

    def select_learning_curves(self) -> pd.DataFrame:
        """Return the unit scores and the lowest rank's scores over all markers, by method and training size."""
        scores = self.tables["scores"]
        lowest_rank_scores = scores[(scores["marker"] == ALL_MARKERS) & (scores["rank"] == self.ranks[-1])]
        return lowest_rank_scores.merge(self.tables["units"], on=["method", "training_size", "marker"])

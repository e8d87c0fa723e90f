"""Scores the rounds of an evaluation, and tabulates them. The column names are part of the command's contract."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cladeweave.arrays import BoolMask, TaxonIds
from cladeweave.core.reference import Reference
from cladeweave.core.table import Cell
from cladeweave.phylotune.classifier.holdouts import UnitScores, compute_unit_scores
from cladeweave.phylotune.evaluation.datasets import LabelledSequences
from cladeweave.phylotune.evaluation.predictions import EvaluationRound, Predictions
from cladeweave.phylotune.evaluation.results import ALL_MARKERS, CURVE_COLUMNS, EvaluationResult
from cladeweave.phylotune.evaluation.scores import (
    DetectionProblem,
    RankPredictions,
    RankScores,
    TaxonScores,
    compute_rank_scores,
    compute_taxon_scores,
)

_SCORE_DECIMALS = 4
_CURVE_DECIMALS = 3
_CASE_COLUMNS = ["method", "training_size", "marker"]


@dataclass(frozen=True)
class _Case:
    """One method's predictions in one round, to be scored on the queries in `query_mask`."""

    method: str
    training_size: int
    marker: str
    predictions: Predictions
    true_taxa: TaxonIds
    is_known: BoolMask
    query_mask: BoolMask

    def score_units(self) -> UnitScores:
        mask = self.query_mask
        return compute_unit_scores(self.predictions.called_taxa[mask], self.true_taxa[mask], self.is_known[mask])

    def select_rank(self, rank_index: int) -> RankPredictions:
        mask = self.query_mask & (self.true_taxa[:, rank_index] >= 0)
        return RankPredictions(
            true_taxa=self.true_taxa[mask, rank_index],
            is_known=self.is_known[mask, rank_index],
            best_taxa=self.predictions.best_taxa[mask, rank_index],
            confidence=self.predictions.confidence[mask, rank_index],
            novelty=self.predictions.novelty[mask, rank_index],
        )


def score_rounds(
    reference: Reference, queries: LabelledSequences, rounds: Sequence[EvaluationRound], missing_baselines: list[str]
) -> EvaluationResult:
    """Return the scores of every method in every round.

    Args:
        reference: The reference that `queries` were held out from.
        queries: The held-out sequences.
        rounds: The rounds in ascending order of training size. The last one is also scored by marker and by taxon.
        missing_baselines: The names of the baselines that could not run.
    """
    taxa = reference.require_taxa()
    all_queries = np.ones(len(queries.sequences), bool)
    cases = []
    for evaluation_round in rounds[:-1]:
        cases += _list_cases(evaluation_round, queries, ALL_MARKERS, all_queries)
    overall_cases = _list_cases(rounds[-1], queries, ALL_MARKERS, all_queries)
    cases += overall_cases
    if len(reference.markers) > 1:
        for marker_index, marker in enumerate(reference.markers):
            cases += _list_cases(rounds[-1], queries, marker.name, queries.marker_indices == marker_index)
    return EvaluationResult(
        methods=list(rounds[-1].predictions),
        ranks=taxa.ranks,
        training_sizes=[evaluation_round.training_size for evaluation_round in rounds],
        query_count=len(queries.sequences),
        missing_baselines=missing_baselines,
        tables={
            "units": _tabulate_unit_scores(cases),
            "scores": _tabulate_rank_scores(cases, taxa.ranks),
            "taxa": _tabulate_taxon_scores(overall_cases, taxa.ranks, taxa.names),
            "curves": _tabulate_curves(overall_cases, taxa.ranks, taxa.names),
        },
        novelty_scores=_tabulate_novelty(overall_cases, taxa.ranks),
    )


def _list_cases(
    evaluation_round: EvaluationRound, queries: LabelledSequences, marker: str, query_mask: BoolMask
) -> list[_Case]:
    return [
        _Case(
            method=method,
            training_size=evaluation_round.training_size,
            marker=marker,
            predictions=predictions,
            true_taxa=queries.taxon_ids,
            is_known=evaluation_round.is_known,
            query_mask=query_mask,
        )
        for method, predictions in evaluation_round.predictions.items()
    ]


def _round_scores(scores: Sequence[float]) -> list[float]:
    # Python rounds the exact binary value. NumPy and pandas scale it first, which can change the last digit.
    return [score if isinstance(score, int) else round(float(score), _SCORE_DECIMALS) for score in scores]


def _tabulate_unit_scores(cases: Sequence[_Case]) -> pd.DataFrame:
    rows = [[case.method, case.training_size, case.marker, *_round_scores(case.score_units())] for case in cases]
    return pd.DataFrame(rows, columns=[*_CASE_COLUMNS, *UnitScores._fields])


def _tabulate_rank_scores(cases: Sequence[_Case], ranks: Sequence[str]) -> pd.DataFrame:
    rows = []
    for case in cases:
        for rank_index, rank in enumerate(ranks):
            predictions = case.select_rank(rank_index)
            scores = compute_rank_scores(predictions, compute_taxon_scores(predictions).values())
            rows.append([case.method, case.training_size, case.marker, rank, *_round_scores(scores)])
    return pd.DataFrame(rows, columns=[*_CASE_COLUMNS, "rank", *RankScores._fields])


def _tabulate_taxon_scores(cases: Sequence[_Case], ranks: Sequence[str], taxon_names: Sequence[str]) -> pd.DataFrame:
    rows = []
    for case in cases:
        for rank_index, rank in enumerate(ranks):
            for taxon, scores in compute_taxon_scores(case.select_rank(rank_index)).items():
                rows.append([case.method, rank, taxon_names[taxon], *_round_scores(scores)])
    return pd.DataFrame(rows, columns=["method", "rank", "taxon", *TaxonScores._fields])


def _tabulate_curves(cases: Sequence[_Case], ranks: Sequence[str], taxon_names: Sequence[str]) -> pd.DataFrame:
    rows: list[list[Cell]] = []
    for rank_index, rank in enumerate(ranks):
        for case in cases:
            predictions = case.select_rank(rank_index)
            rows += _list_curve_rows([case.method, rank, None], "novelty", predictions.create_novelty_problem())
            for taxon, problem in predictions.create_taxon_problems().items():
                rows += _list_curve_rows([case.method, rank, taxon_names[taxon]], "class", problem)
    return pd.DataFrame(rows, columns=["method", "rank", "taxon", "curve", *CURVE_COLUMNS])


def _list_curve_rows(key_cells: list[Cell], curve_prefix: str, problem: DetectionProblem) -> list[list[Cell]]:
    if not problem.has_both_labels:
        return []
    roc_curve, precision_recall_curve = problem.compute_curves()
    return [
        [*key_cells, f"{curve_prefix}_roc", *roc_curve.round(_CURVE_DECIMALS).tolist()],
        [*key_cells, f"{curve_prefix}_pr", *precision_recall_curve.round(_CURVE_DECIMALS).tolist()],
    ]


def _tabulate_novelty(cases: Sequence[_Case], ranks: Sequence[str]) -> pd.DataFrame:
    frames = []
    for case in cases:
        for rank_index, rank in enumerate(ranks):
            predictions = case.select_rank(rank_index)
            columns = {
                "method": case.method,
                "rank": rank,
                "is_known": predictions.is_known,
                "novelty": predictions.novelty,
            }
            frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)

"""Finds the two targets and the breakpoint that best explain a query as a chimera."""

from typing import NamedTuple

import numpy as np

from cladeweave.alphabet import ANY_BASE, BASE_INDEX
from cladeweave.arrays import EncodedSequence
from cladeweave.kernels.decorators import kernel
from cladeweave.kernels.projection import INSERTED, UNCOVERED

_UNCOVERED_COST = 0.15  # per base, in differences, so that a fragment is not preferred to a complete parent
_MIN_RIVAL_COVERAGE = 0.8  # of the positions that the two parents cover


class TwoParentModel(NamedTuple):
    """A query as the start of one target followed by the end of another.

    Attributes:
        left_row: The target before the breakpoint.
        right_row: The target from the breakpoint on.
        breakpoint: A position in the query.
        left_support: The positions before the breakpoint at which only the left parent matches.
        left_opposition: The positions before the breakpoint at which only the right parent matches.
        right_support: The positions from the breakpoint on at which only the right parent matches.
        right_opposition: The positions from the breakpoint on at which only the left parent matches.
        difference_count: The differences between the query and the model.
        gain: How many fewer differences the model has than the best single target, where both cover the query.
    """

    left_row: int
    right_row: int
    breakpoint: int
    left_support: int
    left_opposition: int
    right_support: int
    right_opposition: int
    difference_count: int
    gain: int


@kernel
def fit_two_parents(query: EncodedSequence, projected_bases: EncodedSequence) -> TwoParentModel:
    """Return the model with the fewest differences from `query`. An insertion counts as one difference.

    Args:
        query: The query.
        projected_bases: `[target, position]`, as in `Projection.bases`.
    """
    target_count, length = projected_bases.shape
    differs = np.zeros((target_count, length), np.bool_)
    is_covered = np.zeros((target_count, length), np.bool_)
    prefix_costs = np.zeros((target_count, length + 1), np.float32)
    for row in range(target_count):
        for position in range(length):
            base = projected_bases[row, position]
            if base == INSERTED:
                is_covered[row, position] = True
                differs[row, position] = position == 0 or projected_bases[row, position - 1] != INSERTED
            elif base != UNCOVERED and base != ANY_BASE and BASE_INDEX[query[position]] >= 0:
                is_covered[row, position] = True
                differs[row, position] = query[position] & base == 0
            is_aligned = is_covered[row, position] and base != INSERTED
            cost = np.float32(differs[row, position] + _UNCOVERED_COST * (not is_aligned))
            prefix_costs[row, position + 1] = prefix_costs[row, position] + cost

    min_cost = np.inf
    left_row = right_row = best_position = 0
    for position in range(length):
        left = right = 0
        left_cost = right_cost = np.inf
        for row in range(target_count):
            if prefix_costs[row, position] < left_cost:
                left, left_cost = row, prefix_costs[row, position]
            suffix_cost = prefix_costs[row, length] - prefix_costs[row, position]
            if suffix_cost < right_cost:
                right, right_cost = row, suffix_cost
        if left_cost + right_cost < min_cost:
            min_cost = left_cost + right_cost
            left_row, right_row, best_position = left, right, position

    votes = np.zeros((2, 2), np.int64)  # [side, whether only the right parent matches]
    difference_count = covered_count = 0
    for position in range(length):
        parent = left_row if position < best_position else right_row
        difference_count += differs[parent, position]
        covered_count += is_covered[parent, position]
        is_informative = differs[left_row, position] != differs[right_row, position]
        if is_informative and is_covered[left_row, position] and is_covered[right_row, position]:
            votes[int(position >= best_position), int(differs[left_row, position])] += 1

    min_gain = length
    for row in range(target_count):
        gain = shared_count = 0
        for position in range(length):
            parent = left_row if position < best_position else right_row
            if is_covered[row, position] and is_covered[parent, position]:
                shared_count += 1
                gain += int(differs[row, position]) - int(differs[parent, position])
        if shared_count >= _MIN_RIVAL_COVERAGE * covered_count or row in (left_row, right_row):
            min_gain = min(min_gain, gain)
    return TwoParentModel(
        left_row,
        right_row,
        best_position,
        votes[0, 0],
        votes[0, 1],
        votes[1, 1],
        votes[1, 0],
        difference_count,
        min_gain,
    )

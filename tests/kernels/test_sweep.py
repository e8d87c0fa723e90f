"""Compares the sweep kernel with likelihood ratios from float64 pruning and SciPy's matrix exponential."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest
from scipy.linalg import expm

from cladeweave.alphabet import ANY_BASE
from cladeweave.core.reference import SubstitutionModel
from cladeweave.core.tree import Tree
from cladeweave.kernels.lanes import LANE_COUNT
from cladeweave.kernels.substitution import RATE_CLASS_COUNT
from cladeweave.kernels.sweep import Expectations, MarkerTree, fill_alignment_tiles, sweep_tree
from cladeweave.tree_update.placement.substitution_models import compute_rate_matrix, pack_models
from support import generate_tree

TILE_COUNT = 3
SITE_COUNT = TILE_COUNT * LANE_COUNT
RATE_CLASS = 11
CLASS_RATES = np.geomspace(0.1, 5, RATE_CLASS_COUNT)
RATE = CLASS_RATES[RATE_CLASS]
FREQUENCIES = np.array([0.1, 0.2, 0.3, 0.4])
EXCHANGEABILITIES = np.array([[0, 1, 4, 0.5], [1, 0, 2, 6], [4, 2, 0, 1.5], [0.5, 6, 1.5, 0]])
RATE_MATRIX = RATE * compute_rate_matrix(EXCHANGEABILITIES, FREQUENCIES)
BASE_PAIRS = list(product(range(4), repeat=2))


@dataclass
class Case:
    tree: Tree
    branch_lengths: np.ndarray
    sequenced_tips: np.ndarray
    node_bases: np.ndarray  # [node, site]; ANY_BASE for a node without a sequence

    def __post_init__(self):
        self.transition_matrices = [expm(RATE_MATRIX * length) for length in self.branch_lengths]


def simulate_case(rng, length_scale):
    """Return a tree with unary nodes and an unsequenced tip, and sequences with ambiguous and missing bases."""
    tree = generate_tree(12, rng, (1, 2, 2, 2))
    assert len(tree) > LANE_COUNT  # so that the kernel needs more than one block of matrices
    branch_lengths = rng.uniform(0.5, 1.5, len(tree)) * length_scale
    states = np.empty((len(tree), SITE_COUNT), int)
    states[0] = rng.choice(4, SITE_COUNT, p=FREQUENCIES)
    for node in range(1, len(tree)):
        matrix = expm(RATE_MATRIX * branch_lengths[node])
        states[node] = [rng.choice(4, p=matrix[state]) for state in states[tree.parents[node]]]

    sequenced_tips = rng.permutation(tree.tip_nodes)[1:]
    bases = 1 << states[sequenced_tips]
    bases[rng.random(bases.shape) < 0.1] |= 0b0101
    bases[rng.random(bases.shape) < 0.3] = ANY_BASE
    bases[1:, 0] = ANY_BASE  # a site with data in at most one tip
    node_bases = np.full((len(tree), SITE_COUNT), ANY_BASE, np.uint8)
    node_bases[sequenced_tips] = bases
    return Case(tree, branch_lengths, sequenced_tips, node_bases)


def run_sweep(case, cached_edges=()):
    """Return the kernel's expectations, and its cached partials as `[edge, (lower, upper), site, base]`."""
    node_count = len(case.tree)
    sequence_indices = np.full(node_count, -1, np.int32)
    sequence_indices[case.sequenced_tips] = np.arange(len(case.sequenced_tips))
    cache_indices = np.full(node_count, -1, np.int32)
    cache_indices[list(cached_edges)] = np.arange(len(cached_edges))
    padded_children = [[*children, -1, -1] for children in case.tree.children]
    tree = MarkerTree(
        left_children=np.array([children[0] for children in padded_children], np.int32),
        right_children=np.array([children[1] for children in padded_children], np.int32),
        sequence_indices=sequence_indices,
        branch_lengths=np.pad(case.branch_lengths, (0, LANE_COUNT)).astype(np.float32),
        cache_indices=cache_indices,
    )
    model = SubstitutionModel(EXCHANGEABILITIES, FREQUENCIES, CLASS_RATES, np.full(SITE_COUNT, RATE_CLASS))
    tiles = case.node_bases[case.sequenced_tips].reshape(-1, TILE_COUNT, LANE_COUNT).swapaxes(0, 1).copy()
    expectations = Expectations(
        edge_counts=np.zeros(node_count),
        edge_exposures=np.zeros(node_count),
        site_counts=np.zeros((TILE_COUNT, LANE_COUNT), np.float32),
        site_exposures=np.zeros((TILE_COUNT, LANE_COUNT), np.float32),
        base_counts=np.zeros((4, 4)),
        base_exposures=np.zeros(4),
    )
    partials = np.zeros((len(cached_edges), 2, TILE_COUNT, 4, LANE_COUNT), np.float32)
    sweep_tree(tree, pack_models([model]), RATE_CLASS, tiles, expectations, partials)
    return expectations, partials.swapaxes(3, 4).reshape(len(cached_edges), 2, SITE_COUNT, 4)


def compute_lower_partial(case, node, matrices):
    """Return `[site, base]` by Felsenstein's pruning, with `matrices` as each edge's transition matrix."""
    partial = (case.node_bases[node][:, None] >> np.arange(4) & 1).astype(float)
    for child in case.tree.children[node]:
        partial *= compute_lower_partial(case, child, matrices) @ matrices[child].T
    return partial


def compute_site_likelihoods(case, edge=0, matrix=None):
    """Return each site's likelihood, with `matrix` in place of the transition matrix of `edge`."""
    matrices = list(case.transition_matrices)
    matrices[edge] = matrix
    return compute_lower_partial(case, 0, matrices) @ FREQUENCIES


def create_unit_matrix(from_base, to_base):
    matrix = np.zeros((4, 4))
    matrix[from_base, to_base] = 1
    return matrix


def compute_first_order_integral(length, from_base, to_base):
    """Approximate `compute_exact_integral` by its integrand at the upper end of the edge, as the kernel does."""
    return length * create_unit_matrix(from_base, to_base) @ expm(RATE_MATRIX * length)


def compute_exact_integral(length, from_base, to_base):
    """Return the integral of `P(s) @ unit_matrix @ P(length - s)` over the edge, by Van Loan's method."""
    block_matrix = np.block([[RATE_MATRIX, create_unit_matrix(from_base, to_base)], [np.zeros((4, 4)), RATE_MATRIX]])
    return expm(block_matrix * length)[:4, 4:]


def compute_expectations(case, compute_integral):
    """Return `Expectations` from one full likelihood computation per edge and pair of bases."""
    tree = case.tree
    tip_counts = tree.sum_over_clades(case.node_bases != ANY_BASE)
    is_informative = (tip_counts > 0) & (tip_counts < tip_counts[0])
    likelihoods = compute_site_likelihoods(case)
    weights = np.zeros((len(tree), SITE_COUNT, 4, 4))
    for edge, (from_base, to_base) in product(range(1, len(tree)), BASE_PAIRS):
        integral = compute_integral(case.branch_lengths[edge], from_base, to_base)
        ratios = compute_site_likelihoods(case, edge, integral) / likelihoods
        weights[edge, :, from_base, to_base] = ratios * is_informative[edge]

    counts = weights * RATE_MATRIX * (1 - np.eye(4))  # [edge, site, from base, to base]
    dwell_times = weights.diagonal(axis1=2, axis2=3)  # [edge, site, base]
    predicted_counts = dwell_times @ -RATE_MATRIX.diagonal()  # [edge, site]
    return Expectations(
        edge_counts=counts.sum(axis=(1, 2, 3)),
        edge_exposures=predicted_counts.sum(axis=1) / case.branch_lengths,
        site_counts=counts.sum(axis=(0, 2, 3)).reshape(TILE_COUNT, LANE_COUNT),
        site_exposures=predicted_counts.sum(axis=0).reshape(TILE_COUNT, LANE_COUNT) / RATE,
        base_counts=counts.sum(axis=(0, 1)),
        base_exposures=dwell_times.sum(axis=(0, 1)) * RATE,
    )


@pytest.mark.parametrize("length_scale", [0.01, 0.3])
def test_expectations_equal_first_order_likelihood_ratios(rng, length_scale):
    case = simulate_case(rng, length_scale)
    actual, _ = run_sweep(case)
    expected = compute_expectations(case, compute_first_order_integral)
    assert expected.edge_counts.sum() > 5
    for name in Expectations._fields:
        np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), rtol=1e-4, atol=1e-7, err_msg=name)


def test_expectations_approximate_the_exact_ones_on_short_branches(rng):
    case = simulate_case(rng, 0.01)
    actual, _ = run_sweep(case)
    expected = compute_expectations(case, compute_exact_integral)
    for name in Expectations._fields:
        absolute_error = np.abs(getattr(actual, name) - getattr(expected, name)).sum()
        assert absolute_error < 0.03 * getattr(expected, name).sum(), name


def test_cached_partials_equal_conditional_likelihoods(rng):
    case = simulate_case(rng, 0.1)
    cached_edges = rng.permutation(np.arange(1, len(case.tree)))[:-3].tolist()
    _, actual = run_sweep(case, cached_edges)
    for cache_index, edge in enumerate(cached_edges):
        lower = compute_lower_partial(case, edge, case.transition_matrices)
        # A matrix with ones in one row fixes the parent's base. It multiplies each site by a constant for the clade.
        joint_likelihoods = [compute_site_likelihoods(case, edge, np.outer(row, np.ones(4))) for row in np.eye(4)]
        upper = np.transpose(joint_likelihoods) / FREQUENCIES
        expected = np.array([lower, upper])
        expected /= expected.max(axis=2, keepdims=True)
        np.testing.assert_allclose(actual[cache_index], expected, rtol=1e-4, atol=1e-9)


def test_alignment_tiles_hold_each_base_in_its_slot():
    bases = np.array([1, 2, 4, 8, 5], np.uint8)
    columns = np.array([0, 1, 2, 1, 2], np.int32)
    column_slots = np.array([LANE_COUNT + 1, -1, 3], np.int32)
    actual = np.zeros((2, 2, LANE_COUNT), np.uint8)
    fill_alignment_tiles(bases, columns, np.array([0, 3, 5]), column_slots, actual)
    expected = np.zeros_like(actual)
    expected[1, 0, 1] = 1
    expected[0, :, 3] = [4, 5]
    np.testing.assert_array_equal(actual, expected)

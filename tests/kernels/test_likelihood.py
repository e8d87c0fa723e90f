"""Compares the tiled float32 likelihood kernels and their cached partials with Felsenstein's pruning in float64."""

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.optimize import minimize

from cladeweave.alphabet import ANY_BASE, decode_sequence
from cladeweave.core.sequences import AlignedSequence, SequenceRecord
from cladeweave.kernels.attachment import EDGE_SCORE_DTYPE
from cladeweave.kernels.lanes import LANE_COUNT
from cladeweave.kernels.partials import CACHE_INDEX, LEFT, NO_INDEX, PARENT, RIGHT
from cladeweave.kernels.posterior import compute_edge_probabilities, compute_expected_errors
from cladeweave.kernels.substitution import MIN_BRANCH_LENGTH
from cladeweave.kernels.tiles import assign_tile_slots
from cladeweave.simulation.markers import simulate_marker
from cladeweave.tree_update.placement import workspace as workspace_module
from cladeweave.tree_update.placement.backbone import build_node_table
from cladeweave.tree_update.placement.engine import LikelihoodEngine
from cladeweave.tree_update.placement.substitution_models import compute_rate_matrix
from cladeweave.tree_update.placement.workspace import PlacementWorkspace
from cladeweave.tree_update.reference.construction import construct_reference
from support import generate_tree

LOG_LIKELIHOOD_TOLERANCE = 0.02


@pytest.fixture(scope="module")
def engine():
    """An engine whose reference has polytomies, unary nodes, gaps, and a second marker that half of the tips lack."""
    rng = np.random.default_rng(1)
    tree = generate_tree(110, rng, (1, 2, 2, 2, 2, 3))
    records_by_marker = {}
    for marker_name, tip_count in (("complete", 110), ("partial", 55)):
        simulated = simulate_marker(tree, 90, 0.03, rng)
        records_by_marker[marker_name] = [
            SequenceRecord(tree.tip_names[tip], decode_sequence(simulated.get_aligned_sequence(tip)), marker_name)
            for tip in range(tip_count)
        ]
    engine = LikelihoodEngine(construct_reference(records_by_marker, tree, None))
    assert engine.backbone.nodes[:, CACHE_INDEX].max() >= 2
    return engine


def get_reference_sequence(marker, sequence_index):
    columns = marker.alignment.columns[marker.sequences.get_slice(sequence_index)]
    return AlignedSequence(marker.sequences[sequence_index], columns)


def create_sample(engine, sequence_index, rng):
    """Return a mutated copy of the reference's sequence `sequence_index` in each marker, by marker name."""
    sample = {}
    for marker in engine.reference.markers:
        original = get_reference_sequence(marker, sequence_index)
        bases = original.bases.copy()
        bases[rng.integers(len(bases), size=6)] = rng.choice([1, 2, 4, 8, 5, ANY_BASE], 6)
        sample[marker.name] = AlignedSequence(bases, original.columns)
    return sample


def compute_marker_log_likelihood(workspace, marker, model, sequences_by_node):
    rate_matrices = compute_rate_matrix(model.exchangeabilities, model.frequencies) * model.class_rates[:, None, None]

    def compute_lower_partial(node):
        bases = np.full(marker.alignment.width, ANY_BASE)
        if node in sequences_by_node:
            bases[sequences_by_node[node].columns] = sequences_by_node[node].bases
        partial = (bases[:, None] >> np.arange(4) & 1).astype(float)
        for child in workspace.nodes[node, [LEFT, RIGHT]]:
            if child != NO_INDEX:
                length = max(workspace.branch_lengths[child], MIN_BRANCH_LENGTH)
                matrices = expm(rate_matrices * length)[model.column_classes]
                partial *= np.einsum("sij,sj->si", matrices, compute_lower_partial(child))
        return partial

    return np.log(compute_lower_partial(0) @ model.frequencies)[model.column_classes >= 0].sum()


def compute_log_likelihood(workspace, samples_by_node):
    """Return the log-likelihood of the workspace's tree, including whichever samples are attached."""
    engine = workspace.engine
    log_likelihood = 0.0
    for marker, model in zip(engine.reference.markers, engine.backbone.models, strict=True):
        sequences_by_node = {node: sample[marker.name] for node, sample in samples_by_node.items()}
        for sequence_index, node in enumerate(engine.tree.tip_nodes[marker.tip_indices]):
            sequences_by_node[node] = get_reference_sequence(marker, sequence_index)
        log_likelihood += compute_marker_log_likelihood(workspace, marker, model, sequences_by_node)
    return log_likelihood


def compute_attached_log_likelihood(workspace, sample, edge, distal_length, pendant_length):
    """Return the tree's log-likelihood with the workspace's only sample attached to `edge`."""
    tip = workspace.get_tip_node(0)
    workspace.attach_subtree(tip, tip + 1, int(edge), distal_length, pendant_length)
    log_likelihood = compute_log_likelihood(workspace, {tip: sample})
    workspace.detach_subtree(tip)
    return log_likelihood


@pytest.mark.parametrize("pool_row_count", [1024, 2])
def test_scores_equal_the_exact_likelihood(engine, rng, monkeypatch, pool_row_count):
    monkeypatch.setattr(workspace_module, "_INITIAL_POOL_ROW_COUNT", pool_row_count)
    sample = create_sample(engine, 20, rng)
    workspace = PlacementWorkspace(engine, [sample])
    reference_log_likelihood = compute_log_likelihood(workspace, {})
    scores = workspace.score_edges(workspace.get_tip_node(0), range(1, len(engine.tree), 17), 0.05)
    assert len(scores) >= 12
    for score in scores[:12]:
        attached_log_likelihood = compute_attached_log_likelihood(
            workspace, sample, score["edge"], score["distal_length"], score["pendant_length"]
        )
        expected = attached_log_likelihood - reference_log_likelihood
        assert score["log_likelihood"] == pytest.approx(expected, abs=LOG_LIKELIHOOD_TOLERANCE)


def test_optimised_lengths_match_scipy(engine, rng):
    sample = create_sample(engine, 7, rng)
    workspace = PlacementWorkspace(engine, [sample])
    initial_pendant_length = 0.01
    scores = workspace.score_edges(workspace.get_tip_node(0), engine.tree.tip_nodes[5:10], initial_pendant_length)
    score = scores[scores["log_likelihood"].argmax()]
    edge_length = workspace.branch_lengths[score["edge"]]

    def compute_loss(lengths):
        return -compute_attached_log_likelihood(workspace, sample, score["edge"], *lengths)

    optimum = minimize(
        compute_loss,
        [score["distal_length"], score["pendant_length"] * 1.5],
        bounds=[(0, edge_length), (MIN_BRANCH_LENGTH, 1)],
        method="Nelder-Mead",
        options={"maxfev": 30},
    )
    max_loss = optimum.fun + 0.05
    assert compute_loss([score["distal_length"], score["pendant_length"]]) <= max_loss
    # Leaving either length at its initial value fails the bound.
    assert compute_loss([edge_length / 2, score["pendant_length"]]) > max_loss
    assert compute_loss([score["distal_length"], initial_pendant_length]) > max_loss


def test_scores_stay_exact_after_attaching_and_detaching(engine, rng):
    samples = [create_sample(engine, sequence_index, rng) for sequence_index in (20, 20, 21, 22)]
    workspace = PlacementWorkspace(engine, samples, np.arange(1, len(engine.backbone.nodes)))
    samples_by_node = {workspace.get_tip_node(index): sample for index, sample in enumerate(samples)}
    # Attach every sample, then move each once.
    for step, tip in enumerate([*samples_by_node, *samples_by_node]):
        attachment_node = tip + 1
        if step >= len(samples):
            attachment_node, _ = workspace.detach_subtree(tip)
        detached_log_likelihood = compute_log_likelihood(workspace, samples_by_node)
        scores = workspace.score_edges(tip, engine.tree.tip_nodes[18:24], 0.05)
        score = scores[np.argsort(-scores["log_likelihood"])[step % 3]]
        workspace.attach_subtree(
            tip, attachment_node, int(score["edge"]), score["distal_length"], score["pendant_length"]
        )
        expected = compute_log_likelihood(workspace, samples_by_node) - detached_log_likelihood
        assert score["log_likelihood"] == pytest.approx(expected, abs=LOG_LIKELIHOOD_TOLERANCE)


def test_expected_errors_equal_mean_path_lengths(rng):
    nodes = build_node_table(generate_tree(30, rng))
    edges = rng.choice(np.arange(1, len(nodes)), 12, replace=False)
    probabilities = rng.dirichlet(np.ones(12))

    def find_path_to_root(node):
        return set() if node == NO_INDEX else {node} | find_path_to_root(nodes[node, PARENT])

    def count_nodes_between(first_edge, second_edge):
        first_path = find_path_to_root(first_edge)
        second_path = find_path_to_root(second_edge)
        node_count = len(first_path ^ second_path)
        is_nested = first_edge in second_path or second_edge in first_path
        return node_count if is_nested else node_count - 1

    path_lengths = np.vectorize(count_nodes_between)(edges[:, None], edges)
    np.testing.assert_allclose(compute_expected_errors(nodes, edges, probabilities), path_lengths @ probabilities)


def test_edge_probabilities_equal_a_fine_quadrature(rng):
    edge_count = 20
    min_width = 0.001
    mean_log_likelihood = -900
    branch_lengths = rng.uniform(0.001, 0.1, edge_count)
    scores = np.zeros(edge_count, EDGE_SCORE_DTYPE)
    scores["edge"] = np.arange(edge_count)
    scores["log_likelihood"] = rng.normal(mean_log_likelihood, 2, edge_count)
    scores["distal_length"] = branch_lengths * rng.random(edge_count)
    scores["curvature"] = rng.uniform(0, 1e4, edge_count)
    # Half of the maxima are at an edge's lower end, where the slope is not zero.
    scores["distal_length"][::2] = 0
    scores["slope"][::2] = -rng.uniform(0, 100, edge_count // 2)

    weights = np.empty(edge_count)
    for index, (score, length) in enumerate(zip(scores, branch_lengths, strict=True)):
        offsets = np.linspace(0, length, 5000) - score["distal_length"]
        width = length * np.exp(score["slope"] * offsets - score["curvature"] * offsets**2 / 2).mean()
        weights[index] = np.exp(0.8 * (score["log_likelihood"] - mean_log_likelihood)) * (width + min_width)
    actual = compute_edge_probabilities(scores, branch_lengths, min_width)
    np.testing.assert_allclose(actual, weights / weights.sum(), rtol=0.03)


def test_tiles_hold_the_sites_of_one_class_in_order(rng):
    site_classes = rng.choice([-1, 0, 2, 3], 200)
    slots, tile_classes = assign_tile_slots(site_classes, 5)
    slot_sites = []
    for site_class in range(5):
        slot_sites += np.flatnonzero(site_classes == site_class).tolist()
        slot_sites += [None] * (-len(slot_sites) % LANE_COUNT)
    expected_slots = [slot_sites.index(site) if site_classes[site] >= 0 else len(slot_sites) for site in range(200)]
    assert slots.tolist() == expected_slots
    assert tile_classes.tolist() == site_classes[slot_sites[::LANE_COUNT]].tolist()

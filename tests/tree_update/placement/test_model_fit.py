"""Checks that the model fit recovers the parameters of a simulation."""

from dataclasses import replace

import numpy as np
import pytest

from cladeweave.core.reference import Alignment, Marker
from cladeweave.core.sequences import PackedSequences
from cladeweave.simulation.markers import simulate_marker
from cladeweave.simulation.trees import relax_clock, simulate_yule_tree
from cladeweave.tree_update.placement.model_fit import fit_backbone
from cladeweave.tree_update.placement.substitution_models import compute_rate_matrix
from cladeweave.tree_update.search.neighbours import build_kmer_index
from cladeweave.tree_update.search.profile_alignment import count_columns

# Both follow from the constants of `simulate_marker`.
SIMULATED_KAPPA = 1 + 0.4 / 0.6 / 0.51
SIMULATED_RATE_STD = 0.6**-0.5


def create_marker(tree, rng):
    simulated = simulate_marker(tree, 2000, 0, rng)
    sequences = PackedSequences.pack(simulated.bases)
    columns = np.concatenate(simulated.columns)
    alignment = Alignment(columns, count_columns(sequences, columns, simulated.width))
    return Marker("marker", np.arange(len(sequences)), sequences, build_kmer_index(sequences), alignment)


def scale_tree(tree, factor):
    return replace(tree, branch_lengths=tree.branch_lengths * factor)


def correlate_lengths(first, second):
    return np.corrcoef(first.branch_lengths[1:], second.branch_lengths[1:])[0, 1]


@pytest.mark.parametrize("length_unit", [np.nan, 1e8])
def test_fit_recovers_the_model_for_any_input_lengths(rng, length_unit):
    dated_tree = simulate_yule_tree(120, rng)
    true_tree = relax_clock(dated_tree, 0.25, rng, 0.6)
    backbone = fit_backbone(scale_tree(dated_tree, length_unit), [create_marker(true_tree, rng)], 2)

    assert backbone.branch_lengths.sum() == pytest.approx(np.nansum(true_tree.branch_lengths), rel=0.12)
    # Returning the input lengths would fail the bound.
    assert correlate_lengths(backbone, true_tree) > 0.95 > correlate_lengths(dated_tree, true_tree)
    model = backbone.models[0]
    exchangeabilities = compute_rate_matrix(model.exchangeabilities, model.frequencies) / model.frequencies
    assert exchangeabilities[0, 2] / exchangeabilities[0, 1] == pytest.approx(SIMULATED_KAPPA, rel=0.15)
    assert model.class_rates[model.column_classes].std() == pytest.approx(SIMULATED_RATE_STD, rel=0.25)


def test_markers_share_branch_lengths_and_have_separate_rates(rng):
    dated_tree = simulate_yule_tree(80, rng)
    markers = [create_marker(scale_tree(dated_tree, height), rng) for height in (0.05, 0.2)]
    backbone = fit_backbone(dated_tree, markers, 1)
    slow_rate, fast_rate = (model.class_rates[model.column_classes].mean() for model in backbone.models)
    assert fast_rate / slow_rate == pytest.approx(4, rel=0.15)

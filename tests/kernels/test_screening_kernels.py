"""The screening kernels agree with known edits and with exhaustive search."""

from itertools import product

import numpy as np
import pytest

from cladeweave.alphabet import encode_sequence
from cladeweave.kernels.breakpoints import fit_two_parents
from cladeweave.kernels.projection import INSERTED, UNCOVERED, project_targets
from cladeweave.kernels.trimming import compute_consensus, count_copies, find_marker_bounds
from support import generate_dna, mutate_sequence


def project(query, target):
    return project_targets(encode_sequence(query), encode_sequence(target), np.array([0, len(target)]), np.array([0]))


@pytest.mark.parametrize("seed", range(20))
def test_a_projection_recovers_the_edits_that_made_the_query(seed):
    rng = np.random.default_rng(seed)
    target = generate_dna(600, rng)
    overhang, inserted_count, deleted_count = rng.integers(1, 20, 3).tolist()
    query = generate_dna(overhang, rng) + target[:200] + generate_dna(inserted_count, rng)
    query += target[200:400] + target[400 + deleted_count :]
    projection = project(query, target)
    [bases], [deletions] = projection
    assert np.flatnonzero(bases == UNCOVERED).tolist() == list(range(overhang))
    assert (np.count_nonzero(bases == INSERTED), deletions.sum()) == (inserted_count, deleted_count)
    is_aligned = (bases != UNCOVERED) & (bases != INSERTED)
    assert (bases == encode_sequence(query))[is_aligned].all()

    copy_counts, spliced_count, _ = count_copies(compute_consensus(projection), 1, False)
    assert spliced_count == inserted_count
    assert ((copy_counts == 0) == (bases == INSERTED)).all()


@pytest.mark.parametrize("seed", range(20))
def test_the_bounds_exclude_ends_that_mismatch_throughout(seed):
    rng = np.random.default_rng(seed)
    consensus = encode_sequence(generate_dna(400, rng))
    start, end = int(rng.integers(4, 60)), int(rng.integers(340, 396))
    query = np.where(consensus == 8, 1, consensus * 2).astype(np.uint8)
    query[start:end] = consensus[start:end]
    assert find_marker_bounds(query, consensus) == (start, end)
    assert find_marker_bounds(consensus, consensus) == (0, 400)


@pytest.mark.parametrize("seed", range(10))
def test_two_parents_leave_as_few_differences_as_exhaustive_search_finds(seed):
    rng = np.random.default_rng(seed)
    root = generate_dna(80, rng)
    query, *targets = (encode_sequence(mutate_sequence(root, 0.15, rng)) for _ in range(6))
    differs = np.array(targets) != query
    expected_count = min(
        left[:position].sum() + right[position:].sum()
        for left, right, position in product(differs, differs, range(len(query)))
    )
    model = fit_two_parents(query, np.array(targets))
    assert model.difference_count == expected_count
    assert model.gain == differs.sum(axis=1).min() - expected_count
    left, right = differs[model.left_row], differs[model.right_row]
    assert model.left_support == (right & ~left)[: model.breakpoint].sum()
    assert model.right_opposition == (right & ~left)[model.breakpoint :].sum()

"""Grafts rebuilt clades into the tree: rooted, in the tree's units, and with nothing outside them changed."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from cladeweave.core.clade import Clade
from cladeweave.core.rebuild import MovedSplit
from cladeweave.core.subtrees import (
    compute_mean_heights,
    compute_ultrametric_lengths,
    extract_clade,
    replace_clades,
    root_and_remove_outgroup,
)
from cladeweave.core.tree import Tree
from cladeweave.core.tree_edits import Graft, graft_subtrees, retain_tips

# A shorter subtree comes from identical sequences, which give no information about the scale.
_MIN_SCALABLE_TREE_LENGTH = 1e-4
# The minimum added to each branch before dating, as a fraction of the clade's age, so that no path has length zero.
_BRANCH_LENGTH_OFFSET = 1e-9
_SIGNIFICANT_DIGITS = 6
_EDGE_MIDPOINT = 0.5


def graft_clades(reference_tree: Tree, tree: Tree, clades: Sequence[Clade]) -> tuple[Tree, list[MovedSplit]]:
    """Replace clades by their rebuilt subtrees.

    Args:
        reference_tree: The tree that each clade's `node` refers to.
        tree: `reference_tree` with the samples that are in no clade already inserted.
        clades: Disjoint clades, each with an inferred `tree`.

    Returns:
        The finished tree, and the splits of `reference_tree` that it lacks.
    """
    subtrees = {}
    moved_splits = []
    for clade in clades:
        assert clade.tree
        reference_subtree = extract_clade(reference_tree, clade.node)
        node = _find_ancestor_of_tips(tree, reference_subtree.tip_names)
        rooted_subtree = root_and_remove_outgroup(clade.tree, clade.outgroup)
        original_subtree = extract_clade(tree, node)
        site_count = _count_sites(clade)
        subtrees[node] = _fit_subtree(rooted_subtree, original_subtree, reference_tree.is_ultrametric, site_count)
        pruned_subtree = retain_tips(subtrees[node], reference_subtree.tip_names)
        moved_splits += _find_moved_splits(clade.name, reference_subtree, pruned_subtree)
    return replace_clades(tree, subtrees), moved_splits


def _find_ancestor_of_tips(tree: Tree, tip_names: Iterable[str]) -> int:
    return tree.find_common_ancestor(np.array([tree.node_of_tip[name] for name in tip_names]))


def _count_sites(clade: Clade) -> int:
    """Return the total length of the longest sequence of each marker, or 0 if the clade has no sequences."""
    return sum(
        max((len(sequence.bases) for sequence in sequences.values()), default=0)
        for sequences in clade.sequences.values()
    )


def _fit_subtree(rebuilt: Tree, original: Tree, is_ultrametric: bool, site_count: int) -> Tree:
    """Return `rebuilt` with every tip of `original`, and with branch lengths in the units of `original`."""
    scale = _estimate_scale(rebuilt, original)
    scaled_lengths = np.append(0, rebuilt.branch_lengths[1:] * scale)
    subtree = _restore_missing_tips(replace(rebuilt, branch_lengths=scaled_lengths), original)
    stem_length = original.branch_lengths[0]
    if np.isnan(original.branch_lengths[1:]).all():
        branch_lengths = np.full(len(subtree), np.nan)
    elif is_ultrametric:
        age = float(compute_mean_heights(original)[0])
        # With a uniform prior, a branch's posterior mean length is one substitution more than its estimate.
        substitution_length = scale / site_count if site_count else 0.0
        offset = max(substitution_length, _BRANCH_LENGTH_OFFSET * age)
        positive_lengths = np.append(0, subtree.branch_lengths[1:] + offset)
        branch_lengths = compute_ultrametric_lengths(replace(subtree, branch_lengths=positive_lengths), age)
    else:
        branch_lengths = np.array([float(f"{length:.{_SIGNIFICANT_DIGITS}g}") for length in subtree.branch_lengths])
        # A new tip that is sister to all the original tips branches off the original stem, which shortens it.
        original_root = _find_ancestor_of_tips(subtree, original.tip_names)
        stem_length = stem_length - min(subtree.depths[original_root], max(stem_length, 0))
    branch_lengths[0] = stem_length
    return replace(subtree, branch_lengths=branch_lengths)


def _estimate_scale(rebuilt: Tree, original: Tree) -> float:
    """Return the ratio of the length of `original` to that of `rebuilt`, over the tips that both have."""
    shared_tip_names = [name for name in original.tip_names if name in rebuilt.node_of_tip]
    original_length = retain_tips(original, shared_tip_names).branch_lengths[1:].sum()
    rebuilt_length = retain_tips(rebuilt, shared_tip_names).branch_lengths[1:].sum()
    if not np.isnan(original_length) and rebuilt_length > _MIN_SCALABLE_TREE_LENGTH:
        return float(original_length / rebuilt_length)
    return 1.0


def _restore_missing_tips(rebuilt: Tree, original: Tree) -> Tree:
    """Attach the tips that had no sequence to rebuild from beside their original sister groups."""
    is_rebuilt_tip = np.array([label in rebuilt.node_of_tip for label in original.labels]) & original.is_tip
    contains_rebuilt_tip = original.sum_over_clades(is_rebuilt_tip) > 0
    # Under an extra root, the clade's stem is an edge that can take a graft too.
    extended = Tree(
        parents=np.append(-1, rebuilt.parents + 1),
        branch_lengths=np.append(0, rebuilt.branch_lengths),
        labels=["", *rebuilt.labels],
    )
    missing_nodes = np.flatnonzero(~contains_rebuilt_tip & contains_rebuilt_tip[original.parents]).tolist()
    grafts = []
    # On a shared edge, a subtree that was nested more deeply is attached first.
    for node in sorted(missing_nodes, key=lambda node: -original.parents[node]):
        parent = original.parents[node]
        sister_tips = parent + np.flatnonzero(is_rebuilt_tip[parent : original.clade_ends[parent]])
        edge = _find_ancestor_of_tips(extended, [original.labels[tip] for tip in sister_tips])
        subtree = extract_clade(original, node)
        subtree = replace(subtree, branch_lengths=np.nan_to_num(subtree.branch_lengths))
        grafts.append(Graft(edge, _EDGE_MIDPOINT, subtree))
    return extract_clade(graft_subtrees(extended, grafts), 1)


def _find_moved_splits(clade_name: str, original: Tree, rebuilt: Tree) -> list[MovedSplit]:
    rebuilt_groups = _index_inner_nodes(rebuilt)
    return [
        MovedSplit(
            clade=clade_name,
            label=original.labels[node],
            tip_count=len(tip_names),
            tip_names=";".join(sorted(tip_names)),
        )
        for tip_names, node in _index_inner_nodes(original).items()
        if tip_names not in rebuilt_groups and 1 < len(tip_names) < len(original.tip_nodes)
    ]


def _index_inner_nodes(tree: Tree) -> dict[frozenset[str], int]:
    """Return each inner node other than the root, by the names of its tips."""
    inner_nodes = np.flatnonzero(~tree.is_tip)[1:].tolist()
    return {frozenset(extract_clade(tree, node).tip_names): node for node in inner_nodes}

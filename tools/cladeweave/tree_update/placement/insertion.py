"""Inserts placed samples into the reference's tree as new tips."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cladeweave.core.placement import Placement
from cladeweave.core.tree import Tree, traverse_preorder
from cladeweave.core.tree_edits import Graft, graft_subtrees
from cladeweave.errors import InputError
from cladeweave.runtime.threads import map_in_threads
from cladeweave.tree_update.placement.branch_lengths import convert_to_tree_units
from cladeweave.tree_update.placement.engine import LikelihoodEngine
from cladeweave.tree_update.placement.joint_placement import resolve_group
from cladeweave.tree_update.placement.sample_groups import find_sample_groups

MAX_SAMPLE_COUNT = 20_000


def check_sample_count(sample_count: int) -> None:
    """Raise `InputError` if `sample_count` exceeds `MAX_SAMPLE_COUNT`, the limit for one tree update."""
    if sample_count > MAX_SAMPLE_COUNT:
        raise InputError(
            f"{sample_count:,} samples are over the limit of {MAX_SAMPLE_COUNT:,} for one tree update; "
            "use `classify` or `place`, which have no limit"
        )


def insert_samples(engine: LikelihoodEngine, placements: Sequence[Placement], threads: int) -> Tree:
    """Return the reference's tree with a new tip for each placement.

    Samples whose candidate edges overlap are resolved jointly, so they can form new clades.

    Args:
        engine: The engine of the reference on which the samples were placed.
        placements: The samples' individual placements. The result does not depend on their order.
        threads: The number of threads. The result does not depend on it.

    Returns:
        A tree in the reference tree's own units. Pruning the new tips restores the reference's tree exactly.

    Raises:
        InputError: There are more than `MAX_SAMPLE_COUNT` placements.
    """
    check_sample_count(len(placements))
    # Identical samples are inserted as one tip, which also keeps them at distance zero in an undated tree.
    representatives, duplicate_ids = _deduplicate_samples(placements)

    grafts = []
    novel_placements = []
    for placement in representatives:
        if placement.is_identical_to_tip:
            # It adds no information for the other samples, and none may attach between it and the identical tip.
            grafts.append(Graft(placement.edge, 0.0, _create_single_tip_tree(placement.id)))
        else:
            novel_placements.append(placement)

    groups = find_sample_groups(engine.backbone.nodes, novel_placements)
    groups.sort(key=lambda group: -len(group.placements))
    for group_grafts in map_in_threads(partial(resolve_group, engine), groups, threads, "Inserting"):
        grafts += group_grafts
    grafts = [replace(graft, subtree=_expand_duplicates(graft.subtree, duplicate_ids)) for graft in grafts]
    site_counts = {placement.id: _count_sites(placement) for placement in placements}
    converted_grafts = convert_to_tree_units(engine.tree, engine.backbone.branch_lengths, grafts, site_counts)
    return graft_subtrees(engine.tree, converted_grafts)


def _count_sites(placement: Placement) -> int:
    return sum(len(sequence.bases) for sequence in placement.sequences.values())


def _deduplicate_samples(placements: Sequence[Placement]) -> tuple[list[Placement], dict[str, list[str]]]:
    """Return one representative per set of identical samples, and the IDs of its duplicates by its own ID.

    The most certain placements come first, because later samples are placed relative to earlier ones.
    """
    representatives: dict[tuple[tuple[str, bytes], ...], Placement] = {}
    duplicate_ids: dict[str, list[str]] = {}
    for placement in sorted(placements, key=lambda placement: (placement.expected_error, placement.id)):
        key = tuple((marker_name, sequence.bases.tobytes()) for marker_name, sequence in placement.sequences.items())
        if key in representatives:
            duplicate_ids[representatives[key].id].append(placement.id)
        else:
            representatives[key] = placement
            duplicate_ids[placement.id] = []
    return list(representatives.values()), duplicate_ids


def _create_single_tip_tree(tip_name: str) -> Tree:
    return Tree(parents=np.array([-1]), branch_lengths=np.zeros(1), labels=[tip_name])


def _expand_duplicates(subtree: Tree, duplicate_ids: Mapping[str, list[str]]) -> Tree:
    """Replace each tip that has duplicates by a zero-length polytomy of that tip and its duplicates."""
    if not any(duplicate_ids[tip_name] for tip_name in subtree.tip_names):
        return subtree
    children = [list(siblings) for siblings in subtree.children]
    labels = list(subtree.labels)
    for tip_name, node in subtree.node_of_tip.items():
        if duplicate_ids[tip_name]:
            labels[node] = ""
            for sample_id in (tip_name, *duplicate_ids[tip_name]):
                children[node].append(len(labels))
                children.append([])
                labels.append(sample_id)
    preorder, parents = traverse_preorder(children, 0)
    branch_lengths = np.pad(subtree.branch_lengths, (0, len(labels) - len(subtree)))
    return Tree(parents=parents, branch_lengths=branch_lengths[preorder], labels=[labels[node] for node in preorder])

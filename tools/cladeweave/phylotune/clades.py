"""Merges the samples' assigned taxa into the disjoint clades to rebuild, and selects an outgroup for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cladeweave.core.call import Call
from cladeweave.core.clade import Clade
from cladeweave.core.reference import Reference
from cladeweave.core.sequences import AlignedSequence

# With a sample and the outgroup, this gives the smallest tree that has more than one topology.
MIN_REFERENCE_TIP_COUNT = 2
# An outgroup has at least this fraction of the bases of the most complete candidate.
_MIN_OUTGROUP_COMPLETENESS = 0.8
_ROOT = 0


@dataclass(frozen=True)
class CladePlan:
    """Which samples are rebuilt, and in which clades.

    Attributes:
        clades: The disjoint clades to rebuild, in the order of the reference tree.
        fallback_reasons: The reason why each other sample is in no clade, by sample id.
    """

    clades: list[Clade]
    fallback_reasons: dict[str, str]


def plan_clades(
    reference: Reference,
    calls: Sequence[Call],
    sample_sequences: Mapping[str, Mapping[str, AlignedSequence]],
    max_tip_count: int,
) -> CladePlan:
    """Return the clades to rebuild, each with its sequences and its outgroup.

    Args:
        reference: A reference with a tree.
        calls: The samples' calls.
        sample_sequences: The sequences of each accepted sample, by sample id and then by marker.
        max_tip_count: The maximum number of reference tips in a clade.
    """
    tree = reference.require_tree()
    tip_sequences = _TipSequences(reference)
    accepted_calls = sorted((call for call in calls if call.id in sample_sequences), key=lambda call: call.id)
    calls_by_node, fallback_reasons = _group_calls_by_node(reference, accepted_calls, max_tip_count)

    clades: list[Clade] = []
    # Oversized clades are already excluded, so that none of them absorbs the clades within it.
    for node, clade_calls in _merge_nested_clades(reference, calls_by_node).items():
        sequences = {}
        marker_indices = []
        for marker_index, marker in enumerate(reference.markers):
            marker_sequences = tip_sequences.get_clade_sequences(node, marker_index)
            if len(marker_sequences) < MIN_REFERENCE_TIP_COUNT:
                continue
            for call in clade_calls:
                if marker.name in sample_sequences[call.id]:
                    marker_sequences[call.id] = sample_sequences[call.id][marker.name]
            sequences[marker.name] = marker_sequences
            marker_indices.append(marker_index)

        sample_ids = sorted(call.id for call in clade_calls if sequences.keys() & sample_sequences[call.id].keys())
        outgroup = tip_sequences.select_outgroup(node, marker_indices)
        for call in clade_calls:
            if call.id not in sample_ids:
                fallback_reasons[call.id] = (
                    f"the clade of {call.taxon} is too small: "
                    f"under {MIN_REFERENCE_TIP_COUNT} tips share a marker with it"
                )
            elif outgroup is None:
                fallback_reasons[call.id] = (
                    f"no tip outside {call.taxon} shares a marker with it, so it has no outgroup"
                )
        if not sample_ids or outgroup is None:
            continue

        for marker_index in marker_indices:
            sequences[reference.markers[marker_index].name] |= tip_sequences.get_clade_sequences(outgroup, marker_index)
        clade = Clade(
            name=f"clade{len(clades) + 1:04}",
            reference_fingerprint=reference.fingerprint,
            node=node,
            taxon_names=sorted({call.taxon for call in clade_calls}),
            sample_ids=sample_ids,
            outgroup=tree.labels[outgroup],
            sequences=sequences,
        )
        clades.append(clade)
    return CladePlan(clades, fallback_reasons)


def _group_calls_by_node(
    reference: Reference, calls: Sequence[Call], max_tip_count: int
) -> tuple[dict[int, list[Call]], dict[str, str]]:
    """Return the calls by the node of their taxon, and the fallback reasons of those whose clade is unusable."""
    tree = reference.require_tree()
    tip_counts = tree.sum_over_clades(tree.is_tip)
    called_taxa = {(call.rank, call.lineage) for call in calls}
    node_of_taxon = {(rank, lineage): _find_taxon_node(reference, rank, lineage) for rank, lineage in called_taxa}
    calls_by_node: dict[int, list[Call]] = {}
    fallback_reasons = {}
    for call in calls:
        node = node_of_taxon[call.rank, call.lineage]
        if node is None:
            fallback_reasons[call.id] = "it has no known taxon"
        elif tip_counts[node] > max_tip_count:
            fallback_reasons[call.id] = (
                f"the clade of {call.taxon} has {tip_counts[node]:,} tips, over the limit of {max_tip_count:,}"
            )
        elif node == _ROOT:
            fallback_reasons[call.id] = f"the clade of {call.taxon} is the whole tree, and so has no outgroup"
        else:
            calls_by_node.setdefault(node, []).append(call)
    return calls_by_node, fallback_reasons


def _merge_nested_clades(reference: Reference, calls_by_node: Mapping[int, list[Call]]) -> dict[int, list[Call]]:
    """Return the calls by outermost clade. Nodes are in preorder, so a clade precedes those within it."""
    clade_ends = reference.require_tree().clade_ends
    merged_calls: dict[int, list[Call]] = {}
    outer_node = None
    for node in sorted(calls_by_node):
        if outer_node is None or node >= clade_ends[outer_node]:
            outer_node = node
        merged_calls.setdefault(outer_node, []).extend(calls_by_node[node])
    return merged_calls


def _find_taxon_node(reference: Reference, rank: str, lineage: str) -> int | None:
    """Return the common ancestor of all of a taxon's tips, so that a non-monophyletic taxon loses none of them."""
    taxa = reference.taxa
    if not taxa or rank not in taxa.ranks:
        return None
    taxon_names = np.array([*taxa.names, ""], object)  # the taxon id -1 selects the empty name
    is_in_taxon = np.ones(len(taxa.taxon_ids), bool)
    for rank_index, name in enumerate(lineage.split(";")[: taxa.ranks.index(rank) + 1]):
        tip_taxon_names = taxon_names[taxa.taxon_ids[:, rank_index]]
        if taxa.ranks[rank_index] == rank:
            is_in_taxon &= tip_taxon_names == name
        elif name:  # at a higher rank, a missing name matches any other
            is_in_taxon &= (tip_taxon_names == name) | (tip_taxon_names == "")
    if not is_in_taxon.any():
        return None
    tree = reference.require_tree()
    return tree.find_common_ancestor(tree.tip_nodes[is_in_taxon])


class _TipSequences:
    """The reference's sequences, indexed by tree node."""

    def __init__(self, reference: Reference) -> None:
        self._markers = reference.markers
        self._tree = reference.require_tree()
        shape = (len(self._tree), len(self._markers))
        self._sequence_indices = np.full(shape, -1)
        self._base_counts = np.zeros(shape, int)
        for marker_index, marker in enumerate(self._markers):
            nodes = self._tree.tip_nodes[marker.tip_indices]
            self._sequence_indices[nodes, marker_index] = np.arange(len(nodes))
            self._base_counts[nodes, marker_index] = np.diff(marker.sequences.offsets)

    def get_clade_sequences(self, node: int, marker_index: int) -> dict[str, AlignedSequence]:
        """Return one marker's sequences in the clade of `node`, by tip name."""
        marker = self._markers[marker_index]
        assert marker.alignment  # every marker of a reference with a tree has one
        has_sequence = self._sequence_indices[node : self._tree.clade_ends[node], marker_index] >= 0
        sequences = {}
        for tip in node + np.flatnonzero(has_sequence):
            span = marker.sequences.get_slice(self._sequence_indices[tip, marker_index])
            name = self._tree.labels[tip]
            sequences[name] = AlignedSequence(marker.sequences.bases[span], marker.alignment.columns[span])
        return sequences

    def select_outgroup(self, node: int, marker_indices: list[int]) -> int | None:
        """Return the least diverged, nearly complete tip of the nearest sister group that has any of the markers."""
        tree = self._tree
        base_counts = self._base_counts[:, marker_indices].sum(1)
        base_counts[node : tree.clade_ends[node]] = 0
        ancestor = node
        while ancestor != _ROOT:
            ancestor = int(tree.parents[ancestor])
            candidate_counts = base_counts[ancestor : tree.clade_ends[ancestor]]
            if candidate_counts.any():
                is_complete = candidate_counts >= _MIN_OUTGROUP_COMPLETENESS * candidate_counts.max()
                tips = ancestor + np.flatnonzero(is_complete)
                return int(tips[np.argmin(tree.depths[tips])])
        return None

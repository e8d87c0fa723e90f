"""Groups closely related novel samples into candidate taxa."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cladeweave.arrays import FloatArray, NodeIndices, TaxonIds
from cladeweave.core.call import Call
from cladeweave.core.reference import Reference
from cladeweave.core.screening import Flag
from cladeweave.core.subtrees import HEIGHT_TOLERANCE, compute_mean_heights
from cladeweave.core.tree import Tree
from cladeweave.tree_update.classification.calibration import find_genus_rank

_MAX_HEIGHT_QUANTILE = 0.9


@dataclass(frozen=True)
class CandidateTaxon:
    """A group of novel samples that could be one new taxon.

    The samples lie in a clade that has no reference tip, and whose mean height is at most the 90th percentile of the
    heights of the reference's taxa of that rank. A single sample can be a candidate.

    Attributes:
        name: A generated name: "candidate1", "candidate2" and so on, in the tree's preorder.
        rank: The highest rank at which any of the samples is novel.
        parent_lineage: The taxa that all the samples were assigned to, from the highest rank down, joined by ";".
        sample_ids: The names of the samples, sorted.
    """

    name: str
    rank: str
    parent_lineage: str
    sample_ids: list[str]


def get_novelty_ranks(reference: Reference) -> list[str]:
    """Return genus and the ranks above it. In a tree of species, every new tip is a novel species."""
    return reference.ranks[: find_genus_rank(reference.ranks) + 1]


def find_candidate_taxa(reference: Reference, tree: Tree, calls: Sequence[Call]) -> list[CandidateTaxon]:
    """Group the samples that are novel at genus or a higher rank into candidate taxa.

    Args:
        reference: The reference before the update.
        tree: The updated tree, which has the reference's tips and all accepted samples.
        calls: The samples' calls.

    Returns:
        The candidates, in the tree's preorder. There are none if the reference has no taxonomy.
    """
    novelty_ranks = get_novelty_ranks(reference)
    reference_tip_names = set(reference.tip_names)
    novel_calls = [call for call in calls if call.novel_rank in novelty_ranks and call.id not in reference_tip_names]
    # A sample from outside the group that the reference covers may well belong to a described taxon.
    novel_calls = [call for call in novel_calls if Flag.OUTSIDE_REFERENCE not in call.flags.split(";")]
    if not novel_calls:
        return []

    taxa = reference.require_taxa()
    reference_nodes = np.array([tree.node_of_tip[name] for name in reference.tip_names])
    is_reference_tip = np.zeros(len(tree), bool)
    is_reference_tip[reference_nodes] = True
    is_new_clade = tree.sum_over_clades(is_reference_tip) == 0
    heights = compute_mean_heights(tree)
    max_height_by_rank = {}
    for rank in {call.novel_rank for call in novel_calls}:
        taxon_ids = taxa.taxon_ids[:, taxa.ranks.index(rank)]
        max_height_by_rank[rank] = _compute_max_taxon_height(tree, heights, reference_nodes, taxon_ids)

    calls_by_clade: dict[int, list[Call]] = {}
    for call in novel_calls:
        max_height = max_height_by_rank[call.novel_rank] + HEIGHT_TOLERANCE
        clade = tree.node_of_tip[call.id]
        parent = int(tree.parents[clade])
        while is_new_clade[parent] and heights[parent] <= max_height:
            clade = parent
            parent = int(tree.parents[clade])
        calls_by_clade.setdefault(clade, []).append(call)

    return [
        CandidateTaxon(
            name=f"candidate{number}",
            rank=min((call.novel_rank for call in group), key=taxa.ranks.index),
            parent_lineage=_find_common_lineage(group),
            sample_ids=sorted(call.id for call in group),
        )
        for number, group in enumerate(_merge_nested_clades(tree, calls_by_clade), 1)
    ]


def _compute_max_taxon_height(tree: Tree, heights: FloatArray, tip_nodes: NodeIndices, taxon_ids: TaxonIds) -> float:
    """Return the height limit for candidates of one rank, or infinity if no taxon of that rank has two tips.

    `heights` has shape `[node]`. `tip_nodes` and `taxon_ids` have shape `[reference tip]`.
    """
    has_taxon = taxon_ids >= 0
    order = np.argsort(taxon_ids[has_taxon], kind="stable")
    taxon_starts = np.flatnonzero(np.diff(taxon_ids[has_taxon][order])) + 1
    nodes_by_taxon = np.split(tip_nodes[has_taxon][order], taxon_starts)
    taxon_heights = [heights[tree.find_common_ancestor(nodes)] for nodes in nodes_by_taxon if len(nodes) > 1]
    return float(np.quantile(taxon_heights, _MAX_HEIGHT_QUANTILE)) if taxon_heights else np.inf


def _merge_nested_clades(tree: Tree, calls_by_clade: Mapping[int, list[Call]]) -> list[list[Call]]:
    """Return one group of calls per outermost clade, in preorder."""
    groups: list[list[Call]] = []
    outer_clade_end = 0
    for clade in sorted(calls_by_clade):
        if clade >= outer_clade_end:
            groups.append([])
            outer_clade_end = tree.clade_ends[clade]
        groups[-1].extend(calls_by_clade[clade])
    return groups


def _find_common_lineage(calls: Sequence[Call]) -> str:
    """Return the longest common prefix of the calls' lineages."""
    lineages = [call.lineage.split(";") for call in calls]
    common_names = []
    for names in zip(*lineages, strict=False):
        if len(set(names)) > 1:
            break
        common_names.append(names[0])
    return ";".join(common_names)

"""Derives a taxonomy from a dated tree."""

from dataclasses import replace

import numpy as np

from cladeweave.core.taxonomy import Taxonomy
from cladeweave.core.tree import Tree

# A rank has about `species_count ** exponent` taxa.
_RICHNESS_EXPONENTS = {"order": 0.25, "family": 0.48, "genus": 0.72}


def name_clades(tree: Tree) -> tuple[Tree, Taxonomy]:
    """Assign an order, a family, a genus and a species to each tip.

    Each rank above species cuts the tree at one depth, so every taxon is monophyletic.

    Args:
        tree: A binary ultrametric tree.

    Returns:
        The tree with each tip named after its species, as in "Genus3_species17", and the tips' taxonomy.
    """
    names_by_rank = {}
    for rank, exponent in _RICHNESS_EXPONENTS.items():
        taxon_count = round(len(tree.tip_nodes) ** exponent)
        names_by_rank[rank] = [f"{rank.title()}{number}" for number in _cut_tree(tree, taxon_count)]
    names_by_rank["species"] = [f"{genus} species{number}" for number, genus in enumerate(names_by_rank["genus"], 1)]

    labels = [""] * len(tree)
    lineages = {}
    for node, lineage in zip(tree.tip_nodes.tolist(), zip(*names_by_rank.values(), strict=True), strict=True):
        tip_name = lineage[-1].replace(" ", "_")
        labels[node] = tip_name
        lineages[tip_name] = lineage
    return replace(tree, labels=labels), Taxonomy(tuple(names_by_rank), lineages)


def _cut_tree(tree: Tree, clade_count: int) -> list[int]:
    """Cut the tree into `clade_count` clades, or 2 if that is more, and return each tip's clade, counted from 1."""
    # The root yields two lineages, and each later internal node one more.
    internal_depths = np.sort(tree.depths[~tree.is_tip])
    cut_depth = internal_depths[max(0, clade_count - 2)]
    clade_roots = np.flatnonzero((tree.depths > cut_depth) & (tree.depths[tree.parents] <= cut_depth))
    return np.searchsorted(clade_roots, tree.tip_nodes, side="right").tolist()

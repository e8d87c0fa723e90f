"""Rebuilds each family from a third of a gene, and compares the tree with the one from the full gene."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

import cladeweave as cw
from cladeweave.core.clade import Clade
from cladeweave.core.sequences import AlignedSequence
from cladeweave.core.subtrees import extract_clade
from cladeweave.core.tree_edits import prune_tips
from cladeweave.phylotune.attention_model import AttentionModel
from cladeweave.phylotune.clades import plan_clades
from cladeweave.phylotune.classifier.selection import load_neural_classifier
from cladeweave.phylotune.regions import select_regions
from cladeweave.phylotune.settings import RegionCriterion
from cladeweave.phylotune.subtrees import SubtreeBuilder, build_subtrees
from measure import THREADS, print_table

CRITERIA: tuple[RegionCriterion, ...] = ("high", "low", "random", "variable")
FAMILY_SIZES = range(15, 121)
_MAX_CLADE_TIP_COUNT = 400
_PLACEHOLDER_ID = "stand-in"


@dataclass(frozen=True)
class Family:
    """A family's name, its number of sequences, and the clade that PhyloTune would rebuild for it."""

    name: str
    sequence_count: int
    clade: Clade


def compare_region_criteria(reference: cw.Reference, seed: int) -> None:
    """Print the normalised RF distance to the full gene's tree, and the selected part, by family and criterion.

    Args:
        reference: A reference with one marker, a tree, a taxonomy and a trained model.
        seed: The seed for the random regions and for FastTree.
    """
    model = load_neural_classifier(reference, "the comparison of region criteria", "auto", THREADS)
    builder = SubtreeBuilder("fasttree", seed)
    marker_name = reference.markers[0].name
    distances: dict[str, list[float]] = {criterion: [] for criterion in CRITERIA}
    rows = []
    for family in _plan_families(reference):
        clades = _build_variants(family.clade, model, builder, seed)
        trees = {
            criterion: prune_tips(clade.tree, [_PLACEHOLDER_ID]) for criterion, clade in clades.items() if clade.tree
        }
        if len(trees) < len(clades):
            continue
        row = [family.name, family.sequence_count]
        for criterion in CRITERIA:
            distance = cw.compare_trees(trees["full"], trees[criterion]).normalised_rf
            distances[criterion].append(distance)
            part_number = clades[criterion].regions[marker_name][0]
            row.append(f"{distance:.2f} ({part_number})")
        published_tree = extract_clade(reference.require_tree(), family.clade.node)
        row.append(f"{cw.compare_trees(published_tree, trees['full']).normalised_rf:.2f}")
        rows.append(row)
    rows.append(["Mean", "", *(f"{np.mean(distances[criterion]):.3f}" for criterion in CRITERIA), ""])
    win_fractions = [np.mean(np.array(distances["high"]) <= distances[criterion]) for criterion in CRITERIA[1:]]
    rows.append(["High is as good or better", "", "", *(f"{fraction:.0%}" for fraction in win_fractions), ""])
    print_table(["Family", "Tips", *map(str.capitalize, CRITERIA), "Full gene to the published tree"], rows)


def _plan_families(reference: cw.Reference) -> Iterator[Family]:
    """Yield the families whose number of sequences is in `FAMILY_SIZES`."""
    taxa = reference.require_taxa()
    rank_index = taxa.ranks.index("family")
    marker = reference.markers[0]
    assert marker.alignment is not None
    family_ids = taxa.taxon_ids[marker.tip_indices, rank_index]
    for family_id, first_row, sequence_count in zip(
        *np.unique(family_ids, return_index=True, return_counts=True), strict=True
    ):
        if family_id < 0 or sequence_count not in FAMILY_SIZES:
            continue
        # A clade is planned only for a sample, so the family's first sequence is copied as a placeholder sample.
        lineage = taxa.get_lineage(marker.tip_indices[first_row])[: rank_index + 1]
        call = cw.Call(id=_PLACEHOLDER_ID, status="ok", rank="family", taxon=lineage[-1], lineage=";".join(lineage))
        columns = marker.alignment.columns[marker.sequences.get_slice(first_row)]
        sequences = {marker.name: AlignedSequence(marker.sequences[first_row], columns)}
        for clade in plan_clades(reference, [call], {call.id: sequences}, _MAX_CLADE_TIP_COUNT).clades:
            yield Family(lineage[-1], sequence_count, clade)


def _build_variants(clade: Clade, model: AttentionModel, builder: SubtreeBuilder, seed: int) -> dict[str, Clade]:
    """Return `clade` as rebuilt from the "full" gene and from the region that each of `CRITERIA` selects."""
    criteria: list[RegionCriterion] = ["full", *CRITERIA]
    variants = []
    for index, criterion in enumerate(criteria):
        trimmed_clade, _ = select_regions(clade, cw.RebuildSettings(regions=criterion, seed=seed), model)
        variants.append(replace(trimmed_clade, node=index))  # `build_subtrees` sorts its results by node
    return dict(zip(criteria, build_subtrees(variants, builder, THREADS), strict=True))

"""Matches genomes to the tips of a tree and to the rows of a taxonomy."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cladeweave.arrays import select_pairwise_dtype
from cladeweave.core.matrix import LabelledMatrix
from cladeweave.core.names import NameMatcher, normalise_name
from cladeweave.core.patristic import compute_patristic_distances
from cladeweave.core.taxonomy import Taxonomy
from cladeweave.core.tree import Tree
from cladeweave.errors import InputError, format_names, format_parameter

_MAX_SPECIES = 30_000  # every pair is held in memory
_MAX_LISTED_IDS = 20


@dataclass(frozen=True, kw_only=True)
class TipMatches:
    """Which genome is which tip.

    Attributes:
        tip_by_genome: The tip name of each genome that has one.
        unmatched_ids: The genomes that match no tip.
        unused_tips: The tips that match no genome.
        source: The tree's file or parameter, which error messages name.
    """

    tip_by_genome: dict[str, str]
    unmatched_ids: list[str]
    unused_tips: list[str]
    source: str

    def format_error(self) -> str:
        """Return the error message about the unmatched genomes."""
        message = f"{self.source}: no tip is named like the genomes {format_names(self.unmatched_ids, _MAX_LISTED_IDS)}"
        if self.unused_tips:
            message += f", and no genome like the tips {format_names(self.unused_tips)}"
        message += "; make the names agree"
        if self.tip_by_genome:
            message += f", or use {format_parameter('allow_unmatched', True)} to leave these genomes out"
        return message

    def check_all_matched(self) -> None:
        """Raise `InputError` if a genome matches no tip."""
        if self.unmatched_ids:
            raise InputError(self.format_error())


def match_tips(genome_ids: Iterable[str], tree: Tree, taxonomy: Taxonomy | None, source: str) -> TipMatches:
    """Match each genome to a tip by its name, or else by its species.

    GTDB's tree has one tip per species, while its taxonomy lists every genome.

    Args:
        genome_ids: The genomes.
        tree: A tree with branch lengths.
        taxonomy: The lineages of the genomes and tips, or None to match only by name.
        source: The tree's file or parameter, which error messages name.

    Raises:
        InputError: A branch has no length, two genomes match one tip, or none or too many match.
    """
    if not tree.has_branch_lengths or np.isnan(tree.branch_lengths[1:]).any():
        raise InputError(f"{source}: some branches have no length; give a tree with branch lengths")
    matcher = NameMatcher(tree.tip_names)
    candidate_tips = {genome_id: matcher.find_genome(genome_id) for genome_id in genome_ids}
    remaining_ids = [genome_id for genome_id, tip in candidate_tips.items() if not tip]
    if remaining_ids and taxonomy and "species" in taxonomy.ranks:
        candidate_tips |= _match_by_species(remaining_ids, tree, taxonomy)

    genome_by_tip: dict[str, str] = {}
    unmatched_ids = []
    for genome_id, tip in candidate_tips.items():
        if not tip:
            unmatched_ids.append(genome_id)
        elif tip in genome_by_tip:
            raise InputError(
                f"{source}: {genome_by_tip[tip]!r} and {genome_id!r} are both the tip {tip!r}; keep one of them"
            )
        else:
            genome_by_tip[tip] = genome_id
    matches = TipMatches(
        tip_by_genome={genome_id: tip for tip, genome_id in genome_by_tip.items()},
        unmatched_ids=unmatched_ids,
        unused_tips=[tip for tip in tree.tip_names if tip not in genome_by_tip],
        source=source,
    )
    if not genome_by_tip:
        raise InputError(matches.format_error())
    check_max_species(len(genome_by_tip), source)
    return matches


def check_max_species(species_count: int, source: str) -> None:
    """Raise `InputError` if a matrix of all pairs would be too large. `source` is named in the message."""
    if species_count > _MAX_SPECIES:
        raise InputError(
            f"{source}: {species_count:,} species are over the limit of {_MAX_SPECIES:,}; give a subset of genomes"
        )


def _match_by_species(genome_ids: Sequence[str], tree: Tree, taxonomy: Taxonomy) -> dict[str, str | None]:
    matcher = NameMatcher(taxonomy.lineages)
    species_rank = taxonomy.ranks.index("species")

    def find_species(name: str) -> str:
        row_id = matcher.find_genome(name)
        return normalise_name(taxonomy.lineages[row_id][species_rank] if row_id else name)

    # An unnamed species matches nothing, and neither does one with several tips.
    tip_by_species: dict[str, str | None] = {"": None}
    for tip in tree.tip_names:
        species = find_species(tip)
        tip_by_species[species] = None if species in tip_by_species else tip
    return {genome_id: tip_by_species.get(find_species(genome_id)) for genome_id in genome_ids}


def find_taxa(taxonomy: Taxonomy, tip_by_genome: Mapping[str, str], source: str) -> dict[str, list[str]]:
    """Return each genome's taxon by rank, or "" where it has none. The tip's row takes precedence over the genome's.

    Raises:
        InputError: No genome has a row. The message names `source`.
    """
    matcher = NameMatcher(taxonomy.lineages)
    row_ids = [matcher.find_genome(tip) or matcher.find_genome(genome_id) for genome_id, tip in tip_by_genome.items()]
    if not any(row_ids):
        raise InputError(
            f"{source}: its rows ({format_names(taxonomy.lineages)}) are named like no genome "
            f"({format_names(tip_by_genome)}); make the names agree"
        )
    taxa = {}
    for rank_index, rank in enumerate(taxonomy.ranks):
        taxa[rank] = [taxonomy.lineages[row_id][rank_index] if row_id else "" for row_id in row_ids]
    return taxa


def compute_tree_distances(tree: Tree, tip_by_genome: Mapping[str, str]) -> LabelledMatrix:
    """Return the path length between the tips of every two genomes."""
    dtype = select_pairwise_dtype(len(tip_by_genome))
    distances = compute_patristic_distances(tree, list(tip_by_genome.values()), dtype)
    return LabelledMatrix(list(tip_by_genome), distances)

"""Simulates a complete dataset: the inputs of an update and of a study, and their correct results."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cladeweave.core.taxonomy import Taxonomy
from cladeweave.core.tree import Tree
from cladeweave.core.tree_edits import prune_tips, retain_tips
from cladeweave.errors import InputError, format_parameter
from cladeweave.runtime.progress import track_progress
from cladeweave.simulation.genomes import SimulatedGenome, simulate_genomes
from cladeweave.simulation.markers import SimulatedMarker, simulate_marker
from cladeweave.simulation.taxonomy import name_clades
from cladeweave.simulation.trees import relax_clock, simulate_yule_tree

_MIN_REFERENCE_TIP_COUNT = 4
_MAX_BASE_COUNT = 1_000_000_000
_MAX_ALIGNMENT_CELL_COUNT = 4 * _MAX_BASE_COUNT
_MAX_HELD_OUT_GENUS_SIZE = 5
_MAX_HELD_OUT_GENUS_FRACTION = 0.25  # of the queries


@dataclass(frozen=True)
class SimulationSettings:
    """The size of a simulated dataset. The attributes are the options of `cladeweave simulate`.

    Attributes:
        tips: The number of species, including the queries.
        queries: The number of species that are held out of the reference.
        markers: The number of markers per species.
        sites: The length of each marker at the root, in bases.
        height: The expected number of substitutions per site from the root to a tip.
        indel_rate: The expected number of insertions and deletions per substitution.
        genomes: The number of reference species that also have a genome.
        genome_size: The length of each genome, in bases.
    """

    tips: int = 200
    queries: int = 20
    markers: int = 1
    sites: int = 1000
    height: float = 0.2
    indel_rate: float = 0.02
    genomes: int = 0
    genome_size: int = 200_000


@dataclass(frozen=True, eq=False)
class NamedMarker:
    """One marker of a simulated dataset.

    Attributes:
        name: "marker1", "marker2" and so on.
        sequences: The sequences of all species, in the order of `SimulatedDataset.true_tree.tip_names`.
    """

    name: str
    sequences: SimulatedMarker


@dataclass(frozen=True, eq=False)
class SimulatedDataset:
    """The result of `simulate_dataset`.

    Attributes:
        true_tree: The tree of all species, with branch lengths in substitutions per site.
        true_taxonomy: The lineages of all species.
        reference_tree: `true_tree` without the queries.
        reference_taxonomy: `true_taxonomy` without the queries.
        query_names: The species that are held out of the reference.
        sequence_stream: Each marker, and then each genome. They are simulated as they are consumed, to limit memory,
            so the stream can be read only once. They are one stream because they use one random number generator.
    """

    true_tree: Tree
    true_taxonomy: Taxonomy
    reference_tree: Tree
    reference_taxonomy: Taxonomy
    query_names: list[str]
    sequence_stream: Iterator[NamedMarker | SimulatedGenome]


def simulate_dataset(settings: SimulationSettings, seed: int = 0) -> SimulatedDataset:
    """Simulate a tree, a taxonomy, markers and genomes, and hold some species out as queries.

    Args:
        settings: The size of the dataset.
        seed: The seed of the random number generator, which determines the result.

    Raises:
        InputError: The reference would have too few tips, or the dataset too many bases. Reading `sequence_stream`
            also raises it if insertions make an alignment too large.
    """
    _validate_settings(settings)
    rng = np.random.default_rng(seed)
    dated_tree, true_taxonomy = name_clades(simulate_yule_tree(settings.tips, rng))
    true_tree = relax_clock(dated_tree, settings.height, rng)
    query_names = _select_queries(true_taxonomy, settings.queries, rng)
    reference_tree = prune_tips(true_tree, query_names)
    reference_lineages = {name: true_taxonomy.lineages[name] for name in reference_tree.tip_names}
    return SimulatedDataset(
        true_tree=true_tree,
        true_taxonomy=true_taxonomy,
        reference_tree=reference_tree,
        reference_taxonomy=Taxonomy(true_taxonomy.ranks, reference_lineages),
        query_names=query_names,
        sequence_stream=_simulate_sequences(true_tree, reference_tree.tip_names, settings, rng),
    )


def _validate_settings(settings: SimulationSettings) -> None:
    tips = format_parameter("tips", settings.tips)
    genomes = format_parameter("genomes", settings.genomes)
    if settings.tips - settings.queries < max(_MIN_REFERENCE_TIP_COUNT, settings.genomes):
        raise InputError(
            f"{tips} minus {format_parameter('queries', settings.queries)} must be at least "
            f"{_MIN_REFERENCE_TIP_COUNT}, and at least {genomes}; increase {format_parameter('tips')}"
        )
    limit = f"the limit of {_MAX_BASE_COUNT:,} simulated bases; reduce one of them"
    if settings.tips * settings.sites * settings.markers > _MAX_BASE_COUNT:
        sites = format_parameter("sites", settings.sites)
        raise InputError(f"{tips}, {sites} and {format_parameter('markers', settings.markers)} exceed {limit}")
    if settings.genomes * settings.genome_size > _MAX_BASE_COUNT:
        raise InputError(f"{genomes} and {format_parameter('genome_size', settings.genome_size)} exceed {limit}")


def _select_queries(taxonomy: Taxonomy, query_count: int, rng: np.random.Generator) -> list[str]:
    """Return random species. Some form complete genera, so that those queries are novel at genus rank."""
    genus_index = taxonomy.ranks.index("genus")
    species_by_genus: dict[str, list[str]] = {}
    for name, lineage in taxonomy.lineages.items():
        species_by_genus.setdefault(lineage[genus_index], []).append(name)

    max_novel_count = _MAX_HELD_OUT_GENUS_FRACTION * query_count
    novel_species: list[str] = []
    for genus in rng.permutation(list(species_by_genus)).tolist():
        species = species_by_genus[genus]
        if len(species) <= _MAX_HELD_OUT_GENUS_SIZE and len(novel_species) + len(species) <= max_novel_count:
            novel_species += species
    shuffled_species = rng.permutation(list(taxonomy.lineages)).tolist()
    unique_species = list(dict.fromkeys(novel_species + shuffled_species))
    return unique_species[:query_count]


def _simulate_sequences(
    true_tree: Tree, reference_names: list[str], settings: SimulationSettings, rng: np.random.Generator
) -> Iterator[NamedMarker | SimulatedGenome]:
    for number in range(1, settings.markers + 1):
        marker = simulate_marker(true_tree, settings.sites, settings.indel_rate, rng)
        if marker.width * settings.tips > _MAX_ALIGNMENT_CELL_COUNT:
            raise InputError(
                f"{format_parameter('indel_rate', settings.indel_rate)} gives an alignment of {settings.tips:,} rows "
                f"and {marker.width:,} columns, which exceeds {_MAX_ALIGNMENT_CELL_COUNT:,} cells; reduce it"
            )
        yield NamedMarker(f"marker{number}", marker)
    if settings.genomes:
        genome_names = rng.choice(reference_names, settings.genomes, replace=False).tolist()
        genomes = simulate_genomes(retain_tips(true_tree, genome_names), settings.genome_size, rng)
        yield from track_progress(genomes, "Simulating genomes", settings.genomes)

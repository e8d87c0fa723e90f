"""Aligns a study's inputs by species."""

from functools import cached_property

import numpy as np

from cladeweave.arrays import FloatArray, Indices, NodeIndices
from cladeweave.core.matrix import LabelledMatrix
from cladeweave.errors import InputError, format_names, pluralise
from cladeweave.study.geodesics import NeighbourGraph
from cladeweave.study.inputs import StudyInputs
from cladeweave.study.projection import project_embeddings
from cladeweave.study.tips import check_max_species, compute_tree_distances, find_taxa, match_tips

_MIN_SPECIES = 4


class StudyDataset:
    """The inputs of a study, restricted to the species that can be analysed. Large arrays are made on first use.

    Every array has a row per species, in the order of `ids`.

    Attributes:
        inputs: What the study was given.
        ids: The genomes that have both an embedding and, if there is a tree, a tip.
        unmatched_ids: The other genomes.
        taxa: Each species' taxon by rank, or "" where it has none. It is empty without a taxonomy.
        layer: The layer of `embeddings`. It can be set until they are first used.
        linear_map: The map into the subspace, if one was given or has been learned.
        threads: The number of threads.
    """

    def __init__(self, inputs: StudyInputs, threads: int) -> None:
        """Match the embeddings to the tree and the taxonomy.

        Raises:
            InputError: The names do not match, or there are too few or too many species.
        """
        genome_ids = inputs.embeddings.load_ids()
        self._tip_by_genome = _match_genomes(genome_ids, inputs)
        self.inputs = inputs
        self.ids = list(self._tip_by_genome)
        self.unmatched_ids = [genome_id for genome_id in genome_ids if genome_id not in self._tip_by_genome]
        check_min_species(len(self.ids), inputs.format_source("distances" if inputs.distances else "embeddings"))
        check_max_species(len(self.ids), inputs.format_source("embeddings"))
        self.taxa: dict[str, list[str]] = {}
        if inputs.taxonomy:
            self.taxa = find_taxa(inputs.taxonomy, self._tip_by_genome, inputs.format_source("taxonomy"))
        self.layer = inputs.layer
        self.linear_map = inputs.linear_map
        self.threads = threads

    def load_layer(self, layer: int | None) -> LabelledMatrix:
        """Return the embeddings of a layer, without keeping them in memory."""
        return self.inputs.embeddings.load_layer(layer).select(self.ids)

    @cached_property
    def embeddings(self) -> LabelledMatrix:
        """The embeddings of `layer`."""
        return self.load_layer(self.layer)

    def project_embeddings(self) -> FloatArray | None:
        """Return the species' coordinates in the subspace, or None if there is no map."""
        if not self.linear_map:
            return None
        return project_embeddings(self.linear_map, self.embeddings, self.inputs.format_source("linear_map")).values

    @cached_property
    def graph(self) -> NeighbourGraph:
        """The angles between all embeddings."""
        return NeighbourGraph.from_vectors(self.embeddings.values, self.threads)

    def release_graph(self) -> None:
        """Free the memory of `graph`. It is computed again if it is used again."""
        vars(self).pop("graph", None)

    @property
    def has_tree_distances(self) -> bool:
        """Whether a tree or its distances were given."""
        return bool(self.inputs.tree or self.inputs.distances)

    @cached_property
    def tree_distances(self) -> LabelledMatrix:
        """The path length between every two species. It requires `has_tree_distances`."""
        if self.inputs.distances:
            return LabelledMatrix(self.ids, self.inputs.distances.select(self.ids, "distances").values)
        assert self.inputs.tree
        return compute_tree_distances(self.inputs.tree, self._tip_by_genome)

    def get_tip_nodes(self) -> NodeIndices:
        """Return each species' node in the tree, which must have been given."""
        assert self.inputs.tree
        return np.array([self.inputs.tree.node_of_tip[tip] for tip in self._tip_by_genome.values()])

    def select_taxa(self, species: Indices) -> dict[str, list[str]]:
        """Return `taxa` for some of the species."""
        return {rank: [names[index] for index in species] for rank, names in self.taxa.items()}

    @cached_property
    def kmer_baseline(self) -> FloatArray | None:
        """The 4-mer frequencies of each species' windows, or None if they were not given."""
        if not self.inputs.windows:
            return None
        return self.select_species(self.inputs.windows.baseline, "windows")

    @cached_property
    def controls(self) -> dict[str, FloatArray]:
        """Other vectors of the same species, which the model should outperform, by name."""
        controls = {}
        if self.kmer_baseline is not None:
            controls["kmer"] = self.kmer_baseline
        if self.inputs.random_embeddings:
            random_embeddings = self.inputs.random_embeddings.load_matching_layer(self.embeddings.provenance)
            controls["random_weights"] = self.select_species(random_embeddings, "random_embeddings")
        return controls

    def select_species(self, matrix: LabelledMatrix | None, input_name: str) -> FloatArray:
        """Return the row of `matrix` for each species.

        Raises:
            InputError: A species has no row. The message names the input `input_name`.
        """
        missing_ids = sorted(set(self.ids).difference(matrix.ids if matrix else ()))
        if missing_ids or not matrix:
            raise InputError(
                f"{self.inputs.format_source(input_name)}: lacks the genomes {format_names(missing_ids)}; "
                "give every shard that was embedded"
            )
        return matrix.select(self.ids).values


def _match_genomes(genome_ids: list[str], inputs: StudyInputs) -> dict[str, str]:
    """Return the tip of each genome that has one. Without a tree, a genome's own id stands for its tip."""
    if inputs.tree:
        matches = match_tips(genome_ids, inputs.tree, inputs.taxonomy, inputs.format_source("tree"))
        if not inputs.allow_unmatched:
            matches.check_all_matched()
        return matches.tip_by_genome
    usable_ids = set(inputs.distances.ids if inputs.distances else genome_ids)
    return {genome_id: genome_id for genome_id in genome_ids if genome_id in usable_ids}


def check_min_species(species_count: int, source: str) -> None:
    """Raise `InputError` if there are too few species for any analysis. `source` is named in the message."""
    if species_count < _MIN_SPECIES:
        raise InputError(
            f"{source}: only {pluralise(species_count, 'genome')} can be used and {_MIN_SPECIES} are needed; "
            "give more that are in the tree and longer than a window"
        )

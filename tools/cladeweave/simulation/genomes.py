"""Simulates genomes whose codon usage drifts along a tree.

The genomes have no homologous sequence, so their composition is the only phylogenetic signal.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cladeweave.arrays import EncodedSequence
from cladeweave.core.tree import Tree

_CODON_COUNT = 64
_CONTIG_COUNT = 3
_DRIFT_STD = 0.7  # of the change in a codon's log frequency from the root to the deepest tip


@dataclass(frozen=True, eq=False)
class SimulatedGenome:
    """The genome of one tip.

    Attributes:
        name: The tip's name.
        contigs: The genome, split into contigs of about equal length.
    """

    name: str
    contigs: list[EncodedSequence]


def simulate_genomes(tree: Tree, genome_size: int, rng: np.random.Generator) -> Iterator[SimulatedGenome]:
    """Simulate a genome for each tip. Each codon's log frequency follows Brownian motion along the tree.

    Args:
        tree: A tree with branch lengths.
        genome_size: The number of bases per genome, which is rounded down to a multiple of 3.
        rng: The random number generator, which is used as the genomes are consumed.

    Yields:
        One genome at a time, in the order of `tree.tip_names`.
    """
    relative_lengths = np.nan_to_num(tree.branch_lengths) / tree.depths.max()
    increments = rng.normal(size=(_CODON_COUNT, len(tree))) * np.sqrt(relative_lengths) * _DRIFT_STD
    log_weights = [tree.sum_from_root(codon_increments) for codon_increments in increments]
    codon_weights = np.exp(log_weights).T  # [node, codon]
    for name, node in tree.node_of_tip.items():
        codon_frequencies = codon_weights[node] / codon_weights[node].sum()
        codons = rng.choice(_CODON_COUNT, genome_size // 3, p=codon_frequencies)
        # A codon's three digits in base 4 are its nucleotides' states.
        states = np.stack([codons // 16, codons // 4 % 4, codons % 4], axis=1).ravel()
        genome = (1 << states).astype(np.uint8)
        yield SimulatedGenome(name, np.array_split(genome, _CONTIG_COUNT))

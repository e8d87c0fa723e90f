"""Simulates random trees."""

import itertools
from dataclasses import replace

import numpy as np

from cladeweave.core.tree import Tree, traverse_preorder


def simulate_yule_tree(tip_count: int, rng: np.random.Generator) -> Tree:
    """Simulate a pure-birth tree.

    Args:
        tip_count: The number of tips, at least 2.
        rng: The random number generator.

    Returns:
        A binary ultrametric tree of height 1, whose tips are named "t1", "t2" and so on in preorder.
    """
    children: list[list[int]] = [[]]
    birth_times = [0.0]
    speciation_times = {}
    extant_nodes = [0]
    time = 0.0
    while len(extant_nodes) < tip_count:
        extant_index = int(rng.integers(len(extant_nodes)))
        parent = extant_nodes[extant_index]
        left_child = len(children)
        right_child = left_child + 1
        children[parent] = [left_child, right_child]
        speciation_times[parent] = time
        children += [[], []]
        birth_times += [time, time]
        extant_nodes[extant_index] = left_child
        extant_nodes.append(right_child)
        time += rng.exponential(1 / len(extant_nodes))

    order, parents = traverse_preorder(children, 0)
    branch_lengths = np.array([(speciation_times.get(node, time) - birth_times[node]) / time for node in order])
    branch_lengths[0] = np.nan
    tip_numbers = itertools.count(1)
    labels = ["" if children[node] else f"t{next(tip_numbers)}" for node in order]
    return Tree(parents, branch_lengths, labels)


def relax_clock(tree: Tree, height: float, rng: np.random.Generator, log_rate_std: float = 0.3) -> Tree:
    """Convert a dated tree's times to substitutions per site, with an independent log-normal rate per edge.

    Args:
        tree: An ultrametric tree of height 1.
        height: The expected number of substitutions per site from the root to a tip.
        rng: The random number generator.
        spread: The standard deviation of the log rates. The rates have mean 1.

    Returns:
        The tree with the new branch lengths.
    """
    rates = rng.lognormal(-(log_rate_std**2) / 2, log_rate_std, len(tree))
    return replace(tree, branch_lengths=tree.branch_lengths * height * rates)

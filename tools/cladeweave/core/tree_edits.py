"""Grafting and pruning. Both preserve the rest of the tree, and pruning reverses grafting without rounding error."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from cladeweave.core.tree import Tree, traverse_preorder


@dataclass(frozen=True)
class Graft:
    """A subtree and the point at which to attach it.

    Attributes:
        edge: The node below the edge to attach to.
        fraction: The position on the edge, from 0 at its lower node to 1 at its upper node.
        subtree: The subtree. Its root's branch length is the length of its stem.
    """

    edge: int
    fraction: float
    subtree: Tree


class MutableTree:
    """An editable copy of a tree, stored as child lists. New nodes are appended, so the indices are not in preorder.

    Attributes:
        children: The children of each node.
        branch_lengths: The length of the edge above each node.
        labels: The label of each node.
        comments: The Newick comments by node, as in `Tree`.
    """

    def __init__(self, tree: Tree) -> None:
        self.children = [list(children) for children in tree.children]
        self.branch_lengths: list[float] = tree.branch_lengths.tolist()
        self.labels = list(tree.labels)
        self.comments = dict(tree.comments)
        self._preamble = tree.preamble

    def add_subtree(self, subtree: Tree) -> int:
        """Append the nodes of `subtree` without attaching them, and return the index of its root."""
        root = len(self.labels)
        for children in subtree.children:
            self.children.append([root + child for child in children])
        self.branch_lengths += subtree.branch_lengths.tolist()
        self.labels += subtree.labels
        return root

    def to_tree(self, root: int) -> Tree:
        """Return the nodes that are reachable from `root` as a `Tree`."""
        order, parents = traverse_preorder(self.children, root)
        return Tree(
            parents=parents,
            branch_lengths=np.array(self.branch_lengths)[order],
            labels=[self.labels[node] for node in order],
            comments={index: self.comments[node] for index, node in enumerate(order) if node in self.comments},
            preamble=self._preamble,
        )


def graft_subtrees(tree: Tree, grafts: Iterable[Graft]) -> Tree:
    """Attach subtrees to the edges of a tree, each at a new unlabelled node.

    Args:
        tree: The tree to attach to. Labels and comments stay on their nodes.
        grafts: The subtrees and their positions. Grafts at the same position are attached from the bottom up, in
            the order given.

    Returns:
        The tree with all subtrees attached.
    """
    grafts_by_edge: dict[int, list[Graft]] = {}
    for graft in grafts:
        grafts_by_edge.setdefault(graft.edge, []).append(graft)

    # New nodes are appended to these lists, and one sort then restores the preorder without a traversal. Each node
    # sorts next to an original node, its anchor: before it if its offset is negative, and after it if positive.
    parents = tree.parents.tolist()
    lengths = tree.branch_lengths.tolist()
    labels = list(tree.labels)
    new_anchors = []
    new_offsets = []
    # Where nested clades end at the same node, the descending order puts the inner clade's subtrees first.
    for edge in sorted(grafts_by_edge, reverse=True):
        edge_length = lengths[edge]
        last_clade_node = int(tree.clade_ends[edge]) - 1
        lower_node = edge
        lower_height = 0.0
        for graft in sorted(grafts_by_edge[edge], key=attrgetter("fraction")):
            height = _split_length_exactly(edge_length, graft.fraction)
            attachment_node = len(labels)
            parents.append(parents[lower_node])
            lengths.append(edge_length - height)
            labels.append("")
            new_anchors.append(edge)
            new_offsets.append(-attachment_node)

            # Adding `subtree_root` also maps the root's parent index of -1 to the attachment node.
            subtree_root = attachment_node + 1
            parents += (subtree_root + graft.subtree.parents).tolist()
            lengths += graft.subtree.branch_lengths.tolist()
            labels += graft.subtree.labels
            new_anchors += [last_clade_node] * len(graft.subtree)
            new_offsets += range(subtree_root, len(labels))

            parents[lower_node] = attachment_node
            lengths[lower_node] = height - lower_height
            lower_node = attachment_node
            lower_height = height

    anchors = np.concatenate([np.arange(len(tree)), np.array(new_anchors, int)])
    offsets = np.concatenate([np.zeros(len(tree), int), np.array(new_offsets, int)])
    order = np.lexsort((offsets, anchors))
    # The extra last element maps the root's parent index of -1 to itself.
    preorder_indices = np.full(len(order) + 1, -1, np.int32)
    preorder_indices[order] = np.arange(len(order))
    return Tree(
        parents=preorder_indices[np.array(parents)[order]],
        branch_lengths=np.array(lengths)[order],
        labels=[labels[node] for node in order.tolist()],
        comments={int(preorder_indices[node]): comments for node, comments in tree.comments.items()},
        preamble=tree.preamble,
    )


def _split_length_exactly(length: float, fraction: float) -> float:
    """Return `length * fraction`, rounded to a multiple of the unit in the last place of `length`.

    Such multiples sum to `length` in any order without rounding, so pruning restores the original length.
    """
    if math.isnan(length):
        return length
    unit = math.ulp(length)
    return round(length * fraction / unit) * unit


def prune_tips(tree: Tree, tip_names: Collection[str]) -> Tree:
    """Remove tips, and suppress each node that this leaves with one child.

    Args:
        tree: The tree to prune. Nodes that already had one child are kept.
        tip_names: The tips to remove.

    Returns:
        The pruned tree. A suppressed node's branch length is added to its child's.

    Raises:
        KeyError: A name is not a tip of `tree`.
        ValueError: `tip_names` contains every tip.
    """
    mutable_tree = MutableTree(tree)
    removed_nodes = {tree.node_of_tip[name] for name in tip_names}
    replacement_nodes = list(range(len(tree)))
    for node in np.flatnonzero(~tree.is_tip)[::-1].tolist():
        children = tree.children[node]
        remaining_children = [replacement_nodes[child] for child in children if child not in removed_nodes]
        mutable_tree.children[node] = remaining_children
        if not remaining_children:
            removed_nodes.add(node)
        elif len(remaining_children) == 1 and len(children) > 1:
            only_child = remaining_children[0]
            replacement_nodes[node] = only_child
            mutable_tree.branch_lengths[only_child] += mutable_tree.branch_lengths[node]
    if 0 in removed_nodes:
        raise ValueError(f"tip_names contains all {len(tree.tip_nodes):,} tips; at least 1 must remain")
    return mutable_tree.to_tree(root=replacement_nodes[0])


def retain_tips(tree: Tree, tip_names: Collection[str]) -> Tree:
    """Return `tree` with every tip that is not in `tip_names` pruned, as by `prune_tips`."""
    return prune_tips(tree, set(tree.tip_names).difference(tip_names))

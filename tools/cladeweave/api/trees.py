"""Reading, writing and comparing trees."""

from pathlib import Path

from cladeweave.api.inputs import PathInput, TreeInput, convert_tree
from cladeweave.core.names import match_tip_spelling
from cladeweave.core.splits import TreeComparison, compare_splits
from cladeweave.core.tree import Tree
from cladeweave.io import newick
from cladeweave.io.outputs import stage_file


def read_tree(source: PathInput) -> Tree:
    """Read a tree.

    Args:
        source: The path of a Newick or NEXUS file that holds one tree, or a Newick string.

    Returns:
        The tree, with its labels and comments as they were written.
    """
    return convert_tree(source, "source")


def write_tree(tree: Tree, path: PathInput) -> None:
    """Write a tree as Newick.

    Args:
        tree: The tree to write.
        path: The file to write. An existing file is replaced only once the new one is complete.
    """
    with stage_file(Path(path)) as staged_path:
        newick.write_tree(staged_path, tree)


def compare_trees(first: TreeInput, second: TreeInput) -> TreeComparison:
    """Compute the Robinson-Foulds distance between two trees.

    The trees are compared as unrooted, on the tips that both have. A space and an underscore in a name are equal.

    Args:
        first: A tree, the path of a tree file, or a Newick string.
        second: The tree to compare it with, in any of those forms.

    Returns:
        The distance, and the numbers of splits and tips that only one tree has.
    """
    first_tree = convert_tree(first, "first")
    second_tree = convert_tree(second, "second")
    return compare_splits(first_tree, match_tip_spelling(second_tree, first_tree.tip_names))

"""The `compare` command: the Robinson-Foulds distance between two tree files."""

from dataclasses import asdict
from pathlib import Path

from cladeweave.core.names import match_tip_spelling
from cladeweave.core.splits import TreeComparison, compare_splits
from cladeweave.errors import InputError
from cladeweave.io.newick import read_tree
from cladeweave.io.outputs import format_json, stage_file, write_text


def run_compare(first_path: Path, second_path: Path, output_path: Path | None = None) -> TreeComparison:
    """Compare two trees as unrooted, on the tips that both have.

    Args:
        first_path: A Newick or NEXUS file.
        second_path: The file to compare it with.
        output_path: The JSON file to write, or None to write nothing.

    Raises:
        InputError: A file is not a tree, or the trees have too few tips in common.
    """
    first_tree = read_tree(first_path)
    second_tree = match_tip_spelling(read_tree(second_path), first_tree.tip_names)
    try:
        comparison = compare_splits(first_tree, second_tree)
    except InputError as error:
        raise InputError(f"{first_path} and {second_path}: {error}") from None
    if output_path:
        with stage_file(output_path, [first_path, second_path]) as staged_path:
            write_text(staged_path, format_comparison(comparison))
    return comparison


def format_comparison(comparison: TreeComparison) -> str:
    """Return a comparison as JSON text that ends with a newline."""
    return format_json(asdict(comparison))

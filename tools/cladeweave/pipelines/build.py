"""The `build` command: reads sequences, a tree and a taxonomy, and writes a reference."""

from collections.abc import Sequence
from pathlib import Path

from cladeweave.core.reference_checks import ReferenceChecks
from cladeweave.errors import InputError, format_parameter
from cladeweave.io.marker_files import read_marker_files
from cladeweave.io.newick import read_tree
from cladeweave.io.outputs import stage_directory
from cladeweave.io.reference import write_reference
from cladeweave.io.reference_checks import write_reference_checks
from cladeweave.io.taxonomy import read_taxonomy
from cladeweave.tree_update.placement.warm_up import compile_placement_kernels
from cladeweave.tree_update.reference.construction import construct_reference


def run_build(
    sequence_paths: Sequence[Path],
    output_directory: Path,
    *,
    tree_path: Path | None = None,
    taxonomy_path: Path | None = None,
    marker_names: Sequence[str] = (),
    partitions_path: Path | None = None,
    ranks: Sequence[str] | None = None,
    allow_unmatched: bool = False,
    seed: int = 0,
    threads: int = 1,
) -> ReferenceChecks:
    """Build a reference from files, and write it with its checks to `output_directory`.

    Args:
        sequence_paths: One sequence file per marker, or directories of such files.
        output_directory: The directory to write.
        tree_path: A Newick tree. A reference without one can only classify.
        taxonomy_path: The lineages of the sequences.
        marker_names: The markers' names, in place of the file names.
        partitions_path: A RAxML or NEXUS partition file that splits one concatenated alignment into markers.
        ranks: The taxonomy's rank columns from highest to lowest, or None to infer them.
        allow_unmatched: Whether names that the inputs do not have in common are reported instead of raising an error.
        seed: The random seed of the classifier's calibration.
        threads: The number of threads. The result does not depend on it.

    Returns:
        The checks made on the inputs.

    Raises:
        InputError: An input is invalid, or the inputs do not match each other.
    """
    if ranks and not taxonomy_path:
        raise InputError(f"{format_parameter('ranks')} selects columns of {format_parameter('taxonomy')}; give both")
    input_paths = [*sequence_paths, tree_path, taxonomy_path, partitions_path]
    with stage_directory(output_directory, "build", input_paths) as directory:
        tree = read_tree(tree_path) if tree_path else None
        taxonomy = read_taxonomy(taxonomy_path, ranks) if taxonomy_path else None
        records_by_marker = read_marker_files(sequence_paths, marker_names, partitions_path)
        reference = construct_reference(
            records_by_marker, tree, taxonomy, allow_unmatched=allow_unmatched, seed=seed, threads=threads
        )
        assert reference.checks
        write_reference(reference, directory)
        write_reference_checks(reference.checks, directory)
        if reference.tree:
            compile_placement_kernels(reference)
    return reference.checks

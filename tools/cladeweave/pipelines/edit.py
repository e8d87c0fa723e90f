"""The `edit` command, from files to files."""

from pathlib import Path

from cladeweave.core.reference import Reference
from cladeweave.io.outputs import stage_directory
from cladeweave.io.reference import read_reference, write_reference
from cladeweave.io.tables import read_name_list, read_name_pairs
from cladeweave.tree_update.reference.tip_edits import edit_tips


def run_edit(
    reference_directory: Path, output_directory: Path, remove_path: Path | None, rename_path: Path | None, threads: int
) -> Reference:
    """Write a copy of a reference with tips removed and renamed, and return it."""
    with stage_directory(output_directory, "edit", [reference_directory, remove_path, rename_path]) as directory:
        reference = read_reference(reference_directory)
        removed_tips = read_name_list(remove_path, reference.tip_names) if remove_path else []
        new_names = read_name_pairs(rename_path) if rename_path else {}
        reference = edit_tips(reference, removed_tips, new_names, threads)
        write_reference(reference, directory)
    return reference

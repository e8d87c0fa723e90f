"""Building, editing, saving and loading a reference."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cladeweave.api.inputs import (
    NamePairsInput,
    PathInput,
    ReferenceInput,
    SequencesInput,
    TaxonomyInput,
    TreeInput,
    convert_name_pairs,
    convert_path,
    convert_reference,
    convert_sequences,
    convert_taxonomy,
    convert_tree,
    is_path,
)
from cladeweave.api.validation import check_integer, resolve_threads
from cladeweave.core.reference import Reference
from cladeweave.errors import InputError, format_parameter
from cladeweave.io.marker_files import RecordsByMarker, add_markers, read_marker_files, split_by_partition_file
from cladeweave.io.outputs import stage_directory
from cladeweave.io.reference import MODEL_DIRECTORY_NAME, read_reference, write_reference
from cladeweave.io.reference_checks import write_reference_checks
from cladeweave.tree_update.reference.construction import construct_reference
from cladeweave.tree_update.reference.tip_edits import edit_tips

if TYPE_CHECKING:
    from cladeweave.phylotune.classifier.model import NeuralClassifier


def build_reference(
    sequences: Mapping[str, SequencesInput] | PathInput | Iterable[PathInput],
    *,
    tree: TreeInput | None = None,
    taxonomy: TaxonomyInput | None = None,
    partitions: PathInput | None = None,
    ranks: Sequence[str] | None = None,
    allow_unmatched: bool = False,
    seed: int = 0,
    threads: int | None = None,
) -> Reference:
    """Build a reference from sequences, a tree and a taxonomy.

    Args:
        sequences: A mapping from each marker's name to its sequences, which may be aligned or not. It may also be
            one file per marker, or a directory of such files; each marker is then named after its file.
        tree: The tree to add to. Without one, the reference can only classify.
        taxonomy: The lineage of each tip. Without one, lineages are read from the sequences' headers. A reference
            with no lineages can only place.
        partitions: A RAxML or NEXUS partition file that splits one concatenated alignment into markers. By default,
            a NEXUS alignment is split by its charsets.
        ranks: The rank columns of `taxonomy`, from highest to lowest. By default, they are the columns that nest.
        allow_unmatched: Whether to omit sequences that match no tip, and to accept those that match no taxonomy row.
        seed: The seed of the random trials that calibrate the classifier.
        threads: The number of threads; by default, all cores. The result does not depend on it.

    Returns:
        The reference. Its attribute `checks` has its cross-validated accuracy and the problems found in the inputs.

    Raises:
        InputError: An input is invalid, or the inputs' names do not match.
    """
    check_integer("seed", seed, 0)
    if isinstance(ranks, str):
        ranks = [rank.strip() for rank in ranks.split(",")]
    rank_names = None if ranks is None else [str(rank) for rank in ranks]
    if rank_names and taxonomy is None:
        raise InputError(f"{format_parameter('ranks')} selects columns of {format_parameter('taxonomy')}; give both")
    return construct_reference(
        _convert_markers(sequences, None if partitions is None else convert_path(partitions, "partitions")),
        None if tree is None else convert_tree(tree, "tree"),
        None if taxonomy is None else convert_taxonomy(taxonomy, "taxonomy", rank_names),
        allow_unmatched=allow_unmatched,
        seed=seed,
        threads=resolve_threads(threads),
    )


def _convert_markers(sequences: Any, partitions_path: Path | None) -> RecordsByMarker:
    if isinstance(sequences, Mapping) and sequences:
        records_by_marker: RecordsByMarker = {}
        for name, value in sequences.items():
            parameter = f"sequences[{name!r}]"
            if is_path(value) and Path(value).is_file() and not partitions_path:
                add_markers(records_by_marker, read_marker_files([Path(value)], [str(name)]))
            else:
                add_markers(records_by_marker, {str(name): convert_sequences(value, parameter)})
        return split_by_partition_file(records_by_marker, partitions_path) if partitions_path else records_by_marker
    paths = list(sequences) if isinstance(sequences, Iterable) and not is_path(sequences) else [sequences]
    if not paths or not all(map(is_path, paths)):
        raise InputError(
            f"{format_parameter('sequences')} names no marker; give paths, or a mapping such as {{'rbcL': records}}"
        )
    return read_marker_files([convert_path(path, "sequences") for path in paths], partitions_path=partitions_path)


def edit_reference(
    reference: ReferenceInput,
    *,
    remove: Iterable[str] = (),
    rename: NamePairsInput | None = None,
    threads: int | None = None,
) -> Reference:
    """Return a copy of a reference with some tips removed, and then some renamed.

    Args:
        reference: A reference, or the directory of a saved one.
        remove: The names of the tips to remove.
        rename: A mapping from old names to new ones, or the path of such a table. Lineages do not change.
        threads: The number of threads; by default, all cores.

    Raises:
        InputError: A name is not a tip, two tips would have the same name, or fewer than two tips would remain.
    """
    tip_names = [remove] if isinstance(remove, str) else list(remove)
    new_names = {} if rename is None else convert_name_pairs(rename, "rename")
    return edit_tips(convert_reference(reference), tip_names, new_names, resolve_threads(threads))


def load_reference(directory: PathInput) -> Reference:
    """Load a reference that `save_reference` or a command wrote, in this or any earlier release.

    Args:
        directory: The reference's directory.

    Raises:
        InputError: The directory is not a reference, or one of its files is damaged.
    """
    return read_reference(convert_path(directory, "directory"))


def save_reference(reference: Reference, directory: PathInput, *, classifier: NeuralClassifier | None = None) -> None:
    """Save a reference in the format that the commands read.

    Args:
        reference: The reference to save.
        directory: A new or empty directory, or one that this function or `cladeweave build` wrote earlier.
        classifier: A neural classifier that was trained on `reference`, to store with it.

    Raises:
        InputError: The directory holds something else, or `classifier` was trained on other taxa.
    """
    with stage_directory(Path(directory), "build") as staged_directory:
        if classifier:
            classifier.check_reference(reference)
            classifier.save(staged_directory / MODEL_DIRECTORY_NAME)
            reference = replace(reference, model_directory=staged_directory / MODEL_DIRECTORY_NAME)
        write_reference(reference, staged_directory)
        if reference.checks:
            write_reference_checks(reference.checks, staged_directory)

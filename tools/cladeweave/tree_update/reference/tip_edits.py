"""Removes and renames a reference's tips by name."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from cladeweave.core.names import normalise_name
from cladeweave.core.reference import Reference
from cladeweave.core.tree_edits import prune_tips
from cladeweave.errors import InputError, format_names, format_parameter
from cladeweave.tree_update.reference.revision import TipAdditions, rename_tips, revise_reference


def edit_tips(reference: Reference, remove: Sequence[str], rename: Mapping[str, str], threads: int) -> Reference:
    """Return `reference` without the tips in `remove`, and then with each key of `rename` renamed to its value."""
    if remove:
        tree = reference.require_tree()
        removed_tips = set(_resolve_tip_names(reference, remove, "remove"))
        tip_count = len(reference.tip_names)
        if tip_count - len(removed_tips) < 2:
            raise InputError(
                f"{format_parameter('remove')} removes {len(removed_tips):,} of {tip_count:,} tips; "
                "at least 2 must remain"
            )
        reference = revise_reference(reference, prune_tips(tree, removed_tips), TipAdditions(), threads)
    if rename:
        old_names = _resolve_tip_names(reference, rename, "rename")
        reference = rename_tips(reference, dict(zip(old_names, rename.values(), strict=True)))
        name_counts = Counter(map(normalise_name, reference.tip_names))
        duplicate_names = [name for name, count in name_counts.items() if count > 1]
        if duplicate_names:
            raise InputError(
                f"{format_parameter('rename')}: more than one tip would be named {format_names(duplicate_names)}; "
                "give each its own name"
            )
    return reference


def _resolve_tip_names(reference: Reference, names: Iterable[str], parameter: str) -> list[str]:
    """Return `names` as the reference spells them."""
    tip_by_normalised_name = {normalise_name(name): name for name in reference.tip_names}
    unmatched_names = [name for name in names if normalise_name(name) not in tip_by_normalised_name]
    if unmatched_names:
        raise InputError(
            f"{format_parameter(parameter)}: the reference has no tip {format_names(unmatched_names)}; "
            "correct or remove these names"
        )
    return [tip_by_normalised_name[normalise_name(name)] for name in names]

"""What the commands that build a reference or update a tree print when they finish."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from cladeweave.cli.terminal import print_first_messages, print_message, print_names
from cladeweave.errors import format_names, pluralise

if TYPE_CHECKING:
    from cladeweave.core.call import Call
    from cladeweave.core.reference_checks import ReferenceChecks
    from cladeweave.tree_update.search.samples import SampleOutcome


def print_outcomes(verb: str, outcomes: Iterable[SampleOutcome | Call]) -> None:
    """Print the samples that had problems, and the totals.

    Args:
        verb: What was done to the accepted samples, such as "Placed".
        outcomes: Each sample's id, whether it was accepted, and its problems.
    """
    messages = []
    accepted_count = 0
    rejected_count = 0
    for outcome in outcomes:
        if not outcome.is_accepted:
            rejected_count += 1
            messages.append(f"Rejected {format_names([outcome.id])}: {outcome.reason}")
            continue
        accepted_count += 1
        if outcome.reason:
            messages.append(f"Part of {format_names([outcome.id])} was not used: {outcome.reason}")
    print_first_messages(messages)
    print_message(f"{verb} {pluralise(accepted_count, 'sample')}; rejected {rejected_count:,}.")


def print_calls(verb: str, calls: Sequence[Call]) -> None:
    """Print the outcomes of `calls`, and the number of samples with each flag."""
    from cladeweave.core.call import count_flags

    print_outcomes(verb, calls)
    print_flag_counts(count_flags(call.flags for call in calls))


def print_flag_counts(flag_counts: Mapping[str, int]) -> None:
    """Print the number of samples with each flag that occurs, or nothing if no sample has a flag."""
    count_texts = [f"{flag} {count:,}" for flag, count in flag_counts.items() if count]
    if count_texts:
        print_message(f"Samples by flag: {', '.join(count_texts)}.")


def print_reference_checks(checks: ReferenceChecks) -> None:
    """Print each marker's size and accuracy, and what was wrong with the inputs."""
    for marker in checks.markers:
        columns = (
            f", {marker.column_count:,} columns (alignment {marker.alignment_source})" if marker.column_count else ""
        )
        print_message(f"{marker.name}: {pluralise(marker.sequence_count, 'sequence')}{columns}")
        print_names("  Omitted as too short", marker.too_short_tips)
        print_names("  Reverse-complemented", marker.reverse_complemented_tips)
        accuracies = [
            f"{accuracy.rank} {accuracy.recall:.0%}"
            for accuracy in checks.accuracy_by_marker.get(marker.name, ())
            if accuracy.recall is not None
        ]
        if accuracies:
            print_message(f"  Known taxa assigned correctly: {', '.join(accuracies)}")
    print_names("Omitted, as they match no tip", checks.sequences_without_tip)
    print_names("Tips with no sequence", checks.tips_without_sequence)
    print_names("Tips with no lineage", checks.tips_without_lineage)
    print_names("Not monophyletic", [taxon.taxon for taxon in checks.non_monophyletic_taxa])
    print_names("Likely mislabelled", list(dict.fromkeys(sequence.id for sequence in checks.mislabelled_sequences)))

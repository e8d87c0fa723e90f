"""Searches many query sequences in threads, each distinct sequence once."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from cladeweave import alphabet
from cladeweave.core.reference import Reference
from cladeweave.runtime.threads import map_in_threads
from cladeweave.tree_update.search.loci import Locus, NoMarkerError, RejectedRecordError, find_loci

_MAX_CACHED_SIMILARITIES = 2**26  # the classifier recomputes those that are not kept


class SearchResult(NamedTuple):
    """The outcome of searching one record.

    Attributes:
        loci: The regions that match a marker; empty if the record is rejected.
        rejection_reason: Why the record cannot be used, or None if it can.
        lacks_marker: Whether the record is rejected only because it contains no marker.
    """

    loci: Sequence[Locus] = ()
    rejection_reason: str | None = None
    lacks_marker: bool = False


def search_sequences(reference: Reference, sequences: Iterable[str], threads: int) -> dict[str, SearchResult]:
    """Find the markers in each sequence. Amplicon reads often repeat, so each distinct sequence is searched once.

    Args:
        reference: The reference to search.
        sequences: The sequences as text, which may have gaps or invalid characters.
        threads: The number of threads. The results do not depend on it.

    Returns:
        The result of each distinct sequence.
    """
    distinct_sequences = list(dict.fromkeys(sequences))
    max_cached_searches = _MAX_CACHED_SIMILARITIES // sum(len(marker.sequences) for marker in reference.markers)

    def search_sequence(index: int) -> SearchResult:
        try:
            bases = alphabet.encode_sequence(distinct_sequences[index])
            loci = find_loci(reference, bases[alphabet.find_base_positions(bases)])
        except (alphabet.InvalidSequenceError, RejectedRecordError) as error:
            return SearchResult(rejection_reason=str(error), lacks_marker=isinstance(error, NoMarkerError))
        if index >= max_cached_searches:
            loci = [_drop_searches(locus) for locus in loci]
        return SearchResult(loci)

    results = map_in_threads(search_sequence, range(len(distinct_sequences)), threads, "Finding markers")
    return dict(zip(distinct_sequences, results, strict=True))


def _drop_searches(locus: Locus) -> Locus:
    return [replace(match, search=None) for match in locus]

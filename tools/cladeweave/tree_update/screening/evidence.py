"""Describes a screened sequence in the coordinates of the record that it is from."""

from cladeweave import alphabet
from cladeweave.core.call import CALL_DECIMALS
from cladeweave.core.reference import Reference
from cladeweave.core.screening import MarkerEvidence
from cladeweave.core.sequences import SequenceRecord
from cladeweave.tree_update.screening.sequences import ScreenedSequence
from cladeweave.tree_update.search.matches import MarkerMatch
from cladeweave.tree_update.search.record_ids import get_record_label


def describe_sequence(
    reference: Reference, record: SequenceRecord, region: MarkerMatch, screened: ScreenedSequence
) -> MarkerEvidence:
    """Return the evidence of one marker, without its flags and its call.

    Args:
        reference: The reference.
        record: The record that contains the marker.
        region: The match before screening.
        screened: The match after screening.
    """
    record_length = len(alphabet.find_base_positions(alphabet.encode_sequence(record.sequence)))
    start = region.start + (screened.leading_count if region.strand == "forward" else screened.trailing_count)
    start %= record_length
    span_length = len(region.bases) - screened.leading_count - screened.trailing_count
    spans_origin = start + span_length > record_length
    clipped_before = record_length - span_length if spans_origin else start

    marker = reference.markers[region.marker_index]
    nearest_index = int(screened.match.hits.sequence_indices[0])
    overlap = int(screened.match.hits.comparisons[0]["overlap"])
    return MarkerEvidence(
        marker=marker.name,
        record=get_record_label(record.header, [marker.name for marker in reference.markers]),
        strand=region.strand,
        start=start + 1,
        end=(start + span_length - 1) % record_length + 1,
        bases=len(screened.match.bases),
        clipped_before=max(0, clipped_before),
        clipped_after=max(0, record_length - span_length - clipped_before),
        spliced_bases=screened.spliced_count,
        corrected_indels=screened.frameshift_count,
        nearest=reference.tip_names[marker.tip_indices[nearest_index]],
        identity=round(screened.match.compute_identity(0), CALL_DECIMALS),
        coverage=round(overlap / len(marker.sequences[nearest_index]), CALL_DECIMALS),
        chimera=screened.chimera,
    )

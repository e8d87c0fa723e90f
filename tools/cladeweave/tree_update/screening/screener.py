"""The screening stage, through which every sample passes before it is classified or placed."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property

from cladeweave.core.call import MAX_UNDECIDED_PROBABILITY, Call
from cladeweave.core.reference import Reference
from cladeweave.core.screening import Flag, MarkerEvidence, format_flags
from cladeweave.runtime.threads import map_in_threads
from cladeweave.tree_update.classification.kmer_classifier import assign_taxon
from cladeweave.tree_update.classification.predictor import KmerPredictor, MarkerPrediction
from cladeweave.tree_update.screening.conflicts import find_marker_conflicts
from cladeweave.tree_update.screening.evidence import describe_sequence
from cladeweave.tree_update.screening.findings import ScreenedSample, apply_findings
from cladeweave.tree_update.screening.marker_traits import (
    MIN_DISTANCE_LIMIT,
    DistanceLimits,
    estimate_distance_limits,
    is_protein_coding,
)
from cladeweave.tree_update.screening.sequences import ScreenedSequence, find_identical_sequences, screen_sequence
from cladeweave.tree_update.search.matches import MarkerMatch, match_reference_sequence
from cladeweave.tree_update.search.samples import Sample

_MIN_MARKER_CONFIDENCE = 0.5  # of the taxon that the evidence gives for one of several markers
_MEMBERSHIP_EXPONENT = 8


class Screener:
    """Screens samples against one reference. A sample's result does not depend on the other samples.

    Args:
        reference: The reference that the samples were matched to.
        keep_flagged: Whether chimeras, contaminants and samples with clearly conflicting markers are accepted.
    """

    def __init__(self, reference: Reference, *, keep_flagged: bool = False) -> None:
        self._reference = reference
        self._keep_flagged = keep_flagged
        self._get_limits = cache(self._estimate_limits)
        self._is_coding = cache(lambda marker_index: is_protein_coding(reference.markers[marker_index]))

    def screen_samples(self, samples: Sequence[Sample], threads: int) -> list[ScreenedSample]:
        """Return the samples in order, trimmed, flagged and possibly rejected. Equal sequences are screened once."""
        distinct_matches = {_get_key(match): match for sample in samples for match in sample.matches}
        results = map_in_threads(self._screen_sequence, list(distinct_matches.values()), threads, "Screening")
        sequences = dict(zip(distinct_matches, results, strict=True))
        return [
            self._screen_sample(sample, [sequences[_get_key(match)] for match in sample.matches]) for sample in samples
        ]

    def annotate_calls(self, calls: Sequence[Call], samples: Sequence[ScreenedSample]) -> list[Call]:
        """Return any classifier's `calls` for `samples`, with the findings applied."""
        ranks = self._reference.ranks
        return [apply_findings(call, sample, ranks) for call, sample in zip(calls, samples, strict=True)]

    @cached_property
    def _predictor(self) -> KmerPredictor:
        return KmerPredictor(self._reference)

    @cached_property
    def _tip_indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self._reference.tip_names)}

    def _estimate_limits(self, marker_index: int) -> DistanceLimits:
        return estimate_distance_limits(self._reference, self._reference.markers[marker_index])

    def _screen_sequence(self, match: MarkerMatch) -> ScreenedSequence:
        return screen_sequence(self._reference, match, is_coding=self._is_coding(match.marker_index))

    def _screen_sample(self, sample: Sample, sequences: list[ScreenedSequence]) -> ScreenedSample:
        matches = []
        evidence = []
        marker_flags = []
        for region, record, sequence in zip(sample.matches, sample.records, sequences, strict=True):
            match = sequence.match
            is_unchanged = match is region or match.bases.tobytes() == region.bases.tobytes()
            matches.append(region if is_unchanged else replace(match, strand=region.strand))
            evidence.append(describe_sequence(self._reference, record, region, sequence))
            marker_flags.append(_get_sequence_flags(evidence[-1]))
        result = ScreenedSample(sample.id, matches, list(sample.problems), sample.records, sample.is_existing_tip)
        result.evidence = evidence
        if not matches:
            return result

        reasons = [_describe_chimera(row) for row in evidence if row.chimera]
        reasons += self._check_distances(result, marker_flags)
        reasons += self._check_conflicts(result, marker_flags)
        self._check_identity(result, marker_flags)
        result.flags.update(*(flags - {Flag.IDENTICAL_TO_TIP, Flag.OUTSIDE_REFERENCE} for flags in marker_flags))
        for row, flags in zip(evidence, marker_flags, strict=True):
            row.flags = format_flags(flags)
        if reasons and not self._keep_flagged:
            result.problems += reasons
            result.matches = []
            result.records = []
        return result

    def _check_distances(self, sample: ScreenedSample, marker_flags: list[set[Flag]]) -> list[str]:
        """Flag the markers that are far from the reference, and return the reasons to reject the sample."""
        reasons = []
        memberships = []
        for match, row, flags in zip(sample.matches, sample.evidence, marker_flags, strict=True):
            distance = _estimate_min_distance(match)
            if distance <= MIN_DISTANCE_LIMIT or row.chimera:
                continue
            limits = self._get_limits(match.marker_index)
            if distance > limits.long_branch:
                flags.add(Flag.LONG_BRANCH)
            if distance > limits.outside:
                flags.add(Flag.OUTSIDE_REFERENCE)
                sample.shared_rank_count = max(sample.shared_rank_count, limits.shared_rank_count)
                memberships.append(1 / (1 + (distance / limits.outside) ** _MEMBERSHIP_EXPONENT))
            if distance > limits.contaminant:
                reasons.append(
                    f"a probable contaminant: {row.marker} is only {row.identity:.0%} identical to the nearest "
                    "reference sequence"
                )
        if reasons or 2 * len(memberships) > len(sample.matches):
            sample.flags.add(Flag.OUTSIDE_REFERENCE)
            sample.membership = min(MAX_UNDECIDED_PROBABILITY, *memberships)
        return reasons

    def _check_conflicts(self, sample: ScreenedSample, marker_flags: list[set[Flag]]) -> list[str]:
        """Flag the markers that disagree, add each marker's own call, and return the reasons to reject the sample."""
        reference = self._reference
        matches = sample.matches + self._match_existing_markers(sample)
        if len(matches) == 1:
            return []
        predictions: list[MarkerPrediction] | None = None
        if reference.taxa:
            predictions = [self._predictor.predict_matches(match.marker_index, [match])[0] for match in matches]
            for index, row in enumerate(sample.evidence):
                if Flag.OUTSIDE_REFERENCE in marker_flags[index]:
                    predictions[index] = replace(predictions[index], confidences=0 * predictions[index].confidences)
                else:
                    call = assign_taxon(reference.taxa, predictions[index], _MIN_MARKER_CONFIDENCE)
                    row.rank, row.taxon, row.confidence = call.rank, call.taxon, call.confidence

        reasons: list[str] = []
        for first, second, is_clear in find_marker_conflicts(reference, matches, predictions):
            if first >= len(marker_flags):
                continue
            for flags in marker_flags[first : first + 1] + marker_flags[second : second + 1]:
                flags.add(Flag.MARKER_CONFLICT)
            if is_clear and not reasons:
                reasons.append(_describe_conflict(reference, matches[first], matches[second]))
        return reasons

    def _match_existing_markers(self, sample: Sample) -> list[MarkerMatch]:
        """Return the matches of the sequences that an existing tip has for markers other than the sample's."""
        if not sample.is_existing_tip:
            return []
        tip_index = self._tip_indices[sample.id]
        new_markers = {match.marker_index for match in sample.matches}
        matches = []
        for marker_index, marker in enumerate(self._reference.markers):
            if marker_index not in new_markers and tip_index in marker.tip_indices:
                bases = marker.sequences[int(marker.tip_indices.searchsorted(tip_index))]
                matches.append(match_reference_sequence(self._reference, marker_index, bases))
        return matches

    def _check_identity(self, sample: ScreenedSample, marker_flags: list[set[Flag]]) -> None:
        """Flag the markers that a tip contains exactly, and the sample if one tip contains them all."""
        tip_sets = []
        for match, flags in zip(sample.matches, marker_flags, strict=True):
            tip_indices = self._reference.markers[match.marker_index].tip_indices
            tip_sets.append({int(tip_indices[index]) for index in find_identical_sequences(match)})
            if tip_sets[-1]:
                flags.add(Flag.IDENTICAL_TO_TIP)
        if set.intersection(*tip_sets):
            sample.flags.add(Flag.IDENTICAL_TO_TIP)


def _get_key(match: MarkerMatch) -> tuple[int, bytes]:
    return match.marker_index, match.bases.tobytes()


def _estimate_min_distance(match: MarkerMatch) -> float:
    """Return the distance to the nearest sequence less one standard error, which is large for a short read."""
    distance = float(match.hits.distances[0])
    return distance - math.sqrt(distance * abs(1 - distance) / len(match.bases))


def _get_sequence_flags(row: MarkerEvidence) -> set[Flag]:
    has_flag = {
        Flag.CHIMERA: row.chimera,
        Flag.FRAMESHIFT: row.corrected_indels,
        Flag.CLIPPED: row.clipped_before + row.clipped_after + row.spliced_bases,
    }
    return {flag for flag, value in has_flag.items() if value}


def _describe_conflict(reference: Reference, first: MarkerMatch, second: MarkerMatch) -> str:
    first_marker, second_marker = reference.markers[first.marker_index], reference.markers[second.marker_index]
    first_tip = reference.tip_names[first_marker.tip_indices[first.hits.sequence_indices[0]]]
    second_tip = reference.tip_names[second_marker.tip_indices[second.hits.sequence_indices[0]]]
    return (
        f"its markers belong to different lineages: {first_marker.name} is nearest to {first_tip}, "
        f"but {second_marker.name} to {second_tip}"
    )


def _describe_chimera(row: MarkerEvidence) -> str:
    assert row.chimera
    return (
        f"a chimera: the first {row.chimera.breakpoint} bases of {row.marker} match {row.chimera.left_parent}, "
        f"and the rest match {row.chimera.right_parent}"
    )

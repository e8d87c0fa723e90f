"""Finds the labels that are outvoted among identical reference sequences."""

import numpy as np

from cladeweave.arrays import BoolMask, EncodedSequence, FloatArray, Indices, IntArray, TaxonIds
from cladeweave.kernels.chains import index_seeds
from cladeweave.kernels.comparisons import Comparisons, compare_sequences
from cladeweave.kernels.decorators import kernel, kernel_helper

MIN_VOTE_RATIO = 3
"""A taxon outvotes the others if it has at least this many times their combined votes."""

NOT_OUTVOTED = -1
_MIN_COPY_OVERLAP_FRACTION = 0.8  # of the longer sequence


@kernel
def find_outvoted_copies(
    source: int,
    hit_indices: Indices,
    comparisons: Comparisons,
    similarities: FloatArray,
    bases: EncodedSequence,
    offsets: Indices,
    taxon_ids: TaxonIds,
    mask: BoolMask,
) -> tuple[Indices, IntArray]:
    """Take a majority vote on the taxa of a query's nearest sequence and its copies.

    A copy equals that sequence, or is a hit that differs from it only in the extent of its ends.

    Args:
        source: The index of the nearest sequence.
        hit_indices: `[hit]`, the query's hits.
        comparisons: `[hit]`, their comparisons with the query.
        similarities: `[sequence]`, the query's k-mer similarities.
        bases: The marker's packed sequences.
        offsets: `[sequence + 1]`, where each sequence starts in `bases`.
        taxon_ids: `[rank, sequence]`, the taxa of the sequences.
        mask: `[sequence]`, the sequences that can vote.

    Returns:
        `[copy]`, the sequences that voted, including `source`; and `[copy]`, the rank at which each is outvoted, or
        `NOT_OUTVOTED`. Both can be empty if no sequence is outvoted.
    """
    source_bases = bases[offsets[source] : offsets[source + 1]]
    voters = np.empty(len(mask) + len(hit_indices), np.int64)
    exact_count = 0
    for index in range(len(mask)):
        has_equal_similarity = similarities[index] == similarities[source]
        if has_equal_similarity and mask[index] and _are_equal(source_bases, bases, offsets, index):
            voters[exact_count] = index
            exact_count += 1

    source_edit_count = -1
    for hit, index in enumerate(hit_indices):
        if index == source:
            source_edit_count = comparisons[hit]["edit_count"]
    candidate_count = exact_count
    for hit, index in enumerate(hit_indices):
        has_equal_edits = comparisons[hit]["edit_count"] == source_edit_count
        if has_equal_edits and mask[index] and not _are_equal(source_bases, bases, offsets, index):
            voters[candidate_count] = index
            candidate_count += 1

    # Comparing bases is slow, and is needed only if a vote of all the candidates outvotes one of them.
    outvoted_ranks, outvoted_count = _count_votes(voters[:candidate_count], taxon_ids)
    if not outvoted_count:
        return voters[:0], outvoted_ranks[:0]

    overlaps = compare_sequences(index_seeds(source_bases), bases, offsets, voters[exact_count:candidate_count])
    copy_count = exact_count
    for candidate in range(len(overlaps)):
        index = voters[exact_count + candidate]
        min_overlap = _MIN_COPY_OVERLAP_FRACTION * max(len(source_bases), offsets[index + 1] - offsets[index])
        if overlaps[candidate]["edit_count"] == 0 and overlaps[candidate]["overlap"] >= min_overlap:
            voters[copy_count] = index
            copy_count += 1
    outvoted_ranks, _ = _count_votes(voters[:copy_count], taxon_ids)
    return voters[:copy_count], outvoted_ranks


@kernel_helper
def _are_equal(sequence: EncodedSequence, bases: EncodedSequence, offsets: Indices, index: int) -> bool:
    """Return whether `sequence` equals the packed sequence at `index`."""
    start = offsets[index]
    if offsets[index + 1] - start != len(sequence):
        return False
    position = 0
    while position < len(sequence) and sequence[position] == bases[start + position]:
        position += 1
    return position == len(sequence)


@kernel_helper
def _count_votes(voters: Indices, taxon_ids: TaxonIds) -> tuple[IntArray, int]:
    """Return the rank at which each voter is outvoted, and the number that are. Voting stops at the first tied rank."""
    outvoted_ranks = np.empty(len(voters), np.int64)
    for voter in range(len(voters)):
        outvoted_ranks[voter] = NOT_OUTVOTED
    outvoted_count = 0
    votes = np.empty(len(voters), np.int64)
    for rank in range(len(taxon_ids)):
        # The Boyer-Moore algorithm finds the taxon with a majority, if there is one.
        majority_taxon = -1
        surplus = 0
        vote_count = 0
        for voter, index in enumerate(voters):
            votes[voter] = taxon_ids[rank, index] if outvoted_ranks[voter] == NOT_OUTVOTED else -1
            if votes[voter] >= 0:
                vote_count += 1
                if surplus == 0:
                    majority_taxon = votes[voter]
                surplus += 1 if votes[voter] == majority_taxon else -1

        minority_count = 0
        for vote in votes:
            if vote >= 0 and vote != majority_taxon:
                minority_count += 1
        if vote_count - minority_count < MIN_VOTE_RATIO * minority_count:
            break
        outvoted_count += minority_count
        for voter, vote in enumerate(votes):
            if vote >= 0 and vote != majority_taxon:
                outvoted_ranks[voter] = rank
    return outvoted_ranks, outvoted_count

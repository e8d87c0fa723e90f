"""Checks a reference's taxonomy against its tree and its sequences."""

from collections import Counter

import numpy as np

from cladeweave.arrays import Indices, NodeIndices, TaxonIds
from cladeweave.core.reference import Marker, Reference
from cladeweave.core.reference_checks import MislabelledSequence, NonMonophyleticTaxon
from cladeweave.core.taxonomy import TaxonTable
from cladeweave.core.tree import Tree
from cladeweave.kernels.chains import index_seeds
from cladeweave.kernels.comparisons import compare_sequences
from cladeweave.kernels.label_votes import MIN_VOTE_RATIO, NOT_OUTVOTED, find_outvoted_copies
from cladeweave.runtime.threads import map_in_threads
from cladeweave.tree_update.classification.calibration import find_genus_rank
from cladeweave.tree_update.classification.predictor import KmerPredictor
from cladeweave.tree_update.classification.trials import count_taxon_sizes
from cladeweave.tree_update.search.neighbours import NeighbourSearch

_MAX_EXAMPLE_COUNT = 5
_MIN_MISLABEL_CONFIDENCE = 0.9
_MAX_CHECKED_SEQUENCES = 6000  # per marker; each costs a search of all its sequences
_SCREENING_RADIUS = 2  # the sequences on each side, in taxonomic order, that screening compares with


def find_non_monophyletic_taxa(tree: Tree, taxa: TaxonTable) -> list[NonMonophyleticTaxon]:
    """Find the taxa that no branch separates from the other taxa of their rank.

    Args:
        tree: The tree, which is treated as unrooted.
        taxa: The lineages of its tips. A tip with no taxon at a rank is ignored at that rank.

    Returns:
        The taxa, from the highest rank to the lowest.
    """
    non_monophyletic_taxa = []
    clade_sizes = tree.sum_over_clades(tree.is_tip)
    for rank, tip_taxon_ids in zip(taxa.ranks, taxa.taxon_ids.T, strict=True):
        has_taxon = tip_taxon_ids >= 0
        tip_nodes = tree.tip_nodes[has_taxon]
        taxon_ids = tip_taxon_ids[has_taxon]
        order = np.argsort(taxon_ids, kind="stable")
        taxon_starts = np.flatnonzero(np.diff(taxon_ids[order])) + 1
        for member_indices in np.split(order, taxon_starts):
            if len(member_indices) < 2:
                continue
            ancestor = tree.find_common_ancestor(tip_nodes[member_indices])
            start, end = np.searchsorted(tip_nodes, [ancestor, tree.clade_ends[ancestor]])
            if end - start == len(member_indices) or _is_complement_a_clade(tree, tip_nodes, member_indices):
                continue
            taxon_id = taxon_ids[member_indices[0]]
            intruder_nodes = tip_nodes[start:end][taxon_ids[start:end] != taxon_id]
            taxon = NonMonophyleticTaxon(
                rank=rank,
                taxon=taxa.names[taxon_id],
                tip_count=len(member_indices),
                enclosing_tip_count=int(clade_sizes[ancestor]),
                other_tip_count=len(intruder_nodes),
                other_tip_examples=";".join(tree.labels[node] for node in intruder_nodes[:_MAX_EXAMPLE_COUNT]),
            )
            non_monophyletic_taxa.append(taxon)
    return non_monophyletic_taxa


def _is_complement_a_clade(tree: Tree, tip_nodes: NodeIndices, member_indices: Indices) -> bool:
    """Return whether the other `tip_nodes` form a clade, as they do if the tree is rooted inside the taxon."""
    other_nodes = np.delete(tip_nodes, member_indices)
    ancestor = tree.find_common_ancestor(other_nodes)
    start, end = np.searchsorted(tip_nodes, [ancestor, tree.clade_ends[ancestor]])
    return end - start == len(other_nodes)


def find_mislabelled_sequences(reference: Reference, threads: int) -> list[MislabelledSequence]:
    """Find the sequences whose taxon is outvoted by their identical copies, or is contradicted when they are held out.

    The vote covers every rank. The hold-out test covers only the genus and higher ranks, and only where the sequence's
    own taxon has other sequences.

    Args:
        reference: A calibrated reference.
        threads: The number of threads. The result does not depend on it.

    Returns:
        The sequences, each at its highest conflicting rank, in descending order of confidence.
    """
    predictor = KmerPredictor(reference)
    mislabelled_sequences = []
    for marker_index in range(len(reference.markers)):
        mislabelled_sequences += _check_marker_labels(reference, predictor, marker_index, threads)
    return sorted(mislabelled_sequences, key=lambda sequence: -sequence.confidence)


def _check_marker_labels(
    reference: Reference, predictor: KmerPredictor, marker_index: int, threads: int
) -> list[MislabelledSequence]:
    taxa = reference.require_taxa()
    marker = reference.markers[marker_index]
    taxon_ids = predictor.marker_taxon_ids[marker_index]
    is_checkable = (taxon_ids >= 0) & (count_taxon_sizes(taxon_ids) > 1)
    is_checkable[find_genus_rank(taxa.ranks) + 1 :] = False

    def check_sequence(sequence_index: int) -> MislabelledSequence | None:
        labelled_ids = taxon_ids[:, sequence_index]
        is_checkable_rank = is_checkable[:, sequence_index]
        search = NeighbourSearch(marker.sequences, marker.kmer_index, marker.sequences[sequence_index])
        if outvoted_sequence := _check_label_votes(reference, marker, taxon_ids, sequence_index, search):
            return outvoted_sequence

        mask = np.arange(len(marker.sequences)) != sequence_index
        most_similar_index = np.argmax(search.similarities * mask)
        if not (is_checkable_rank & (taxon_ids[:, most_similar_index] != labelled_ids)).any():
            return None

        [prediction] = predictor.predict_lineages(marker_index, [search], [search.find_nearest(mask)], mask)
        is_different = (prediction.taxon_ids >= 0) & (prediction.taxon_ids != labelled_ids)
        is_confident = prediction.confidences >= _MIN_MISLABEL_CONFIDENCE
        conflicting_ranks = np.flatnonzero(is_checkable_rank & is_different & is_confident)
        if not len(conflicting_ranks):
            return None
        rank = conflicting_ranks[0]
        return MislabelledSequence(
            id=reference.tip_names[marker.tip_indices[sequence_index]],
            marker=marker.name,
            rank=taxa.ranks[rank],
            labelled_taxon=taxa.names[labelled_ids[rank]],
            suggested_taxon=taxa.names[prediction.taxon_ids[rank]],
            confidence=round(float(prediction.confidences[rank]), 4),
            nearest_tip=reference.tip_names[marker.tip_indices[prediction.nearest_index]],
        )

    sequence_indices: Indices = np.flatnonzero((taxon_ids >= 0).any(axis=0))
    if len(sequence_indices) > _MAX_CHECKED_SEQUENCES:
        sequence_indices = np.flatnonzero(is_checkable.any(axis=0))
        if len(sequence_indices) > _MAX_CHECKED_SEQUENCES:
            checkable_ids = np.where(is_checkable, taxon_ids, -1)
            sequence_indices = _select_outliers(marker, checkable_ids, sequence_indices, threads)
        sequence_indices = np.union1d(sequence_indices, _select_minority_copies(marker, taxon_ids))
    results = map_in_threads(check_sequence, sequence_indices.tolist(), threads, f"Checking {marker.name}")
    return [result for result in results if result is not None]


def _check_label_votes(
    reference: Reference, marker: Marker, taxon_ids: TaxonIds, sequence_index: int, search: NeighbourSearch
) -> MislabelledSequence | None:
    """Return the sequence as mislabelled if its identical copies outvote its taxon. `search` has it as the query."""
    sequences = marker.sequences
    hits = search.find_nearest()
    copies, outvoted_ranks = find_outvoted_copies(
        sequence_index,
        hits.sequence_indices,
        hits.comparisons,
        search.similarities,
        sequences.bases,
        sequences.offsets,
        taxon_ids,
        np.ones(len(sequences), bool),
    )
    own_ranks = outvoted_ranks[(copies == sequence_index) & (outvoted_ranks != NOT_OUTVOTED)]
    if not len(own_ranks):
        return None
    rank = int(own_ranks[0])
    has_taxon = taxon_ids[rank, copies] >= 0
    majority_copies = copies[has_taxon & ((outvoted_ranks == NOT_OUTVOTED) | (outvoted_ranks > rank))]
    vote_count = len(majority_copies) + int((outvoted_ranks == rank).sum())
    taxa = reference.require_taxa()
    return MislabelledSequence(
        id=reference.tip_names[marker.tip_indices[sequence_index]],
        marker=marker.name,
        rank=taxa.ranks[rank],
        labelled_taxon=taxa.names[taxon_ids[rank, sequence_index]],
        suggested_taxon=taxa.names[taxon_ids[rank, majority_copies[0]]],
        confidence=round(len(majority_copies) / vote_count, 4),
        nearest_tip=reference.tip_names[marker.tip_indices[majority_copies[0]]],
    )


def _select_minority_copies(marker: Marker, taxon_ids: TaxonIds) -> Indices:
    """Return the sequences whose lineage is rare enough among their exact copies that it could be outvoted."""
    sequence_keys = [marker.sequences[index].tobytes() for index in range(len(marker.sequences))]
    labelled_keys = list(zip(sequence_keys, map(tuple, taxon_ids.T.tolist()), strict=True))
    copy_counts = Counter(sequence_keys)
    label_counts = Counter(labelled_keys)
    return np.flatnonzero([copy_counts[key[0]] >= (MIN_VOTE_RATIO + 1) * label_counts[key] for key in labelled_keys])


def _select_outliers(marker: Marker, taxon_ids: TaxonIds, sequence_indices: Indices, threads: int) -> Indices:
    """Return the sequences that are farthest from a few others of their lowest taxon, as a mislabelled one is."""
    sequences = marker.sequences
    taxonomic_order = sequence_indices[np.lexsort(taxon_ids[::-1, sequence_indices])]

    def measure_distance_to_taxon(position: int) -> float:
        sequence_index = taxonomic_order[position]
        adjacent_indices = taxonomic_order[max(0, position - _SCREENING_RADIUS) : position + _SCREENING_RADIUS + 1]
        lowest_rank = np.flatnonzero(taxon_ids[:, sequence_index] >= 0)[-1]
        is_same_taxon = taxon_ids[lowest_rank, adjacent_indices] == taxon_ids[lowest_rank, sequence_index]
        member_indices = adjacent_indices[is_same_taxon & (adjacent_indices != sequence_index)]
        seeds = index_seeds(sequences[sequence_index])
        comparisons = compare_sequences(seeds, sequences.bases, sequences.offsets, member_indices)
        return (comparisons["edit_count"] / np.maximum(comparisons["overlap"], 1)).min(initial=1)

    positions = range(len(taxonomic_order))
    results = map_in_threads(measure_distance_to_taxon, positions, threads, f"Screening {marker.name}")
    farthest_first = np.argsort(-np.fromiter(results, float), kind="stable")
    return np.sort(taxonomic_order[farthest_first[:_MAX_CHECKED_SEQUENCES]])

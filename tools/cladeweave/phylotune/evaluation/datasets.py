"""Splits a reference into training tips and held-out queries."""

from dataclasses import dataclass, replace

import numpy as np

from cladeweave.alphabet import decode_sequence
from cladeweave.arrays import BoolMask, EncodedSequence, Indices, TaxonIds
from cladeweave.core.reference import Marker, Reference
from cladeweave.core.sequences import PackedSequences, SequenceRecord
from cladeweave.core.taxonomy import TaxonTable
from cladeweave.errors import InputError
from cladeweave.phylotune.classifier.holdouts import select_held_out
from cladeweave.tree_update.classification.calibration import calibrate_marker
from cladeweave.tree_update.search.neighbours import build_kmer_index
from cladeweave.tree_update.search.sample_ids import QuerySettings
from cladeweave.tree_update.search.samples import Sample, find_samples

_MIN_TIP_COUNT = 8


@dataclass(frozen=True)
class LabelledSequences:
    """Sequences of a reference with their true taxa. As a query, each sequence is a sample of its own.

    Attributes:
        sequences: The sequences of all markers.
        marker_indices: [sequence].
        taxon_ids: [sequence, rank].
    """

    sequences: list[EncodedSequence]
    marker_indices: Indices
    taxon_ids: TaxonIds


def collect_sequences(reference: Reference, tip_mask: BoolMask) -> LabelledSequences:
    """Return the sequences of the tips that `tip_mask` selects, marker by marker."""
    sequences = []
    marker_indices = []
    tip_indices = []
    for marker_index, marker in enumerate(reference.markers):
        for sequence_index in np.flatnonzero(tip_mask[marker.tip_indices]).tolist():
            sequences.append(marker.sequences[sequence_index])
            marker_indices.append(marker_index)
            tip_indices.append(marker.tip_indices[sequence_index])
    return LabelledSequences(sequences, np.array(marker_indices), reference.require_taxa().taxon_ids[tip_indices])


def truncate_ranks(reference: Reference, rank_count: int) -> Reference:
    """Return `reference` without its tree, and with only its `rank_count` highest ranks."""
    taxa = reference.require_taxa()
    truncated_taxa = TaxonTable(taxa.ranks[:rank_count], taxa.names, taxa.taxon_ids[:, :rank_count])
    return Reference(reference.tip_names, reference.markers, taxa=truncated_taxa)


def split_tips(reference: Reference, rng: np.random.Generator) -> tuple[Indices, BoolMask]:
    """Split the tips that have a sequence and a taxon.

    Returns:
        The indices of the training tips, ordered so that every prefix is a stratified sample of the lowest rank's
        taxa; and a mask of the held-out tips.

    Raises:
        InputError: Too few tips have a sequence and a taxon.
    """
    taxon_ids = reference.require_taxa().taxon_ids
    sequenced_tips = np.unique(np.concatenate([marker.tip_indices for marker in reference.markers]))
    labelled_tips = sequenced_tips[(taxon_ids[sequenced_tips] >= 0).any(1)]
    if len(labelled_tips) < _MIN_TIP_COUNT:
        raise InputError(
            f"evaluation needs {_MIN_TIP_COUNT} samples with taxa, and the reference has {len(labelled_tips)}; "
            "build a larger reference"
        )
    is_held_out = np.zeros(len(taxon_ids), bool)
    is_held_out[labelled_tips] = select_held_out(taxon_ids[labelled_tips], rng)

    training_tips = rng.permutation(labelled_tips[~is_held_out[labelled_tips]])
    lowest_taxa = taxon_ids[training_tips, -1]
    quantiles_in_taxon = np.zeros(len(training_tips))
    for taxon in np.unique(lowest_taxa):
        is_in_taxon = lowest_taxa == taxon
        taxon_size = is_in_taxon.sum()
        quantiles_in_taxon[is_in_taxon] = np.arange(taxon_size) / taxon_size
    return training_tips[np.argsort(quantiles_in_taxon, kind="stable")], is_held_out


def restrict_reference(reference: Reference, tip_mask: BoolMask, seed: int, threads: int) -> Reference:
    """Return `reference` with only the sequences and taxa of the tips in `tip_mask`. Taxa keep their ids.

    The k-mer classifier is calibrated again on those sequences, with `seed`.
    """
    markers = []
    for marker in reference.markers:
        sequence_indices = np.flatnonzero(tip_mask[marker.tip_indices])
        if len(sequence_indices) == 0:
            continue
        sequences = PackedSequences.pack([marker.sequences[index] for index in sequence_indices.tolist()])
        restricted_marker = Marker(
            name=marker.name,
            tip_indices=marker.tip_indices[sequence_indices],
            sequences=sequences,
            kmer_index=build_kmer_index(sequences),
            alignment=None,
        )
        markers.append(restricted_marker)
    taxa = reference.require_taxa()
    taxa = replace(taxa, taxon_ids=np.where(tip_mask[:, None], taxa.taxon_ids, -1))
    calibrations = [calibrate_marker(marker, taxa, seed, threads)[0] for marker in markers]
    return Reference(reference.tip_names, markers, taxa=taxa, calibrations=calibrations)


def match_queries(reference: Reference, queries: LabelledSequences, threads: int) -> list[Sample]:
    """Search `reference` for each query, and return one sample per query."""
    records = [
        SequenceRecord(f"q{index}", decode_sequence(bases), "held-out sequences")
        for index, bases in enumerate(queries.sequences)
    ]
    return find_samples(reference, records, QuerySettings(on_existing="ignore"), threads)

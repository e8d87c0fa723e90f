"""Calls a genome's genes, and counts their codons."""

import math
import warnings
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from cladeweave.alphabet import decode_sequence, reverse_complement
from cladeweave.arrays import EncodedSequence, FloatArray
from cladeweave.kernels.kmers import encode_kmers

_CODON_COUNT = 64
_FRAGMENT_LENGTH = 20_000  # also the minimum on which Prodigal can train
_MAX_FRAGMENT_COUNT = 15  # about 90,000 codons; calling every gene would take ten times as long
_MIN_CODING_DENSITY = 0.8  # of a bacterial genome
_MIN_RECODING_GAIN = 1.1  # the factor by which the alternative code must raise the coding length
_BACTERIAL_CODE: Literal[11] = 11
_MYCOPLASMA_CODE: Literal[4] = 4


def compute_codon_frequencies(genes: Iterable[EncodedSequence]) -> FloatArray:
    """Return the frequency of each codon in the order of `list_kmers(3)`, or all zeros if there is no codon."""
    counts = np.zeros(_CODON_COUNT)
    for gene in genes:
        codons = encode_kmers(gene, 3)[::3]  # -1 where a base is ambiguous
        counts += np.bincount(codons + 1, minlength=_CODON_COUNT + 1)[1:]
    return counts / max(1, counts.sum())


def call_genes(contigs: Sequence[EncodedSequence]) -> list[EncodedSequence]:
    """Return the genes in evenly spaced fragments of a genome, or none if it is too short to train Prodigal."""
    fragments = []
    for contig in contigs:
        fragments += [contig[start : start + _FRAGMENT_LENGTH] for start in range(0, len(contig), _FRAGMENT_LENGTH)]
    stride = math.ceil(_sum_lengths(fragments) / (_MAX_FRAGMENT_COUNT * _FRAGMENT_LENGTH))
    fragments = fragments[:: max(1, stride)]
    sampled_length = _sum_lengths(fragments)
    if sampled_length < _FRAGMENT_LENGTH:
        return []
    genes = _run_prodigal(fragments, _BACTERIAL_CODE)
    coding_length = _sum_lengths(genes)
    if coding_length < _MIN_CODING_DENSITY * sampled_length:
        # Mycoplasmatales and some others read TGA as tryptophan, so the bacterial code truncates their genes.
        recoded_genes = _run_prodigal(fragments, _MYCOPLASMA_CODE)
        if _sum_lengths(recoded_genes) > _MIN_RECODING_GAIN * coding_length:
            return recoded_genes
    return genes


def _sum_lengths(sequences: Iterable[EncodedSequence]) -> int:
    return sum(map(len, sequences))


def _run_prodigal(fragments: Sequence[EncodedSequence], translation_table: Literal[4, 11]) -> list[EncodedSequence]:
    from pyrodigal import GeneFinder

    finder = GeneFinder(mask=True)
    sequences = [decode_sequence(fragment) for fragment in fragments]
    warnings.filterwarnings("ignore", "sequence should be at least")  # a small genome has no more to train on
    finder.train(*sequences, translation_table=translation_table)
    genes = []
    for fragment, sequence in zip(fragments, sequences, strict=True):
        for gene in finder.find_genes(sequence):
            bases = fragment[gene.begin - 1 : gene.end]
            genes.append(bases if gene.strand > 0 else reverse_complement(bases))
    return genes

"""The trained neural classifier: its files, and the calls that it makes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import batched
from pathlib import Path
from typing import Self

import numpy as np
import torch

from cladeweave.arrays import EncodedSequence, FloatArray
from cladeweave.core.call import CALL_DECIMALS, Call, RankCall
from cladeweave.core.reference import Reference
from cladeweave.core.taxonomy import TaxonTable
from cladeweave.encoders.bert.files import load_bert, save_bert
from cladeweave.encoders.bert.model import Bert
from cladeweave.encoders.hardware import select_hardware
from cladeweave.errors import InputError, format_parameter
from cladeweave.io.tensors import open_tensors, save_tensors
from cladeweave.phylotune.classifier.novelty import ProbePredictions, compute_taxon_lineages
from cladeweave.phylotune.classifier.probes import Probes
from cladeweave.phylotune.classifier.report import TrainingReport
from cladeweave.tree_update.classification.kmer_classifier import classify_samples
from cladeweave.tree_update.search.samples import Sample

VERSION = 1

_PROBES_FILE_NAME = "probes.safetensors"
_SAMPLE_BATCH_SIZE = 4096


@dataclass(frozen=True, eq=False)
class NeuralClassifier:
    """A DNA language model with a linear probe for each rank, as `train_classifier` returns it.

    It identifies taxa by their ids in the reference that it was trained on. It can therefore be used only with that
    reference, or with one that was grown or edited from it.

    Attributes:
        bert: The encoder.
        probes: The probes that read the encoder's features.
        rank_indices: The indices of the reference's ranks that have a probe.
        thresholds: For each probe, the maximum novelty of an assigned taxon.
        taxon_names: The taxa of the training reference, by id. It is None for a classifier that was loaded from a
            reference, to which it is known to belong.
        training_report: How the classifier was trained. It is None for a classifier that was loaded from a reference.
    """

    bert: Bert = field(repr=False)
    probes: Probes = field(repr=False)
    rank_indices: list[int] = field(repr=False)
    thresholds: FloatArray = field(repr=False)
    taxon_names: list[str] | None = field(default=None, repr=False)
    training_report: TrainingReport | None = None

    def save(self, directory: Path) -> None:
        """Create `directory`, and write the encoder and the probes into it."""
        directory.mkdir()
        save_bert(self.bert, directory)
        # These keys are the file format.
        tensors = {"mean": self.probes.feature_mean, "spread": self.probes.feature_std}
        for index in range(len(self.rank_indices)):
            tensors[f"weights.{index}"] = self.probes.weights[index]
            tensors[f"biases.{index}"] = self.probes.biases[index]
        arrays = {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}
        arrays |= {f"classes.{index}": classes for index, classes in enumerate(self.probes.classes)}
        arrays["thresholds"] = self.thresholds
        save_tensors(directory / _PROBES_FILE_NAME, arrays, VERSION, {"ranks": self.rank_indices})

    @classmethod
    def load(cls, directory: Path, device: str, threads: int) -> Self:
        """Return the classifier that `save` wrote.

        Args:
            directory: The directory that was passed to `save`.
            device: Where the model runs: "auto", "cpu", "cuda" or "cuda:N".
            threads: The number of CPU threads.
        """
        bert = load_bert(str(directory), select_hardware(device, None, threads))
        with open_tensors(directory / _PROBES_FILE_NAME, "probes", VERSION) as (metadata, read_array):

            def read_tensor(name: str) -> torch.Tensor:
                return torch.from_numpy(read_array(name)).to(bert.hardware.device)

            indices = range(len(metadata["ranks"]))
            probes = Probes(
                classes=[read_array(f"classes.{index}") for index in indices],
                feature_mean=read_tensor("mean"),
                feature_std=read_tensor("spread"),
                weights=[read_tensor(f"weights.{index}") for index in indices],
                biases=[read_tensor(f"biases.{index}") for index in indices],
            )
            return cls(bert=bert, probes=probes, rank_indices=metadata["ranks"], thresholds=read_array("thresholds"))

    def check_reference(self, reference: Reference) -> None:
        """Raise `InputError` if the taxon ids of `reference` are not those that the classifier was trained on."""
        taxon_names = reference.require_taxa().names
        # Growing or editing a reference only appends taxa.
        if self.taxon_names is not None and taxon_names[: len(self.taxon_names)] != self.taxon_names:
            raise InputError(
                f"{format_parameter('classifier')} was trained on other taxa than those of "
                f"{format_parameter('reference')}; give the reference that it was trained on, or train it again"
            )

    def compute_attention(self, sequences: Sequence[EncodedSequence], label: str | None = None) -> list[FloatArray]:
        """Return the encoder's attention at each base of each sequence, as `AttentionModel` specifies."""
        return self.bert.encode(sequences, label).attention

    def classify(
        self, reference: Reference, samples: Sequence[Sample], min_confidence: float, threads: int
    ) -> list[Call]:
        """Return one call per sample, in order, as `Classifier` specifies.

        The search has already found each sample's markers, strand and nearest sequence, and has rejected the samples
        that match no marker. The model assigns only the taxa.
        """
        self.check_reference(reference)
        taxa = reference.require_taxa()
        calls = classify_samples(replace(reference, taxa=None), samples, min_confidence, threads)
        accepted_indices = [index for index, sample in enumerate(samples) if sample.matches]
        lineages = compute_taxon_lineages(taxa.taxon_ids[:, self.rank_indices], len(taxa.names))
        for batch in batched(accepted_indices, _SAMPLE_BATCH_SIZE, strict=False):
            log_probabilities = self._compute_log_probabilities([samples[index] for index in batch])
            predictions = ProbePredictions.from_log_probabilities(log_probabilities, self.probes.classes, lineages)
            trusted_rank_counts = (predictions.call_taxa(self.thresholds, min_confidence) >= 0).sum(1).tolist()
            for row, index in enumerate(batch):
                rank_calls = self._create_rank_calls(taxa, predictions, row)
                calls[index] = _assign_taxon(calls[index], taxa.ranks, rank_calls, trusted_rank_counts[row])
        return calls

    def _compute_log_probabilities(self, samples: Sequence[Sample]) -> list[FloatArray]:
        """Return each rank's log probabilities [sample, class]: the normalised geometric mean over the markers."""
        sequences = [match.bases for sample in samples for match in sample.matches]
        features = self.bert.encode(sequences, "Classifying").features
        marker_counts = np.array([len(sample.matches) for sample in samples])
        first_rows = marker_counts.cumsum() - marker_counts
        pooled_by_rank = []
        for log_probabilities in self.probes.compute_log_probabilities(features):
            means = np.add.reduceat(log_probabilities, first_rows) / marker_counts[:, None]
            pooled_by_rank.append(means - np.logaddexp.reduce(means, 1, keepdims=True))
        return pooled_by_rank

    def _create_rank_calls(self, taxa: TaxonTable, predictions: ProbePredictions, row: int) -> dict[str, RankCall]:
        taxon_ids = predictions.best_taxa[row].tolist()
        confidences = predictions.confidence[row].round(CALL_DECIMALS).tolist()
        novelties = predictions.novelty[row].round(CALL_DECIMALS).tolist()
        return {
            taxa.ranks[rank_index]: RankCall(taxa.names[taxon_ids[index]], confidences[index], novelties[index])
            for index, rank_index in enumerate(self.rank_indices)
        }


def _assign_taxon(call: Call, ranks: list[str], rank_calls: dict[str, RankCall], trusted_rank_count: int) -> Call:
    """Return `call` with the taxon of the last trusted rank of `rank_calls`, and the next rank marked as novel."""
    probed_ranks = list(rank_calls)
    novel_rank = probed_ranks[trusted_rank_count] if trusted_rank_count < len(probed_ranks) else ""
    call = replace(call, by_rank=rank_calls, novel_rank=novel_rank)
    if trusted_rank_count == 0:
        return call
    assigned_rank = probed_ranks[trusted_rank_count - 1]
    lineage_ranks = ranks[: ranks.index(assigned_rank) + 1]
    return replace(
        call,
        rank=assigned_rank,
        taxon=rank_calls[assigned_rank].best_taxon,
        lineage=";".join(rank_calls[rank].best_taxon if rank in rank_calls else "" for rank in lineage_ranks),
        confidence=rank_calls[assigned_rank].confidence,
    )

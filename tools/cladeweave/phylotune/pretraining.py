"""Provides the encoder that training starts from, by pretraining or loading one. PyTorch is imported on first use."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from cladeweave.alphabet import BASE_INDEX, find_base_positions
from cladeweave.core.sequences import SequenceRecord
from cladeweave.errors import InputError, format_parameter
from cladeweave.tree_update.search.matches import MIN_BASE_COUNT

if TYPE_CHECKING:
    from cladeweave.encoders.bert.model import Bert
    from cladeweave.encoders.bert.pretraining import PretrainingReport, PretrainingSettings
    from cladeweave.encoders.hardware import Hardware

_MIN_SEQUENCE_COUNT = 2  # one to train on, and one to hold out


@dataclass(frozen=True, eq=False)
class PretrainedModel:
    """The result of `pretrain_model`.

    Attributes:
        bert: The masked language model, with its vocabulary.
        report: Its loss and accuracy on held-out sequences.
    """

    bert: Bert = field(repr=False)
    report: PretrainingReport


def pretrain_on_records(
    records: Iterable[SequenceRecord], settings: PretrainingSettings, hardware: Hardware
) -> PretrainedModel:
    """Train a masked language model and its vocabulary.

    Args:
        records: The sequences, aligned or not. Those with too few unambiguous bases are skipped.
        settings: The size of the model and the length of the training.
        hardware: Where the training runs.

    Raises:
        InputError: Fewer than two records are usable.
    """
    from cladeweave.encoders.bert.pretraining import pretrain_bert

    sequences = []
    for record in records:
        encoded_sequence = record.encode()
        bases = encoded_sequence[find_base_positions(encoded_sequence)]
        if (BASE_INDEX.take(bases) >= 0).sum() >= MIN_BASE_COUNT:
            sequences.append(bases)
    if len(sequences) < _MIN_SEQUENCE_COUNT:
        raise InputError(
            f"pretraining needs {_MIN_SEQUENCE_COUNT} sequences of at least {MIN_BASE_COUNT} bases, "
            f"and {format_parameter('sequences')} has {len(sequences)}; give more"
        )
    bert, report = pretrain_bert(sequences, settings, hardware)
    return PretrainedModel(bert, report)


def load_encoder(model: PretrainedModel | str, layer: int | None, device: str, threads: int) -> Bert:
    """Return a pretrained encoder on `device`, without the layers after `layer`.

    Args:
        model: A model in memory, or the hub name or directory of a DNABERT.
        layer: The index of the last layer to keep, or None to keep all.
        device: "auto", "cpu", "cuda" or "cuda:N".
        threads: The number of CPU threads.

    Raises:
        InputError: The model cannot be loaded, has no such layer, or the device does not exist.
    """
    from cladeweave.encoders.bert.files import load_bert, save_bert
    from cladeweave.encoders.hardware import select_hardware

    hardware = select_hardware(device, None, threads)
    if isinstance(model, str):
        return load_bert(model, hardware, last_layer=layer)
    # Going through files gives exactly the encoder that the commands would load, on any device.
    with tempfile.TemporaryDirectory(prefix="cladeweave-") as directory_name:
        directory = Path(directory_name, model.bert.name)
        directory.mkdir()
        save_bert(model.bert, directory)
        return load_bert(str(directory), hardware, last_layer=layer)

"""The `download` and `check` commands, which prepare a DNA model for use."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cladeweave.alphabet import encode_sequence
from cladeweave.arrays import EncodedSequence
from cladeweave.encoders.loading import download_model
from cladeweave.encoders.protocol import EncoderSettings
from cladeweave.io.outputs import stage_directory
from cladeweave.io.sequences import read_sequences
from cladeweave.io.text import list_sequence_files
from cladeweave.runtime.extras import require_extra
from cladeweave.study.embedding import cut_windows

if TYPE_CHECKING:
    from cladeweave.encoders.evo2.parity import ParityReport

_CHECKED_WINDOW_COUNT = 2


def run_download(model: str, output_directory: Path) -> None:
    """Download the hub model `model` to `output_directory`, which is replaced only on success."""
    with stage_directory(output_directory, "download") as staging_directory:
        download_model(model, staging_directory)


def run_check(
    settings: EncoderSettings, sequence_paths: Sequence[Path], window: int, *, seed: int = 0, threads: int = 1
) -> ParityReport:
    """Compare the native and upstream backends of an Evo 2 model on two windows.

    Args:
        settings: The model, layer, pooling, device and precision.
        sequence_paths: Sequence files. The windows come from the first non-empty record of the first file. If there
            is no such record, they are random bases.
        window: The length of a window, in bases.
        seed: The seed of the random bases.
        threads: The number of CPU threads.

    Returns:
        The errors, their tolerances and the run times.
    """
    require_extra("lm")
    from cladeweave.encoders.evo2.parity import compare_backends

    sequence = _read_first_sequence(sequence_paths)
    if sequence is None:
        sequence = np.random.default_rng(seed).choice(encode_sequence("ACGT"), _CHECKED_WINDOW_COUNT * window)
    windows = cut_windows(sequence, window)[:_CHECKED_WINDOW_COUNT]
    return compare_backends(settings, windows, threads)


def _read_first_sequence(sequence_paths: Sequence[Path]) -> EncodedSequence | None:
    file_paths = list_sequence_files(sequence_paths)
    if not file_paths:
        return None
    for record in read_sequences(file_paths[0]):
        sequence = record.encode_ungapped()
        if len(sequence) > 0:
            return sequence
    return None

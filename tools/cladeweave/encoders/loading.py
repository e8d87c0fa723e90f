"""Selection of the encoder for a model name or directory. PyTorch is imported only for a model that needs it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from cladeweave.encoders.kmer import KmerEncoder
from cladeweave.encoders.protocol import Encoder, EncoderSettings
from cladeweave.errors import InputError, format_parameter
from cladeweave.runtime.extras import require_extra


def prepare_encoder(settings: EncoderSettings, max_window_length: int, threads: int) -> Callable[[], Encoder]:
    """Validate `settings` without loading any weights, so that a job fails before its slow steps.

    Args:
        settings: The model and how to run it.
        max_window_length: The length of the longest window that will be embedded, in bases.
        threads: The number of CPU threads for a neural model.

    Returns:
        A function that downloads and loads the weights, and returns the encoder.

    Raises:
        InputError: The model is unknown, or it cannot run with these settings on this machine.
    """
    if settings.model == "kmer":
        encoder = KmerEncoder(settings)
        return lambda: encoder

    require_extra("lm", f"the model {settings.model!r}")
    from cladeweave.encoders.evo2.source import find_evo2_source
    from cladeweave.encoders.hardware import select_hardware

    hardware = select_hardware(settings.device, settings.dtype, threads)
    source = find_evo2_source(settings.model)
    if source is not None:
        from cladeweave.encoders.evo2.encoder import Evo2Encoder, validate_evo2_settings

        validate_evo2_settings(source, settings, hardware, max_window_length)
        return partial(Evo2Encoder, source, settings, hardware)
    if settings.backend != "native":
        raise InputError(f"{settings.model}: not an Evo 2 model; omit {format_parameter('backend', settings.backend)}")

    from cladeweave.encoders.bert.encoder import BertEncoder
    from cladeweave.encoders.bert.files import is_dnabert

    if is_dnabert(settings.model) and not settings.trust_remote_code:
        return partial(BertEncoder, settings, hardware)

    from cladeweave.encoders.huggingface import HuggingFaceEncoder, load_validated_config

    config = load_validated_config(settings, hardware)
    return partial(HuggingFaceEncoder, config, settings, hardware)


def download_model(model: str, output_directory: Path) -> None:
    """Download all files that are needed to load a model without a network.

    Args:
        model: A hub name, such as evo2_7b or OWNER/NAME.
        output_directory: An existing empty directory, which can afterwards be given as `EncoderSettings.model`.

    Raises:
        InputError: `model` is not a hub name, or the download fails.
    """
    require_extra("lm")
    from cladeweave.encoders.evo2.source import find_evo2_source
    from cladeweave.encoders.hub import copy_snapshot

    if model == "kmer" or Path(model).exists():
        raise InputError(f"{model}: needs no download; give a hub name, such as evo2_7b")
    source = find_evo2_source(model)
    if source is not None:
        source.copy_files(output_directory)
    else:
        copy_snapshot(model, output_directory)

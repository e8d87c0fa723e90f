from pathlib import Path
from typing import Any

import click

from cladeweave.cli import options
from cladeweave.cli.terminal import print_message
from cladeweave.runtime.extras import require_extra


@click.command("pretrain")
@options.files(
    "--sequences",
    "A file of sequences, aligned or not, or a directory of such files.",
    path_type=options.FILE_OR_DIRECTORY,
)
@click.option("--steps", type=click.IntRange(1), default=3000, help="The maximum number of batches to train on.")
@click.option(
    "--width", type=click.Choice([32, 64, 128, 256, 512, 768]), default=64, help="The size of a token's hidden state."
)
@click.option("--depth", type=click.IntRange(1, 24), default=2, help="The number of layers.")
@click.option(
    "--vocabulary", type=click.IntRange(16, 32_768), default=4096, help="The maximum number of tokens to learn."
)
@options.device
@options.output("The directory for the model.")
@options.seed
@options.threads
def command(sequences: tuple[Path, ...], device: str, output_path: Path, threads: int, **values: Any) -> None:
    """Train a small language model on your own sequences."""
    require_extra("lm")
    from cladeweave.encoders.bert.pretraining import PretrainingSettings
    from cladeweave.pipelines.train import run_pretrain

    report = run_pretrain(sequences, output_path, PretrainingSettings(**values), device=device, threads=threads)
    print_message(
        f"On held-out sequences, the model predicts {report.accuracy:.0%} of masked tokens. Its loss is "
        f"{report.loss:.2f}, against {report.loss_by_frequency:.2f} from token frequencies alone."
    )
    print_message(f"Wrote {output_path}; give it to `cladeweave train` as --model.")

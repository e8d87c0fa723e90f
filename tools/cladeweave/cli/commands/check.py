import json
from pathlib import Path
from typing import Any

import click

from cladeweave.cli import model_options, options, study_options


@click.command("check")
@model_options.model(required=True)
@options.files("--sequences", "DNA sequences to use instead of random bases.", required=False)
@model_options.inference
@study_options.window
@options.seed
@options.threads
def command(sequences: tuple[Path, ...], window: int, seed: int, threads: int, **encoder_values: Any) -> None:
    """Compare the native Evo 2 with the upstream package.

    Both run on your weights and hardware. Prints the errors and run times as JSON, and exits with status 1 if an error
    exceeds its tolerance.
    """
    from cladeweave.encoders.protocol import EncoderSettings
    from cladeweave.pipelines.models import run_check

    report = run_check(EncoderSettings(**encoder_values), sequences, window, seed=seed, threads=threads)
    click.echo(json.dumps(report.to_dict(), indent=2))
    if not report.is_within_tolerance:
        raise click.ClickException("the two backends disagree; use --backend evo2 with this model")

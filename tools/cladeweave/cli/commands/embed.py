from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cladeweave.cli import model_options, options, study_options
from cladeweave.cli.option_values import OptionValues
from cladeweave.cli.terminal import print_message
from cladeweave.errors import pluralise

if TYPE_CHECKING:
    from cladeweave.core.names import IdRule


@click.command("embed")
@options.files("--sequences", "A file of sequences, or a directory of such files.", path_type=options.FILE_OR_DIRECTORY)
@model_options.model(required=True)
@model_options.encoder
@click.option(
    "--random-weights", is_flag=True, help="Use the model's architecture with untrained weights, as a control."
)
@study_options.window
@click.option(
    "--per-genome", is_flag=True, help="Average the windows that `cladeweave windows` sampled from each genome."
)
@options.ids
@study_options.matrix_output
@options.threads
def command(
    sequences: tuple[Path, ...],
    window: int,
    per_genome: bool,
    ids: IdRule,
    output_path: Path,
    threads: int,
    **values: Any,
) -> None:
    """Embed each sequence, or each genome's windows, as one vector.

    After an interruption, the same command resumes from the last finished vector.
    """
    from cladeweave.encoders.protocol import EncoderSettings
    from cladeweave.pipelines.embed import run_embed

    with OptionValues(values) as option_values:
        settings = option_values.build(EncoderSettings)
    result = run_embed(sequences, output_path, settings, window=window, per_genome=per_genome, ids=ids, threads=threads)
    print_message(
        f"Wrote {pluralise(len(result.layers[0].ids), 'vector')} to {output_path}; "
        f"{result.ambiguous_fraction:.2%} of bases were N or ambiguous."
    )

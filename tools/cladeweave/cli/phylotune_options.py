"""Options that PhyloTune's commands share. Each is a decorator that is named like its option or group of options."""

import click

from cladeweave.cli import options
from cladeweave.cli.options import Decorator, combine


def clades(source_command: str, *, required: bool = True) -> Decorator:
    description = f"A clade file that {source_command} wrote, or a directory of such files."
    return options.files("--clades", description, required=required, path_type=options.FILE_OR_DIRECTORY)


def training(*, is_model_required: bool) -> Decorator:
    return combine(
        click.option(
            "--model",
            required=is_model_required,
            help="The hub name or directory of a DNABERT, or a directory that `cladeweave pretrain` wrote.",
        ),
        click.option(
            "--layer",
            type=click.IntRange(0),
            show_default="the last",
            help="The layer that the probes read, counted from 0.",
        ),
        click.option(
            "--lowest-rank",
            show_default="genus, or lower if taxa there have several sequences",
            help="The lowest rank to learn.",
        ),
        click.option(
            "--probe-epochs",
            type=click.IntRange(1),
            default=100,
            help="The maximum number of epochs with the encoder frozen.",
        ),
        click.option(
            "--epochs",
            type=click.IntRange(0),
            default=15,
            help="The maximum number of epochs of fine-tuning. With 0, the encoder stays frozen.",
        ),
        click.option(
            "--learning-rate",
            type=options.FRACTION,
            show_default="by the model's width",
            help="The encoder's initial learning rate.",
        ),
        options.device,
    )


max_clade = click.option(
    "--max-clade",
    type=click.IntRange(2),
    default=200,
    help="The maximum number of reference tips in a rebuilt clade. The samples of a larger clade are inserted.",
)
regions = combine(
    click.option(
        "--regions",
        type=click.Choice(["high", "low", "random", "variable", "full"]),
        show_default="high with a trained model, else full",
        help="Which parts of each marker a clade is rebuilt from: those with high or low attention, random parts, "
        "the most variable parts, or the full sequences.",
    ),
    click.option(
        "--parts",
        "-K",
        type=click.IntRange(1, 1000),
        default=3,
        help="The number of parts that each marker is divided into.",
    ),
    click.option("--keep", "-M", type=click.IntRange(1), default=1, help="The number of parts to keep."),
)
program = click.option(
    "--program",
    type=click.Choice(["raxml", "raxml-ng", "iqtree", "fasttree"]),
    default="raxml",
    help="The program that infers each subtree.",
)

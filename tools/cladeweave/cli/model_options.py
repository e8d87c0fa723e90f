"""Options that select a DNA model and how it runs."""

import click

from cladeweave.cli import options
from cladeweave.cli.options import Decorator, combine


def _parse_layers(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> tuple[int, ...] | str:
    """Convert values such as "3,blocks.24" or "all" to `EncoderSettings.layers`."""
    if not values:
        return "default"
    layer_names = [name.strip().removeprefix("blocks.") for name in ",".join(values).split(",")]
    for name in layer_names:
        if name != "all" and not name.isdecimal():
            raise click.BadParameter(f"{name!r} is not a layer index or 'all'.")
    if "all" in layer_names:
        return "all"
    return tuple(int(name) for name in layer_names)


def model(*, required: bool) -> Decorator:
    """Return the decorator that declares `--model`."""
    return click.option(
        "--model", required=required, help="The DNA model: kmer, a hub name such as evo2_7b, or a model directory."
    )


inference = combine(
    click.option(
        "--layer",
        "layers",
        multiple=True,
        callback=_parse_layers,
        show_default="24 in Evo 2 7B; the last in others",
        help="The index of the layer whose output is used, from 0, or 'all'. Repeat the option to give several.",
    ),
    click.option(
        "--pool-last",
        type=click.IntRange(0),
        default=2000,
        help="The number of bases at the end of each window that are averaged, or 0 for all.",
    ),
    click.option(
        "--dtype",
        type=click.Choice(["float32", "bfloat16"]),
        show_default="bfloat16 on a GPU, else float32",
        help="The floating-point precision of the model.",
    ),
    options.device,
)
encoder = combine(
    inference,
    click.option(
        "--backend",
        type=click.Choice(["native", "evo2"]),
        default="native",
        help="The implementation of Evo 2: native is cladeweave's own, and evo2 is the upstream package.",
    ),
    click.option(
        "--trust-remote-code", is_flag=True, help="Run the code that is distributed with a Hugging Face model."
    ),
)

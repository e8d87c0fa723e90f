from pathlib import Path
from typing import Any

import click

from cladeweave.cli import options
from cladeweave.cli.option_values import OptionValues
from cladeweave.cli.terminal import print_message


@click.command("simulate")
@click.option(
    "--tips", type=click.IntRange(4, 1_000_000), default=200, help="The number of species, including the queries."
)
@click.option(
    "--queries",
    type=click.IntRange(0),
    show_default="a tenth of the species",
    help="The number of species to hold out of the reference as queries.",
)
@click.option("--markers", type=click.IntRange(1, 1000), default=1, help="The number of markers per species.")
@click.option(
    "--sites", type=click.IntRange(50, 40_000), default=1000, help="The length of each marker at the root, in bases."
)
@click.option(
    "--height",
    type=click.FloatRange(0, 10, min_open=True),
    default=0.2,
    help="The expected number of substitutions per site from the root to a tip.",
)
@click.option(
    "--indel-rate",
    type=click.FloatRange(0, 1),
    default=0.02,
    help="The expected number of insertions and deletions per substitution.",
)
@click.option(
    "--genomes", type=click.IntRange(0), default=0, help="The number of reference species that also have a genome."
)
@click.option("--genome-size", type=click.IntRange(100), default=200_000, help="The length of each genome, in bases.")
@options.output("The directory for the simulated data.")
@options.seed
@options.threads
def command(tips: int, queries: int | None, output_path: Path, seed: int, threads: int, **other_options: Any) -> None:
    """Simulate a tree, a taxonomy, markers and genomes.

    Some species are held out of the reference as queries. The true tree and taxonomy of all species are written too.
    """
    from cladeweave.pipelines.simulate import run_simulate
    from cladeweave.simulation.dataset import SimulationSettings

    query_count = tips // 10 if queries is None else queries
    with OptionValues(other_options) as values:
        settings = values.build(SimulationSettings, tips=tips, queries=query_count)
    run_simulate(settings, output_path, seed=seed)
    print_message(f"Wrote {output_path}")

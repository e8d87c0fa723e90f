"""Options that the study's commands share, and the function that runs the command of an analysis."""

from typing import TYPE_CHECKING, Any

import click

from cladeweave.cli import options
from cladeweave.cli.option_values import OptionValues
from cladeweave.cli.options import Decorator, combine
from cladeweave.cli.study_summaries import print_study_summary
from cladeweave.runtime.extras import require_extra

if TYPE_CHECKING:
    from cladeweave.study.settings import AnalysisName


def embeddings(*, required: bool = True) -> Decorator:
    description = "A file that `cladeweave embed` wrote, or a table of vectors."
    return options.files("--embeddings", description, required=required)


def genomes(*, required: bool) -> Decorator:
    description = "A directory with one file per genome, or one such file."
    return options.files("--genomes", description, required=required, path_type=options.FILE_OR_DIRECTORY)


def windows(*, required: bool = False) -> Decorator:
    description = "A directory that `cladeweave windows` wrote."
    return options.files("--windows", description, required=required, path_type=options.DIRECTORY)


def linear_map(*, required: bool = False) -> Decorator:
    return click.option("--map", required=required, type=options.FILE, help="The map that `cladeweave subspace` wrote.")


tree = options.tree("A tree with branch lengths.")
window = click.option("--window", type=click.IntRange(16), default=4000, help="The length of a window, in bases.")
sampling = combine(
    click.option(
        "--name",
        "names",
        multiple=True,
        help="The name of a genome, given once for each genome in order. By default it is the file's name.",
    ),
    window,
    click.option(
        "--coverage", type=options.FRACTION, default=0.05, help="The fraction of each genome that its windows cover."
    ),
    options.files(
        "--cds",
        "A file of coding sequences that is named like its genome, or a directory of such files.",
        required=False,
        path_type=options.FILE_OR_DIRECTORY,
    ),
    click.option(
        "--codons/--no-codons",
        default=True,
        help="Call genes to count their codons, unless coding sequences are given.",
    ),
    click.option("--skip-unreadable", is_flag=True, help="Omit the genomes whose files cannot be read."),
)
layer = click.option("--layer", type=click.IntRange(0), help="The layer to use, if the embeddings hold several.")
controls = combine(
    windows(),
    options.files("--random-embeddings", "A file that `cladeweave embed --random-weights` wrote.", required=False),
    click.option(
        "--permutations",
        type=click.IntRange(1, 100_000),
        default=199,
        help="The number of permutations of the tree's tips from which p-values are computed.",
    ),
)
k = click.option(
    "--k",
    type=click.IntRange(1),
    show_default="the minimum that connects the graph",
    help="The number of nearest neighbours to which each species is joined in the graph.",
)
dimensions = click.option(
    "--dimensions",
    type=click.IntRange(2, 256),
    show_default="selected by cross-validation",
    help="The number of dimensions of the subspace.",
)
umap = combine(
    click.option(
        "--umap-neighbours",
        type=click.IntRange(3, 1000),
        default=15,
        help="The number of neighbours that UMAP keeps close to each species.",
    ),
    click.option(
        "--umap-min-distance",
        type=click.FloatRange(0, 1),
        default=0.1,
        help="The minimum distance between points in UMAP's layout.",
    ),
)
allow_unmatched = options.allow_unmatched("Omit the genomes that match no tip.")
matrix_output = options.output("The safetensors file to write, or a table if the name ends in .tsv.")
report_output = options.output("The directory for metrics.json, report.html, the tables and the plots.")
results = combine(report_output, options.seed, options.threads)


def run_analysis_command(name: AnalysisName, values: dict[str, Any]) -> None:
    """Run the analysis `name` with the values of its command's options, and print its summary."""
    require_extra("study")
    from cladeweave.pipelines.study import StudyFiles, run_analysis
    from cladeweave.study.settings import AnalysisSettings

    with OptionValues(values) as option_values:
        files = option_values.build(StudyFiles)
        settings = option_values.build(AnalysisSettings)
        output_directory = option_values["output_path"]
        threads = option_values["threads"]
    metrics = run_analysis(name, files, output_directory, settings, threads=threads)
    print_study_summary(metrics, output_directory)

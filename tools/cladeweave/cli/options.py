"""Options that several commands share. Each is a decorator that is named like its option."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

type CommandFunction = Callable[..., Any]
type Decorator = Callable[[CommandFunction], CommandFunction]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FILE_OR_DIRECTORY = click.Path(exists=True, path_type=Path)
DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)
OUTPUT_PATH = click.Path(path_type=Path)
FRACTION = click.FloatRange(0, 1, min_open=True)


def combine(*decorators: Decorator) -> Decorator:
    """Return one decorator that declares the options of `decorators`, in order."""

    def apply_decorators(function: CommandFunction) -> CommandFunction:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply_decorators


def is_any_changed(*names: str) -> bool:
    """Return whether any of the named options differs from its default.

    A Galaxy form passes every option, so the presence of an option on the command line says nothing.
    """
    context = click.get_current_context()
    for parameter in context.command.params:
        if parameter.name in names:
            default_values = (parameter.to_info_dict()["default"], (), None)
            if context.params[parameter.name] not in default_values:
                return True
    return False


def output(description: str) -> Decorator:
    return click.option("--out", "output_path", required=True, type=OUTPUT_PATH, help=description)


def files(flag: str, description: str, *, required: bool = True, path_type: click.Path = FILE) -> Decorator:
    help_text = f"{description} Repeat the option to give several."
    return click.option(flag, required=required, multiple=True, type=path_type, help=help_text)


def tree(description: str, *, required: bool = True) -> Decorator:
    return click.option("--tree", required=required, type=FILE, help=f"{description} The format is Newick or NEXUS.")


def allow_unmatched(description: str) -> Decorator:
    return click.option("--allow-unmatched", is_flag=True, help=description)


def on_existing(*extra_choices: str) -> Decorator:
    return click.option(
        "--on-existing",
        type=click.Choice(["error", "skip", *extra_choices]),
        default="error",
        help="What to do with a sample that is already a tip. `classify` accepts such a sample unless this is skip.",
    )


def _resolve_threads(_context: click.Context, _option: click.Parameter, threads: int | None) -> int:
    # NumPy is not imported yet. Our own threads do the work, and idle BLAS threads would spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    return threads or os.process_cpu_count() or 1


threads = click.option(
    "--threads",
    type=click.IntRange(1, 1024),
    callback=_resolve_threads,
    show_default="all cores",
    help="The number of threads. Results do not depend on it.",
)
seed = click.option("--seed", type=click.IntRange(0), default=0, help="The seed of the random number generator.")
reference = click.option(
    "--reference", required=True, type=FILE_OR_DIRECTORY, help="A directory that `cladeweave build` wrote."
)
taxonomy = click.option(
    "--taxonomy", type=FILE, help="A table of ids with one column per rank, or with one column of lineages."
)
ids = click.option(
    "--ids",
    type=click.Choice(["auto", "word", "header"]),
    default="auto",
    help="Whether a record's id is the first word of its header or the full header. "
    "auto uses the first word, but keeps a binomial such as 'Lemur catta'.",
)
queries = combine(
    files(
        "--queries",
        "A file of unaligned sequences, or a directory of such files. Records with the same id are one sample.",
        path_type=FILE_OR_DIRECTORY,
    ),
    ids,
    click.option(
        "--group-by",
        type=click.Choice(["id", "organism", "file"]),
        default="id",
        help="What the records of one sample have in common. With file, each file, such as an assembly, "
        "is one sample that is named after the file.",
    ),
    click.option("--sample-table", type=FILE, help="A table of records and the sample that each belongs to."),
    click.option(
        "--on-duplicate",
        type=click.Choice(["error", "longest"]),
        show_default="longest by organism or table, else error",
        help="What to do when two records of a sample hold the same marker.",
    ),
    click.option(
        "--keep-flagged",
        is_flag=True,
        help="Accept chimeras, contaminants and samples whose markers clearly conflict. They keep their flags.",
    ),
)
device = click.option("--device", default="auto", help="Where a neural model runs: auto, cpu, cuda or cuda:N.")
classification = combine(
    click.option(
        "--min-confidence",
        type=click.FloatRange(0.5, 1),
        default=0.5,
        help="The confidence that a taxon needs to be assigned.",
    ),
    click.option(
        "--classifier",
        type=click.Choice(["auto", "kmer", "model"]),
        default="auto",
        help="What assigns the taxa. auto uses the reference's trained model if it has one, and k-mers otherwise.",
    ),
    device,
)

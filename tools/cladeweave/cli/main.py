"""The `cladeweave` command, and the one place where errors become messages."""

import atexit
import gc
import signal
import sys
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

import click

from cladeweave import __version__
from cladeweave.cli.terminal import configure_logging, wrap_in_progress_bar
from cladeweave.errors import InputError, parameter_formatter
from cladeweave.runtime.progress import progress_wrapper

SECTIONS = {
    "Update a tree": ["build", "update", "split", "classify", "place", "insert", "report", "edit", "compare"],
    "PhyloTune": ["pretrain", "train", "clades", "regions", "subtree", "graft", "evaluate", "attention"],
    "Study a DNA model": [
        *("study", "windows", "download", "check", "embed", "distances"),
        *("layers", "geodesic", "subspace", "project", "umap", "composition", "gather"),
    ],
    "Try it": ["demo", "simulate"],
}


class _LazyGroup(click.Group):
    """Imports a command's module when the command is requested, and lists the commands by job."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load_command(cmd_name) if cmd_name in self.list_commands(ctx) else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        name_width = max(map(len, self.list_commands(ctx)))
        for title, names in SECTIONS.items():
            rows = [(name.ljust(name_width), load_command(name).get_short_help_str(80)) for name in names]
            with formatter.section(title):
                formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        token = parameter_formatter.set(partial(_format_option, ctx))
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            _exit_with_error(f"{error.format_message()} See `{(error.ctx or ctx).command_path} --help`.", 2)
        except InputError as error:
            _exit_with_error(str(error), 2)
        except KeyboardInterrupt:
            _exit_with_error("interrupted; earlier results are unchanged", 130)
        except MemoryError:
            _exit_with_error("out of memory; earlier results are unchanged", 137)
        except BrokenPipeError:
            raise
        except OSError as error:
            _exit_with_error(f"{error}; earlier results are unchanged", 1)
        finally:
            parameter_formatter.reset(token)


def load_command(name: str) -> click.Command:
    """Import and return the command with this name."""
    return import_module(f"cladeweave.cli.commands.{name}").command


def _format_option(context: click.Context, name: str, value: object) -> str:
    """Return a library parameter as its option: that of the running command, or else the one of the same name."""
    parameters = load_command(context.invoked_subcommand).params if context.invoked_subcommand else []
    flags = {parameter.name: parameter.opts[0] for parameter in parameters}
    flag = flags.get(name, "--" + name.replace("_", "-"))
    return flag if value is None or value is True else f"{flag} {value}"


def _exit_with_error(message: str, status: int) -> NoReturn:
    click.echo(f"Error: {' '.join(message.splitlines())}", err=True)
    sys.exit(status)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, message="%(version)s")
def cladeweave() -> None:
    """Add new sequences to a phylogeny, or test whether a DNA model's embeddings follow the tree of life."""
    configure_logging()


def _handle_sigterm(signal_number: int, _frame: object) -> NoReturn:
    """Unwind the stack as Ctrl-C does, which removes the unfinished result."""
    from cladeweave.runtime.programs import stop_programs

    stop_programs()
    sys.exit(128 + signal_number)


def main() -> None:
    """Run the command line."""
    gc.set_threshold(200_000)  # a tree is many small lists, and none of them is garbage
    atexit.register(gc.freeze)  # skips the final collections, which take longer than writing a small result
    signal.signal(signal.SIGTERM, _handle_sigterm)
    if sys.stderr.isatty():
        progress_wrapper.set(wrap_in_progress_bar)
    cladeweave(prog_name="cladeweave")

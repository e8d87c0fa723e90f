"""Everything that the command line shows on standard error: messages, log records and progress bars."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

import click

from cladeweave.errors import format_names

_MAX_LINE_COUNT = 10


def print_message(message: str) -> None:
    """Print one line. Names from users' files must not send control codes to the terminal."""
    click.echo("".join(character if character.isprintable() else "?" for character in message), err=True)


def print_names(label: str, names: Sequence[str]) -> None:
    """Print a label and the first few names, or nothing if there are no names."""
    if names:
        print_message(f"{label}: {format_names(names)}")


def print_first_messages(messages: Sequence[str]) -> None:
    """Print the first few messages, and the number of the others."""
    for message in messages[:_MAX_LINE_COUNT]:
        print_message(message)
    if len(messages) > _MAX_LINE_COUNT:
        print_message(f"... and {len(messages) - _MAX_LINE_COUNT:,} more")


class _TerminalHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_message(record.getMessage())


def configure_logging() -> None:
    """Print the library's log records as plain messages."""
    logger = logging.getLogger("cladeweave")
    logger.handlers = [_TerminalHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def wrap_in_progress_bar(items: Iterable[Any], label: str, total: int) -> Iterable[Any]:
    """Return `items` in a progress bar, which appears only if the loop is slow."""
    from tqdm import tqdm

    return tqdm(items, label, total, leave=False, delay=0.3, unit="")

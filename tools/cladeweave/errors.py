"""The error that bad input raises, and the helpers that word its messages."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar

type ParameterFormatter = Callable[[str, object], str]

_MAX_NAME_LENGTH = 80


class InputError(Exception):
    """The input is invalid. The message is one line that names the file or parameter, the record and the remedy."""


def _format_python_parameter(name: str, value: object) -> str:
    return f"`{name}`" if value is None else f"`{name}={value!r}`"


# The command line replaces this formatter, so that the same message names its options.
parameter_formatter: ContextVar[ParameterFormatter] = ContextVar(
    "parameter_formatter", default=_format_python_parameter
)


def format_parameter(name: str, value: object = None) -> str:
    """Return a parameter as the caller writes it, for use in a message.

    `format_parameter("on_duplicate", "longest")` gives `on_duplicate='longest'` in Python, and
    `--on-duplicate longest` on the command line.

    Args:
        name: The parameter's name in Python, which is also the name of its click parameter.
        value: The value to show, or None to show only the name.
    """
    return parameter_formatter.get()(name, value)


def format_names(names: Iterable[str], max_count: int = 5) -> str:
    """Return up to `max_count` quoted names for a message, as in "'a', 'b' and 7 more"."""
    all_names = list(names)
    text = ", ".join(repr(name[:_MAX_NAME_LENGTH]) for name in all_names[:max_count])
    if len(all_names) > max_count:
        return f"{text} and {len(all_names) - max_count:,} more"
    return text


def pluralise(count: int, noun: str, plural: str | None = None) -> str:
    """Return `count` with its noun, as in "1 tip" or "2,000 tips"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {plural or noun + 's'}"

"""Checks of the API's arguments, which click makes on the command line."""

import os
from collections.abc import Sequence
from numbers import Integral, Real

from cladeweave.errors import InputError, format_names, format_parameter


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    """Raise `InputError` unless the parameter `name` is one of `choices`."""
    if value not in choices:
        raise InputError(f"{format_parameter(name)} is {value!r}; choose one of {format_names(choices, len(choices))}")


def check_number(name: str, value: object, minimum: float, maximum: float) -> None:
    """Raise `InputError` unless the parameter `name` is a number from `minimum` to `maximum`."""
    if not isinstance(value, Real) or not minimum <= float(value) <= maximum:
        raise InputError(f"{format_parameter(name)} is {value!r}; give a number from {minimum:,} to {maximum:,}")


def check_integer(name: str, value: object, minimum: int, maximum: int | None = None) -> None:
    """Raise `InputError` unless the parameter `name` is an integer from `minimum` to `maximum`, if there is one."""
    if isinstance(value, Integral) and minimum <= int(value) and (maximum is None or int(value) <= maximum):
        return
    bounds = f"of at least {minimum:,}" if maximum is None else f"from {minimum:,} to {maximum:,}"
    raise InputError(f"{format_parameter(name)} is {value!r}; give an integer {bounds}")


def resolve_threads(threads: int | None) -> int:
    """Return `threads`, or the number of cores available to this process if it is None."""
    if threads is None:
        return os.process_cpu_count() or 1
    check_integer("threads", threads, 1, 1024)
    return threads

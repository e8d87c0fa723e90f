"""Read the parameters and the description of a click command.

Parameters are identified by their flags, which are a contract with users. Their Python names and the wording of their
help are not, so no generator depends on either.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import click

type ValueType = Literal["path", "boolean", "choice", "integer", "float", "text"]


@dataclass(frozen=True, kw_only=True)
class Parameter:
    """An option or a positional argument of a command.

    Attributes:
        name: The identifier in the wrappers, such as `sample_table` for `--sample-table`.
        flags: The option's flags, the main one first. A positional argument has none.
        negative_flag: The flag that turns a boolean option off, such as `--no-codons`.
        help: The help text of the command line.
        value_type: The type of the value.
        required: Whether the command needs the parameter.
        multiple: Whether the option can be repeated.
        default: The default value, or None if there is none.
        default_description: What the command does by default, where no single value says it.
        choices: The values that a choice accepts.
        minimum: The lower bound of a number.
        maximum: The upper bound of a number.
    """

    name: str
    flags: tuple[str, ...]
    negative_flag: str | None
    help: str
    value_type: ValueType
    required: bool
    multiple: bool
    default: object
    default_description: str | None
    choices: tuple[str, ...]
    minimum: float | None
    maximum: float | None

    @property
    def flag(self) -> str | None:
        """The option's main flag, or None for a positional argument."""
        return self.flags[0] if self.flags else None

    @property
    def key(self) -> str:
        """The key in the generators' tables: the main flag, or the name of a positional argument."""
        return self.flag or self.name

    @property
    def has_default(self) -> bool:
        """Whether there is a default to show. A boolean option that is off has none, but a default of 0 counts."""
        return self.default is not None and self.default is not False

    @property
    def all_flags(self) -> tuple[str, ...]:
        """Every flag of the option, including the negative one."""
        return (*self.flags, self.negative_flag) if self.negative_flag else self.flags


def read_parameters(command: click.Command, arguments: Mapping[str, str] | None = None) -> list[Parameter]:
    """Return the parameters of `command`, in the order of their declaration.

    Args:
        command: The click command.
        arguments: The name and the help text of each positional argument, in order.
    """
    remaining_arguments = iter((arguments or {}).items())
    parameters = []
    for click_parameter in command.params:
        if isinstance(click_parameter, click.Option):
            name = click_parameter.opts[0].lstrip("-").replace("-", "_")
            help_text = click_parameter.help or ""
        else:
            name, help_text = next(remaining_arguments)
        parameters.append(_convert_parameter(click_parameter, name, help_text))
    return parameters


def read_paragraphs(command: click.Command) -> list[str]:
    """Return the paragraphs of the command's description, each on one line. The first is the summary."""
    return [" ".join(paragraph.split()) for paragraph in (command.help or "").split("\n\n")]


def _convert_parameter(click_parameter: click.Parameter, name: str, help_text: str) -> Parameter:
    default = click_parameter.to_info_dict()["default"]
    show_default = getattr(click_parameter, "show_default", None)
    return Parameter(
        name=name,
        flags=tuple(click_parameter.opts) if isinstance(click_parameter, click.Option) else (),
        negative_flag=next(iter(click_parameter.secondary_opts), None),
        help=help_text,
        value_type=_get_value_type(click_parameter),
        required=click_parameter.required,
        multiple=click_parameter.multiple,
        default=None if default == () else default,
        default_description=show_default if isinstance(show_default, str) else None,
        choices=tuple(map(str, getattr(click_parameter.type, "choices", ()))),
        minimum=getattr(click_parameter.type, "min", None),
        maximum=getattr(click_parameter.type, "max", None),
    )


def _get_value_type(click_parameter: click.Parameter) -> ValueType:
    if isinstance(click_parameter, click.Option) and click_parameter.is_flag:
        return "boolean"
    match click_parameter.type:
        case click.Path():
            return "path"
        case click.Choice():
            return "choice"
        case click.IntRange():
            return "integer"
        case click.FloatRange():
            return "float"
        case _:
            return "text"

"""Generate the manual's page of commands and options."""

from dataclasses import dataclass

from cladeweave.cli.main import SECTIONS, load_command
from click_introspection import Parameter, read_paragraphs, read_parameters
from rendering import render_template
from steps import STEPS

_POSITIONAL_ARGUMENTS_BY_COMMAND = {step.name: step.positional_arguments for step in STEPS}


@dataclass(frozen=True, kw_only=True)
class _CommandEntry:
    name: str
    paragraphs: list[str]
    parameters: list[Parameter]


def render_files() -> dict[str, str]:
    """Return the text of `docs/commands.md`, by its path."""
    sections = {}
    for title, command_names in SECTIONS.items():
        sections[title] = [_describe_command(name) for name in command_names]
    return {"docs/commands.md": render_template("commands.md.j2", sections=sections)}


def _describe_command(name: str) -> _CommandEntry:
    command = load_command(name)
    all_parameters = read_parameters(command, _POSITIONAL_ARGUMENTS_BY_COMMAND.get(name))
    # The page's introduction describes --threads, which every command has.
    parameters = [parameter for parameter in all_parameters if parameter.flag != "--threads"]
    return _CommandEntry(name=name, paragraphs=read_paragraphs(command), parameters=parameters)

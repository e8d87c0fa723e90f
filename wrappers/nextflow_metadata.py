"""Generate each Nextflow module's `meta.yml` and its Conda environment."""

from dataclasses import dataclass

import yaml

from cladeweave import __version__
from nextflow_modules import (
    DIRECTORY_OUTPUT_NAME,
    InputChannel,
    OutputChannel,
    get_bundled_suffixes,
    get_module_directory,
    list_input_channels,
    list_output_channels,
)
from rendering import render_template
from steps import STEPS
from steps.records import Step

# An element of a channel in nf-core's `meta.yml` schema: its name, mapped to its properties.
type _Element = dict[str, dict[str, object]]

_YAML_LINE_WIDTH = 120
_EDAM_FORMAT_BY_EXTENSION = {
    "fasta": 1929,
    "html": 2331,
    "jplace": 3464,
    "json": 3464,
    "nwk": 1910,
    "png": 3603,
    "tsv": 3475,
    "txt": 2330,
}


@dataclass(frozen=True, kw_only=True)
class _CondaEnvironment:
    """The equivalent of a stage of the Containerfile: extras of this package, and programs from Bioconda."""

    extras: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()


_TREE_PROGRAMS = ("mafft=7.526", "raxml=8.2.13")
_BASELINE_PROGRAMS = ("mmseqs2=15.6f452", "blast=2.16.0", "kraken2=2.1.3")
_ENVIRONMENT_BY_STAGE = {
    "core": _CondaEnvironment(),
    "trees": _CondaEnvironment(programs=_TREE_PROGRAMS),
    "study": _CondaEnvironment(extras=("study",)),
    "models": _CondaEnvironment(extras=("lm",)),
    "models-and-trees": _CondaEnvironment(extras=("lm",), programs=_TREE_PROGRAMS),
    "models-and-peers": _CondaEnvironment(extras=("lm",), programs=_BASELINE_PROGRAMS),
    "evo2": _CondaEnvironment(extras=("lm",)),
    "evo2-and-study": _CondaEnvironment(extras=("lm", "study")),
}


def render_files() -> dict[str, str]:
    """Return the text of each module's `meta.yml` and `environment.yml`, by its path."""
    files = {}
    for step in STEPS:
        directory = get_module_directory(step)
        metadata = yaml.safe_dump(_describe_module(step), sort_keys=False, width=_YAML_LINE_WIDTH)
        files[f"{directory}/meta.yml"] = render_template("nextflow/meta.yml.j2", metadata=metadata)
        environment = _ENVIRONMENT_BY_STAGE[step.neural_stage or step.stage]
        files[f"{directory}/environment.yml"] = render_template(
            "nextflow/environment.yml.j2", environment=environment, version=__version__
        )
    return files


def _describe_module(step: Step) -> dict[str, object]:
    tool = {"description": "Updates a phylogeny with new sequences, and studies DNA models", "licence": ["MIT"]}
    if step.method_doi:
        tool["doi"] = step.method_doi
    tool["identifier"] = ""

    inputs = [_describe_input(step, channel) for channel in list_input_channels(step)]
    if step.takes_model_name:
        inputs.append(_describe_element("name", "string", "The model's hub name"))
    outputs = {channel.name: [_describe_output(channel)] for channel in list_output_channels(step)}
    outputs["versions_cladeweave"] = [_describe_versions()]

    setting_flags = ", ".join(parameter.key for parameter in step.settings)
    return {
        "name": f"cladeweave_{step.name}",
        "description": f"{step.summary}. Options for `ext.args`: {setting_flags or 'none'}.",
        "keywords": ["phylogenetics", "taxonomy", step.name],
        "tools": [{"cladeweave": tool}],
        "input": inputs,
        "output": outputs,
        "topics": {"versions": [_describe_versions()]},
        "authors": ["cladeweave developers"],
        "maintainers": ["cladeweave developers"],
    }


def _describe_input(step: Step, channel: InputChannel) -> _Element | list[_Element]:
    meta_map = _describe_meta_map(channel.meta_name)
    if not channel.parameters:
        return meta_map
    elements = [meta_map]
    for parameter in channel.parameters:
        description = parameter.help if parameter.required else f"{parameter.help} Pass `[]` to omit it."
        for flag, suffix in get_bundled_suffixes(step, parameter).items():
            description += f" A file in this list whose name ends in `{suffix}` is passed as `{flag}`."
        elements.append(_describe_element(f"{parameter.name}_in", "file", description, ontologies=[]))
    return elements


def _describe_output(channel: OutputChannel) -> list[_Element]:
    description = channel.path.removeprefix("${prefix}").lstrip("._")
    pattern = channel.path.replace("${prefix}", "*")
    if channel.name == DIRECTORY_OUTPUT_NAME:
        element = _describe_element(channel.path, "directory", description, pattern=pattern)
    else:
        edam_format = _EDAM_FORMAT_BY_EXTENSION.get(channel.path.rpartition(".")[2])
        ontologies = [{"edam": f"http://edamontology.org/format_{edam_format}"}] if edam_format else []
        element = _describe_element(channel.path, "file", description, pattern=pattern, ontologies=ontologies)
    return [_describe_meta_map("meta"), element]


def _describe_versions() -> list[_Element]:
    return [
        _describe_element("${task.process}", "string", "The name of the process"),
        _describe_element("cladeweave", "string", "The name of the tool"),
        _describe_element("cladeweave --version", "eval", "The command that prints the tool's version"),
    ]


def _describe_meta_map(name: str) -> _Element:
    return _describe_element(name, "map", "Groovy map of sample information, such as `[ id:'sample1' ]`")


def _describe_element(name: str, element_type: str, description: str, **properties: object) -> _Element:
    return {name: {"type": element_type, "description": description, **properties}}

"""Describe the outputs of a Galaxy tool."""

import re
from dataclasses import dataclass

from steps.records import OutputFile, Step

_DATATYPE_BY_EXTENSION = {"nwk": "newick", "tsv": "tabular", "jplace": "json", "graphml": "xml", "gz": "fasta.gz"}
_JOB_OUTPUT_DIRECTORY = "out"


@dataclass(frozen=True, kw_only=True)
class ToolOutput:
    """A dataset or a collection that a tool produces.

    Attributes:
        name: The output's name in workflows.
        label: The end of the output's label in the history.
        datatype: The Galaxy datatype.
        path: The file, or a collection's directory, relative to the job's working directory.
        discovery_pattern: For a collection, the regular expression that finds and names its elements.
    """

    name: str
    label: str
    datatype: str
    path: str
    discovery_pattern: str | None


def get_datatype(path: str) -> str:
    """Return the Galaxy datatype of a file, from its extension."""
    extension = path.rpartition(".")[2]
    return _DATATYPE_BY_EXTENSION.get(extension, extension)


def get_job_output_path(step: Step) -> str:
    """Return the value of `--out`, relative to the job's working directory."""
    return _JOB_OUTPUT_DIRECTORY if step.output_directory else step.output_files[0].path


def list_tool_outputs(step: Step) -> list[ToolOutput]:
    """Return the outputs of the step's tool, apart from its archive."""
    return [_describe_output(step, output_file) for output_file in step.output_files]


def _describe_output(step: Step, output_file: OutputFile) -> ToolOutput:
    path = f"{_JOB_OUTPUT_DIRECTORY}/{output_file.path}" if step.output_directory else output_file.path
    discovery_pattern = None
    if output_file.is_glob:
        path, _, glob = path.rpartition("/")
        prefix, suffix = glob.split("*")
        # Genomes end in .fna.gz, and no part of that belongs to the element's name.
        discovery_pattern = rf"(?P<designation>{prefix}[^.]+)(\.fna)?{re.escape(suffix)}$"
    return ToolOutput(
        name=f"out_{output_file.name}",
        label=output_file.path.partition("/")[0],
        datatype=get_datatype(output_file.path),
        path=path,
        discovery_pattern=discovery_pattern,
    )

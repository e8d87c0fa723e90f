"""The records of the step table: what the wrappers need to know about a command beyond what click declares."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import click

from cladeweave.cli.main import load_command
from click_introspection import Parameter, read_parameters

type ModelSource = Literal["kmer", "installed", "history", "none"]

_ENGINE_FLAGS = {"--out", "--out-reference", "--threads", "--device"}  # set by the wrapper, never by its user
_MAX_SUMMARY_LENGTH = 200


@dataclass(frozen=True)
class OutputFile:
    """A file that a step writes, or a glob of such files.

    Attributes:
        path: The path or glob, relative to the step's output directory.
        optional: Whether the file may be absent.
        declared_name: The output's name, where the one derived from `path` would clash with another output's.
        flag: The option that names the file, if it is separate from the file that `--out` names.
    """

    path: str
    optional: bool = field(default=False, kw_only=True)
    declared_name: str | None = field(default=None, kw_only=True)
    flag: str | None = field(default=None, kw_only=True)

    @property
    def is_glob(self) -> bool:
        """Whether `path` stands for any number of files."""
        return "*" in self.path

    @property
    def name(self) -> str:
        """The output's name: `calls` for `calls.tsv`, `clade_json` for `clade*.json`, `plots` for `plots/*.png`."""
        if self.declared_name:
            return self.declared_name
        top_level_name = self.path.partition("/")[0]
        stem, _, extension = top_level_name.partition(".")
        return f"{stem.strip('*')}_{extension}" if "*" in stem else stem


@dataclass(frozen=True, kw_only=True)
class Example:
    """A run of a step on the simulated test data, which is both its Galaxy test and the example in its help.

    Attributes:
        arguments: The command line, without `--out`. An earlier step's output is named after that step, such as
            `build`, `place.jplace` or, for an output with its own flag, `classify.evidence.tsv`.
        expected_text: Text that the first output must contain. If None, only the output's size is checked.
        expected_element: If the first output is a glob, the name of the file to check, without its extension.
        exported_files: The files of the output directory that later examples read, and their names in those examples.
    """

    arguments: str
    expected_text: str | None = None
    expected_element: str | None = None
    exported_files: Mapping[str, str] = field(default_factory=dict)

    @property
    def tokens(self) -> list[str]:
        """The arguments as a shell would split them."""
        return shlex.split(self.arguments)


@dataclass(frozen=True, kw_only=True)
class GalaxyOptions:
    """What is particular to a step's Galaxy tool.

    Attributes:
        archive_label: What the tool's tar output holds. Only a tool whose directory other tools read has that output.
        requests_gpu: Whether the tool asks the scheduler for a GPU.
        model_sources: The sources that the form offers for `--model`.
        default_model_source: The source that is selected at first.
        model_replaced_by: The name of an input that, if it is given, makes the command take no `--model`.
        identifier_flags: For an input's flag, the flag that passes each dataset's identifier. Galaxy's file names say
            nothing about their content, so the command cannot derive names from them.
        parameter_help: Help by flag, in place of both the command line's and that in `galaxy_inputs`.
        shows_details: Whether the tool's help has the paragraphs that follow the command's summary.
        extra_tests: The names of further tests, in `templates/galaxy/tests`.
    """

    archive_label: str | None = None
    requests_gpu: bool = False
    model_sources: tuple[ModelSource, ...] = ("installed", "history")
    default_model_source: ModelSource = "installed"
    model_replaced_by: str | None = None
    identifier_flags: Mapping[str, str] = field(default_factory=dict)
    parameter_help: Mapping[str, str] = field(default_factory=dict)
    shows_details: bool = True
    extra_tests: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Step:
    """A command that the workflow engines can run.

    Attributes:
        name: The command's name.
        stage: The stage of `containers/Containerfile` that the step's image is.
        neural_stage: The stage for a trained reference or a neural model, if `stage` lacks PyTorch.
        resources: The size of a Nextflow task: the suffix of a `process_` label in `conf/base.config`.
        output_directory: The name of the directory that the command writes, or None if `--out` names a file.
        output_files: The files in that directory that the wrappers expose, or else the file that `--out` names,
            followed by those with a `flag` of their own.
        positional_arguments: The name and the help text of each positional argument, in order.
        takes_model_name: Whether `--model` is a name on the hub, and so not a directory that the engine stages.
        fallback_model: The `--model` that the Nextflow module passes if its model input is empty.
        has_pipeline_args: Whether the Nextflow pipeline has a `--STEP_args` parameter for the step.
        method_doi: The DOI of the published method that the step implements.
        example: A run on the test data. Every step with a Galaxy tool needs one.
        galaxy: The options of the Galaxy tool, or None if the step has no tool.
    """

    name: str
    stage: str
    neural_stage: str | None = None
    resources: Literal["single", "low", "medium", "high"] = "low"
    output_directory: str | None = None
    output_files: tuple[OutputFile, ...] = ()
    positional_arguments: Mapping[str, str] = field(default_factory=dict)
    takes_model_name: bool = False
    fallback_model: str | None = None
    has_pipeline_args: bool = False
    method_doi: str | None = None
    example: Example | None = None
    galaxy: GalaxyOptions | None = field(default_factory=GalaxyOptions)

    @property
    def command(self) -> click.Command:
        """The click command."""
        return load_command(self.name)

    @property
    def summary(self) -> str:
        """The first sentence of the command's description, without its full stop."""
        return self.command.get_short_help_str(_MAX_SUMMARY_LENGTH).rstrip(".")

    @property
    def neural_image_name(self) -> str | None:
        """The name of the image of `neural_stage`, if the step has one."""
        return f"{self.name}-cuda" if self.neural_stage else None

    @cached_property
    def parameters(self) -> list[Parameter]:
        """The parameters that a user of the wrappers can set."""
        parameters = read_parameters(self.command, self.positional_arguments)
        engine_flags = _ENGINE_FLAGS | self.secondary_outputs.keys()
        return [parameter for parameter in parameters if parameter.flag not in engine_flags]

    @property
    def secondary_outputs(self) -> dict[str, OutputFile]:
        """The output files that an option other than `--out` names, by that option's flag."""
        return {output_file.flag: output_file for output_file in self.output_files if output_file.flag}

    @property
    def inputs(self) -> list[Parameter]:
        """The parameters that are files or directories, which the engine must stage."""
        return [parameter for parameter in self.parameters if self.is_input(parameter)]

    @property
    def settings(self) -> list[Parameter]:
        """The parameters that are not inputs."""
        return [parameter for parameter in self.parameters if not self.is_input(parameter)]

    def is_input(self, parameter: Parameter) -> bool:
        """Return whether the engine must stage the value of `parameter`."""
        if parameter.flag == "--model":
            return not self.takes_model_name
        return parameter.value_type == "path"

    def has_flag(self, flag: str) -> bool:
        """Return whether the command has this option, counting those that the wrappers set themselves."""
        return any(flag in click_parameter.opts for click_parameter in self.command.params)

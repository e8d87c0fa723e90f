"""Generate the process of an nf-core-style module for each step."""

from dataclasses import dataclass

from cladeweave import __version__
from click_introspection import Parameter
from images import DEFAULT_IMAGE_NAMESPACE
from rendering import render_template
from steps import STEPS
from steps.records import Step

# All samples share these inputs, so each has a channel of its own.
_SHARED_INPUT_FLAGS = {"--reference", "--model", "--taxonomy", "--sample-table"}
DIRECTORY_OUTPUT_NAME = "folder"


@dataclass(frozen=True, kw_only=True)
class BundledInput:
    """An optional input whose files are passed in the list of another input, and are identified by their suffix.

    A process has no optional inputs, so a new element in its input tuple would break every pipeline that calls it.

    Attributes:
        host_flag: The flag of the input whose list holds the files.
        suffix: The end of the files' names.
    """

    host_flag: str
    suffix: str


_BUNDLED_INPUTS = {
    "--evidence": BundledInput(host_flag="--calls", suffix=".evidence.tsv"),
    "--partitions": BundledInput(host_flag="--sequences", suffix=".partitions"),
}


@dataclass(frozen=True, kw_only=True)
class InputChannel:
    """An input of a process.

    Attributes:
        meta_name: The name of the channel's meta map: `meta`, `meta2` and so on.
        parameters: The parameters whose files follow the meta map in each tuple. With none, the map stands alone.
    """

    meta_name: str
    parameters: list[Parameter]


@dataclass(frozen=True, kw_only=True)
class OutputChannel:
    """An output of a process.

    Attributes:
        name: The name under which the process emits it.
        path: The path or glob in the task's directory, as a Groovy string that starts with `${prefix}`.
        optional: Whether the output may be absent.
        flag: The option that names the output, if it is separate from the one that `--out` names.
    """

    name: str
    path: str
    optional: bool = False
    flag: str | None = None


def render_files() -> dict[str, str]:
    """Return the text of each module's `main.nf`, by its path."""
    return {f"{get_module_directory(step)}/main.nf": _render_process(step) for step in STEPS}


def get_module_directory(step: Step) -> str:
    """Return the directory of the step's module within the repository."""
    return f"modules/cladeweave/{step.name}"


def list_input_channels(step: Step) -> list[InputChannel]:
    """Return the step's file inputs: a channel of the sample's own files, then one for each shared input."""
    inputs = _list_declared_inputs(step)
    sample_inputs = [parameter for parameter in inputs if parameter.flag not in _SHARED_INPUT_FLAGS]
    parameter_groups = [[parameter] for parameter in inputs if parameter.flag in _SHARED_INPUT_FLAGS]
    if sample_inputs or not parameter_groups:
        parameter_groups.insert(0, sample_inputs)
    return [
        InputChannel(meta_name="meta" if number == 1 else f"meta{number}", parameters=parameters)
        for number, parameters in enumerate(parameter_groups, start=1)
    ]


def get_bundled_suffixes(step: Step, host: Parameter) -> dict[str, str]:
    """Return the file suffix of each input that is passed in the list of `host`, by that input's flag."""
    return {
        flag: bundled_input.suffix
        for flag, bundled_input in _BUNDLED_INPUTS.items()
        if bundled_input.host_flag == host.flag and step.has_flag(flag)
    }


def _list_declared_inputs(step: Step) -> list[Parameter]:
    """Return the inputs that have their own element in an input tuple."""
    bundled_flags = {flag for parameter in step.inputs for flag in get_bundled_suffixes(step, parameter)}
    return [parameter for parameter in step.inputs if parameter.flag not in bundled_flags]


def list_output_channels(step: Step) -> list[OutputChannel]:
    """Return the step's outputs. The first is the file or directory that `--out` names."""
    if step.output_directory is None:
        return [
            OutputChannel(name=output_file.name, path=f"${{prefix}}.{output_file.path}", flag=output_file.flag)
            for output_file in step.output_files
        ]
    directory = f"${{prefix}}_{step.output_directory}"
    channels = [OutputChannel(name=DIRECTORY_OUTPUT_NAME, path=directory)]
    if step.has_flag("--out-reference"):
        channels.append(OutputChannel(name="reference", path=f"{directory}/reference"))
    for output_file in step.output_files:
        path = f"{directory}/{output_file.path}"
        channels.append(OutputChannel(name=output_file.name, path=path, optional=output_file.optional))
    return channels


def _render_process(step: Step) -> str:
    outputs = list_output_channels(step)
    stub_files = [output.path.replace("*", "1") for output in outputs if output.name != DIRECTORY_OUTPUT_NAME]
    stub_directories = []
    if step.output_directory:
        stub_directories = [outputs[0].path, *(path.rpartition("/")[0] for path in stub_files)]
    return render_template(
        "nextflow/main.nf.j2",
        step=step,
        image_namespace=DEFAULT_IMAGE_NAMESPACE,
        version=__version__,
        input_channels=list_input_channels(step),
        declared_inputs=_list_declared_inputs(step),
        bundled_suffixes={parameter.name: get_bundled_suffixes(step, parameter) for parameter in step.inputs},
        outputs=outputs,
        output_path=outputs[0].path,
        stub_directories=stub_directories,
        stub_files=stub_files,
    )

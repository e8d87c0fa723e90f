"""Convert a step's example into the inputs of a Galaxy tool test."""

from dataclasses import dataclass

from click_introspection import Parameter
from galaxy_outputs import get_datatype
from steps.records import Example, Step

# A test selects single genomes where the command line takes their directory. `examples.py` writes these files.
_DATASETS_BY_DIRECTORY = {"genomes": ["genome1.fasta", "genome2.fasta"]}


@dataclass(frozen=True, kw_only=True)
class ExampleInput:
    """The value of a form field in a tool test.

    Attributes:
        parameter: The command's parameter.
        value: The setting, or the names of files in `test-data`. Several are separated by commas.
        datatype: The Galaxy datatype of those files, or None for a setting or the model.
    """

    parameter: Parameter
    value: str
    datatype: str | None = None


def list_example_inputs(step: Step, example: Example) -> list[ExampleInput]:
    """Return the values that the example's arguments give to the fields of the step's form."""
    inputs = []
    for parameter, values in _parse_arguments(step, example).items():
        if parameter.value_type == "path":
            file_names = _list_dataset_files(values)
            datatype = get_datatype(file_names[0])
            inputs.append(ExampleInput(parameter=parameter, value=",".join(file_names), datatype=datatype))
        else:
            inputs.append(ExampleInput(parameter=parameter, value=",".join(values)))
    return inputs


def _parse_arguments(step: Step, example: Example) -> dict[Parameter, list[str]]:
    """Return the example's values by parameter. Click's parser would not do, as the files do not exist yet."""
    parameter_by_flag: dict[str, Parameter] = {}
    for parameter in step.parameters:
        parameter_by_flag |= dict.fromkeys(parameter.all_flags, parameter)
    positional_parameters = (parameter for parameter in step.parameters if parameter.flag is None)

    values: dict[Parameter, list[str]] = {}
    tokens = iter(example.tokens)
    for token in tokens:
        if token not in parameter_by_flag:
            values[next(positional_parameters)] = [token]
            continue
        parameter = parameter_by_flag[token]
        if parameter.value_type == "boolean":
            values[parameter] = ["false" if token == parameter.negative_flag else "true"]
        else:
            values.setdefault(parameter, []).append(next(tokens))
    return values


def _list_dataset_files(paths: list[str]) -> list[str]:
    """Return the files in `test-data` for an example's paths. A path without an extension is a directory."""
    file_names = []
    for path in paths:
        if "." in path:
            file_names.append(path)
        else:
            file_names.extend(_DATASETS_BY_DIRECTORY.get(path, [f"{path}.tar"]))
    return file_names

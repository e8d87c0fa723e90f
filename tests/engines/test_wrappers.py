"""Checks of the generated wrappers that need neither Nextflow nor Galaxy."""

import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

import generate
from cladeweave.cli.main import cladeweave
from galaxy_inputs import OMITTED_FLAGS, list_form_fields
from galaxy_tools import GALAXY_STEPS
from nextflow_modules import list_input_channels
from rendering import convert_to_markdown
from steps import STEPS, UNWRAPPED_COMMANDS
from support import ROOT

for_each_galaxy_step = pytest.mark.parametrize("step", GALAXY_STEPS, ids=lambda step: step.name)


def read_tool(step):
    return ElementTree.parse(ROOT / f"galaxy/tools/{step.name}.xml")


def test_generated_files_are_current():
    stale_paths = [
        path for path, text in generate.render_files().items() if (ROOT / path).read_text(encoding="utf-8") != text
    ]
    assert stale_paths == [], "run `python wrappers/generate.py`"


def test_generated_files_do_not_depend_on_python_parameter_names(monkeypatch):
    expected = generate.render_files()
    for step in STEPS:
        for index, click_parameter in enumerate(step.command.params):
            monkeypatch.setattr(click_parameter, "name", f"renamed_{index}")
        monkeypatch.delitem(vars(step), "parameters")  # clears the cached property
    assert generate.render_files() == expected


def test_every_command_has_module_and_image():
    command_names = set(cladeweave.list_commands(None)) - UNWRAPPED_COMMANDS
    assert {path.name for path in (ROOT / "modules/cladeweave").iterdir()} == command_names

    image_rows = (ROOT / "containers/images.tsv").read_text().splitlines()[1:]
    stage_by_image = dict(row.split("\t") for row in image_rows)
    assert command_names <= set(stage_by_image)
    containerfile = (ROOT / "containers/Containerfile").read_text()
    for stage in stage_by_image.values():
        assert f" AS {stage}\n" in containerfile


@for_each_galaxy_step
def test_galaxy_command_passes_every_option(step):
    tool = read_tool(step)
    passed_flags = set(tool.find("command").text.split())
    passed_flags.update(element.get("truevalue") for element in tool.iter("param"))
    expected_flags = {parameter.flag for parameter in step.parameters if parameter.flag} - OMITTED_FLAGS
    assert expected_flags - passed_flags == set()


@for_each_galaxy_step
def test_galaxy_form_lacks_omitted_options(step):
    form_flags = {element.get("argument") for element in read_tool(step).iter("param")}
    assert form_flags.isdisjoint(OMITTED_FLAGS)


@pytest.mark.parametrize("step", [step for step in STEPS if step.secondary_outputs], ids=lambda step: step.name)
def test_wrappers_set_every_secondary_output(step):
    galaxy_command = read_tool(step).find("command").text
    process = (ROOT / f"modules/cladeweave/{step.name}/main.nf").read_text()
    for flag, output_file in step.secondary_outputs.items():
        assert f"{flag} {output_file.path}" in galaxy_command
        assert f'{flag} "${{prefix}}.{output_file.path}"' in process


@pytest.mark.parametrize(
    ("step_name", "expected_names"),
    [
        ("build", [["sequences", "tree"], ["taxonomy"]]),
        ("classify", [["queries"], ["reference"], ["sample_table"]]),
        ("report", [["tree", "calls", "placements", "grafted"], ["reference"]]),
    ],
)
def test_module_inputs_are_those_that_existing_pipelines_pass(step_name, expected_names):
    [step] = [step for step in STEPS if step.name == step_name]
    channels = list_input_channels(step)
    assert [[parameter.name for parameter in channel.parameters] for channel in channels] == expected_names


def test_galaxy_help_for_unknown_flag_is_rejected():
    step = GALAXY_STEPS[0]
    options = replace(step.galaxy, parameter_help={"--no-such-flag": "Help."})
    with pytest.raises(ValueError, match="--no-such-flag"):
        list_form_fields(step, options)


def test_help_text_is_converted_to_markdown():
    actual = convert_to_markdown("Give --sample-table or `embed --ids *`, as <name> or *.fa.")
    assert actual == r"Give `--sample-table` or `embed --ids *`, as \<name> or \*.fa."


def test_pipeline_reads_exactly_the_schema_parameters():
    schema = json.loads((ROOT / "nextflow_schema.json").read_text())
    expected_names = set()
    for group in schema["$defs"].values():
        expected_names.update(group["properties"])

    actual_names = set()
    for path in [ROOT / "main.nf", ROOT / "nextflow.config", *ROOT.glob("workflows/*.nf"), *ROOT.glob("conf/*")]:
        # The lookahead excludes method calls and the file name params.config.
        actual_names.update(re.findall(r"\bparams\.(\w+)\b(?![(']|\.config)", path.read_text()))
    assert actual_names == expected_names

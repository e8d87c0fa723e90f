"""Generate a Galaxy tool for each step. A directory, such as a reference, is one tar dataset."""

from cladeweave import __version__
from click_introspection import read_paragraphs
from galaxy_inputs import list_form_fields
from galaxy_outputs import get_job_output_path, list_tool_outputs
from galaxy_tests import list_example_inputs
from rendering import render_template
from steps import STEPS
from steps.records import Step

GALAXY_STEPS = [step for step in STEPS if step.galaxy]


def render_files() -> dict[str, str]:
    """Return the text of each tool and of the version macro, by its path."""
    files = {f"galaxy/tools/{step.name}.xml": _render_tool(step) for step in GALAXY_STEPS}
    files["galaxy/tools/version_macros.xml"] = render_template("galaxy/version_macros.xml.j2", version=__version__)
    return files


def _render_tool(step: Step) -> str:
    if step.galaxy is None or step.example is None:
        raise ValueError(f"step {step.name} needs both galaxy and example to have a Galaxy tool")
    fields = list_form_fields(step, step.galaxy)
    command = render_template(
        "galaxy/command.cheetah.j2", step=step, fields=fields, output_path=get_job_output_path(step)
    )
    paragraphs = read_paragraphs(step.command)
    return render_template(
        "galaxy/tool.xml.j2",
        step=step,
        command=command,
        fields=sorted(fields, key=lambda field: not step.is_input(field.parameter)),  # datasets before settings
        outputs=list_tool_outputs(step),
        example_inputs=list_example_inputs(step, step.example),
        paragraphs=paragraphs if step.galaxy.shows_details else paragraphs[:1],
    )

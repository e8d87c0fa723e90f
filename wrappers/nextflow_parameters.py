"""Generate the Nextflow pipeline's parameter schema, and the configuration that sets their defaults."""

import json

from cladeweave import __version__
from images import DEFAULT_IMAGE_NAMESPACE
from rendering import render_template
from steps import STEPS

# The JSON Schema of each parameter, by the parameter's name.
type _Properties = dict[str, dict[str, object]]


def _define_parameter(json_type: str, description: str, **keywords: object) -> dict[str, object]:
    return {"type": json_type, "description": description, **keywords}


def _define_input_path(description: str, path_format: str = "file-path", **keywords: object) -> dict[str, object]:
    return _define_parameter("string", description, format=path_format, exists=True, **keywords)


_INPUT_PARAMETERS = {
    "simulate": _define_parameter(
        "string", "Options for `cladeweave simulate`, whose output then replaces all inputs."
    ),
    "workflow": _define_parameter(
        "string", "The workflow to run.", default="update", enum=["update", "phylotune", "study"]
    ),
    "input": _define_input_path(
        "The sample sheet: a CSV file with the columns sample and fasta.", schema="assets/schema_input.json"
    ),
    "outdir": _define_parameter("string", "The directory for the results.", format="directory-path"),
    "reference": _define_input_path(
        "A directory that `cladeweave build` wrote, in place of --sequences.", "directory-path"
    ),
    "sequences": _define_parameter("string", "The reference's markers: a file, a directory or a glob."),
    "tree": _define_input_path("The tree, in Newick or NEXUS."),
    "taxonomy": _define_input_path("A table of ids with their taxa."),
    "sample_table": _define_input_path("A table of records and the sample that each belongs to."),
    "grow": _define_parameter("boolean", "Update in one task, and also write the grown reference.", default=False),
    "query_taxonomy": _define_input_path("A table of the samples' own lineages. It requires --grow."),
    "model": _define_parameter(
        "string",
        "kmer, a hub name or a directory. The phylotune workflow also accepts pretrain, which trains a new model.",
    ),
    "random_weights": _define_parameter("boolean", "Also embed with untrained weights, as a control.", default=False),
}
_STEP_PARAMETERS = {
    "samples_per_shard": _define_parameter(
        "integer", "The number of samples in one task of classify and place.", default=2000, minimum=1
    ),
    "genomes_per_shard": _define_parameter(
        "integer", "The approximate maximum number of genomes in one task of windows and embed.", default=200, minimum=1
    ),
    "query_args": _define_parameter("string", "Options for every step that reads queries, such as --on-existing skip."),
    "analysis_args": _define_parameter("string", "Options for every analysis, such as --seed 1."),
}
_ENGINE_PARAMETERS = {
    "images": _define_parameter(
        "string",
        "The registry and namespace of the images. The default is that of containers/build.",
        default=DEFAULT_IMAGE_NAMESPACE,
    ),
    "image_version": _define_parameter("string", "The images' tag.", default=__version__),
    "gpu": _define_parameter(
        "boolean", "Request a GPU for the steps that run a neural model. The gpu profile sets this.", default=False
    ),
    "queue": _define_parameter("string", "The queue, for Slurm and AWS Batch."),
    "gpu_queue": _define_parameter("string", "The queue or pool for the steps that use a GPU."),
    "region": _define_parameter("string", "The cloud region or location."),
    "project": _define_parameter("string", "The Google Cloud project."),
    "batch_account": _define_parameter("string", "The Azure Batch account."),
    "storage_account": _define_parameter("string", "The Azure storage account."),
}


def render_files() -> dict[str, str]:
    """Return the text of `nextflow_schema.json` and `conf/params.config`, by their paths."""
    groups = {
        "inputs": _INPUT_PARAMETERS,
        "steps": _STEP_PARAMETERS | _define_step_args(),
        "engines": _ENGINE_PARAMETERS,
    }
    return {
        "nextflow_schema.json": _render_schema(groups),
        "conf/params.config": render_template("nextflow/params.config.j2", groups=groups),
    }


def _define_step_args() -> _Properties:
    """Return the `--STEP_args` parameters, through which a user can give any option of a step."""
    properties = {}
    for step in STEPS:
        if step.has_pipeline_args:
            help_text = render_template("nextflow/step_args_help.md.j2", step=step).rstrip()
            description = f"Additional options for `cladeweave {step.name}`."
            properties[f"{step.name}_args"] = _define_parameter("string", description, help_text=help_text)
    return properties


def _render_schema(groups: dict[str, _Properties]) -> str:
    definitions: dict[str, dict[str, object]] = {
        name: {"title": name.capitalize(), "type": "object", "properties": properties}
        for name, properties in groups.items()
    }
    definitions["inputs"]["required"] = ["outdir"]
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "cladeweave pipeline parameters",
        "description": "Generated by wrappers/generate.py from the command's own options.",
        "type": "object",
        "$defs": definitions,
        "allOf": [{"$ref": f"#/$defs/{name}"} for name in definitions],
    }
    return json.dumps(schema, indent=2) + "\n"

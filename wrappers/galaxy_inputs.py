"""Describe the form of a Galaxy tool: its fields, their datatypes and their help."""

from dataclasses import dataclass

from click_introspection import Parameter
from steps.records import GalaxyOptions, Step

# A form must not decide whether a model's code may run. Names come from the datasets' identifiers, and --cds matches
# files by their names, which Galaxy does not keep.
OMITTED_FLAGS = {"--trust-remote-code", "--marker", "--name", "--cds"}


@dataclass(frozen=True)
class DatasetInput:
    """An input as Galaxy presents it.

    Attributes:
        formats: The accepted Galaxy datatypes, separated by commas.
        help: The help text. The command line's would not do, as it speaks of paths, directories and repeated options.
        keeps_name: Whether the command reads the dataset through a symbolic link that is named after its identifier.
            Galaxy's own file names are meaningless, and the command may derive a sample's name from the file's name.
    """

    formats: str
    help: str
    keeps_name: bool = False

    @property
    def is_archive(self) -> bool:
        """Whether the dataset is a tar archive of a directory, which the job must extract."""
        return self.formats == _ARCHIVE


@dataclass(frozen=True, kw_only=True)
class FormField:
    """A field of a tool's form.

    Attributes:
        parameter: The command's parameter that the field sets.
        help: The field's help text.
        dataset: The dataset that the field selects, or None for a setting or the model.
    """

    parameter: Parameter
    help: str
    dataset: DatasetInput | None

    @property
    def is_model(self) -> bool:
        """Whether the field is the conditional that selects a model from one of several sources."""
        return self.parameter.flag == "--model"


_ARCHIVE = "tar"
_SEQUENCES = "fasta,fasta.gz,fastqsanger,fastqsanger.gz,genbank,genbank.gz,phylip,stockholm"
_TABLE = "tabular,tsv,csv,txt"
_TREE = "newick,nhx,nex,txt"
_VECTORS = "safetensors,tabular"

# By `Parameter.key`. A step's `GalaxyOptions.parameter_help` overrides the help.
_DATASET_INPUTS = {
    "--analyses": DatasetInput(
        _ARCHIVE, "The archives from the cladeweave tools layers, geodesic, subspace, umap and composition."
    ),
    "--calls": DatasetInput("tabular", "The tables from the tool cladeweave classify."),
    "--clades": DatasetInput(_ARCHIVE, "The archives from the tool cladeweave clades."),
    "--distances": DatasetInput(_VECTORS, "The distances from the tool cladeweave distances."),
    "--embeddings": DatasetInput(_VECTORS, "The embeddings from the tool cladeweave embed, or tables of vectors."),
    "--evidence": DatasetInput(
        "tabular", "The evidence from the tool cladeweave classify. Without it, the page shows only the flags."
    ),
    "--genomes": DatasetInput(_SEQUENCES, "One dataset per genome, named like its tip in the tree."),
    "--grafted": DatasetInput(_ARCHIVE, "The archive from the tool cladeweave graft, if that tool made the tree."),
    "--map": DatasetInput("safetensors", "The map from the tool cladeweave subspace."),
    "--partitions": DatasetInput("txt", "The columns of each marker in a supermatrix, in RAxML or NEXUS format."),
    "--placements": DatasetInput("json", "The placements from the tool cladeweave place."),
    "--queries": DatasetInput(
        _SEQUENCES, "Unaligned sequences. Records with the same id are one sample.", keeps_name=True
    ),
    "--query-taxonomy": DatasetInput(
        _TABLE,
        "A table of the samples' own lineages, which are checked against the calls and kept in the grown reference.",
    ),
    "--random-embeddings": DatasetInput(
        _VECTORS, "The embeddings from the tool cladeweave embed with random weights, as a control."
    ),
    "--reference": DatasetInput(_ARCHIVE, "The archive from the cladeweave tool build, update, edit or train."),
    "--remove": DatasetInput(_TABLE, "The names of the tips to remove, one per line."),
    "--rename": DatasetInput(_TABLE, "A table of old and new tip names."),
    "--sample-table": DatasetInput(_TABLE, "A table of records and the sample that each belongs to."),
    "--sequences": DatasetInput(f"{_SEQUENCES},nex", "Sequences, aligned or not."),
    "--taxonomy": DatasetInput(_TABLE, "A table of ids with one column per rank, or with one column of lineages."),
    "--tree": DatasetInput(_TREE, "A tree with branch lengths, in Newick or NEXUS."),
    "--windows": DatasetInput(_ARCHIVE, "The archives from the tool cladeweave windows."),
    "first": DatasetInput(_TREE, "The first tree, in Newick or NEXUS."),
    "second": DatasetInput(_TREE, "The second tree, in Newick or NEXUS."),
}


def list_form_fields(step: Step, options: GalaxyOptions) -> list[FormField]:
    """Return the fields of the step's form, in the order of the command's parameters.

    Raises:
        ValueError: If `options` declares help for a flag that the command does not have.
    """
    unknown_flags = options.parameter_help.keys() - {parameter.key for parameter in step.parameters}
    if unknown_flags:
        raise ValueError(f"parameter_help of step {step.name} has unknown flags: {sorted(unknown_flags)}")
    fields = []
    for parameter in step.parameters:
        if parameter.flag in OMITTED_FLAGS:
            continue
        dataset = _DATASET_INPUTS[parameter.key] if parameter.value_type == "path" else None
        fields.append(FormField(parameter=parameter, help=_compose_help(parameter, dataset, options), dataset=dataset))
    return fields


def _compose_help(parameter: Parameter, dataset: DatasetInput | None, options: GalaxyOptions) -> str:
    if parameter.key in options.parameter_help:
        sentences = [options.parameter_help[parameter.key]]
    elif dataset:
        sentences = [dataset.help]
    else:
        sentences = [parameter.help.replace("`", "")]  # a field's help is not Markdown
    if parameter.default_description:
        sentences.append(f"By default: {parameter.default_description}.")
    if parameter.multiple and not dataset:
        sentences.append("Separate several values with commas.")
    return " ".join(sentences)

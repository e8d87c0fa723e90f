"""The steps of PhyloTune."""

from steps.common import PHYLOTUNE_DOI, PLOTTED_REPORT_FILES, QUERY_ARGUMENTS
from steps.records import Example, GalaxyOptions, OutputFile, Step

_CLADE_FILES = OutputFile("clade*.json", optional=True)

STEPS = [
    Step(
        name="pretrain",
        stage="models",
        resources="medium",
        output_directory="model",
        output_files=(OutputFile("metrics.json"),),
        has_pipeline_args=True,
        example=Example(arguments="--sequences marker1.fasta --steps 20", expected_text='"steps": 20'),
        galaxy=GalaxyOptions(archive_label="model"),
    ),
    Step(
        name="train",
        stage="models",
        resources="medium",
        output_directory="trained",
        output_files=(OutputFile("training.json"),),
        has_pipeline_args=True,
        method_doi=PHYLOTUNE_DOI,
        example=Example(
            arguments="--reference build --model pretrain --epochs 1 --probe-epochs 5", expected_text="two steps"
        ),
        galaxy=GalaxyOptions(
            archive_label="trained reference",
            requests_gpu=True,
            shows_details=False,  # they describe resuming, and every Galaxy job starts in an empty directory
        ),
    ),
    Step(
        name="clades",
        stage="core",
        output_directory="clades",
        output_files=(OutputFile("clades.tsv"), OutputFile("placements.jplace"), _CLADE_FILES),
        has_pipeline_args=True,
        method_doi=PHYLOTUNE_DOI,
        example=Example(
            arguments=f"{QUERY_ARGUMENTS} --calls classify.tsv",
            expected_text="clade0001",
            exported_files={"placements.jplace": "clades.jplace"},
        ),
        galaxy=GalaxyOptions(archive_label="clades"),
    ),
    Step(
        name="regions",
        stage="core",
        neural_stage="models",
        output_directory="regions",
        output_files=(OutputFile("regions.tsv"), _CLADE_FILES),
        has_pipeline_args=True,
        method_doi=PHYLOTUNE_DOI,
        example=Example(arguments="--reference train --clades clades", expected_text="clade0001"),
        galaxy=GalaxyOptions(archive_label="regions"),
    ),
    Step(
        name="subtree",
        stage="trees",
        output_directory="subtrees",
        output_files=(OutputFile("clade*.nwk", optional=True), _CLADE_FILES),
        has_pipeline_args=True,
        method_doi=PHYLOTUNE_DOI,
        example=Example(
            arguments="--clades regions --program fasttree", expected_text="species", expected_element="clade0001"
        ),
        galaxy=GalaxyOptions(
            archive_label="subtrees",
            parameter_help={"--clades": "The archives from the tool cladeweave clades or cladeweave regions."},
        ),
    ),
    Step(
        name="graft",
        stage="core",
        output_directory="grafted",
        output_files=(OutputFile("samples.tsv"), OutputFile("tree.nwk"), OutputFile("moved_splits.tsv")),
        method_doi=PHYLOTUNE_DOI,
        example=Example(
            arguments="--reference build --clades subtree --placements clades.jplace", expected_text="rebuilt"
        ),
        galaxy=GalaxyOptions(
            archive_label="grafted clades",
            parameter_help={
                "--clades": "The archives from the tool cladeweave subtree.",
                "--placements": "The placements from the tool cladeweave clades.",
            },
        ),
    ),
    Step(
        name="evaluate",
        stage="models-and-peers",
        resources="medium",
        output_directory="evaluation",
        output_files=(
            *PLOTTED_REPORT_FILES,
            OutputFile("units.tsv"),
            OutputFile("scores.tsv"),
            OutputFile("taxa.tsv"),
            OutputFile("curves.tsv"),
        ),
        method_doi=PHYLOTUNE_DOI,
        example=Example(arguments="--reference build --no-peers", expected_text="unit_score"),
        galaxy=GalaxyOptions(
            model_sources=("installed", "history", "none"),
            default_model_source="none",
            parameter_help={"--training-size": "Also train on this number of samples."},
        ),
    ),
    Step(
        name="attention",
        stage="models",
        output_directory="attention",
        output_files=(*PLOTTED_REPORT_FILES, OutputFile("attention.tsv")),
        method_doi=PHYLOTUNE_DOI,
        example=Example(arguments="--reference train", expected_text="heterozygosity"),
        galaxy=GalaxyOptions(parameter_help={"--reference": "The archive from the tool cladeweave train."}),
    ),
]

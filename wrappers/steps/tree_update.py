"""The steps that simulate data, build a reference and update its tree."""

from steps.common import PHYLOTUNE_DOI, QUERY_ARGUMENTS, REPORT_FILES, TREE_AND_TAXONOMY_ARGUMENTS
from steps.records import Example, GalaxyOptions, OutputFile, Step

_UPDATE_REPORT_FILES = (
    *REPORT_FILES,
    OutputFile("placements.tsv", declared_name="placement_table"),
    OutputFile("itol.txt"),
    OutputFile("candidates.tsv"),
)

STEPS = [
    Step(
        name="simulate",
        stage="core",
        output_directory="simulated",
        output_files=(
            OutputFile("tree.nwk"),
            OutputFile("taxonomy.tsv"),
            OutputFile("true_tree.nwk"),
            OutputFile("queries.fasta", optional=True),
            OutputFile("unaligned/*.fasta"),
            OutputFile("genomes/*.gz", optional=True),
        ),
        example=Example(arguments="--tips 20", expected_text="species"),
    ),
    Step(
        name="build",
        stage="core",
        resources="medium",
        output_directory="reference",
        output_files=(
            OutputFile("checks.json"),
            OutputFile("accuracy.tsv", optional=True),
            OutputFile("non_monophyletic.tsv", optional=True),
            OutputFile("likely_mislabelled.tsv", optional=True),
        ),
        has_pipeline_args=True,
        example=Example(arguments=f"--sequences marker1.fasta {TREE_AND_TAXONOMY_ARGUMENTS}", expected_text="marker1"),
        galaxy=GalaxyOptions(
            archive_label="reference",
            identifier_flags={"--sequences": "--marker"},
            parameter_help={
                "--sequences": "One dataset per marker, aligned or not. The dataset's name is the marker's name.",
                "--tree": "The tree to add to, in Newick or NEXUS. Without one, the reference can only classify.",
            },
        ),
    ),
    Step(
        name="update",
        stage="trees",
        neural_stage="models-and-trees",
        resources="medium",
        output_directory="update",
        output_files=(
            OutputFile("tree.nwk"),
            OutputFile("calls.tsv"),
            OutputFile("placements.jplace"),
            *_UPDATE_REPORT_FILES,
            OutputFile("conflicts.tsv", optional=True),
            OutputFile("samples.tsv", optional=True),
            OutputFile("moved_splits.tsv", optional=True),
            OutputFile("evidence.tsv"),
        ),
        has_pipeline_args=True,
        method_doi=PHYLOTUNE_DOI,
        example=Example(arguments=QUERY_ARGUMENTS, expected_text="species"),
        galaxy=GalaxyOptions(archive_label="grown reference"),
    ),
    Step(
        name="split",
        stage="core",
        resources="single",
        output_directory="shards",
        output_files=(OutputFile("shard*.fasta"),),
        has_pipeline_args=True,
        example=Example(
            arguments=f"{QUERY_ARGUMENTS} --shard-size 2", expected_text="species", expected_element="shard000001"
        ),
    ),
    Step(
        name="classify",
        stage="core",
        neural_stage="models",
        output_files=(OutputFile("calls.tsv"), OutputFile("evidence.tsv", flag="--out-evidence")),
        has_pipeline_args=True,
        example=Example(arguments=QUERY_ARGUMENTS, expected_text="Genus"),
        galaxy=GalaxyOptions(extra_tests=("invalid_reference",)),
    ),
    Step(
        name="place",
        stage="core",
        output_files=(OutputFile("placements.jplace"),),
        has_pipeline_args=True,
        example=Example(arguments=QUERY_ARGUMENTS, expected_text="edge_num"),
    ),
    Step(
        name="insert",
        stage="core",
        output_files=(OutputFile("tree.nwk"),),
        example=Example(arguments="--reference build --placements place.jplace", expected_text="species"),
    ),
    Step(
        name="report",
        stage="core",
        resources="single",
        output_directory="report",
        output_files=_UPDATE_REPORT_FILES,
        example=Example(
            arguments="--reference build --tree insert.nwk --calls classify.tsv --evidence classify.evidence.tsv "
            "--placements place.jplace",
            expected_text='"inserted": 4',
        ),
        galaxy=GalaxyOptions(
            parameter_help={
                "--tree": "The tree from the tool cladeweave insert or cladeweave graft.",
                "--placements": "The placements from the tool cladeweave place or cladeweave clades.",
            }
        ),
    ),
    Step(
        name="edit",
        stage="core",
        output_directory="edited",
        output_files=(OutputFile("tree.nwk"), OutputFile("tips.tsv")),
        example=Example(arguments="--reference build --remove remove.txt", expected_text="species"),
        galaxy=GalaxyOptions(archive_label="edited reference"),
    ),
    Step(
        name="compare",
        stage="core",
        resources="single",
        output_files=(OutputFile("comparison.json"),),
        positional_arguments={
            "first": "The first tree, in Newick or NEXUS.",
            "second": "The second tree, in Newick or NEXUS.",
        },
        example=Example(arguments="tree.nwk insert.nwk", expected_text='"rf": 0'),
    ),
]

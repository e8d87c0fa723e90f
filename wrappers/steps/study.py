"""The steps that study a DNA model's embeddings."""

from steps.common import PLOTTED_REPORT_FILES, TREE_AND_TAXONOMY_ARGUMENTS
from steps.records import Example, GalaxyOptions, OutputFile, Step

_EMBEDDING_ARGUMENTS = "--embeddings embed.safetensors"

# The command line's help for these options mentions repeating an option and --cds, neither of which Galaxy offers.
_LAYER_HELP = {"--layer": "The index of the block whose output is the embedding, counting from 0, or 'all'."}
_CODONS_HELP = {"--codons": "Predict genes, and tabulate their codon usage."}

STEPS = [
    Step(
        name="windows",
        stage="study",
        output_directory="windows",
        output_files=(
            OutputFile("genomes.tsv"),
            OutputFile("windows.fasta"),
            OutputFile("kmers.tsv", optional=True),
            OutputFile("codons.tsv", optional=True),
        ),
        has_pipeline_args=True,
        example=Example(
            arguments="--genomes genomes --window 500 --no-codons",
            expected_text="genome2",
            exported_files={"windows.fasta": "windows.fasta"},
        ),
        galaxy=GalaxyOptions(
            archive_label="windows", identifier_flags={"--genomes": "--name"}, parameter_help=_CODONS_HELP
        ),
    ),
    Step(
        name="download",
        stage="models",
        resources="single",
        output_directory="model",
        takes_model_name=True,
        galaxy=None,  # Galaxy jobs download nothing
    ),
    Step(
        name="check",
        stage="evo2",
        resources="high",
        output_files=(OutputFile("parity.json"),),
        galaxy=None,  # it checks an installation, and analyses no data
    ),
    Step(
        name="embed",
        stage="core",
        neural_stage="evo2",
        resources="medium",
        output_files=(OutputFile("embeddings.safetensors"),),
        fallback_model="kmer",
        has_pipeline_args=True,
        example=Example(arguments="--sequences windows.fasta --model kmer --per-genome"),
        galaxy=GalaxyOptions(
            requests_gpu=True,
            model_sources=("kmer", "installed", "history"),
            default_model_source="kmer",
            parameter_help=_LAYER_HELP
            | {"--sequences": "The sequences to embed, such as the windows from the tool cladeweave windows."},
            shows_details=False,  # they describe resuming, and every Galaxy job starts in an empty directory
            extra_tests=("installed_model",),
        ),
    ),
    Step(
        name="distances",
        stage="core",
        output_files=(OutputFile("distances.safetensors"),),
        has_pipeline_args=True,
        example=Example(arguments=f"--tree tree.nwk {_EMBEDDING_ARGUMENTS}"),
    ),
    Step(
        name="layers",
        stage="study",
        output_directory="layers",
        output_files=(*PLOTTED_REPORT_FILES, OutputFile("layers.tsv")),
        has_pipeline_args=True,
        example=Example(arguments=f"{_EMBEDDING_ARGUMENTS} --taxonomy taxonomy.tsv", expected_text="balanced_accuracy"),
        galaxy=GalaxyOptions(archive_label="layers"),
    ),
    Step(
        name="geodesic",
        stage="study",
        resources="medium",
        output_directory="geodesic",
        output_files=(
            *PLOTTED_REPORT_FILES,
            OutputFile("neighbours.tsv"),
            OutputFile("outliers.tsv", optional=True),
            OutputFile("graph.graphml"),
        ),
        has_pipeline_args=True,
        example=Example(arguments=f"{_EMBEDDING_ARGUMENTS} --distances distances.safetensors", expected_text="least_k"),
        galaxy=GalaxyOptions(archive_label="geodesic"),
    ),
    Step(
        name="subspace",
        stage="study",
        resources="medium",
        output_directory="subspace",
        output_files=(
            *PLOTTED_REPORT_FILES,
            OutputFile("map.safetensors"),
            OutputFile("subspace.tsv"),
            OutputFile("holdouts.tsv"),
            OutputFile("sweep.tsv", optional=True),
        ),
        has_pipeline_args=True,
        example=Example(
            arguments=f"{_EMBEDDING_ARGUMENTS} --tree tree.nwk --dimensions 3",
            expected_text="heldout_pearson",
            exported_files={"map.safetensors": "map.safetensors"},
        ),
        galaxy=GalaxyOptions(archive_label="subspace"),
    ),
    Step(
        name="project",
        stage="core",
        resources="single",
        output_files=(OutputFile("projected.safetensors"),),
        example=Example(arguments=f"{_EMBEDDING_ARGUMENTS} --map map.safetensors"),
    ),
    Step(
        name="umap",
        stage="study",
        output_directory="umap",
        output_files=(*PLOTTED_REPORT_FILES, OutputFile("umap.tsv")),
        has_pipeline_args=True,
        example=Example(arguments=f"{_EMBEDDING_ARGUMENTS} --taxonomy taxonomy.tsv", expected_text="coloured_by"),
        galaxy=GalaxyOptions(archive_label="umap"),
    ),
    Step(
        name="composition",
        stage="study",
        output_directory="composition",
        output_files=(*PLOTTED_REPORT_FILES, OutputFile("composition.tsv")),
        has_pipeline_args=True,
        example=Example(
            arguments=f"{_EMBEDDING_ARGUMENTS} --windows windows --map map.safetensors", expected_text="xgboost_pearson"
        ),
        galaxy=GalaxyOptions(archive_label="composition"),
    ),
    Step(
        name="gather",
        stage="study",
        resources="single",
        output_directory="study",
        output_files=PLOTTED_REPORT_FILES,
        example=Example(arguments="--analyses geodesic --analyses subspace", expected_text="heldout_pearson"),
    ),
    Step(
        name="study",
        stage="study",
        neural_stage="evo2-and-study",
        resources="medium",
        output_directory="study",
        output_files=(
            *PLOTTED_REPORT_FILES,
            OutputFile("embeddings.safetensors", optional=True),
            OutputFile("map.safetensors", optional=True),
            OutputFile("subspace.tsv", optional=True),
            OutputFile("neighbours.tsv"),
            OutputFile("outliers.tsv", optional=True),
        ),
        example=Example(
            arguments=f"{_EMBEDDING_ARGUMENTS} {TREE_AND_TAXONOMY_ARGUMENTS} --dimensions 3",
            expected_text="heldout_pearson",
        ),
        galaxy=GalaxyOptions(
            model_sources=("kmer", "installed", "history"),
            default_model_source="kmer",
            model_replaced_by="embeddings",
            identifier_flags={"--genomes": "--name"},
            parameter_help=_LAYER_HELP | _CODONS_HELP,
        ),
    ),
]

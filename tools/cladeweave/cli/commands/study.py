from pathlib import Path
from typing import Any

import click

from cladeweave.cli import model_options, options, study_options
from cladeweave.cli.option_values import OptionValues
from cladeweave.cli.study_summaries import print_study_summary
from cladeweave.runtime.extras import require_extra


@click.command("study")
@study_options.genomes(required=False)
@model_options.model(required=False)
@study_options.embeddings(required=False)
@study_options.tree
@options.taxonomy
@study_options.allow_unmatched
@study_options.sampling
@model_options.encoder
@click.option(
    "--random-weights", "random_control", is_flag=True, help="Also embed with untrained weights, as a control."
)
@study_options.controls
@study_options.k
@study_options.dimensions
@study_options.umap
@study_options.results
def command(output_path: Path, random_control: bool, threads: int, **values: Any) -> None:
    """Test whether a model's embeddings follow the tree of life.

    This runs windows, embed, distances, layers, geodesic, subspace, umap and composition in one process. Give
    either --genomes with --model, or --embeddings.
    """
    _check_combination(values, random_control)
    require_extra("study")
    from cladeweave.encoders.protocol import EncoderSettings
    from cladeweave.pipelines.genomes import GenomeFiles
    from cladeweave.pipelines.study import GenomeSource, StudyFiles, run_study
    from cladeweave.study.settings import AnalysisSettings, WindowSettings

    layers = values["layers"]
    layer = layers[0] if isinstance(layers, tuple) and len(layers) == 1 else None
    with OptionValues(values) as option_values:
        genomes = GenomeSource(
            files=option_values.build(GenomeFiles),
            encoder=option_values.build(EncoderSettings),
            windows=option_values.build(WindowSettings),
            random_control=random_control,
        )
        files = option_values.build(StudyFiles, layer=layer)
        settings = option_values.build(AnalysisSettings)
    metrics = run_study(files, genomes if values["genomes"] else None, output_path, settings, threads=threads)
    print_study_summary(metrics, output_path)


def _check_combination(values: dict[str, Any], random_control: bool) -> None:
    has_genomes = bool(values["genomes"])
    if has_genomes == bool(values["embeddings"]) or has_genomes != bool(values["model"]):
        raise click.UsageError("Give either --genomes with --model, or --embeddings alone.")
    if has_genomes and (values["windows"] or values["random_embeddings"]):
        raise click.UsageError("--windows and --random-embeddings go with --embeddings, not with --genomes.")
    if random_control and not has_genomes:
        raise click.UsageError("--random-weights goes with --genomes; with --embeddings, give --random-embeddings.")

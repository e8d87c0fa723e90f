from pathlib import Path

import click

from cladeweave.cli import options, study_options
from cladeweave.cli.terminal import print_message


@click.command("distances")
@study_options.tree
@study_options.embeddings(required=False)
@study_options.genomes(required=False)
@options.taxonomy
@study_options.allow_unmatched
@study_options.matrix_output
@options.threads
def command(
    tree: Path,
    embeddings: tuple[Path, ...],
    genomes: tuple[Path, ...],
    taxonomy: Path | None,
    allow_unmatched: bool,
    output_path: Path,
    threads: int,
) -> None:
    """Compute the path length in the tree between every two species.

    The species are those of --embeddings or --genomes or, with neither, all tips. With --taxonomy, a genome that
    is not a tip is matched to the tip of its species.
    """
    from cladeweave.pipelines.distances import run_distances

    distances = run_distances(
        tree,
        output_path,
        embedding_paths=embeddings,
        genome_paths=genomes,
        taxonomy_path=taxonomy,
        allow_unmatched=allow_unmatched,
    )
    print_message(f"Wrote the distances between {len(distances.ids):,} species to {output_path}")

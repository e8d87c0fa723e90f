"""The `distances` command, which writes the path length between every two species."""

from collections.abc import Sequence
from pathlib import Path

from cladeweave.core.matrix import LabelledMatrix
from cladeweave.io.genomes import open_genomes
from cladeweave.io.matrices import open_embeddings, write_matrix
from cladeweave.io.newick import read_tree
from cladeweave.io.outputs import stage_file
from cladeweave.io.taxonomy import read_taxonomy
from cladeweave.study.tips import compute_tree_distances, match_tips


def run_distances(
    tree_path: Path,
    output_path: Path,
    *,
    embedding_paths: Sequence[Path] = (),
    genome_paths: Sequence[Path] = (),
    taxonomy_path: Path | None = None,
    allow_unmatched: bool = False,
) -> LabelledMatrix:
    """Write and return the distances between the given genomes and embeddings or, given neither, between all tips."""
    with stage_file(output_path, [tree_path, *embedding_paths, *genome_paths, taxonomy_path]) as staged_path:
        tree = read_tree(tree_path)
        genome_ids = list(open_genomes(genome_paths))
        if embedding_paths:
            genome_ids += open_embeddings(embedding_paths).load_ids()
        taxonomy = read_taxonomy(taxonomy_path) if taxonomy_path else None
        matches = match_tips(genome_ids or tree.tip_names, tree, taxonomy, str(tree_path))
        if not allow_unmatched:
            matches.check_all_matched()
        distances = compute_tree_distances(tree, matches.tip_by_genome)
        write_matrix(distances, "distances", staged_path)
    return distances

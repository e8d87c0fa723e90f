import numpy as np
import pytest

from support import generate_dna, mutate_sequence, run_command, write_file


@pytest.fixture(scope="session")
def distinct_genera_directory(tmp_path_factory):
    """Data that a tiny model can learn in seconds, with its `reference` and a pretrained `model`.

    It has 4 families of 3 genera. Each genus has 8 reference species and 2 queries, which are named `GENUS_NUMBER`.
    """
    directory = tmp_path_factory.mktemp("distinct_genera")
    rng = np.random.default_rng(1)
    sequences = {}
    queries = {}
    taxonomy_lines = ["id\tfamily\tgenus\n"]
    for family in "ABCD":
        family_sequence = generate_dna(200, rng)
        for genus in (f"{family}x", f"{family}y", f"{family}z"):
            genus_sequence = mutate_sequence(family_sequence, 0.08, rng)
            for number in range(8):
                sequences[f"{genus}_{number}"] = mutate_sequence(genus_sequence, 0.003, rng)
                taxonomy_lines.append(f"{genus}_{number}\t{family}\t{genus}\n")
            for number in range(8, 10):
                queries[f"{genus}_{number}"] = mutate_sequence(genus_sequence, 0.003, rng)
    write_file(directory / "queries.fasta", queries)
    sequence_options = ["--sequences", write_file(directory / "marker.fasta", sequences)]
    taxonomy_path = write_file(directory / "taxonomy.tsv", "".join(taxonomy_lines))
    run_command("build", *sequence_options, "--taxonomy", taxonomy_path, "--out", directory / "reference")
    model_options = ["--steps", 60, "--vocabulary", 512, "--threads", 1]
    run_command("pretrain", *sequence_options, *model_options, "--out", directory / "model")
    return directory

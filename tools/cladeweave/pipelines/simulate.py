"""The `simulate` command: writes a simulated dataset to a directory."""

import gzip
from pathlib import Path

from cladeweave.alphabet import decode_sequence
from cladeweave.io.newick import write_tree
from cladeweave.io.outputs import stage_directory, write_text
from cladeweave.io.sequences import format_fasta
from cladeweave.io.taxonomy import format_taxonomy
from cladeweave.simulation.dataset import NamedMarker, SimulatedDataset, SimulationSettings, simulate_dataset
from cladeweave.simulation.genomes import SimulatedGenome


def run_simulate(settings: SimulationSettings, output_directory: Path, *, seed: int = 0) -> None:
    """Simulate a dataset and write it.

    Args:
        settings: The size of the dataset.
        output_directory: Receives the reference (`tree.nwk`, `taxonomy.tsv`, `aligned/` and `unaligned/`), the correct
            results (`true_tree.nwk` and `true_taxonomy.tsv`) and, if requested, `queries.fasta` and `genomes/`.
        seed: The seed of the random number generator.

    Raises:
        InputError: The settings are invalid, or `output_directory` cannot be replaced.
    """
    with stage_directory(output_directory, "simulate") as directory:
        dataset = simulate_dataset(settings, seed)
        write_tree(directory / "tree.nwk", dataset.reference_tree)
        write_tree(directory / "true_tree.nwk", dataset.true_tree)
        write_text(directory / "taxonomy.tsv", format_taxonomy(dataset.reference_taxonomy))
        write_text(directory / "true_taxonomy.tsv", format_taxonomy(dataset.true_taxonomy))
        _write_sequences(dataset, directory)


def _write_sequences(dataset: SimulatedDataset, directory: Path) -> None:
    tip_index_by_name = {name: index for index, name in enumerate(dataset.true_tree.tip_names)}
    reference_tip_indices = {name: tip_index_by_name[name] for name in dataset.reference_tree.tip_names}
    query_records = []
    for item in dataset.sequence_stream:
        match item:
            case NamedMarker():
                _write_marker(item, reference_tip_indices, directory)
                for name in dataset.query_names:
                    sequence = decode_sequence(item.sequences.bases[tip_index_by_name[name]])
                    query_records.append((f"{name} {item.name}", sequence))
            case SimulatedGenome():
                _write_genome(item, directory / "genomes")
    if query_records:
        write_text(directory / "queries.fasta", format_fasta(query_records))


def _write_marker(marker: NamedMarker, tip_indices: dict[str, int], directory: Path) -> None:
    """Write the sequences of the tips in `tip_indices` to `aligned/` and to `unaligned/`."""
    sequences = marker.sequences
    aligned = ((name, decode_sequence(sequences.get_aligned_sequence(index))) for name, index in tip_indices.items())
    unaligned = ((name, decode_sequence(sequences.bases[index])) for name, index in tip_indices.items())
    for subdirectory, records in [(directory / "aligned", aligned), (directory / "unaligned", unaligned)]:
        subdirectory.mkdir(exist_ok=True)
        write_text(subdirectory / f"{marker.name}.fasta", format_fasta(records))


def _write_genome(genome: SimulatedGenome, directory: Path) -> None:
    records = ((f"contig{number}", decode_sequence(contig)) for number, contig in enumerate(genome.contigs, 1))
    # A fixed modification time makes the file reproducible.
    content = gzip.compress(format_fasta(records).encode(), compresslevel=1, mtime=0)
    directory.mkdir(exist_ok=True)
    (directory / f"{genome.name}.fna.gz").write_bytes(content)

from pathlib import Path
from typing import Any

import click

from cladeweave.cli import options, study_options
from cladeweave.cli.option_values import OptionValues
from cladeweave.cli.terminal import print_message
from cladeweave.errors import pluralise


@click.command("windows")
@study_options.genomes(required=True)
@study_options.sampling
@options.output("The directory for windows.fasta, the k-mer baseline, and the tables of GC content, k-mers and codons.")
@options.seed
@options.threads
def command(output_path: Path, threads: int, **values: Any) -> None:
    """Sample random windows from each genome, and tabulate its composition."""
    from cladeweave.pipelines.genomes import GenomeFiles, run_windows
    from cladeweave.study.settings import WindowSettings

    with OptionValues(values) as option_values:
        files = option_values.build(GenomeFiles)
        settings = option_values.build(WindowSettings)
    sampled = run_windows(files, output_path, settings, threads=threads)
    window_count = sum(len(genome.windows) for genome in sampled.genomes)
    print_message(f"Wrote {pluralise(window_count, 'window')} to {output_path}")

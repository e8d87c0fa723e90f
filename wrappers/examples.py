"""Write the Galaxy tools' test data, by simulating inputs and running the steps' examples on them.

Usage: python wrappers/examples.py OUTPUT_DIRECTORY
"""

import gzip
import shutil
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

from cladeweave.cli.main import cladeweave
from cladeweave.io.newick import quote_label
from steps import STEPS

# A wrapper that does not quote names fails on this one.
NAME_WITH_SHELL_SYNTAX = "a b'; $(x)"

_SIMULATION_ARGUMENTS = "--tips 40 --queries 4 --sites 400 --genomes 36 --genome-size 20000 --seed 2"
_GENOME_STRIDE = 9  # selects 4 of the 36 simulated genomes


def write_test_data(output_directory: Path) -> None:
    """Write every file that a tool test or a workflow test reads. Directories become tar archives.

    Args:
        output_directory: The absolute path of the directory to write to.
    """
    example_tokens: set[str] = set()
    for step in STEPS:
        if step.example:
            example_tokens.update(step.example.tokens)

    output_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
        _simulate_inputs()
        _write_study_inputs(output_directory)
        _run_examples(example_tokens)
        for path in Path().iterdir():
            if path.name in example_tokens:
                _export_dataset(path, output_directory)
    _install_model(output_directory)


def _simulate_inputs() -> None:
    """Write the examples' inputs to the working directory. The first query's name has shell syntax."""
    cladeweave(["simulate", *_SIMULATION_ARGUMENTS.split(), "--out", "."], standalone_mode=False)
    shutil.copy("unaligned/marker1.fasta", ".")

    queries_path = Path("queries.fasta")
    text_after_first_header = queries_path.read_text().partition("\n")[2]
    queries_path.write_text(f">{NAME_WITH_SHELL_SYNTAX.capitalize()}\n{text_after_first_header}")

    first_tip_name = Path("marker1.fasta").read_text().split()[0].removeprefix(">")
    Path("remove.txt").write_text(f"{first_tip_name}\n")


def _write_study_inputs(output_directory: Path) -> None:
    """Write four genomes with a tree and a taxonomy. The last genome's name has shell syntax."""
    genome_paths = sorted(Path("genomes").iterdir())[::_GENOME_STRIDE]
    for number, path in enumerate(genome_paths, start=1):
        (output_directory / f"genome{number}.fasta").write_bytes(gzip.decompress(path.read_bytes()))
    newick = f"((first:1,second:2):1,third:3,{quote_label(NAME_WITH_SHELL_SYNTAX)}:4);\n"
    (output_directory / "genomes.nwk").write_text(newick)
    taxonomy = f"id\tgenus\nfirst\tA\nsecond\tA\nthird\tB\n{NAME_WITH_SHELL_SYNTAX}\tB\n"
    (output_directory / "genomes.tsv").write_text(taxonomy)


def _run_examples(example_tokens: set[str]) -> None:
    """Run each example whose output is among `example_tokens`, and so is an input of another example."""
    for step in STEPS:
        extension = "" if step.output_directory else Path(step.output_files[0].path).suffix
        output_name = step.name + extension
        if step.example is None or output_name not in example_tokens:
            continue
        output_arguments = ["--out", output_name]
        for flag, output_file in step.secondary_outputs.items():
            output_arguments += [flag, f"{step.name}.{output_file.path}"]
        cladeweave([step.name, *step.example.tokens, *output_arguments], standalone_mode=False)
        for file_name, exported_name in step.example.exported_files.items():
            shutil.copy(Path(output_name, file_name), exported_name)


def _export_dataset(path: Path, output_directory: Path) -> None:
    if path.is_file():
        shutil.copy(path, output_directory)
    else:
        with tarfile.open(output_directory / f"{path.name}.tar", "w") as archive:
            archive.add(path, ".")


def _install_model(output_directory: Path) -> None:
    """Extract the pretrained model, and list it in the data table of installed models."""
    with tarfile.open(output_directory / "pretrain.tar") as archive:
        archive.extractall(output_directory / "model", filter="data")
    (output_directory / "cladeweave_models.loc").write_text("small\tA small pretrained model\t1\t${__HERE__}/model\n")


if __name__ == "__main__":
    write_test_data(Path(sys.argv[1]).resolve())

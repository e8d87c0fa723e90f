"""Helpers that several test modules share."""

import csv
import os
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from cladeweave import alphabet
from cladeweave.cli.main import cladeweave
from cladeweave.core.tree import Tree, traverse_preorder
from cladeweave.io.sequences import format_fasta, read_sequences

ROOT = Path(__file__).resolve().parents[1]
# Names with characters that are special in Newick, HTML, spreadsheets, shells or paths.
AWKWARD_NAMES = ["d'Or/7", "x(1):2", "Zoë", "<script>alert(1)</script>", "=1+1", "$(x)", "../x", 'q"uo;te,[s]']


def require_resource(is_available, description):
    """Skip the test if a program or data set is missing. In CI, fail it instead."""
    if is_available:
        return
    if os.environ.get("CI"):
        pytest.fail(f"{description} is missing")
    pytest.skip(f"{description} is missing")


def get_real_data_path(relative_path):
    path = ROOT.parent / "shared/data" / relative_path
    require_resource(path.exists(), path)
    return path


def _invoke_command(arguments):
    return CliRunner().invoke(cladeweave, [str(argument) for argument in arguments], catch_exceptions=False)


def run_command(*arguments):
    """Run a command in this process, assert that it succeeds, and return click's result."""
    result = _invoke_command(arguments)
    assert result.exit_code == 0, result.output
    return result


def assert_input_error(*arguments):
    """Assert that a command exits with status 2 and a message of one line, and return the message."""
    result = _invoke_command(arguments)
    assert result.exit_code == 2, result.output
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def write_file(path, content):
    """Write text, bytes, or FASTA from a dictionary or from pairs of a header and a sequence. Return `path`."""
    if isinstance(content, dict):
        content = content.items()
    if not isinstance(content, str | bytes):
        content = format_fasta(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read_fasta(path):
    """Return the sequences of a file by header."""
    return {record.header: record.sequence for record in read_sequences(path)}


def read_table(path):
    """Return the rows of a TSV file as dictionaries."""
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def read_directory(directory):
    """Return the bytes of every file under `directory`, by relative path."""
    paths = [path for path in directory.rglob("*") if path.is_file()]
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def generate_dna(length, rng):
    return "".join(rng.choice(list("ACGT"), length))


def mutate_sequence(sequence, probability, rng):
    """Return `sequence` with each base replaced by another with the given probability."""
    bases = []
    for base in sequence:
        is_mutated = rng.random() < probability
        bases.append(rng.choice(list("ACGT".replace(base, ""))) if is_mutated else base)
    return "".join(bases)


def reverse_complement(sequence):
    return alphabet.decode_sequence(alphabet.reverse_complement(alphabet.encode_sequence(sequence)))


def generate_tree(tip_count, rng, child_counts=(2,)):
    """Return a random tree. Each inner node draws from `child_counts`, so 1 gives unary nodes and 3 polytomies."""
    children = [[] for _ in range(tip_count)]
    roots = list(range(tip_count))
    while len(roots) > 1:
        rng.shuffle(roots)
        child_count = rng.choice(child_counts)
        children.append(roots[:child_count])
        roots = [*roots[child_count:], len(children) - 1]
    nodes, parents = traverse_preorder(children, roots[0])
    branch_lengths = np.append(np.nan, rng.exponential(0.03, len(nodes) - 1).round(5))
    labels = [f"t{node}" if node < tip_count else str(rng.integers(100)) for node in nodes]
    return Tree(parents, branch_lengths, labels)

"""Aligns a clade with MAFFT, and infers its tree with an external program."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cladeweave.alphabet import decode_sequence
from cladeweave.core.clade import Clade
from cladeweave.core.sequences import AlignedSequence
from cladeweave.core.splits import MIN_TIP_COUNT
from cladeweave.core.tree import Tree
from cladeweave.io.newick import read_tree
from cladeweave.io.outputs import write_text
from cladeweave.io.sequences import format_fasta, read_sequences
from cladeweave.phylotune.clades import MIN_REFERENCE_TIP_COUNT
from cladeweave.phylotune.settings import ProgramName
from cladeweave.runtime.programs import require_program, run_program
from cladeweave.runtime.threads import map_in_threads

# The programs need a positive seed that fits a 32-bit integer.
_SEED_MODULUS = 2**30
_MIN_THREADED_RAXML_THREADS = 2


@dataclass(frozen=True)
class _TreeProgram:
    """How to run a program on `aligned.fasta` in its working directory."""

    executable_names: tuple[str, ...]
    debian_package: str
    argument_template: str
    tree_file_name: str


_TREE_PROGRAMS: dict[ProgramName, _TreeProgram] = {
    "raxml": _TreeProgram(
        executable_names=("raxmlHPC-AVX2", "raxmlHPC-AVX", "raxmlHPC-SSE3", "raxmlHPC"),
        debian_package="raxml",
        argument_template="-s aligned.fasta -n run -m GTRGAMMA -p {seed}",
        tree_file_name="RAxML_bestTree.run",
    ),
    "raxml-ng": _TreeProgram(
        executable_names=("raxml-ng",),
        debian_package="raxml-ng",
        argument_template="--search --tree pars{{1}} --msa aligned.fasta --data-type DNA --model GTR+G "
        "--prefix run --seed {seed} --threads 1",
        tree_file_name="run.raxml.bestTree",
    ),
    "iqtree": _TreeProgram(
        executable_names=("iqtree3", "iqtree2", "iqtree"),
        debian_package="iqtree",
        argument_template="-s aligned.fasta -st DNA -m GTR+G4 -keep-ident -pre run -seed {seed} -nt 1",
        tree_file_name="run.treefile",
    ),
    "fasttree": _TreeProgram(
        executable_names=("fasttree", "FastTree"),
        debian_package="fasttree",
        argument_template="-nt -gtr -gamma -nosupport -seed {seed} -out run.nwk aligned.fasta",
        tree_file_name="run.nwk",
    ),
}


class SubtreeBuilder:
    """Runs MAFFT and a tree program. Create it at the start of a run, so that a missing program is reported at once.

    Args:
        program: The program that infers each tree.
        seed: The seed for that program.

    Attributes:
        threads_per_tree: The number of threads that one run of the program uses.

    Raises:
        InputError: MAFFT or the program is not installed.
    """

    def __init__(self, program: ProgramName, seed: int) -> None:
        self._program = _TREE_PROGRAMS[program]
        self._mafft = require_program(["mafft"], "mafft")
        executable = require_program(self._program.executable_names, self._program.debian_package)
        arguments = self._program.argument_template.format(seed=seed % _SEED_MODULUS + 1).split()
        self._command = [executable, *arguments]
        self.threads_per_tree = 1
        # Debian has only the threaded RAxML, which uses every core by default and cannot use fewer than two.
        if Path(executable).name == "raxmlHPC" and Path(f"{executable}-PTHREADS").exists():
            self.threads_per_tree = _MIN_THREADED_RAXML_THREADS
            self._command += ["-T", str(self.threads_per_tree)]

    def infer_tree(self, markers: Sequence[Mapping[str, AlignedSequence]]) -> Tree:
        """Return the unrooted tree of the concatenated markers.

        Args:
            markers: For each marker, at least two sequences by tip name.
        """
        # The programs reject or alter many characters in names, so they see only aliases.
        tip_names = dict.fromkeys(name for sequences in markers for name in sequences)
        alias_of_name = {name: f"t{index}" for index, name in enumerate(tip_names)}
        name_of_alias = {alias: name for name, alias in alias_of_name.items()}
        supermatrix = dict.fromkeys(name_of_alias, "")
        with tempfile.TemporaryDirectory(prefix="cladeweave-") as directory_name:
            directory = Path(directory_name)
            for sequences in markers:
                aliased_sequences = {alias_of_name[name]: sequence for name, sequence in sequences.items()}
                alignment = self._align_marker(aliased_sequences, directory)
                width = len(next(iter(alignment.values())))
                for alias in supermatrix:
                    supermatrix[alias] += alignment.get(alias, "-" * width)
            write_text(directory / "aligned.fasta", format_fasta(supermatrix.items()))
            run_program(self._command, directory)
            tree = read_tree(directory / self._program.tree_file_name)
        labels = [
            name_of_alias[label] if is_tip else "" for label, is_tip in zip(tree.labels, tree.is_tip, strict=True)
        ]
        return replace(tree, labels=labels)

    def _align_marker(self, sequences: Mapping[str, AlignedSequence], directory: Path) -> dict[str, str]:
        records = [(name, decode_sequence(sequence.bases)) for name, sequence in sequences.items()]
        write_text(directory / "marker.fasta", format_fasta(records))
        run_program([self._mafft, "--nuc", "--quiet", "--retree", 2, "marker.fasta"], directory, "marker.aln")
        return {record.header: record.sequence.upper() for record in read_sequences(directory / "marker.aln")}


def build_subtrees(clades: Sequence[Clade], builder: SubtreeBuilder, threads: int) -> list[Clade]:
    """Return the clades in the order of the reference tree, each with its inferred `tree`.

    A clade's `tree` stays None if its regions leave it without the outgroup, without a sample or with too few tips.

    Args:
        clades: The clades, with their sequences.
        builder: Runs the external programs.
        threads: The total number of threads. The result does not depend on it.
    """
    largest_first = sorted(clades, key=lambda clade: -sum(map(len, clade.sequences.values())))
    # RAxML's threads spin while they wait, so there must never be more of them than cores.
    worker_count = max(1, threads // builder.threads_per_tree)
    built_clades = map_in_threads(
        lambda clade: _build_subtree(clade, builder), largest_first, worker_count, "Building subtrees"
    )
    return sorted(built_clades, key=lambda clade: clade.node)


def _build_subtree(clade: Clade, builder: SubtreeBuilder) -> Clade:
    # A sample that shares no marker with the clade's reference tips could attach anywhere.
    other_names = {*clade.sample_ids, clade.outgroup}
    markers = [
        sequences
        for sequences in clade.sequences.values()
        if len(sequences.keys() - other_names) >= MIN_REFERENCE_TIP_COUNT
    ]
    tip_names = {name for sequences in markers for name in sequences}
    if clade.outgroup not in tip_names or tip_names.isdisjoint(clade.sample_ids) or len(tip_names) < MIN_TIP_COUNT:
        return replace(clade, tree=None)
    return replace(clade, tree=builder.infer_tree(markers))

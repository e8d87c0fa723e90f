"""Runs the methods that the PhyloTune benchmarks compare: a full rebuild with MAFFT and RAxML, and the updates."""

import subprocess
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from input_files import read_sequences_by_id, write_fasta
from measure import THREADS, Cost, run_cladeweave, run_commands

REBUILT_TREE_FILE = "RAxML_bestTree.full"
UPDATE_OPTIONS_BY_METHOD = {
    "Full-length clades": "--method phylotune --regions full",
    "High-attention regions": "--method phylotune --regions high",
    "Insertion": "",
}
_MAFFT_COMMAND = f"mafft --quiet --retree 2 --thread {THREADS} marker.fasta > marker.aln"
_RAXML_COMMAND = f"raxmlHPC -T {THREADS} -s full.aln -n full -m GTRGAMMA -p 1"
_TIMEOUT_EXIT_CODE = 124


@dataclass(frozen=True)
class RebuildTiming:
    """The duration of a full rebuild, and whether it was stopped by its timeout."""

    seconds: float
    timed_out: bool


def rebuild_tree(directory: Path, markers: Iterable[Mapping[str, str]], timeout: float | None = None) -> RebuildTiming:
    """Align each marker with MAFFT, and infer a tree from their concatenation with RAxML.

    Args:
        directory: The working directory, which receives `REBUILT_TREE_FILE`.
        markers: The unaligned sequences of each marker, by tip name.
        timeout: The total number of seconds after which RAxML is stopped, or None for no limit.

    Raises:
        SystemExit: MAFFT or RAxML fails.
    """
    start_time = time.perf_counter()
    alignments = []
    for sequences in markers:
        write_fasta(directory / "marker.fasta", sequences.items())
        run_commands(directory, ["sh", "-c", _MAFFT_COMMAND])
        alignments.append(read_sequences_by_id(directory / "marker.aln"))
    write_fasta(directory / "full.aln", _concatenate_alignments(alignments).items())

    command = _RAXML_COMMAND.split()
    if timeout is not None:
        remaining_seconds = max(1, timeout - (time.perf_counter() - start_time))
        command = ["timeout", f"{remaining_seconds:.0f}", *command]
    exit_code = subprocess.run(command, cwd=directory, capture_output=True, check=False).returncode
    if exit_code not in (0, _TIMEOUT_EXIT_CODE):
        raise SystemExit(f"{directory}: RAxML exited with code {exit_code}")
    return RebuildTiming(time.perf_counter() - start_time, timed_out=exit_code == _TIMEOUT_EXIT_CODE)


def run_update_method(directory: Path, method: str, queries_file: str) -> Cost:
    """Update the reference `trained/` into `out/` by a method in `UPDATE_OPTIONS_BY_METHOD`, and return the cost."""
    # All methods use one classifier, so that they differ only in how they add the tips.
    options = f"--classifier kmer {UPDATE_OPTIONS_BY_METHOD[method]}"
    return run_cladeweave(directory, f"update --reference trained --queries {queries_file} --out out {options}")


def _concatenate_alignments(alignments: list[dict[str, str]]) -> dict[str, str]:
    """Join each tip's rows, with gaps for the markers that it lacks. Tips are in order of first appearance."""
    concatenated_rows: dict[str, str] = {}
    for alignment in alignments:
        concatenated_rows |= dict.fromkeys(alignment, "")
    for alignment in alignments:
        column_count = len(next(iter(alignment.values())))
        gap_row = "-" * column_count
        for name in concatenated_rows:
            concatenated_rows[name] += alignment.get(name, gap_row)
    return concatenated_rows

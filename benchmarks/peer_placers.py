"""Runs the peer placers as their manuals recommend. Each function works in a directory of `write_inputs`."""

import hashlib
import json
import re
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

import cladeweave as cw
from cladeweave.core.tree_edits import Graft, graft_subtrees
from cladeweave.io.newick import parse_newick
from cladeweave.io.sequences import read_sequences
from input_files import write_fasta, write_records
from measure import THREADS, Command, Cost, run_commands

ALIGNMENT_FILE = "aligned.fasta"
_TREE_FILE = "fit.treefile"
_MODEL_FILE = "fit.iqtree"
_ALIGNED_QUERIES_FILE = "queries.aln.fasta"
_CACHE_KEY_LENGTH = 16
# In the A2M format, lower-case letters and dots are in insertion columns.
_A2M_INSERTION = re.compile("[a-z.]")
_LENGTH_EPSILON = 1e-12  # prevents division by a zero branch length


@dataclass(frozen=True)
class Placer:
    """A peer's command, and the relative path of the jplace file that it writes."""

    command: Command
    jplace_file: str


def fit_model(directory: Path, cache_directory: Path) -> Cost:
    """Fit branch lengths and a model to the reference alone with IQ-TREE, and return the cost of the fit.

    The fit is slow, so its files and its cost are kept in `cache_directory` for later runs.
    """
    alignment_path = directory / ALIGNMENT_FILE
    tree_path = directory / "tree.nwk"
    input_hash = hashlib.sha256(alignment_path.read_bytes() + tree_path.read_bytes())
    fit_directory = cache_directory / input_hash.hexdigest()[:_CACHE_KEY_LENGTH]
    cost_path = fit_directory / "cost.json"
    if not cost_path.exists():
        fit_directory.mkdir(parents=True, exist_ok=True)
        options = "-m GTR+G4 -me 1 -keep-ident -pre fit -redo"
        cost = run_commands(fit_directory, ["iqtree2", "-s", alignment_path, "-te", tree_path, *options.split()])
        cost_path.write_text(json.dumps(asdict(cost)))
    for file_name in (_TREE_FILE, _MODEL_FILE):
        shutil.copy(fit_directory / file_name, directory)
    return Cost(**json.loads(cost_path.read_text()))


def build_profile(directory: Path) -> Cost:
    """Build a profile HMM with one match state per column of the reference alignment, and return the cost."""
    return run_commands(directory, f"hmmbuild --dna --symfrac 0 --cpu {THREADS} profile.hmm {ALIGNMENT_FILE}".split())


def align_queries(directory: Path) -> Cost:
    """Align the queries to the profile, with one concurrent hmmalign process per thread, and return the cost."""
    records = read_sequences(directory / "queries.fasta")
    commands = []
    for index in range(THREADS):
        write_records(directory / f"shard{index}.fasta", records[index::THREADS])
        commands.append(f"hmmalign --outformat A2M -o shard{index}.a2m profile.hmm shard{index}.fasta".split())
    cost = run_commands(directory, *commands)
    aligned_queries = []
    for index in range(THREADS):
        for record in read_sequences(directory / f"shard{index}.a2m"):
            aligned_queries.append((record.header, _A2M_INSERTION.sub("", record.sequence)))
    write_fasta(directory / _ALIGNED_QUERIES_FILE, aligned_queries)
    return cost


def find_placers(peers_directory: Path) -> dict[str, Placer]:
    """Return the placers by name. `peers_directory` is a virtual environment with bscampp and apples."""
    epa_ng = next(peers_directory.glob("lib/*/site-packages/bscampp/tools/epa-ng"), None)
    if epa_ng is None:
        raise SystemExit(f"{peers_directory}: bscampp is not installed; see docs/benchmarks.md")
    inputs = f"-t {_TREE_FILE} -q {_ALIGNED_QUERIES_FILE}"
    epa_ng_options = f"-s {ALIGNMENT_FILE} {inputs} -m {_MODEL_FILE} -T {THREADS} --rate-scalers off --redo"
    bscampp_options = f"-a {ALIGNMENT_FILE} {inputs} -i {_MODEL_FILE} --threads {THREADS}"
    apples_options = f"-s {ALIGNMENT_FILE} {inputs} -T {THREADS} -o apples.jplace"
    return {
        "EPA-ng": Placer([epa_ng, *epa_ng_options.split()], "epa_result.jplace"),
        "BSCAMPP": Placer(
            [peers_directory / "bin/bscampp", *bscampp_options.split()], "bscampp_output/bscampp_result.jplace"
        ),
        "APPLES-2": Placer([peers_directory / "bin/run_apples.py", *apples_options.split()], "apples.jplace"),
    }


def graft_best_placements(jplace_path: Path) -> cw.Tree:
    """Return the tree of a jplace file, with every query attached to its edge of greatest likelihood weight."""
    document = json.loads(jplace_path.read_text())
    # Each edge number is rewritten as a Newick comment, which the parser keeps.
    tree = parse_newick(re.sub(r"\{(\d+)\}", r"[\1]", document["tree"]))
    node_by_edge_number = {int("".join(comments).strip("[]")): node for node, comments in tree.comments.items()}
    grafts = []
    for placement in document["placements"]:
        candidates = [dict(zip(document["fields"], row, strict=True)) for row in placement["p"]]
        best_candidate = max(candidates, key=lambda candidate: candidate["like_weight_ratio"])
        node = node_by_edge_number.get(best_candidate["edge_num"])
        if node is None or node == 0:  # an unknown edge or the root, so the query counts as not placed
            continue
        edge_length = tree.branch_lengths[node] + _LENGTH_EPSILON
        fraction = float(np.clip(best_candidate["distal_length"] / edge_length, 0, 1))
        for name in placement["n"]:
            tip = cw.Tree(parents=np.array([-1]), branch_lengths=np.zeros(1), labels=[name])
            grafts.append(Graft(node, fraction, tip))
    return graft_subtrees(tree, grafts)

"""The steps of a PhyloTune update as separate commands: `clades`, `regions`, `subtree` and `graft`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cladeweave.alphabet import decode_sequence
from cladeweave.core.clade import Clade
from cladeweave.core.placement import Placement
from cladeweave.core.rebuild import RebuildSummary
from cladeweave.core.reference import Reference
from cladeweave.errors import InputError, format_names
from cladeweave.io.calls import read_calls
from cladeweave.io.clades import read_clades, write_clade
from cladeweave.io.jplace import read_placements, write_jplace
from cladeweave.io.newick import write_tree
from cladeweave.io.outputs import stage_directory, write_text
from cladeweave.io.rebuild import write_clade_table, write_rebuild_summary, write_region_votes
from cladeweave.io.reference import read_reference
from cladeweave.io.sequences import format_fasta
from cladeweave.phylotune.clades import CladePlan
from cladeweave.phylotune.rebuild import graft_and_insert, plan_rebuild, resolve_regions
from cladeweave.phylotune.regions import select_all_regions
from cladeweave.phylotune.settings import RebuildSettings
from cladeweave.phylotune.subtrees import SubtreeBuilder, build_subtrees
from cladeweave.pipelines.queries import QueryOptions, read_queries
from cladeweave.tree_update.placement.engine import LikelihoodEngine
from cladeweave.tree_update.placement.single_placement import place_samples
from cladeweave.tree_update.screening.screener import Screener
from cladeweave.tree_update.search.samples import find_samples


def run_clades(
    reference_directory: Path,
    call_paths: Sequence[Path],
    query_paths: Sequence[Path],
    output_directory: Path,
    settings: RebuildSettings,
    *,
    query_options: QueryOptions,
    threads: int = 1,
) -> CladePlan:
    """Plan the clades to rebuild, and write one file for each, `clades.tsv` and `placements.jplace`.

    Args:
        reference_directory: A reference with a tree and a taxonomy.
        call_paths: The tables that `cladeweave classify` wrote for the queries.
        query_paths: Files of unaligned sequences, or directories of such files.
        output_directory: A new or empty directory, or an earlier result of this function.
        settings: This step uses `max_clade`.
        query_options: How records are grouped into samples.
        threads: The number of threads. The result does not depend on it.
    """
    with stage_directory(output_directory, "clades", [reference_directory, *call_paths, *query_paths]) as directory:
        reference = read_reference(reference_directory)
        reference.require_taxa()
        tree = reference.require_tree()
        calls = [call for path in call_paths for call in read_calls(path)]
        records, query_settings = read_queries(query_paths, query_options)
        screener = Screener(reference, keep_flagged=query_settings.keep_flagged)
        samples = screener.screen_samples(find_samples(reference, records, query_settings, threads), threads)
        placements = place_samples(LikelihoodEngine(reference), samples, threads)
        unmatched_ids = {placement.id for placement in placements} ^ {call.id for call in calls if call.is_accepted}
        if unmatched_ids:
            raise InputError(
                f"{call_paths[0]}: the calls and the queries disagree about {format_names(sorted(unmatched_ids))}; "
                "classify these queries"
            )
        plan, placements = plan_rebuild(reference, calls, placements, settings.max_clade)
        write_clade_table(plan.clades, tree, directory)
        write_jplace(directory / "placements.jplace", reference, placements)
        for clade in plan.clades:
            write_clade(clade, directory)
    return plan


def run_regions(
    reference_directory: Path,
    clade_paths: Sequence[Path],
    output_directory: Path,
    settings: RebuildSettings,
    *,
    device: str = "auto",
    threads: int = 1,
) -> list[Clade]:
    """Trim each clade to its selected regions, and write the clades, their FASTA files and `regions.tsv`.

    Args:
        reference_directory: The reference that the clades came from.
        clade_paths: Clade files that `run_clades` wrote, or directories of them.
        output_directory: A new or empty directory, or an earlier result of this function.
        settings: This step uses `regions`, `parts`, `keep` and `seed`.
        device: Where a neural model runs: "auto", "cpu", "cuda" or "cuda:N".
        threads: The number of CPU threads for a neural model.
    """
    with stage_directory(output_directory, "regions", [reference_directory, *clade_paths]) as directory:
        reference = read_reference(reference_directory)
        clades = _read_clades_of_reference(clade_paths, reference)
        settings, model = resolve_regions(reference, settings, None, device, threads)
        trimmed_clades, votes = select_all_regions(clades, settings, model)
        write_region_votes(votes, directory)
        for clade in trimmed_clades:
            write_clade(clade, directory)
            _write_marker_files(clade, directory)
    return trimmed_clades


def run_subtree(
    clade_paths: Sequence[Path], output_directory: Path, settings: RebuildSettings, *, threads: int = 1
) -> list[Clade]:
    """Infer each clade's tree, and write it as Newick and as a clade file without sequences.

    Args:
        clade_paths: Clade files that `run_clades` or `run_regions` wrote, or directories of them.
        output_directory: A new or empty directory, or an earlier result of this function.
        settings: This step uses `program` and `seed`.
        threads: The number of threads. The result does not depend on it.
    """
    builder = SubtreeBuilder(settings.program, settings.seed)
    with stage_directory(output_directory, "subtree", clade_paths) as directory:
        clades = build_subtrees(read_clades(clade_paths), builder, threads)
        for clade in clades:
            write_clade(replace(clade, sequences={}), directory)
            if clade.tree:
                write_tree(directory / f"{clade.name}.nwk", clade.tree)
    return clades


def run_graft(
    reference_directory: Path,
    clade_paths: Sequence[Path],
    placements_path: Path,
    output_directory: Path,
    *,
    threads: int = 1,
) -> RebuildSummary:
    """Graft the rebuilt clades and insert the other samples, and write the tree and its tables.

    Args:
        reference_directory: The reference that the clades came from.
        clade_paths: Every clade file that `run_subtree` wrote, or directories of them.
        placements_path: The jplace file that `run_clades` wrote.
        output_directory: A new or empty directory, or an earlier result of this function.
        threads: The number of threads. The result does not depend on it.
    """
    with stage_directory(output_directory, "graft", [reference_directory, *clade_paths, placements_path]) as directory:
        reference = read_reference(reference_directory)
        reference.require_tree()
        clades = _read_clades_of_reference(clade_paths, reference)
        placements = read_placements([placements_path], reference)
        _check_clades_are_complete(clades, placements, placements_path)
        tree, summary = graft_and_insert(LikelihoodEngine(reference), clades, placements, threads)
        write_rebuild_summary(summary, directory)
        write_tree(directory / "tree.nwk", tree)
    return summary


def _write_marker_files(clade: Clade, directory: Path) -> None:
    for number, (marker, sequences) in enumerate(clade.sequences.items(), 1):
        records = [(f"{name}\t{marker}", decode_sequence(sequence.bases)) for name, sequence in sequences.items()]
        write_text(directory / f"{clade.name}.marker{number}.fasta", format_fasta(records))


def _read_clades_of_reference(paths: Sequence[Path], reference: Reference) -> list[Clade]:
    clades = read_clades(paths)
    unmatched_names = [clade.name for clade in clades if clade.reference_fingerprint != reference.fingerprint]
    if unmatched_names:
        raise InputError(
            f"{paths[0]}: {format_names(unmatched_names)} came from another reference; give that reference"
        )
    return clades


def _check_clades_are_complete(clades: Sequence[Clade], placements: Sequence[Placement], placements_path: Path) -> None:
    # `run_subtree` drops the sequences of every clade, including those for which it could infer no tree.
    unbuilt_names = [clade.name for clade in clades if clade.sequences]
    if unbuilt_names:
        raise InputError(f"{format_names(unbuilt_names)} has no tree yet; give what `cladeweave subtree` wrote")
    planned_ids = {placement.id for placement in placements if placement.fallback_reason is None}
    unmatched_ids = planned_ids ^ {sample_id for clade in clades for sample_id in clade.sample_ids}
    if unmatched_ids:
        raise InputError(
            f"{placements_path}: the placements and the clades disagree about {format_names(sorted(unmatched_ids))}; "
            "give every clade of one run"
        )

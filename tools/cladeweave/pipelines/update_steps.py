"""The steps of `update` as separate commands, from files to files: `split`, `classify`, `place`, `insert`, `report`."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from cladeweave.core.call import Call, count_flags
from cladeweave.core.names import normalise_name
from cladeweave.core.placement import Placement
from cladeweave.core.tree import Tree
from cladeweave.errors import InputError, format_names, format_parameter
from cladeweave.io.calls import read_calls, tabulate_calls
from cladeweave.io.evidence import attach_evidence, open_evidence_writer
from cladeweave.io.jplace import read_placements, write_jplace
from cladeweave.io.newick import read_tree, write_tree
from cladeweave.io.outputs import stage_directory, stage_file, write_text
from cladeweave.io.rebuild import read_rebuild_summary
from cladeweave.io.reference import read_reference
from cladeweave.io.sequences import format_fasta
from cladeweave.io.tables import write_table
from cladeweave.phylotune.classifier.selection import ClassifierName, select_classifier
from cladeweave.pipelines.queries import QueryOptions, read_queries
from cladeweave.reports.update import write_update_report
from cladeweave.tree_update.batches import classify_in_batches, place_in_batches, prepare_for_classification
from cladeweave.tree_update.candidate_taxa import find_candidate_taxa
from cladeweave.tree_update.placement.engine import LikelihoodEngine
from cladeweave.tree_update.placement.insertion import insert_samples
from cladeweave.tree_update.results import UpdateSummary
from cladeweave.tree_update.search.sample_ids import assign_sample_ids, format_shard_headers
from cladeweave.tree_update.search.samples import SampleOutcome


class ClassificationSummary(NamedTuple):
    """Whether each sample was accepted, and the number of samples with each flag."""

    outcomes: list[SampleOutcome]
    flag_counts: dict[str, int]


def run_split(
    reference_directory: Path,
    query_paths: Sequence[Path],
    output_directory: Path,
    query_options: QueryOptions,
    shard_size: int,
) -> int:
    """Write FASTA files of `shard_size` samples each, and return their number. Their names sort in input order."""
    with stage_directory(output_directory, "split", [reference_directory, *query_paths]) as directory:
        records, settings = read_queries(query_paths, query_options)
        reference = read_reference(reference_directory)
        sample_ids = assign_sample_ids(reference, records, settings)
        headers = format_shard_headers(reference, records, settings)
        entries_by_sample: dict[str, list[tuple[str, str]]] = {}
        for sample_id, header, record in zip(sample_ids, headers, records, strict=True):
            entries_by_sample.setdefault(normalise_name(sample_id), []).append((header, record.sequence))
        shards = list(batched(entries_by_sample.values(), shard_size, strict=False))
        for number, shard in enumerate(shards, 1):
            entries = [entry for sample_entries in shard for entry in sample_entries]
            write_text(directory / f"shard{number:06}.fasta", format_fasta(entries))
    return len(shards)


def run_classify(
    reference_directory: Path,
    query_paths: Sequence[Path],
    output_path: Path,
    query_options: QueryOptions,
    *,
    classifier: ClassifierName,
    min_confidence: float,
    device: str,
    nearest_only: bool,
    output_evidence_path: Path | None = None,
    threads: int,
) -> ClassificationSummary:
    """Write the table of calls, and the table of evidence unless `output_evidence_path` is None."""
    if output_evidence_path and output_evidence_path.resolve() == output_path.resolve():
        raise InputError(
            f"{output_path}: both {format_parameter('output_path')} and {format_parameter('output_evidence_path')} "
            "name this file; give two different paths"
        )
    outcomes = []
    flags_by_sample = []
    input_paths = [reference_directory, *query_paths, query_options.sample_table]
    with stage_file(output_path, input_paths) as staged_path, ExitStack() as stack:
        write_evidence = None
        if output_evidence_path:
            staged_evidence_path = stack.enter_context(stage_file(output_evidence_path, input_paths))
            write_evidence = stack.enter_context(open_evidence_writer(staged_evidence_path))
        reference = prepare_for_classification(read_reference(reference_directory), nearest_only=nearest_only)
        records, settings = read_queries(query_paths, query_options)
        selected_classifier = select_classifier(reference, classifier, device, threads)

        def generate_calls() -> Iterator[Call]:
            for call in classify_in_batches(reference, records, settings, selected_classifier, min_confidence, threads):
                outcomes.append(SampleOutcome(call.id, call.is_accepted, call.reason))
                flags_by_sample.append(call.flags)
                if write_evidence:
                    write_evidence(call)
                yield call

        write_table(staged_path, tabulate_calls(generate_calls(), reference.ranks))
    return ClassificationSummary(outcomes, count_flags(flags_by_sample))


def run_place(
    reference_directory: Path, query_paths: Sequence[Path], output_path: Path, query_options: QueryOptions, threads: int
) -> list[SampleOutcome]:
    """Write the placements as jplace, and return whether each sample was accepted."""
    outcomes = []
    with stage_file(output_path, [reference_directory, *query_paths, query_options.sample_table]) as staged_path:
        reference = read_reference(reference_directory)
        reference.require_tree()
        records, settings = read_queries(query_paths, query_options)

        def generate_placements() -> Iterator[Placement]:
            for outcome, placement in place_in_batches(reference, records, settings, threads):
                outcomes.append(outcome)
                if placement:
                    yield placement

        write_jplace(staged_path, reference, generate_placements())
    return outcomes


def run_insert(reference_directory: Path, placement_paths: Sequence[Path], output_path: Path, threads: int) -> Tree:
    """Write the tree with the placed samples inserted, and return it."""
    with stage_file(output_path, [reference_directory, *placement_paths]) as staged_path:
        reference = read_reference(reference_directory)
        reference.require_tree()
        placements = read_placements(placement_paths, reference)
        tree = insert_samples(LikelihoodEngine(reference), placements, threads)
        write_tree(staged_path, tree)
    return tree


def run_report(
    reference_directory: Path,
    tree_path: Path,
    call_paths: Sequence[Path],
    placement_paths: Sequence[Path],
    graft_directory: Path | None,
    output_directory: Path,
    *,
    evidence_paths: Sequence[Path] = (),
) -> None:
    """Write the report of an update from the results of its steps. Without `evidence_paths`, it shows only flags."""
    input_paths = [reference_directory, tree_path, *call_paths, *evidence_paths, *placement_paths, graft_directory]
    with stage_directory(output_directory, "report", input_paths) as directory:
        reference = read_reference(reference_directory)
        reference.require_tree()
        tree = read_tree(tree_path)
        calls = [call for path in call_paths for call in read_calls(path)]
        calls = attach_evidence(calls, evidence_paths)
        placements = read_placements(placement_paths, reference)

        placed_ids = {placement.id for placement in placements}
        accepted_ids = {call.id for call in calls if call.is_accepted}
        expected_tips = placed_ids.union(reference.tip_names)
        unmatched_ids = (placed_ids ^ accepted_ids) | expected_tips.symmetric_difference(tree.tip_names)
        if unmatched_ids:
            raise InputError(
                f"{tree_path}: the tree, calls and placements disagree about {format_names(sorted(unmatched_ids))}; "
                "give all the files of one run"
            )

        summary = UpdateSummary(
            input_reference=reference,
            tree=tree,
            calls=calls,
            placements=placements,
            candidates=find_candidate_taxa(reference, tree, calls),
            conflicts=[],
            rebuild_summary=read_rebuild_summary(graft_directory) if graft_directory else None,
        )
        write_update_report(summary, directory)

"""Job 1: classifying new sequences, placing them and updating a tree."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from cladeweave.api.inputs import (
    NamePairsInput,
    PathInput,
    ReferenceInput,
    SequencesInput,
    TaxonomyInput,
    convert_name_pairs,
    convert_reference,
    convert_sequences,
    convert_taxonomy,
    is_mapping,
)
from cladeweave.api.validation import check_choice, check_number, resolve_threads
from cladeweave.core.names import IdRule
from cladeweave.core.reference import Reference
from cladeweave.io.outputs import stage_directory
from cladeweave.phylotune.classifier.selection import ClassifierName, select_classifier
from cladeweave.tree_update.batches import classify_in_batches, place_in_batches, prepare_for_classification
from cladeweave.tree_update.classification.calibration import DEFAULT_MIN_CONFIDENCE
from cladeweave.tree_update.classification.protocol import Classifier
from cladeweave.tree_update.results import ClassificationResult, PlacementResult, UpdateResult
from cladeweave.tree_update.search.sample_ids import GroupBy, OnDuplicate, OnExisting, QuerySettings
from cladeweave.tree_update.update import UpdateSettings, run_update

if TYPE_CHECKING:
    from cladeweave.phylotune.rebuild import RebuildSettings


def update_tree(
    reference: ReferenceInput,
    queries: SequencesInput,
    *,
    ids: IdRule | None = None,
    group_by: GroupBy = "id",
    sample_table: NamePairsInput | None = None,
    on_duplicate: OnDuplicate | None = None,
    on_existing: Literal["error", "skip", "add-marker", "replace"] = "error",
    keep_flagged: bool = False,
    query_taxonomy: TaxonomyInput | None = None,
    place_again: bool = False,
    min_confidence: float = DEFAULT_MIN_CONFIDENCE,
    classifier: ClassifierName | Classifier = "auto",
    device: str = "auto",
    rebuild: RebuildSettings | None = None,
    threads: int | None = None,
) -> UpdateResult:
    """Add new sequences to a reference's tree, and assign them to their smallest known taxa.

    Nothing is written, and `reference` is not changed.

    Args:
        reference: A reference with a tree, or the directory of a saved one.
        queries: Unaligned sequences on either strand. Records with the same id are one sample, so in a mapping a
            sample with several markers has a list of sequences.
        ids: Whether a record's id is the first word of its header ("word") or the full header ("header"). "auto"
            uses the first word, but keeps a binomial. The default is "header" for a mapping, and "auto" otherwise.
        group_by: Whether the records of one sample share an "id", an "organism" or a "file". With "file", the
            sample is named after its file.
        sample_table: A mapping from record ids to sample names, or the path of such a table.
        on_duplicate: Whether two records of a sample with the same marker are an "error", or the "longest" is used.
            The default is "longest" with `group_by="organism"` or `sample_table`, and "error" otherwise.
        on_existing: What happens to a sample that is already a tip. It is an "error", or the sample is rejected
            ("skip"), gains the markers that it lacked ("add-marker"), or is placed again with its new sequences
            ("replace").
        keep_flagged: Whether chimeras, contaminants and samples whose markers clearly conflict are accepted. By
            default they are rejected.
        query_taxonomy: The samples' own lineages, which are checked against the calls and kept in the grown
            reference.
        place_again: Whether the tips that earlier updates added are placed again with the samples.
        min_confidence: The confidence, from 0.5 to 1, that a taxon needs to be assigned.
        classifier: "kmer", "model" for the reference's trained model, "auto" for the model if there is one, or a
            classifier that `train_classifier` returned.
        device: Where a neural model runs: "auto", "cpu", "cuda" or "cuda:N".
        rebuild: Settings with which PhyloTune rebuilds each sample's clade. By default the samples are inserted, and
            the old tree stays fixed.
        threads: The number of threads; by default, all cores. The result does not depend on it.

    Returns:
        The finished `tree`, the `calls`, the `placements`, and the grown `reference` for the next update.

    Raises:
        InputError: An input is invalid. A record that cannot be used is not an error: its call has the status
            "rejected" and a reason.
    """
    check_choice("on_existing", on_existing, ["error", "skip", "add-marker", "replace"])
    threads = resolve_threads(threads)
    reference = convert_reference(reference)
    query_settings = _create_query_settings(
        queries, ids, group_by, sample_table, on_duplicate, on_existing, keep_flagged
    )
    classifier = _resolve_classifier(reference, classifier, min_confidence, device, threads)
    rebuilder = None
    if rebuild:
        from cladeweave.phylotune.rebuild import PhyloTuneRebuilder

        rebuilder = PhyloTuneRebuilder(reference, rebuild, classifier, device, threads)
    records = convert_sequences(queries, "queries")
    taxonomy = None if query_taxonomy is None else convert_taxonomy(query_taxonomy, "query_taxonomy")
    settings = UpdateSettings(query_settings, classifier, min_confidence, place_again, rebuilder)
    return run_update(reference, records, taxonomy, settings, threads)


def classify_sequences(
    reference: ReferenceInput,
    queries: SequencesInput,
    *,
    ids: IdRule | None = None,
    group_by: GroupBy = "id",
    sample_table: NamePairsInput | None = None,
    on_duplicate: OnDuplicate | None = None,
    on_existing: Literal["ignore", "skip"] = "ignore",
    keep_flagged: bool = False,
    min_confidence: float = DEFAULT_MIN_CONFIDENCE,
    classifier: ClassifierName | Classifier = "auto",
    device: str = "auto",
    nearest_only: bool = False,
    threads: int | None = None,
) -> ClassificationResult:
    """Assign each sample to its smallest known taxon, and flag novel taxa. The reference needs no tree.

    Args:
        reference: A reference with a taxonomy, or the directory of a saved one.
        queries: Unaligned sequences on either strand. Records with the same id are one sample.
        ids: Whether a record's id is the first word of its header ("word") or the full header ("header"). "auto"
            uses the first word, but keeps a binomial. The default is "header" for a mapping, and "auto" otherwise.
        group_by: Whether the records of one sample share an "id", an "organism" or a "file". With "file", the
            sample is named after its file.
        sample_table: A mapping from record ids to sample names, or the path of such a table.
        on_duplicate: Whether two records of a sample with the same marker are an "error", or the "longest" is used.
            The default is "longest" with `group_by="organism"` or `sample_table`, and "error" otherwise.
        on_existing: Whether a sample that is already a tip is classified ("ignore") or rejected ("skip").
        keep_flagged: Whether chimeras, contaminants and samples whose markers clearly conflict are accepted. By
            default they are rejected.
        min_confidence: The confidence, from 0.5 to 1, that a taxon needs to be assigned.
        classifier: "kmer", "model" for the reference's trained model, "auto" for the model if there is one, or a
            classifier that `train_classifier` returned.
        device: Where a neural model runs: "auto", "cpu", "cuda" or "cuda:N".
        nearest_only: Whether to report only each sample's nearest sequence, which needs no taxonomy.
        threads: The number of threads; by default, all cores. The result does not depend on it.

    Returns:
        One call per sample, in input order, with its flags and evidence.

    Raises:
        InputError: An input is invalid.
    """
    check_choice("on_existing", on_existing, ["ignore", "skip"])
    threads = resolve_threads(threads)
    reference = prepare_for_classification(convert_reference(reference), nearest_only=nearest_only)
    settings = _create_query_settings(queries, ids, group_by, sample_table, on_duplicate, on_existing, keep_flagged)
    classifier = _resolve_classifier(reference, classifier, min_confidence, device, threads)
    records = convert_sequences(queries, "queries")
    calls = list(classify_in_batches(reference, records, settings, classifier, min_confidence, threads))
    return ClassificationResult(calls, reference.ranks)


def place_sequences(
    reference: ReferenceInput,
    queries: SequencesInput,
    *,
    ids: IdRule | None = None,
    group_by: GroupBy = "id",
    sample_table: NamePairsInput | None = None,
    on_duplicate: OnDuplicate | None = None,
    on_existing: Literal["error", "skip"] = "error",
    keep_flagged: bool = False,
    threads: int | None = None,
) -> PlacementResult:
    """Find the edges to which each sample could attach, by likelihood. Each sample is placed without the others.

    Args:
        reference: A reference with a tree, or the directory of a saved one.
        queries: Unaligned sequences on either strand. Records with the same id are one sample.
        ids: Whether a record's id is the first word of its header ("word") or the full header ("header"). "auto"
            uses the first word, but keeps a binomial. The default is "header" for a mapping, and "auto" otherwise.
        group_by: Whether the records of one sample share an "id", an "organism" or a "file". With "file", the
            sample is named after its file.
        sample_table: A mapping from record ids to sample names, or the path of such a table.
        on_duplicate: Whether two records of a sample with the same marker are an "error", or the "longest" is used.
            The default is "longest" with `group_by="organism"` or `sample_table`, and "error" otherwise.
        on_existing: Whether a sample that is already a tip is an "error" or is rejected ("skip").
        keep_flagged: Whether chimeras, contaminants and samples whose markers clearly conflict are accepted. By
            default they are rejected.
        threads: The number of threads; by default, all cores. The result does not depend on it.

    Returns:
        One placement per accepted sample, and the reason for each rejected one.

    Raises:
        InputError: An input is invalid.
    """
    check_choice("on_existing", on_existing, ["error", "skip"])
    threads = resolve_threads(threads)
    reference = convert_reference(reference)
    settings = _create_query_settings(queries, ids, group_by, sample_table, on_duplicate, on_existing, keep_flagged)
    placements = []
    rejections = {}
    for outcome, placement in place_in_batches(reference, convert_sequences(queries, "queries"), settings, threads):
        if placement:
            placements.append(placement)
        else:
            rejections[outcome.id] = outcome.reason
    return PlacementResult(placements, rejections)


def save_update(result: UpdateResult, directory: PathInput) -> None:
    """Write the files that `cladeweave update` writes: the tree, the tables, the placements and the report.

    Args:
        result: What `update_tree` returned.
        directory: A new or empty directory, or one that holds an earlier update.

    Raises:
        InputError: The directory holds something else.
    """
    from cladeweave.pipelines.update import write_update_result

    with stage_directory(Path(directory), "update") as staged_directory:
        write_update_result(result, staged_directory)


def _create_query_settings(
    queries: SequencesInput,
    ids: IdRule | None,
    group_by: GroupBy,
    sample_table: NamePairsInput | None,
    on_duplicate: OnDuplicate | None,
    on_existing: OnExisting,
    keep_flagged: bool,
) -> QuerySettings:
    if ids is None:
        ids = "header" if is_mapping(queries) else "auto"
    check_choice("ids", ids, get_args(IdRule))
    check_choice("group_by", group_by, get_args(GroupBy))
    if on_duplicate is not None:
        check_choice("on_duplicate", on_duplicate, get_args(OnDuplicate))
    sample_by_record = None if sample_table is None else convert_name_pairs(sample_table, "sample_table")
    return QuerySettings(ids, group_by, sample_by_record, on_duplicate, on_existing, keep_flagged)


def _resolve_classifier(
    reference: Reference, classifier: ClassifierName | Classifier, min_confidence: float, device: str, threads: int
) -> Classifier:
    check_number("min_confidence", min_confidence, 0.5, 1)
    if isinstance(classifier, str):
        check_choice("classifier", classifier, get_args(ClassifierName))
    return select_classifier(reference, classifier, device, threads)

"""Places each sample on the reference's tree, independently of the other samples."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np

from cladeweave.core.placement import CandidateEdges, Placement
from cladeweave.core.reference import Reference
from cladeweave.core.sequences import AlignedSequence
from cladeweave.kernels.partials import PARENT
from cladeweave.runtime.threads import map_in_threads
from cladeweave.tree_update.placement.backbone import get_children
from cladeweave.tree_update.placement.engine import LikelihoodEngine
from cladeweave.tree_update.placement.posterior import compute_posterior
from cladeweave.tree_update.placement.workspace import PlacementWorkspace
from cladeweave.tree_update.search.profile_alignment import align_to_marker
from cladeweave.tree_update.search.samples import Sample

_MAX_CANDIDATE_COUNT = 32
_MIN_CANDIDATE_PROBABILITY = 1e-3


def place_samples(engine: LikelihoodEngine, samples: Sequence[Sample], threads: int) -> list[Placement]:
    """Align and place each sample that matches a marker.

    Args:
        engine: The engine of the reference against which `samples` were searched.
        samples: The samples. Rejected ones are skipped.
        threads: The number of threads. The result does not depend on it.

    Returns:
        One placement per accepted sample, in input order.
    """
    accepted_samples = [sample for sample in samples if sample.matches]
    return list(map_in_threads(partial(_place_sample, engine), accepted_samples, threads, "Placing"))


def align_sample(reference: Reference, sample: Sample) -> dict[str, AlignedSequence]:
    """Return the sequences of `sample` on the alignment columns of `reference`, by marker name."""
    sequences = {}
    for match in sample.matches:
        marker = reference.markers[match.marker_index]
        columns, _ = align_to_marker(marker, match.bases, match.hits)
        sequences[marker.name] = AlignedSequence(match.bases, columns)
    return sequences


def _place_sample(engine: LikelihoodEngine, sample: Sample) -> Placement:
    sequences = align_sample(engine.reference, sample)
    identical_tips = _find_identical_tips(engine, sample)
    seed_edges = list(identical_tips)
    for match in sample.matches:
        seed_edges += engine.sequence_nodes[match.marker_index][match.hits.sequence_indices].tolist()
    initial_pendant_length = min(match.hits.distances[0] for match in sample.matches) / 2

    workspace = PlacementWorkspace(engine, [sequences])
    scores = workspace.score_edges(workspace.get_tip_node(0), seed_edges, initial_pendant_length)
    candidates = compute_posterior(workspace, scores)
    if identical_tips:
        candidates = _promote_identical_tip(candidates, identical_tips)

    is_retained = candidates.probabilities >= _MIN_CANDIDATE_PROBABILITY
    is_retained[0] = True
    candidates = candidates.select(np.flatnonzero(is_retained)[:_MAX_CANDIDATE_COUNT])
    return Placement(
        id=sample.id,
        sequences=sequences,
        candidates=candidates,
        is_identical_to_tip=bool(identical_tips),
        note=_describe_missing_markers(engine, sequences.keys(), int(candidates.edges[0])),
    )


def _find_identical_tips(engine: LikelihoodEngine, sample: Sample) -> list[int]:
    """Return the tips that have exactly the sample's sequence in every marker that the sample has."""
    tips_by_marker = []
    for match in sample.matches:
        reference_sequences = engine.reference.markers[match.marker_index].sequences
        query = match.bases.tobytes()
        hit_indices = match.hits.sequence_indices.tolist()
        identical_indices = [index for index in hit_indices if reference_sequences[index].tobytes() == query]
        if not identical_indices:
            return []
        tips_by_marker.append(set(engine.sequence_nodes[match.marker_index][identical_indices].tolist()))
    return sorted(set.intersection(*tips_by_marker))


def _promote_identical_tip(candidates: CandidateEdges, identical_tips: list[int]) -> CandidateEdges:
    """Return `candidates` with the identical tip of minimum expected error first, at distance zero."""
    tip_indices = np.flatnonzero(np.isin(candidates.edges, identical_tips))
    best_index = tip_indices[candidates.expected_errors[tip_indices].argmin()]
    other_indices = np.flatnonzero(candidates.edges != candidates.edges[best_index])
    promoted = candidates.select(np.append(best_index, other_indices))
    promoted.distal_lengths[0] = 0
    promoted.pendant_lengths[0] = 0
    return promoted


def _describe_missing_markers(engine: LikelihoodEngine, marker_names: Collection[str], edge: int) -> str:
    """Return a note if the clade of `edge`, a child or its sibling has none of `marker_names`, otherwise ""."""
    tree = engine.tree
    nodes = engine.backbone.nodes
    has_marker = engine.reference_arrays.has_marker
    marker_indices = [engine.marker_indices[name] for name in marker_names]
    for node in (edge, *get_children(nodes, edge), *get_children(nodes, nodes[edge, PARENT])):
        if node >= len(tree) or any(has_marker[node, marker_index] for marker_index in marker_indices):
            continue
        tip_name = tree.labels[tree.clade_ends[node] - 1]
        clade = tip_name if tree.is_tip[node] else f"the clade of {tip_name}"
        relation = "at the stem of" if node == edge else "next to"
        return f"{relation} {clade}, which has no {' or '.join(marker_names)} and could be nearer"
    return ""

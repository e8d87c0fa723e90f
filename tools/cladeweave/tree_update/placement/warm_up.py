"""Fills Numba's cache ahead of the first update."""

from cladeweave.alphabet import decode_sequence
from cladeweave.core.reference import Reference
from cladeweave.core.sequences import SequenceRecord
from cladeweave.tree_update.placement.engine import LikelihoodEngine
from cladeweave.tree_update.placement.joint_placement import resolve_group
from cladeweave.tree_update.placement.sample_groups import SampleGroup
from cladeweave.tree_update.placement.single_placement import place_samples
from cladeweave.tree_update.screening.sequences import compile_screening_kernels
from cladeweave.tree_update.search.sample_ids import QuerySettings
from cladeweave.tree_update.search.samples import find_samples


def compile_placement_kernels(reference: Reference) -> None:
    """Compile the search, screening, placement and insertion kernels by running them on `reference`.

    Raises:
        InputError: The reference has no tree.
    """
    record = SequenceRecord("warm-up", decode_sequence(reference.markers[0].sequences[0]), "reference")
    samples = find_samples(reference, [record], QuerySettings(on_existing="ignore"), 1)
    compile_screening_kernels(reference)
    engine = LikelihoodEngine(reference)
    for placement in place_samples(engine, samples, threads=1):
        # `insert_samples` would skip the kernels for a sequence that is identical to a tip.
        resolve_group(engine, SampleGroup([placement], placement.candidates.edges))

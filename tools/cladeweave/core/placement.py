"""The position of one sample on a reference tree."""

from dataclasses import dataclass

from cladeweave.arrays import FloatArray, Indices, NodeIndices
from cladeweave.core.sequences import AlignedSequence


@dataclass(frozen=True, eq=False)
class CandidateEdges:
    """The edges to which a sample could attach, with the selected edge first. Every array has shape `[edge]`.

    Attributes:
        edges: The node below each edge in the reference's tree.
        log_likelihoods: The natural log-likelihood of attaching there, up to a constant.
        probabilities: The posterior probability that the sample attaches there.
        distal_lengths: The distance from the node below the edge to the attachment point, in substitutions per site.
        pendant_lengths: The length of the sample's own branch, in substitutions per site.
        expected_errors: The expected number of wrong splits if the edge is selected.
    """

    edges: NodeIndices
    log_likelihoods: FloatArray
    probabilities: FloatArray
    distal_lengths: FloatArray
    pendant_lengths: FloatArray
    expected_errors: FloatArray

    def select(self, indices: Indices) -> CandidateEdges:
        """Return the candidates at `indices`, in that order."""
        return CandidateEdges(
            edges=self.edges[indices],
            log_likelihoods=self.log_likelihoods[indices],
            probabilities=self.probabilities[indices],
            distal_lengths=self.distal_lengths[indices],
            pendant_lengths=self.pendant_lengths[indices],
            expected_errors=self.expected_errors[indices],
        )


@dataclass(frozen=True, eq=False)
class Placement:
    """Where one sample attaches to the reference's tree, judged without the other samples.

    Attributes:
        id: The sample's name.
        sequences: The sample's sequences on the reference's alignment columns, by marker name.
        candidates: The edges to which it could attach.
        is_identical_to_tip: Whether its sequences equal those of the tip on whose edge it is placed.
        note: A caveat for the reader, such as a neighbouring clade that lacks the sample's markers.
        fallback_reason: Why PhyloTune inserts the sample instead of rebuilding its clade, or None.
    """

    id: str
    sequences: dict[str, AlignedSequence]
    candidates: CandidateEdges
    is_identical_to_tip: bool
    note: str = ""
    fallback_reason: str | None = None

    @property
    def edge(self) -> int:
        """The node below the selected edge."""
        return int(self.candidates.edges[0])

    @property
    def probability(self) -> float:
        """The posterior probability of the selected edge."""
        return float(self.candidates.probabilities[0])

    @property
    def expected_error(self) -> float:
        """The expected number of wrong splits that the selected edge causes."""
        return float(self.candidates.expected_errors[0])

    @property
    def pendant_length(self) -> float:
        """The length of the sample's own branch at the selected edge, in substitutions per site."""
        return float(self.candidates.pendant_lengths[0])

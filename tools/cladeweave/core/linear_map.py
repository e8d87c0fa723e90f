"""The learned linear map from embeddings to a subspace."""

from dataclasses import dataclass, field

from cladeweave.arrays import FloatArray


@dataclass(frozen=True)
class LinearMap:
    """The map z = W(x - b). It predicts the tree distance of two species as `beta` times the angle between their z.

    Attributes:
        weights: W, as `[dimension, feature]`.
        origin: b, as `[feature]`.
        beta: The tree's units of branch length per radian.
        provenance: The provenance of the embeddings on which the map was learned.
    """

    weights: FloatArray = field(repr=False)
    origin: FloatArray = field(repr=False)
    beta: float
    provenance: dict[str, str] = field(default_factory=dict)

    def project(self, vectors: FloatArray) -> FloatArray:
        """Return z as `[species, dimension]` for `vectors` of shape `[species, feature]`, in their element type."""
        return (vectors - self.origin.astype(vectors.dtype)) @ self.weights.T.astype(vectors.dtype)

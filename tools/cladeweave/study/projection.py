"""Projects embeddings into a learned subspace."""

from cladeweave.core.linear_map import LinearMap
from cladeweave.core.matrix import LabelledMatrix, find_provenance_differences
from cladeweave.errors import InputError
from cladeweave.io.linear_map import compute_map_checksum


def project_embeddings(linear_map: LinearMap, embeddings: LabelledMatrix, source: str) -> LabelledMatrix:
    """Return the coordinates of `embeddings` in the subspace, with the map's checksum in their provenance.

    Args:
        linear_map: The map.
        embeddings: Embeddings that were made like those on which the map was learned.
        source: The map's file or parameter, which error messages name.

    Raises:
        InputError: The embeddings differ from the map's in their provenance or width.
    """
    differing_keys = []
    # A table records no provenance, so only its width can be checked.
    if linear_map.provenance and embeddings.provenance:
        differing_keys = find_provenance_differences(linear_map.provenance, embeddings.provenance)
    if differing_keys or embeddings.values.shape[1] != len(linear_map.origin):
        raise InputError(
            f"{source}: was learned on embeddings of another {', '.join(differing_keys) or 'width'}; "
            "embed with the same settings"
        )
    provenance = embeddings.provenance | {"map": compute_map_checksum(linear_map)}
    return LabelledMatrix(embeddings.ids, linear_map.project(embeddings.values), provenance)

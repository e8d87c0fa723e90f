"""Embeddings and distance matrices, with an id per row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from cladeweave.arrays import FloatArray
from cladeweave.errors import InputError, format_names

if TYPE_CHECKING:
    import pandas as pd

MatrixType = Literal["embeddings", "distances"]


@dataclass(frozen=True, repr=False)
class LabelledMatrix:
    """Embeddings or distances, with an id per row.

    Attributes:
        ids: The id of each row.
        values: Embeddings as `[id, feature]`, or distances as `[id, id]`.
        provenance: How the embeddings were made, such as their model, layer and pooling. Embeddings from a table
            have none.
    """

    ids: list[str]
    values: FloatArray
    provenance: dict[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<LabelledMatrix: shape {self.values.shape}, provenance {self.provenance}>"

    def select(self, ids: Sequence[str], matrix_type: MatrixType = "embeddings") -> LabelledMatrix:
        """Return the rows of `ids`, in that order. For "distances", the same columns are selected."""
        if ids == self.ids:
            return self
        row_by_id = {row_id: row for row, row_id in enumerate(self.ids)}
        rows = [row_by_id[row_id] for row_id in ids]
        values = self.values[np.ix_(rows, rows)] if matrix_type == "distances" else self.values[rows]
        return LabelledMatrix(list(ids), values, self.provenance)

    def get_column_names(self, matrix_type: MatrixType = "embeddings") -> list[str]:
        """Return "v0", "v1" and so on for "embeddings", and the ids for "distances"."""
        if matrix_type == "distances":
            return self.ids
        return [f"v{column}" for column in range(self.values.shape[1])]

    def to_dataframe(self, matrix_type: MatrixType = "embeddings") -> pd.DataFrame:
        """Return a copy of the values as a data frame that is indexed by id.

        Args:
            matrix_type: Whether the columns are named as those of "embeddings" or of "distances".
        """
        import pandas as pd

        index = pd.Index(self.ids, name="id")
        return pd.DataFrame(self.values, index=index, columns=self.get_column_names(matrix_type), copy=True)


@dataclass(frozen=True)
class LayeredEmbeddings:
    """Embeddings of the same ids from one or more layers, which are loaded one at a time to bound memory.

    Attributes:
        layers: The layers to choose from. It is empty if there is only one matrix.
        load_layer: Returns the matrix of a layer, sorted by id. Given None, it returns the only matrix.
    """

    layers: list[int]
    load_layer: Callable[[int | None], LabelledMatrix]

    def load_ids(self) -> list[str]:
        """Return the ids, which all layers have in common, in sorted order."""
        return self.load_layer(self.layers[0] if self.layers else None).ids

    def load_matching_layer(self, provenance: Mapping[str, str]) -> LabelledMatrix:
        """Return the layer that `provenance` names or, if there is only one matrix, that matrix."""
        layer = provenance.get("layer", "")
        return self.load_layer(int(layer) if self.layers and layer.isdigit() else None)


def check_nonzero_rows(embeddings: LabelledMatrix, source: str) -> None:
    """Raise `InputError` if a vector is zero, which has no angle to any other. `source` is named in the message."""
    zero_ids = [row_id for row_id, row in zip(embeddings.ids, embeddings.values, strict=True) if not row.any()]
    if zero_ids:
        raise InputError(
            f"{source}: the vector of {format_names(zero_ids)} is all zeros and has no direction; remove it"
        )


def find_provenance_differences(first: Mapping[str, str], second: Mapping[str, str]) -> list[str]:
    """Return the keys in which two provenances differ. The model's name is ignored if the weights are the same."""
    differing_keys = [key for key in {**first, **second} if first.get(key) != second.get(key)]
    if "weights" in first and "weights" not in differing_keys:
        return [key for key in differing_keys if key != "model"]
    return differing_keys

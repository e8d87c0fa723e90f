"""Named array types. A name gives the element type and meaning; docstrings give the shapes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type EncodedSequence = NDArray[np.uint8]
"""DNA with one byte per base, as `cladeweave.alphabet` encodes it."""

type Indices = NDArray[np.integer]
"""Indices into another array or list, or offsets into a packed array."""

type NodeIndices = NDArray[np.integer]
"""Nodes of a tree. An edge has the index of the node below it."""

type ColumnIndices = NDArray[np.integer]
"""Columns of an alignment. A negative value marks a base that has no column."""

type TaxonIds = NDArray[np.integer]
"""Indices into `TaxonTable.names`, or -1 where a rank has no taxon."""

type BoolMask = NDArray[np.bool_]
type IntArray = NDArray[np.integer]
type FloatArray = NDArray[np.floating]

type AnyArray = NDArray[Any]
"""For code that handles every element type alike, such as serialisation."""

_MAX_FLOAT64_ITEM_COUNT = 5000


def select_pairwise_dtype(item_count: int) -> type[np.floating]:
    """Return the element type for a matrix of all pairs of items: float32 once its memory matters."""
    return np.float64 if item_count <= _MAX_FLOAT64_ITEM_COUNT else np.float32

"""GTR transition matrices and operations on partial likelihoods, for 16 sites at a time.

A tile is 16 sites of one marker and one rate class. Its partial likelihoods have the layout `[base, lane]`, with the
bases in the order A, C, G, T.

A matrix block is 16 transition matrices in the layout `[from, to, lane]`. Its lanes are either the rate classes of one
edge, or 16 edges of one rate class. A matrix's offset is `block * MATRIX_BLOCK_SIZE + lane`.
"""

from typing import NamedTuple

from cladeweave.arrays import EncodedSequence, FloatArray
from cladeweave.kernels.decorators import inline_helper
from cladeweave.kernels.lanes import (
    LANE_COUNT,
    Lanes,
    broadcast_scalar,
    load_flags,
    load_lanes,
    select_max,
    store_lanes,
)

BASE_COUNT = 4
MATRIX_CELL_COUNT = BASE_COUNT * BASE_COUNT
RATE_CLASS_COUNT = LANE_COUNT
TILE_SIZE = BASE_COUNT * LANE_COUNT  # floats
MATRIX_BLOCK_SIZE = MATRIX_CELL_COUNT * LANE_COUNT  # floats
MIN_BRANCH_LENGTH = 1e-7  # keeps every likelihood above zero

_MATRIX_ROW_SIZE = BASE_COUNT * LANE_COUNT
_DIAGONAL_STRIDE = BASE_COUNT + 1
_MIN_PROBABILITY = 1e-12  # keeps products out of the subnormal range, where arithmetic is slow
_MIN_EXPONENT = -40.0
_DOUBLING_COUNT = 10

type TilePartials = tuple[Lanes, Lanes, Lanes, Lanes]
"""The partial likelihoods of one tile, for A, C, G and T."""


class PackedModels(NamedTuple):
    """One GTR model per marker, as contiguous float32 arrays.

    The transition matrix for a distance `t` is `I + sum(projectors[k] * expm1(eigenvalues[k] * t) for k in range(3))`.
    A `cell` index is `4 * from_base + to_base`.

    Attributes:
        class_rates: `[marker, rate class]`.
        eigenvalues: `[marker, 3]`, the non-zero eigenvalues of the rate matrix.
        projectors: `[marker, 3, cell]`, the spectral projector of each eigenvalue.
        rate_matrices: `[marker, cell, rate class]`, the rate matrix times the class's rate: one block per marker.
        frequencies: `[marker, base]`, the equilibrium frequencies.
    """

    class_rates: FloatArray
    eigenvalues: FloatArray
    projectors: FloatArray
    rate_matrices: FloatArray
    frequencies: FloatArray


@inline_helper
def _expm1(value: Lanes) -> Lanes:
    # A Taylor series at value / 1024, then expm1(2x) = expm1(x) * (expm1(x) + 2) ten times.
    # Unlike exp, this keeps its precision for very short branches.
    scaled = select_max(value, _MIN_EXPONENT) * (1 / (1 << _DOUBLING_COUNT))
    result = scaled + scaled * scaled * (0.5 + scaled * (1 / 6 + scaled * (1 / 24)))
    for _ in range(_DOUBLING_COUNT):
        result = result * (result + 2.0)
    return result


@inline_helper
def fill_matrix_block(models: PackedModels, marker: int, distances: Lanes, matrices: FloatArray, offset: int) -> None:
    """Write a block of transition matrices to `matrices` at `offset`, one per lane of `distances` (length * rate)."""
    first_term = _expm1(distances * models.eigenvalues[marker, 0])
    second_term = _expm1(distances * models.eigenvalues[marker, 1])
    third_term = _expm1(distances * models.eigenvalues[marker, 2])
    for cell in range(MATRIX_CELL_COUNT):
        deviation = (
            first_term * models.projectors[marker, 0, cell]
            + second_term * models.projectors[marker, 1, cell]
            + third_term * models.projectors[marker, 2, cell]
        )
        identity = 0.0 if cell % _DIAGONAL_STRIDE else 1.0
        store_lanes(matrices, offset + cell * LANE_COUNT, select_max(deviation + identity, _MIN_PROBABILITY))


@inline_helper
def fill_edge_matrices(models: PackedModels, branch_length: float, matrices: FloatArray) -> None:
    """Write the transition matrices of one edge to `matrices`: a block per marker, with a lane per rate class."""
    for marker in range(len(models.class_rates)):
        distances = load_lanes(models.class_rates, marker * RATE_CLASS_COUNT) * max(branch_length, MIN_BRANCH_LENGTH)
        fill_matrix_block(models, marker, distances, matrices, marker * MATRIX_BLOCK_SIZE)


@inline_helper
def _apply_matrix_row(matrices: FloatArray, offset: int, partials: TilePartials) -> Lanes:
    a, c, g, t = partials
    cells = matrices.flat
    return (
        a * cells[offset]
        + c * cells[offset + LANE_COUNT]
        + g * cells[offset + 2 * LANE_COUNT]
        + t * cells[offset + 3 * LANE_COUNT]
    )


@inline_helper
def apply_matrix(matrices: FloatArray, offset: int, partials: TilePartials) -> TilePartials:
    """Return the matrix at `offset` in `matrices` times each site's vector of `partials`."""
    return (
        _apply_matrix_row(matrices, offset, partials),
        _apply_matrix_row(matrices, offset + _MATRIX_ROW_SIZE, partials),
        _apply_matrix_row(matrices, offset + 2 * _MATRIX_ROW_SIZE, partials),
        _apply_matrix_row(matrices, offset + 3 * _MATRIX_ROW_SIZE, partials),
    )


@inline_helper
def load_partials(array: FloatArray, offset: int) -> TilePartials:
    """Return the tile at the flat `offset` of `array`."""
    return (
        load_lanes(array, offset),
        load_lanes(array, offset + LANE_COUNT),
        load_lanes(array, offset + 2 * LANE_COUNT),
        load_lanes(array, offset + 3 * LANE_COUNT),
    )


@inline_helper
def store_partials(array: FloatArray, offset: int, partials: TilePartials) -> None:
    """Write one tile at the flat `offset` of `array`."""
    store_lanes(array, offset, partials[0])
    store_lanes(array, offset + LANE_COUNT, partials[1])
    store_lanes(array, offset + 2 * LANE_COUNT, partials[2])
    store_lanes(array, offset + 3 * LANE_COUNT, partials[3])


@inline_helper
def load_tip_partials(bases: EncodedSequence, offset: int) -> TilePartials:
    """Return the partials of the 16 encoded `bases` at the flat `offset`: 1 for each base that a code allows."""
    return (
        load_flags(bases, offset, 0b0001),
        load_flags(bases, offset, 0b0010),
        load_flags(bases, offset, 0b0100),
        load_flags(bases, offset, 0b1000),
    )


@inline_helper
def create_uniform_partials() -> TilePartials:
    """Return the partials of missing data: 1 for every base."""
    ones = broadcast_scalar(1.0)
    return ones, ones, ones, ones


@inline_helper
def broadcast_frequencies(models: PackedModels, marker: int) -> TilePartials:
    """Return the equilibrium frequencies of `marker` at every site of a tile."""
    frequencies = models.frequencies
    return (
        broadcast_scalar(frequencies[marker, 0]),
        broadcast_scalar(frequencies[marker, 1]),
        broadcast_scalar(frequencies[marker, 2]),
        broadcast_scalar(frequencies[marker, 3]),
    )


@inline_helper
def multiply_partials(left: TilePartials, right: TilePartials) -> TilePartials:
    """Return the element-wise product of two tiles."""
    return left[0] * right[0], left[1] * right[1], left[2] * right[2], left[3] * right[3]


@inline_helper
def sum_products(left: TilePartials, right: TilePartials) -> Lanes:
    """Return each site's dot product over the four bases."""
    return left[0] * right[0] + left[1] * right[1] + left[2] * right[2] + left[3] * right[3]


@inline_helper
def merge_partials(left: TilePartials, right: TilePartials) -> TilePartials:
    """Return the product of two tiles, scaled so that each site's maximum is 1.

    The scale factors are discarded, because the kernels use only likelihood ratios.
    """
    a, c, g, t = multiply_partials(left, right)
    scale = 1.0 / select_max(select_max(a, c), select_max(g, t))
    return (
        select_max(a * scale, _MIN_PROBABILITY),
        select_max(c * scale, _MIN_PROBABILITY),
        select_max(g * scale, _MIN_PROBABILITY),
        select_max(t * scale, _MIN_PROBABILITY),
    )

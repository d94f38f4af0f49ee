"""What the engines for int16 rows and int8 weights share. See also simd/wide.h."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tmbench.compiler.engines.common.tiles import Tiling, scalar_tables
from tmbench.compiler.engines.common.work import Product, Work
from tmbench.compiler.numerics.rescale import words
from tmbench.model.graph import Array


def is_16x8(work: Work) -> bool:
    """Whether the rows are int16 and the weights are constant int8, both without zero points."""
    layer = work.layer
    symmetric = not (layer.input_zero or layer.weight_zero)
    types = layer.input_type, layer.weights.type
    return types == ("int16", "int8") and symmetric and work.matrix is not None


def wide_tiling(work: Product, pack: Callable[[Array, int], tuple[Array, int]]) -> Tiling:
    """`pack` is given a matrix and the number of lanes."""
    rows, lanes = (2, 2) if work.layout.rows > 1 else (1, 4)
    tables, scales = scalar_tables(work), _high_word_scales(work)
    if scales is not None:
        tables = replace(tables, scales=words(scales if tables.scale_words else scales[:1]))
    own = {"high_word": scales is not None}
    return Tiling(rows, lanes, tables, lambda matrix: pack(matrix, lanes), own=own)


def _high_word_scales(work: Product) -> Array | None:
    """Returns multipliers and shifts with which the high word of a 64-bit sum's product holds the
    output, and one more bit to round with. Returns None if a product could overflow."""
    bias = work.layer.bias
    if work.rescale.sum != "int64" or work.values is None or (bias and bias.data is None):
        return None
    multipliers, shifts = work.rescale.scalar_columns().T
    largest = np.abs(work.values.astype(float)).sum(axis=1).max() * 2**15
    largest += np.abs(bias.values.astype(float)).max() if bias else 0
    if shifts.min() < 17:
        return None
    multipliers = multipliers << np.maximum(33 - shifts, 0)
    if largest * multipliers.max() >= 2**62:
        return None
    return np.stack([multipliers, np.maximum(shifts - 33, 0)], 1)


def narrow_table(work: Work) -> Array | None:
    """Returns each channel's bias, multiplier and shift, for sums that fit 32 bits with their bias.

    The output is then the high word of the sum times the multiplier, shifted right with halves
    rounded up. Returns None if a sum could overflow, or if that shift is not 1 to 31 bits.
    """
    layer = work.layer
    known = layer.bias is None or layer.bias.data is not None
    if not (is_16x8(work) and known and work.rescale.sum == "int64"):
        return None
    assert work.values is not None
    bias = work.folded()[1]
    multipliers, shifts = work.rescale.scalar_columns().T
    largest = np.abs(work.values.astype(float)).sum(axis=1) * 2**15 + np.abs(bias.astype(float))
    if largest.max() >= 2**31 or shifts.min() < 17 or shifts.max() > 47:
        return None
    return np.column_stack([bias, multipliers << 16, shifts - 16])

"""int8 products with the DSP extension, with four rows widened in a tile.

It takes the weights that dsp_pairs cannot, such as compressed ones.
"""

import numpy as np

from tmbench.compiler.engines.common.tiles import (
    LARGEST_TILE,
    Tables,
    Tiling,
    in_widening_order,
    interleaved,
    padded,
    table_blocks,
    tiled_engine,
)
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.numerics.rescale import words
from tmbench.model.graph import Array

_FARTHEST_STORE = 4095  # bytes, since one register points to the outputs of all four rows


def _accepts(work: Product) -> bool:
    layout = work.layout
    return (
        work.foldable
        and work.rescale.output == "int8"
        and layout.rows > 2
        and 3 * layout.output_step < _FARTHEST_STORE
        and 8 * layout.depth <= LARGEST_TILE
    )


def _cost(work: Product) -> float:
    """A product takes 1.4 cycles, two thirds of which are spent even on a tile's missing rows.
    Widening a row takes 2 for each position, 1 more if it is gathered first, and 40 to start. An
    output takes 10 to rescale and store."""
    layout = work.layout
    staging = layout.groups * layout.depth * (3 if layout.gathers else 2) + 40
    tiles = -(-layout.rows // 4) * 4 / layout.rows  # a partly filled tile costs nearly as much
    return 1.4 * work.macs * (1 + 2 * tiles) / 3 + layout.window.pixels * (
        10 * len(work.channels) + staging
    )


def _pack(matrix: Array) -> tuple[Array, int]:
    return interleaved(in_widening_order(padded(matrix, 2, 2)), 2)


def _tiling(work: Product) -> Tiling:
    blocks = table_blocks(work, work.rescale.dsp_columns(), 2)
    table = np.hstack([blocks[:, :, 0], blocks[:, :, 1:].reshape(len(blocks), -1)])
    return Tiling(4, 2, Tables(None, words(table), 3), _pack, staged_bytes=2)


ENGINE = tiled_engine("dsp_tile", "dsp", _accepts, _cost, _tiling)

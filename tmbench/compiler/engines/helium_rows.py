"""int8 products with Helium, two rows at a time and without scratch. It takes any shift."""

import numpy as np

from tmbench.compiler.engines.common.tiles import (
    Tables,
    Tiling,
    interleaved,
    table_blocks,
    tiled_engine,
)
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.numerics.rescale import words

_LANES = 4


def _tables(work: Product) -> Tables:
    """If all channels have one scale, the table holds it once, before the biases."""
    rescale, bias = work.folded()
    columns = rescale.helium_columns()
    if rescale.uniform and work.layout.groups == 1 and len(bias) % _LANES == 0:
        return Tables(None, words(np.concatenate([columns[0].repeat(_LANES), bias])), 1)
    blocks = table_blocks(work, columns, _LANES)
    return Tables(None, words(blocks.swapaxes(1, 2)), blocks.shape[2])


def _tiling(work: Product) -> Tiling:
    rows = min(work.layout.rows, 2)
    return Tiling(rows, _LANES, _tables(work), lambda matrix: interleaved(matrix, _LANES, run=16))


def _cost(work: Product) -> float:
    """A step of 16 positions holds the multiplier for 2 cycles, and its loads add 0.6. An output
    takes 5.5. A single row has nothing to share these with, so it takes a little more. A row takes
    30 in calls, and gathering it 40 and a cycle for each three bytes."""
    layout = work.layout
    step, finish = (2.6, 5.5) if layout.rows > 1 else (2.7, 6)
    row = 30 + (40 + layout.depth / 3) * layout.gathers
    outputs = (step * -(-layout.depth // 16) + finish) * len(work.channels)
    return layout.window.pixels * (outputs + layout.groups * row)


ENGINE = tiled_engine("helium_rows", "helium", lambda work: work.foldable, _cost, _tiling)

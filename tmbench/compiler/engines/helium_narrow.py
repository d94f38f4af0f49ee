"""Products of int16 rows and int8 weights with Helium, where each sum and bias fit 32 bits."""

import numpy as np

from tmbench.compiler.engines.common.tiles import Tables, Tiling, interleaved, padded, tiled_engine
from tmbench.compiler.engines.common.wide import narrow_table
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.numerics.rescale import words

_LANES = 4


def _cost(work: Product) -> float:
    """For four channels, a step of eight positions takes 10 cycles and the outputs 22."""
    layout = work.layout
    blocks = layout.groups * -(-len(work.channels) // layout.groups // _LANES)
    return layout.window.pixels * blocks * (10 * -(-layout.depth // 8) + 22)


def _tiling(work: Product) -> Tiling:
    table = narrow_table(work)
    assert table is not None
    groups = [
        padded(part, _LANES, 1, 0) for part in np.split(table * [1, 1, -1], work.layout.groups)
    ]
    scales = words(np.concatenate(groups).reshape(-1, _LANES, 3).swapaxes(1, 2))
    return Tiling(1, _LANES, Tables(None, scales, 3), lambda m: interleaved(m, _LANES, run=8))


ENGINE = tiled_engine(
    "helium_narrow", "helium", lambda work: narrow_table(work) is not None, _cost, _tiling
)

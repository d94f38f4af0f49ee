"""int8 products of one row, read where it is, with unsigned weights."""

import numpy as np

from tmbench.compiler.engines.common.scalar_cores import scalar_core
from tmbench.compiler.engines.common.tiles import (
    Tiling,
    interleaved,
    padded,
    row_cycles,
    scalar_tables,
    tiled_engine,
)
from tmbench.compiler.engines.common.work import Product
from tmbench.model.graph import Array

_LANES = 8


def _accepts(work: Product) -> bool:
    return work.foldable and work.has_plain_weights and not scalar_core(work).signed_bytes


def _pack(values: Array) -> tuple[Array, int]:
    unsigned = (padded(values, 4, 1, 0).astype(np.int16) + 128).astype(np.uint8)
    return interleaved(unsigned.view(np.int8), _LANES)


def _tiling(work: Product) -> Tiling:
    tables = scalar_tables(work)
    assert tables.scales is not None
    own = {"shared_shift": 0 if tables.scale_words else int(tables.scales[1])}
    return Tiling(1, _LANES, tables, _pack, packs_values=True, own=own)


def _cost(work: Product) -> float:
    """A product takes 3.8 cycles for its weight's load, the multiplication and the addition, in
    whole fours of channels. A position takes 4 more for its input, and a channel 25 to take the
    weights' offset out of its sum."""
    layout = work.layout
    count = len(work.channels) // layout.groups
    position = 3.8 * (count + -count % 4) + 4
    rows = layout.window.pixels * layout.groups
    return rows * (layout.depth * position + 25 * count) + row_cycles(work)


ENGINE = tiled_engine("scalar_row", "portable", _accepts, _cost, _tiling)

"""int16 rows by int8 weights with the DSP extension, where each sum fits 32 bits with its bias."""

import numpy as np

from tmbench.compiler.engines.assembly.dsp_narrow import Tile, multiply
from tmbench.compiler.engines.common.tiles import Tables, Tiling, interleaved, padded, tiled_engine
from tmbench.compiler.engines.common.wide import narrow_table
from tmbench.compiler.engines.common.window import Layout
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.numerics.rescale import words

_ROWS = 4
_LONGEST = 660  # elements from row to row, so that one pointer can reach all four rows
_MOST_GATHERED = 256  # the most positions in a window that has to be copied


def _run(layout: Layout) -> int:
    """Returns how many pixels conv.h divides into tiles: all if they have no gaps, or one line."""
    window, line = layout.window, layout.output_line
    joined = line == window.x.outputs * layout.output_step
    joined &= layout.batch_step in (0, window.y.outputs * line)
    return window.pixels if joined else window.x.outputs


def _row_step(work: Product) -> int | None:
    """Returns the elements from one row of a tile to the next, or None if that can vary."""
    layout, window = work.layout, work.layout.window
    if layout.gathers:
        return layout.depth
    if _run(layout) == window.x.outputs:
        return window.x.stride * layout.pixel_step
    return None


def _accepts(work: Product) -> bool:
    """Its four rows take RAM, whether they are gathered or kept until their outputs are written.
    So it takes no long gathered rows, and nothing when RAM is to be saved."""
    layout, rescale, step = work.layout, work.rescale, _row_step(work)
    return (
        narrow_table(work) is not None
        and (rescale.low, rescale.high, rescale.zero_point) == (-(2**15), 2**15 - 1, 0)
        and step is not None
        and max(step, layout.output_step) <= _LONGEST
        and _run(layout) > 2
        and not work.node.cpu.lean
        and not (layout.gathers and layout.depth > _MOST_GATHERED)
    )


def _cost(work: Product) -> float:
    """A product takes 1.2 cycles, with its share of the loads and of widening the weights. An
    output takes 9."""
    return 1.2 * work.macs + 9 * work.layout.window.pixels * len(work.channels)


def _tiling(work: Product) -> Tiling:
    layout, table, step = work.layout, narrow_table(work), _row_step(work)
    assert table is not None and step is not None
    pairs, single = divmod(len(work.channels) // layout.groups, 2)
    heights = {"four_rows": _ROWS * (_run(layout) >= _ROWS), "last_rows": _run(layout) % _ROWS}
    own = {
        height + width: multiply(Tile(rows, lanes, blocks, layout.depth, step, layout.output_step))
        for height, rows in heights.items()
        for width, lanes, blocks in (("", 2, pairs), ("_last_channel", 1, single))
        if rows and blocks
    }
    groups = [padded(part, 2, 1, 0) for part in np.split(table, layout.groups)]
    blocks = np.concatenate(groups).reshape(-1, 2, 3)
    scales = words(np.hstack([blocks[:, :, 0], blocks[:, :, 1:].reshape(-1, 4)]))
    rows, tables = min(_run(layout), _ROWS), Tables(None, scales, 3)
    return Tiling(rows, 2, tables, lambda matrix: interleaved(padded(matrix, 2, 2), 2), own=own)


ENGINE = tiled_engine("dsp_narrow", "dsp", _accepts, _cost, _tiling)

"""int8 depthwise convolution with Helium, eight channels of two pixels at a time."""

from dataclasses import replace

import numpy as np

from tmbench.compiler.engines.assembly.helium_depthwise import PRODUCT_OFFSET, Line, filter_line
from tmbench.compiler.engines.assembly.helium_output import HeliumOutput
from tmbench.compiler.engines.assembly.helium_vectors import REACH
from tmbench.compiler.engines.common.engine import Engine, Plan
from tmbench.compiler.engines.common.lines import (
    MOST_UNROLLED_TAPS,
    by_lines,
    channel_lanes,
    tap_step_y,
)
from tmbench.compiler.engines.common.work import Depthwise
from tmbench.compiler.lowering import Assembly, Packed
from tmbench.compiler.numerics.rescale import words


def _accepts(work: Depthwise) -> bool:
    if not (work.foldable and work.taps <= MOST_UNROLLED_TAPS and len(work.channels) >= 8):
        return False
    # Its sums saturate where TFLM's wrap, so they must stay in range.
    return bool(np.abs(work.folded()[1]).max() + work.taps * 2**15 < 2**31)


def _by_long_lines(work: Depthwise) -> Depthwise:
    """An image one pixel wide becomes one line, unless a strip would then have to hold it all."""
    return work if work.copies else replace(work, window=work.window.along_x())


def _cost(work: Depthwise) -> float:
    """For each block, a tap is 9 instructions for two pixels and 5 for one, at a cycle each because
    they overlap. It takes one more if its loads are unaligned, and one more if its pointer must
    move. The outputs take 38 or 28, and 2 more a pixel to round negative values. Moving on to the
    next pair takes 12, a line's call 60, and the call for a last single pixel 40. Copying a line to
    the strip moves 3.6 bytes a cycle, and takes 20 to start."""
    window, channels = _by_long_lines(work).window, len(work.channels)
    blocks, (pairs, single) = -(-channels // 8), divmod(window.x.outputs, 2)
    slower, rounding = (channels % 4 > 0) + (channels > REACH), 2 * (not work.rescale.rectified)
    line = blocks * pairs * ((9 + slower) * work.taps + 38 + 2 * rounding)
    line += blocks * single * ((5 + slower) * work.taps + 28 + rounding)
    line += 12 * pairs + 60 + 40 * single
    lines = window.y.outputs * window.y.stride + window.y.taps - 1
    copying = work.copies * lines * (window.x.reach * channels / 3.6 + 20)
    return window.batches * (window.y.outputs * line + copying)


def _inner_loops(work: Depthwise, table_words: int) -> dict[str, Assembly]:
    pairs, single = divmod(work.window.x.outputs, 2)
    layer = HeliumOutput(work.rescale), work.window, len(work.channels), tap_step_y(work)
    lines = {
        "pixel_pairs": Line(*layer, table_words, pixels=2, count=pairs, first=0),
        "last_pixel": Line(*layer, table_words, pixels=1, count=single, first=2 * pairs),
    }
    return {name: filter_line(line) for name, line in lines.items() if line.count}


def _plan(work: Depthwise) -> Plan:
    assert work.matrix is not None
    rescale, bias = work.folded()
    blocks = channel_lanes(len(work.channels), 8)
    even, odd = blocks[:, 0::2], blocks[:, 1::2]
    bias = bias - work.taps * PRODUCT_OFFSET
    columns = rescale.helium_factors() if rescale.shifts_right else rescale.helium_columns()
    scales = [columns[half].swapaxes(1, 2).reshape(len(blocks), -1) for half in (even, odd)]
    table = np.hstack([bias[even] + (bias[odd] << 16), bias[odd], *scales])
    packed = Packed(work.layer.weights, work.matrix[blocks].swapaxes(1, 2).ravel())
    work = _by_long_lines(work)
    own = _inner_loops(work, table.size // blocks.size)
    return by_lines(work, ENGINE.name, (packed, None, words(table)), own, takes_ring=True)


ENGINE: Engine[Depthwise] = Engine("helium_depthwise", Depthwise, "helium", _accepts, _cost, _plan)

"""int8 depthwise convolution with the DSP extension, one channel at a time along a line.

It takes any taps, strides and depth multiplier, and is at its best on long lines.
"""

from dataclasses import replace

import numpy as np

from tmbench.compiler.engines.assembly.dsp_filter import (
    Line,
    Taps,
    block_filter,
    fits_short_filter,
    shifts_by_product,
    short_filter,
)
from tmbench.compiler.engines.assembly.dsp_output import DspOutput
from tmbench.compiler.engines.common.engine import Engine, Plan
from tmbench.compiler.engines.common.lines import by_lines
from tmbench.compiler.engines.common.tiles import padded
from tmbench.compiler.engines.common.work import Depthwise
from tmbench.compiler.lowering import Assembly, Packed
from tmbench.compiler.numerics.rescale import words
from tmbench.compiler.numerics.short_rescale import with_small_sums
from tmbench.model.graph import Array

# The most taps that are written out, so that the code of a block fits a cache of 1 KB.
_LONGEST_RUN, _RUN_IN_A_LOOP = 16, 8
_MOST_TAPS = 256  # the loop compares its count with an immediate


def _along_x(work: Depthwise) -> Depthwise:
    return replace(work, window=work.window.along_x())


def _phases(work: Depthwise) -> int:
    """With dilation d, only every d-th output shares inputs, so each such set is done as a line."""
    x = work.window.x
    return min(x.dilation, x.outputs) if x.stride == 1 and x.taps > 1 else 1


def _line(work: Depthwise, pixels: int = 0, shared_shift: int | None = None) -> Line:
    outputs, phases = len(work.channels), _phases(work)
    inputs = outputs // work.multiplier
    steps = phases * work.window.x.stride * inputs, phases * outputs, work.multiplier
    return Line(DspOutput(work.rescale), shared_shift, inputs, pixels, *steps)


def _taps(work: Depthwise) -> Taps:
    y, x, inputs = work.window.y, work.window.x, len(work.channels) // work.multiplier
    across = x.dilation * inputs
    down = (x.reach if y.padded or x.padded else y.dilation * x.size) * inputs
    if y.taps > 1 and x.taps > 1:
        return Taps(x.taps, y.taps, 0, across, down)
    step = down if y.taps > 1 else across
    if work.taps <= (_LONGEST_RUN if y.taps == 1 else _RUN_IN_A_LOOP):
        return Taps(work.taps, 1, 0, step, 0)
    run = _RUN_IN_A_LOOP if y.taps == 1 else _RUN_IN_A_LOOP // 2
    return Taps(run, *divmod(work.taps, run), step, run * step)


def _is_short(work: Depthwise) -> bool:
    x = work.window.x
    shape = work.taps == x.taps and x.taps in (3, 5) and x.stride == 1
    return shape and fits_short_filter(_line(work))


def _block_cycles(work: Depthwise, block: int) -> float:
    """A pair of taps takes a cycle for each output, and 2.5 to load and widen its weights. An input
    takes 2.5 to be loaded and joined to its neighbour, or 2 if it joins only one. A pass of the
    loop takes 9, an output 6.5, and the block 14."""
    taps, x = _taps(work), work.window.x
    slides = x.taps > 1 and (x.stride == 1 or (x.stride == 2 and x.dilation == 1))

    def run(count: int) -> float:
        inputs = (block - 1) * x.stride + count if slides else block * count
        each = 2.5 if slides and x.stride == 1 else 2
        return (count + 1) // 2 * (block + 2.5) + each * inputs * (count > 0)

    loop = 9 * taps.passes + block if taps.passes > 1 else 0
    return taps.passes * run(taps.run) + run(taps.rest) + loop + 6.5 * block + 14


def _block(work: Depthwise, pixels: int) -> int:
    """Returns how many outputs have their sums in registers together. With a longer stride, more
    pairs of weights are in use at once, which leaves fewer registers for sums."""
    x = work.window.x
    most = 6 if x.stride == 1 or x.taps == 1 else 4 if x.stride == 2 else 2
    sizes = range(min(most, pixels), 0, -1)
    return min(sizes, key=lambda size: -(-pixels // size) * _block_cycles(work, size))


def _accepts(work: Depthwise) -> bool:
    """The whole of a line is read while it is written. That takes more RAM than other engines do,
    unless they too would copy the line first."""
    if not (work.foldable and work.rescale.shifts_right and work.taps <= _MOST_TAPS):
        return False
    turned = _along_x(work).window != work.window
    if work.node.cpu.lean and (turned or not work.copies):
        return False
    return work.window.y.taps == 1 or work.window.x.taps <= _LONGEST_RUN


def _cost(work: Depthwise) -> float:
    """In a short filter, an output takes 8.5 cycles and its products. A channel takes 36 to start
    and end a line, and a call 50."""
    work = _along_x(work)
    window, phases = work.window, _phases(work)
    pixels = -(-window.x.outputs // phases)
    if _is_short(work):
        line = pixels * (8.5 + (work.taps + 1) // 2) + 2 * work.taps
    else:
        block = _block(work, pixels)
        line = -(-pixels // block) * _block_cycles(work, block)
    lines = window.batches * window.y.outputs * phases
    return lines * (len(work.channels) * (line + 36) + 50 * work.multiplier)


def _weights(work: Depthwise, matrix: Array) -> Array:
    if _is_short(work):
        return matrix[:, [0, 1, 1, 2, 2, 3, 3, 4][: 2 * (work.taps - 1)]]
    taps = _taps(work)
    runs = np.split(matrix, range(taps.run, work.taps, taps.run), axis=1)
    fours = np.hstack([padded(run, 1, 4) for run in runs]).reshape(len(matrix), -1, 4)
    return fours[:, :, [0, 2, 1, 3]].reshape(len(matrix), -1)


def _table(work: Depthwise) -> tuple[Array, int | None]:
    """Returns the table of constants, and the shift if all channels share one."""
    assert work.values is not None
    rescale, bias = work.folded()
    if short := with_small_sums(rescale, bias, work.values, 0):
        return np.column_stack([short.offsets, short.multipliers, short.addends]), short.shift
    multipliers, shifts = rescale.dsp_columns().T
    if _is_short(work) and shifts_by_product(_line(work), work.taps):
        shifts = 1 << (32 - shifts)
    return np.column_stack([bias, multipliers, shifts]), None


def _inner_loop(work: Depthwise, pixels: int, shared_shift: int | None) -> Assembly:
    line = _line(work, pixels, shared_shift)
    if _is_short(work):
        return short_filter(line, work.taps)
    return block_filter(line, _taps(work), _block(work, pixels))


def _plan(work: Depthwise) -> Plan:
    work = _along_x(work)
    table, shift = _table(work)
    # With a depth multiplier, each call makes one of the outputs of every input channel.
    order = np.arange(len(table)).reshape(-1, work.multiplier).T.ravel()
    assert work.matrix is not None
    weights = _weights(work, work.matrix[order])
    phases, width = _phases(work), work.window.x.outputs
    pixels, longer = divmod(width, phases)
    own = {
        "phases": phases,
        "longer_phases": longer,
        "weight_bytes": weights.shape[1],
        "line": _inner_loop(work, pixels, shift),
        **({"longer_line": _inner_loop(work, pixels + 1, shift)} if longer else {}),
    }
    constants = Packed(work.layer.weights, weights.ravel()), None, words(table[order])
    return by_lines(work, ENGINE.name, constants, own, together=width, repeats=False)


ENGINE: Engine[Depthwise] = Engine("dsp_filter", Depthwise, "dsp", _accepts, _cost, _plan)

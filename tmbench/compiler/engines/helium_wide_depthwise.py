"""Depthwise convolution of int16 inputs by int8 weights with Helium, eight channels at a time."""

from dataclasses import replace

from tmbench.compiler.engines.common.engine import Engine, Plan
from tmbench.compiler.engines.common.lines import by_lines, channel_lanes
from tmbench.compiler.engines.common.wide import narrow_table
from tmbench.compiler.engines.common.work import Depthwise
from tmbench.compiler.lowering import Packed
from tmbench.compiler.numerics.rescale import words


def _accepts(work: Depthwise) -> bool:
    return len(work.channels) >= 8 and narrow_table(work) is not None


def _cost(work: Depthwise) -> float:
    """For each block of a pixel, a tap takes 7 cycles and the outputs 22."""
    return work.window.pixels * -(-len(work.channels) // 8) * (7 * work.taps + 22)


def _plan(work: Depthwise) -> Plan:
    table, blocks = narrow_table(work), channel_lanes(len(work.channels), 8)
    assert table is not None and work.matrix is not None
    # The table's axes go from [block, lane, even or odd, column] to [block, column, even or odd,
    # lane]. Its shifts change sign, because the kernel shifts to the left.
    table = (table * [1, 1, -1])[blocks].reshape(-1, 4, 2, 3).transpose(0, 3, 2, 1)
    weights = Packed(work.layer.weights, work.matrix[blocks].swapaxes(1, 2).ravel())
    if not work.copies:
        work = replace(work, window=work.window.along_x())
    return by_lines(work, ENGINE.name, (weights, None, words(table)), {})


ENGINE: Engine[Depthwise] = Engine(
    "helium_wide_depthwise", Depthwise, "helium", _accepts, _cost, _plan
)

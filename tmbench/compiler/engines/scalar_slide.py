"""int8 depthwise convolution on any core, sliding a few taps along a line."""

from dataclasses import replace

from tmbench.compiler.engines.common.engine import Engine, Plan
from tmbench.compiler.engines.common.lines import by_lines
from tmbench.compiler.engines.common.scalar_cores import scalar_core
from tmbench.compiler.engines.common.scalar_outputs import outputs_of
from tmbench.compiler.engines.common.window import Window
from tmbench.compiler.engines.common.work import Depthwise
from tmbench.compiler.lowering import Packed
from tmbench.compiler.numerics.rescale import words

_MOST_TAPS_X = 16  # the taps of a line are unrolled
_MOST_UNROLLED_TAPS = 24  # up to three lines are unrolled too, and a Thumb-1 branch must span them


def _window(work: Depthwise) -> Window:
    """An image one pixel wide is turned into a line, unless the strip would then take much RAM."""
    return work.window if work.copies and work.node.cpu.lean else work.window.along_x()


def _accepts(work: Depthwise) -> bool:
    y, x = _window(work).y, _window(work).x
    short = x.taps <= _MOST_TAPS_X and (y.taps > 3 or work.taps <= _MOST_UNROLLED_TAPS)
    return work.foldable and short and x.dilation == 1 and x.stride <= 3


def _pixels(work: Depthwise) -> int:
    """Returns the pixels in a block. Blocks are as few as possible, and equal if they can be."""
    width = _window(work).x.outputs
    blocks = -(-width // scalar_core(work).sliding_pixels)
    return -(-width // blocks)


def _plan(work: Depthwise) -> Plan:
    assert work.matrix is not None
    outputs = outputs_of(work)
    weights = Packed(work.layer.weights, work.matrix.ravel())
    constants = weights, words(outputs.bias), words(outputs.scales)
    own = {"pixels": _pixels(work), **outputs.parameters()}
    turned = replace(work, window=_window(work))
    return by_lines(turned, ENGINE.name, constants, own, _pixels(work), takes_ring=True)


def _cost(work: Depthwise) -> float:
    """A tap takes 2.3 cycles to multiply and add, and its share of the loads: up to three taps
    share an input, and a block's pixels share the weights and the first inputs. A block takes one
    and a half outputs' time to start, and the strip 2 for each output."""
    core, x, pixels = scalar_core(work), _window(work).x, _pixels(work)
    loads = min(x.stride / min(x.taps, 3), 1) + 2 / pixels
    tap = 2.3 + loads * (core.load + (not core.signed_bytes))
    output = core.output * (1 + 1.5 / pixels) + 2 * work.copies
    return work.macs * (tap + output / work.taps)


ENGINE: Engine[Depthwise] = Engine("scalar_slide", Depthwise, "portable", _accepts, _cost, _plan)

"""int8 depthwise convolution with the DSP extension, four channels at a time."""

from dataclasses import replace

import numpy as np

from tmbench.compiler.engines.common.engine import Engine, Plan
from tmbench.compiler.engines.common.lines import MOST_UNROLLED_TAPS, by_lines, channel_lanes
from tmbench.compiler.engines.common.pipelines import chains_loads
from tmbench.compiler.engines.common.work import Depthwise
from tmbench.compiler.lowering import Packed
from tmbench.compiler.numerics.rescale import words

_MOST_IN_CACHE = 20  # the most taps whose unrolled code fits a cache of 1 KB
_TOGETHER = 4  # pixels that share one visit to the weights; each one more takes RAM


def _accepts(work: Depthwise) -> bool:
    fits = work.taps <= MOST_UNROLLED_TAPS and len(work.channels) >= 4
    return fits and work.foldable


def _cost(work: Depthwise) -> float:
    """A tap takes 2.6 cycles: its product, and its share of loading and widening four inputs and
    four weights. An output takes 16 to start at its bias, rescale and store. With a depth
    multiplier, each line of taps takes 3 for each input that is repeated into the strip."""
    window = work.window
    repeating = 3 * window.y.taps * window.x.stride * (work.multiplier > 1)
    return window.pixels * len(work.channels) * (2.6 * work.taps + 16 + repeating)


def _plan(work: Depthwise) -> Plan:
    assert work.matrix is not None
    window = work.window if work.copies else work.window.along_x()
    # One pass of the kernel's loop takes this many taps.
    unit = window.x.taps if chains_loads(work) and work.taps > _MOST_IN_CACHE else work.taps
    rescale, bias = work.folded()
    blocks = channel_lanes(len(work.channels), 4)
    by_pass = work.matrix[blocks].reshape(len(blocks), 4, -1, unit).swapaxes(1, 2)
    weights = by_pass.reshape(-1, 4, unit)
    count, paired = len(weights), unit // 2 * 2
    # [pass, half, channel, pair, tap] to [pass, pair, half, tap, channel]
    pairs = weights[:, :, :paired].reshape(count, 2, 2, paired // 2, 2).transpose(0, 3, 1, 4, 2)
    order = np.hstack([pairs.reshape(count, -1), weights[:, :, paired:].reshape(count, -1)])
    table = np.hstack([bias[blocks], rescale.dsp_columns()[blocks].reshape(len(blocks), -1)])
    constants = Packed(work.layer.weights, order.ravel()), None, words(table)
    together = window.x.outputs if work.copies else min(window.x.outputs, _TOGETHER)
    own = {"unit": unit, "together": together}
    return by_lines(replace(work, window=window), ENGINE.name, constants, own, together)


ENGINE: Engine[Depthwise] = Engine("dsp_depthwise", Depthwise, "dsp", _accepts, _cost, _plan)

"""One-dimensional int8 depthwise convolution with Helium, by one dot product for each output.

Its time hardly grows with the taps, so it is the quickest for long filters.
"""

from dataclasses import replace

import numpy as np

from tmbench.compiler.engines.assembly.helium_filter import (
    BLOCK,
    COLUMN_BYTES,
    PART_TAPS,
    Stretch,
    any_column,
    filter_blocks,
    inner_columns,
)
from tmbench.compiler.engines.assembly.helium_output import HeliumOutput
from tmbench.compiler.engines.assembly.helium_vectors import REACH
from tmbench.compiler.engines.common.engine import Engine, Plan, header
from tmbench.compiler.engines.common.lines import channel_lanes
from tmbench.compiler.engines.common.window import Axis
from tmbench.compiler.engines.common.work import Depthwise
from tmbench.compiler.lowering import Call, Packed, Parameter, Scratch
from tmbench.compiler.numerics.rescale import words
from tmbench.model.graph import Array

_VECTOR = 16
_MOST_PARTS = 4  # each has its own code
_MOST_PIXELS = 64  # of a stretch. More would save little, and take more scratch and code


def _span(x: Axis) -> int:
    """The number of inputs from a window's first tap to its last, with those that it skips."""
    return (x.taps - 1) * x.dilation + 1


def _stretch(work: Depthwise) -> Stretch:
    """A line is cut into stretches of about equal length. The last may be shorter than this."""
    x = work.window.along_x().x
    stretches = -(-x.outputs // _MOST_PIXELS)
    parts = max(-(-(_span(x) - 1) // PART_TAPS), 1)  # the last part can hold one tap more
    pixels = -(-x.outputs // stretches)
    return Stretch(HeliumOutput.of(work), pixels, x.stride, parts, len(work.channels))


def _accepts(work: Depthwise) -> bool:
    window = work.window.along_x()
    if not (work.foldable and work.multiplier == 1 and len(work.channels) >= BLOCK):
        return False
    if window.y.taps > 1 or window.y.padded or window.x.stride > 2 or work.node.cpu.lean:
        return False
    stretch = _stretch(work)
    return stretch.output.fits_halves and stretch.parts <= _MOST_PARTS


def _cost(work: Depthwise) -> float:
    """For each channel and part, a sum takes 2 cycles, 0.5 more with a stride or after the first
    part, and the weights 12. Four outputs take 6, and more to round negative values, to clamp and
    to step far. A block takes 25 to set up. For 16 channels, weaving takes 6 a pixel, and the call
    and the padding 130."""
    k, window = _stretch(work), work.window.along_x()
    stretches = -(-window.x.outputs // k.pixels)
    sums = k.parts * (1.5 + k.stride / 2) + (k.parts - 1) / 2
    outputs = 6 + (not work.rescale.rectified) + 4 * len(k.output.bounds) + (k.channels > REACH)
    block = window.x.outputs * (BLOCK * sums + outputs) + stretches * (BLOCK * k.parts * 12 + 25)
    woven = window.x.outputs * k.stride + stretches * _span(window.x)
    line = -(-k.channels // BLOCK) * block
    line += -(-k.channels // _VECTOR) * (6 * woven + 130 * stretches)
    return window.batches * window.y.outputs * line


def _weights(work: Depthwise, blocks: Array, parts: int) -> Array:
    """The order of the weights, as [block, part, channel, position]. At least three zeros come
    before each vector, so that it can be loaded from up to three bytes earlier."""
    assert work.matrix is not None
    x = work.window.along_x().x
    taps = np.arange(x.taps) * x.dilation
    part = np.minimum(taps // PART_TAPS, parts - 1)
    vectors = np.full((*blocks.shape, parts, _VECTOR), -1)
    vectors[:, :, part, taps - part * PART_TAPS] = work.matrix[blocks]
    return np.concatenate([[-1] * 4, vectors.swapaxes(1, 2).ravel()])


def _plan(work: Depthwise) -> Plan:
    k, window = _stretch(work), work.window.along_x()
    rescale, bias = work.folded()
    blocks = channel_lanes(k.channels, BLOCK)
    table = np.column_stack([bias, rescale.helium_factors()])[blocks].swapaxes(1, 2)
    lengths = {"whole_stretch": k.pixels, "last_stretch": window.x.outputs % k.pixels}
    parameters: dict[str, Parameter] = {
        **window.parameters(),
        **{name: filter_blocks(replace(k, pixels=n)) for name, n in lengths.items() if n},
        "inner_columns": inner_columns(k.channels),
        "any_column": any_column(k.channels),
        "channels": k.channels,
        "pixels": k.pixels,
        "span": _span(window.x),
        "parts": k.parts,
        "column_bytes": COLUMN_BYTES,
        "padding": work.layer.input_zero,
    }
    weights = Packed(work.layer.weights, _weights(work, blocks, k.parts))
    woven = Scratch(k.columns * COLUMN_BYTES // 4, "int32")
    sums = Scratch(BLOCK * k.sums_bytes // 4, "int32")
    arguments = work.source, weights, words(table), woven, sums, work.to
    passes = window.batches * window.y.outputs * -(-window.x.outputs // k.pixels)
    call = Call(header(ENGINE.name), "HeliumFilter::filter", parameters, arguments, passes=passes)
    # It writes some channels of a whole stretch before it reads the others.
    return Plan((call,), window.lead(k.channels, k.channels) + k.pixels * k.channels)


ENGINE: Engine[Depthwise] = Engine("helium_filter", Depthwise, "helium", _accepts, _cost, _plan)

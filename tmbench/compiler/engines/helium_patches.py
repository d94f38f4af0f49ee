"""int8 depthwise convolution with Helium, by dot products of 4x4 patches of one channel."""

import numpy as np

from tmbench.compiler.engines.assembly.helium_output import HeliumOutput
from tmbench.compiler.engines.assembly.helium_patches import (
    BLOCK,
    SIDE,
    Strip,
    filter_strips,
    weave,
)
from tmbench.compiler.engines.common.engine import Engine, Plan, header
from tmbench.compiler.engines.common.lines import channel_lanes
from tmbench.compiler.engines.common.window import Axis
from tmbench.compiler.engines.common.work import Depthwise
from tmbench.compiler.lowering import Call, Packed, Parameter, Scratch
from tmbench.compiler.numerics.rescale import words
from tmbench.model.graph import Array

_VECTOR = 16


def _per_patch(axis: Axis) -> int:
    """How many outputs along an axis have their windows in one patch. There are registers for 2."""
    return min((SIDE - axis.taps) // axis.stride + 1, 2, axis.outputs)


def _strip_pixels(work: Depthwise) -> int:
    """A strip's patches stay in registers: three if each gives several outputs, and else four."""
    window = work.window
    is_shared = _per_patch(window.x) * _per_patch(window.y) > 1
    return min(_per_patch(window.x) * (3 if is_shared else 4), window.x.outputs)


def _woven_bytes(work: Depthwise) -> int:
    """The bytes of each line of the input that the windows read."""
    x = work.window.x
    return min(x.size, x.reach - x.pad) * len(work.channels)


def _accepts(work: Depthwise) -> bool:
    axes = work.window.y, work.window.x
    return (
        work.foldable
        and not work.node.cpu.lean  # the woven lines take RAM
        and work.multiplier == 1
        and work.rescale.shifts_right
        and all(1 < axis.taps <= SIDE and axis.dilation == 1 for axis in axes)
        and len(work.channels) >= BLOCK
        and _woven_bytes(work) >= _VECTOR
    )


def _cost(work: Depthwise) -> float:
    """Weaving takes 16 cycles for 16 bytes of four lines. For each channel, a patch's gather takes
    2 and a pattern of weights 1. An output takes 3.3 to sum, rescale and store, and 0.7 more if it
    has a patch to itself, since its gather then has less to overlap with. A strip takes 25 to set
    its pointers, and a group of lines 130 for its calls."""
    window, channels = work.window, len(work.channels) + -len(work.channels) % BLOCK
    lines, pixels = _per_patch(window.y), _per_patch(window.x)
    groups, strips = -(-window.y.outputs // lines), -(-window.x.outputs // _strip_pixels(work))
    patches = -(-window.x.outputs // pixels)
    group = _woven_bytes(work) + channels * (2 * patches + strips * lines * pixels)
    outputs = window.pixels * channels * (3.3 if lines * pixels > 1 else 4)
    return window.batches * groups * (group + 25 * strips + 130) + outputs


def _weights(work: Depthwise, blocks: Array) -> Array:
    """The order of the weights: a vector of zeros, and then a pattern of 16 for each channel and
    line of outputs. A pattern is laid out like a patch, as [column, line]."""
    assert work.matrix is not None
    y, x = work.window.y, work.window.x
    taps = work.matrix[blocks.ravel()].reshape(-1, y.taps, x.taps).swapaxes(1, 2)
    patterns = np.full((len(taps), _per_patch(y), SIDE, SIDE), -1)
    for line in range(_per_patch(y)):
        patterns[:, line, : x.taps, line * y.stride :][..., : y.taps] = taps
    return np.concatenate([[-1] * _VECTOR, patterns.ravel()])


def _plan(work: Depthwise) -> Plan:
    window, channels = work.window, len(work.channels)
    y, x = window.y, window.x
    lines, pixels = _per_patch(y), _strip_pixels(work)
    rescale, bias = work.folded()
    blocks = channel_lanes(channels, BLOCK)
    table = np.column_stack([bias, rescale.helium_factors()])[blocks].swapaxes(1, 2)

    def strip(line_count: int, pixel_count: int) -> Strip:
        shape = _per_patch(x), x.stride, channels, x.outputs * channels, lines
        return Strip(line_count, pixel_count, *shape)

    output = HeliumOutput.of(work)
    loops = {
        f"{of_lines}_{of_pixels}": filter_strips(strip(n, m), output)
        for of_lines, n in (("lines", lines), ("last_line", y.outputs % lines))
        for of_pixels, m in (("strips", pixels), ("last_pixels", x.outputs % pixels))
        if n and m
    }
    # The last patch may reach past the windows. Those of its columns meet weights of 0.
    columns = (x.outputs - 1) // _per_patch(x) * _per_patch(x) * x.stride + SIDE
    parameters: dict[str, Parameter] = {
        **window.parameters(),
        **loops,
        "weave": weave(_woven_bytes(work)),
        "channels": channels,
        "lines": lines,
        "pixels": pixels,
        "padding": work.layer.input_zero,
        "pad_after": max(x.reach - x.pad - x.size, 0),
    }
    weights = Packed(work.layer.weights, _weights(work, blocks))
    woven = Scratch(max(columns, x.reach) * channels, "int32")
    arguments = work.source, weights, words(table.ravel()), woven, work.to
    passes = window.batches * -(-y.outputs // lines) * -(-x.outputs // pixels)
    call = Call(header(ENGINE.name), "HeliumPatches::filter", parameters, arguments, passes=passes)
    return Plan((call,), window.lead(channels, channels, whole_lines=True))


ENGINE: Engine[Depthwise] = Engine("helium_patches", Depthwise, "helium", _accepts, _cost, _plan)

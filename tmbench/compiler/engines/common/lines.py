"""Plans calls of depthwise.h, which hands an engine one line of the output at a time."""

from collections.abc import Mapping

import numpy as np

from tmbench.compiler.engines.common.engine import Plan, tag
from tmbench.compiler.engines.common.vectors import vectors_of
from tmbench.compiler.engines.common.work import Depthwise
from tmbench.compiler.lowering import Argument, Call, Parameter, Scratch
from tmbench.model.graph import DTYPES, Array

MOST_UNROLLED_TAPS = 128


def by_lines(
    work: Depthwise,
    name: str,
    constants: tuple[Argument, Argument, Argument],
    own: Mapping[str, Parameter],
    together: int = 2,
    takes_ring: bool = False,
    repeats: bool = True,
) -> Plan:
    """Plans the work for an engine whose header specialises `DepthwiseLine`.

    constants: its weights, bias and scales.
    own: the parameters that its header needs beside the usual ones.
    together: how many pixels it may write while it still reads their inputs.
    takes_ring: whether it accepts `Lines`, so that each input line is copied only once.
    repeats: whether to repeat each input channel in the strip, so that it sees no depth multiplier.
    """
    window, layer, outputs = work.window, work.layer, len(work.channels)
    multiplier = work.multiplier if repeats else 1
    channels, y = outputs // work.multiplier * multiplier, window.y
    copies = y.padded or window.x.padded or multiplier > 1
    strip_width = window.x.reach if copies else 0
    strip = Scratch(window.y.taps * strip_width * channels, layer.input_type) if copies else None
    parameters: dict[str, Parameter] = {
        **layer.parameters(work.partial, work.foldable),
        **work.rescale.parameters(),
        **window.parameters(),
        **own,
        "Engine": tag(name),
        "ring": takes_ring and copies and (y.taps, y.dilation) == (3, 1) and y.stride < 3,
        "channels": channels,
        "output_channels": outputs,
        "multiplier": multiplier,
        "vectors": vectors_of(work.node).moves,
        "strip_width": strip_width,
        "tap_step_y": tap_step_y(work),
        "tap_step_x": window.x.dilation * channels,
    }
    call = Call("depthwise.h", "depthwise", parameters, (work.source, *constants, strip, work.to))

    pixel = outputs * DTYPES[layer.input_type].itemsize
    lead = window.lead(pixel, pixel // work.multiplier, whole_lines=copies)
    return Plan((call,), lead if copies else lead + min(window.x.outputs, together) * pixel)


def tap_step_y(work: Depthwise) -> int:
    """Returns the elements from a tap to the one below it, in the strip or else in the input."""
    y, x = work.window.y, work.window.x
    return (x.reach if work.copies else y.dilation * x.size) * len(work.channels)


def is_float(work: Depthwise) -> bool:
    return work.layer.input_type == "float32"


def by_blocks(work: Depthwise, name: str, own: Mapping[str, Parameter]) -> Plan:
    """Plans the work for a float engine whose `DepthwiseLine` derives from `ByBlocks`."""
    bias, together = work.layer.plain_bias(work.channels), min(work.window.x.outputs, 4)
    own = {**own, "has_bias": bias is not None, "together": together}
    return by_lines(work, name, (work.layer.weights, bias, None), own, together)


def channel_lanes(channels: int, lanes: int) -> Array:
    """Returns the channels of each block. The last block overlaps the one before, to be full."""
    firsts = np.minimum(np.arange(0, channels, lanes), channels - lanes)
    return firsts[:, None] + np.arange(lanes)

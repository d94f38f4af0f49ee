"""TRANSPOSE_CONV."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tmbench.compiler.engines.common.window import Axis, Layout, Window
from tmbench.compiler.engines.common.work import Product
from tmbench.compiler.lowering import Lowered, Node, Obstacle, Op, View, require
from tmbench.compiler.ops.common.convolution import in_turn, lower_work, rearranged
from tmbench.compiler.ops.common.sliding import require_images, window_axis
from tmbench.compiler.ops.common.weighted import weighted
from tmbench.model.graph import Tensor

_MOST_PHASES = 1024
_MOST_SINGLE_TAPS = 8  # outputs that may each get a phase, and so a call, of their own
_STRIDES = {1: "stride_h", 2: "stride_w"}


class _Phase(NamedTuple):
    """The outputs that lie at the same place within each stride, along one axis."""

    first_output: int
    first_input: int  # its convolution skips the inputs before this one
    axis: Axis
    taps: list[int]


def transpose_conv(node: Node) -> Lowered:
    """Lowers the layer as one ordinary convolution for each phase, which uses some of the taps in
    reverse order. So no product is wasted, and no sums have to wait in memory."""
    weights, source, output = node.input(1), node.input(2), node.output
    require_images(source, weights, output)
    channels, depth = weights.shape[0], weights.shape[3]
    layer = weighted(node, source, channels, node.optional(3))
    require(
        (source.shape[0], source.shape[3], channels) == (output.shape[0], depth, output.shape[3]),
        f"its input {source.shape}, weights {weights.shape} and output {output.shape} do not agree",
    )
    stride_y, stride_x = node.options["stride_h"], node.options["stride_w"]
    _, height, width, _ = output.shape
    if min(stride_y, height) * min(stride_x, width) > _MOST_PHASES:
        raise Obstacle(
            f"its strides of {stride_y} and {stride_x} multiply to more than {_MOST_PHASES}",
            "Upsample in several smaller steps.",
        )
    stride_y, stride_x = _phase_stride(node, 1, stride_y), _phase_stride(node, 2, stride_x)
    indices = np.arange(weights.size, dtype=np.int32).reshape(weights.shape)
    parts = []
    for y, x in itertools.product(_phases(node, 1, stride_y), _phases(node, 2, stride_x)):
        part = indices[:, y.taps][:, :, x.taps]
        matrix, computed = part.reshape(channels, -1) if weights.data is not None else None, None
        if matrix is None:
            line = weights.shape[2] * depth
            down, across = min(stride_y, weights.shape[1]), min(stride_x, weights.shape[2])
            steps = (indices[0].size, -down * line, -across * depth, 1)
            copy, computed = rearranged(weights, int(part.flat[0]), part.shape, steps)
            parts.append(copy)
        for window, read, to in _windows_of_phase(node, y, x):
            layout = Layout(
                window,
                depth,
                depth,
                output_step=min(stride_x, width) * channels,
                line_step=min(stride_y, height) * width * channels,
                batch_step=height * width * channels,
            )
            work = Product(node, layer, range(channels), matrix, read, to, layout, computed)
            parts.append(lower_work(work))
    return in_turn(parts)


def _windows_of_phase(node: Node, y: _Phase, x: _Phase) -> Iterator[tuple[Window, View, View]]:
    """Yields a window, its first input and its first output, for each call that a phase needs.

    One call normally takes all images. If the phase skips lines, the images that it reads no
    longer follow each other, so each gets a call of its own.
    """
    source, output = node.input(2), node.output
    images = source.shape[0]
    together = 1 if y.first_input else images
    window = Window(together, replace(y.axis, size=y.axis.size - y.first_input), x.axis)

    def view(tensor: Tensor, image: int, line: int, pixel: int) -> View:
        _, height, width, depth = tensor.shape
        return View(tensor, ((image * height + line) * width + pixel) * depth)

    for image in range(0, images, together):
        read = view(source, image, y.first_input, x.first_input)
        yield window, read, view(output, image, y.first_output, x.first_output)


def _phase_stride(node: Node, axis: int, stride: int) -> int:
    """Returns the stride by which an axis is split into phases.

    If the axis has a single input, each output uses a single tap. A stride longer than the window
    then gives each output its own phase, which wastes no products on padding.
    """
    taps, size, outputs = (t.shape[axis] for t in (node.input(1), node.input(2), node.output))
    wastes = size == 1 and stride < taps and outputs <= _MOST_SINGLE_TAPS
    return taps + outputs if wastes else stride


def _phases(node: Node, axis: int, stride: int) -> Iterator[_Phase]:
    taps, size, outputs = (t.shape[axis] for t in (node.input(1), node.input(2), node.output))
    pad = window_axis(node.options["padding"], outputs, taps, node.options[_STRIDES[axis]]).pad
    for phase in range(min(stride, outputs)):
        last_input, first_tap = divmod(phase + pad, stride)  # of the phase's first output
        used = list(range(first_tap, taps, stride))[::-1]
        count = len(range(phase, outputs, stride))
        first_input = last_input - (len(used) - 1)
        if not used:  # no tap reaches these outputs, so their window lies wholly in the padding
            yield _Phase(phase, 0, Axis(size, count, pad=count), [0])
        elif first_input <= 0:
            yield _Phase(phase, 0, Axis(size, count, len(used), pad=-first_input), used)
        else:
            require(last_input + count <= size, "its input is too small for its output")
            yield _Phase(phase, first_input, Axis(size, count, len(used)), used)


OPS = {"TRANSPOSE_CONV": Op(transpose_conv, ("int8", "int16", "float32"), main=2)}

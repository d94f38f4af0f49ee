"""Convolutions and pools, over one axis or two."""

import itertools
import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from tmbench.converter.net import ints
from tmbench.model.graph import Array
from tmbench.model.operators.shapes import window_places
from tmbench.onnx_reader.builder import Builder
from tmbench.onnx_reader.emitter import Frame, value_in
from tmbench.onnx_reader.node import Node, Translate
from tmbench.onnx_reader.values import Constant, Operand, Unsupported, Value, floats


class Window(NamedTuple):
    """How a window slides along one axis."""

    length: int
    outputs: int
    taps: int
    stride: int
    dilation: int
    before: int  # the padding; a negative one skips input

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def after(self) -> int:
        """The padding that the last output needs; negative if input is left over."""
        return (self.outputs - 1) * self.stride + self.span - self.length - self.before

    def is_padded_as(self, padding: str) -> bool:
        found = window_places(padding, self.length, self.span, self.stride)
        return found == (self.outputs, self.before)


def image_frame(rank: int) -> Frame:
    """Returns the frame of an image in TFLM, with the channels last. A signal is one row."""
    if rank not in (3, 4):
        raise Unsupported(
            f"it slides over {rank - 2} axes, and TFLM takes one or two",
            "Merge the third axis into the batch or the channels, and use 2-D layers.",
        )
    return [[0], [2] if rank == 4 else [], [rank - 1], [1]]


def _attribute_per_axis(node: Node, attribute: str, default: int, times: int = 1) -> list[int]:
    return list(node.get(attribute) or [default] * (len(node.shape) - 2) * times)


def _windows(node: Node, kernel: Sequence[int]) -> list[Window]:
    image_frame(len(node.shape))
    strides, dilations = (
        _attribute_per_axis(node, "strides", 1),
        _attribute_per_axis(node, "dilations", 1),
    )
    pads, automatic = _attribute_per_axis(node, "pads", 0, 2), node.get("auto_pad", "NOTSET")
    windows = []
    for at, taps in enumerate(kernel):
        window = Window(
            node.x.shape[at + 2], node.shape[at + 2], taps, strides[at], dilations[at], 0
        )
        if automatic.startswith("SAME"):
            before = (max(window.after, 0) + (automatic == "SAME_LOWER")) // 2
        else:
            before = 0 if automatic == "VALID" else pads[at]
        windows.append(window._replace(before=before))
    return windows


def _padded(
    b: Builder, x: Operand, windows: Sequence[Window], fill: Operand | None = None
) -> Operand:
    """Pads `x` so that a VALID window gives the right outputs."""
    margins = {
        at + 2: (w.before, 0 if -w.stride < w.after < 0 else w.after)
        for at, w in enumerate(windows)
    }
    # Padding an image that already has its channels last lets the compiler merge the two layers.
    frame = image_frame(len(x.shape))
    x = value_in(b.stored(x, frame), frame, x.shape)
    return b.pad(x, margins, fill)


def _padding(windows: Sequence[Window]) -> str | None:
    return next((p for p in ("VALID", "SAME") if all(w.is_padded_as(p) for w in windows)), None)


def _both_axes(windows: Sequence[Window], option: str, field: str) -> dict[str, Any]:
    """Makes a pair of options such as stride_h and stride_w. `option` has {} for the axis."""
    height, width = ([1] + [getattr(window, field) for window in windows])[-2:]
    return {option.format("h"): height, option.format("w"): width}


def _convolved(
    b: Builder, x: Operand, weights: Operand, bias: Operand | None, windows: Sequence[Window]
) -> Value:
    """Adds a convolution whose `weights` are [outputs, inputs of a group, taps...]."""
    frame, (count, depth, *_) = image_frame(len(x.shape)), weights.shape
    if isinstance(x, Value) and isinstance(weights, Constant) and depth == x.shape[1]:
        x, positions = x.with_axis_as_stored(1)
        weights = weights.moved(lambda values: values[:, positions])
    if (padding := _padding(windows)) is None:
        x, padding = _padded(b, x, windows), "VALID"
    options = _both_axes(windows, "stride_{}", "stride")
    options |= _both_axes(windows, "dilation_{}_factor", "dilation")
    name, weights_frame = "CONV_2D", frame
    if depth == 1 < x.shape[1]:
        name, weights_frame = "DEPTHWISE_CONV_2D", [[1], *frame[1:3], [0]]
        options["depth_multiplier"] = count // x.shape[1]
    bias = bias or floats(np.zeros(count))
    inputs = [b.stored(x, frame), b.stored(weights, weights_frame), b.plain(bias)]
    result = b.emit(name, inputs, padding=padding, **options)
    return value_in(result, frame, (x.shape[0], count, *(window.outputs for window in windows)))


def _conv(b: Builder, node: Node) -> Operand:
    weights = node.input(1)
    return _convolved(b, node.x, weights, node.optional(2), _windows(node, weights.shape[2:]))


def _conv_transpose(b: Builder, node: Node) -> Operand:
    x, weights, groups = node.x, node.input(1), node.get("group", 1)
    depth, count, *kernel = weights.shape
    windows = _transposed_windows(node, kernel)
    # Reorder the weights to [outputs, inputs of a group, taps...].
    weights = b.reshape(weights, (groups, depth // groups, count, *kernel))
    weights = b.transpose(weights, (0, 2, 1, *range(3, len(weights.shape))))
    weights = b.reshape(weights, (groups * count, depth // groups, *kernel))
    is_plain = groups == 1 and all(w.dilation == 1 and w.before >= 0 for w in windows)
    if is_plain and any(window.stride > 1 for window in windows):
        return _by_transpose_conv(b, node, weights, windows)
    # Any other form equals an ordinary convolution with mirrored weights, on an input with gaps.
    for axis, window in enumerate(windows, 2):
        x = _with_gaps(b, x, axis, window.stride)
    mirrored = b.take(weights, {at: range(taps)[::-1] for at, taps in enumerate(kernel, 2)})
    ordinary = [
        Window(length, w.length, w.taps, 1, w.dilation, w.span - 1 - w.before)
        for length, w in zip(x.shape[2:], windows, strict=True)
    ]
    return _convolved(b, x, mirrored, node.optional(2), ordinary)


def _transposed_windows(node: Node, kernel: Sequence[int]) -> list[Window]:
    """Returns the windows of the convolution that leads from the output back to the input."""
    automatic, windows = node.get("auto_pad", "NOTSET"), []
    extras = _attribute_per_axis(node, "output_padding", 0)
    for given, extra in zip(_windows(node, kernel), extras, strict=True):
        window = given._replace(length=given.outputs, outputs=given.length)
        if automatic.startswith("SAME") or node.get("output_shape"):
            total = max(window._replace(before=0).after + extra, 0)
            window = window._replace(before=(total + (automatic != "SAME_UPPER")) // 2)
        windows.append(window)
    return windows


def _by_transpose_conv(
    b: Builder, node: Node, weights: Operand, windows: Sequence[Window]
) -> Operand:
    frame, (batch, count, *_) = image_frame(len(node.shape)), node.shape
    padding = _padding(windows)
    cuts = [0 if padding else window.before for window in windows]
    lengths = [window.length + cut for window, cut in zip(windows, cuts, strict=True)]
    inputs = [
        ints([batch, *[1, *lengths][-2:], count]),
        b.stored(weights, frame),
        b.stored(node.x, frame),
        b.plain(node.optional(2) or floats(np.zeros(count))),
    ]
    strides = _both_axes(windows, "stride_{}", "stride")
    result = b.emit("TRANSPOSE_CONV", inputs, padding=padding or "VALID", **strides)
    whole = value_in(result, frame, (batch, count, *lengths))
    return b.pad(whole, {axis: (-cut, 0) for axis, cut in enumerate(cuts, 2)})


def _with_gaps(b: Builder, x: Operand, axis: int, stride: int) -> Operand:
    """Puts `stride - 1` zeros after each position of an axis."""
    if stride == 1:
        return x
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    frame = [[0, *range(2, axis + 1)], [], [*range(axis + 1, len(x.shape)), 1]]
    result = b.emit("PAD", [b.stored(x, frame), ints([(0, 0), (0, stride - 1), (0, 0)])])
    return value_in(result, frame, (*before, length * stride, *after))


def _pooled(
    b: Builder, name: str, x: Operand, windows: Sequence[Window], padding: str = "VALID"
) -> Operand:
    if any(window.dilation > 1 for window in windows):  # TFLM's pools have no dilation
        starts = itertools.product(*(range(0, w.span, w.dilation) for w in windows))
        taps = [
            b.take(x, {
                axis: range(first, first + w.outputs * w.stride, w.stride)
                for axis, (first, w) in enumerate(zip(start, windows, strict=True), 2)
            })
            for start in starts
        ]  # fmt: skip
        if name == "MAX_POOL_2D":
            return reduce(lambda one, other: b.combine("MAXIMUM", one, other), taps)
        return b.scaled(reduce(b.add, taps), 1 / len(taps))
    frame = image_frame(len(x.shape))
    height, width = [1, *(window.taps for window in windows)][-2:]
    options = _both_axes(windows, "stride_{}", "stride")
    options |= {"filter_height": height, "filter_width": width, "padding": padding}
    result = b.emit(name, [b.stored(x, frame)], **options)
    return value_in(result, frame, (*x.shape[:2], *(window.outputs for window in windows)))


def _pool_padding(windows: Sequence[Window]) -> str | None:
    return _padding(windows) if all(window.dilation == 1 for window in windows) else None


def _max_pool(b: Builder, node: Node) -> Operand:
    if any(node.is_read[1:]):
        raise Unsupported("it also gives the largest values' indices", "Set return_indices=False.")
    windows = _windows(node, node.get("kernel_shape"))
    if padding := _pool_padding(windows):
        return _pooled(b, "MAX_POOL_2D", node.x, windows, padding)
    is_float, type = node.x.type == "float32", node.types[0]
    least = (
        floats(np.finfo(np.float32).min)
        if is_float
        else Constant(np.array(np.iinfo(type).min, type))
    )
    return _pooled(b, "MAX_POOL_2D", _padded(b, node.x, windows, least), windows)


def _counts(window: Window, low: int, high: int) -> Array:
    """Counts, for each output, its taps at the positions from `low` to just below `high`."""
    starts = np.arange(window.outputs) * window.stride - window.before
    taps = np.add.outer(starts, np.arange(window.taps) * window.dilation)
    return np.asarray(((taps >= low) & (taps < high)).sum(1))


def _average_pool(b: Builder, node: Node) -> Operand:
    windows = _windows(node, node.get("kernel_shape"))
    counts = inside = [_counts(window, 0, window.length) for window in windows]
    if node.get("count_include_pad"):  # but not what ceil_mode adds beyond the padding
        ends = _attribute_per_axis(node, "pads", 0, 2)[len(windows) :]
        if node.get("auto_pad", "NOTSET").startswith("SAME"):
            ends = [max(window.after, 0) for window in windows]
        counts = [_counts(w, -w.before, w.length + e) for w, e in zip(windows, ends, strict=True)]
    if (padding := _pool_padding(windows)) and all(map(np.array_equal, counts, inside)):
        return _pooled(b, "AVERAGE_POOL_2D", node.x, windows, padding)
    means = _pooled(b, "AVERAGE_POOL_2D", _padded(b, node.x, windows), windows)
    taps = math.prod(window.taps for window in windows)
    factors = taps / np.maximum(reduce(np.multiply.outer, counts), 1)
    return means if (factors == 1).all() else b.mul(means, floats(factors))


def _lp_pool(b: Builder, node: Node) -> Operand:
    windows, p = _windows(node, node.get("kernel_shape")), node.get("p", 2)
    powers = _padded(b, b.power(b.unary("ABS", node.x), p), windows)
    means = _pooled(b, "AVERAGE_POOL_2D", powers, windows)
    return b.power(b.scaled(means, math.prod(window.taps for window in windows)), 1 / p)


OPS: dict[str, Translate] = {
    "AveragePool": _average_pool,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "LpPool": _lp_pool,
    "MaxPool": _max_pool,
}

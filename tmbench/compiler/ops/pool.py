"""Pooling over windows of an image."""

from functools import partial
from typing import NamedTuple

import numpy as np

from tmbench.compiler.engines.common.vectors import vectors_of
from tmbench.compiler.engines.pie import pools
from tmbench.compiler.lowering import Call, Lowered, Node, Op, Parameter, require
from tmbench.compiler.ops.common.checks import (
    expect_elements,
    expect_output,
    expect_same_quantization,
    inputs_of,
)
from tmbench.compiler.ops.common.elementwise import clamp_parameters, lanes_kernel_name
from tmbench.compiler.ops.common.lanes import channel_groups, sums_in_halves
from tmbench.model.graph import Tensor
from tmbench.model.operators.shapes import window_places

# An average multiplies by a fixed-point reciprocal instead of dividing. That is exact while the sum
# times the number of taps fits the reciprocal's bits. Each pair here is the bits and the most taps.
_RECIPROCALS = {"int8": ((23, 181), (31, 4000)), "int16": ((31, 255),)}
_MOST_UNROLLED_TAPS = 9


class _Axis(NamedTuple):
    length: int
    outputs: int
    window: int
    stride: int
    padding: int

    @property
    def clipped(self) -> bool:
        end = (self.outputs - 1) * self.stride - self.padding + self.window
        return self.padding > 0 or end > self.length

    def ahead(self, output_step: int, input_step: int) -> int:
        """Returns the furthest that an output lies beyond the start of its window."""
        index = np.arange(self.outputs)
        starts = np.maximum(index * self.stride - self.padding, 0)
        return int((index * output_step - starts * input_step).max())


def _axis(length: int, window: int, stride: int, padding: str | tuple[int, int]) -> _Axis:
    """`padding` is SAME, VALID, or the number of pixels to add before and after."""
    require(0 < window < 2**24 and 0 < stride < 2**24, "its window or stride is out of range")
    if isinstance(padding, tuple):
        require(max(padding) < window, "a window lies wholly in its padding")
    else:
        require(padding in ("SAME", "VALID"), f"its padding is {padding}")
    outputs, before = window_places(padding, length, window, stride)
    require(outputs > 0, "its window is larger than its input")
    if outputs == 1:
        return _Axis(length, 1, min(window - before, length), 1, 0)
    return _Axis(length, outputs, window, stride, before)


def _pool(function: str, node: Node) -> Lowered:
    (source,), options = inputs_of(node, 1), node.options
    batches, height, width, channels = source.shape
    expect_elements(source)
    padding = options["padding"]
    down, across = padding if isinstance(padding, tuple) else (padding, padding)
    y = _axis(height, options["filter_height"], options["stride_h"], down)
    x = _axis(width, options["filter_width"], options["stride_w"], across)
    output = expect_output(node, [batches, y.outputs, x.outputs, channels], source.type)
    if source.type != "float32":
        expect_same_quantization(source, output, tolerance=1e-6)
    if y.outputs == x.outputs == 1 and x.window == width:  # whole rows are one long row
        y, x = _Axis(1, 1, 1, 1, 0), _Axis(height * width, 1, y.window * width, 1, 0)
    largest = function == "MaxPool"
    taps = y.window * x.window
    reciprocal = next((bits for bits, most in _RECIPROCALS.get(source.type, ()) if taps <= most), 0)
    lanes, vectors = channel_groups(node, channels, sums=not largest)
    if function == "L2Pool":
        lanes = vectors = 1
    clamp = clamp_parameters(output, options["fused_activation_function"])
    parameters: dict[str, Parameter] = {
        "batches": batches,
        "channels": channels,
        **{f"y_{name}": value for name, value in y._asdict().items()},
        **{f"x_{name}": value for name, value in x._asdict().items()},
        "clipped": y.clipped or x.clipped,
        "unrolled": taps <= _MOST_UNROLLED_TAPS,
        "reciprocal": reciprocal,
        "lanes": lanes,
        "vectors": vectors,
        "in_halves": function == "AveragePool" and sums_in_halves(node, channels, taps),
        "start": clamp["low"] if largest else 0,
        **clamp,
    }
    call = Call("pool.h", f"Pool<tmbench::{function}>::run", parameters, (source, output))
    kernel = lanes_kernel_name(node, lanes)
    on_pie = vectors_of(node).whole_kernels and source.type == "int8"
    if on_pie and (faster := pools.on_vectors(call, function, channels, taps)):
        call, kernel = faster, "pie"
    ahead = y.ahead(x.outputs, x.length) + x.ahead(1, 1)
    leads = {source: ahead * channels * source.dtype.itemsize}

    def of_sums(sums: Tensor, output: Tensor) -> Call:
        all_pixels = parameters | {"count": height * width}
        return Call("pool.h", "OfSums<tmbench::AveragePool>::pooled", all_pixels, (sums, output))

    is_mean = function == "AveragePool" and output.size == channels
    is_mean = is_mean and taps == height * width
    return Lowered((call,), kernel, leads, of_sums=of_sums if is_mean else None)


OPS = {
    "AVERAGE_POOL_2D": Op(partial(_pool, "AveragePool"), ("float32", "int8", "int16")),
    "L2_POOL_2D": Op(partial(_pool, "L2Pool"), ("float32",)),
    "MAX_POOL_2D": Op(partial(_pool, "MaxPool"), ("float32", "int8", "int16")),
}

"""Operators that combine the elements along some axes."""

import math
from functools import partial

import numpy as np

from tmbench.compiler.lowering import Call, Lowered, Node, Op, Parameter
from tmbench.compiler.numerics.fixed_point import rescale
from tmbench.compiler.numerics.quantization import limits, multiplier, ratio, zero_point
from tmbench.compiler.ops.arithmetic import running_sum
from tmbench.compiler.ops.common import loops
from tmbench.compiler.ops.common.checks import (
    axis_of,
    expect_elements,
    expect_output,
    expect_output_by_rule,
    expect_same_quantization,
    foldable,
    integers,
    sizes_around,
)
from tmbench.compiler.ops.common.elementwise import (
    FLOAT_MAX,
    INT32_MAX,
    centred_limit,
    clamp_parameters,
    is_centred,
    lanes_kernel_name,
    numbers_table,
)
from tmbench.compiler.ops.common.lanes import channel_groups, row_lanes, sums_in_halves
from tmbench.model.graph import Tensor

_HEADER = "reduce.h"


def _reduced_axes(node: Node) -> set[int]:
    rank = len(node.input(0).shape)
    return {axis_of(axis, rank) for axis in integers(node, 1)} if rank else set()


def _layout(node: Node) -> tuple[list[loops.Level], list[loops.Level]]:
    """Returns the loops over the axes that are kept, and those over the axes that are reduced."""
    source = node.input(0)
    expect_elements(source)
    rank = len(source.shape)
    reduced = _reduced_axes(node)
    kept = [axis for axis in range(rank) if axis not in reduced]
    expect_output(node, [source.shape[axis] for axis in kept], source.type)
    strides = loops.dense_strides(source.shape)
    outer, inner = (
        loops.merged([source.shape[axis] for axis in axes], [strides[axis] for axis in axes])
        for axes in (kept, sorted(reduced))
    )
    return outer, inner


def _reduced(
    node: Node, function: str, parameters: dict[str, Parameter], numbers: tuple[int, ...] = ()
) -> Lowered:
    kept, reduced = _layout(node)
    channels = loops.take_run(kept)
    row, sums = 1 if channels > 1 else loops.take_run(reduced), "Mean" in function
    lanes, vectors = channel_groups(node, channels, sums)
    lanes = row_lanes(node, row, sums) if row > 1 else lanes
    parameters = {
        "lanes": lanes,
        "vectors": vectors,
        "channels": channels,
        "in_halves": sums
        and sums_in_halves(node, channels, node.input(0).size // node.output.size),
        "row": row,
        **loops.as_parameters(kept, "kept", "kept_steps"),
        **loops.as_parameters(reduced, "reduced", "reduced_steps"),
        **parameters,
    }
    arguments = node.input(0), node.output, numbers_table(numbers)
    call = Call(_HEADER, f"Reduce<tmbench::{function}>::run", parameters, arguments)
    of_sums = None
    if sums and node.output.size == channels == node.input(0).shape[-1]:

        def of_sums(sums: Tensor, output: Tensor) -> Call:
            kernel = f"OfSums<tmbench::{function}>::reduced"
            return Call(_HEADER, kernel, parameters, (sums, output, numbers_table(numbers)))

    # It can work in place, since no output lies beyond the first element that it is made from.
    return Lowered((call,), lanes_kernel_name(node, lanes), {node.input(0): 0}, of_sums=of_sums)


def _sum_or_mean(node: Node, mean: bool) -> Lowered:
    source, output = node.input(0), node.output
    count = math.prod(loop.length for loop in _layout(node)[1])
    if source.type == "float32":
        return _reduced(node, "FloatMean", {"start": 0.0, "divisor": count if mean else 1})
    factor, shift = multiplier(ratio(source, output))
    if mean:
        # TFLM divides the multiplier, and keeps as many of its bits as the shift allows.
        bits = min(count.bit_length() - 1, 31 + shift)
        factor, shift = (factor << bits) // count, shift - bits
    if foldable(source):
        sums = source.values.sum(tuple(_reduced_axes(node)), np.int64) - zero_point(source) * count
        values = rescale(sums.astype(np.int32).astype(np.int64), factor, shift) + zero_point(output)
        return Lowered(values=(np.clip(values, *limits(output)),))
    offset = (2**31 - zero_point(source) * count) % 2**32 - 2**31
    parameters = clamp_parameters(output) | {"start": 0, "shift": shift}
    most = min((centred_limit(source) + 1) * count - 1, INT32_MAX)
    parameters |= {"most": most, "centred": is_centred(source, output)}
    return _reduced(node, "QuantizedMean", parameters, (offset, factor, zero_point(output)))


def _extreme(node: Node, largest: bool) -> Lowered:
    source = node.input(0)
    bounds: tuple[float, float] = (-FLOAT_MAX, FLOAT_MAX) if source.type == "float32" else (0, 1)
    if source.type == "int8":
        expect_same_quantization(source, node.output)
        bounds = limits(source)
    return _reduced(node, f"Picking<{str(largest).lower()}>", {"start": bounds[not largest]})


def _along_axis(node: Node) -> dict[str, Parameter]:
    source = node.input(0)
    expect_elements(source)
    (axis,) = integers(node, 1)
    return dict(zip(("outer", "length", "inner"), sizes_around(source.shape, axis), strict=True))


def _arg_extreme(node: Node, largest: bool) -> Lowered:
    source = node.input(0)
    parameters = _along_axis(node)
    output = expect_output_by_rule(node, "int32")
    parameters["largest"] = largest
    return Lowered((Call(_HEADER, "arg_extreme", parameters, (source, output)),))


def _cumsum(node: Node) -> Lowered:
    source = node.input(0)
    output = expect_output(node, source.shape, source.type)
    parameters, numbers = running_sum(source, output)
    parameters |= _along_axis(node)
    parameters |= {name: bool(node.options[name]) for name in ("exclusive", "reverse")}
    call = Call(_HEADER, "cumulative_sum", parameters, (source, output, numbers))
    return Lowered((call,))


OPS = {
    "ARG_MAX": Op(partial(_arg_extreme, largest=True), ("float32", "int8")),
    "ARG_MIN": Op(partial(_arg_extreme, largest=False), ("float32", "int8")),
    "CUMSUM": Op(_cumsum, ("float32", "int8")),
    "MEAN": Op(partial(_sum_or_mean, mean=True), ("float32", "int8", "int16")),
    "REDUCE_ALL": Op(partial(_extreme, largest=False), ("bool",)),
    "REDUCE_MAX": Op(partial(_extreme, largest=True), ("float32", "int8")),
    "REDUCE_MIN": Op(partial(_extreme, largest=False), ("float32", "int8")),
    "SUM": Op(partial(_sum_or_mean, mean=False), ("float32", "int8", "int16")),
}

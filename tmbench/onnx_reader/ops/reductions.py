"""Sums, means and extremes along axes."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from tmbench.converter.net import ints
from tmbench.onnx_reader.builder import Builder
from tmbench.onnx_reader.emitter import place_of, value_in
from tmbench.onnx_reader.node import Node, Translate
from tmbench.onnx_reader.values import Operand

Reduction = Callable[[Builder, Operand, Sequence[int]], Operand]


def _by(name: str) -> Reduction:
    def reduced(b: Builder, x: Operand, axes: Sequence[int]) -> Operand:
        if x.type == "bool":
            return b.reduce("REDUCE_ANY" if name == "REDUCE_MAX" else "REDUCE_ALL", x, axes)
        return b.reduce(name, x, axes)

    return reduced


def _sum_of_squares(b: Builder, x: Operand, axes: Sequence[int]) -> Operand:
    return b.reduce("SUM", b.mul(x, x), axes)


def norm(b: Builder, x: Operand, axes: Sequence[int], p: int) -> Operand:
    if p == 2:
        return b.unary("SQRT", _sum_of_squares(b, x, axes))
    if p == 1:
        return b.reduce("SUM", b.unary("ABS", x), axes)
    return b.power(b.reduce("SUM", b.power(b.unary("ABS", x), p), axes), 1 / p)


def _log_sum_exp(b: Builder, x: Operand, axes: Sequence[int]) -> Operand:
    largest = b.reduce("REDUCE_MAX", x, axes)
    total = b.reduce("SUM", b.unary("EXP", b.sub(x, largest)), axes)
    return b.add(b.unary("LOG", total), largest)


def _product(b: Builder, x: Operand, axes: Sequence[int]) -> Operand:
    for axis in axes:
        x = reduce(b.mul, b.split(x, axis, x.shape[axis]))
    return x


def _over_listed_axes(reduction: Reduction) -> Translate:
    def translate(b: Builder, node: Node) -> Operand:
        every = range(len(node.x.shape))
        axes = node.listed("axes", 1) or (() if node.get("noop_with_empty_axes") else every)
        return b.reshape(reduction(b, node.x, sorted({every[a] for a in axes})), node.shape)

    return translate


def _over_pixels(reduction: Reduction) -> Translate:
    return lambda b, node: reduction(b, node.x, range(2, len(node.shape)))


def position_of(b: Builder, name: str, x: Operand, axis: int) -> Operand:
    """Finds the position of the first largest or least value.

    The axis stays, with a length of 1.
    """
    frame = b.frame_for([x], [axis])
    inputs = [b.stored(x, frame), ints(place_of(axis, frame))]
    result = b.emit(name, inputs, type="int32", output_type="INT32")
    return value_in(result, frame, [1 if at == axis else n for at, n in enumerate(x.shape)])


def _position(name: str) -> Translate:
    def translate(b: Builder, node: Node) -> Operand:
        x, axis = node.x, node.axis(0)
        if not node.get("select_last_index"):
            return b.reshape(position_of(b, name, x, axis), node.shape)
        backwards = b.take(x, {axis: range(x.shape[axis])[::-1]})
        return b.reshape(
            b.sub(x.shape[axis] - 1, position_of(b, name, backwards, axis)), node.shape
        )

    return translate


def _running_sum(b: Builder, node: Node) -> Operand:
    axis = range(len(node.shape))[node.constant(1, "axis").values.item()]
    frame = b.frame_for([node.x], [axis])
    options: dict[str, Any] = {key: bool(node.get(key)) for key in ("exclusive", "reverse")}
    inputs = [b.stored(node.x, frame), ints(place_of(axis, frame))]
    result = b.emit("CUMSUM", inputs, **options)
    return value_in(result, frame, node.shape)


_REDUCTIONS: dict[str, Reduction] = {
    "ReduceL1": lambda b, x, axes: norm(b, x, axes, 1),
    "ReduceL2": lambda b, x, axes: norm(b, x, axes, 2),
    "ReduceLogSum": lambda b, x, axes: b.unary("LOG", b.reduce("SUM", x, axes)),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceMax": _by("REDUCE_MAX"),
    "ReduceMean": _by("MEAN"),
    "ReduceMin": _by("REDUCE_MIN"),
    "ReduceProd": _product,
    "ReduceSum": _by("SUM"),
    "ReduceSumSquare": _sum_of_squares,
}

OPS: dict[str, Translate] = {
    **{op: _over_listed_axes(reduction) for op, reduction in _REDUCTIONS.items()},
    "ArgMax": _position("ARG_MAX"),
    "ArgMin": _position("ARG_MIN"),
    "CumSum": _running_sum,
    "GlobalAveragePool": _over_pixels(_by("MEAN")),
    "GlobalLpPool": lambda b, n: norm(b, n.x, range(2, len(n.shape)), n.get("p", 2)),
    "GlobalMaxPool": _over_pixels(_by("REDUCE_MAX")),
}

"""Says how each operator maps columns to columns. A column is a tensor's values at one time."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from tmbench.converter.net import ints
from tmbench.model.editing import LinkedOperator, constant
from tmbench.model.graph import Tensor
from tmbench.model.operators import Trait, facts_of
from tmbench.model.operators.shapes import strided_index

# Makes the operator anew, for inputs and outputs that have fewer columns.
Shortener = Callable[[list[Tensor | None], list[Tensor]], LinkedOperator]


@dataclass(frozen=True)
class Stream:
    """A tensor whose columns move along as the window slides, so that only the last are new."""

    axis: int
    length: int  # in columns
    period: int = 1  # the input's frames from one column to the next
    padded: int = 0  # the first columns, whose values depend on where the window starts
    width: int = 1  # the elements along `axis` in a column. More than 1 only in a flat input

    def shortened(self, tensor: Tensor, columns: int) -> Tensor:
        shape = (*tensor.shape[: self.axis], columns * self.width, *tensor.shape[self.axis + 1 :])
        return replace(tensor, shape=shape, shape_signature=None)


@dataclass(frozen=True)
class ColumnMap:
    """The output's column `j` is made from the input's columns from `offset + j * stride` on."""

    axis: int  # of time, in the outputs
    shorten: Shortener
    offset: int = 0
    stride: int = 1
    width: int = 1
    dropped_axes: bool = False  # the output has fewer axes, so it cannot be a stream itself


def column_map(operator: LinkedOperator, streams: Mapping[Tensor, Stream]) -> ColumnMap | str:
    """Returns the operator's map, or else a clause that says why it needs the whole window."""
    moving = [streams.get(t) for t in operator.inputs if t and t.data is None]
    stream = moving[0]
    if stream is None or any(s is None or s.period != stream.period for s in moving):
        return "reads a value that depends on the whole window"
    if any(
        s and (s.axis, s.length, s.width) != (stream.axis, stream.length, stream.width)
        for s in moving
    ):
        return "mixes tensors whose times do not line up"
    rule = _rule_for(operator.name)
    if rule is None or (stream.width > 1 and rule not in (_elementwise, _reshape)):
        return "is not an operator that tmbench can stream"
    only_first_moves = len(moving) == 1 and operator.inputs[0] in streams
    if rule not in (_elementwise, _join, _split) and not only_first_moves:
        return "has weights or sizes that are not constants"
    return rule(operator, stream)


def _rule_for(name: str) -> "_Rule | None":
    traits = facts_of(name).traits
    if Trait.ELEMENTWISE in traits:
        return _elementwise
    return _reshape if Trait.RESHAPES in traits else _RULES.get(name)


def _unchanged(operator: LinkedOperator) -> Shortener:
    return lambda inputs, outputs: replace(operator, inputs=tuple(inputs), outputs=tuple(outputs))


def _elementwise(operator: LinkedOperator, stream: Stream) -> ColumnMap | str:
    rank = len(operator.output.shape)
    for tensor in filter(None, operator.inputs):
        if tensor.data is None and len(tensor.shape) != rank:
            return "mixes tensors whose times do not line up"
        along_time = ((1,) * rank + tensor.shape)[-rank:][stream.axis]
        if tensor.data is not None and along_time != 1:
            return "has a constant that differs along time"
    return ColumnMap(stream.axis, _unchanged(operator), width=stream.width)


def _sliding(operator: LinkedOperator, stream: Stream) -> ColumnMap | str:
    if stream.axis not in (1, 2):
        return "uses the axis of time as its channels"
    options, side = operator.options, "hw"[stream.axis - 1]
    size = options.get("filter_height" if side == "h" else "filter_width")
    size = size or operator.input(1).shape[stream.axis]
    reach = (size - 1) * (options.get(f"dilation_{side}_factor") or 1) + 1
    stride = options[f"stride_{side}"]
    if (operator.output.shape[stream.axis] - 1) * stride + reach > stream.length:
        return "pads the window in time, so its values near the edges change as the window moves"
    return ColumnMap(stream.axis, _unchanged(operator), stride=stride)


def _reshape(operator: LinkedOperator, stream: Stream) -> ColumnMap | str:
    before, shape = math.prod(operator.input(0).shape[: stream.axis]), operator.output.shape
    for axis, length in enumerate(shape):
        if length == stream.length and math.prod(shape[:axis]) == before:
            return ColumnMap(
                axis,
                lambda inputs, outputs: LinkedOperator(
                    "RESHAPE", (inputs[0], ints(outputs[0].shape)), tuple(outputs)
                ),
            )
    return "flattens the window"


def _transpose(operator: LinkedOperator, stream: Stream) -> ColumnMap:
    order = operator.input(1).values.ravel() % len(operator.output.shape)
    return ColumnMap(order.tolist().index(stream.axis), _unchanged(operator))


def _on_the_last_axis(operator: LinkedOperator, stream: Stream) -> ColumnMap | str:
    source = operator.input(0)
    depth = operator.input(1).shape[-1] if operator.name == "FULLY_CONNECTED" else source.shape[-1]
    if stream.axis == len(source.shape) - 1 or depth != source.shape[-1]:
        return "works across the whole window"
    if len(operator.output.shape) == len(source.shape):
        return ColumnMap(stream.axis, _unchanged(operator))
    if source.size == stream.length * depth:  # a dense layer's rows are then the columns
        return ColumnMap(0, _unchanged(operator))
    return "flattens the window"


def _reduce(operator: LinkedOperator, stream: Stream) -> ColumnMap | str:
    rank = len(operator.input(0).shape)
    axes = set((operator.input(1).values.ravel() % rank).tolist())
    if stream.axis in axes:
        return "works across the whole window"
    gone = sum(axis < stream.axis for axis in axes) * (len(operator.output.shape) < rank)
    return ColumnMap(stream.axis - gone, _unchanged(operator))


def _join(operator: LinkedOperator, stream: Stream) -> ColumnMap | str:
    along = operator.options.get("axis", 0) % len(operator.output.shape)
    if along == stream.axis or any(t and t.data is not None for t in operator.inputs):
        return "joins tensors along time, or with a constant"
    return ColumnMap(stream.axis, _unchanged(operator))


def _split(operator: LinkedOperator, stream: Stream) -> ColumnMap | str:
    if any(output.shape[stream.axis] != stream.length for output in operator.outputs):
        return "splits the window in time"
    return ColumnMap(stream.axis, _unchanged(operator))


def _pad(operator: LinkedOperator, stream: Stream) -> ColumnMap | str:
    """Padding before the window is harmless if nothing reads the columns that it reaches."""
    amounts = operator.input(1).values.copy()
    before, after = amounts[stream.axis].tolist()
    if after:
        return "pads the window in time, so its values near the edges change as the window moves"
    amounts[stream.axis] = 0

    def shorten(inputs: list[Tensor | None], outputs: list[Tensor]) -> LinkedOperator:
        if not amounts.any():
            return LinkedOperator("RESHAPE", (inputs[0], ints(outputs[0].shape)), (outputs[0],))
        return _unchanged(operator)([inputs[0], constant(amounts), *inputs[2:]], outputs)

    return ColumnMap(stream.axis, shorten, offset=-before)


def _slice(operator: LinkedOperator, stream: Stream) -> ColumnMap | str:
    ranges = slice_ranges(operator)
    if ranges is None or any(kept.step != 1 for kept in ranges):
        return "takes a slice with steps, or with new axes"

    def shorten(inputs: list[Tensor | None], outputs: list[Tensor]) -> LinkedOperator:
        starts = [0 if axis == stream.axis else kept.start for axis, kept in enumerate(ranges)]
        sizes = ints(outputs[0].shape)
        return LinkedOperator("SLICE", (inputs[0], ints(starts), sizes), (outputs[0],))

    dropped = len(operator.output.shape) < len(ranges)
    return ColumnMap(stream.axis, shorten, ranges[stream.axis].start, dropped_axes=dropped)


def slice_ranges(operator: LinkedOperator) -> list[range] | None:
    """Returns the range that a slice keeps of each axis, or None if it adds or skips axes."""
    shape = operator.input(0).shape
    if operator.name == "SLICE":
        starts = operator.input(1).values.ravel().tolist()
        return [range(s, s + n) for s, n in zip(starts, operator.output.shape, strict=True)]
    index = strided_index(operator)
    ranges = [
        range(length)[at] if isinstance(at, slice) else range(length)[at:][:1]
        for length, at in zip(shape, index, strict=False)
        if isinstance(at, int | slice)
    ]
    return ranges if len(ranges) == len(shape) == len(index) else None


SLIDING = ("CONV_2D", "DEPTHWISE_CONV_2D", "AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
SLICES = ("SLICE", "STRIDED_SLICE")
_Rule = Callable[[LinkedOperator, Stream], ColumnMap | str]
_RULES: dict[str, _Rule] = {
    **dict.fromkeys(SLIDING, _sliding),
    **dict.fromkeys(SLICES, _slice),
    **dict.fromkeys(
        ("FULLY_CONNECTED", "SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION"), _on_the_last_axis
    ),
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"), _reduce),
    **dict.fromkeys(("PAD", "PADV2"), _pad),
    **dict.fromkeys(("SPLIT", "SPLIT_V"), _split),
    "CONCATENATION": _join,
    "TRANSPOSE": _transpose,
}

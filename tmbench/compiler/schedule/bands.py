"""Which nodes can make their output a band of rows at a time, and the node that makes one band.

A band is an ordinary node on shorter tensors, so no lowering and no kernel knows about rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from tmbench.compiler.ir import TABLE, touches_state
from tmbench.compiler.lower import constant_like, lowered
from tmbench.compiler.lowering import Node
from tmbench.model.graph import Tensor
from tmbench.model.operators import Trait, operators_with

_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
_POOLS = ("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D")
_ELEMENTWISE = {*operators_with(Trait.ELEMENTWISE, without=Trait.LOGIC), TABLE}
_ALONG_LAST_AXIS = ("FULLY_CONNECTED", "L2_NORMALIZATION", "LOG_SOFTMAX", "SOFTMAX")


class Rows(NamedTuple):
    """A tensor as rows: along its first axis that is longer than 1, unless that is its last."""

    axis: int
    height: int
    row_bytes: int


def rows_of(tensor: Tensor) -> Rows | None:
    axis = next((axis for axis, length in enumerate(tensor.shape[:-1]) if length != 1), None)
    if axis is None or not tensor.nbytes or tensor.type == "int4" or tensor.dtype.itemsize > 4:
        return None
    return Rows(axis, tensor.shape[axis], tensor.nbytes // tensor.shape[axis])


class Reach(NamedTuple):
    """Output row r needs `span` rows of input, from r * stride - before."""

    span: int = 1
    stride: int = 1
    before: int = 0
    after: int = 0  # the rows of padding that the last output needs


ROW_FOR_ROW = Reach()


@dataclass(frozen=True, eq=False)
class Banding:
    node: Node
    kind: Literal["map", "convolution", "pool", "pad", "total", "dense"]
    inputs: tuple[Tensor, ...]  # those that are read by rows; any others are read whole
    rows: Rows  # of the output, or of the input if it `sums_up`
    reach: Reach = ROW_FOR_ROW
    across: tuple[int, int] = (0, 0)  # a window's padding along the axis that is not the rows'

    @property
    def sums_up(self) -> bool:
        """Whether it takes in all of its input before it makes its output, a single pixel."""
        return self.kind in ("total", "dense")

    @property
    def stores_padding(self) -> bool:
        """Whether rows of padding are written beside the input's, so that all bands are alike."""
        return self.kind in ("convolution", "pad") and bool(self.reach.before or self.reach.after)

    @property
    def needs_alignment(self) -> bool:
        """Kernels that slide a window start at any pixel. The rest rely on a buffer's alignment."""
        return self.kind in ("map", "pad")


def padding_byte(tensor: Tensor) -> int:
    """What a convolution pads with, in every byte."""
    quantization = tensor.quantization
    has_zero = tensor.type == "int8" and quantization and quantization.zero_points
    return quantization.zero_points[0] & 0xFF if quantization and has_zero else 0


def banding(node: Node, root: Callable[[Tensor], Tensor]) -> Banding | None:
    """`root` gives the tensor that a view renames."""
    if node.custom or touches_state(node) or len(node.outputs) != 1:
        return None
    result = lowered(node)
    if not result.calls or any(call.can_fail or call.waits for call in result.calls):
        return None
    computed = tuple(dict.fromkeys(t for t in node.inputs if t and t.data is None))
    if node.name in _ELEMENTWISE:
        return _elementwise(node, computed)
    if node.name == "CONCATENATION":
        return _concatenation(node, computed)
    if computed != node.inputs[:1]:
        return None
    if _is_one_dense_row(node):  # its input is usually flattened, and the root still has rows
        source = rows_of(root(node.input(0)))
        return source and Banding(node, "dense", computed, source)
    if (source := rows_of(node.input(0))) is None:
        return None
    if result.of_sums is not None or _is_largest_of_all_pixels(node):
        return Banding(node, "total", computed, source)
    if (rows := rows_of(node.output)) is None:
        return None
    if node.name in _ALONG_LAST_AXIS and source.height == rows.height:
        whole_vectors = node.name != "FULLY_CONNECTED" or (
            (node.input(0).shape[-1], node.output.shape[-1]) == node.input(1).shape[::-1]
        )
        return Banding(node, "map", computed, rows) if whole_vectors else None
    if source.axis != rows.axis:
        return None
    if node.name in (*_CONVOLUTIONS, *_POOLS) and rows.axis in (1, 2):
        return _window(node, rows)
    return _pad(node, rows) if node.name == "PAD" and len(node.inputs) == 2 else None


def band(how: Banding, count: int, missing: tuple[int, int] = (0, 0)) -> Node:
    """The node for `count` rows of output. A pool's band may lack rows above and below."""
    node, axis = how.node, how.rows.axis
    needed = (count - 1) * how.reach.stride + how.reach.span - sum(missing)
    shorter = {tensor: with_rows(tensor, needed) for tensor in how.inputs}
    inputs = [tensor and shorter.get(tensor, tensor) for tensor in node.inputs]
    options = node.options
    if how.kind in ("convolution", "pool"):
        padding = (missing, how.across) if axis == 1 else (how.across, missing)
        options = {**options, "padding": padding}
    elif how.kind == "pad":
        margins = node.constant(1).reshape(-1, 2).copy()
        margins[axis] = 0
        inputs[1] = constant_like(replace(node.input(1), lookup=None), margins)
    outputs = (with_rows(node.output, count),)
    return replace(node, options=options, inputs=tuple(inputs), outputs=outputs)


def with_rows(tensor: Tensor, count: int) -> Tensor:
    rows = rows_of(tensor)
    assert rows is not None
    shape = (*tensor.shape[: rows.axis], count, *tensor.shape[rows.axis + 1 :])
    return replace(tensor, shape=shape, shape_signature=None)


def _is_one_dense_row(node: Node) -> bool:
    """Whether each output is all of the input times one channel's weights, as they are stored."""
    if node.name not in ("FULLY_CONNECTED", "CONV_2D"):
        return False
    source, weights, bias = node.input(0), node.input(1), node.optional(2)
    if weights.type == "int4" or any(t and t.lookup is not None for t in (weights, bias)):
        return False
    if node.name == "CONV_2D":
        return node.options["padding"] == "VALID" and source.shape == (1, *weights.shape[1:])
    return source.size == weights.shape[-1]


def _is_largest_of_all_pixels(node: Node) -> bool:
    """Not for floats, where the order of the comparisons decides what becomes of a NaN."""
    source = node.input(0)
    if source.type == "float32" or node.output.size != source.shape[-1]:
        return False
    if node.name == "REDUCE_MAX":
        return len(source.shape) - 1 not in node.constant(1) % len(source.shape)
    if node.name != "MAX_POOL_2D":
        return False
    options = node.options
    window = options["filter_height"], options["filter_width"]
    return options["padding"] == "VALID" and window == source.shape[1:3]


def on_one_pixel(node: Node) -> Node:
    """A node that takes the largest of all pixels, for an input that has just one."""
    shape = node.input(0).shape
    pixel = replace(node.input(0), shape=(*(1,) * (len(shape) - 1), shape[-1]))
    options = {**node.options, "filter_height": 1, "filter_width": 1}
    outputs = (replace(node.output),)
    return replace(node, options=options, inputs=(pixel, *node.inputs[1:]), outputs=outputs)


def _elementwise(node: Node, computed: tuple[Tensor, ...]) -> Banding | None:
    if (rows := rows_of(node.output)) is None:
        return None
    from_end = rows.axis - len(node.output.shape)
    varying = [t for t in node.inputs if t and _length(t, from_end) != 1]
    for tensor in varying:
        own = rows_of(tensor)
        if tensor.data is not None or not own or own.axis - len(tensor.shape) != from_end:
            return None
    by_rows = tuple(tensor for tensor in computed if tensor in varying)
    return Banding(node, "map", by_rows, rows) if by_rows else None


def _length(tensor: Tensor, from_end: int) -> int:
    return tensor.shape[from_end] if len(tensor.shape) >= -from_end else 1


def _concatenation(node: Node, computed: tuple[Tensor, ...]) -> Banding | None:
    rows = rows_of(node.output)
    if rows is None or node.options["axis"] % len(node.output.shape) <= rows.axis:
        return None
    for tensor in filter(None, node.inputs):
        own = rows_of(tensor)
        if tensor.data is not None or own is None or own[:2] != rows[:2]:
            return None
    return Banding(node, "map", computed, rows)


def _window(node: Node, rows: Rows) -> Banding:
    options, is_pool = node.options, node.name in _POOLS
    reaches = []
    for axis, letter, extent in ((1, "h", "height"), (2, "w", "width")):
        size, stride = node.input(0).shape[axis], options[f"stride_{letter}"]
        taps = options[f"filter_{extent}"] if is_pool else node.input(1).shape[axis]
        span = (taps - 1) * (1 if is_pool else options[f"dilation_{letter}_factor"]) + 1
        padding = options["padding"]
        outputs = node.output.shape[axis]
        before = (
            padding[axis - 1][0]
            if isinstance(padding, tuple)
            else max((outputs - 1) * stride + span - size, 0) // 2
        )
        after = max((outputs - 1) * stride + span - before - size, 0)
        reaches.append(Reach(span, stride, before, after))
    along, across = reaches if rows.axis == 1 else reaches[::-1]
    kind: Literal["pool", "convolution"] = "pool" if is_pool else "convolution"
    return Banding(node, kind, (node.input(0),), rows, along, (across.before, across.after))


def _pad(node: Node, rows: Rows) -> Banding | None:
    source, output = node.input(0), node.output
    zero_points = [t.quantization and t.quantization.zero_points for t in (source, output)]
    like_a_convolution = source.type == "int8" or not np.any(zero_points[1] or 0)
    if not like_a_convolution or padding_byte(source) != padding_byte(output):
        return None
    before, after = node.constant(1).reshape(-1, 2)[rows.axis].tolist()
    return Banding(node, "pad", (source,), rows, Reach(1, 1, before, after))

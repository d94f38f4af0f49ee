"""Operators that only move data."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from tmbench.converter.net import ints
from tmbench.model.graph import Array
from tmbench.onnx_reader.builder import Builder
from tmbench.onnx_reader.emitter import each_axis, value_in
from tmbench.onnx_reader.node import Node, Translate
from tmbench.onnx_reader.values import Constant, Operand, Unsupported, integers


def _reshape(b: Builder, node: Node) -> Operand:
    node.require_fixed_shape(1)
    return b.reshape(node.x, node.shape)


def _transpose(b: Builder, node: Node) -> Operand:
    return b.transpose(node.x, node.get("perm") or range(len(node.shape))[::-1])


def _expand(b: Builder, node: Node) -> Operand:
    node.require_fixed_shape(1)
    return b.broadcast(node.x, node.shape)


def _tile(b: Builder, node: Node) -> Operand:
    repeats = node.listed("repeats", 1) or []
    frame = each_axis(b.cheapest_order([node.x]))
    times = ints([repeats[axis] for (axis,) in frame])
    return value_in(b.emit("TILE", [b.stored(node.x, frame), times]), frame, node.shape)


def _split(b: Builder, node: Node) -> Sequence[Operand | None]:
    node.require_fixed_shape(1)
    axis = node.axis(0)
    lengths = [shape[axis] for shape in node.shapes]
    if len(set(lengths)) == 1 and all(node.is_read):
        return b.split(node.x, axis, len(lengths))
    ends = itertools.accumulate(lengths)
    return [
        b.take(node.x, {axis: range(end - length, end)}) if length and is_read else None
        for length, end, is_read in zip(lengths, ends, node.is_read, strict=True)
    ]


def _slice(b: Builder, node: Node) -> Operand:
    starts, ends = node.listed("starts", 1) or [], node.listed("ends", 2) or []
    axes = node.listed("axes", 3) or range(len(starts))
    steps = node.listed("steps", 4) or [1] * len(starts)
    ranges = {}
    for axis, start, step in zip(axes, starts, steps, strict=True):
        axis, length = range(len(node.shape))[axis], node.x.shape[axis]
        first = min(max(start + length * (start < 0), 0), length - 1)
        ranges[axis] = range(first, first + step * node.shape[axis], step)
    assert len(ends) == len(starts)  # the output's shape says where each ends
    return b.take(node.x, ranges)


def _from_the_start(b: Builder, indices: Operand, lengths: Sequence[int] | int) -> Operand:
    """Makes negative indices positive. ONNX counts them from the end, and TFLM refuses them."""
    if isinstance(indices, Constant):
        return integers(indices.values + (indices.values < 0) * np.array(lengths))
    is_negative = b.as_type(b.combine("LESS", indices, 0), "int32")
    return b.add(indices, b.mul(is_negative, integers(lengths)))


def _gather(b: Builder, node: Node) -> Operand:
    axis, indices = node.axis(0), node.input(1)
    flat = _from_the_start(b, b.reshape(indices, [indices.size]), node.x.shape[axis])
    return b.reshape(b.gather(node.x, axis, flat), node.shape)


def _rows_of(b: Builder, x: Operand, axes: int, rows: Operand, shape: Sequence[int]) -> Operand:
    """Gathers rows from `x`, with its first `axes` axes merged into one."""
    matrix = b.reshape(x, [math.prod(x.shape[:axes]), math.prod(x.shape[axes:])])
    return b.reshape(b.gather(matrix, 0, b.reshape(rows, [rows.size])), shape)


def _strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _gather_nd(b: Builder, node: Node) -> Operand:
    x, indices, shared = node.x, node.input(1), node.get("batch_dims", 0)
    depth, batches = indices.shape[-1], math.prod(x.shape[:shared])
    lengths = x.shape[shared : shared + depth]
    indices = b.reshape(indices, [batches, indices.size // batches // depth, depth])
    indices = _from_the_start(b, indices, lengths)
    starts = np.arange(batches).reshape(-1, 1, 1) * math.prod(lengths)
    rows: Operand
    if isinstance(indices, Constant):
        rows = integers((indices.values * _strides(lengths)).sum(2, keepdims=True) + starts)
    else:
        rows = integers(starts)
        for part in b.split(b.mul(indices, integers(_strides(lengths))), 2, depth):
            rows = b.add(part, rows)
    return _rows_of(b, x, shared + depth, rows, node.shape)


def _element_places(b: Builder, node: Node) -> Operand:
    """Turns the indices of a GatherElements or a ScatterElements into flat positions."""
    axis, shape = node.axis(0), node.x.shape
    indices, strides = _from_the_start(b, node.input(1), shape[axis]), _strides(shape)
    grid = np.indices(indices.shape, sparse=True)
    others = sum(at * strides[a] * (a != axis) for a, at in enumerate(grid))
    if isinstance(indices, Constant):
        return integers(indices.values * strides[axis] + others)
    return b.add(b.mul(indices, strides[axis]), integers(others))


def _gather_elements(b: Builder, node: Node) -> Operand:
    return _rows_of(b, node.x, len(node.shape), _element_places(b, node), node.shape)


def _scatter_nd(b: Builder, node: Node) -> Operand:
    indices = node.constant(1, "indices").values
    every = np.arange(node.x.size).reshape(node.shape)
    return _scattered(b, node, every[tuple(np.moveaxis(indices, -1, 0))].ravel())


def _scatter_elements(b: Builder, node: Node) -> Operand:
    node.constant(1, "indices")
    places = _element_places(b, node)
    assert isinstance(places, Constant)
    return _scattered(b, node, places.values.ravel())


def _scattered(b: Builder, node: Node, places: Array) -> Operand:
    """Returns the first input, with the elements of the third at these flat positions."""
    if (reduction := node.get("reduction", "none")) != "none":
        raise Unsupported(f"it has the reduction {reduction!r}")
    x, updates = node.x, node.input(2)
    if not places.size:
        return x
    first, last = (np.array(np.unravel_index(places[at], x.shape)) for at in (0, -1))
    every = np.arange(x.size).reshape(x.shape)
    box = every[tuple(map(slice, first, last + 1))]
    if x.type != "bool" and np.array_equal(box.ravel(), places):  # as in x[2:5] = y
        updates = b.reshape(updates, box.shape)
        if box.size == x.size:
            return updates
        frame = b.frame_for([x, updates], np.flatnonzero(np.array(box.shape) != x.shape).tolist())
        begin = ints([sum(first[axis] for axis in axes) for axes in frame])
        inputs = [b.stored(x, frame), b.stored(updates, frame), begin]
        return value_in(b.emit("DYNAMIC_UPDATE_SLICE", inputs), frame, x.shape)
    every.ravel()[places] = x.size + np.arange(places.size)
    both = b.concat([b.reshape(x, [x.size]), b.reshape(updates, [updates.size])], 0)
    return _rows_of(b, both, 1, integers(every), x.shape)


def _pad(b: Builder, node: Node) -> Operand:
    x, mode, pads = node.x, node.get("mode", "constant"), node.listed("pads", 1) or []
    axes = [range(len(x.shape))[axis] for axis in node.listed("axes", 3) or range(len(x.shape))]
    margins = {axis: (pads[at], pads[at + len(axes)]) for at, axis in enumerate(axes)}
    if mode == "constant":
        fill = node.optional(2) or Constant(np.zeros((), node.types[0]))
        is_zero = isinstance(fill, Constant) and not fill.values.any()
        if x.type == "bool":
            numbers = b.pad(b.as_type(x, "int32"), margins, b.as_type(fill, "int32"))
            return b.combine("NOT_EQUAL", numbers, 0)
        return b.pad(x, margins, None if is_zero and x.type in ("float32", "int32") else fill)
    x = b.pad(x, {axis: (min(m[0], 0), min(m[1], 0)) for axis, m in margins.items()})
    margins = {axis: (max(m[0], 0), max(m[1], 0)) for axis, m in margins.items()}
    if mode == "reflect" and all(max(m) < x.shape[axis] for axis, m in margins.items()):
        return b.pad(x, margins, "REFLECT")
    for axis, margin in margins.items():
        x = b.gather(x, axis, integers(np.pad(np.arange(x.shape[axis]), margin, mode)))
    return x


def _depth_to_space(b: Builder, node: Node) -> Operand:
    (batch, depth, height, width), block = node.x.shape, node.get("blocksize")
    if node.get("mode", "DCR") == "DCR":
        parts, order = (block, block, depth // block**2), (0, 3, 4, 1, 5, 2)
    else:
        parts, order = (depth // block**2, block, block), (0, 1, 4, 2, 5, 3)
    split = b.reshape(node.x, (batch, *parts, height, width))
    return b.reshape(b.transpose(split, order), node.shape)


def _space_to_depth(b: Builder, node: Node) -> Operand:
    (batch, depth, height, width), block = node.x.shape, node.get("blocksize")
    split = b.reshape(node.x, (batch, depth, height // block, block, width // block, block))
    order = (0, 3, 5, 1, 2, 4) if node.get("mode", "DCR") == "DCR" else (0, 1, 3, 5, 2, 4)
    return b.reshape(b.transpose(split, order), node.shape)


def _triangle(b: Builder, node: Node) -> Operand:
    diagonal = node.constant(1, "diagonal").values.item() if node.optional(1) else 0
    kept = (np.triu if node.get("upper", 1) else np.tril)(np.ones(node.shape[-2:], bool), diagonal)
    return b.combine("SELECT_V2", Constant(kept), node.x, Constant(np.zeros((), node.types[0])))


def _one_hot(b: Builder, node: Node) -> Operand:
    node.require_fixed_shape(1)
    axis, (off, on) = node.axis(-1, len(node.shape)), node.constant(2, "values").values
    depth, shape = node.shape[axis], node.x.shape
    indices = _from_the_start(b, b.as_type(node.x, "int32"), depth)
    classes = integers(np.arange(depth).reshape(depth, *[1] * (len(shape) - axis)))
    is_on = b.combine("EQUAL", b.reshape(indices, (*shape[:axis], 1, *shape[axis:])), classes)
    return b.combine("SELECT_V2", is_on, Constant(np.asarray(on)), Constant(np.asarray(off)))


OPS: dict[str, Translate] = {
    **dict.fromkeys(("Flatten", "Reshape", "Squeeze", "Unsqueeze"), _reshape),
    "Concat": lambda b, node: b.concat(node.given, node.axis(0, len(node.shape))),
    "DepthToSpace": _depth_to_space,
    "Expand": _expand,
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "OneHot": _one_hot,
    "Pad": _pad,
    "ScatterElements": _scatter_elements,
    "ScatterND": _scatter_nd,
    "Slice": _slice,
    "SpaceToDepth": _space_to_depth,
    "Split": _split,
    "Tile": _tile,
    "Transpose": _transpose,
    "Trilu": _triangle,
}

"""Operators that slice, join and reorder tensors, all as strided copies."""

from itertools import accumulate

import numpy as np

from tmbench.compiler.lowering import Call, Lowered, Node, Op, Parameter, require
from tmbench.compiler.ops.common.checks import (
    axis_of,
    expect_no_activation,
    expect_output,
    expect_same_quantization,
    expect_shape,
    expect_type,
    inputs_of,
    integers,
)
from tmbench.compiler.ops.common.copies import (
    Move,
    Pick,
    along,
    box,
    copy_calls,
    copy_kernel_name,
    copy_parameters,
    lower_moves,
    selection_of,
)
from tmbench.compiler.ops.common.loops import dense_strides
from tmbench.model.graph import Tensor
from tmbench.model.operators.arithmetic import strided_slice
from tmbench.model.operators.shapes import space_and_depth


def _picked(node: Node, pick: Pick, shape: list[int] | None = None) -> Lowered:
    """Lowers a node whose output is what `pick` takes from its input, reshaped to any `shape`."""
    source = node.input(0)
    output = expect_output(node, shape or selection_of(source.shape, pick).shape, source.type)
    return lower_moves(node, [Move(source, output, pick)])


def _transpose(node: Node) -> Lowered:
    order = integers(node, 1)
    return _picked(node, lambda array: array.transpose(order))


def _reverse(node: Node) -> Lowered:
    rank = len(node.input(0).shape)
    axes = {axis_of(axis, rank) for axis in integers(node, 1)}
    index = [slice(None, None, -1 if axis in axes else 1) for axis in range(rank)]
    return _picked(node, box(*index))


def _broadcast_to(node: Node) -> Lowered:
    shape = integers(node, 1)
    return _picked(node, lambda array: np.broadcast_to(array, shape))


def _depth_to_space(node: Node) -> Lowered:
    batches, height, width, depth = node.input(0).shape
    block = node.options["block_size"]
    require(block > 0, f"its block size is {block}")
    split = batches, height, width, block, block, depth // block**2
    shape = list(space_and_depth(node))
    return _picked(node, lambda array: array.reshape(split).swapaxes(2, 3), shape)


def _space_to_depth(node: Node) -> Lowered:
    batches, height, width, depth = node.input(0).shape
    block = node.options["block_size"]
    require(block > 0, f"its block size is {block}")
    split = batches, height // block, block, width // block, block, depth
    shape = list(space_and_depth(node))
    return _picked(node, lambda array: array.reshape(split).swapaxes(2, 3), shape)


def _strided_slice(node: Node) -> Lowered:
    for position in (1, 2, 3):
        integers(node, position)  # this refuses one that is computed at run time
    return _picked(node, lambda array: strided_slice(node, array))


def _slice(node: Node) -> Lowered:
    source, begin, size = inputs_of(node, 3)
    require(begin.size == size.size == len(source.shape), "it has no begin and size for each axis")
    if begin.data is None or size.data is None:
        expect_type(begin, "int32", "int64")
        expect_type(size, begin.type)
        expect_type(node.output, source.type)
        parameters = _run_time_box(node, source, node.output, writes_large=False)
        call = Call("copy.h", "slice_at", parameters, (source, begin, size, node.output), True)
        return Lowered((call,), copy_kernel_name(node))
    index = []
    for first, count, length in zip(
        integers(node, 1), integers(node, 2), source.shape, strict=True
    ):
        end = length if count == -1 else first + count
        require(0 <= first <= end <= length, f"it takes {first}:{end} of {length} elements")
        index.append(slice(first, end))
    return _picked(node, box(*index))


def _run_time_box(
    node: Node, large: Tensor, part: Tensor, writes_large: bool
) -> dict[str, Parameter]:
    """Returns the parameters for copying `part` from or to a place in `large` that is known only
    at run time."""
    room = tuple(outer - inner for outer, inner in zip(large.shape, part.shape, strict=True))
    require(
        room and min(room) >= 0 and part.size, f"{part.name!r} does not fit inside {large.name!r}"
    )
    inside = selection_of(large.shape, box(*map(slice, part.shape)))
    selections = (
        (selection_of(part.shape), inside) if writes_large else (inside, selection_of(part.shape))
    )
    strides, item = dense_strides(large.shape), large.dtype.itemsize
    offsets = [stride for stride, free in zip(strides, room, strict=True) if free]
    return {
        **copy_parameters(node, *selections, item, *offsets),
        "box": part.shape,
        "room": room,
        "strides": tuple(stride * item for stride in strides),
    }


def _dynamic_update_slice(node: Node) -> Lowered:
    source, update, begin = inputs_of(node, 3)
    expect_type(update, source.type)
    expect_type(begin, "int32", "int64")
    require(begin.size == len(source.shape), "it has no index for each axis")
    output = expect_output(node, source.shape, source.type)
    calls = copy_calls(node, Move(source, output))
    if update.size:
        parameters = _run_time_box(node, source, update, writes_large=True)
        calls += (Call("copy.h", "update_at", parameters, (update, begin, output)),)
    leads = {} if source in (update, begin) or source.data is not None else {source: 0}
    return Lowered(calls, copy_kernel_name(node), leads)


def _parts(axis: int, sizes: list[int]) -> list[Pick]:
    ends = accumulate(sizes)
    return [along(axis, slice(end - size, end)) for size, end in zip(sizes, ends, strict=True)]


def _joined(node: Node, axis: int, sizes: list[int]) -> Lowered:
    output = node.output
    expect_shape(node, output, [*output.shape[:axis], sum(sizes), *output.shape[axis + 1 :]])
    moves = []
    for source, part in zip(inputs_of(node), _parts(axis, sizes), strict=True):
        expect_shape(node, source, selection_of(output.shape, part).shape)
        moves.append(Move(source, output, write=part))
    return lower_moves(node, moves)


def _concatenation(node: Node) -> Lowered:
    expect_no_activation(node)
    axis = axis_of(node.options["axis"], len(node.output.shape))
    if node.output.type == "int8":
        for source in inputs_of(node):
            expect_same_quantization(source, node.output)
    return _joined(node, axis, [source.shape[axis] for source in inputs_of(node)])


def _pack(node: Node) -> Lowered:
    axis = axis_of(node.options["axis"], len(node.output.shape))
    count = node.options["values_count"]
    require(count == len(node.inputs), f"it packs {count} values, but has {len(node.inputs)}")
    return _joined(node, axis, [1] * count)


def _split_into(node: Node, source: Tensor, axis: int, sizes: list[int]) -> Lowered:
    expect_shape(node, source, [*source.shape[:axis], sum(sizes), *source.shape[axis + 1 :]])
    moves = []
    for output, part in zip(node.outputs, _parts(axis, sizes), strict=True):
        expect_shape(node, output, selection_of(source.shape, part).shape)
        moves.append(Move(source, output, read=part))
    return lower_moves(node, moves)


def _split_along(node: Node, source: Tensor, axis_input: int) -> Lowered:
    (axis,) = integers(node, axis_input)
    axis = axis_of(axis, len(source.shape))
    return _split_into(node, source, axis, [output.shape[axis] for output in node.outputs])


def _unpack(node: Node) -> Lowered:
    source = node.input(0)
    axis = axis_of(node.options["axis"], len(source.shape))
    count = node.options["num"]
    require(count == len(node.outputs), f"it unpacks {count} values, but has {len(node.outputs)}")
    return _split_into(node, source, axis, [1] * count)


_TYPES = ("float32", "int8", "int16", "int32")

OPS = {
    "BROADCAST_TO": Op(_broadcast_to, (*_TYPES, "int64", "uint8", "uint32", "uint64", "bool")),
    "CONCATENATION": Op(_concatenation, (*_TYPES, "int64", "bool")),
    "DEPTH_TO_SPACE": Op(_depth_to_space, ("float32", "int8")),
    "DYNAMIC_UPDATE_SLICE": Op(
        _dynamic_update_slice,
        _TYPES,
        note="If the update would not fit at its position, it is moved until it does.",
    ),
    "PACK": Op(_pack, (*_TYPES, "int64")),
    "REVERSE_V2": Op(_reverse, (*_TYPES, "int64", "uint8", "bool")),
    "SLICE": Op(_slice, (*_TYPES, "bool"), note="The slice's start may be computed at run time."),
    "SPACE_TO_DEPTH": Op(_space_to_depth, ("float32", "int8")),
    "SPLIT": Op(lambda node: _split_along(node, node.input(1), 0), _TYPES, main=1),
    "SPLIT_V": Op(lambda node: _split_along(node, node.input(0), 2), _TYPES),
    "STRIDED_SLICE": Op(_strided_slice, (*_TYPES, "bool")),
    "TRANSPOSE": Op(_transpose, ("float32", "int8", "int16")),
    "UNPACK": Op(_unpack, _TYPES),
}

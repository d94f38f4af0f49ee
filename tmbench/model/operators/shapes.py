"""The rules that give an operator's output shapes, from its inputs' shapes and constants."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from flatbuffers import flexbuffers

from tmbench.model.editing import LinkedOperator
from tmbench.model.graph import Tensor

Shape = tuple[int, ...]


class Applied(Protocol):
    """An operator with its tensors: a `LinkedOperator`, or a node of the compiler."""

    @property
    def name(self) -> str: ...
    @property
    def options(self) -> Mapping[str, Any]: ...
    @property
    def inputs(self) -> tuple[Tensor | None, ...]: ...
    @property
    def outputs(self) -> tuple[Tensor, ...]: ...
    def input(self, position: int) -> Tensor: ...
    def optional(self, position: int) -> Tensor | None: ...


class ShapeError(ValueError):
    """An operator cannot take its inputs. The text is the reason, as a clause."""


class NotStatic(ShapeError):
    """A shape depends on values that are known only at run time."""


def values(op: Applied, position: int) -> Any:
    """A constant input, as a flat list."""
    tensor = op.input(position)
    if tensor.data is None and tensor.size:
        raise NotStatic("its output's shape depends on values that are known only at run time")
    if tensor.size and tensor.dtype.kind not in "iu" and op.name != "RANGE":
        raise TypeError(f"{tensor.name!r} holds sizes or positions, and is {tensor.type}")
    return tensor.values.ravel().tolist() if tensor.size else []


def pairs(op: Applied, position: int) -> list[tuple[int, int]]:
    flat = values(op, position)
    return list(zip(flat[::2], flat[1::2], strict=True))


def first(op: Applied) -> Shape:
    return op.input(0).shape


def _axis(axis: int, rank: int) -> int:
    return range(rank)[axis]


def broadcast(op: Applied, shapes: Sequence[Shape] = ()) -> Shape:
    shapes = shapes or [tensor.shape for tensor in op.inputs if tensor]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise ShapeError(
            f"its inputs would be {' and '.join(map(str, map(list, shapes)))}"
        ) from None


def window_places(
    padding: str | tuple[int, int], length: int, span: int, stride: int
) -> tuple[int, int]:
    """Returns how many outputs a window gives along one axis, and the padding before the first.

    `padding` is SAME, VALID, or how many pixels to add before and after.
    """
    if isinstance(padding, tuple):
        return max((length + sum(padding) + stride - span) // stride, 0), padding[0]
    count = max((length + stride - (1 if padding == "SAME" else span)) // stride, 0)
    return count, max((count - 1) * stride + span - length, 0) // 2


def _slide(op: Applied, window: Sequence[int], channels: int) -> Shape:
    batch, *lengths, _ = first(op)
    sizes = []
    for length, taps, side in zip(lengths, window, "hw", strict=True):
        reach = (taps - 1) * op.options.get(f"dilation_{side}_factor", 1) + 1
        count, _ = window_places(op.options["padding"], length, reach, op.options[f"stride_{side}"])
        if count < 1:
            raise ShapeError(f"its window of {reach} would not fit in an input of {length}")
        sizes.append(count)
    return batch, *sizes, channels


def convolution(op: Applied) -> Shape:
    count, height, width, depth = op.input(1).shape
    given = first(op)[-1]
    if (given % depth if op.name == "CONV_2D" else depth % given) != 0:
        raise ShapeError(f"its weights are for {depth} channels, and it would get {given}")
    return _slide(op, (height, width), count if op.name == "CONV_2D" else depth)


def pool(op: Applied) -> Shape:
    return _slide(op, (op.options["filter_height"], op.options["filter_width"]), first(op)[-1])


def fully_connected(op: Applied) -> Shape:
    source, (units, depth) = op.input(0), op.input(1).shape
    if source.size % depth or (op.options["keep_num_dims"] and source.shape[-1] != depth):
        raise ShapeError(f"its weights are for {depth:,} values, and it would get {source.size:,}")
    return (
        (*source.shape[:-1], units)
        if op.options["keep_num_dims"]
        else (source.size // depth, units)
    )


def batch_matmul(op: Applied) -> Shape:
    a, b = first(op), op.input(1).shape
    rows, inner = a[:-3:-1] if op.options["adj_x"] else a[-2:]
    other, columns = b[:-3:-1] if op.options["adj_y"] else b[-2:]
    if inner != other:
        raise ShapeError(f"its inputs would be {list(a)} and {list(b)}")
    return *broadcast(op, (a[:-2], b[:-2])), rows, columns


def reshape_target(op: Applied) -> list[int]:
    """Returns the target shape as the file has it, which may include a -1."""
    given = op.optional(1)
    is_used = given is not None and len(given.shape) == 1
    return list(values(op, 1) if is_used else op.options["new_shape"])


def reshape(op: Applied) -> Sequence[int]:
    target, size = reshape_target(op), op.input(0).size
    if target.count(-1) == 1 and (known := -math.prod(target)):
        target[target.index(-1)] = size // known
    if math.prod(target) != size:
        raise ShapeError(f"it would reshape {list(first(op))} to {reshape_target(op)}")
    return target


def expand_dims(op: Applied) -> Shape:
    shape = first(op)
    axis = _axis(values(op, 1)[0], len(shape) + 1)
    return *shape[:axis], 1, *shape[axis:]


def squeeze(op: Applied) -> Shape:
    shape = first(op)
    axes = [_axis(axis, len(shape)) for axis in op.options["squeeze_dims"]]
    if any(shape[axis] != 1 for axis in axes):
        raise ShapeError(f"it would squeeze the axes {axes} of {list(shape)}")
    return tuple(n for axis, n in enumerate(shape) if n != 1 or (axes and axis not in axes))


def concatenation(op: Applied) -> Shape:
    shapes = [tensor.shape for tensor in op.inputs if tensor]
    axis = _axis(op.options["axis"], len(shapes[0]))
    if len({(shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise ShapeError(f"its inputs would be {' and '.join(map(str, map(list, shapes)))}")
    return *shapes[0][:axis], sum(shape[axis] for shape in shapes), *shapes[0][axis + 1 :]


def pack(op: Applied) -> Shape:
    (shape,) = {tensor.shape for tensor in op.inputs if tensor}
    axis = _axis(op.options["axis"], len(shape) + 1)
    return *shape[:axis], len(op.inputs), *shape[axis:]


def reduce(op: Applied) -> Shape:
    shape, keep = first(op), op.options.get("keep_dims", False)
    axes = {_axis(axis, len(shape)) for axis in values(op, 1)}
    return tuple(1 if a in axes else n for a, n in enumerate(shape) if keep or a not in axes)


def pad(op: Applied) -> Shape:
    return tuple(n + sum(pair) for n, pair in zip(first(op), pairs(op, 1), strict=True))


def gather(op: Applied) -> Shape:
    shape, indices = first(op), op.input(1).shape
    axis = _axis(op.options["axis"], len(shape))
    return *shape[:axis], *indices[op.options["batch_dims"] :], *shape[axis + 1 :]


def box(op: Applied) -> Sequence[int]:
    shape, sizes = first(op), values(op, 2)
    if -1 in sizes:
        sizes = [
            n - b if s == -1 else s for n, b, s in zip(shape, values(op, 1), sizes, strict=True)
        ]
    if any(size > length for size, length in zip(sizes, shape, strict=True)):
        raise ShapeError(f"it would take {sizes} out of {list(shape)}")
    return list(sizes)


def strided_index(op: Applied) -> tuple[Any, ...]:
    """A STRIDED_SLICE as NumPy spells it."""
    index: list[Any] = []
    for axis, (begin, end, stride) in enumerate(
        zip(*(values(op, n) for n in (1, 2, 3)), strict=True)
    ):
        masks = {name for name, bits in op.options.items() if "mask" in name and bits >> axis & 1}
        if "ellipsis_mask" in masks or "new_axis_mask" in masks:
            index.append(... if "ellipsis_mask" in masks else None)
        elif "shrink_axis_mask" in masks:
            index.append(0 if "begin_mask" in masks else begin)
        else:
            end += begin if op.options.get("offset") else 0
            start, stop = (
                (None if "begin_mask" in masks else begin),
                (None if "end_mask" in masks else end),
            )
            index.append(slice(start, stop, stride))
    return tuple(index)


def strided_slice(op: Applied) -> Shape:
    return tuple(np.shape(np.broadcast_to(0, first(op))[strided_index(op)]))


def space_to_batch(op: Applied) -> Shape:
    (batch, *rest), blocks = first(op), values(op, 1)
    padded = [n + sum(pair) for n, pair in zip(rest, pairs(op, 2), strict=False)]
    if any(length % block for length, block in zip(padded, blocks, strict=True)):
        raise ShapeError(f"its blocks of {blocks} would not divide {padded}")
    lengths = (length // block for length, block in zip(padded, blocks, strict=True))
    return batch * math.prod(blocks), *lengths, *rest[len(blocks) :]


def batch_to_space(op: Applied) -> Shape:
    (batch, *rest), blocks = first(op), values(op, 1)
    lengths = (n * b - sum(crop) for n, b, crop in zip(rest, blocks, pairs(op, 2), strict=False))
    return batch // math.prod(blocks), *lengths, *rest[len(blocks) :]


def space_and_depth(op: Applied) -> Shape:
    (batch, height, width, depth), block = first(op), op.options["block_size"]
    if op.name == "DEPTH_TO_SPACE":
        return batch, height * block, width * block, depth // block**2
    if height % block or width % block:
        raise ShapeError(f"its blocks of {block} would not divide {height}x{width}")
    return batch, height // block, width // block, depth * block**2


def number_range(op: Applied) -> Shape:
    (start,), (limit,), (step,) = (values(op, position) for position in range(3))
    return (math.ceil((limit - start) / step),)


def select(op: Applied) -> Shape:
    return op.input(1).shape


def split(op: Applied) -> list[Sequence[int]]:
    count = len(op.outputs)
    shape = op.input(1 if op.name == "SPLIT" else 0).shape
    axis = _axis(values(op, 0 if op.name == "SPLIT" else 2)[0], len(shape))
    sizes = [shape[axis] // count] * count if op.name == "SPLIT" else values(op, 1)
    sizes = [shape[axis] - sum(sizes) - 1 if size == -1 else size for size in sizes]
    if sum(sizes) != shape[axis]:
        raise ShapeError(f"it would split {shape[axis]} into {sizes}")
    return [(*shape[:axis], size, *shape[axis + 1 :]) for size in sizes]


def unpack(op: Applied) -> list[Sequence[int]]:
    shape = list(first(op))
    count = shape.pop(op.options["axis"])
    return [shape] * min(count, len(op.outputs) + 1)


def detections(op: Applied) -> list[Sequence[int]]:
    """Works out the output shapes of detection post-processing, which older converters left out."""
    assert isinstance(op, LinkedOperator) and op.stored
    options = flexbuffers.Loads(op.stored.custom_options)
    count = options["max_detections"] * options["max_classes_per_detection"]
    return [(1, count, 4), (1, count), (1, count), (1,)]


def first_values(op: Applied) -> Sequence[int]:
    return list(values(op, 0))


def resize(op: Applied) -> Shape:
    batch, _, _, depth = first(op)
    return batch, *values(op, 1), depth


def broadcast_args(op: Applied) -> Shape:
    return (max(op.input(0).size, op.input(1).size),)


def broadcast_to(op: Applied) -> Shape:
    return broadcast(op, (first(op), tuple(values(op, 1))))


def embedding_lookup(op: Applied) -> Shape:
    return *first(op), *op.input(1).shape[1:]


def gather_nd(op: Applied) -> Shape:
    *count, depth = op.input(1).shape
    return *count, *first(op)[depth:]


def tile(op: Applied) -> Shape:
    return tuple(n * times for n, times in zip(first(op), values(op, 1), strict=True))


def transpose(op: Applied) -> Shape:
    return tuple(first(op)[axis] for axis in values(op, 1))

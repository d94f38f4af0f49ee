"""Array operations on ONNX's axes. They leave the elements in their stored order if they can."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tmbench.converter.net import ints
from tmbench.model.graph import Tensor
from tmbench.model.operators import Trait, facts_of
from tmbench.onnx_reader import layout
from tmbench.onnx_reader.emitter import (
    MOST_AXES,
    Emitter,
    Frame,
    each_axis,
    fewer_axes,
    like_its_tensor,
    place_of,
    value_in,
)
from tmbench.onnx_reader.values import Constant, Operand, Value, floats, integers

Term = Operand | float
Margins = Mapping[int, tuple[int, int]]  # by axis: the elements before and after
Parts = Sequence[Sequence[int]]  # for each axis, the lengths of its parts


class Builder(Emitter):
    def reshape(self, x: Operand, shape: Sequence[int]) -> Operand:
        if isinstance(x, Constant):
            return x.moved(lambda values: values.reshape(shape))
        if math.prod(shape) != x.size:
            raise ValueError(f"{list(x.shape)} cannot become {list(shape)}")
        if (found := layout.reshaped(x.layout, shape)) is not None:
            return Value(x.tensor, found)
        return Value(self.plain(x), layout.dense(shape))

    def transpose(self, x: Operand, order: Sequence[int]) -> Operand:
        if isinstance(x, Constant):
            return x.moved(lambda values: values.transpose(order))
        return Value(x.tensor, tuple(x.layout[axis] for axis in order))

    def with_rank(self, x: Operand, rank: int) -> Operand:
        return self.reshape(x, (1,) * (rank - len(x.shape)) + x.shape)

    def computed(self, x: Operand) -> Value:
        return x if isinstance(x, Value) else Value(self.plain(x), layout.dense(x.shape))

    def _unfolded(self, operands: Sequence[Operand], parts: Parts) -> list[Operand]:
        """Reshapes the operands so that each part of an axis is an axis of its own."""

        def lengths(x: Operand) -> Iterator[int]:
            for length, split in zip(x.shape, parts, strict=True):
                yield from split if length == math.prod(split) else (length, *[1] * len(split[1:]))

        return [self.reshape(x, list(lengths(x))) for x in operands]

    def _folded(self, x: Operand, shape: Sequence[int]) -> Value:
        return self.computed(self.reshape(x, shape))

    # Element by element

    def unary(self, name: str, x: Operand, **options: Any) -> Value:
        x = self.computed(x)
        return Value(self.emit(name, [x.tensor], **options), x.layout)

    def as_type(self, x: Operand, type: str) -> Operand:
        if isinstance(x, Constant):
            return Constant(x.values.astype(type))
        return Value(self.cast(x.tensor, type), x.layout)

    def combine(self, name: str, *terms: Term) -> Value:
        """Adds an element-wise operator. Operands broadcast, and plain numbers take their type."""
        is_integer = [x.type for x in terms if isinstance(x, Operand)][-1] == "int32"
        number = integers if is_integer else floats
        operands = [x if isinstance(x, Operand) else number(x) for x in terms]
        shape = np.broadcast_shapes(*(x.shape for x in operands))
        operands = [self.with_rank(x, len(shape)) for x in operands]
        traits = facts_of(name).traits
        type = "bool" if Trait.LOGIC in traits and Trait.MOVES not in traits else None
        whole = next((x for x in operands if isinstance(x, Value) and x.shape == shape), None)
        if whole and (tensors := self._tensors_like(whole, operands)):
            return Value(self.emit(name, tensors, type=type), whole.layout)
        if parts := _parts_of_axes(operands):
            return self._folded(self.combine(name, *self._unfolded(operands, parts)), shape)
        kinds = [tuple(x.shape[axis] == 1 for x in operands) for axis in range(len(shape))]
        order = self.cheapest_order(operands)
        if len(order) > MOST_AXES:
            order.sort(key=lambda axis: shape[axis] != 1)
        frame = fewer_axes(order, kinds)
        result = self.emit(name, [self.stored(x, frame) for x in operands], type=type)
        return value_in(result, frame, shape)

    def _tensors_like(self, whole: Value, operands: Sequence[Operand]) -> list[Tensor] | None:
        """Returns the operands as tensors that broadcast against that of `whole`, if none must
        move.
        """
        stored, tensors = whole.tensor.shape, []
        others = [x for x in operands if isinstance(x, Value)]
        if len(stored) > MOST_AXES or any(x.layout != whole.layout for x in others):
            return None
        for x in operands:
            if isinstance(x, Value):
                tensors.append(self.with_shape(x.tensor, stored))
            elif (fitted := _fitted(x, whole)).size <= x.size:
                tensors.append(self.plain(fitted))
            else:
                return None
        return tensors

    def add(self, a: Term, b: Term) -> Value:
        return self.combine("ADD", a, b)

    def sub(self, a: Term, b: Term) -> Value:
        return self.combine("SUB", a, b)

    def mul(self, a: Term, b: Term) -> Value:
        return self.combine("MUL", a, b)

    def div(self, a: Term, b: Term) -> Value:
        return self.combine("DIV", a, b)

    def power(self, base: Term, exponent: Term) -> Value:
        return self.combine("POW", base, exponent)  # TFLM lacks it, so a later rewrite replaces it

    def scaled(self, x: Operand, factor: float) -> Operand:
        if factor == 1:
            return x
        if isinstance(x, Value):
            return self.mul(x, factor)
        scales = None if x.scales is None else x.scales * factor
        return Constant(x.values * np.float32(factor), scales, x.zero_points)

    # Along axes

    def frame_for(self, operands: Sequence[Operand], axes: Collection[int]) -> Frame:
        """Picks a cheap frame in which none of these axes is merged with another."""
        kinds = [axis if axis in axes else None for axis in range(len(operands[0].shape))]
        frame = fewer_axes(self.cheapest_order(operands), kinds)
        return like_its_tensor(frame, operands[0], axes)

    def frame_ending_in(self, x: Operand, axis: int) -> Frame:
        """Picks the frame of a matrix whose rows run along that axis."""
        return [[other for other in self.cheapest_order([x]) if other != axis], [axis]]

    def along_rows(self, name: str, x: Operand, axis: int, **options: Any) -> Value:
        """Applies along `axis` an operator that works on its last axis and keeps the shape."""
        if parts := _parts_of_axes([x], whole=[axis]):
            (unfolded,) = self._unfolded([x], parts)
            result = self.along_rows(name, unfolded, _first_part(parts, axis), **options)
            return self._folded(result, x.shape)
        frame = self.frame_ending_in(x, axis)
        rows = self.stored(x, frame, any_shape=True)
        if rows.shape[-1:] != (x.shape[axis],) or len(rows.shape) > MOST_AXES:
            rows = self.stored(x, frame)
        return value_in(self.emit(name, [rows], **options), frame, x.shape)

    def reduce(self, name: str, x: Operand, axes: Collection[int]) -> Operand:
        """The reduced axes stay, with a length of 1."""
        axes = [axis for axis in axes if x.shape[axis] > 1]
        if not axes:
            return x
        shape = [1 if axis in axes else length for axis, length in enumerate(x.shape)]
        if parts := _parts_of_axes([x]):
            owners = [axis for axis, split in enumerate(parts) for _ in split]
            inner = [at for at, axis in enumerate(owners) if axis in axes]
            return self._folded(self.reduce(name, self._unfolded([x], parts)[0], inner), shape)
        frame = fewer_axes(self.cheapest_order([x]), [a in axes for a in range(len(x.shape))])
        frame = like_its_tensor(frame, x, axes)
        positions = [at for at, merged in enumerate(frame) if set(merged) & set(axes)]
        result = self.emit(name, [self.stored(x, frame), ints(positions)], keep_dims=True)
        return value_in(result, frame, shape)

    def dense(self, x: Operand, weights: Operand, bias: Operand | None = None) -> Value:
        """Multiplies the last axis by `weights`, which are [outputs, inputs]."""
        last = len(x.shape) - 1
        shape = (*x.shape[:-1], weights.shape[0])
        if parts := _parts_of_axes([x], whole=[last]):
            return self._folded(self.dense(self._unfolded([x], parts)[0], weights, bias), shape)
        if isinstance(x, Value) and isinstance(weights, Constant):
            x, positions = x.with_axis_as_stored(last)
            weights = weights.moved(lambda values: values[:, positions])
        frame = self.frame_ending_in(x, last)
        inputs = [self.stored(x, frame, any_shape=True), self.plain(weights)]
        bias = bias or floats(np.zeros(weights.shape[0]))
        result = self.emit("FULLY_CONNECTED", [*inputs, self.plain(bias)], keep_num_dims=False)
        return value_in(result, frame, shape)

    # Data movement

    def take(self, x: Operand, ranges: Mapping[int, range]) -> Operand:
        """Keeps a range of positions along each of the given axes."""
        shape = x.shape
        ranges = {a: r for a, r in ranges.items() if r != range(shape[a])}
        if isinstance(x, Constant):
            index = np.ix_(*(np.array(ranges.get(a, range(n)), int) for a, n in enumerate(shape)))
            return x.moved(lambda values: values[index])
        if len(ranges) > 1 and len(self.frame_for([x], ranges)) > MOST_AXES:
            axis, taken = ranges.popitem()
            return self.take(self.take(x, ranges), {axis: taken})
        if not ranges:
            return x
        new_shape = [len(ranges.get(axis, range(length))) for axis, length in enumerate(shape)]
        if (parts := _parts_of_axes([x])) and (inner := _in_parts(ranges, parts)):
            return self._folded(self.take(self._unfolded([x], parts)[0], inner), new_shape)
        frame = self.frame_for([x], ranges)
        source = self.stored(x, frame)
        spans = [range(length) for length in source.shape]
        for axis, span in ranges.items():
            spans[place_of(axis, frame)] = span
        starts = ints([span[0] for span in spans])
        if all(span.step == 1 or len(span) == 1 for span in spans):
            result = self.emit("SLICE", [source, starts, ints([len(span) for span in spans])])
        else:
            steps = [span.step if len(span) > 1 else 1 for span in spans]
            ends = [span[-1] + np.sign(step) for span, step in zip(spans, steps, strict=True)]
            to_start = sum(1 << at for at, end in enumerate(ends) if end < 0)
            inputs = [source, starts, ints(ends), ints(steps)]
            result = self.emit("STRIDED_SLICE", inputs, end_mask=to_start)
        return value_in(result, frame, new_shape)

    def gather(self, x: Operand, axis: int, indices: Operand) -> Operand:
        """Picks positions along an axis. `indices` has one axis, and no negative value."""
        if isinstance(indices, Constant):
            found = indices.values.tolist()
            step = found[1] - found[0] if len(found) > 1 else 1
            if step and found == list(span := range(found[0], found[-1] + step, step)):
                return self.take(x, {axis: span})
        frame = self.frame_for([x], [axis])
        inputs = [self.stored(x, frame), self.plain(indices)]
        result = self.emit("GATHER", inputs, axis=place_of(axis, frame), batch_dims=0)
        return value_in(result, frame, _with_length(x.shape, axis, indices.size))

    def split(self, x: Operand, axis: int, count: int) -> list[Operand]:
        """Splits an axis into equal parts."""
        length = x.shape[axis] // count
        if count == 1 or isinstance(x, Constant) or x.type == "bool" or _parts_of_axes([x]):
            return [self.take(x, {axis: range(n * length, (n + 1) * length)}) for n in range(count)]
        frame = self.frame_for([x], [axis])
        inputs = [ints(place_of(axis, frame)), self.stored(x, frame)]
        parts = self.emit_several("SPLIT", inputs, count, None, None, {"num_splits": count})
        return [value_in(part, frame, _with_length(x.shape, axis, length)) for part in parts]

    def concat(self, parts: Sequence[Operand], axis: int) -> Operand:
        parts = [part for part in parts if part.size]
        if len(parts) == 1:
            return parts[0]
        shape = _with_length(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
        if split := _parts_of_axes(parts, whole=[axis]):
            joined = self.concat(self._unfolded(parts, split), _first_part(split, axis))
            return self._folded(joined, shape)
        frame = self.frame_for(parts, [axis])
        tensors = [self.stored(part, frame) for part in parts]
        result = self.emit("CONCATENATION", tensors, axis=place_of(axis, frame))
        return value_in(result, frame, shape)

    def pad(self, x: Operand, margins: Margins, fill: Operand | str | None = None) -> Operand:
        """Adds zeros, a value, or a mirror image if `fill` is "REFLECT". A negative margin cuts."""
        kept = {
            axis: range(max(-before, 0), x.shape[axis] - max(-after, 0))
            for axis, (before, after) in margins.items()
        }
        x = self.take(x, kept)
        margins = {a: (max(m[0], 0), max(m[1], 0)) for a, m in margins.items() if max(m) > 0}
        if not margins:
            return x
        frame = self.frame_for([x], margins)
        if len(frame) > MOST_AXES:
            axis, margin = margins.popitem()
            return self.pad(self.pad(x, margins, fill), {axis: margin}, fill)
        by_place = {place_of(axis, frame): margin for axis, margin in margins.items()}
        amounts = ints([by_place.get(at, (0, 0)) for at in range(len(frame))])
        inputs = [self.stored(x, frame), amounts]
        if isinstance(fill, str):
            result = self.emit("MIRROR_PAD", inputs, mode=fill)
        elif fill is None:
            result = self.emit("PAD", inputs)
        else:
            result = self.emit("PADV2", [*inputs, self.plain(self.reshape(fill, [1]))])
        return value_in(result, frame, [n + sum(margins.get(a, ())) for a, n in enumerate(x.shape)])

    def broadcast(self, x: Operand, shape: Sequence[int]) -> Operand:
        x = self.with_rank(x, len(shape))
        if x.shape == tuple(shape):
            return x
        grows = [old != new for old, new in zip(x.shape, shape, strict=True)]
        frame = fewer_axes(self.cheapest_order([x]), grows)
        lengths = ints([math.prod(shape[axis] for axis in axes) for axes in frame])
        return value_in(self.emit("BROADCAST_TO", [self.stored(x, frame), lengths]), frame, shape)

    def from_plain(self, tensor: Tensor) -> Value:
        return value_in(tensor, each_axis(range(len(tensor.shape))), tensor.shape)


def _parts_of_axes(operands: Sequence[Operand], whole: Collection[int] = ()) -> Parts | None:
    """Finds the pieces in which the largest value's axes lie in memory.

    Returns None if each axis is in one piece. An operation can treat the pieces as axes of their
    own, and then need not bring them together first.
    """
    largest = max((x for x in operands if isinstance(x, Value)), key=lambda x: x.size, default=None)
    if largest is None:
        return None
    parts = [
        [length] if axis in whole or len(runs) < 2 else [run.length for run in runs]
        for axis, length in enumerate(largest.shape)
        for runs in [layout.runs_of([largest.layout[axis]])]
    ]
    lengths = [length for split in parts for length in split]
    fits = len(lengths) - lengths.count(1) <= MOST_AXES and all(
        isinstance(x, Constant)
        or x is largest
        or x.size < largest.size
        or x.layout == largest.layout
        for x in operands
    )
    return parts if fits and len(lengths) > len(parts) else None


def _first_part(parts: Parts, axis: int) -> int:
    return sum(map(len, parts[:axis]))


def _in_parts(ranges: Mapping[int, range], parts: Parts) -> dict[int, range] | None:
    """Turns each range into one of its axis's outermost part.

    Returns None if that is impossible.
    """
    inner = {}
    for axis, span in ranges.items():
        block = math.prod(parts[axis][1:])
        if block > 1:
            if span.step != 1 or span.start % block or len(span) % block:
                return None
            span = range(span.start // block, span.stop // block)
        inner[_first_part(parts, axis)] = span
    return inner


def _with_length(shape: Sequence[int], axis: int, length: int) -> tuple[int, ...]:
    return *shape[:axis], length, *shape[axis + 1 :]


def _fitted(constant: Constant, whole: Value) -> Constant:
    """Reorders the constant as the tensor of `whole`, with a length of 1 wherever it repeats."""
    if constant.size == 1:
        return constant.moved(lambda values: values.reshape(()))
    sources = np.empty(whole.size, np.int32)
    sources[layout.places(whole.layout)] = np.arange(constant.size).reshape(constant.shape)
    sources = sources.reshape(whole.tensor.shape)
    for axis in range(sources.ndim):
        if (sources == (first := sources.take([0], axis))).all():
            sources = first
    return constant.moved(lambda values: values.ravel()[sources])

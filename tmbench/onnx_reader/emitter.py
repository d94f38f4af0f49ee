"""Collects the .tflite operators, and moves a value's elements only when an operator needs that."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import Any

from tmbench.compiler import ops
from tmbench.converter.net import MOST_OPERATORS, CannotMend, ints, within_limits
from tmbench.model.editing import LinkedOperator
from tmbench.model.graph import Quantization, Tensor
from tmbench.model.operators import Trait, operators_with, output_shapes
from tmbench.onnx_reader import layout
from tmbench.onnx_reader.layout import Run
from tmbench.onnx_reader.values import Constant, Operand, Unsupported, Value

# How a tensor holds a value: for each axis of the tensor, the value's axes that are merged into it.
Frame = Sequence[Sequence[int]]

MOST_AXES = 4  # the most axes that every kernel of TFLM takes
_MOST_TRANSPOSED_AXES = 5
_LONGEST_NAME = 200
_KEEP_LEVELS = operators_with(Trait.MOVES | Trait.PICKS)
_TAKE_LEVELS = {*_KEEP_LEVELS, "ARG_MAX", "ARG_MIN", "DEQUANTIZE", "QUANTIZE"}
_MENDED_FOR_INT32 = ("FLOOR_MOD", "GATHER", "GATHER_ND", "SELECT_V2")  # by the converter's rewrites
_HELPERS = ("CAST", "PAD", "PADV2", "RESHAPE", "TRANSPOSE")


class Emitter:
    def __init__(self, taken_names: Sequence[str] = ()) -> None:
        self.operators: list[LinkedOperator] = []
        self._names = Counter(taken_names)
        self._node_name, self._node_op = "", ""
        self._prefers_channels_last = False
        self._transposed: dict[tuple[Tensor, tuple[Run, ...]], Tensor] = {}
        self._reshaped: dict[tuple[Tensor, tuple[int, ...]], Tensor] = {}

    def begin(self, name: str, op: str = "", prefers_channels_last: bool = False) -> None:
        """Starts the operators of an ONNX node. Their tensors will be named after it."""
        self._node_name, self._node_op = name[:_LONGEST_NAME], op
        self._prefers_channels_last = prefers_channels_last

    def emit(
        self,
        name: str,
        inputs: Sequence[Tensor | None],
        *,
        type: str | None = None,
        quantization: Quantization | None = None,
        **options: Any,
    ) -> Tensor:
        """Adds an operator with one output, which by default has the type of its main input."""
        return self.emit_several(name, inputs, 1, type, quantization, options)[0]

    def emit_several(
        self,
        name: str,
        inputs: Sequence[Tensor | None],
        count: int,
        type: str | None,
        quantization: Quantization | None,
        options: dict[str, Any],
    ) -> list[Tensor]:
        if len(self.operators) + count > MOST_OPERATORS:
            raise CannotMend(
                f"it would have more than {MOST_OPERATORS:,} operators. If it has a recurrent "
                "layer, export it for fewer steps, with the state as inputs and outputs"
            )
        kernel = ops.table().get(name)
        position = 1 if name == "SELECT_V2" else kernel.main if kernel else 0
        main = inputs[position]
        assert main is not None
        if main.type == "int32" and kernel and "int32" not in kernel.types:
            if name not in _MENDED_FOR_INT32:
                inputs = [*inputs[:position], self.cast(main, "float32"), *inputs[position + 1 :]]
                results = self.emit_several(name, inputs, count, type, None, options)
                return [self.cast(result, type or "int32") for result in results]
        elif main.type in ("int8", "int16"):
            if name not in _TAKE_LEVELS:
                raise Unsupported(
                    f"it computes with {main.type} values that have no scale",
                    "Cast them to float32 first, or quantise the model in the QDQ form.",
                )
            steps = next((t.quantization for t in inputs if t and t.quantization), None)
            inputs = [_with_steps(t, main.type, steps) for t in inputs]
            quantization = quantization or (steps if name in _KEEP_LEVELS else None)
        op = LinkedOperator(name, tuple(inputs), (main,) * count, options)
        outputs = [
            within_limits(Tensor(self._new_name(name), type or main.type, shape, quantization))
            for shape in output_shapes(op) or ()
        ]
        self.operators.append(replace(op, outputs=tuple(outputs)))
        return outputs

    def _new_name(self, operator: str) -> str:
        """Names an output. The operator that does a node's work gets the node's own name."""
        name = self._node_name
        only_helps = operator in _HELPERS and not operator.startswith(self._node_op.upper())
        if only_helps or name in self._names:
            name = f"{name}/{operator.lower()}"
        self._names[name] += 1
        return name if self._names[name] == 1 else f"{name}_{self._names[name]}"

    def cast(self, tensor: Tensor, type: str) -> Tensor:
        return tensor if tensor.type == type else self.emit("CAST", [tensor], type=type)

    def with_shape(self, tensor: Tensor, shape: Sequence[int]) -> Tensor:
        key = tensor, tuple(shape)
        if tensor.shape != key[1] and key not in self._reshaped:
            self._reshaped[key] = self.emit("RESHAPE", [tensor, ints(shape)])
        return self._reshaped.get(key, tensor)

    def stored(self, x: Operand, frame: Frame, *, any_shape: bool = False) -> Tensor:
        """Returns a tensor that holds `x` in that frame.

        With `any_shape` only the order matters.
        """
        order, lengths = [axis for axes in frame for axis in axes], x.shape
        shape = [math.prod(lengths[axis] for axis in axes) for axes in frame]
        if isinstance(x, Constant):
            moved = x.moved(lambda values: values.transpose(order).reshape(shape))
            return moved.tensor(f"{self._node_name}/constant")
        runs = layout.runs_of(x.layout[axis] for axis in order)
        if len(runs) > 1 and (x.tensor, runs) not in self._transposed:
            self._transposed[x.tensor, runs] = self._transpose(x, frame, runs)
        tensor = self._transposed.get((x.tensor, runs), x.tensor)
        return tensor if any_shape else self.with_shape(tensor, shape)

    def plain(self, x: Operand) -> Tensor:
        """Returns a tensor with the value's own shape and order."""
        return self.stored(x, each_axis(range(len(x.shape))))

    def _transpose(self, x: Value, frame: Frame, runs: Sequence[Run]) -> Tensor:
        own = list(layout.dense(x.tensor.shape))
        wanted = [layout.runs_of(x.layout[axis] for axis in axes) for axes in frame]
        if sorted(own) == sorted(wanted) and len(own) <= _MOST_TRANSPOSED_AXES:  # no reshape needed
            short = (axis for axis, found in enumerate(own) if not found)
            order = [own.index(found) if found else next(short) for found in wanted]
            return self.emit("TRANSPOSE", [x.tensor, ints(order)])
        tensor, now = x.tensor, sorted(runs, key=lambda run: -run.stride)
        done = 0
        while len(now) - done > _MOST_TRANSPOSED_AXES - bool(done):  # bring one run to its place
            at = now.index(runs[done])
            parts = now[:done], now[done:at], now[at : at + 1], now[at + 1 :]
            tensor = self._permuted(tensor, parts, [0, 2, 1, 3])
            now.insert(done, now.pop(at))
            done += 1
        first = [now[:done]] if done else []
        order = [*range(len(first)), *(now.index(r) - done + len(first) for r in runs[done:])]
        return self._permuted(tensor, [*first, *([run] for run in now[done:])], order)

    def _permuted(self, tensor: Tensor, parts: Sequence[Sequence[Run]], order: list[int]) -> Tensor:
        shape = [math.prod(run.length for run in part) for part in parts]
        return self.emit("TRANSPOSE", [self.with_shape(tensor, shape), ints(order)])

    def cheapest_order(self, operands: Sequence[Operand]) -> list[int]:
        """Finds the order of axes in which the fewest elements of these operands have to move."""
        rank = len(operands[0].shape)
        values = sorted((x for x in operands if isinstance(x, Value)), key=lambda x: -x.size)
        orders = [
            *[layout.channels_last(rank)] * self._prefers_channels_last,
            *(x.order for x in values[:MOST_AXES]),
            list(range(rank)),
        ]

        def moved(x: Value, order: list[int]) -> int:
            runs = layout.runs_of(x.layout[axis] for axis in order)
            return 0 if len(runs) < 2 or (x.tensor, runs) in self._transposed else x.size

        return min(orders, key=lambda order: sum(moved(x, order) for x in values))


def _with_steps(tensor: Tensor | None, type: str, steps: Quantization | None) -> Tensor | None:
    """Gives an integer constant the scale of the tensors that it is joined or compared with."""
    if tensor and tensor.type == type and tensor.data is not None:
        return replace(tensor, quantization=steps)
    return tensor


def each_axis(order: Sequence[int]) -> Frame:
    return [[axis] for axis in order]


def fewer_axes(order: Sequence[int], kinds: Sequence[Hashable]) -> Frame:
    """Makes a frame. If there are too many axes for TFLM, neighbours of one kind are merged."""
    if len(order) <= MOST_AXES:
        return each_axis(order)
    return [list(axes) for _, axes in itertools.groupby(order, key=lambda axis: kinds[axis])]


def like_its_tensor(frame: Frame, x: Operand, kept: Collection[int]) -> Frame:
    """Adds axes of length 1 to the frame where the tensor of `x` has them, to save a RESHAPE.

    No axis in `kept` is merged with one that is longer than 1.
    """
    if isinstance(x, Constant) or not 0 < len(x.tensor.shape) <= MOST_AXES:
        return frame
    shape = x.shape
    counting = [axes for axes in frame if any(shape[a] > 1 or a in kept for a in axes)]
    rest = [axis for axes in frame if axes not in counting for axis in axes]
    fitted: list[Sequence[int]] = []
    for length in x.tensor.shape:
        is_next = counting and math.prod(shape[axis] for axis in counting[0]) == length
        fitted.append(counting.pop(0) if is_next else [])
    return frame if counting else [[*fitted[0], *rest], *fitted[1:]]


def place_of(axis: int, frame: Frame) -> int:
    return next(at for at, axes in enumerate(frame) if axis in axes)


def value_in(tensor: Tensor, frame: Frame, shape: Sequence[int]) -> Value:
    """Returns the value of that shape which the tensor holds in that frame."""
    if tensor.size != math.prod(shape):
        raise ValueError(f"{list(tensor.shape)} cannot hold {list(shape)}")
    return Value(tensor, layout.dense(shape, (axis for axes in frame for axis in axes)))

"""What an ONNX name stands for while a model is translated: a computed value or a constant."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tmbench.model.editing import constant
from tmbench.model.graph import Array, Quantization, Tensor
from tmbench.model.operators.shapes import Shape
from tmbench.onnx_reader import layout
from tmbench.onnx_reader.layout import Layout

# TFLM computes with neither wide nor unsigned types. Unsigned levels are stored as signed ones.
_STORED_TYPES = {
    **dict.fromkeys(("float16", "float32", "float64"), "float32"),
    **dict.fromkeys(("int32", "int64"), "int32"),
    **dict.fromkeys(("int8", "uint8"), "int8"),
    **dict.fromkeys(("int16", "uint16"), "int16"),
    "bool": "bool",
}
_UNSIGNED_OFFSETS = {"uint8": 128, "uint16": 32768}


class Unsupported(Exception):
    """Why a node cannot be translated, as a clause, and what the user can do about it."""

    def __init__(self, reason: str, remedy: str = ""):
        super().__init__(reason)
        self.reason = reason
        self.remedy = remedy or (
            "Write this step of the source model with other operators, or do it outside the model."
        )


def stored_type(onnx_type: str) -> str:
    if onnx_type not in _STORED_TYPES:
        raise Unsupported(
            f"it works on {onnx_type} values, which TFLM lacks",
            "Export the model with float32, int32 or int8 values.",
        )
    return _STORED_TYPES[onnx_type]


def unsigned_offset(onnx_type: str) -> int:
    """Returns how much lower than in ONNX a value of this type is stored."""
    return _UNSIGNED_OFFSETS.get(onnx_type, 0)


@dataclass(frozen=True)
class Value:
    """A value that the model computes. It has all of its tensor's elements, in any order."""

    tensor: Tensor
    layout: Layout

    @property
    def shape(self) -> Shape:
        return layout.shape_of(self.layout)

    @property
    def size(self) -> int:
        return self.tensor.size

    @property
    def type(self) -> str:
        return self.tensor.type

    @property
    def order(self) -> list[int]:
        return layout.stored_order(self.layout, self.tensor.shape)

    def with_axis_as_stored(self, axis: int) -> tuple["Value", Array]:
        """Shuffles one axis into the order of memory, and also returns each position's old place.

        A layer can shuffle its weights to match, and then nothing has to move when it runs.
        """
        runs = self.layout[axis]
        by_stride = sorted(range(len(runs)), key=lambda at: -runs[at].stride)
        positions = np.arange(self.shape[axis]).reshape([run.length for run in runs])
        shuffled = (*self.layout[:axis], tuple(runs[at] for at in by_stride))
        return (
            Value(self.tensor, (*shuffled, *self.layout[axis + 1 :])),
            positions.transpose(by_stride).ravel(),
        )


@dataclass(frozen=True, eq=False)
class Constant:
    """Real values. If they were dequantised, each element's scale and zero point come along."""

    values: Array
    scales: Array | None = None
    zero_points: Array | None = None

    @property
    def shape(self) -> Shape:
        return tuple(self.values.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def type(self) -> str:
        return stored_type(self.values.dtype.name)

    def moved(self, move: Callable[[Array], Any]) -> "Constant":
        parts = (self.scales, self.zero_points)
        scales, zero_points = (None if p is None else np.asarray(move(p)) for p in parts)
        return Constant(np.asarray(move(self.values)), scales, zero_points)

    def tensor(self, name: str) -> Tensor:
        """Makes the tensor.

        A float one keeps the scales that it was stored with, for `int8_layers.py`.
        """
        values = self.values
        if offset := unsigned_offset(values.dtype.name):
            values = values.astype(np.int32) - offset
        elif values.dtype == np.int64:
            values = values.clip(-(2**31), 2**31 - 1)
        return replace(constant(values.astype(self.type), name), quantization=self._quantization())

    def _quantization(self) -> Quantization | None:
        """Returns None unless there is one scale, or one for each position along a single axis."""
        if self.scales is None or self.zero_points is None or not self.size:
            return None
        both = np.stack([self.scales, self.zero_points])
        varying = [
            axis
            for axis in range(len(self.shape))
            if (both != both.take([0], axis + 1)).any()  # axis 0 tells the two apart
        ]
        if len(varying) > 1 or not (np.isfinite(self.scales) & (self.scales > 0)).all():
            return None
        line = (slice(None) if axis in varying else 0 for axis in range(len(self.shape)))
        scales, zero_points = both[:, *line].reshape(2, -1)
        return Quantization(
            tuple(scales.astype(np.float32).tolist()),
            tuple(zero_points.astype(int).tolist()),
            varying[0] if varying else 0,
        )


Operand = Value | Constant


def floats(values: Any) -> Constant:
    return Constant(np.asarray(values, np.float32))


def integers(values: Any) -> Constant:
    return Constant(np.asarray(values, np.int32))

"""Adjusts the operators whose constants were written for the model's old input shape.

If one cannot be adjusted, the model is refused, since it would become another network.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tmbench.converter import resized_slices
from tmbench.converter.net import CannotMend, Change, at, ints, with_input, with_options
from tmbench.converter.resized_reshapes import adjusted_reshape
from tmbench.model.editing import LinkedOperator
from tmbench.model.graph import Tensor
from tmbench.model.operators.shapes import Shape
from tmbench.model.samples.outputs import real_values

_POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
_RESIZES = ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
_WITH_POSITIONS = {
    "SLICE": resized_slices.adjusted_slice,
    "STRIDED_SLICE": resized_slices.adjusted_strided_slice,
    **dict.fromkeys(
        ("DYNAMIC_UPDATE_SLICE", "GATHER", "GATHER_ND", "SPLIT_V"),
        resized_slices.require_other_axes,
    ),
}


class Adjustment(Change):
    """A change that LiteRT cannot make to the original by resizing its inputs."""


@dataclass(frozen=True)
class Resize:
    """How the model's inputs change."""

    only_batch: bool
    # The file leaves these lengths open, so its positions and counts are meant for any length.
    is_left_open: bool


def resize_of(inputs: Sequence[Tensor], shapes: Sequence[Shape]) -> Resize:
    changed = [
        (axis, (tensor.shape_signature or ())[axis : axis + 1] == (-1,))
        for tensor, shape in zip(inputs, shapes, strict=True)
        for axis, length in enumerate(shape)
        if length != tensor.shape[axis]
    ]
    only_batch = all(axis == 0 for axis, _ in changed)
    return Resize(only_batch, not only_batch and all(is_open for axis, is_open in changed if axis))


def adjusted(
    op: LinkedOperator, old: LinkedOperator, is_fixed: Sequence[bool], resize: Resize
) -> LinkedOperator:
    """Returns `op`, fitted to its new input.

    `old` is the same operator with the old shapes, and `is_fixed` tells which inputs are constants
    in the file.
    """
    main = 2 if op.name == "TRANSPOSE_CONV" else 0
    if not op.optional(main) or not op.outputs:
        return op
    was, now, made = old.input(main).shape, op.input(main).shape, old.output.shape
    if was == now:
        return op
    if len(was) != len(now):
        raise CannotMend(f"it was made for {list(was)}, and would get {list(now)}")
    if op.name == "RESHAPE":
        return adjusted_reshape(op, old, resize.only_batch)
    if op.name in _WITH_POSITIONS and (not resize.is_left_open or was[0] != now[0]):
        return _WITH_POSITIONS[op.name](op, old)
    if op.name == "FULLY_CONNECTED":
        depth, row = op.input(1).shape[1], math.prod(now[1:])
        if depth not in (now[-1], row):  # it would take the other values for more of a batch
            raise CannotMend(f"its weights are for {depth:,} values, and it would get {row:,}")
    if op.name == "TFLite_Detection_PostProcess":
        raise CannotMend(f"its anchors are for {list(was)} boxes, and it would get {list(now)}")
    if op.name in _POOLS:
        return _pool(op, was, now, made)
    if op.name in _RESIZES and is_fixed[1] and was[1:3] != now[1:3]:
        return with_input(op, 1, ints(_in_proportion(was, now, made)))
    if op.name == "BROADCAST_TO" and op.input(1).data == old.input(1).data:
        added = len(made) - len(was)
        target = (m if w == n else n for w, n, m in zip(was, now, made[added:], strict=True))
        return with_input(op, 1, ints([*made[:added], *target]))
    if op.name == "TRANSPOSE_CONV" and op.input(0).data:
        strides = op.options["stride_h"], op.options["stride_w"]
        grown = (made[a] + (now[a] - was[a]) * strides[a - 1] for a in (1, 2))
        given = op.input(0).values.tolist()  # a length that has changed was computed, and stays
        lengths = zip(given, made, [now[0], *grown, made[3]], strict=True)
        shape = [new if length == before else length for length, before, new in lengths]
        return op if shape == given else with_input(op, 0, ints(shape))
    return op


def require_same_rounds(loop: LinkedOperator, stored: LinkedOperator, resize: Resize) -> None:
    """Refuses a loop over a resized sequence, since its number of rounds is the old length."""
    if resize.only_batch or resize.is_left_open:
        return
    for now, was in zip(loop.inputs, stored.inputs, strict=True):
        if now and was and now.shape != was.shape and was.type != "variant":
            raise CannotMend(
                f"its number of rounds was set for {list(was.shape)}, and it would get "
                f"{list(now.shape)}. Export the model again with the new shape"
            )


def require_no_stale_constants(
    before: Mapping[LinkedOperator, LinkedOperator], after: Mapping[LinkedOperator, LinkedOperator]
) -> None:
    """Refuses arithmetic with a constant that stands for an old length.

    `before` and `after` map each stored operator to its form with the old shapes and with the new
    ones.
    """
    pairs = [(before[stored], op) for stored, op in after.items() if stored in before]
    counts = {
        tensor: _terms(old)
        for old, op in pairs
        if op.name == "SUM" and _terms(old) != _terms(op) and _terms(old) > 1
        for tensor in (op.input(0), op.output)
    }
    for old, op in pairs:
        if op.name not in ("ADD", "DIV", "MAXIMUM", "MINIMUM", "MUL", "PRELU", "SUB"):
            continue
        with at(op):
            for side in (0, 1):
                fixed, other = op.input(side), op.input(1 - side)
                if fixed.data is None or fixed.data != old.input(side).data:
                    continue
                was = old.input(1 - side).shape
                lengths = zip(fixed.shape[::-1], was[::-1], other.shape[::-1], strict=False)
                if any(1 < length == first != second for length, first, second in lengths):
                    raise CannotMend(
                        f"its constant of {list(fixed.shape)} is for {list(was)}, and it would "
                        f"get {list(other.shape)}"
                    )
                count = counts.get(other) or counts.get(op.output)
                factor = count and {"DIV": count, "MUL": 1 / count}.get(op.name)
                if factor and np.allclose(real_values(fixed, fixed.data), factor, 0.01, 0):
                    raise CannotMend(
                        f"it divides a SUM by {count}, the old number of its terms. Export the "
                        "model again with the new shape, or with a MEAN"
                    )


def _terms(total: LinkedOperator) -> int:
    return total.input(0).size // max(total.output.size, 1)


def _pool(op: LinkedOperator, was: Shape, now: Shape, made: Shape) -> LinkedOperator:
    """Makes a window that covered a whole axis go on covering it."""
    for axis, side, word in (1, "h", "height"), (2, "w", "width"):
        if was[axis] != now[axis] and made[axis] == 1 and op.options[f"filter_{word}"] >= was[axis]:
            op = with_options(op, **{f"filter_{word}": now[axis], f"stride_{side}": now[axis]})
    return op


def _in_proportion(was: Shape, now: Shape, made: Shape) -> list[int]:
    if any(made[axis] * now[axis] % was[axis] for axis in (1, 2)):
        raise CannotMend(f"it resizes {was[1]}x{was[2]} to a fixed {made[1]}x{made[2]}")
    return [made[axis] * now[axis] // was[axis] for axis in (1, 2)]

"""Replaces TensorFlow's lists by tensors with a row for each item.

Keras collects the steps of a recurrent layer in such a list when the batch is open. The shape of
an item is known only once one is stored, so static_shapes.py calls this as it works shapes out.
Until then a list is "blank": a tensor of the type `variant`, whose shape is its length alone.
"""

from dataclasses import replace

import numpy as np

from tmbench.converter.net import CannotMend, Change, Replacement, ints, within_limits
from tmbench.model.editing import LinkedOperator, constant
from tmbench.model.graph import Tensor
from tmbench.model.operators.shapes import NotStatic, values

CHANGE = Change("Replaced an operator on a TensorFlow list by operators on an ordinary tensor")


def is_list_operator(op: LinkedOperator) -> bool:
    return op.name.removeprefix("Flex").startswith("TensorList")


def is_blank(tensor: Tensor) -> bool:
    return tensor.type == "variant"


def output_of(op: LinkedOperator, new: Replacement) -> Tensor:
    """Returns the tensor that stands for the output, and adds to `new` what computes it."""
    kind, source = op.name.removeprefix("Flex").removeprefix("TensorList"), op.input(0)
    if kind == "Reserve":
        (length,) = values(op, 1)
        if length < 1:
            raise CannotMend("its list would be empty, and TFLM has no empty tensors")
        return within_limits(Tensor(op.output.name, "variant", (length,)))
    if kind == "SetItem":
        return _with_item(source, op.input(1), op.input(2), new)
    if kind == "Length":
        return ints(source.shape[0])
    if kind not in ("FromTensor", "GetItem", "Stack"):
        raise CannotMend(
            "it is a Flex operator that tmbench cannot replace. Only lists of a fixed length, "
            "whose items are stored and read one by one, can become tensors"
        )
    if is_blank(source):
        raise NotStatic("it reads a list before any item is stored, so their shape is not known")
    if kind == "GetItem":
        item = new.step(
            "GATHER", [source, op.input(1)], source, shape=source.shape[1:], axis=0, batch_dims=0
        )
        return _named(item, op.output.name, new)
    return _named(_reshaped(source, source.shape, new), op.output.name, new)


def zeros(like: Tensor, new: Replacement) -> Tensor:
    """Makes the zeros that TensorFlow gives for items never stored. FILL saves their flash."""
    level = like.quantization.zero_points[0] if like.quantization else 0
    if like.type not in ("float32", "int8", "int32"):  # the types of TFLM's FILL
        return constant(np.full(like.shape, level, like.dtype), "", like.quantization)
    zero = constant(np.array(level, like.dtype), "", like.quantization)
    return new.step("FILL", [ints(like.shape), zero], like)


def _with_item(rows: Tensor, index: Tensor, item: Tensor, new: Replacement) -> Tensor:
    length = rows.shape[0]
    if not is_blank(rows) and (rows.shape[1:], rows.type) != (item.shape, item.type):
        raise CannotMend("the items of its list differ in shape or type, so no tensor holds them")
    if index.data is not None and not 0 <= index.values.item() < length:
        raise CannotMend(f"it stores item {index.values.item()} in a list of {length}")
    row = _reshaped(item, (1, *item.shape), new)
    if length == 1:  # as in a layer that returns only its last step
        return row
    if is_blank(rows):
        rows = zeros(within_limits(replace(row, shape=(length, *item.shape))), new)
    start = new.combine("MUL", index, ints([1] + [0] * len(item.shape)))
    return new.step("DYNAMIC_UPDATE_SLICE", [rows, row, start], rows)


def _reshaped(tensor: Tensor, shape: tuple[int, ...], new: Replacement) -> Tensor:
    return new.step("RESHAPE", [tensor, ints(shape)], tensor, shape=shape)


def _named(last: Tensor, name: str, new: Replacement) -> Tensor:
    """Gives the last output its old name, since programs find a model's outputs by name."""
    named = replace(last, name=name)
    new.ends_in(named)
    return named

"""Replaces the operators on bool tensors that TFLM lacks. Keras writes them for a masked input."""

from dataclasses import replace

from tmbench.converter.net import Change, EachOperator, Replacement
from tmbench.model.editing import LinkedOperator

# These only move their first input's values, and TFLM has them for int8 but not for bool.
_MOVES = ("GATHER", "GATHER_ND", "PAD", "TRANSPOSE", "UNPACK")


@EachOperator
def rewrite(op: LinkedOperator, new: Replacement) -> Change | None:
    if op.name not in (*_MOVES, "EXPAND_DIMS", "REDUCE_ANY") or op.input(0).type != "bool":
        return None
    mask = op.input(0)
    if op.name == "EXPAND_DIMS":
        new.reshape(mask, op.output)
        return Change("Replaced bool EXPAND_DIMS by RESHAPE")
    if op.name == "REDUCE_ANY":
        opposite = new.step("LOGICAL_NOT", [mask], mask)
        none = new.step("REDUCE_ALL", [opposite, op.input(1)], op.output, **op.options)
        new.add("LOGICAL_NOT", [none], [op.output])
        return Change("Replaced REDUCE_ANY by REDUCE_ALL between two LOGICAL_NOTs")
    moved = [replace(tensor, name=f"{tensor.name}/int8", type="int8") for tensor in op.outputs]
    new.add(op.name, [new.cast(mask, "int8"), *op.inputs[1:]], moved, **op.options)
    for numbers, output in zip(moved, op.outputs, strict=True):
        new.add("CAST", [numbers], [output])
    return Change(f"Replaced bool {op.name} by an int8 one between two CASTs")

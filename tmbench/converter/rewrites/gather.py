"""Replaces a GATHER of int16 or int32, which TFLM lacks."""

import numpy as np

from tmbench.converter.net import Change, EachOperator, Replacement, ints
from tmbench.converter.rewrites.concatenation import joined
from tmbench.model.editing import LinkedOperator, constant
from tmbench.model.graph import Tensor
from tmbench.model.operators.shapes import values

_EXACT_IN_FLOAT = 2**24
_MOST_SLICES = 1000


@EachOperator
def rewrite(op: LinkedOperator, new: Replacement) -> Change | None:
    if op.name not in ("GATHER", "GATHER_ND") or op.input(0).type not in ("int16", "int32"):
        return None
    source, indices = op.input(0), op.input(1)
    if _fits_in_float(source):
        if source.data is None:
            table = new.step("CAST", [source], source, type="float32")
        else:
            table = constant(source.values.astype(np.float32), source.name)
        picked = new.step(op.name, [table, indices], op.output, type="float32", **op.options)
        new.add("CAST", [picked], [op.output])
        return Change(f"Replaced {source.type} {op.name} by a float32 one between two CASTs")
    if op.name == "GATHER_ND" or op.options["batch_dims"]:
        return None
    if indices.data is not None and indices.size <= _MOST_SLICES:
        return _by_slices(op, new)
    return _by_halves(op, new)


def _fits_in_float(tensor: Tensor) -> bool:
    if tensor.data is None:
        return tensor.type == "int16"
    return bool((np.abs(tensor.values.astype(np.int64)) <= _EXACT_IN_FLOAT).all())


def _by_slices(op: LinkedOperator, new: Replacement) -> Change:
    source = op.input(0)
    axis = range(len(source.shape))[op.options["axis"]]
    parts = []
    indices = np.array(values(op, 1))
    assert indices.min() >= 0 and indices.max() < source.shape[axis]
    for run in np.split(indices, np.flatnonzero(np.diff(indices) != 1) + 1):
        begin, size = [0] * len(source.shape), list(source.shape)
        begin[axis], size[axis] = run[0], len(run)
        parts.append(new.step("SLICE", [source, ints(begin), ints(size)], source, shape=size))
    new.reshape(joined(parts, axis, new), op.output)
    return Change("Replaced int32 GATHER by SLICE and CONCATENATION")


def _by_halves(op: LinkedOperator, new: Replacement) -> Change:
    """Splits each int32 into its nearest float and the few units left over, and gathers both."""
    source, indices = op.input(0), op.input(1)
    # A value just below 2**31 would round to a float that no int32 can hold.
    bounded = new.step("MINIMUM", [source, ints(2**31 - 128)], source)
    coarse = new.step("CAST", [bounded], source, type="float32")
    rest = new.step("SUB", [source, new.step("CAST", [coarse], source, type="int32")], source)
    halves = []
    for half in coarse, new.step("CAST", [rest], source, type="float32"):
        picked = new.step("GATHER", [half, indices], op.output, type="float32", **op.options)
        halves.append(new.step("CAST", [picked], op.output, type="int32"))
    new.add("ADD", halves, [op.output])
    return Change("Replaced int32 GATHER by two float32 ones, with CASTs around them")

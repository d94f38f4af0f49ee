"""Compares int16 values, and finds the largest or the smallest of them, in a wider type."""

from dataclasses import replace

import numpy as np

from tmbench.converter.net import Change, EachOperator, Replacement, with_input
from tmbench.model.editing import LinkedOperator, constant
from tmbench.model.graph import Tensor
from tmbench.model.samples.outputs import is_quantized, real_values

COMPARISONS = ("EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL")


@EachOperator
def rewrite(op: LinkedOperator, new: Replacement) -> Change | None:
    if op.name not in (*COMPARISONS, "ARG_MAX", "ARG_MIN") or op.input(0).type != "int16":
        return None
    if op.name not in COMPARISONS:
        new.operators.append(with_input(op, 0, new.cast(op.input(0), "float32")))
        return Change(f"Replaced int16 {op.name} by a CAST and a float32 {op.name}")
    a, b = op.input(0), op.input(1)
    if a.quantization == b.quantization or not (is_quantized(a) and is_quantized(b)):
        new.add(op.name, [new.cast(a, "int32"), new.cast(b, "int32")], [op.output])
        return Change(f"Replaced int16 {op.name} by an int32 {op.name}")
    new.add(op.name, [_real(a, new), _real(b, new)], [op.output])
    return Change(
        f"Replaced int16 {op.name} by a float32 one, because its inputs' scales differ", "rounding"
    )


def _real(tensor: Tensor, new: Replacement) -> Tensor:
    if tensor.data is None:
        return new.step("DEQUANTIZE", [tensor], tensor, type="float32")
    values = real_values(tensor, tensor.data).astype(np.float32)
    return replace(constant(values, tensor.name), shape=tensor.shape)

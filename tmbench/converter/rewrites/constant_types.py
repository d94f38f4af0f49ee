"""Gives integer constants the width that TFLM reads them in."""

from dataclasses import replace

import numpy as np

from tmbench.converter.net import Change, EachOperator, Replacement
from tmbench.model.editing import LinkedOperator
from tmbench.model.graph import Tensor

# These take only positions and sizes after their first input. Models from PyTorch have them as
# int64.
_INDEXED = (
    *("ARG_MAX", "ARG_MIN", "EXPAND_DIMS", "GATHER", "GATHER_ND", "MIRROR_PAD", "PAD", "SLICE"),
    *("SPLIT_V", "STRIDED_SLICE"),
)


@EachOperator
def rewrite(op: LinkedOperator, new: Replacement) -> Change | None:
    if op.name in _INDEXED and any(_is_constant(tensor, "int64") for tensor in op.inputs[1:]):
        indices = (_as(t, "int32") if t and _is_constant(t, "int64") else t for t in op.inputs[1:])
        new.operators.append(replace(op, inputs=(op.inputs[0], *indices)))
        return Change(f"Narrowed the int64 indices of {op.name} to int32")
    if has_narrow_bias(op):
        inputs = (*op.inputs[:3], _as(op.input(3), "int64"))
        options = {**op.options, "quantized_bias_type": "INT64"}
        new.operators.append(replace(op, inputs=inputs, options=options))
        return Change("Widened the int32 bias of an int16 TRANSPOSE_CONV to int64", "rounding")
    return None


def has_narrow_bias(op: LinkedOperator) -> bool:
    is_wide = op.name == "TRANSPOSE_CONV" and op.output.type == "int16"
    return is_wide and _is_constant(op.optional(3), "int32")


def _is_constant(tensor: Tensor | None, type: str) -> bool:
    return tensor is not None and tensor.type == type and tensor.data is not None


def _as(tensor: Tensor, type: str) -> Tensor:
    limits = np.iinfo(np.int32)  # the end of a slice may be the largest int64
    values = tensor.values.clip(limits.min, limits.max).astype(type)
    return replace(tensor, type=type, data=values.tobytes())

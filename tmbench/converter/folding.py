"""Computes shape arithmetic ahead of time: small operators whose inputs are all known."""

from typing import Any

import numpy as np

from tmbench.model.editing import LinkedOperator
from tmbench.model.graph import DTYPES, Array, Tensor
from tmbench.model.operators import facts_of
from tmbench.model.samples.outputs import is_quantized

# A larger constant could cost more flash than the operator that makes it.
_MOST_INTEGERS = 4096
_MOST_FLOATS = 16


def folded(op: LinkedOperator) -> list[Array] | None:
    """Returns the outputs' values, or None if they are not known. Their shapes must be set."""
    if op.name in ("SHAPE", "RANK"):
        shape = op.input(0).shape
        results: list[Any] = [shape if op.name == "SHAPE" else len(shape)]
    elif (function := facts_of(op.name).values) and _is_foldable(op):
        inputs = [op.input(position).values for position in range(len(op.inputs))]
        results = function(op, *inputs)
        results = list(results) if facts_of(op.name).several_shapes else [results]
    else:
        return None
    return [
        np.asarray(result).astype(output.dtype).reshape(output.shape)
        for result, output in zip(results, op.outputs, strict=True)
    ]


def _is_plain(tensor: Tensor | None) -> bool:
    return tensor is not None and tensor.type in DTYPES and not is_quantized(tensor)


def _is_foldable(op: LinkedOperator) -> bool:
    return (
        op.options.get("fused_activation_function", "NONE") == "NONE"
        and not op.options.get("batch_dims")
        and all(map(_is_plain, op.inputs + op.outputs))
        and all(tensor and tensor.data is not None for tensor in op.inputs)
        and all(
            output.size <= (_MOST_FLOATS if output.dtype.kind == "f" else _MOST_INTEGERS)
            or op.name == "RANGE"  # TFLM has no RANGE, so one of any size is folded
            for output in op.outputs
        )
    )

"""Narrows to int32 the int64 results of ARG_MAX, ARG_MIN and CAST, which TFLM cannot write.

All that is computed from them is narrowed too, provided that its values are sure to fit.
"""

import math
from dataclasses import replace

import numpy as np

from tmbench.converter.net import (
    CannotMend,
    Change,
    Net,
    Rewritten,
    at,
    called_by,
    reading,
    with_options,
)
from tmbench.model.editing import LinkedOperator
from tmbench.model.graph import Tensor
from tmbench.model.operators import Trait, operators_with

# No value that these give is larger in magnitude than the largest that they read.
_NEVER_GROW = {
    *operators_with(Trait.MOVES | Trait.PICKS, without=Trait.STATE),
    *("ABS", "DIV", "FLOOR_DIV", "FLOOR_MOD", "NEG"),
}
_SOURCES = ("ARG_MAX", "ARG_MIN", "CAST")
_TYPE_OPTIONS = ("output_type", "in_data_type", "out_data_type")
_TOO_LARGE = 2**31


def rewrite(net: Net) -> Rewritten:
    narrow: dict[Tensor, Tensor] = {}
    largest: dict[Tensor, float] = {}  # the magnitude that a tensor's values cannot exceed
    operators, changes = [], []
    for op in net.operators:
        for key, called in called_by(op).items():
            # What a subgraph hands back must keep its type, or its caller would misread it.
            if not any(tensor.type == "int64" for tensor in called.outputs):
                called, inner = rewrite(called)
                op = with_options(op, **{key: called})
                changes += inner
        is_source = op.name in _SOURCES and any(map(_is_int64, op.outputs))
        if is_source or any(tensor in narrow for tensor in op.inputs):
            with at(op):
                op = _narrowed(op, narrow, largest)
            changes.append(Change(f"Narrowed int64 {op.name} to int32"))
        operators.append(op)
    changes += [
        Change(
            f"Changed the int64 output {tensor.name!r} to int32, because TFLM cannot write int64"
        )
        for tensor in net.outputs
        if tensor in narrow
    ]
    outputs = tuple(narrow.get(tensor, tensor) for tensor in net.outputs)
    return replace(net, operators=tuple(operators), outputs=outputs), changes


def _is_int64(tensor: Tensor) -> bool:
    return tensor.type == "int64"


def _narrowed(
    op: LinkedOperator, narrow: dict[Tensor, Tensor], largest: dict[Tensor, float]
) -> LinkedOperator:
    """Enters the operator's int64 outputs in `narrow` and `largest`."""
    wide = [tensor for tensor in op.inputs if tensor and _is_int64(tensor)]
    read = [largest[tensor] if tensor in largest else _largest_in(tensor) for tensor in wide]
    results = list(filter(_is_int64, op.outputs))
    written = _largest_result(op, read) if results else 0
    if called_by(op) or max([written, *read]) > _TOO_LARGE - 1:
        raise CannotMend(
            "TFLM cannot compute it in int64, and its values are not sure to fit in int32. Make "
            "them int32 in the source model, as with tf.argmax(..., output_type=tf.int32)"
        )
    constants = {
        tensor: replace(tensor, type="int32", data=tensor.values.astype(np.int32).tobytes())
        for tensor in wide
        if tensor.data is not None
    }
    for tensor in results:
        narrow[tensor], largest[tensor] = replace(tensor, type="int32"), written
    types = {key: "INT32" for key in _TYPE_OPTIONS if op.options.get(key) == "INT64"}
    op = with_options(reading(reading(op, narrow), constants), **types)
    return replace(op, outputs=tuple(narrow.get(tensor, tensor) for tensor in op.outputs))


def _largest_in(tensor: Tensor) -> float:
    if tensor.data is not None:
        return float(np.abs(tensor.values.astype(np.float64)).max(initial=0))
    if tensor.type == "bool":
        return 1
    return np.iinfo(tensor.dtype).max if tensor.dtype.kind in "iu" else math.inf


def _largest_result(op: LinkedOperator, read: list[float]) -> float:
    if op.name in ("ARG_MAX", "ARG_MIN"):
        return op.input(0).size // max(op.output.size, 1)
    if op.name == "CAST" and not read:
        # The most negative value is one larger in magnitude. Any int32 fits, so it needs no margin.
        source = op.input(0)
        return _largest_in(source) + (source.type in ("int8", "int16"))
    if op.name in ("ADD", "SUB"):
        return sum(read)
    if op.name == "MUL":
        return math.prod(read)
    if op.name == "SUM":
        return read[0] * op.input(0).size
    return max(read) if op.name in (*_NEVER_GROW, "CAST") else math.inf

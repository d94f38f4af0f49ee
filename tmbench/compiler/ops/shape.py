"""Operators that are about shapes rather than values. Most of them leave nothing to run."""

import numpy as np

from tmbench.compiler.lowering import Call, Lowered, Node, Op, require
from tmbench.compiler.ops.common.checks import (
    expect_output,
    expect_output_by_rule,
    expect_shape,
    expect_type,
    foldable,
    integers,
)
from tmbench.compiler.ops.common.copies import copy_kernel_name, fill_calls, whole
from tmbench.model.graph import Array, Tensor

_ANY = ("float32", "int8", "int16", "int32", "int64", "uint8", "uint32", "uint64", "bool")
_LARGEST_FOLDED_FILL_BYTES = 256


def _reshape(node: Node) -> Lowered:
    """As in TFLM, the output tensor's own shape is used, and an input that gives one is ignored."""
    source = node.input(0)
    expect_type(node.output, source.type)
    if source.size != node.output.size:
        expect_shape(node, node.output, source.shape)
    if foldable(source):
        return Lowered(values=(source.values,))
    return Lowered(alias=source)


def _shape(node: Node) -> Lowered:
    shape = node.input(0).shape
    expect_output_by_rule(node, "int32")
    return Lowered(values=(np.array(shape),))


def _broadcast_args(node: Node) -> Lowered:
    a, b = node.input(0), node.input(1)
    expect_type(b, a.type)
    output = expect_output_by_rule(node, a.type)
    if foldable(a, b):
        return Lowered(
            values=(np.array(np.broadcast_shapes(integers(node, 0), integers(node, 1))),)
        )
    return Lowered((Call("shape.h", "broadcast_shapes", {}, (a, a.size, b, b.size, output), True),))


def _filled(node: Node, value: Tensor | Array) -> Lowered:
    if isinstance(value, Tensor) and value.data is not None:
        value = value.values
    if not isinstance(value, Tensor) and node.output.nbytes <= _LARGEST_FOLDED_FILL_BYTES:
        return Lowered(values=(np.full(node.output.shape, value.ravel()[0]),))
    return Lowered(fill_calls(node, value, whole), copy_kernel_name(node))


def _fill(node: Node) -> Lowered:
    value = node.input(1)
    require(value.size == 1, "its value is not a scalar")
    expect_output(node, integers(node, 0), value.type)
    return _filled(node, value)


def _zeros_like(node: Node) -> Lowered:
    source = node.input(0)
    expect_output_by_rule(node, source.type)
    return _filled(node, np.zeros(1, np.int8))


_COPIES_NOTHING = "It takes no time, because the output shares the input's memory."
OPS = {
    "BROADCAST_ARGS": Op(_broadcast_args, ("int32", "int64")),
    "EXPAND_DIMS": Op(_reshape, ("float32", "int8", "int16"), note=_COPIES_NOTHING),
    "FILL": Op(_fill, ("float32", "int8", "int32"), main=1),
    "RESHAPE": Op(_reshape, _ANY, note=_COPIES_NOTHING),
    "SHAPE": Op(
        _shape,
        _ANY,
        note="It is worked out when the model is compiled, and so is arithmetic on its result.",
    ),
    "SQUEEZE": Op(_reshape, _ANY, note=_COPIES_NOTHING),
    "ZEROS_LIKE": Op(
        _zeros_like,
        ("float32", "int8", "int32", "int64"),
        note="It writes 0, even if the zero point is not 0.",
    ),
}

"""Comparisons, and operators on their results."""

from functools import partial

import numpy as np

from tmbench.compiler.lowering import Call, Lowered, Node, Op
from tmbench.compiler.numerics.quantization import multiplier, wide_scale, zero_point
from tmbench.compiler.ops.common import loops
from tmbench.compiler.ops.common.checks import expect_type, foldable, inputs_of, only_input
from tmbench.compiler.ops.common.elementwise import (
    Effort,
    binary,
    broadcast_loops,
    elementwise_leads,
    unary,
)

_HEADER = "logic.h"


def _compare(function: str, fold: np.ufunc, node: Node) -> Lowered:
    a, b = inputs_of(node, 2)
    expect_type(b, a.type)
    expect_type(node.output, "bool")
    if a.type == "int8":
        (a_factor, a_shift), (b_factor, b_shift) = (multiplier(wide_scale(t)) for t in (a, b))
        shifts = {"a_shift": a_shift, "b_shift": b_shift}
        numbers = zero_point(a), a_factor, zero_point(b), b_factor
        rescaled = f"Rescaled<tmbench::{function}>"
        return binary(node, _HEADER, rescaled, shifts, numbers, effort=Effort.HEAVY_SCALAR)
    lowered = binary(node, _HEADER, function, effort=Effort.LIGHT_SCALAR)
    return Lowered(values=(fold(a.values, b.values),)) if foldable(a, b) else lowered


def _not(node: Node) -> Lowered:
    source = only_input(node)
    expect_type(node.output, "bool")
    if foldable(source):
        return Lowered(values=(~source.values,))
    return unary(node, _HEADER, "Not", effort=Effort.LIGHT_SCALAR)


def _select(node: Node) -> Lowered:
    condition, a, b = sources = inputs_of(node, 3)
    expect_type(condition, "bool")
    expect_type(b, a.type)
    expect_type(node.output, a.type)
    nest = broadcast_loops(node, *sources)
    parameters = loops.as_parameters(nest, "shape", "condition_steps", "a_steps", "b_steps")
    call = Call(_HEADER, "select", parameters, (*sources, node.output))
    return Lowered((call,), leads=elementwise_leads(node.output, *sources))


_ORDERED = ("float32", "int8", "int32", "int64")

OPS = {
    "EQUAL": Op(partial(_compare, "Equal", np.equal), (*_ORDERED, "bool")),
    "GREATER": Op(partial(_compare, "Greater", np.greater), _ORDERED),
    "GREATER_EQUAL": Op(partial(_compare, "GreaterEqual", np.greater_equal), _ORDERED),
    "LESS": Op(partial(_compare, "Less", np.less), _ORDERED),
    "LESS_EQUAL": Op(partial(_compare, "LessEqual", np.less_equal), _ORDERED),
    "LOGICAL_AND": Op(partial(_compare, "And", np.logical_and), ("bool",)),
    "LOGICAL_NOT": Op(_not, ("bool",)),
    "LOGICAL_OR": Op(partial(_compare, "Or", np.logical_or), ("bool",)),
    "NOT_EQUAL": Op(partial(_compare, "NotEqual", np.not_equal), (*_ORDERED, "bool")),
    "SELECT_V2": Op(_select, ("float32", "int8", "int16"), main=1),
}

"""Mathematical functions of one element."""

import math
from functools import partial

import numpy as np

from tmbench.compiler.lowering import Lowered, Node, Op
from tmbench.compiler.numerics import fixed_point
from tmbench.compiler.numerics.quantization import (
    expect_quantization,
    limits,
    multiplier,
    ratio,
    scale,
    wide_scale,
    zero_point,
)
from tmbench.compiler.ops.common.checks import expect_type, only_input
from tmbench.compiler.ops.common.elementwise import (
    INT8_VALUES,
    Effort,
    clamp_parameters,
    tabulated,
    unary,
    with_range_check,
)

_HEADER = "functions.h"
_FLOAT_ONLY = ("CEIL", "COS", "EXP", "FLOOR", "LOG", "NEG", "ROUND", "SIN", "SQRT", "SQUARE")
_EFFORTS = {"Abs": Effort.LIGHT, "Exp": Effort.HEAVY, "Neg": Effort.LIGHT, "Square": Effort.LIGHT}


def _plain(function: str, node: Node) -> Lowered:
    expect_type(node.output, only_input(node).type)
    return unary(node, _HEADER, function, effort=_EFFORTS.get(function, Effort.HEAVY_SCALAR))


def _abs(node: Node) -> Lowered:
    source, output = only_input(node), node.output
    if source.type == "float32" or (source.type == "int16" and source.quantization is None):
        return _plain("Abs", node)
    expect_type(output, source.type)
    factor, shift = multiplier(ratio(source, output))
    if source.type == "int8":
        entries = fixed_point.rescale(np.abs(INT8_VALUES - zero_point(source)), factor, shift)
        return tabulated(node, source, entries + zero_point(output))
    expect_quantization(zero_point(source) == zero_point(output) == 0, "its zero points are not 0")
    parameters = clamp_parameters(output) | {"shift": shift, "most": 2**15}
    return unary(node, _HEADER, "QuantizedAbs", parameters, [factor], effort=Effort.HEAVY)


def _rsqrt(node: Node) -> Lowered:
    source, output = only_input(node), node.output
    if source.type == "float32":
        return _plain("Rsqrt", node)
    expect_type(output, source.type)
    expect_quantization(
        source.type == "int8" or zero_point(source) == zero_point(output) == 0,
        "its zero points are not 0",
    )
    factor, shift = multiplier(1 / (math.sqrt(scale(source)) * wide_scale(output)))
    expect_quantization(shift >= -11, "its scales are too far apart")
    numbers = zero_point(source), factor, zero_point(output)
    parameters = clamp_parameters(output) | {"shift": shift}
    lowered = unary(
        node, _HEADER, "QuantizedRsqrt", parameters, numbers, effort=Effort.HEAVY_SCALAR
    )
    if source.type == "int8":
        x = INT8_VALUES - zero_point(source)
        entries = fixed_point.rescale(fixed_point.inverse_roots(x), factor, shift - 20)
        lowered = tabulated(node, source, np.where(x > 0, entries + zero_point(output), 127))
    return with_range_check(
        lowered, source, limits(source)[0], zero_point(source) - 1, "a negative number"
    )


OPS = {
    "ABS": Op(_abs, ("float32", "int8", "int16")),
    "RSQRT": Op(
        _rsqrt,
        ("float32", "int8", "int16"),
        note="For int8 and int16, a negative input makes the inference fail.",
    ),
    **{name: Op(partial(_plain, name.title()), ("float32",)) for name in _FLOAT_ONLY},
}

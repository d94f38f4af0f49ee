"""Conversions between types and scales."""

import numpy as np

from tmbench.compiler.engines.common.vectors import vectors_of
from tmbench.compiler.lowering import Call, Lowered, Node, Op, Scratch
from tmbench.compiler.numerics import fixed_point
from tmbench.compiler.numerics.inverse import split_inverse
from tmbench.compiler.numerics.quantization import (
    expect_quantization,
    multiplier,
    ratio,
    scale,
    scales,
    zero_point,
)
from tmbench.compiler.ops.common.checks import expect_type, foldable, only_input
from tmbench.compiler.ops.common.elementwise import (
    Effort,
    centred_limit,
    clamp_parameters,
    elementwise_leads,
    float_bits,
    lanes_kernel_name,
    row_parameters,
    tabulated,
    unary,
)
from tmbench.model.graph import Tensor

_QUANTIZED_TO = {
    "float32": ("int8", "int16"),
    "int8": ("int8", "int16", "int32", "uint8"),
    "int16": ("int8", "int16", "int32"),
    "int32": ("int8", "int16"),
    "uint8": ("int8",),
}
_CAST_TYPES = ("float32", "int8", "int16", "int32", "uint32", "bool")


def requantize(node: Node, real: float, low: int | None = None) -> Lowered:
    """Takes the input's zero point away, multiplies by `real`, adds the output's zero point and
    clamps. `low` replaces the lower bound."""
    source, output = node.input(0), node.output
    factor, shift = multiplier(real)
    clamp = clamp_parameters(output)
    if low is not None:
        clamp["low"] = low
    if source.dtype.itemsize == output.dtype.itemsize == 1:
        values = np.arange(256).astype(source.dtype).astype(np.int64) - zero_point(source)
        entries = fixed_point.rescale(values, factor, shift) + zero_point(output)
        return tabulated(node, source, np.clip(entries, clamp["low"], clamp["high"]))
    numbers = zero_point(source), factor, zero_point(output)
    parameters = {"shift": shift, "most": centred_limit(source), **clamp}
    return unary(node, "quantize.h", "Requantize", parameters, numbers, effort=Effort.MEDIUM)


def _is_ordinary(step: np.floating) -> bool:
    """Whether a scale is far from the denormal numbers, which vector instructions treat as 0."""
    return bool(2.0**-60 < step < 2.0**60)


def _quantize(node: Node) -> Lowered:
    source, output = only_input(node), node.output
    expect_type(output, *_QUANTIZED_TO[source.type])
    expect_quantization(len(scales(output)) == 1, "its output has a scale for each channel")
    if source.type != "float32":
        return requantize(node, ratio(source, output))
    step, zero, clamp = scale(output), zero_point(output), clamp_parameters(output)
    numbers = [float_bits(step / 2), zero, float_bits(1 / step)]
    most = max(zero - clamp["low"], clamp["high"] - zero)
    if _is_ordinary(step) and (parts := split_inverse(float(step), most)):
        numbers += (float_bits(2 * part) for part in parts)
        return unary(node, "quantize.h", "QuantizeByInverse", clamp, numbers, effort=Effort.LIGHT)
    effort = Effort.HEAVY if _is_ordinary(step) else Effort.HEAVY_SCALAR
    return unary(node, "quantize.h", "Quantize", clamp, numbers, effort=effort)


def dequantize_call(node: Node, like: Tensor, source: Tensor | Scratch, output: Tensor) -> Call:
    expect_quantization(len(scales(like)) == 1, f"{like.name!r} has a scale for each channel")
    numbers = np.array([float_bits(scales(like)[0]), zero_point(like)], np.int32)
    effort = Effort.LIGHT if _is_ordinary(scale(like)) else Effort.LIGHT_SCALAR
    row = row_parameters(node, output.size, effort, shared=True)
    arguments = source, output, output.size // row["batch"], numbers
    return Call("quantize.h", "Unary<tmbench::Dequantize>::run", row, arguments)


def _dequantize(node: Node) -> Lowered:
    source, output = only_input(node), node.output
    expect_type(output, "float32")
    call = dequantize_call(node, source, source, output)
    if foldable(source):
        steps = source.values.astype(np.float32) - np.float32(zero_point(source))
        return Lowered(values=(steps * scales(source)[0],))
    return Lowered(
        (call,),
        lanes_kernel_name(node, vectors_of(node).words),
        leads=elementwise_leads(output, source),
    )


def _cast(node: Node) -> Lowered:
    source, output = only_input(node), node.output
    expect_type(output, *_CAST_TYPES)
    if foldable(source):
        return Lowered(values=(source.values.astype(output.dtype),))
    if source.type == output.type or {source.type, output.type} == {"int32", "uint32"}:
        return Lowered(alias=source)
    if source.type == "float32" and output.type != "bool":
        parameters = {"is_unsigned": output.type == "uint32"}
        return unary(node, "quantize.h", "Truncate", parameters, effort=Effort.HEAVY_SCALAR)
    integers = not {source.type, output.type} & {"float32", "bool"}
    return unary(
        node, "quantize.h", "Identity", effort=Effort.LIGHT if integers else Effort.LIGHT_SCALAR
    )


_CONVERSIONS = "; ".join(f"{a} to {' or '.join(b)}" for a, b in _QUANTIZED_TO.items())

OPS = {
    "CAST": Op(_cast, _CAST_TYPES, note="The output may have any of these types."),
    "DEQUANTIZE": Op(_dequantize, ("int8", "int16", "uint8")),
    "QUANTIZE": Op(
        _quantize,
        tuple(_QUANTIZED_TO),
        note=f"It converts {_CONVERSIONS}.",
    ),
}

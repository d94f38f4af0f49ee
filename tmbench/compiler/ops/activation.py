"""Activation functions. In int8 each is a table of 256 entries, computed as TFLM would."""

import math
from collections.abc import Callable

import numpy as np

from tmbench.compiler.lowering import Lowered, Node, Op
from tmbench.compiler.numerics import fixed_point
from tmbench.compiler.numerics.quantization import (
    activation_range,
    expect_quantization,
    multiplier,
    ratio,
    round_half_away,
    scale,
    wide_scale,
    zero_point,
)
from tmbench.compiler.ops.common.checks import expect_type, foldable, only_input
from tmbench.compiler.ops.common.elementwise import (
    INT8_VALUES,
    Effort,
    centred_limit,
    clamp_parameters,
    float_bits,
    tabulated,
    unary,
)
from tmbench.compiler.ops.quantize import requantize
from tmbench.model.graph import Array, Tensor

_HEADER = "activation.h"


def _tensors(node: Node) -> tuple[Tensor, Tensor]:
    source = only_input(node)
    expect_type(node.output, source.type)
    return source, node.output


def _relu(node: Node) -> Lowered:
    source, output = _tensors(node)
    if source.type == "float32":
        return unary(node, _HEADER, "Relu", effort=Effort.LIGHT)
    return requantize(node, ratio(source, output), low=zero_point(output))


def _relu6(node: Node) -> Lowered:
    source, _ = _tensors(node)
    if source.type == "float32":
        return unary(node, _HEADER, "Clamp", {"low": 0.0, "high": 6.0}, effort=Effort.LIGHT)
    low, high = activation_range("RELU6", source)  # TFLM ignores the output's scale
    if foldable(source):
        return Lowered(values=(np.clip(source.values, low, high),))
    return unary(node, _HEADER, "Clamp", {"low": low, "high": high}, effort=Effort.COMPARISON)


def _leaky_relu(node: Node) -> Lowered:
    source, output = _tensors(node)
    alpha = np.float32(node.options["alpha"])
    if source.type == "float32":
        return unary(node, _HEADER, "LeakyRelu", numbers=[float_bits(alpha)], effort=Effort.LIGHT)
    above = multiplier(ratio(source, output))
    below = multiplier(wide_scale(source) * abs(float(alpha)) / wide_scale(output))
    sign = -1 if alpha < 0 else 1
    if source.type == "int8":
        x = INT8_VALUES - zero_point(source)
        sides = fixed_point.rescale(x, *above), sign * fixed_point.rescale(x, *below)
        return tabulated(node, source, np.where(x >= 0, *sides) + zero_point(output))
    parameters = {"above_shift": above[1], "below_shift": below[1], "flips": sign < 0}
    parameters["most"] = centred_limit(source)
    numbers = zero_point(source), above[0], below[0], zero_point(output)
    clamp = clamp_parameters(output)
    return unary(
        node, _HEADER, "QuantizedLeakyRelu", clamp | parameters, numbers, effort=Effort.HEAVY
    )


def _elu(node: Node) -> Lowered:
    source, output = _tensors(node)
    if source.type == "float32":
        return unary(node, _HEADER, "Elu", effort=Effort.HEAVY)
    x = scale(source) * (INT8_VALUES - zero_point(source)).astype(np.float32)
    y = np.where(x < 0, np.exp(x.astype(np.float64)).astype(np.float32) - 1, x)
    entries = round_half_away(y * (1 / scale(output))) + zero_point(output)
    return tabulated(node, source, np.nan_to_num(entries, nan=-128))  # at an output scale of 0


def _hard_swish(node: Node) -> Lowered:
    """In int8, TFLM computes x and the gate relu6(x + 3) / 6 in 16 bits, and multiplies them."""
    source, output = _tensors(node)
    if source.type == "float32":
        return unary(node, _HEADER, "HardSwish", effort=Effort.HEAVY)

    def times(values: Array, factor: int) -> Array:
        return np.asarray((values * min((factor + 2**15) >> 16, 32767) + 2**14) >> 15)

    def doubled(values: Array, bits: int) -> Array:
        return np.asarray(np.clip(values << bits, -32768, 32767))

    def halved(values: Array, bits: int) -> Array:
        """TFLM's rounding mask has 16 bits, so a longer shift always rounds away from zero."""
        if bits >= 16:
            return np.where(values < 0, -1, 1)
        return fixed_point.shift_right_rounded(values, bits)

    x, fine_scale = (INT8_VALUES - zero_point(source)) << 7, wide_scale(source) / 128
    factor, shift = multiplier(fine_scale / wide_scale(output))
    expect_quantization(shift <= 0, "its output scale is too small for its input")
    gate_factor, gate_shift = multiplier(fine_scale / (3 / 32768))
    if gate_shift > 0:
        gate = doubled(times(doubled(x, gate_shift - 1), gate_factor), 1)
    else:
        gate = halved(times(x, gate_factor), -gate_shift)
    product = ((gate + 2**15) >> 1) * times(x, factor)
    truncated = np.sign(product) * (np.abs(product) >> 15)
    entries = halved(truncated, -shift) + zero_point(output)
    return tabulated(node, source, entries)


def _saturating_table(source: Tensor, curve: Callable[[Array], Array]) -> Array:
    """Returns the table of a curve that takes Q4 (4 integer bits). An input that does not fit
    into Q4 gives the least or the greatest output."""
    fraction, shift = math.frexp(wide_scale(source) * 2**27)
    expect_quantization(0 <= shift <= 62, f"{source.name!r} has a scale that TFLM cannot use")
    radius = 15 * 2**27 >> shift
    x = INT8_VALUES - zero_point(source)
    inside = np.where(np.abs(x) < radius, x, 0)
    entries = curve(fixed_point.rescale(inside, int(round_half_away(fraction * 2**31)), shift))
    return np.select([x <= -radius, x >= radius], [-128, 127], entries)


def _interpolated(node: Node, exact_exponents: tuple[int, ...]) -> Lowered:
    """Lowers int16 LOGISTIC or TANH. The kernel rescales its input to steps of 1/12288, and
    interpolates in a table that has an entry every 1/24."""
    source, output = node.input(0), node.output
    expect_quantization(zero_point(source) == zero_point(output) == 0, "its zero points are not 0")
    expect_quantization(
        abs(np.log2(wide_scale(output)) + 15) < 1e-3, "its output scale is not 1/32768"
    )
    exponent = math.log2(scale(source) or 1)
    real, shift = wide_scale(source) * 12288, 0
    if round(exponent) in exact_exponents and abs(exponent - round(exponent)) < 1e-3:
        real = 3 << round(exponent) + 12
    else:
        while real <= 32767 / 2 and shift <= 30:
            real, shift = real * 2, shift + 1
    expect_quantization(1 <= real < 2**31, f"{source.name!r} has a scale that TFLM cannot use")
    parameters = {"shift": shift, "is_tanh": node.name == "TANH"}
    table = fixed_point.sigmoid_table()
    return unary(
        node, _HEADER, "Interpolated", parameters, [int(real)], effort=Effort.HEAVY, table=table
    )


def _logistic(node: Node) -> Lowered:
    source, output = _tensors(node)
    if source.type == "float32":
        return unary(node, _HEADER, "Logistic", effort=Effort.HEAVY)
    if source.type == "int16":
        return _interpolated(node, (-12,))
    expect_quantization(zero_point(output) == -128, "its output's zero point is not -128")

    def curve(x: Array) -> Array:
        return fixed_point.shift_right_rounded(fixed_point.logistic(x), 23) - 128

    return tabulated(node, source, _saturating_table(source, curve))


def _tanh(node: Node) -> Lowered:
    source, _ = _tensors(node)
    if source.type == "float32":
        return unary(node, _HEADER, "Tanh", effort=Effort.HEAVY)
    if source.type == "int16":
        return _interpolated(node, (-12, -11))

    def curve(x: Array) -> Array:
        return fixed_point.shift_right_rounded(fixed_point.tanh(x), 24)

    return tabulated(node, source, _saturating_table(source, curve))


_TYPES = ("float32", "int8", "int16")

OPS = {
    "ELU": Op(_elu, ("float32", "int8")),
    "HARD_SWISH": Op(_hard_swish, ("float32", "int8")),
    "LEAKY_RELU": Op(_leaky_relu, _TYPES),
    "LOGISTIC": Op(_logistic, _TYPES),
    "RELU": Op(_relu, _TYPES),
    "RELU6": Op(
        _relu6, _TYPES, note="For int8 and int16, it ignores the output's scale, as TFLM does."
    ),
    "TANH": Op(_tanh, _TYPES),
}

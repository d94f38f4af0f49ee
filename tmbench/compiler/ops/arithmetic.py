"""Arithmetic on two tensors, with broadcasting."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from tmbench.compiler.engines.common.vectors import vectors_of
from tmbench.compiler.engines.pie import arithmetic as pie
from tmbench.compiler.engines.pie.outputs import Outputs
from tmbench.compiler.lowering import Call, Lowered, Node, Op, Parameter
from tmbench.compiler.numerics import fixed_point, linear_fit
from tmbench.compiler.numerics.quantization import (
    expect_quantization,
    multiplier,
    wide_scale,
    zero_point,
)
from tmbench.compiler.ops.common.by_channel import by_channel
from tmbench.compiler.ops.common.checks import (
    expect_output,
    expect_same_quantization,
    expect_shape,
    expect_type,
    foldable,
    inputs_of,
)
from tmbench.compiler.ops.common.elementwise import (
    INT8_VALUES,
    INT32_MAX,
    Effort,
    binary,
    broadcast_loops,
    centred_limit,
    clamp_parameters,
    elementwise_leads,
    numbers_table,
    tabulated,
    with_range_check,
)
from tmbench.model.graph import Array, Tensor

_HEADER = "arithmetic.h"
_QUANTIZED = ("int8", "int16")
_LONG = 32  # from this many elements on, a loop that is quicker but slower to start pays

Scaling = tuple[int, int]  # a multiplier and its shift


def _operands(node: Node) -> tuple[Tensor, Tensor, Tensor]:
    a, b = inputs_of(node, 2)
    expect_type(b, a.type)
    expect_type(node.output, a.type)
    return a, b, node.output


def _clamp(node: Node) -> dict[str, Any]:
    activation = node.options.get("fused_activation_function", "NONE")
    if node.name == "ADD" and node.output.type == "int32":
        activation = "NONE"  # TFLM ignores it
    return clamp_parameters(node.output, activation)


def _plain(node: Node, function: str, fold: Callable[[Array, Array], Array]) -> Lowered:
    """Lowers arithmetic that is not quantised. int32 constants are folded, because shapes are
    computed from them."""
    a, b, _ = _operands(node)
    clamp = _clamp(node)
    effort = Effort.HEAVY_SCALAR if function == "Divide" else Effort.LIGHT
    lowered = binary(node, _HEADER, function, clamp, effort=effort)
    if a.type == "int32" and foldable(a, b):
        return Lowered(values=(np.clip(fold(a.values, b.values), clamp["low"], clamp["high"]),))
    return lowered


def _add(node: Node, sign: int) -> Lowered:
    """TFLM brings both inputs to twice the larger scale, with extra bits, and rescales the sum."""
    a, b, output = _operands(node)
    if a.type not in _QUANTIZED:
        return _plain(node, "Add", np.add) if sign > 0 else _plain(node, "Subtract", np.subtract)
    bits = 20 if a.type == "int8" else 15
    a_scale, b_scale, output_scale = (wide_scale(t) for t in (a, b, output))
    common = 2 * max(a_scale, b_scale)
    reals = a_scale / common, b_scale / common, common / (2**bits * output_scale)
    expect_quantization(reals[2] < 1, "its output scale is too small for its inputs")
    scalings = tuple(map(multiplier, reals))
    zeros = zero_point(a), zero_point(b), zero_point(output)
    clamp = _clamp(node)

    def rescaled(x: Array, y: Array) -> Array:
        x, y = (fixed_point.rescale(v << bits, *scalings[at]) for at, v in enumerate((x, y)))
        return fixed_point.rescale(x + sign * y, *scalings[2])

    if foldable(a, b):
        return _folded(node, rescaled(_centred(a), _centred(b)))
    if not _rows_of_vectors(node) and (lines := by_channel(node, rescaled, clamp)):
        return lines
    if a.type == "int8" and (fit := _fit(sign, scalings, zeros, clamp["low"], clamp["high"])):
        rows = _rows_of_vectors(node)
        if rows and (call := pie.add((a, b, output), rows, fit, clamp["low"], clamp["high"])):
            return Lowered((call,), "pie", elementwise_leads(output, a, b), cycles=5 * output.size)
        if vectors_of(node).moves and a.shape == b.shape and output.size >= _LONG:
            return _long_fitted_add(node, fit, clamp)
        return binary(
            node, _HEADER, "FittedAdd", clamp | {"shift": fit.shift}, fit[:3], effort=Effort.LIGHT
        )
    most = min(((max(centred_limit(a), centred_limit(b)) + 1) << bits) - 1, INT32_MAX)
    parameters = clamp | {"bits": bits, "sign": sign, "most": most}
    return _on_common_scale(node, "QuantizedAdd", parameters, scalings)


def _long_fitted_add(node: Node, fit: linear_fit.LinearFit, clamp: dict[str, Any]) -> Lowered:
    a, b, output = _operands(node)
    expect_shape(node, output, a.shape)
    eights, rest = divmod(output.size, 8)
    arguments = a, b, output, eights, numbers_table(fit[:3])
    parameters = clamp | {"shift": fit.shift, "rest": rest}
    call = Call("simd/helium_arithmetic.h", "long_fitted_add", parameters, arguments)
    return Lowered((call,), vectors_of(node).family, elementwise_leads(output, a, b))


def _rows_of_vectors(node: Node) -> pie.Rows | None:
    """Returns the rows for the ESP32-S3's vector unit, or None if it cannot take the node. The
    last axis must be whole vectors, so that any band of rows starts at one."""
    a, b, output = _operands(node)
    if not vectors_of(node).whole_kernels or output.type != "int8" or output.size == 0:
        return None
    *outer, (length, steps) = broadcast_loops(node, a, b)
    if len(outer) > 1 or steps != (1, 1) or length % pie.LANES or output.shape[-1] % pie.LANES:
        return None
    rows, row_steps = outer[0] if outer else (1, (0, 0))
    return pie.Rows(rows, length, *row_steps)


def _centred(constant: Tensor) -> Array:
    return constant.values.astype(np.int64) - zero_point(constant)


def _folded(node: Node, rescaled: Array) -> Lowered:
    """Finishes the result of two constants. The passes use this for their tables and bounds."""
    expect_shape(node, node.output, rescaled.shape)
    clamp = _clamp(node)
    return Lowered(
        values=(np.clip(rescaled + zero_point(node.output), clamp["low"], clamp["high"]),)
    )


@lru_cache(maxsize=256)
def _fit(
    sign: int, scalings: tuple[Scaling, ...], zeros: tuple[int, ...], low: int, high: int
) -> linear_fit.LinearFit | None:
    """Looks for one linear formula that gives TFLM's result for every pair of int8 inputs."""
    values = np.arange(-128, 128)
    a, b = (fixed_point.rescale(values - zeros[i] << 20, *scalings[i]) for i in (0, 1))
    results = fixed_point.rescale(np.add.outer(a, sign * b), *scalings[2]) + zeros[2]
    a_real, b_real, real = (factor * 2.0 ** (shift - 31) for factor, shift in scalings)
    slopes = a_real * real * 2**20, sign * b_real * real * 2**20
    return linear_fit.fit(np.clip(results, low, high), *slopes, low, high)


def _on_common_scale(
    node: Node, function: str, parameters: dict[str, Parameter], scalings: tuple[Scaling, ...]
) -> Lowered:
    factors, shifts = zip(*scalings, strict=True)
    numbers = *(zero_point(tensor) for tensor in _operands(node)), *factors
    parameters |= dict(zip(("a_shift", "b_shift", "shift"), shifts, strict=True))
    a, b, _ = _operands(node)
    parameters |= {
        "a_larger": bool(wide_scale(a) >= wide_scale(b)),
        "reach": max(centred_limit(a), centred_limit(b)),
    }
    # With the DSP extension, each rescaling takes only a few instructions.
    effort = Effort.MEDIUM if vectors_of(node).family == "dsp" else Effort.HEAVY
    return binary(node, _HEADER, function, parameters, numbers, effort=effort)


def _squared_difference(node: Node) -> Lowered:
    a, b, output = _operands(node)
    if a.type not in _QUANTIZED:
        return _plain(node, "SquaredDifference", lambda x, y: np.square(x - y))
    bits, most = (7, (255 << 7) ** 2) if a.type == "int8" else (0, INT32_MAX)
    a_scale, b_scale = wide_scale(a), wide_scale(b)
    common = 2 * max(a_scale, b_scale)
    reals = a_scale / common, b_scale / common, common**2 / (4**bits * wide_scale(output))
    parameters = clamp_parameters(output) | {"bits": bits, "sign": -1, "most": most}
    scalings = tuple(map(multiplier, reals))
    return _on_common_scale(node, "QuantizedSquaredDifference", parameters, scalings)


def _mul(node: Node) -> Lowered:
    a, b, output = _operands(node)
    if a.type not in _QUANTIZED:
        return _plain(node, "Multiply", np.multiply)
    zeros = [zero_point(tensor) for tensor in (a, b, output)]
    expect_quantization(a.type == "int8" or not any(zeros), "its zero points are not 0")
    factor, shift = multiplier(wide_scale(a) * wide_scale(b) / wide_scale(output))

    def rescaled(x: Array, y: Array) -> Array:
        return fixed_point.rescale(x * y, factor, shift)

    if foldable(a, b):
        return _folded(node, rescaled(_centred(a), _centred(b)))
    clamp = _clamp(node)
    if rows := _rows_of_vectors(node):
        outputs = Outputs(clamp["low"], clamp["high"], zeros[2])
        if call := pie.multiply(
            (a, b, output), rows, (zeros[0], zeros[1]), (factor, shift), outputs
        ):
            return Lowered((call,), "pie", elementwise_leads(output, a, b), cycles=12 * output.size)
    if lines := by_channel(node, rescaled, clamp, -shift):
        return lines
    parameters = clamp | {"shift": shift, "most": 255**2 if a.type == "int8" else 2**30}
    numbers = *zeros, factor
    header, function = _HEADER, "QuantizedMultiply"
    if lanes := _byte_product_lanes(node, shift):
        header, function = f"simd/{vectors_of(node).family}_arithmetic.h", "MultiplyBytes"
    lowered = binary(node, header, function, parameters, numbers, effort=Effort.MEDIUM, lanes=lanes)
    for source, other in ((a, b), (b, a)):
        # A table pays for its flash when it has fewer entries than the tensor.
        if a.type == "int8" and other.size == 1 and foldable(other) and source.size > 256:
            by = other.values.item() - zero_point(other)
            entries = rescaled(INT8_VALUES - zero_point(source), by)
            return tabulated(node, source, np.clip(entries + zeros[2], clamp["low"], clamp["high"]))
    return lowered


def _byte_product_lanes(node: Node, shift: int) -> int:
    """Returns the lanes of `MultiplyBytes`, or 0 if that function cannot be used."""
    length = broadcast_loops(node, *inputs_of(node, 2))[-1].length
    suits = node.output.type == "int8" and -22 <= shift < 0 and (length == 4 or length > 6)
    return vectors_of(node).byte_products if suits else 0


def _div(node: Node) -> Lowered:
    a, b, output = _operands(node)
    if a.type == "float32":
        return binary(node, _HEADER, "Divide", _clamp(node), effort=Effort.HEAVY_SCALAR)
    if a.type == "int32":
        lowered = _plain(node, "Divide", lambda x, y: (x - np.fmod(x, y)) // y)
        return with_range_check(lowered, b, 0, 0, "a divisor of 0")
    scaling = multiplier(wide_scale(a) / (wide_scale(b) * wide_scale(output)))
    numbers = *(zero_point(tensor) for tensor in (a, b, output)), *scaling
    lowered = binary(
        node, _HEADER, "QuantizedDivide", _clamp(node), numbers, effort=Effort.HEAVY_SCALAR
    )
    return with_range_check(lowered, b, zero_point(b), zero_point(b), "a divisor of 0")


def _floor_div(node: Node) -> Lowered:
    _, b, _ = _operands(node)
    lowered = binary(node, _HEADER, "FloorDivide", effort=Effort.HEAVY_SCALAR)
    return with_range_check(lowered, b, 0, 0, "a divisor of 0")


def _floor_mod(node: Node) -> Lowered:
    _operands(node)
    return binary(node, _HEADER, "FloorModulo", effort=Effort.HEAVY_SCALAR)


def _extreme(function: str, fold: Callable[[Array, Array], Array], node: Node) -> Lowered:
    a, b, _ = _operands(node)
    if a.type == "float32":
        return binary(node, _HEADER, f"Float{function}", effort=Effort.LIGHT)
    effort = Effort.HEAVY_SCALAR if a.type == "int64" else Effort.COMPARISON
    lowered = binary(node, _HEADER, function, effort=effort)
    if foldable(a, b):
        return Lowered(values=(fold(a.values, b.values),))
    return lowered


def _prelu(node: Node) -> Lowered:
    source, alpha = inputs_of(node, 2)
    output = node.output
    expect_type(output, source.type)
    expect_type(alpha, "float32" if source.type == "float32" else "int8")
    if source.type == "float32":
        return binary(node, _HEADER, "Prelu", effort=Effort.LIGHT)
    source_scale, output_scale = wide_scale(source), wide_scale(output)
    above = multiplier(source_scale / output_scale)
    below = multiplier(source_scale * wide_scale(alpha) / output_scale)
    parameters = clamp_parameters(output) | {"above_shift": above[1], "below_shift": below[1]}
    most = 255 if source.type == "int8" else centred_limit(source) + 1
    parameters |= {"most": centred_limit(source), "most_product": 255 * most}
    numbers = *(zero_point(tensor) for tensor in (source, alpha, output)), above[0], below[0]
    return binary(node, _HEADER, "QuantizedPrelu", parameters, numbers, effort=Effort.HEAVY)


def running_sum(source: Tensor, output: Tensor) -> tuple[dict[str, Parameter], Array | None]:
    """Returns the parameters and the numbers of `RunningSum` in kernels/arithmetic.h."""
    if source.type == "float32":
        return {"shift": 0}, None
    real = 2 * wide_scale(source) / (2**20 * wide_scale(output))
    expect_quantization(real < 1, "its output scale is too small for its input")
    factor, shift = multiplier(real)
    numbers = numbers_table([zero_point(source), zero_point(output), factor])
    return clamp_parameters(output) | {"shift": shift}, numbers


def _add_n(node: Node) -> Lowered:
    sources = inputs_of(node)
    output = expect_output(node, sources[0].shape, sources[0].type)
    for source in sources:
        expect_type(source, output.type)
        expect_shape(node, source, output.shape)
        if source.type == "int8":
            expect_same_quantization(sources[0], source)
    parameters, numbers = running_sum(sources[0], output)
    call = Call(_HEADER, "add_all", parameters, (output, output.size, numbers, *sources))
    return Lowered((call,), leads=elementwise_leads(output, *sources))


_TYPES = ("float32", "int8", "int16", "int32")
_NO_ZERO = "A divisor of 0 makes the inference fail."

OPS = {
    "ADD": Op(partial(_add, sign=1), _TYPES),
    "ADD_N": Op(_add_n, ("float32", "int8")),
    "DIV": Op(_div, ("float32", "int8", "int32"), note=f"For int8 and int32, {_NO_ZERO.lower()}"),
    "FLOOR_DIV": Op(_floor_div, ("float32",), note=_NO_ZERO),
    "FLOOR_MOD": Op(_floor_mod, ("float32",)),
    "MAXIMUM": Op(partial(_extreme, "Maximum", np.maximum), (*_TYPES, "int64")),
    "MINIMUM": Op(partial(_extreme, "Minimum", np.minimum), (*_TYPES, "int64")),
    "MUL": Op(_mul, _TYPES),
    "PRELU": Op(_prelu, ("float32", "int8", "int16")),
    "SQUARED_DIFFERENCE": Op(_squared_difference, _TYPES),
    "SUB": Op(partial(_add, sign=-1), _TYPES),
}

"""Operators that scale each row of the last axis by a sum over that row."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tmbench.compiler.engines.common.vectors import vectors_of
from tmbench.compiler.lowering import Argument, Call, Lowered, Node, Op, Parameter, Scratch, require
from tmbench.compiler.numerics import fixed_point
from tmbench.compiler.numerics.quantization import (
    expect_quantization,
    multiplier,
    round_half_away,
    wide_scale,
    zero_point,
)
from tmbench.compiler.numerics.rescale import words
from tmbench.compiler.ops.common.checks import expect_no_activation, expect_type, only_input
from tmbench.compiler.ops.common.elementwise import elementwise_leads, lanes_kernel_name
from tmbench.compiler.ops.common.lanes import row_lanes
from tmbench.model.graph import Array, Tensor

_LARGE = 256  # from this many elements on, a longer table and longer code pay
# For each element of a large SOFTMAX on a Cortex-M4: its cycles, and those that it waits if the
# table stays in flash.
_M4_CYCLES, _M4_TABLE_WAITS = 21, 6


def _by_rows(
    node: Node, kernel: str, *arguments: Argument, header: str = "normalize.h", **own: Parameter
) -> Lowered:
    source, output = node.input(0), node.output
    require(source.shape, "it has no rows")
    if not source.size:
        return Lowered()
    depth = source.shape[-1]
    lanes = vectors_of(node).words if depth > 2 else 1
    compared = row_lanes(node, depth, sums=False)
    parameters = {"depth": depth, "lanes": lanes, "compared": compared, **own}
    call = Call(header, kernel, parameters, (source, output, source.size // depth, *arguments))
    return Lowered((call,), lanes_kernel_name(node, lanes), elementwise_leads(output, source))


def _expect_quantization(output: Tensor, steps: int, zero: int) -> None:
    expect_quantization(
        abs(wide_scale(output) * steps - 1) <= 1e-3 and zero_point(output) == zero,
        f"its output does not have the scale 1/{steps} and the zero point {zero}",
    )


def _exponentials(source: Tensor, beta: float) -> tuple[Array, tuple[int, int], int]:
    """Returns a table of exp(-beta * d), where d is an int8's distance below its row's largest.

    The table ends with a 0. The other two results are the multiplier and shift that turn a
    distance into Q5 (5 integer bits), and the largest distance that fits into Q5.
    """
    real = min(beta * wide_scale(source) * 2**26, 2**30 - 1)
    expect_quantization(real > 1, "its beta or its input's scale is too small")
    scaling = multiplier(real)
    radius = 31 * 2**26 >> scaling[1]
    distances = np.arange(min(radius, 255) + 1)
    values = fixed_point.exp_of_negative(-fixed_point.rescale(-distances, *scaling), 5)
    # Smaller values would round to 0, both in the sum and in the output.
    return np.append(values[values >= 2**11], 0).astype(np.int32), scaling, radius


def _interpolation_table(function: Callable[[Array], Array], span: int, zero: int) -> Array:
    """Returns 513 points of a function over a range of length `span`, in Q15.

    As in TFLM, they are computed in single precision, and each is moved so as to halve the error
    halfway to the next point.
    """
    unit, output_unit = np.float32(span) / 65535, np.float32(2) / 65535
    first, last = unit * (-32768 - zero), unit * (32767 - zero)
    gain = 65536 / (output_unit * 32767 - output_unit * -32768)
    step = (last - first) / 512
    points = first + np.arange(513, dtype=np.float32) * step
    exact = function(points) * gain
    samples = round_half_away(exact[:-1])
    middles = round_half_away(function(points[:-1] + step / 2) * gain)
    errors = round_half_away((exact[1:] + samples) / 2) - middles
    end = round_half_away(function(np.array([last])) * gain)
    table = np.append(samples - round_half_away(errors / 2), end)
    return np.asarray(np.clip(table, -32768, 32767), np.int16)


def _softmax(node: Node) -> Lowered:
    source, output = only_input(node), node.output
    beta = float(node.options["beta"])
    if source.type == "float32":
        expect_type(output, "float32")
        require(np.isfinite(beta), f"its beta is {beta}")
        return _by_rows(node, "softmax_float", beta, falls=beta >= 0)
    if source.type == "int16":
        expect_type(output, "int16")
        _expect_quantization(output, 32768, 0)
        factor, shift = multiplier(wide_scale(source) * beta / (10 / 65535))
        exp = _interpolation_table(lambda x: np.exp(x, dtype=float).astype(np.float32), 10, 32767)
        reciprocal = _interpolation_table(lambda x: 1 / (1 + x), 1, -32768)
        if source.size >= _LARGE and (large := _large_int16(node, factor, shift, exp, reciprocal)):
            return large
        return _by_rows(node, "softmax_int16", factor, exp, reciprocal, shift=shift)
    expect_type(output, "int8", "int16")
    steps = 256**output.dtype.itemsize
    _expect_quantization(output, steps, -steps // 2)
    table, _, _ = _exponentials(source, beta)
    if source.size >= _LARGE and output.type == "int8":
        whole = np.pad(table, (0, 256))[:256]
        if source.shape[-1] == 2:
            return _by_rows(node, "softmax_of_two", _table_of_two(whole), header="softmax.h")
        if source.shape[-1] < 4096:
            return _lower_large(node, "softmax.h", "large_softmax_int8", whole[::-1].copy())
    return _by_rows(node, "softmax_int8", table, len(table) - 1)


def _table_of_two(exponentials: Array) -> Array:
    """Returns the table for rows of two classes. For each distance between the two inputs, it
    has the output of the larger and then that of the smaller."""
    pairs = np.column_stack([np.full(256, exponentials[0]), exponentials]).astype(np.int64)
    sums = fixed_point.shift_right_rounded(pairs, 12).sum(axis=1, keepdims=True)
    bits = np.frexp(sums)[1].astype(np.int64)
    inverses = fixed_point.one_over_one_plus((sums << 32 - bits) - 2**31)
    steps = (fixed_point.multiply_q31(pairs, inverses) + (1 << bits + 2)) >> bits + 3
    return np.asarray(np.minimum(steps, 255) - 128, np.int8).ravel()


def _large_int16(
    node: Node, factor: int, shift: int, exp: Array, reciprocal: Array
) -> Lowered | None:
    """Returns None where the SIMD kernels cannot be used. They do not clamp their outputs, so
    every row's sum of exponentials must be at least 32,768."""
    lanes, slopes = vectors_of(node).dots.get("int16", 1), np.diff(exp).astype(np.int64)
    largest = int(exp[-2]) + (127 * slopes[-1] + 64 >> 7)
    least_sum = largest + int(exp[0]) * (node.output.shape[-1] - 1)
    if lanes == 1 or least_sum < 2**15 or not -31 < shift < 14:
        return None
    table = exp if lanes > 2 else words(exp[:-1].astype(np.int64) << 16 | slopes)
    header = f"simd/{vectors_of(node).family}_softmax.h"
    lowered = _lower_large(
        node, header, "large_softmax_int16", table, factor, reciprocal, shift=shift
    )
    return replace(lowered, kernel=vectors_of(node).family)


def _lower_large(
    node: Node, header: str, kernel: str, table: Array, *arguments: Argument, **own: Parameter
) -> Lowered:
    """The cache of a Cortex-M4's flash is too small for the table, so there the table is first
    copied to RAM. The copy takes less RAM than the kernel saves by working in place."""
    cpu, source = node.cpu, node.input(0)
    if cpu.pipeline != "cortex-m4" or source.nbytes < 2 * table.nbytes:
        return _by_rows(node, kernel, table, *arguments, header=header, **own)
    if cpu.lean:
        lowered = _by_rows(node, kernel, table, *arguments, header=header, **own)
        return replace(lowered, cycles=(_M4_CYCLES + _M4_TABLE_WAITS) * source.size)
    copy = Scratch(len(table), "int32")
    first = Call("softmax.h", "copy_table", {"bytes": table.nbytes}, (table, copy))
    lowered = _by_rows(node, kernel, copy, *arguments, header=header, **own)
    return replace(lowered, calls=(first, *lowered.calls), cycles=_M4_CYCLES * source.size)


def _log_softmax(node: Node) -> Lowered:
    source, output = only_input(node), node.output
    expect_type(output, source.type)
    if source.type == "float32":
        return _by_rows(node, "log_softmax_float")
    _expect_quantization(output, 16, 127)
    table, (factor, shift), radius = _exponentials(source, 1)
    inverse = multiplier(2 ** (31 - shift) / factor)
    return _by_rows(
        node, "log_softmax_int8", table, len(table) - 1, factor, *inverse, radius, shift=shift
    )


def _l2_normalization(node: Node) -> Lowered:
    source = only_input(node)
    expect_type(node.output, source.type)
    expect_no_activation(node)
    if source.type == "float32":
        return _by_rows(node, "l2_normalize_float")
    return _by_rows(node, "l2_normalize_int8", zero_point(source))


OPS = {
    "L2_NORMALIZATION": Op(_l2_normalization, ("float32", "int8")),
    "LOG_SOFTMAX": Op(_log_softmax, ("float32", "int8")),
    "SOFTMAX": Op(
        _softmax, ("float32", "int8", "int16"), note="An int8 input may have an int16 output."
    ),
}

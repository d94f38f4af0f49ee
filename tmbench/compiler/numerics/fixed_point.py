"""Fixed-point arithmetic on arrays, for the tables that are computed when building.

Values are int32 numbers held in int64 arrays. "Q4" has 4 integer bits and 27 fractional ones.
TFLM's results depend on every rounding here, so none of it may be made more accurate.
"""

import math

import numpy as np

from tmbench.model.graph import Array

ONE = 2**31 - 1  # the nearest to 1 that Q0 can hold


def _q31(real: float) -> int:
    return round(real * 2**31)


def multiply_q31(a: Array, b: Array | int) -> Array:
    return np.asarray(np.right_shift(a * b + 2**30, 31))


def shift_right_rounded(values: Array, bits: int) -> Array:
    """Halves are rounded away from zero."""
    return (values + 2 ** (bits - 1) - (values < 0)) >> bits if bits else values


def shift_left_saturated(values: Array, bits: int) -> Array:
    return np.asarray(np.clip(values << bits, -(2**31), ONE))


def rescale(values: Array, multiplier: int, shift: int) -> Array:
    """Gives the same results as `rescale` in kernels/fixed_point.h."""
    if shift > 0:
        return multiply_q31((values << shift).astype(np.int32).astype(np.int64), multiplier)
    return shift_right_rounded(multiply_q31(values, multiplier), -shift)


def exp_of_negative(magnitudes: Array, integer_bits: int) -> Array:
    """Returns exp(-x) in Q0. It is a fourth-order series around -1/8, times one factor for each
    bit of x from 1/4 upwards."""
    quarter_bit = 29 - integer_bits
    quarters, rest = np.divmod(magnitudes - 1, 2**quarter_bit)
    x = 2**28 - ((rest + 1) << integer_bits)
    square = multiply_q31(x, x)
    higher = multiply_q31(square, x) + shift_right_rounded(multiply_q31(square, square), 2)
    series = x + shift_right_rounded(square + multiply_q31(higher, _q31(1 / 3)), 1)
    centre = _q31(math.exp(-1 / 8))
    result = centre + multiply_q31(series, centre)
    for bit in range(integer_bits + 2):
        factor = _q31(math.exp(-(2**bit) / 4))
        result = np.where(quarters >> bit & 1, multiply_q31(result, factor), result)
    return np.where(magnitudes == 0, ONE, result)


def _two_over_one_plus(x: Array) -> Array:
    """Takes Q0 and returns Q2, after three steps of Newton's method."""
    half = (x + 2**31) >> 1
    estimate = _q31(12 / 17) + multiply_q31(half, -_q31(8 / 17))
    for _ in range(3):
        error = 2**29 - multiply_q31(half, estimate)
        estimate = estimate + (multiply_q31(estimate, error) << 2)
    return estimate


def one_over_one_plus(x: Array) -> Array:
    """Takes and returns Q0."""
    return shift_left_saturated(_two_over_one_plus(x), 1)


def logistic(x: Array) -> Array:
    """Takes Q4 and returns Q0."""
    upper = one_over_one_plus(exp_of_negative(np.abs(x), 4))
    return np.select([x > 0, x < 0], [upper, ONE - upper], 2**30)


def tanh(x: Array) -> Array:
    """Takes Q4 and returns Q0. It needs exp(-2x), and the bits of x, read as Q5, are 2x."""
    upper = shift_left_saturated(_two_over_one_plus(exp_of_negative(np.abs(x), 5)) - 2**29, 2)
    return np.asarray(np.sign(x) * upper)


def inverse_roots(values: Array) -> Array:
    """Returns 2^20 / sqrt(x) for x up to 255, rounded as by `inverse_root` in kernels/newton.h."""
    values = np.maximum(values, 1)
    quadruplings = (31 - np.frexp(values)[1].astype(np.int64)) // 2 - 1
    half, root = values << (2 * quadruplings - 2), np.full_like(values, 2**28)
    for _ in range(5):
        cube = shift_left_saturated(multiply_q31(multiply_q31(root, root), root), 6)
        root = 8 * (multiply_q31(root, 3 << 27) - multiply_q31(half, cube))
    roots = multiply_q31(multiply_q31(root, _q31(math.sqrt(0.5))), 1 << (quadruplings + 9))
    return np.where(values == 1, 2**20, roots)


def sigmoid_table() -> Array:
    """Returns the table of kernels/sigmoid.h: logistic(i / 24) in 16 bits. Each entry is raised so
    as to halve the error of interpolating."""
    exact = 65536 / (1 + np.exp(-np.arange(513) / 48))
    left, middle, right = exact[:-1:2], exact[1::2], exact[2::2]
    table = np.round(left + (middle - (left + right) / 2) / 2)
    table[-1] = 65535
    return np.asarray(table, np.uint16)

"""Finds one multiply-add per input that gives exactly what TFLM's 8-bit ADD or SUB gives.

TFLM rescales both inputs and then their sum: three 64-bit products and six roundings. But there are
only 65,536 pairs of inputs, so a cheaper formula can be checked against every one of them. Where
one input is a constant for each channel, that holds for MUL too, with a formula for each channel.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from tmbench.model.graph import Array

# Changes to try on the rounded weights, smallest first.
_NUDGES = sorted(product(range(-3, 4), repeat=2), key=lambda pair: abs(pair[0]) + abs(pair[1]))


class LinearFit(NamedTuple):
    """The result is `(a * a_weight + b * b_weight + bias) >> shift`, clamped."""

    a_weight: int
    b_weight: int
    bias: int
    shift: int


def fit(results: Array, a_slope: float, b_slope: float, low: int, high: int) -> LinearFit | None:
    """Returns a formula that gives `results[a + 128, b + 128]`, or None if it finds none. The
    results have been clamped to `low` and `high`."""
    values = np.arange(-128, 128)
    for shift in range(24, 15, -1):
        if 128 * (abs(a_slope) + abs(b_slope)) * 2**shift >= 2**31:
            continue
        # Each pair of inputs allows a range of sums, which is open at the end where it is clamped.
        floors = np.where(results > low, results << shift, -(2**40))
        ceilings = np.where(results < high, (results + 1 << shift) - 1, 2**40)
        for a_nudge, b_nudge in _NUDGES:
            weights = round(a_slope * 2**shift) + a_nudge, round(b_slope * 2**shift) + b_nudge
            sums = np.add.outer(values * weights[0], values * weights[1])
            least, most = int((floors - sums).max()), int((ceilings - sums).min())
            bias = min(max(0, least), most)
            if 128 * (abs(weights[0]) + abs(weights[1])) + abs(bias) >= 2**31:
                break
            if least <= most:
                return LinearFit(*weights, bias, shift)
        else:
            return None
    return None


class Lines(NamedTuple):
    """A channel's result is `(x * weight + bias) >> shift`, clamped. With `fine_bits`, it first
    has that many more bits, which are rounded off with halves away from zero."""

    weights: Array
    biases: Array
    shift: int
    fine_bits: int


def fit_lines(results: Array, low: int, high: int, fine_bits: int = 0) -> Lines | None:
    """Returns a line for each channel that gives `results[channel, x + 128]`, once both are clamped
    to `low` and `high`. Returns None if some channel has no such line."""
    shift = min(30 - (int(np.abs(results).max()) + 2).bit_length(), 24)
    if shift < max(8, fine_bits):
        return None

    def first_sum(result: Array) -> Array:
        if not fine_bits:
            return result << shift
        fine = (result << fine_bits) - (1 << fine_bits - 1) + (result <= 0)
        return np.asarray(fine << shift - fine_bits)

    values, clamped = np.arange(-128, 128), np.clip(results, low, high)
    # The sums may not stray far beyond the clamps, or they would overflow.
    floors = np.where(clamped > low, first_sum(clamped), -(2**31))
    ceilings = np.where(clamped < high, first_sum(clamped + 1) - 1, 2**31 - 1)
    guesses = (results[:, -1] - results[:, 0] << shift) // 255
    least, most = guesses - (1 << shift - 7), guesses + (1 << shift - 7)
    weights, biases = np.zeros((2, len(results)), np.int64)
    left = np.arange(len(results))
    # This bisects each channel's range of weights, until it finds one for which a bias exists.
    while len(left):
        if (least[left] > most[left]).any():
            return None
        weights[left] = (least[left] + most[left]) // 2
        products = np.outer(weights[left], values)
        lows, highs = floors[left] - products, ceilings[left] - products
        biases[left] = lows.max(axis=1)
        steeper = lows.argmax(axis=1) > highs.argmin(axis=1)
        least[left[steeper]] = weights[left[steeper]] + 1
        most[left[~steeper]] = weights[left[~steeper]] - 1
        left = left[biases[left] > highs.min(axis=1)]
    return Lines(weights, biases, shift, fine_bits)

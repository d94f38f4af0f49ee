"""Finds constants with which two 32-bit multiplications give exactly TFLM's rectified int8 outputs.

As a function of its sum, such an output is flat, then climbs a ramp of at most 255 steps, and is
then flat again. With `d` the distance of the sum from the foot of the ramp, the ramp is

    (d * whole + (d * fraction >> bits) + start) >> 24

The formula never falls as `d` grows, so it is exact if it is right on both sides of every step.
"""

from dataclasses import dataclass

import numpy as np

from tmbench.compiler.numerics.rescale import Rescale
from tmbench.model.graph import Array

_POINT = 24  # the fractional bits of the formula's value
_MOST_BITS = 15  # with this many, a channel that shifts by up to 8 has exactly TFLM's slope
_USUAL_BITS = 14  # this is tried first, because layers with equal bits can share their code
_NUDGES = (0, 1, -1)  # changes to try on the last bit of a slope


@dataclass(frozen=True)
class Ramps:
    feet: Array  # for each channel, the sum at which `d` is 0
    columns: Array  # for each channel: whole, fraction, start, and the `d` at which the ramp ends
    bits: int


def fit(rescale: Rescale, least: Array, most: Array) -> Ramps | None:
    """Fits a ramp to each channel's sums from `least` to `most`. Returns None if one has none."""
    if not (rescale.rectified and rescale.output == "int8" and rescale.low < rescale.high):
        return None
    assert rescale.scales is not None
    if least.min() < -(2**31) or most.max() >= 2**31 or (most - least).max() >= 2**31:
        return None
    multipliers, shifts = rescale.scales[:, 0], -rescale.scales[:, 1]
    outputs = np.arange(int(rescale.low) + 1, int(rescale.high) + 1)
    steps = _first_sums(outputs - rescale.zero_point, multipliers[:, None], shifts[:, None])
    feet = np.clip(steps[:, 0], least, most)
    ends = np.clip(steps[:, -1], feet, most + 1) - feet
    most_bits = min(32 - int(ends.max()).bit_length(), _MOST_BITS)
    for bits in sorted({min(_USUAL_BITS, most_bits), most_bits}):
        nearest = (((multipliers << (bits + 1)) >> (31 - _POINT + shifts)) + 1) >> 1
        slopes, starts = nearest.copy(), np.zeros_like(nearest)
        left = np.arange(len(nearest))
        for nudge in _NUDGES:
            slopes[left] = np.maximum(nearest[left] + nudge, 0)
            distances = steps[left] - feet[left, None]
            starts[left], fits = _starts(
                outputs, distances, ends[left, None], slopes[left, None], bits
            )
            if not (left := left[~fits]).size:
                columns = np.column_stack([slopes >> bits, slopes % 2**bits, starts, ends])
                return Ramps(feet, columns, bits)
    return None


def _first_sums(levels: Array, multipliers: Array, shifts: Array) -> Array:
    """Returns the least sum that TFLM's two roundings turn into each of these positive levels. If
    there is none, it returns a sum that is too large to occur."""
    before_shift = np.minimum((2 * levels - 1) << (shifts - 1), 2**31 + 1)
    return np.asarray(-((2**30 - (before_shift << 31)) // multipliers))


def _starts(
    outputs: Array, steps: Array, ends: Array, slopes: Array, bits: int
) -> tuple[Array, Array]:
    """Returns, for each channel, the least `start` with which no step comes too late, and whether
    no step then comes too early. `steps` has the `d` at which each of the outputs begins."""

    def needed(distances: Array) -> Array:
        return np.asarray((outputs << _POINT) - (distances.clip(0, ends - 1) * slopes >> bits))

    lowest = int(outputs[0] - 1) << _POINT
    least = np.where(steps < ends, needed(steps), lowest).max(axis=1).clip(min=lowest)
    too_much = np.where((steps > 0) & (ends > 0), needed(steps - 1), 2**62).min(axis=1)
    return least, least < too_much

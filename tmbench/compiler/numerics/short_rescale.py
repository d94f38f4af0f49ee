"""Finds one multiplication and one shift that give exactly what TFLM's rescaling gives.

TFLM adds a bias, multiplies and rounds, shifts and rounds again, and adds a zero point. An int8
output changes at no more than 255 sums, so a cheaper formula can be checked at each of them. It is

    output = clamp((((sum + offset) << up) * multiplier >> 32) + addend >> shift)

which is SMMLA and SSAT on a Cortex-M4. All channels share the shift. The offset is what the sum
starts at, and so costs nothing. It is searched for, because it sets the fraction that the addend
is too coarse to hold. Negative halves round the other way in TFLM, so the layer must be rectified.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tmbench.compiler.numerics.rescale import Rescale
from tmbench.model.graph import Array

_WORD = 2**32
_LONGEST_SHIFT = 22  # an output, shifted left by this and 32 more, still fits in 64 bits


@dataclass(frozen=True)
class ShortRescale:
    shift: int
    offsets: Array
    multipliers: Array
    addends: Array


def sum_ranges(weights: Array) -> tuple[Array, Array]:
    """Returns the least and the greatest sum that int8 inputs can give with each row of weights."""
    positive = np.maximum(weights, 0).sum(axis=1, dtype=np.int64)
    negative = np.minimum(weights, 0).sum(axis=1, dtype=np.int64)
    return 127 * negative - 128 * positive, 127 * positive - 128 * negative


def with_small_sums(rescale: Rescale, bias: Array, weights: Array, up: int) -> ShortRescale | None:
    """Fits the formula with offsets that make every sum positive, and otherwise keep it small."""
    found = _fit(rescale, bias, weights, up)
    if found is None:
        return None
    return found.from_offsets([-int(least) for least in sum_ranges(weights)[0]])


def with_addends_below(
    rescale: Rescale, bias: Array, weights: Array, limits: Array
) -> ShortRescale | None:
    """Fits the formula with each addend as close below its limit as the search can put it."""
    found = _fit(rescale, bias, weights, 0)
    if found is None:
        return None
    parts = zip(found.windows, limits.tolist(), found.multipliers, strict=True)
    return found.from_offsets([-((top * _WORD - high) // by) for (_, high), top, by in parts])


@dataclass(frozen=True)
class _Fit:
    """A channel is exact if `(offset << up) * multiplier + (addend << 32)` lies in its window."""

    shift: int
    up: int
    multipliers: tuple[int, ...]
    windows: tuple[tuple[int, int], ...]
    sums: tuple[tuple[int, int], ...]  # each channel's least and greatest sum

    def from_offsets(self, starts: list[int]) -> ShortRescale | None:
        """Each channel takes the first offset, from its start on, for which there is an addend."""
        rows = []
        for start, multiplier, (low, high), sums in zip(
            starts, self.multipliers, self.windows, self.sums, strict=True
        ):
            step = multiplier << self.up
            more = _first_within(start * step - low, step, high - low)
            if more is None:
                return None
            offset = start + more
            addend = -((offset * step - low) // _WORD)
            values = [total + offset << self.up for total in sums]
            values += [(value * multiplier >> 32) + addend for value in values]
            if max(map(abs, (addend, *values))) >= 2**31:
                return None
            rows.append((offset, multiplier, addend))
        return ShortRescale(self.shift, *np.array(rows, np.int64).T)


def _fit(rescale: Rescale, bias: Array, weights: Array, up: int) -> _Fit | None:
    if not rescale.rectified or rescale.output != "int8":
        return None
    assert rescale.scales is not None
    table = np.column_stack([rescale.scales, bias, *sum_ranges(weights)]).astype(np.int64)
    return _fit_table(table.tobytes(), int(rescale.low), int(rescale.high), rescale.zero_point, up)


@lru_cache(maxsize=256)  # a layer is lowered again for each height of band
def _fit_table(table: bytes, low: int, high: int, zero_point: int, up: int) -> _Fit | None:
    factor, right, bias, least, most = np.frombuffer(table, np.int64).reshape(-1, 5).T[..., None]
    right = -right
    if max(np.abs(bias + least).max(), np.abs(bias + most).max(), most.max() << up) >= 2**31:
        return None
    shift = min(int(right.min()) - 1 + up, _LONGEST_SHIFT)
    if shift < 1 or low >= high:
        return None

    # Each output above the lowest needs a sum that reaches it, and one less that does not.
    outputs = np.arange(low + 1, high + 1)
    rounding = (1 << right - 1) - ((outputs - zero_point) << right)  # negative
    firsts = -((np.maximum(rounding, -(2**31)) * 2**31 + 2**30) // factor) - bias
    reached, missed = firsts <= most, firsts > least
    above, below = firsts.clip(least, most) << up, (firsts - 1).clip(least, most) << up
    edges = outputs << 32 + shift

    def window(multipliers: Array) -> Array:
        lows = np.where(reached, edges - above * multipliers, -(2**62)).max(axis=1)
        highs = np.where(missed, edges - below * multipliers - 1, 2**62).min(axis=1)
        # An output that is always clamped leaves one side open.
        lows = np.where(reached.any(axis=1), lows, highs - _WORD)
        return np.stack([lows, np.where(missed.any(axis=1), highs, lows + _WORD)], axis=1)

    # The exact multiplier loses bits to the shared shift, so it is tried rounded both ways. Some
    # also repeat their pattern too soon to reach the window, which an odd one never does.
    rounded_down = factor >> np.minimum(right - 1 + up - shift, 31)
    tried = np.stack([np.clip(rounded_down + more, 1, 2**31 - 1) for more in (0, 1, -1, 2)])
    windows = np.stack([window(multipliers) for multipliers in tried])
    tried, widths = tried[..., 0], windows[..., 1] - windows[..., 0]
    coarse = widths < np.minimum((tried & -tried) << up, _WORD)
    best = np.where(coarse, np.minimum(widths, 0), widths).argmax(axis=0), np.arange(len(factor))
    if widths[best].min() < 0:
        return None
    sums = np.hstack([least, most])
    pairs = (tuple((a, b) for a, b in array.tolist()) for array in (windows[best], sums))
    return _Fit(shift, up, tuple(tried[best].tolist()), *pairs)


def _first_within(start: int, step: int, width: int) -> int | None:
    """Returns the fewest steps after which the value, modulo 2^32, is at most `width`."""
    start %= _WORD
    if start <= width:
        return 0
    return _first_multiple(step % _WORD, _WORD, _WORD - start, _WORD - start + width)


def _first_multiple(step: int, modulus: int, low: int, high: int) -> int | None:
    """Returns the least x with low <= step * x % modulus <= high, as in Euclid's algorithm."""
    if step == 0:
        return None
    count = -(-low // step)
    if count * step <= high:
        return count
    laps = _first_multiple(modulus % step, step, -high % step, -low % step)
    return None if laps is None else -(-(low + laps * modulus) // step)

"""Finds two floats with which a multiplication and a multiply-add quantise like a division.

In both ways of quantising, the result never falls as the input rises, and both signs are treated
alike. So they agree everywhere if they agree on both sides of each step in the division's result.
"""

from functools import lru_cache

import numpy as np

_NEIGHBOURS = np.arange(-3, 4, dtype=np.int32)  # a step is at most this many floats from its ideal


@lru_cache(maxsize=64)
def split_inverse(step: float, most: int) -> tuple[float, float] | None:
    """Returns `upper` and `lower` such that `x * upper + float32(x * lower)` rounds to the same
    whole number as `x / step`, for results up to `most`. Both are positive, so that an infinite
    input stays infinite. Returns None if there are no such floats."""
    upper = np.float32(1 / step)
    if float(upper) >= 1 / step:
        upper = np.nextafter(upper, np.float32(0))
    nearest = np.float32(1 / step - float(upper))
    halves = np.arange(most)[:, None] + 0.5
    inputs = ((halves * step).astype(np.float32).view(np.int32) + _NEIGHBOURS).view(np.float32)
    expected = inputs / np.float32(step) >= halves
    for lower in (nearest, np.nextafter(nearest, np.float32(1)), np.nextafter(nearest, 0 * upper)):
        sums = inputs.astype(np.float64) * float(upper) + inputs * lower
        # These sums have been rounded once already, so the floats beside them must agree too.
        around = (np.nextafter(sums, side).astype(np.float32) for side in (0, np.inf))
        if all(np.array_equal(quotients >= halves, expected) for quotients in around):
            return float(upper), float(lower)
    return None

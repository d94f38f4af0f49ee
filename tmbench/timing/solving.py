"""Finds the wait states under which modelled cycles come closest to measured ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_POINTS = 200_000  # in each grid of candidates
_ZOOMS = 3


@dataclass(frozen=True)
class Curve:
    """The cycles that each model spends waiting for one bank, at several wait states."""

    waits: Floats  # rising, from 0 to the most that such a memory could have
    cycles: Floats  # a row for each model

    def at(self, waits: Floats) -> Floats:
        return np.stack([np.interp(waits, self.waits, row) for row in self.cycles])


@dataclass(frozen=True)
class Solution:
    waits: tuple[float, ...]  # of each bank
    # For each bank, the least and the most that leave every model within the rules' error.
    # Empty if no wait states do.
    ranges: tuple[tuple[float, float], ...]
    cycles: tuple[float, ...]  # of each model, at `waits`


def solve(rest: Floats, curves: Sequence[Curve], measured: Floats, error: float) -> Solution:
    """Finds the wait states that best explain the measured cycles.

    `rest` is each model's cycles without those banks, and `error` is how far off that may be. With
    a prefetcher the cycles are not proportional to the waits, so this searches a grid.
    """
    steps = round(_POINTS ** (1 / len(curves)))
    bounds = np.array([(curve.waits[0], curve.waits[-1]) for curve in curves])
    window, tried, allowed = bounds, [], []
    for _ in range(_ZOOMS):
        axes = np.meshgrid(*(np.linspace(low, high, steps) for low, high in window))
        grid = np.stack([axis.ravel() for axis in axes])
        cycles = rest[:, None] + sum(c.at(waits) for c, waits in zip(curves, grid, strict=True))
        misses = cycles - measured[:, None]
        best = np.argmin(((misses / measured[:, None]) ** 2).sum(0))
        tried.append(grid)
        allowed.append((np.abs(misses) <= error * rest[:, None]).all(0))
        reach = 8 * (window[:, 1:] - window[:, :1]) / steps
        window = np.clip(grid[:, best, None] + reach * (-1, 1), bounds[:, :1], bounds[:, 1:])
    possible = np.concatenate(tried, axis=1)[:, np.concatenate(allowed)]
    ranges = tuple((float(row.min()), float(row.max())) for row in possible if row.size)
    return Solution(tuple(grid[:, best].tolist()), ranges, tuple(cycles[:, best].tolist()))

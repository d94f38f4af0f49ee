"""Nested loops over strided memory, as kernels/loops.h runs them."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class Level(NamedTuple):
    length: int
    steps: tuple[int, ...]  # how far each pointer moves in one turn of the loop


def dense_strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def merged(shape: Sequence[int], *strides: Sequence[int]) -> list[Level]:
    """Returns the fewest loops that visit the same elements in the same order, outermost first."""
    loops: list[Level] = []
    for length, *steps in zip(shape, *strides, strict=True):
        if length == 1:
            continue
        if loops and loops[-1].steps == tuple(length * step for step in steps):
            length *= loops.pop().length
        loops.append(Level(length, tuple(steps)))
    return loops


def take_run(loops: list[Level]) -> int:
    """Removes the innermost loop if all its pointers move by one, and returns its length."""
    return loops.pop().length if loops and set(loops[-1].steps) == {1} else 1


def as_parameters(loops: Sequence[Level], lengths: str, *steps: str) -> dict[str, tuple[int, ...]]:
    """Returns the loops' lengths and each pointer's steps, as parameters with the given names."""
    loops = loops or [Level(1, (0,) * len(steps))]
    columns = zip(*((loop.length, *loop.steps) for loop in loops), strict=True)
    return dict(zip((lengths, *steps), columns, strict=True))

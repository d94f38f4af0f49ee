"""Tracks where an ONNX value's elements lie in a tensor, so Transpose and Reshape move nothing.

Each axis of the value is a list of runs, the outermost first. An axis has several after a reshape
has merged axes that are not neighbours in memory, as when a channels-last image is flattened.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tmbench.model.graph import Array
from tmbench.model.operators.shapes import Shape


class Run(NamedTuple):
    length: int  # never 1
    stride: int  # in elements


Layout = tuple[tuple[Run, ...], ...]


def dense(shape: Sequence[int], order: Iterable[int] | None = None) -> Layout:
    """Returns the layout of a value whose axes are stored in that order, the outermost first."""
    axes: list[tuple[Run, ...]] = [()] * len(shape)
    stride = 1
    for axis in reversed(range(len(shape)) if order is None else list(order)):
        if shape[axis] != 1:
            axes[axis] = (Run(shape[axis], stride),)
            stride *= shape[axis]
    return tuple(axes)


def shape_of(layout: Layout) -> Shape:
    return tuple(math.prod(run.length for run in axis) for axis in layout)


def runs_of(axes: Iterable[Sequence[Run]]) -> tuple[Run, ...]:
    """Lists the runs of these axes, and merges those that are neighbours in memory.

    With at most one run left, the elements are in order.
    """
    runs: list[Run] = []
    for run in (run for axis in axes for run in axis):
        if runs and runs[-1].stride == run.length * run.stride:
            runs[-1] = Run(runs[-1].length * run.length, run.stride)
        else:
            runs.append(run)
    return tuple(runs)


def reshaped(layout: Layout, shape: Sequence[int]) -> Layout | None:
    """Returns the layout after a reshape, or None if the elements would have to move."""
    rest = list(reversed(runs_of(layout)))
    axes = []
    for length in shape:
        taken = []
        while length > 1:
            run = rest.pop()
            if run.length > length and run.length % length == 0:
                rest.append(Run(run.length // length, run.stride))
                run = Run(length, run.stride * rest[-1].length)
            if length % run.length:
                return None
            taken.append(run)
            length //= run.length
        axes.append(tuple(taken))
    return tuple(axes)


def places(layout: Layout) -> Array:
    """Returns, for each element of the value, its flat index in the tensor."""
    flat = np.zeros(1, np.int32)
    for run in runs_of(layout):
        flat = np.add.outer(flat, np.arange(run.length, dtype=np.int32) * run.stride).ravel()
    return flat.reshape(shape_of(layout))


def stored_order(layout: Layout, stored: Shape) -> list[int]:
    """Lists the axes from the outermost in memory to the innermost.

    An axis of length 1 could be anywhere. It goes where the tensor's shape, `stored`, has one.
    """
    long = [axis for axis, runs in enumerate(layout) if runs]
    long.sort(key=lambda axis: -max(run.stride for run in layout[axis]))
    short = [axis for axis, runs in enumerate(layout) if not runs]
    if len(stored) == len(layout) and stored.count(1) == len(short):
        return [(short if length == 1 else long).pop(0) for length in stored]
    for axis in short:
        long.insert(axis, axis)
    return long


def channels_last(rank: int) -> list[int]:
    return [0, *range(2, rank), 1] if rank > 2 else list(range(rank))

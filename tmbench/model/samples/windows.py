"""Cutting a recording into the windows that a model's input takes."""

import math
import re
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from tmbench.base.errors import InputError
from tmbench.model.graph import Array, Tensor
from tmbench.model.samples.conversion import describe
from tmbench.model.samples.sensor_tables import Table

_SURELY_A_CLOCK = 8  # rows that rise one after another, however unevenly
_AXIS_HEADING = re.compile(r"[xyz0-9]\W*(?:[(\[].*)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Windows:
    values: Array  # in the tensor's shape, along a first axis
    columns: Array  # for each of the tensor's elements, the column that it comes from
    labels: tuple[str, ...] | None  # from the file's label column
    headings: tuple[str, ...]
    left_out: tuple[str, ...]
    spare_rows: int  # that fill no window
    layout: str  # how rows became a window, in words for a note


def cut_windows(path: Path, table: Table, tensor: Tensor) -> Windows:
    """Windows do not overlap, and none spans two captures or two labels."""
    table = _without_hidden_time(path, table, tensor)
    count, width = table.values.shape
    order = _element_order(tensor, count, width)
    if order is None:
        named = f" ({', '.join(table.headings[:12])})" if table.headings else ""
        raise InputError(
            f"{path} has rows of {width} values{named}, but {describe(tensor)}, which such rows "
            "do not fill. Keep only the columns that the model takes. One that is headed `time` "
            "or `label` is left out."
        )
    length = tensor.size // width
    edges = _capture_edges(path, table, length)
    if table.labels:
        changes = (i for i, (a, b) in enumerate(pairwise(table.labels), start=1) if a != b)
        edges = sorted({*edges, *changes})
    starts = [s for first, end in pairwise(edges) for s in range(first, end - length + 1, length)]
    if not starts:
        longest = max(end - first for first, end in pairwise(edges))
        raise InputError(
            f"{path} has only {longest:,} rows in one stretch, but {describe(tensor)}, which "
            f"takes {length:,} rows of {width} values."
        )
    rows = table.values[np.add.outer(starts, np.arange(length))]
    layout = f"{length:,} rows of {width} values" if length > 1 else f"one row of {width} values"
    if (np.diff(order.ravel()) < 0).any():
        layout += ", column after column"
    return Windows(
        values=rows.reshape(len(starts), -1)[:, order],
        columns=order % width,
        labels=table.labels and tuple(table.labels[start] for start in starts),
        headings=table.headings,
        left_out=table.left_out,
        spare_rows=count - length * len(starts),
        layout=layout,
    )


def _element_order(tensor: Tensor, count: int, width: int) -> Array | None:
    """Finds each element's place in a window's rows. Returns None if the rows do not fit."""
    axes = [length for length in tensor.shape if length != 1]
    places = np.arange(tensor.size)
    if not tensor.size or tensor.size % width:
        return None
    is_one_list = width == 1 and count == tensor.size
    if len(axes) < 2 or is_one_list or width in (math.prod(axes[i:]) for i in range(len(axes))):
        return places.reshape(tensor.shape)
    if len(axes) == 2 and axes[0] == width:  # channels first
        return places.reshape(-1, width).T.reshape(tensor.shape)
    return None


def _without_hidden_time(path: Path, table: Table, tensor: Tensor) -> Table:
    """A first column that counts up may be the time, although no heading says so."""
    count, width = table.values.shape
    clocks = [_counts_up(column, table) for column in table.values.T[:2]]
    is_named_axis = table.headings and _AXIS_HEADING.search(table.headings[0])
    if not table.may_hide_time or is_named_axis or clocks != [True, False]:
        return table
    if _element_order(tensor, count, width - 1) is None:
        return table
    if _element_order(tensor, count, width) is not None:
        raise InputError(
            f"The first column of {path} counts up as a time does, and {describe(tensor)}, which "
            "the rows fill with or without it. Put headings over the columns: `time` to leave "
            "that one out, or `x` to keep it."
        )
    return replace(
        table,
        values=table.values[:, 1:],
        headings=table.headings[1:],
        times=table.values[:, 0],
        left_out=(*table.left_out, "the first column (it counts up as a time does)"),
    )


def _counts_up(column: Array, table: Table) -> bool:
    steps = np.diff(column)[~_after_blank_line(table)]
    if len(steps) < 2 or column[0] < 0 or steps.min() <= 0:
        return False
    unevenness = 2 if (column % 1 == 0).all() else 1.1
    return len(steps) >= _SURELY_A_CLOCK - 1 or bool(steps.max() <= unevenness * steps.min())


def _after_blank_line(table: Table) -> Array:
    """Flags each row after the first that follows a blank line.

    Some terminals put an empty line after every row, and that does not count.
    """
    gaps = np.diff(table.lines)
    return np.asarray(gaps > (gaps.min() if gaps.size else 0))


def _capture_edges(path: Path, table: Table, length: int) -> list[int]:
    """The row at which each capture starts, and then the number of rows."""
    count = len(table.values)
    if length == 1:
        return [0, count]

    def place(row: int) -> str:
        return f"{table.line_word} {table.lines[row]}"

    breaks = _after_blank_line(table)
    if table.times is not None and count > 1:
        steps = np.diff(table.times)
        if (back := np.flatnonzero((steps < 0) & ~breaks)).size:
            raise InputError(
                f"{path}: the time goes back in {place(int(back[0]) + 1)}. Sort the rows by time, "
                "or put an empty line there if a new capture starts."
            )
        # Where the time runs on without a pause, an empty line does not end a capture.
        breaks &= (steps <= 0) | (steps > 1.5 * np.median(steps[~breaks]))
    edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), count]
    for first, end in pairwise(edges[:-1]):
        if end - first < length or ((end - first) % length and count % length == 0):
            raise InputError(
                f"{path}: the capture from {place(first)} to {place(end - 1)} has "
                f"{end - first:,} rows, but a window takes {length:,}. An empty line ends a "
                "capture: remove it if the capture goes on, or else remove the rows that fill "
                "no window."
            )
    return edges

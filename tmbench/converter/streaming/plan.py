"""Decides which tensors are computed a few columns at a time, and how many each must keep."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tmbench.base.errors import InputError
from tmbench.converter.streaming.columns import (
    SLICES,
    SLIDING,
    ColumnMap,
    Stream,
    column_map,
)
from tmbench.model.editing import LinkedOperator, link
from tmbench.model.graph import Graph, Tensor
from tmbench.model.operators import Trait, facts_of
from tmbench.model.state import has_state

# Streaming stops at a stride that would leave fewer steps than this in a window, since the model
# would then answer too seldom.
_FEWEST_STEPS = 4


class CannotStream(InputError):
    pass


@dataclass(frozen=True)
class Streams:
    operators: Sequence[LinkedOperator]
    source: Tensor
    of: Mapping[Tensor, Stream]  # the tensors that slide with the window
    maps: Mapping[LinkedOperator, ColumnMap]
    reasons: Mapping[LinkedOperator, str]  # why each of these operators needs the whole window

    def is_kept_whole(self, tensor: Tensor) -> bool:
        """Whether the columns kept from earlier steps are exactly those of this window."""
        return tensor in self.of and not self.of[tensor].padded

    def last_columns_read(self, operator: LinkedOperator, outputs: int, length: int) -> int:
        """Counts the input's last columns that the last `outputs` of `length` outputs read."""
        found = self.maps[operator]
        source = next(self.of[t] for t in operator.inputs if t and t in self.of)
        return source.length - (found.offset + (length - outputs) * found.stride)

    def cuts_from_history(self, operator: LinkedOperator) -> int:
        """Counts the last columns that a slice needs.

        Returns 0 for other operators, and for a slice that takes columns which padding reaches.
        """
        if operator.name not in SLICES or operator not in self.maps:
            return 0
        source, first = self.of[operator.input(0)], self.maps[operator].offset
        return source.length - first if first >= source.padded else 0


@dataclass(frozen=True)
class Plan:
    streams: Streams
    step: int  # the frames that one inference takes
    by_columns: frozenset[LinkedOperator]  # those that compute only their new columns
    whole: frozenset[LinkedOperator]  # those that compute all of their output at each step
    kept: Mapping[Tensor, int]  # how many of its last columns each stream must have at hand


def plan_for(graph: Graph, axis: int | None = None) -> Plan:
    streams = _streams_along_time(graph, axis)
    by_columns, whole = _forms(streams, graph.outputs)
    step = math.lcm(*(streams.of[operator.output].period for operator in by_columns))
    kept: Counter[Tensor] = Counter()

    def keep(tensor: Tensor | None, columns: int) -> None:
        if tensor and tensor in streams.of:
            kept[tensor] = max(kept[tensor], columns, step // streams.of[tensor].period)

    for operator in by_columns:
        result = streams.of[operator.output]
        for tensor in operator.inputs:
            keep(tensor, streams.last_columns_read(operator, step // result.period, result.length))
    read_whole = [t for o in whole if not streams.cuts_from_history(o) for t in o.inputs if t]
    for tensor in filter(streams.is_kept_whole, (*read_whole, *graph.outputs)):
        keep(tensor, streams.of[tensor].length)
    for operator in filter(streams.cuts_from_history, whole):
        keep(operator.input(0), streams.cuts_from_history(operator))
    return Plan(streams, step, by_columns, whole, kept)


def _forms(
    streams: Streams, outputs: Sequence[Tensor]
) -> tuple[frozenset[LinkedOperator], frozenset[LinkedOperator]]:
    """Goes back from the outputs, to find which operators run by columns and which run whole."""
    new_columns: set[Tensor | None] = set()
    recomputed: set[Tensor] = set()
    by_columns, whole = set(), set()

    def need_whole(tensor: Tensor) -> None:
        (new_columns if streams.is_kept_whole(tensor) else recomputed).add(tensor)

    for tensor in outputs:
        need_whole(tensor)
    for operator in reversed(streams.operators):
        if new_columns.intersection(operator.outputs):
            by_columns.add(operator)
            new_columns.update(operator.inputs)
        if recomputed.intersection(operator.outputs):
            whole.add(operator)
            if streams.cuts_from_history(operator):
                new_columns.add(operator.input(0))
            else:
                for tensor in filter(None, operator.inputs):
                    need_whole(tensor)
    return frozenset(by_columns), frozenset(whole)


def _streams_along_time(graph: Graph, axis: int | None) -> Streams:
    """Finds the streams.

    By default, time is the first axis that a convolution or pool slides on.
    """
    if len(graph.inputs) != 1:
        raise CannotStream(
            f"it has {len(graph.inputs)} inputs, and only a model with one can be streamed"
        )
    if len(graph.subgraphs) > 1 or has_state(graph):
        raise CannotStream(
            "it keeps state or has a loop, so its output does not depend on one window alone"
        )
    operators, (source,) = link(graph.main), graph.inputs
    axes = [at for at, length in enumerate(source.shape) if length > 1]
    if not axes or axis not in (None, *axes):
        raise CannotStream(f"its input {list(source.shape)} has no such axis of time")
    tried = [_streams(operators, source, at) for at in (axes if axis is None else [axis])]

    def slides(found: Streams) -> bool:
        sources = (found.of.get(o.input(0)) for o in operators if o.name in SLIDING)
        return any(stream and stream.axis in (1, 2) for stream in sources)

    return next(filter(slides, tried), tried[0])


def _streams(operators: Sequence[LinkedOperator], source: Tensor, axis: int) -> Streams:
    frames = _frames(operators, source, axis)
    streams = {source: Stream(axis, frames, width=source.shape[axis] // frames)}
    maps, reasons = {}, {}
    for operator in operators:
        if not (moving := [streams[t] for t in operator.inputs if t in streams]):
            continue
        if isinstance(found := column_map(operator, streams), str):
            reasons[operator] = found
            continue
        maps[operator] = found
        length = 1 if found.dropped_axes else operator.output.shape[found.axis] // found.width
        period = moving[0].period * found.stride
        if length == 1 or (found.stride > 1 and period * _FEWEST_STEPS > frames):
            reasons[operator] = "works across the whole window, or most of it"
            continue
        reached = max(stream.padded for stream in moving) - found.offset
        padded = min(max(math.ceil(reached / found.stride), 0), length)
        streams |= dict.fromkeys(
            operator.outputs, Stream(found.axis, length, period, padded, found.width)
        )
    return Streams(operators, source, streams, maps, reasons)


def _frames(operators: Sequence[LinkedOperator], source: Tensor, axis: int) -> int:
    """Counts the input's frames. For a flat input, they are the rows that a RESHAPE makes of it."""
    flat = source
    for operator in operators if source.shape[axis] == source.size else ():
        if flat in operator.inputs and operator.name == "RESHAPE":
            return next(length for length in operator.output.shape if length > 1)
        if flat in operator.inputs and Trait.ELEMENTWISE in facts_of(operator.name).traits:
            flat = operator.output
    return source.shape[axis]

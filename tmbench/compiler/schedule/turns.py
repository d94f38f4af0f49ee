"""The order in which a chain's stages take turns, and what each store holds meanwhile.

A stage runs only when a later one needs its rows, so rows wait for as short a time as they can.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tmbench.compiler.schedule.stages import Stage, Store

_NO_ROW = 2**31


class Turn(NamedTuple):
    """Rows `first` to `end` of `store` are written: by `stage`, or with padding that it needs."""

    stage: Stage
    store: Store
    first: int
    end: int
    oldest: int  # the store's first row that is still needed
    number: int | None  # which of the stage's bands; None for padding
    consumed: tuple[int, ...]  # of each of the order's sources, the bytes that are needed no more


@dataclass
class Order:
    sources: list[Store]  # the whole tensors that the chain reads by rows
    turns: list[Turn] = field(default_factory=list)
    capacity: dict[Store, int] = field(default_factory=dict)  # rows, of each store that rolls
    # For each of those, the ranges of turns in which it holds anything.
    busy: dict[Store, list[range]] = field(default_factory=dict)


def order_of(stages: Sequence[Stage]) -> Order:
    simulation = _Simulation(stages)
    last = [stage for stage in stages if not stage.output.readers]
    done = simulation.done
    while waiting := [stage for stage in last if done[stage] < stage.turns]:
        simulation.run(min(waiting, key=lambda stage: (done[stage] + 1) / stage.turns))
    for stage in reversed(stages):  # rows that nothing reads are still made, and checked
        while done[stage] < stage.turns:
            simulation.run(stage)
    return simulation.order


def first_row(stage: Stage, number: int) -> int:
    """The first input row of a band. Padding has the rows below 0 and from the height on."""
    return number * stage.band * stage.reach.stride - stage.reach.before


def input_rows(stage: Stage) -> int:
    return (stage.band - 1) * stage.reach.stride + stage.reach.span


def _needed_from(stage: Stage, number: int) -> int:
    if number == stage.turns:
        return _NO_ROW
    return first_row(stage, number) if stage.pads else max(first_row(stage, number), 0)


class _Simulation:
    def __init__(self, stages: Sequence[Stage]):
        sources = dict.fromkeys(i for stage in stages for i in stage.inputs if not i.writer)
        self.order = Order(list(sources))
        self.done = dict.fromkeys(stages, 0)
        self._written = {stage.output: -stage.output.before for stage in stages}
        self._busy_since: dict[Store, int] = {}
        self._needed_from = {stage: _needed_from(stage, 0) for stage in stages}
        self._oldest: dict[Store, int] = {}  # each store's first row that is still needed
        self._consumed = (0,) * len(sources)
        for store in (*sources, *self._written):
            self._release(store)

    def run(self, stage: Stage) -> None:
        number, output = self.done[stage], stage.output
        end = first_row(stage, number) + input_rows(stage)
        for store in stage.inputs:
            if store.writer:
                self._supply(store, end if stage.pads else min(end, store.height), stage)
        if self._written[output] < 0:
            self._write(stage, output, 0, None)
        rows = output.height * (number + 1) // stage.turns  # a total has one, in its last turn
        self._write(stage, output, rows, number)
        self.done[stage] = number + 1
        self._needed_from[stage] = _needed_from(stage, number + 1)
        for store in stage.inputs:
            self._release(store)
            if not store.writer:
                self._consumed = tuple(
                    min(max(self._oldest[source], 0), source.height) * source.row_bytes
                    for source in self.order.sources
                )
        for store in (*stage.inputs, output):
            if store in self._busy_since and self._oldest[store] >= self._written[store]:
                since = self._busy_since.pop(store)
                self.order.busy.setdefault(store, []).append(range(since, len(self.order.turns)))

    def _supply(self, store: Store, end: int, reader: Stage) -> None:
        assert store.writer is not None
        if self._written[store] < end <= 0:  # otherwise the padding comes with the first row
            self._write(store.writer, store, 0, None)
        while self._written[store] < min(end, store.height):
            self.run(store.writer)
        if self._written[store] < end:
            self._write(reader, store, end, None)

    def _release(self, store: Store) -> None:
        rows = map(self._needed_from.__getitem__, store.readers)
        self._oldest[store] = min(rows, default=_NO_ROW)

    def _write(self, stage: Stage, store: Store, end: int, number: int | None) -> None:
        order, first = self.order, self._written[store]
        oldest = min(self._oldest[store], first)
        if store.rolls:
            order.capacity[store] = max(order.capacity.get(store, 0), end - oldest)
            self._busy_since.setdefault(store, len(order.turns))
        order.turns.append(Turn(stage, store, first, end, oldest, number, self._consumed))
        self._written[store] = end

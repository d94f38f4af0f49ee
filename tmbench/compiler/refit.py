"""Changes the engines of a schedule, once the planner has shown where its buffers lie.

The search knows only how many bytes are live at each layer. It cannot see that a run of layers
whose outputs each start below their inputs pushes the arena's start down. Nor can it tell which of
the layers that it made lean will have room to spare. Plan a changed schedule again, to be sure of
its size.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

from tmbench.compiler.code import Step, Turns, aligned
from tmbench.compiler.lower import lowered
from tmbench.compiler.lowering import Node
from tmbench.compiler.memory.allocation import Slots
from tmbench.compiler.memory.lifetimes import lifetimes
from tmbench.compiler.schedule.chain import Chain, with_scratch
from tmbench.compiler.schedule.costs import scratch_of
from tmbench.compiler.schedule.search import Group, Schedule, cycles_of
from tmbench.compiler.statements import Code

_NEARLY_AS_SMALL = 1.05
# A smaller arena may take this share more time, and three times the share of RAM that it saves.
_SLOWER, _TIME_FOR_RAM = 0.01, 3


class Planned(Protocol):
    """A schedule with its code and its arena."""

    @property
    def schedule(self) -> Schedule: ...
    @property
    def code(self) -> Code: ...
    @property
    def slots(self) -> Slots: ...
    @property
    def arena_size(self) -> int: ...


P = TypeVar("P", bound=Planned)


def smallest(small: P, every: Sequence[P], plan: Callable[[Schedule], P]) -> P:
    """What `--optimize ram` gets: `small`, or a still smaller one that takes little more time.
    `every` starts with the model as it is written."""
    for other in sorted(every, key=lambda each: (-each.arena_size, each.schedule.cycles)):
        small = _better(small, other)
    # The search follows another order of the branches, which the planner may pack less well.
    if every[0] is not small and every[0].arena_size < small.arena_size * _NEARLY_AS_SMALL:
        small = _better(small, plan(with_lean_peak(every[0])))
    for change in (with_lean_peak, with_spare_scratch):
        small = _better(small, plan(change(small)))
    return small


def _better(old: P, new: P) -> P:
    if new.arena_size >= old.arena_size:
        return min(old, new, key=lambda each: (each.arena_size, each.schedule.cycles))
    saved = 1 - new.arena_size / old.arena_size
    most = old.schedule.cycles * (1 + _SLOWER + _TIME_FOR_RAM * saved)
    return new if new.schedule.cycles <= most else old


def with_lean_peak(planned: Planned) -> Schedule:
    """With lean engines for the layers that set the arena's size: by a lead that takes their output
    to its very start, or by scratch that is live at its peak."""
    arena = _Arena(planned.code, planned.slots)

    def leaner(group: Group, steps: Sequence[Step]) -> Group:
        node, *others = group.nodes if isinstance(group, Chain) else (group,)
        if others or node.cpu.lean:
            return group
        other = replace(node, cpu=replace(node.cpu, lean=True))
        if (
            group is node
            and node.origins[0].operator == planned.slots.peak_layer
            and scratch_of(node)
        ):
            return other
        lowest = (lead for start, lead in arena.overlaps(steps[-1]) if start == 0 < lead)
        return other if any(_lead(other) < lead for lead in lowest) else group

    return _changed(planned, leaner)


def with_spare_scratch(planned: Planned) -> Schedule:
    """With the fastest engines whose scratch fits the bytes that are free when they run."""
    arena = _Arena(planned.code, planned.slots)

    def faster(group: Group, steps: Sequence[Step]) -> Group:
        other: Group = group
        if isinstance(group, Chain):
            other = with_scratch(group, list(map(arena.room_at, steps)))
        elif group.cpu.lean or group.cpu.most_scratch is not None:
            other = _with_room(group, steps[0], arena)
        return other if cycles_of(other) < cycles_of(group) else group

    return _changed(planned, faster)


def _changed(planned: Planned, change: Callable[[Group, Sequence[Step]], Group]) -> Schedule:
    """`change` is given each chain and each node that runs kernels, with its steps."""
    schedule, code = planned.schedule, planned.code
    chains = (statement for statement in code.statements if isinstance(statement, Turns))
    working = {s.origins: s for s in code.statements if isinstance(s, Step) and s.runs}
    groups, cycles = [], schedule.cycles
    for group in schedule.groups:
        other = group
        if isinstance(group, Chain):
            other = change(group, next(chains).steps)
        elif not group.bodies and group.origins in working:
            other = change(group, [working[group.origins]])
        groups.append(other)
        cycles += cycles_of(other) - cycles_of(group)
    return Schedule(tuple(groups), cycles)


class _Arena:
    def __init__(self, code: Code, slots: Slots):
        self._live = lifetimes(code.statements, code.inputs, code.outputs)
        self._size = slots.sizes["arena"]
        self._offsets = {b: s.offset for b, s in slots.by_buffer.items() if s.memory == "arena"}
        tensors = {b: at for b, at in self._offsets.items() if b.kind in ("tensor", "rows")}
        self._tensors = sorted(
            (at, at + aligned(b.size), *self._live.spans[b]) for b, at in tensors.items()
        )

    def room_at(self, step: Step) -> int:
        """The longest run of bytes that is free while the step runs, or holds its own scratch."""
        now, longest, end = self._live.moments[step], 0, 0
        for start, its_end, first, last in self._tensors:
            if first <= now <= last:
                longest, end = max(longest, start - end), max(end, its_end)
        return max(longest, self._size - end)

    def overlaps(self, step: Step) -> Iterator[tuple[int, int]]:
        """Where each output that overlaps an input starts, and how far before that input."""
        for output, source in step.leads:
            if output in self._offsets and source in self._offsets:
                start = self._offsets[output]
                if -source.size < (lead := self._offsets[source] - start) < output.size:
                    yield start, lead


def _with_room(node: Node, step: Step, arena: _Arena) -> Node:
    room = arena.room_at(step)
    if room <= scratch_of(node):
        return node
    other = replace(node, cpu=replace(node.cpu, lean=False, most_scratch=room))
    fits = scratch_of(other) <= room
    return other if fits and all(_lead(other) <= used for _, used in arena.overlaps(step)) else node


def _lead(node: Node) -> float:
    return max(lowered(node).leads.values(), default=math.inf)

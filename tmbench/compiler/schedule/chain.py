"""Plans a chain: nodes that take turns on bands of rows, so that their tensors never exist whole.

Rows roll through a short buffer. When it is full, those that are still needed move to its start,
so a kernel always finds its rows next to each other, and nothing is computed twice.
"""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from tmbench.compiler.code import aligned
from tmbench.compiler.lowering import Node
from tmbench.compiler.schedule import actions, dense
from tmbench.compiler.schedule.actions import Action, Bands
from tmbench.compiler.schedule.bands import Banding
from tmbench.compiler.schedule.stages import Stage, Store, wire
from tmbench.compiler.schedule.turns import Order, Turn, first_row, input_rows, order_of
from tmbench.model.graph import Tensor

_LONG = 0.1  # of a chain's time: an action that takes more is worth lowering once more


@dataclass(frozen=True, eq=False)
class Chain:
    nodes: tuple[Node, ...]
    # Views of tensors from outside the chain; they come first, as ordinary nodes.
    views: tuple[Node, ...]
    actions: tuple[Action, ...]  # in the order of their stages
    # An action, and the row at which each of its places starts, in that place's store.
    turns: tuple[tuple[int, tuple[int, ...]], ...]
    # The stores that are not whole tensors: their bytes, and their first and last action.
    buffers: Mapping[Store, tuple[int, int, int]]
    # A whole output or a rolling buffer may overlap a whole input, if it starts at least this many
    # bytes before it. One that is first written late may start inside it: its lead is negative.
    leads: Mapping[Store, Mapping[Tensor, int]]
    held: tuple[int, ...]  # for each action, the bytes of those stores that are live then
    counts: tuple[int, ...]  # how many turns each action has
    bands: Bands  # which made the actions

    @cached_property
    def workspace(self) -> int:
        """The most bytes of those stores and of scratch at one time."""
        return max(a.scratch + held for a, held in zip(self.actions, self.held, strict=True))

    @cached_property
    def cycles(self) -> float:
        return sum(a.cycles * count for a, count in zip(self.actions, self.counts, strict=True))

    def bytes_of(self, store: Store) -> int:
        if store in self.buffers:
            return self.buffers[store][0]
        return actions.room(store.height, store.row_bytes) if store.height > 1 else store.row_bytes


def plan_chain(
    nodes: Sequence[Node | Banding], needed_later: Container[Tensor], most_rows: int, bands: Bands
) -> Chain | None:
    """Plain nodes are views. None if the nodes cannot take turns."""
    if (wiring := wire(nodes, needed_later, most_rows)) is None:
        return None
    order = order_of(wiring.stages)
    script = _Script(order, bands)
    starts = []
    for turn in order.turns:
        starts.append(len(script.turns))
        script.add(turn)
    starts.append(len(script.turns))

    place = {stage: position for position, stage in enumerate(wiring.stages)}
    found = sorted(script.actions.values(), key=lambda action: place[action.stage])
    number = {action: position for position, action in enumerate(found)}
    sequence = [number[action] for action, _ in script.turns]
    buffers = _own_buffers(found)
    for store, ranges in order.busy.items():
        meanwhile = {n for turns in ranges for n in sequence[starts[turns[0]] : starts[turns.stop]]}
        size = actions.room(order.capacity[store], store.row_bytes)
        buffers[store] = size, min(meanwhile), max(meanwhile)

    by_rows = [
        (position, source.tensor)
        for position, source in enumerate(order.sources)
        if not any(_reads_whole(stage, source.tensor) for stage in wiring.stages)
    ]
    leads = {
        store: {tensor: found[position] for position, tensor in by_rows}
        for store, found in script.leads.items()
        if len(order.busy.get(store, ())) <= 1  # those that empty between turns share other memory
    }
    held = (
        sum(aligned(size) for size, first, last in buffers.values() if first <= now <= last)
        for now in range(len(found))
    )
    counts = Counter(sequence)
    return Chain(
        tuple(node if isinstance(node, Node) else node.node for node in nodes),
        tuple(wiring.views),
        tuple(found),
        tuple(zip(sequence, (rows for _, rows in script.turns), strict=True)),
        buffers,
        leads,
        tuple(held),
        tuple(counts[position] for position in range(len(found))),
        bands,
    )


def lean(chain: Chain) -> Chain:
    """The same turns, with engines that save RAM for the actions that set the workspace."""
    found, held, workspace = list(chain.actions), chain.held, max(chain.held)
    for at in sorted(range(len(found)), key=lambda at: -found[at].scratch - held[at]):
        if found[at].scratch + held[at] <= workspace:
            break
        found[at] = chain.bands.again(found[at], lean=True)
        workspace = max(workspace, found[at].scratch + held[at])
    return replace(chain, actions=tuple(found))


def with_scratch(chain: Chain, rooms: Sequence[int]) -> Chain:
    """The same turns. Each action gets the fastest engine whose scratch fits its room, in bytes."""

    def fastest(action: Action, count: int, room: int) -> Action:
        other = chain.bands.again(action)
        found = [action, other]
        # Unless it is told what is free, an engine keeps its scratch in proportion to the band.
        is_long = action.cycles * count > chain.cycles * _LONG
        if other.scratch > room or (is_long and 0 < 2 * other.scratch <= room):
            found.append(chain.bands.again(action, most_scratch=max(room, 0)))
        return min(found, key=lambda each: (each.scratch > room, each.cycles))

    return replace(chain, actions=tuple(map(fastest, chain.actions, chain.counts, rooms)))


def _own_buffers(found: Sequence[Action]) -> dict[Store, tuple[int, int, int]]:
    """A buffer that several actions share holds totals, for as long as the chain runs."""
    buffers: dict[Store, tuple[int, int, int]] = {}
    for now, action in enumerate(found):
        for store in action.own.values():
            first, last = (0, len(found) - 1) if store in buffers else (now, now)
            buffers[store] = store.row_bytes, first, last
    return buffers


def _reads_whole(stage: Stage, tensor: Tensor) -> bool:
    return stage.how is not None and tensor in stage.node.inputs and tensor not in stage.how.inputs


class _Script:
    """Turns with the moves of rows between them, and every row as its place in a store."""

    def __init__(self, order: Order, bands: Bands):
        self.actions: dict[Hashable, Action] = {}
        self.turns: list[tuple[Action, tuple[int, ...]]] = []
        self.leads: dict[Store, list[int]] = {}  # for each of the order's sources
        self._highest: dict[Store, int] = {}  # how many of a store's rows have been written to
        self._capacity = order.capacity
        self._bands = bands
        self._top = {store: -store.before for store in order.capacity}  # the row at its start

    def add(self, turn: Turn) -> None:
        stage, store, first, end, oldest, number, consumed = turn
        if store.rolls and end - self._top[store] > self._capacity[store]:
            if kept := first - oldest:
                rows = oldest - self._top[store], 0
                self._take(("roll", store, kept), lambda: actions.roll(stage, store, kept), rows)
            self._top[store] = oldest
        written = first - self._top.get(store, 0)
        if (rows_used := written + end - first) > self._highest.get(store, 0):
            self._highest[store] = rows_used
            leads = [actions.room(rows_used, store.row_bytes) - done for done in consumed]
            self.leads[store] = list(map(max, leads, self.leads.get(store, leads)))
        if number is None:
            count = end - first
            self._take(("pad", store, count), lambda: actions.pad(stage, store, count), (written,))
        elif stage.how and stage.how.sums_up:
            self._add_total(stage, number)
        else:
            self._add_band(stage, number, written)

    def _add_band(self, stage: Stage, number: int, written: int) -> None:
        start, missing = first_row(stage, number), (0, 0)
        if not stage.pads:
            missing = max(-start, 0), max(start + input_rows(stage) - stage.inputs[0].height, 0)
        rows = [start + missing[0] - self._top.get(store, 0) for store in stage.inputs]
        make = partial(self._bands.action, stage, missing, stage.node.cpu)
        self._take((stage, missing), make, (*rows, written))

    def _add_total(self, stage: Stage, number: int) -> None:
        start = first_row(stage, number) - self._top.get(stage.inputs[0], 0)
        is_dense = stage.how is not None and stage.how.kind == "dense"
        if number == 0:
            begin, add, end = dense.running_sums(stage) if is_dense else actions.total(stage)
            self.actions |= {(stage, "begin"): begin, (stage, "add"): add, (stage, "end"): end}
            self.turns.append((begin, (start,) * len(begin.places)))
        rows = (start, number) if is_dense else (start,)  # its weights have a row for each turn
        self.turns.append((self.actions[stage, "add"], rows))
        if number == stage.turns - 1:
            self.turns.append((self.actions[stage, "end"], (0,)))

    def _take(self, key: Hashable, make: Callable[[], Action], rows: tuple[int, ...]) -> None:
        if key not in self.actions:
            self.actions[key] = make()
        self.turns.append((self.actions[key], rows))

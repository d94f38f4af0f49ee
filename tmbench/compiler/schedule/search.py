"""Finds schedules from the fastest to the smallest: for each, which nodes run in which chains."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from tmbench.compiler.ir import VIEW
from tmbench.compiler.lower import lowered
from tmbench.compiler.lowering import Body, Cpu, Node, Obstacle
from tmbench.compiler.schedule.actions import Bands
from tmbench.compiler.schedule.bands import Banding, banding
from tmbench.compiler.schedule.chain import Chain, lean, plan_chain, with_scratch
from tmbench.compiler.schedule.costs import node_cycles, scratch_of
from tmbench.compiler.schedule.liveness import Liveness, size

Group = Node | Chain

_LONGEST_CHAIN = 48
_WIDER_BANDS = (2, 4, 8)  # the most rows in a turn, beside 1
_LEAN_SHARE = 0.02  # of the bytes that are needed: less scratch than this is not worth saving
_NEGLIGIBLE_SCRATCH = 256  # bytes: TFLM's records of any model take more
_LARGE_SCRATCH = 12288  # bytes: with a part of this, a layer can be nearly as fast
_NEAR_PEAK = 0.7  # of the peak: a node that needs more is also tried with less scratch
_AT_PEAK = 0.9  # of the peak: a lean node that needs more is tried with still less
_MOST_SLOWER = 1.5  # than a lean node or chain, for one with still less scratch
# A chain whose scratch at its peak is more than this share of its bytes is also tried with half.
_LARGE_SHARE = 0.25
_NEGLIGIBLE = 0.003  # of an inference: a chain that costs less is not tried with wider bands
_MOST_CUTS = 3  # in a node's scratch, to bring it within a limit
_MOST_SCHEDULES = 10
_LEAST_STEP = 1.03  # between the budgets of two schedules


@dataclass(frozen=True)
class Schedule:
    groups: tuple[Group, ...]
    cycles: float


@dataclass(frozen=True)
class _Option:
    """A way to run the nodes from `first` up to `end`."""

    first: int
    end: int
    group: Group
    need: int  # bytes
    cycles: float


def plain(body: Body) -> Schedule:
    return Schedule(body.nodes, sum(map(node_cycles, body.nodes)))


def cycles_of(group: Group) -> float:
    """A chain is never faster than its nodes run whole, whatever its actions' estimates say."""
    if isinstance(group, Node):
        return node_cycles(group)
    return max(group.cycles, sum(map(node_cycles, group.nodes)) + len(group.turns))


def smaller_schedules(body: Body, limit: int | None = None, chains: bool = True) -> list[Schedule]:
    """Each is the fastest within some budget of bytes. The planner decides its real size.

    `limit` is the bytes that the default may take, beside the state.
    """
    if not body.nodes:
        return []
    limit = Liveness(body).lean_limit() if limit is None else limit
    finder = _Finder(body, limit, chains)
    by_end: list[list[_Option]] = [[] for _ in range(len(body.nodes) + 1)]
    for option in finder.options():
        by_end[option.end].append(option)
    least = [0]
    for options in by_end[1:]:
        least.append(min(max(least[option.first], option.need) for option in options))
    most = max(option.need for option in finder.whole)
    budget: float = least[-1]
    step = max((most / max(budget, 1)) ** (1 / _MOST_SCHEDULES), _LEAST_STEP)
    found = []
    while budget < most:
        found.append(_fastest(by_end, budget))
        budget = max(budget, 1) * step
    # The planner cannot always fit neighbours that are all near the peak, so one schedule keeps
    # further below it wherever that is cheap.
    found.append(_fastest(by_end, least[-1], lambda option: option.cycles * option.need**2))
    if least[-1] <= limit < most:  # the default may take this much, and no more
        found.append(_fastest(by_end, limit))
    return list(dict.fromkeys(map(_schedule, found)))


def _schedule(taken: Sequence[_Option]) -> Schedule:
    return Schedule(tuple(option.group for option in taken), sum(option.cycles for option in taken))


def _fastest(
    by_end: list[list[_Option]],
    budget: float,
    price: Callable[[_Option], float] = lambda option: option.cycles,
) -> list[_Option]:
    prices, last = [0.0], [by_end[1][0]]
    for options in by_end[1:]:
        fitting = (option for option in options if option.need <= budget)
        best = min(fitting, key=lambda option: prices[option.first] + price(option), default=None)
        prices.append(prices[best.first] + price(best) if best else math.inf)
        last.append(best or options[0])
    taken, end = [], len(by_end) - 1
    while end:
        taken.append(last[end])
        end = last[end].first
    return taken[::-1]


class _Finder:
    def __init__(self, body: Body, limit: int, chains: bool):
        self._live = live = Liveness(body)
        self._limit = limit
        self._lean_limit = min(live.lean_limit(), limit)
        self._bands = Bands()
        self._members = [
            node if node.name == VIEW else banding(node, live.root) if chains else None
            for node in body.nodes
        ]
        self.whole = [
            _Option(position, position + 1, node, live.need(position, node), node_cycles(node))
            for position, node in enumerate(body.nodes)
        ]
        self._negligible = _NEGLIGIBLE * sum(option.cycles for option in self.whole)

    def options(self) -> Iterator[_Option]:
        """The ways to run nodes. It starts at the peak, and stops at nodes well below it."""
        yield from self.whole
        covering: list[list[range]] = [[] for _ in self.whole]
        for span in self._spans():
            for position in span:
                covering[position].append(span)
        tried: dict[range, list[_Option]] = {}
        less: dict[_Option, list[_Option]] = {}
        floor = 0
        for whole in sorted(self.whole, key=lambda option: -option.need):
            if whole.need <= floor * _NEAR_PEAK:
                break
            leaner = self._lean(whole, floor)
            yield from leaner
            if whole.need <= floor:
                continue
            for span in covering[whole.first]:
                if span not in tried:
                    tried[span] = list(self._chains(span))
                    yield from tried[span]
            chains = (option for span in covering[whole.first] for option in tried[span])
            smallest = min((whole, *leaner, *chains), key=lambda option: option.need)
            if smallest.need > floor and smallest not in less:
                less[smallest] = self._with_less_scratch(smallest)
                yield from less[smallest]
            floor = max(floor, min(option.need for option in (smallest, *less.get(smallest, ()))))

    def _spans(self) -> Iterator[range]:
        """A chain is worth trying only between two cuts that are smaller than all within it.

        Otherwise two shorter chains need no more, since an output can overlap its input.
        """
        cuts, members = self._live.cuts, self._members
        for first, member in enumerate(members):
            if not isinstance(member, Banding):
                continue
            least = math.inf
            for end in range(first + 1, min(first + _LONGEST_CHAIN, len(members)) + 1):
                if members[end - 1] is None:
                    break
                if isinstance(members[end - 1], Banding) and cuts[end] < least:
                    yield range(first, end)
                least = min(least, cuts[end])
                if least <= cuts[first]:
                    break

    def _lean(self, whole: _Option, floor: int) -> list[_Option]:
        """Slower ways to run a node, with less scratch. While it is over the lean limit,
        its scratch is halved again and again, whatever that costs in time. Some other node needs
        `floor` bytes, however it runs."""
        node = self._live.nodes[whole.first]
        if node.bodies:
            return []
        options = [whole]
        scratch = scratch_of(node)
        for limit in dict.fromkeys((self._limit, self._lean_limit)):
            room, last = scratch, whole
            for _ in range(_MOST_CUTS):  # a node with two kinds of scratch may give each the room
                if last.need > limit and (room := room - (last.need - limit)) > 0:
                    last = self._for_cpu(whole, replace(node.cpu, most_scratch=room))
                    options.append(last)
        if scratch > _LARGE_SCRATCH:
            options.append(self._for_cpu(whole, replace(node.cpu, most_scratch=scratch * 2 // 3)))
        # An engine that takes whole lines, one channel at a time, overlaps little of its input.
        lead = max(lowered(node).leads.values(), default=0) * (node.name == "DEPTHWISE_CONV_2D")
        worthwhile = max(lead, scratch) > whole.need * _LEAN_SHARE
        if whole.need > self._lean_limit or worthwhile or (scratch and whole.need > floor):
            options.append(first := self._for_cpu(whole, replace(node.cpu, lean=True)))
            assert isinstance(first.group, Node)
            left = scratch_of(first.group)
            if first.need > floor * _AT_PEAK and left > first.need * _LEAN_SHARE:
                less = replace(first.group.cpu, most_scratch=left * 3 // 5)
                if (least := self._for_cpu(whole, less)).cycles < first.cycles * _MOST_SLOWER:
                    options.append(least)
        while options[-1].need > self._lean_limit and scratch > _NEGLIGIBLE_SCRATCH:
            scratch //= 2
            cpu = replace(node.cpu, lean=True, most_scratch=scratch)
            options.append(self._for_cpu(options[-1], cpu))
        return options[1:]

    def _for_cpu(self, faster: _Option, cpu: Cpu) -> _Option:
        node = replace(self._live.nodes[faster.first], cpu=cpu)
        need = self._live.need(faster.first, node)
        cycles = max(node_cycles(node), faster.cycles + 1)
        return replace(faster, group=node, need=need, cycles=cycles)

    def _chains(self, span: range) -> Iterator[_Option]:
        live, wholes = self._live, self.whole[span.start : span.stop]
        nodes = live.nodes[span.start : span.stop]
        members = [member for member in self._members[span.start : span.stop] if member]
        later = {t for node in nodes for t in node.outputs if live.last_read.get(t, 0) >= span.stop}
        outputs = [t for node in nodes for t in live.writes(node) if live.dies[t] >= span.stop]
        ending = live.ending(span.start, span.stop - 1, nodes)
        without = max(whole.need for whole in wholes)
        around = live.cuts[span.start] + sum(map(size, outputs))
        largest = (max(map(size, tensors), default=0) for tensors in (outputs, ending))
        if (around - min(largest)) * _LEAST_STEP >= without:
            return

        def option(rows: int) -> _Option | None:
            try:
                chain = plan_chain(members, later, rows, self._bands)
            except Obstacle:  # such as a band of a pool that lies wholly in its padding
                chain = None
            if chain is None:
                return None
            offers = [(chain.bytes_of(store), leads) for store, leads in chain.leads.items()]
            need = around - live.shared(offers, ending) + chain.workspace
            return _Option(span.start, span.stop, chain, need, cycles_of(chain))

        if (thinnest := option(1)) is None:
            return
        chain = thinnest.group
        assert isinstance(chain, Chain)
        if any(action.scratch > thinnest.need * _LEAN_SHARE for action in chain.actions):
            yield _instead(thinnest, lean(chain))
        for found in itertools.chain([thinnest], map(option, _WIDER_BANDS)):
            if found is None or found.need >= without:
                break
            yield found
            yield from self._within_limit(found)
            if found.cycles - sum(whole.cycles for whole in wholes) < self._negligible:
                break

    def _within_limit(self, option: _Option) -> list[_Option]:
        """A chain that needs more than the default may take, with that much less scratch."""
        chain, excess = option.group, option.need - self._limit
        assert isinstance(chain, Chain)
        if not 0 < excess < max(action.scratch for action in chain.actions):
            return []
        rooms = [chain.workspace - excess - held for held in chain.held]
        return [_instead(option, with_scratch(chain, rooms))] if min(rooms) >= 0 else []

    def _with_less_scratch(self, option: _Option) -> list[_Option]:
        """A chain that is otherwise the smallest, if giving up more scratch is worth the time."""
        if not isinstance(chain := option.group, Chain):
            return []
        pairs = zip(chain.actions, chain.held, strict=True)
        scratch = min(a.scratch for a, held in pairs if a.scratch + held == chain.workspace)
        if scratch < option.need * _LARGE_SHARE:
            return []
        rooms = [chain.workspace - scratch // 2 - held for held in chain.held]
        less = _instead(option, with_scratch(chain, rooms))
        return [less] if less.cycles < option.cycles * _MOST_SLOWER else []


def _instead(option: _Option, chain: Chain) -> _Option:
    """The option's chain with other engines."""
    assert isinstance(option.group, Chain)
    need = option.need - option.group.workspace + chain.workspace
    return replace(option, group=chain, need=need, cycles=cycles_of(chain))

"""Reorders independent branches, where that lowers the peak of live bytes."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from tmbench.compiler.ir import touches_state
from tmbench.compiler.lower import lowered
from tmbench.compiler.lowering import Body
from tmbench.compiler.schedule.liveness import Liveness, size
from tmbench.model.graph import Tensor

# The search keeps this many partial orders, and tries this many nodes after each.
_BEAM = 12
_MOST_CHOICES = 6


class _Partial(NamedTuple):
    peak: int
    live: int
    done: int  # a bit for each node
    ready: tuple[int, ...]
    path: tuple[int, "_Partial"] | None  # the last node, and the order before it


def reordered(body: Body) -> Body:
    if any(c.waits for node in body.nodes if not node.bodies for c in lowered(node).calls):
        return body  # all that comes before such a call runs in every inference
    if all(set(earlier.outputs) & set(later.inputs) for earlier, later in pairwise(body.nodes)):
        return body  # it has no branches
    search = _Search(body)
    order: list[int] = []
    beam = [search.start()]
    for end in range(1, len(body.nodes) + 1):
        beam = search.extended(beam)
        # Where every order has run the same nodes, the part before can be settled on its own.
        if len(beam) == 1 and beam[0].done == 2**end - 1:
            part = range(len(order), end)
            lower = beam[0].peak < max(search.live.need(n, body.nodes[n]) for n in part)
            order += _nodes_of(beam[0]) if lower else part
            beam = [beam[0]._replace(peak=0, path=None)]
    return replace(body, nodes=tuple(body.nodes[position] for position in order))


def _nodes_of(partial: _Partial) -> list[int]:
    nodes = []
    while partial.path:
        node, partial = partial.path
        nodes.append(node)
    return nodes[::-1]


class _Search:
    def __init__(self, body: Body):
        self.live = live = Liveness(body)
        self._needs = [0] * len(body.nodes)  # a bit for each node that must come before
        self._followers: list[list[int]] = [[] for _ in body.nodes]
        self._readers = dict.fromkeys(live.born, 0)
        self._kept = {live.root(tensor) for tensor in body.outputs}
        self._touches = [(*live.reads(node), *live.writes(node)) for node in body.nodes]
        self._changes: dict[tuple[object, ...], tuple[int, int]] = {}
        writers: dict[Tensor, int] = {}
        stateful: list[int] = []
        for position, node in enumerate(body.nodes):
            earlier = {writers[tensor] for tensor in node.inputs if tensor in writers}
            if touches_state(node):
                earlier.update(stateful[-1:])
                stateful.append(position)
            for other in earlier:
                self._needs[position] |= 1 << other
                self._followers[other].append(position)
            for root in live.reads(node):
                self._readers[root] |= 1 << position
            writers |= dict.fromkeys(node.outputs, position)

    def start(self) -> _Partial:
        ready = tuple(position for position, needs in enumerate(self._needs) if not needs)
        return _Partial(0, self.live.cuts[0], 0, ready, None)

    def extended(self, beam: list[_Partial]) -> list[_Partial]:
        best: dict[int, _Partial] = {}
        for partial in beam:
            for position in partial.ready[:_MOST_CHOICES]:
                longer = self._after(partial, position)
                if longer.done not in best or longer.peak < best[longer.done].peak:
                    best[longer.done] = longer
        return sorted(best.values(), key=lambda partial: partial[:3])[:_BEAM]

    def _after(self, partial: _Partial, position: int) -> _Partial:
        live, done = self.live, partial.done | 1 << position
        ending = [
            root
            for root in self._touches[position]
            if root not in self._kept and self._readers[root] & done == self._readers[root]
        ]
        freed = (n for n in self._followers[position] if self._needs[n] & done == self._needs[n])
        if (key := (position, *ending)) not in self._changes:
            node = live.nodes[position]
            change = sum(map(size, live.writes(node))) - sum(map(size, ending))
            self._changes[key] = live.growth(node, ending), change
        meanwhile, afterwards = self._changes[key]
        return _Partial(
            max(partial.peak, partial.live + meanwhile),
            partial.live + afterwards,
            done,
            tuple(sorted((*(n for n in partial.ready if n != position), *freed))),
            (position, partial),
        )

"""Tunes the layers that would wait long for flash, because they read their weights many times.

The engines' costs are the core's cycles alone. On a chip, a layer may be faster a block of channels
at a time, so that each block's weights stay in the cache until they are done with. Or the second
cheapest engine may win, because it goes through the weights less often.

Layers are tuned to a kind of flash, and not to each chip, so that chips can share their code.
"""

from dataclasses import replace
from typing import NamedTuple

from tmbench.compiler.binding import bind, scratch_bytes
from tmbench.compiler.code import Buffer, Pointer, Step
from tmbench.compiler.lower import lowered
from tmbench.compiler.lowering import Body, Node
from tmbench.compiler.schedule.costs import node_cycles
from tmbench.compiler.schedule.liveness import Liveness
from tmbench.compiler.schedule.search import Schedule
from tmbench.compiler.waits import Access, Banks, Traffic
from tmbench.hardware.chip import Cache

_LEAST_GAIN = 0.003  # of an inference, for which a layer is tuned
# Bytes. A larger cache is taken to be the largest here. Blocks for a smaller one than the smallest
# would have too few channels to be quick.
_CACHE_SIZES = (16384, 8192, 4096)
_SERIAL, _ON_CHIP = 8.0, 0.5  # the cycles for a byte that are usual for each kind of flash


def kind_of_flash(weights: Access) -> Access:
    """The kind of flash to tune for. Behind a large cache, every flash counts as slow."""
    cache = _kind_of_cache(weights.cache)
    dear = (cache and cache.size == _CACHE_SIZES[0]) or weights.cycles > 4 * _ON_CHIP
    return Access(_SERIAL if dear else _ON_CHIP, cache)


def _kind_of_cache(cache: Cache | None) -> Cache | None:
    if cache is None or cache.size < _CACHE_SIZES[-1]:
        return None
    size = next(size for size in _CACHE_SIZES if size <= cache.size)
    # With few ways, code and weights push each other out long before the cache is full.
    ways = 2 if cache.ways in (1, 2) and cache.size < 2 * size else 4
    return Cache(name="cache", holds="both", size=size, line=32, fill=32, ways=ways)


class _Way(NamedTuple):
    node: Node
    cycles: float  # the core's
    waits: float  # for reading weights again

    @property
    def total(self) -> float:
        return self.cycles + self.waits


class Room:
    """Tells which ways to run a layer keep the arena within a limit."""

    def __init__(self, body: Body, limit: int):
        self._live, self._limit = Liveness(body), limit
        self._positions = {node.outputs: position for position, node in enumerate(body.nodes)}

    def excess(self, node: Node) -> int:
        """The bytes by which it is over the limit."""
        return self._live.need(self._positions[node.outputs], node) - self._limit


class Tuner:
    """For one kind of flash, and a model of so many cycles. With a `room`, layers keep to that."""

    def __init__(self, flash: Access, cycles: float, room: Room | None = None):
        self._flash, self._room = flash, room
        self._least_gain = _LEAST_GAIN * cycles
        self._tuned: dict[Node, Node] = {}

    def tuned(self, schedule: Schedule) -> Schedule:
        groups, cycles = list(schedule.groups), schedule.cycles
        for at, group in enumerate(groups):
            if isinstance(group, Node) and not group.bodies:
                if group not in self._tuned:
                    self._tuned[group] = self._fastest(group)
                if (faster := self._tuned[group]) is not group:
                    groups[at], cycles = faster, cycles + node_cycles(faster) - node_cycles(group)
        return Schedule(tuple(groups), cycles)

    def _fastest(self, node: Node) -> Node:
        if all(call.passes == 1 for call in lowered(node).calls):
            return node
        others = [replace(node.cpu, engine_rank=1)]
        if cache := self._flash.cache:  # the other half is for the code
            others.insert(0, replace(node.cpu, most_weights=cache.size // 2))
        best = self._way(node)
        for cpu in others:
            if best.waits > self._least_gain:
                for way in map(self._way, self._fitting(replace(node, cpu=cpu))):
                    best = way if way.total < best.total - self._least_gain else best
        return best.node

    def _fitting(self, node: Node) -> list[Node]:
        """The node itself if it has room, or else those forms of it with less scratch that do."""
        if (room := self._room) is None or (excess := room.excess(node)) <= 0:
            return [node]
        if (left := scratch_bytes(lowered(node).calls) - excess) < 0:
            return []
        cpus = replace(node.cpu, most_scratch=left), replace(node.cpu, lean=True)
        return [less for cpu in cpus if room.excess(less := replace(node, cpu=cpu)) <= 0]

    def _way(self, node: Node) -> _Way:
        pointers = {
            tensor: Pointer(Buffer(tensor.name, tensor.nbytes, "tensor"), tensor.dtype.name)
            for tensor in (*node.inputs, *node.outputs)
            if tensor
        }
        traffic = Traffic([Step(0, (), "", tuple(bind(lowered(node).calls, pointers)))])
        waits = traffic.waits(Banks(code=self._flash, weights=self._flash))
        once = traffic.constant_bytes * self._flash.cycles
        return _Way(node, node_cycles(node), sum(waits.by_constant.values()) - once)

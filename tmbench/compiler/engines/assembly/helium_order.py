"""Puts straight Helium code in an order that keeps the three vector units busy.

A vector instruction holds its unit for two cycles, and another unit can start in the second.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

from tmbench.compiler.engines.assembly.code import Code, flattened

_REGISTER = re.compile(r"\b[rq]\d+\b")
_LOOK_AHEAD = 24  # instructions. More finds little, and takes longer
_ADDRESSES_EARLY = 4  # cycles by which a gather needs its addresses before it starts

# By the start of an instruction's name: its unit, and the cycles until its result can be used.
_TIMING = (
    (("vldr", "vstr", "str"), "memory", 2),
    (("vmla", "vqrdm", "vqdm"), "multiply", 2),
    (("vqmovn",), "integer", 3),
    (("v",), "integer", 1),
    (("",), "", 1),
)


@dataclass(frozen=True)
class _Operation:
    line: str
    unit: str
    holds: int  # cycles for which it holds the unit
    latency: int
    reads: frozenset[str]
    writes: frozenset[str]
    addresses: str  # the vector that a gather takes them from, if any


def _operation(line: str) -> _Operation:
    """The stack counts as one register, which scalar stores write and gathers from it read."""
    name, registers = line.split()[0], _REGISTER.findall(line)
    unit, latency = next((u, late) for starts, u, late in _TIMING if name.startswith(starts))
    stores = "str" in name
    reads, writes = set(registers[0 if stores else 1 :]), set(() if stores else registers[:1])
    if "], #" in line:
        writes.add(registers[1])
    if "[sp" in line:
        writes.add("stack")
    if "[q" in line:
        reads.add("stack")
    if name.startswith(("vqmovn", "vqrdmlash", "vqdmlah", "vorr")):
        reads.add(registers[0])
    holds = 2 if name.startswith("v") else 1
    addresses = next((name for name in registers[1:] if unit == "memory" and name[0] == "q"), "")
    return _Operation(line, unit, holds, latency, frozenset(reads), frozenset(writes), addresses)


def in_good_order(code: Code) -> list[str]:
    """The code may have no label, branch or predicate, and may not use the flags."""
    return _ordered(tuple(flattened(code)))


@lru_cache(256)  # the scheduler plans each layer many times
def _ordered(lines: tuple[str, ...]) -> list[str]:
    """Of the instructions that could come next, it takes the first that can start soonest."""
    waiting = [_operation(line) for line in lines]
    ready: defaultdict[str, int] = defaultdict(int)  # the cycle, of each register and unit
    ordered, now = [], 0

    def start(operation: _Operation) -> int:
        inputs = [ready[name] for name in operation.reads]
        if operation.addresses and ready[operation.addresses]:
            inputs.append(ready[operation.addresses] + _ADDRESSES_EARLY)
        return max(now, ready[operation.unit], *inputs)

    while waiting:
        read: set[str] = set()
        written: set[str] = set()
        free = []
        for operation in waiting[:_LOOK_AHEAD]:
            if not (operation.reads & written or operation.writes & (read | written)):
                free.append(operation)
            read |= operation.reads
            written |= operation.writes
        chosen = min(free, key=start)
        waiting.remove(chosen)
        ordered.append(chosen.line)
        now = start(chosen)
        ready[chosen.unit] = now + chosen.holds
        for position, name in enumerate(sorted(chosen.writes)):
            is_result = position == 0 and name != "stack"
            ready[name] = now + (chosen.latency if is_result else 1)
        now += 1
    return ordered

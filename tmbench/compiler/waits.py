"""Estimates the cycles that a program waits for a chip's memory, without running it.

The program reads blocks: each kernel's code, each constant and each buffer. An inference starts
with empty caches, so it waits for every block once. It waits for a block again if more than the
cache holds has gone through that cache since the block was last read.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from tmbench.compiler.code import Buffer, Pointer, Run, Statement, Step, Turns, aligned, steps
from tmbench.compiler.lowering import Assembly
from tmbench.hardware.chip import Cache
from tmbench.model.graph import Array

# Bytes of code, from the sizes of the kernels of four public models on four cores.
_LINE_BYTES, _AROUND_ASSEMBLY = 4, 150  # a line of assembly, and the C++ that calls it
_WEIGHTED_KERNEL, _OTHER_KERNEL, _COPY = 1500, 350, 90  # in C++
_UNROLLED_KERNELS = {"engines/scalar_chunks.h": 5000}


class Access(NamedTuple):
    """What it costs to read from one bank."""

    cycles: float = 0  # for each byte that the cache does not hold
    cache: Cache | None = None


class Banks(NamedTuple):
    """Where each kind of block lies."""

    code: Access = Access()
    weights: Access = Access()
    arena: Access = Access()
    copies: Access = Access()  # of weights, in RAM


_CODE, _WEIGHTS, _ARENA, _COPIES = range(4)  # the positions in `Banks`


class ChipMemory(Protocol):
    """What the compiler needs to know of a chip. Sizes are in bytes, by the name of the part."""

    def banks(self, sizes: Mapping[str, int]) -> Banks | None:
        """None if the chip does not hold these parts."""

    @property
    def slowdown_in_ram(self) -> float | None:
        """The share by which code is slower in RAM than in a cache. None if it cannot go there."""

    def rooms_for_copies(self, sizes: Mapping[str, int]) -> Sequence[int]:
        """The bytes that these parts leave free, in each place that an array could have."""


@dataclass(frozen=True)
class Waits:
    """Estimated cycles."""

    total: float
    by_constant: Mapping[bytes, float]
    by_loop: Mapping[Assembly, float]


def share_missed(between: Array, cache: Cache | None) -> Array:
    """Of a block that is read again, after `between` bytes went through the cache, its own
    included. The fewer ways a cache has, the sooner some blocks push each other out, and the
    longer others are spared."""
    if cache is None:
        return np.ones_like(between)
    spread = 1 / (cache.ways or cache.size // cache.line)
    crowded = np.clip((between / cache.size - 1 + spread) / (2 * spread), 0, 1)
    # It rises slowly at first, because the lines of one block do not push each other out.
    return np.asarray(crowded**2 * (3 - 2 * crowded))


class Traffic:
    """What some statements read. That does not depend on the chip, so it is worked out once."""

    def __init__(self, statements: Sequence[Statement]):
        self._statements = statements
        self._priced: dict[Banks, Waits] = {}

    @cached_property
    def _reads(self) -> "_Reads":
        reads = _Reads()
        for statement in self._statements:
            if isinstance(statement, Turns):
                reads.add_chain(statement)
            else:
                for step in steps([statement]):
                    reads.add_step(step)
        return reads

    @cached_property
    def constant_bytes(self) -> int:
        return sum(aligned(len(constant)) for constant in self._reads.constants)

    @cached_property
    def assumed_waits(self) -> float:
        """The cycles of the engines' estimates that a core without wait states does not take."""
        if not any(run.assumed_waits for step in steps(self._statements) for run in step.runs):
            return 0
        return sum(self._reads.assumed_waits.values())

    def cycles_in(self, loop: Assembly) -> float:
        """The core's cycles in that code, at most."""
        return self._reads.work[loop]

    def waits(
        self, banks: Banks, copies: Collection[bytes] = (), loops: Collection[Assembly] = ()
    ) -> Waits:
        """The constants in `copies` and the code in `loops` are read from RAM."""
        if copies or loops:
            return self._waits(banks, copies, loops)
        if banks not in self._priced:
            self._priced[banks] = self._waits(banks, (), ())
        return self._priced[banks]

    def _waits(self, banks: Banks, copies: Collection[bytes], loops: Collection[Assembly]) -> Waits:
        reads = self._reads
        sizes, kinds, (blocks, times, spans), (span_of, member) = reads.arrays
        kinds = kinds.copy()
        kinds[[reads.constants[constant] for constant in copies]] = _COPIES
        kinds[[reads.loops[loop] for loop in loops]] = _COPIES
        cycles = np.zeros(len(sizes))
        for kind, access in enumerate(banks):
            if not access.cycles:
                continue
            sharing = np.array([bank.cycles > 0 and bank.cache == access.cache for bank in banks])
            cached = sizes * sharing[kinds]
            between = np.bincount(span_of, cached[member], len(reads.spans)).astype(float)
            between[_SINCE_START], between[_ANYTHING] = np.inf, cached.sum()
            misses = times * share_missed(between, access.cache)[spans]
            cycles += (
                np.bincount(blocks, misses, len(sizes)) * sizes * (kinds == kind) * access.cycles
            )
        each = cycles.tolist()
        # Some engines' estimates of the core's cycles already hold waits, which a copy removes.
        assumed = reads.assumed_waits
        by_constant = {
            constant: each[at] + (0 if constant in copies or not each[at] else assumed[constant])
            for constant, at in reads.constants.items()
        }
        return Waits(
            sum(each) - sum(assumed[constant] for constant in copies),
            by_constant,
            {loop: each[at] for loop, at in reads.loops.items()},
        )


_SINCE_START, _ANYTHING = 0, 1  # the spans of a block's first read, and of one in a later layer


class _Reads:
    """Each read has a span: the blocks that were read since its own block last was."""

    def __init__(self) -> None:
        self.constants: dict[bytes, int] = {}
        self.loops: dict[Assembly, int] = {}
        self.work: defaultdict[Assembly, float] = defaultdict(float)
        self.assumed_waits: defaultdict[bytes, float] = defaultdict(float)
        self.spans: dict[frozenset[int] | int, int] = {n: n for n in (_SINCE_START, _ANYTHING)}
        self._numbers: dict[Hashable, int] = {}
        self._sizes: list[float] = []
        self._kinds: list[int] = []
        self._seen: set[int] = set()
        self._times: Counter[tuple[int, int]] = Counter()  # by block and span

    @cached_property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        """Of each block its size and kind; of each read its block, times and span; and the pairs
        of a span and a block in it."""
        reads = [(block, times, span) for (block, span), times in self._times.items()]
        members = [
            (number, block)
            for span, number in self.spans.items()
            if isinstance(span, frozenset)
            for block in span
        ]
        return (
            np.array(self._sizes, float),
            np.array(self._kinds, int),
            np.array(reads, int).reshape(-1, 3).T,
            np.array(members, int).reshape(-1, 2).T,
        )

    def add_step(self, step: Step) -> None:
        in_flash = self._in_flash(step.runs)
        self._read_first(in_flash)
        if len(step.runs) > 1:  # an LSTM's calls take turns, and read the same weights again
            calls = Counter(block for run in step.runs for block in self._in_flash([run]))
            for block, count in calls.items():
                if count > 1 and self._kinds[block] == _WEIGHTS:
                    self._read_again([block], in_flash, count - 1)
        self._read_again(buffers := self._buffers(step, 1), buffers, 1)
        self._add_passes(step, 1)
        self._add_work(step, 1)

    def add_chain(self, chain: Turns) -> None:
        order = [number for number, _ in chain.order]
        turns = Counter(order)
        in_flash = [self._in_flash(step.runs) for step in chain.steps]
        blocks = [
            (in_flash[number] - self._read_in_parts(step)) | self._buffers(step, turns[number])
            for number, step in enumerate(chain.steps)
        ]
        self._read_first(frozenset().union(*in_flash))
        for number, step in enumerate(chain.steps):
            self._add_passes(step, turns[number])
            self._add_work(step, turns[number])
        for (number, others), times in _steps_between(order).items():
            span = blocks[number].union(*(blocks[other] for other in others))
            self._read_again(blocks[number], span, times)

    def _add_passes(self, step: Step, turns: int) -> None:
        for run in step.runs:
            if run.assumed_waits and (stored := _constants(run)):
                self.assumed_waits[stored[0]] += run.assumed_waits * turns
            if run.passes > 1:
                span = self._in_flash([run])
                constants = (block for block in span if self._kinds[block] == _WEIGHTS)
                self._read_again(constants, span, (run.passes - 1) * turns)

    def _add_work(self, step: Step, turns: int) -> None:
        for run in step.runs:
            for loop in _loops(run):
                self.work[loop] += step.cycles * turns / len(step.runs)

    def _read_first(self, blocks: frozenset[int]) -> None:
        self._times.update((b, _ANYTHING if b in self._seen else _SINCE_START) for b in blocks)
        self._seen |= blocks

    def _read_again(self, blocks: Iterable[int], span: frozenset[int], times: int) -> None:
        number = self.spans.setdefault(span, len(self.spans))
        for block in blocks:
            self._times[block, number] += times

    def _in_flash(self, runs: Iterable[Run]) -> frozenset[int]:
        found = set()
        for run in runs:
            found.add(self._block(_code_key(run), _CODE, _compiled_bytes(run)))
            for loop in _loops(run):
                self.loops[loop] = self._block(loop, _CODE, loop_bytes(loop))
                found.add(self.loops[loop])
            for constant in _constants(run):
                self.constants[constant] = self._block(constant, _WEIGHTS, len(constant))
                found.add(self.constants[constant])
        return frozenset(found)

    def _read_in_parts(self, step: Step) -> set[int]:
        """The constants of which each turn reads only its own rows, so none is read again."""
        return {self.constants[p.to] for p in _pointers(step) if p.row and isinstance(p.to, bytes)}

    def _buffers(self, step: Step, turns: int) -> frozenset[int]:
        """Each turn of a chain touches only its own rows of a whole tensor."""
        return frozenset(
            self._block((p.to, step), _ARENA, p.to.size / turns)
            if p.row and p.to.kind == "tensor"
            else self._block(p.to, _ARENA, p.to.size)
            for p in _pointers(step)
            if isinstance(p.to, Buffer)
        )

    def _block(self, key: Hashable, kind: int, size: float) -> int:
        if key not in self._numbers:
            self._numbers[key] = len(self._sizes)
            self._sizes.append(size)
            self._kinds.append(kind)
        return self._numbers[key]


def _steps_between(order: Iterable[int]) -> Counter[tuple[int, frozenset[int]]]:
    """How often each step runs again with just these other steps since its last turn."""
    found: Counter[tuple[int, frozenset[int]]] = Counter()
    latest_first: list[int] = []
    for number in order:
        if number in latest_first:
            position = latest_first.index(number)
            found[number, frozenset(latest_first[:position])] += 1
            del latest_first[position]
        latest_first.insert(0, number)
    return found


def _pointers(step: Step) -> list[Pointer]:
    return [a for run in step.runs for a in run.arguments if isinstance(a, Pointer)]


def _constants(run: Run) -> list[bytes]:
    return [a.to for a in run.arguments if isinstance(a, Pointer) and isinstance(a.to, bytes)]


def _loops(run: Run) -> list[Assembly]:
    return [value for value in run.parameters.values() if isinstance(value, Assembly)]


def loop_bytes(loop: Assembly) -> int:
    """At most, with the call and the return that it needs in RAM."""
    return _LINE_BYTES * (len(loop.lines) + 2)


def _compiled_bytes(run: Run) -> float:
    """Of its C++. Roughly, since only the C++ compiler knows."""
    if run.header in ("copy.h", "bytes.h"):
        return _COPY
    if _loops(run):
        return _AROUND_ASSEMBLY
    weighted = run.header in ("conv.h", "depthwise.h") or run.header.startswith("engines/")
    return _UNROLLED_KERNELS.get(run.header, _WEIGHTED_KERNEL if weighted else _OTHER_KERNEL)


def _code_key(run: Run) -> Hashable:
    """Calls with equal parameters share their code."""
    return run.kernel, _hashable(run.parameters)


def _hashable(parameters: Mapping[str, Any]) -> Hashable:
    return tuple(_hashable(v) if isinstance(v, dict) else v for v in parameters.values())

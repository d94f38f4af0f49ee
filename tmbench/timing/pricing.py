"""Works out the cycles of each event that the plugin counted, and assigns them to instructions."""

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tmbench.timing import memory
from tmbench.timing.cores.rules import Cost, Executed, Rules
from tmbench.timing.disassembly import Listing
from tmbench.timing.instructions import Instruction
from tmbench.timing.memory import ChipLayout, Part
from tmbench.timing.trace import Counted, Trace

INSTRUCTIONS, ISSUE, PIPELINE, MEMORY = range(4)  # the columns of a table of prices
Prices = NDArray[np.float64]  # a row for each of a trace's keys
_Costs = list[tuple[Instruction, Cost]]


class _Entry(NamedTuple):
    """How a stretch of code was entered, as far as the pipeline still remembers."""

    history: int  # the address of the first instruction before the jump that still matters
    branch_end: int
    start: int
    looping: bool
    end: int | None  # only for rules by which a cost depends on the instructions that follow


class Stall(NamedTuple):
    """The cycles lost each time that one counted event occurs, and the instructions that share
    them.
    """

    key: int
    instructions: Sequence[Instruction]
    reason: str
    cycles: float


class Crossing(NamedTuple):
    """An access that overlaps the next one, unless the two go to different banks."""

    key: int
    instruction: Instruction
    first: str
    second: str


@dataclass(frozen=True)
class CorePrices:
    """The costs that depend only on the core, and not on the chip's memory."""

    trace: Trace
    listing: Listing
    edges: dict[int, _Costs]  # by key
    unknown: dict[int, list[Instruction]]  # by key: the instructions that the rules do not know
    unaligned: list[Stall]
    table: Prices
    counts_for: Callable[[int], bool]  # false for an address in the harness
    # What buses.py has found for each way that chips wire their buses. Most wire them alike.
    clashes: dict[Hashable, list[Stall]] = field(default_factory=dict)

    @cached_property
    def preloading(self) -> list[int]:
        """The keys of the edges that have a PLD."""
        preloads = [found.address for found in self.listing if found.name == "pld"]
        return [key for key in self.edges if _among(preloads, *self.trace.keys[key][1:3])]

    @cached_property
    def by_stretch(self) -> dict[tuple[int, ...], _Costs]:
        """The costs of the edges, by the start and the end of their code."""
        return {tuple(self.trace.keys[key][1:3]): costs for key, costs in self.edges.items()}


def price_core(
    trace: Trace, listing: Listing, rules: Rules, counts_for: Callable[[int], bool]
) -> CorePrices:
    usual = _usual_successors(trace, listing)
    table = np.zeros((len(trace.keys), 4))
    edges: dict[int, _Costs] = {}
    unknown: dict[int, list[Instruction]] = {}
    for entry, ends in _by_entry(trace, listing, rules, counts_for).items():
        longest = _costs_from(entry, max(ends), listing, rules, usual)
        addresses = [found.address for found, _ in longest]
        issue = [0, *itertools.accumulate(cost.issue for _, cost in longest)]
        stalls = [0, *itertools.accumulate(sum(cost.stalls.values()) for _, cost in longest)]
        not_known = [found for found, cost in longest if not cost.known]
        for end, keys in ends.items():
            count = bisect.bisect_left(addresses, end)
            costs = longest[:count]
            for key in keys:
                edges[key], table[key] = costs, (count, issue[count], stalls[count], 0)
                if not_known:
                    unknown[key] = [found for found in not_known if found.address < end]
    edges = dict(sorted(edges.items()))

    unaligned = []
    for key, (address, offset, _, _) in trace.keys_of(Counted.UNALIGNED):
        if counts_for(address) and (found := listing.at(address)):
            table[key, PIPELINE] = cycles = rules.unaligned(found, offset)
            unaligned.append(Stall(key, (found,), "unaligned data", cycles))
    return CorePrices(trace, listing, edges, unknown, unaligned, table, counts_for)


def _by_entry(
    trace: Trace, listing: Listing, rules: Rules, counts_for: Callable[[int], bool]
) -> dict[_Entry, dict[int, list[int]]]:
    """Groups the edges' keys by how they enter their code, and then by where they leave it.

    Edges with the same entry cost the same as far as each goes, so only the longest is priced.
    """
    found: defaultdict[_Entry, dict[int, list[int]]] = defaultdict(dict)
    for key, (start, end, before_start, before_end) in trace.keys_of(Counted.EDGE):
        if counts_for(start):
            before = listing.last(rules.history, before_start, before_end)
            history = before[0].address if before else before_end
            looping, only_end = before_start >= start, end if rules.looks_ahead else None
            entry = _Entry(history, before_end, start, looping, only_end)
            found[entry].setdefault(end, []).append(key)
    return found


def _costs_from(
    entry: _Entry, end: int, listing: Listing, rules: Rules, usual: Mapping[int, int]
) -> _Costs:
    before = listing.between(entry.history, entry.branch_end)
    code = listing.between(entry.start, end)
    steps = list(map(Executed, before + code))
    for index, (first, second) in enumerate(itertools.pairwise(before + code), 1):
        if first.address in usual:
            jumped, surprise = index == len(before), usual[first.address] != second.address
            steps[index] = Executed(second, jumped, surprise, jumped and entry.looping)
    return list(zip(code, itertools.islice(rules.costs(steps), len(before), None), strict=True))


def _usual_successors(trace: Trace, listing: Listing) -> dict[int, int]:
    """Finds where each branch goes most often, which is what a branch predictor learns."""
    stretches: Counter[tuple[int, int]] = Counter()
    outcomes: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for key, (start, end, before_start, before_end) in trace.keys_of(Counted.EDGE):
        stretches[start, end] += trace.totals[key]
        for branch in listing.last(1, before_start, before_end):
            outcomes[branch.address][start] += trace.totals[key]
    branches = sorted(outcomes)
    following = {found.address: found.address + found.size for found in listing}
    for (start, end), count in stretches.items():
        for passed in _among(branches, start, end):
            if following[passed] < end:
                outcomes[passed][following[passed]] += count
    return {
        address: max(counts, key=lambda target: (counts[target], target))
        for address, counts in outcomes.items()
    }


def _among(addresses: Sequence[int], start: int, end: int) -> Sequence[int]:
    """Returns those of the sorted addresses that lie from `start` up to `end`."""
    return addresses[bisect.bisect_left(addresses, start) : bisect.bisect_left(addresses, end)]


def memory_stalls(
    core: CorePrices, layout: ChipLayout, crossings: Sequence[Crossing], simulated: int
) -> Iterator[Stall]:
    """Yields the waits for memory. `simulated` is this layout's number in the plugin's settings."""
    trace, banks, edge_of = core.trace, layout.chip.banks, core.by_stretch
    code_costs = [memory.miss_cost(layout, bank, "code") for bank in banks]
    data_costs = [memory.miss_cost(layout, bank, "data") for bank in banks]
    for counted in (Counted.JUMP_FETCH, Counted.LINEAR_FETCH):
        for key, (which, index, start, end) in trace.keys_of(counted):
            if which != simulated or (start, end) not in edge_of:
                continue
            bank, code = banks[index], core.listing.between(start, end)
            cycles = code_costs[index]
            if counted == Counted.JUMP_FETCH:
                code = code[:1]
            elif bank.prefetch:
                cycles_at = {found.address: cost.cycles for found, cost in edge_of[start, end]}
                cycles = memory.prefetch_cost(layout, bank, cycles_at)
            yield Stall(key, code, f"code from {bank.name}", cycles)

    for key, (which, index, address, _) in trace.keys_of(Counted.DATA_WAIT):
        if which == simulated and core.counts_for(address) and (found := core.listing.at(address)):
            yield Stall(key, (found,), f"data from {banks[index].name}", data_costs[index])

    for key, found, first, second in crossings:
        if layout.banks[first].name != layout.banks[second].name:
            yield Stall(key, (found,), "next access is to another bank", 1)


def parts_accessed(core: CorePrices, parts: Sequence[Part]) -> dict[int, str]:
    """Maps each instruction's address to the part that it accesses, judged by its first access."""
    return {
        instruction: memory.part_at(parts, address)
        for _, (instruction, address, _, _) in core.trace.keys_of(Counted.FIRST_ACCESS)
    }


def crossings_of(core: CorePrices, part_of: Mapping[int, str]) -> list[Crossing]:
    return [
        Crossing(key, found, first, second)
        for key, costs in core.edges.items()
        for found, cost in costs
        if cost.overlaps_next
        and (first := part_of.get(found.address))
        and (second := part_of.get(found.address + found.size))
        and first != second
    ]


def with_memory(core: CorePrices, stalls: Sequence[Stall]) -> Prices:
    table = core.table.copy()
    keys = np.array([stall.key for stall in stalls], int)
    cycles = np.round(np.array([stall.cycles for stall in stalls]) * 1024) / 1024  # for exact sums
    np.add.at(table[:, MEMORY], keys, cycles)
    return table

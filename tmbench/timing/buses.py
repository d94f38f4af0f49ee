"""What happens on a chip's buses while the core runs: loads that delay fetches, and preloads."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from tmbench.hardware.chip import Bank
from tmbench.timing.cores.rules import Cost
from tmbench.timing.instructions import Instruction
from tmbench.timing.memory import ChipLayout, Part, part_at
from tmbench.timing.pricing import CorePrices, Stall
from tmbench.timing.trace import Counted

SHARED_BUS = "bus shared with code"  # the reason of such a stall
_SYSTEM_BUS = 0x20000000  # lower addresses take the code bus
_WORDS_AHEAD = 2  # of code, that the M33 can have fetched before it needs them
_FETCH_LEAD = 2  # a load delays the fetch of the instruction that comes this many after it


def bus_clashes(
    core: CorePrices, layout: ChipLayout, part_of: Mapping[int, str], parts: Sequence[Part]
) -> list[Stall]:
    """The cycles in which a Cortex-M33 has no code, because a load or a store had the bus.

    `part_of` gives the part that each instruction accesses, by its address.
    """
    banks = layout.banks
    # Most code lies in the part "code", and some among the variables.
    shares = {
        (code, part): _share_that_clashes(layout, banks[code], banks[part])
        for code in banks
        for part in banks
    }
    if (wiring := tuple(shares.items())) not in core.clashes:
        core.clashes[wiring] = list(_clashes(core, shares, part_of, parts))
    return core.clashes[wiring]


def _clashes(
    core: CorePrices,
    shares: Mapping[tuple[str, str], float],
    part_of: Mapping[int, str],
    parts: Sequence[Part],
) -> Iterator[Stall]:
    @cache
    def clashing_with(code: str) -> dict[int, float]:
        return {at: shares[code, part] for at, part in part_of.items() if shares[code, part]}

    for key, costs in core.edges.items():
        clashing = clashing_with(part_at(parts, costs[0][0].address)) if costs else {}
        if any(found.address in clashing for found, _ in costs):
            for found, cycles in _late_fetches(costs, clashing):
                yield Stall(key, (found,), SHARED_BUS, cycles)


def _share_that_clashes(layout: ChipLayout, code: Bank, bank: Bank) -> float:
    if layout.chip.separate_buses:  # then only a bank can clash, and it is striped in two
        return 0.5 if bank.name == code.name else 0
    return 1 if _on_code_bus(bank) == _on_code_bus(code) else 0


def _on_code_bus(bank: Bank) -> bool:
    return not bank.writable if bank.origin is None else bank.origin < _SYSTEM_BUS


def _late_fetches(
    costs: Sequence[tuple[Instruction, Cost]], clashing: Mapping[int, float]
) -> Iterator[tuple[Instruction, float]]:
    """Each access that delays a fetch, with the cycles lost.

    The bus moves one word a cycle, so fetching gets ahead only during stalls and short
    instructions.
    """
    ahead: float = 0  # a taken branch leaves nothing fetched
    for index, (found, cost) in enumerate(costs):
        cycles = cost.cycles - cost.stalls.get("taken branch", 0)
        ahead = max(ahead + cycles - found.size / 4, 0)
        if index >= _FETCH_LEAD:
            access = costs[index - _FETCH_LEAD][0]
            ahead -= clashing.get(access.address, 0) * access.words
            if ahead < 0:
                yield access, -ahead
        ahead = min(max(ahead, 0), _WORDS_AHEAD)


def after_preloads(core: CorePrices, layout: ChipLayout, stalls: Sequence[Stall]) -> list[Stall]:
    """Shortens the waits of the loads that a PLD runs ahead of.

    No emulator tells a PLD's address. So it serves the loads of its own stretch of code that have
    its base register, if it is at least a line ahead of them. The line then fills while that code
    runs. One line fills at a time, and each needs a PLD of its own.
    """
    line = max((cache.line for cache in layout.chip.caches if cache.holds != "code"), default=0)
    served = {key: loads for key in core.preloading if (loads := _served(core.edges[key], line))}
    if not line or not served:
        return list(stalls)
    counts = core.trace.totals
    waits: defaultdict[int, list[Stall]] = defaultdict(list)  # by the load's address
    data_waits = {key: fields[1] for key, fields in core.trace.keys_of(Counted.DATA_WAIT)}
    for stall in stalls:
        if stall.key in data_waits and layout.chip.banks[data_waits[stall.key]].caches:
            waits[stall.instructions[0].address].append(stall)

    # A load can be in several stretches, such as a loop's first pass and its later ones.
    runs: Counter[int] = Counter()
    for key, costs in core.edges.items():
        runs.update({found.address: counts[key] for found, _ in costs if found.address in waits})
    hidden: defaultdict[int, float] = defaultdict(float)  # for each miss, by the stall's key
    for key, loads in served.items():
        mine = [(s, counts[key] / runs[at]) for at in loads if runs[at] for s in waits[at]]
        if misses := sum(counts[stall.key] * share for stall, share in mine):
            work = counts[key] * sum(cost.cycles for _, cost in core.edges[key])
            preloads = counts[key] * sum(found.name == "pld" for found, _ in core.edges[key])
            for stall, share in mine:
                saved = min(stall.cycles * min(preloads / misses, 1), work / misses)
                hidden[stall.key] += saved * share
    return [stall._replace(cycles=stall.cycles - hidden.get(stall.key, 0)) for stall in stalls]


def _served(costs: Sequence[tuple[Instruction, Cost]], line: int) -> list[int]:
    """The addresses of the loads in this stretch that one of its PLDs runs ahead of."""
    offsets = {
        found.reads[0]: found.constant
        for found, _ in costs
        if found.name == "pld" and len(found.reads) == 1 and found.constant
    }
    return [
        found.address
        for found, _ in (costs if offsets else ())
        if "load" in found.kind
        and found.addresses[0] in offsets
        and offsets[found.addresses[0]] - (found.constant or 0) >= line
    ]

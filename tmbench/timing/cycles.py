"""Prices a recording: its cycles on a bare core or on a chip, with their error band."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tmbench.results.notes import Note
from tmbench.results.timing import Band, Cycles, FunctionCycles
from tmbench.timing import buses, pricing, profile
from tmbench.timing.cores import RULES_VERSION
from tmbench.timing.evidence import in_whole_per_cent
from tmbench.timing.memory import ChipLayout, Layouts, memory_of
from tmbench.timing.pricing import INSTRUCTIONS, ISSUE, MEMORY, CorePrices, Prices, Stall
from tmbench.timing.recording import Execution, Recording
from tmbench.timing.shares import apportion
from tmbench.timing.trace import Counted, Counts, NoCycles

LISTING = "cycles.txt"

# Where a chip's memory was not checked against a board, the band is wider: by this share of the
# cycles spent waiting for memory, and by at least this share of the total.
_SHARE_OF_WAITS, _LEAST_WIDENING = 0.5, 0.05

# For each IF or WHILE that the input decides, the rows of the layers inside it.
Branches = Sequence[Sequence[int]]


class LayerCycles(NamedTuple):
    cycles: int
    pipeline_stalls: int
    memory_stalls: int


@dataclass(frozen=True)
class Timing:
    cycles: Cycles | None = None
    why_not: str | None = None
    layers: Mapping[int, LayerCycles] = field(default_factory=dict)  # those that ran, by index
    instructions: tuple[int, ...] = ()  # of each inference or call
    notes: tuple[Note, ...] = ()
    weight_waits: int = 0  # the cycles in which loads of weights waited, or held up the code
    worst_case_ticks: int | None = None  # if no input is 0, where that was timed


@dataclass(frozen=True)
class _Bill:
    """A recording at one set of prices."""

    stalls: Sequence[Stall]
    prices: Prices
    sums: Sequence[Sequence[int]]  # of each inference, by the columns of `prices`

    @property
    def totals(self) -> list[int]:
        return [sum(figures[ISSUE:]) for figures in self.sums]

    @property
    def dearest(self) -> int:
        return int(np.argmax(self.totals))


def price(
    recording: Recording, layouts: Layouts, branches: Branches = (), listing: Path | None = None
) -> Timing:
    """With `listing`, it also prices each function, and lists each instruction in that file."""
    ran = recording.execution
    if isinstance(ran, NoCycles):
        return Timing(why_not=str(ran))
    try:
        trace, bill = ran.trace, _bill(ran, layouts.own)
    except NoCycles as reason:
        return Timing(why_not=str(reason))
    total, counts = max(bill.totals), trace.inferences[bill.dearest]
    instructions, *shares = bill.sums[bill.dearest]

    functions: tuple[FunctionCycles, ...] = ()
    if listing:
        lines = profile.lines_of(counts, ran.core, bill.stalls, ran.elf)
        listing.write_text(profile.listing_of(lines), encoding="utf-8")
        functions = profile.functions_of(lines, shares)
    unknown, unknown_runs = _unknown(ran.core, counts)
    error = ran.rules.error + unknown_runs / instructions
    least, most = _ends(ran, layouts.own, bill, error, branches)
    cycles = Cycles(
        total=total,
        error=in_whole_per_cent(max(most - total - 1, total - least - 1) / total),
        memory=layouts.own is not None,
        band=_band(ran, layouts, (least, most), error, branches),
        rules=RULES_VERSION,
        instructions=instructions,
        pipeline_stalls=shares[1],
        memory_stalls=shares[2],
        samples=tuple(bill.totals),
        unknown_instructions=unknown,
        functions=functions,
    )
    layers = {}
    if trace.profiles:  # the inferences go through the samples round after round
        layers = _layers(trace.profiles[bill.dearest % len(trace.profiles)], bill.prices, shares)
    counted = tuple(figures[INSTRUCTIONS] for figures in bill.sums)
    notes = _notes(layouts.own, unknown, unknown_runs)
    return Timing(cycles, None, layers, counted, notes, _weight_waits(ran, bill, counts))


def _weight_waits(ran: Execution, bill: _Bill, counts: Counts) -> int:
    loads = {at for at, part in ran.parts_accessed.items() if part in ("weights", "copies")}
    data_waits = {key for key, _ in ran.core.trace.keys_of(Counted.DATA_WAIT)}
    stalls = [
        stall
        for stall in bill.stalls
        if (stall.key in data_waits or stall.reason == buses.SHARED_BUS)
        and stall.instructions[0].address in loads
    ]
    return int(_priced(counts, pricing.with_memory(ran.core, stalls))[:, MEMORY].sum())


def _bill(ran: Execution, layout: ChipLayout | None) -> _Bill:
    stalls = []
    if layout:
        simulated = ran.memories.index(memory_of(layout, ran.parts))
        stalls = list(pricing.memory_stalls(ran.core, layout, ran.crossings, simulated))
        if ran.rules.preloads:
            stalls = buses.after_preloads(ran.core, layout, stalls)
        if ran.rules.shares_buses:
            stalls += buses.bus_clashes(ran.core, layout, ran.parts_accessed, ran.parts)
    prices = pricing.with_memory(ran.core, stalls)
    inferences = ran.core.trace.inferences
    return _Bill(
        stalls, prices, [[round(x) for x in _priced(c, prices).sum(0)] for c in inferences]
    )


def _ends(
    ran: Execution, layout: ChipLayout | None, bill: _Bill, error: float, branches: Branches
) -> tuple[int, int]:
    """The least and the most cycles. `error` is that of the core's rules."""
    fastest = slowest = certain = bill
    if layout and layout.uncertain_banks:
        ends = (replace(layout, within_range=end) for end in (0, 1, None))
        fastest, slowest, certain = (_bill(ran, end) for end in ends)
    least = max(fastest.totals)
    if layout and (layout.chip.memory != "checked" or layout.uncertain_banks):
        # `certain` leaves out waits that are known only as a range, since the band already spans
        # that range.
        waiting = certain.sums[certain.dearest][MEMORY] / least
        error += max(_LEAST_WIDENING, _SHARE_OF_WAITS * waiting)
    error = in_whole_per_cent(error)
    most = max(slowest.totals) + _dearer_branches(ran.core, slowest, branches)
    return round(least * max(1 - error, 0)), round(most * (1 + error))


def _band(
    ran: Execution, layouts: Layouts, ends: tuple[int, int], error: float, branches: Branches
) -> Band:
    least, most = ends
    if own := layouts.own:
        if own.overclocked:
            return Band(kind="overclocked", least=least, most=most)
        uncertain = bool(own.uncertain_banks)
        return Band(kind="memory_range" if uncertain else "known_memory", least=least, most=most)
    if layouts.any_of is None:
        return Band(kind="bare_core", least=least, most=most)
    if not layouts.any_of:
        return Band(kind="no_chip", least=least, most=most)
    most, name = max(
        (_ends(ran, other, _bill(ran, other), error, branches)[1], other.chip.name)
        for other in layouts.any_of
    )
    return Band(kind="any_chip", least=least, most=most, slowest_chip=name)


def _dearer_branches(core: CorePrices, bill: _Bill, branches: Branches) -> int:
    """The extra cycles if one input took the slowest path seen through every IF and WHILE."""
    profiles, extra = core.trace.profiles, 0
    for rows in branches if profiles else ():
        inside = (counts[np.isin(counts["layer"], rows)] for counts in profiles)
        costs = [_priced(counts, bill.prices)[:, ISSUE:].sum() for counts in inside]
        extra += round(max(costs) - costs[bill.dearest % len(costs)])
    return extra


def _priced(counts: Counts, prices: Prices) -> Prices:
    priced: Prices = prices[counts["id"]] * counts["count"][:, np.newaxis]
    return priced


def _layers(counts: Counts, prices: Prices, totals: Sequence[int]) -> dict[int, LayerCycles]:
    """Divides the inference's cycles among its layers.

    Timing a layer disturbs it a little, so the layers' own counts give only the proportions.
    """
    indices, positions = np.unique(counts["layer"], return_inverse=True)
    sums = np.zeros((len(indices), 4))
    np.add.at(sums, positions, _priced(counts, prices))
    shares = apportion(totals, sums[:, ISSUE:].tolist())
    return {
        index: LayerCycles(issue + pipeline + memory, pipeline, memory)
        for index, (issue, pipeline, memory) in zip(indices.tolist(), shares, strict=True)
    }


def _unknown(core: CorePrices, counts: Counts) -> tuple[tuple[str, ...], int]:
    names, runs = set(), 0
    for key, _, times in counts[np.isin(counts["id"], list(core.unknown))].tolist():
        for instruction in core.unknown[key]:
            names.add(instruction.text.partition(" ")[0] or "(undefined)")
            runs += times
    return tuple(sorted(names)), runs


def _notes(layout: ChipLayout | None, unknown: Sequence[str], runs: int) -> tuple[Note, ...]:
    notes = []
    if unknown:
        said = (
            f"The timing rules do not know {', '.join(unknown)}. The cycles count one for each "
            f"such instruction ({runs:,} ran), which may be too few."
        )
        notes.append(Note("cycles", said))
    if layout and layout.uncertain_banks:
        ranges = " and ".join(
            "{} ({:.3g} to {:.3g})".format(bank.name, *layout.wait_range(bank))
            for bank in layout.uncertain_banks
        )
        said = (
            f"The wait states of {layout.chip.name}'s {ranges} are known only as a range. The "
            "figures take its middle, and the error band reaches both of its ends."
        )
        notes.append(Note("wait_states", said))
    return tuple(notes)

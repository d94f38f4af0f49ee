"""Where an image lies on a chip, and what waiting for those banks costs.

An image is linked for a simulator's addresses, whatever the chip. So its parts, not its addresses,
say which bank an access goes to, and one run can be priced for many chips.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from tmbench.firmware.banks import DoesNotFit, Needs, assign
from tmbench.firmware.elf import Elf, Section
from tmbench.hardware.chip import Bank, Cache, Chip
from tmbench.hardware.chips import chips_with
from tmbench.hardware.target import Target
from tmbench.results import Placed

_MOST_FILLS_IN_A_LINE = 32  # the plugin keeps a bit for each
_DEVICES = 0xE0000000  # the core's own registers start here


class Part(NamedTuple):
    """Addresses of the image that hold one kind of thing, such as the weights."""

    name: str
    start: int
    end: int


Memory = tuple[int, ...]  # caches and slow addresses, as the counting code reads them


@dataclass(frozen=True)
class ChipLayout:
    """A chip at a clock rate, and the bank of each part."""

    chip: Chip
    banks: Mapping[str, Bank]
    clock_hz: int
    # For waits that are known as a range: 0 takes the least, 1 the most, and None leaves them out.
    within_range: float | None = 0.5

    @property
    def overclocked(self) -> bool:
        return self.clock_hz > self.chip.rated_hz

    @property
    def uncertain_banks(self) -> list[Bank]:
        """Lists the banks in use whose wait states are known only as a range."""
        in_use = (bank for bank in self.chip.banks if bank in self.banks.values())
        return [bank for bank in in_use if len(set(self.wait_range(bank))) > 1]

    def wait_range(self, bank: Bank) -> tuple[float, float]:
        """Returns the least and the most wait states at this clock.

        Above the chip's fastest clock, a wait is taken to last as many nanoseconds as at that
        clock.
        """
        known_at = min(self.clock_hz, self.chip.rated_hz)
        least, most = bank.wait_range(known_at)
        return least * self.clock_hz / known_at, most * self.clock_hz / known_at

    def waits(self, bank: Bank) -> float:
        least, most = self.wait_range(bank)
        if self.within_range is None:
            return least if least == most else 0
        return least + (most - least) * self.within_range


@dataclass(frozen=True)
class Layouts:
    """Every layout that must be priced to get one target's cycles and their error band."""

    own: ChipLayout | None = None  # None on a bare core
    # A bare core at a clock rate stands for any chip with that core: these.
    any_of: tuple[ChipLayout, ...] | None = None

    @property
    def every(self) -> tuple[ChipLayout, ...]:
        return (self.own,) if self.own else self.any_of or ()


def layouts_of(target: Target, needs: Needs, clock_hz: int | None) -> Layouts:
    if chip := target.chip:
        return Layouts(ChipLayout(chip, assign(chip, needs).banks, clock_hz or chip.clock_hz))
    if clock_hz is None:
        return Layouts()
    layouts = []
    for chip in chips_with(target.core.family):
        try:
            assigned = assign(chip, replace(needs, wishes={}))
        # The model does not fit, but the chip still shows how slow its memory is.
        except DoesNotFit:
            assigned = assign(chip, Needs({}))
        layouts.append(ChipLayout(chip, assigned.banks, clock_hz))
    return Layouts(any_of=tuple(layouts))


def parts_of(elf: Elf, placements: Sequence[Placed]) -> list[Part]:
    """Divides all addresses into parts, in order.

    If the image has no placements, its constants count as weights and its variables as the arena.
    """
    named = [Part(p.name, p.address, p.address + p.size) for p in placements if p.address]
    for section in elf.sections:
        name = ("data" if section.writable else "code") if placements else _part_like(section)
        named.append(Part(name, section.address, section.address + section.size))
    parts: list[Part] = []
    edges = sorted({0, _DEVICES, *(edge for part in named for edge in (part.start, part.end))})
    for start, end in itertools.pairwise(edges):
        name = next((part.name for part in named if part.start <= start < part.end), "data")
        parts.append(
            Part(name, parts.pop().start if parts and parts[-1].name == name else start, end)
        )
    return parts


def sizes_by_part(elf: Elf) -> Counter[str]:
    """Returns the size of each part of an image that has no placements."""
    sizes: Counter[str] = Counter()
    for section in elf.sections:
        sizes[_part_like(section)] += section.size
    return sizes


def _part_like(section: Section) -> str:
    # One variable among the constants makes the linker mark them all as writable.
    if section.writable and not section.name.startswith((".text", ".rodata")):
        return "arena"
    return "code" if section.executable else "weights"


def part_at(parts: Sequence[Part], address: int) -> str:
    return next((part.name for part in parts if address < part.end), "data")


def memory_of(layout: ChipLayout, parts: Sequence[Part]) -> Memory:
    """Describes the caches and banks for read_memory() in plugin/memory.h, without wait states."""
    chip = layout.chip
    numbers = [len(chip.caches)]
    for cache in chip.caches:
        lines = cache.size // cache.line
        ways = cache.ways or lines
        numbers += (_log2(cache.line), _log2(_fill(cache)), lines // ways, ways)
    slow = [part for part in parts if max(layout.wait_range(layout.banks[part.name]))]
    numbers.append(len(slow))
    for part in slow:
        bank = layout.banks[part.name]
        numbers += (part.start, part.end - part.start, chip.banks.index(bank), _log2(bank.width))
        for side in ("code", "data"):
            front = _cache_for(chip, bank, side)
            numbers.append(chip.caches.index(front) + 1 if front else 0)
    return tuple(numbers)


def miss_cost(layout: ChipLayout, bank: Bank, side: str) -> float:
    """Returns the cycles of one miss that the plugin counted. A line may need several fetches."""
    cache = _cache_for(layout.chip, bank, side)
    return layout.waits(bank) * (max(_fill(cache) // bank.width, 1) if cache else 1)


def prefetch_cost(layout: ChipLayout, bank: Bank, cycles_at: Mapping[int, float]) -> float:
    """Returns the mean wait for a fetch of prefetched code, given its cycles by address.

    Each wait overlaps the time in which the core runs the code of the previous fetch.
    """
    waits = miss_cost(layout, bank, "code")
    cache = _cache_for(layout.chip, bank, "code")
    size = _fill(cache) if cache else bank.width
    work: defaultdict[int, float] = defaultdict(float)
    for address, cycles in cycles_at.items():
        work[address // size] += cycles
    followed = list(work.values())[:-1] or list(work.values())
    return fmean(min(max(waits + 1 - cycles, 0), waits) for cycles in followed)


def _cache_for(chip: Chip, bank: Bank, side: str) -> Cache | None:
    return next((cache for cache in chip.caches_of(bank) if cache.holds in (side, "both")), None)


def _fill(cache: Cache) -> int:
    return max(cache.fill or cache.line, cache.line // _MOST_FILLS_IN_A_LINE)


def _log2(number: int) -> int:
    return number.bit_length() - 1

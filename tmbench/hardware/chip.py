"""A chip: a core, a clock, and banks of memory with their wait states and caches."""

import itertools
import math
import re
from typing import Annotated, Literal

import msgspec

from tmbench.hardware.memories import SerialMode, Technology, read_time_ns, serial_read_ns
from tmbench.hardware.settings import HardwareRecord, Natural, Positive, require_identifier

_Bytes = Annotated[int, msgspec.Meta(gt=0, le=1 << 32)]

ANY_CLOCK = 1 << 62


class Cache(HardwareRecord, frozen=True, kw_only=True):
    name: str
    holds: Literal["code", "data", "both"]
    size: Annotated[int, msgspec.Meta(gt=0, le=1 << 24)]
    line: Positive
    ways: Natural = 0  # 0 is fully associative
    fill: Natural = 0  # the bytes that a miss brings in; the loader makes 0 the whole line

    def __post_init__(self) -> None:
        require_identifier("cache", self.name)
        if not (_power_of_two(self.line) and _power_of_two(self.fill) and self.fill <= self.line):
            raise ValueError("`line` and `fill` must be powers of two, and `fill` at most `line`")
        if self.size % (self.line * (self.ways or 1)):
            raise ValueError("a cache's `size` must be a multiple of `line` times `ways`")


class Bank(HardwareRecord, frozen=True, kw_only=True):
    name: str
    kind: Literal["flash", "ram", "dtcm", "itcm"] = "ram"
    technology: Technology | None = None  # `made_of` has the default
    size: _Bytes | None = None  # None for external flash, whose size is the board's choice
    max_weights: _Bytes | None = None  # where the chip can map only so many bytes of constants
    origin: Natural | None = None
    apart: bool = False  # the SDK links no array across this bank and one that adjoins it
    part_of: str | None = None  # this bank is the upper part of the bank with that name
    width: Positive = 4  # bytes per fetch
    # The wait states are given in one of three ways. Plain RAM has none unless it says otherwise.
    # In cycles: (up to this clock, a number or the least and the most), rising.
    waits: tuple[tuple[Positive, float | tuple[float, float]], ...] | None = None
    # In time, the least and the most.
    waits_ns: tuple[float, float] | None = None
    # By the mode and the clock of a serial memory.
    mode: SerialMode | None = None
    clock_hz: Positive | None = None
    prefetch: bool = False  # the next code is fetched while the core runs
    caches: tuple[str, ...] = ()  # the names of the caches in front of this bank

    def __post_init__(self) -> None:
        require_identifier("bank", self.name)
        if self.size is None and self.writable:
            raise ValueError(f"the bank {self.name} needs a `size`")
        if not _power_of_two(self.width):
            raise ValueError("`width` must be a power of two")
        if (self.mode is None) != (self.clock_hz is None):
            raise ValueError(
                f'the bank {self.name} needs both `mode` and `clock`, as in mode = "qio" and '
                'clock = "80MHz"'
            )
        if self.max_weights and self.writable:
            raise ValueError(f"`max_weights` is for flash, and the bank {self.name} is RAM")
        ranges = [_ends(waits) for _, waits in self.waits or ()] + [self.waits_ns or (0, 0)]
        # Checked here, because msgspec crashes on limits inside a union with a tuple.
        if not all(0 <= least <= most <= 10_000 for least, most in ranges):
            raise ValueError(
                f"the `waits` of the bank {self.name} must lie between 0 and 10,000, and a range "
                "must give the least first"
            )

    @property
    def writable(self) -> bool:
        return self.kind != "flash"

    @property
    def made_of(self) -> Technology:
        if self.technology:
            return self.technology
        if self.mode or self.size is None:
            return "serial"
        return "sram" if self.writable else "flash"

    def stated_waits(self, clock_hz: int) -> tuple[float, float] | None:
        """The least and the most wait states that the chip's file gives for this clock."""
        if self.mode and self.clock_hz:
            waits = serial_read_ns(self.mode, self.clock_hz, self.width) * clock_hz / 1e9
            return waits, waits
        if self.waits_ns:
            return self.waits_ns[0] * clock_hz / 1e9, self.waits_ns[1] * clock_hz / 1e9
        if self.waits is None:
            return (0, 0) if self.made_of == "sram" and not self.caches else None
        return next((_ends(waits) for limit, waits in self.waits if clock_hz <= limit), None)

    def waits_at(self, clock_hz: int) -> float | None:
        """Returns the extra cycles for a fetch that no cache serves, or the middle of their range.

        Returns None if the chip's file does not give them.
        """
        stated = self.stated_waits(clock_hz)
        return sum(stated) / 2 if stated else None

    def wait_range(self, clock_hz: int) -> tuple[float, float]:
        """The least and the most extra cycles for a fetch that no cache serves, at any clock."""
        if stated := self.stated_waits(clock_hz):
            return stated
        fastest, slowest = (ns * clock_hz / 1e9 for ns in read_time_ns(self.made_of, self.width))
        # A file that names no cache may have left one out, which could hide every wait.
        least = max(fastest - 1, 0) if self.caches else 0
        most: float = math.ceil(slowest)
        if self.waits:  # the clock is above the last step, and a read takes no less time there
            limit, waits = self.waits[-1]
            low, high = _ends(waits)
            least, most = max(least, low), max(most, math.ceil((high + 1) * clock_hz / limit) - 1)
        return least, most


class ChipNpu(HardwareRecord, frozen=True, kw_only=True):
    accelerator: str
    clock_hz: Positive

    def __post_init__(self) -> None:
        if not re.fullmatch(r"ethos-u(55|65|85)-[0-9]+", self.accelerator):
            raise ValueError(
                "`accelerator` must name an Ethos-U55, U65 or U85 and its MACs per cycle, as in "
                f'"ethos-u55-128", not {self.accelerator!r}'
            )


class Chip(HardwareRecord, frozen=True, kw_only=True):
    name: Annotated[str, msgspec.Meta(min_length=1)]
    description: str = ""
    core: str
    clock_hz: Positive
    max_clock_hz: Natural = 0  # where the chip is rated for more than `clock_hz`
    power_mw: float | None = None  # while it computes, at `clock_hz`
    banks: tuple[Bank, ...]  # RAM in the order of preference, the fastest first
    caches: tuple[Cache, ...] = ()
    # Whether the memory's timing was checked against a real board, is from documents alone, or
    # has a bank whose wait states are not known.
    memory: Literal["checked", "documented", "unknown"] = "documented"
    # A Cortex-M33 that sends all fetches over one bus, and all loads and stores over the other.
    separate_buses: bool = False
    npu: ChipNpu | None = None
    notes: tuple[str, ...] = ()  # for every result
    sources: dict[str, str] = msgspec.field(default_factory=dict)  # by the figures that they give

    def __post_init__(self) -> None:
        kinds = {bank.kind for bank in self.banks}
        if "flash" not in kinds or not kinds & {"ram", "dtcm"}:
            raise ValueError('[banks] needs one with `kind = "flash"`, and one of RAM')
        if len({bank.name.lower() for bank in self.banks}) < len(self.banks):
            raise ValueError("two banks have names that differ only in letter case")
        for bank in self.banks:
            if unknown := set(bank.caches) - {cache.name for cache in self.caches}:
                raise ValueError(f"the bank {bank.name} names no such cache: {min(unknown)!r}")
        spans = [(b.origin, b.size, b.name) for b in self.banks if b.origin is not None and b.size]
        for (origin, size, name), (following, _, other) in itertools.pairwise(sorted(spans)):
            if origin + size > following:
                raise ValueError(f"the banks {name} and {other} overlap")

    @property
    def rated_hz(self) -> int:
        """The highest clock that the chip is made for. A board may run it more slowly."""
        return max(self.clock_hz, self.max_clock_hz)

    def caches_of(self, bank: Bank) -> tuple[Cache, ...]:
        return tuple(cache for cache in self.caches if cache.name in bank.caches)


def _ends(waits: float | tuple[float, float]) -> tuple[float, float]:
    return waits if isinstance(waits, tuple) else (waits, waits)


def _power_of_two(number: int) -> bool:
    return number > 0 and number & (number - 1) == 0

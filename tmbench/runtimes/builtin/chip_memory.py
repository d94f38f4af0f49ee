"""A chip's banks and caches, as the compiler's estimate of waits needs them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from tmbench.compiler.waits import Access, Banks
from tmbench.firmware.banks import Assignment, DoesNotFit, Needs, assign
from tmbench.hardware.chip import Bank, Chip

BESIDE_ARENA = 1536  # of a chip's RAM: for the stack, which only a run measures, and variables
_HIDDEN_BY_PREFETCH = 0.5  # the share of the waits for code
# By core. On a Cortex-M33, fetches from RAM wait for the loads from it. A Cortex-M4's do too, but
# the timing rules do not price that, so its code stays in flash.
_SLOWDOWN_IN_RAM = {"cortex-m0": 0.0, "cortex-m0plus": 0.0, "cortex-m33": 0.05}


@dataclass(frozen=True)
class MemoryOfChip:
    """The chip's memory at the chip's own clock, so that --clock never changes the code."""

    chip: Chip
    wishes: Mapping[str, str] = field(default_factory=dict)  # the user's bank, by part
    others: Sequence[Needs] = ()  # the models that share the chip
    reserve: int = 0  # bytes of RAM

    def banks(self, sizes: Mapping[str, int]) -> Banks | None:
        if (assigned := self._assigned(sizes)) is None:
            return None
        banks = assigned.by_model[0]
        data = (self._access(banks[part], "data") for part in ("weights", "arena", "copies"))
        return Banks(self._access(banks["code"], "code"), *data)

    @property
    def slowdown_in_ram(self) -> float | None:
        """Returns how much slower code runs in RAM, or None if it should not be put there.

        Such code goes among the variables, which start-up code copies anyway. That needs plain RAM,
        since a tightly coupled memory for data cannot hold code.
        """
        ram = [bank for bank in self.chip.banks if bank.kind in ("ram", "dtcm")]
        plain = all(bank.kind == "ram" and not bank.caches for bank in ram)
        flash = next(bank for bank in self.chip.banks if not bank.writable)
        if not plain or flash.made_of != "serial" or any(ram[0].wait_range(self.chip.clock_hz)):
            return None
        return _SLOWDOWN_IN_RAM.get(self.chip.core.partition("+")[0])

    def rooms_for_copies(self, sizes: Mapping[str, int]) -> list[int]:
        """Lists the free bytes of each bank, and of each run of banks in the order of their
        addresses. `banks` later refuses a run that no array can span.
        """
        if (assigned := self._assigned(sizes)) is None:
            return []
        ram = (bank for bank in self.chip.banks if bank.kind in ("ram", "dtcm"))
        by_address = sorted(ram, key=lambda bank: bank.origin or 0)
        free = [(bank.size or 0) - assigned.used.get(bank.name, 0) for bank in by_address]
        runs = (room for first in range(len(free)) for room in accumulate(free[first:]))
        return [min(room, assigned.ram_left) for room in runs]

    def _assigned(self, sizes: Mapping[str, int]) -> Assignment | None:
        needs = Needs(sizes, stack=BESIDE_ARENA, wishes=self.wishes)
        try:
            return assign(self.chip, [needs, *self.others], self.reserve)
        except DoesNotFit:
            return None

    def _access(self, bank: Bank, side: str) -> Access:
        cycles = sum(bank.wait_range(self.chip.clock_hz)) / 2 / bank.width
        if side == "code" and bank.prefetch:
            cycles *= 1 - _HIDDEN_BY_PREFETCH
        caches = (cache for cache in self.chip.caches_of(bank) if cache.holds in (side, "both"))
        return Access(cycles, next(caches, None))

"""Gives Unicorn, which is only a core, the memory and the timer of the target's file."""

from dataclasses import dataclass

from tmbench.hardware.machine import Machine, Region


@dataclass(frozen=True)
class Timer:
    """Two counters that follow the instructions, as they do under QEMU's -icount."""

    fine: int  # the addresses of the two
    coarse: int
    fine_per_coarse: int
    fine_per_100_instructions: int


@dataclass(frozen=True)
class Board:
    name: str  # QEMU's
    machine: Machine

    def region_at(self, address: int) -> Region | None:
        return self.machine.region_at(address)

    @property
    def boot_address(self) -> int:
        return next(r.origin for r in self.machine.regions if r.name == self.machine.boot_region)

    @property
    def timer(self) -> Timer | None:
        names = "FINE_TIMER", "COARSE_TIMER", "FINE_PER_COARSE", "FINE_PER_100_INSTRUCTIONS"
        values = [self.machine.defines.get(f"TMBENCH_{name}") for name in names]
        numbers = [value for value in values if isinstance(value, int)]
        return Timer(*numbers) if len(numbers) == len(names) else None

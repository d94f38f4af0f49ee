"""The records and helpers that all cores' timing rules share."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tmbench.timing.evidence import band_from, cases_of
from tmbench.timing.instructions import Instruction, Registers

DIVIDE = 7  # 2 to 12 cycles, by the operands, which the plugin does not see


class Executed(NamedTuple):
    """An instruction that ran, and how the core got there from the one before."""

    instruction: Instruction
    jumped: bool = False
    mispredicted: bool = False  # that branch more often goes elsewhere
    looping: bool = False  # the jump ended a loop's second or later pass


@dataclass(slots=True)
class Cost:
    issue: float = 1  # 0 for an instruction that starts in the same cycle as the one before
    stalls: dict[str, float] = field(default_factory=dict)  # cycles in which none starts, by reason
    overlaps_next: bool = False  # it overlaps the next access, unless that is to another bank
    known: bool = True

    def stall(self, reason: str, cycles: float) -> None:
        if cycles > 0:
            self.stalls[reason] = self.stalls.get(reason, 0) + cycles

    @property
    def cycles(self) -> float:
        return self.issue + sum(self.stalls.values())


@dataclass(frozen=True)
class Rules:
    name: str  # of the core, as targets/evidence.csv gives it
    costs: Callable[[Sequence[Executed]], Iterator[Cost]]  # one for each step
    unaligned: Callable[[Instruction, int], float]  # extra cycles, by the address's last two bits
    history: int = 1  # how many instructions before a taken branch still matter after it
    looks_ahead: bool = False  # a cost may depend on the instructions that follow
    shares_buses: bool = False  # code and data take the same bus if their addresses are alike
    preloads: bool = False  # PLD fills a line of the data cache while the core goes on

    @cached_property
    def error(self) -> float:
        """The core's error band, if its memory has no wait states or ones that were checked."""
        return band_from(cases_of(self.name))


class Scoreboard:
    """When each register's value, and each unit, is next ready, in a pipeline that keeps order."""

    def __init__(self) -> None:
        self.now: float = 0
        self._ready: dict[str, float] = {}

    def delay(self, registers: Registers, early: float = 0) -> float:
        """Returns how long an instruction waits, if it needs `registers` `early` cycles ahead."""
        ready, latest = self._ready, self.now
        for register in registers:
            if register in ready and ready[register] + early > latest:
                latest = ready[register] + early
        return latest - self.now

    def stall(self, cost: Cost, reason: str, cycles: float) -> None:
        if cycles > 0:
            cost.stall(reason, cycles)
            self.now += cycles

    def wait(self, cost: Cost, reason: str, registers: Registers, early: float = 0) -> None:
        if registers and (cycles := self.delay(registers, early)):
            self.stall(cost, reason, cycles)

    def ready_in(self, registers: Registers, cycles: float) -> None:
        for register in registers:
            self._ready[register] = self.now + cycles


def is_direct(branch: Instruction) -> bool:
    """Says whether the instruction itself holds the target, so that it can be fetched early."""
    return (
        branch.jumps
        and "pc" not in branch.writes
        and branch.name[:2] not in ("bx", "tb")
        and (branch.name != "blx")
    )


def float_latency(table: Sequence[tuple[str, int, int]], instruction: Instruction) -> int:
    """Looks up a latency. A row has a pattern of names, and the cycles for floats and doubles."""
    _, single, double = next(row for row in table if re.fullmatch(row[0], instruction.name))
    return double if "f64" in instruction.type else single


def straddles(instruction: Instruction) -> bool:
    return instruction.size == 4 and instruction.address % 4 == 2

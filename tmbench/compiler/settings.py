"""What a user can ask of the compiler."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from tmbench.compiler.passes import PASSES
from tmbench.compiler.waits import ChipMemory

# What --no-pass takes, beside "all". The last two are parts of scheduling.
PASS_NAMES = ("fold", *(name for name, _ in PASSES), "reorder", "rows")


@dataclass(frozen=True)
class Settings:
    no_pass: Collection[str] = ()
    optimize: Literal["speed", "ram"] = "speed"
    arena_size: int | None = None  # asks for the fastest schedule that fits
    room: float = math.inf  # the chip's RAM for the arena; it matters if the default needs more
    alt_mem: float = 0  # the bytes of alternate memory that decoding may use
    memory: ChipMemory | None = None  # None for a bare core, which never waits
    # Asks for the fastest code whose arena, alternate memory and copies fit these bytes.
    spend_ram: float | None = None

    def runs(self, name: str) -> bool:
        return name not in self.no_pass and "all" not in self.no_pass

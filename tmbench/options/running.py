"""How the firmware is run and timed."""

from dataclasses import dataclass

from tmbench.base.quantities import (
    parse_clock,
    parse_percentile,
    parse_power,
    parse_seconds,
)
from tmbench.options.parsers import count_between, parse_cpi
from tmbench.options.setting import Options, setting, switch


@dataclass(frozen=True, kw_only=True)
class RepeatOptions(Options):
    iterations: int | None = setting(
        None,
        "N",
        "How many inferences to time. QEMU and Unicorn need only one.",
        count_between(1, 10**6),
    )
    warmup: int | None = setting(
        None, "N", "How many untimed inferences to run first.", count_between(0, 10**6)
    )
    time: float | None = setting(
        None, "SECONDS", "Keep running inferences for this long.", parse_seconds
    )


@dataclass(frozen=True, kw_only=True)
class SimulatorOptions(Options):
    simulator: str | None = setting(
        None,
        "qemu|unicorn|fvp|xt-run",
        "What runs the firmware. Default: QEMU if it is installed, otherwise Unicorn.",
    )
    simulator_path: str | None = setting(
        None, "FILE", "Where the simulator's program is.", path="program"
    )
    timeout: float | None = setting(
        None, "SECONDS", "Stop a run that takes longer than this.", parse_seconds
    )


@dataclass(frozen=True, kw_only=True)
class ClockOptions(Options):
    clock: int | None = setting(
        None,
        "RATE",
        "The clock that the chip runs at, as in 120MHz. Default: its usual clock.",
        parse_clock,
    )
    cpi: tuple[float, ...] = setting(
        (),
        "X[-Y]",
        "Work out the latency from this many cycles per instruction, or from this range.",
        parse_cpi,
        separator="-",
    )
    power: float | None = setting(
        None,
        "POWER",
        "The chip's power while it computes, as in 12mW, to work out the energy.",
        parse_power,
    )


@dataclass(frozen=True, kw_only=True)
class TimingOptions(ClockOptions):
    percentile: float = setting(
        90.0, "P", "The percentile of the ticks to report. Default: 90.", parse_percentile
    )
    profile: bool = switch("List the functions that take the most cycles.")
    function: str | None = setting(
        None, "NAME", "With --elf, model the cycles of this function alone."
    )

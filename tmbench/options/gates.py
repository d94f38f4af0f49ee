"""The budgets and the baseline that a result is held to."""

from dataclasses import dataclass
from datetime import timedelta

from tmbench.base.errors import InputError
from tmbench.base.quantities import (
    parse_accuracy,
    parse_count,
    parse_latency,
    parse_size,
    parse_threshold,
)
from tmbench.options.parsers import names_among, parse_crcs
from tmbench.options.setting import Options, flag, setting, settings_of, switch


@dataclass(frozen=True, kw_only=True)
class GateOptions(Options):
    max_latency: timedelta | None = setting(
        None, "TIME", "A budget for one inference, as in 50ms, error band included.", parse_latency
    )
    max_cycles: int | None = setting(None, "N", "A budget in cycles, as in 5M.", parse_count)
    max_ticks: int | None = setting(
        None, "N", "A budget in ticks, which under QEMU are instructions.", parse_count
    )
    max_ram: int | None = setting(
        None, "SIZE", "A budget for arena, static data and stack.", parse_size
    )
    max_flash: int | None = setting(None, "SIZE", "A budget for code and weights.", parse_size)
    min_accuracy: float | None = setting(
        None, "X", "A floor for top-1 accuracy, as in 90%.", parse_accuracy
    )
    expect_crc: tuple[str, ...] = setting(
        (), "CRC", "The CRC32 that each output must have, in order.", parse_crcs, separator=","
    )
    allow_unchecked: bool = switch("Let a gate pass although TFLM could not check everything.")
    find_remedy: bool = switch(
        "If a budget or the chip is too small, search for a change that fits."
    )

    @property
    def gates(self) -> list[str]:
        """The flags of the gates that are set."""
        not_gates = "allow_unchecked", "find_remedy"
        names = (name for name in settings_of(GateOptions) if name not in not_gates)
        return [flag(name) for name in names if getattr(self, name) not in (None, ())]


@dataclass(frozen=True, kw_only=True)
class ThresholdOptions(Options):
    """How much worse a result may be than its baseline. The thresholds are in per cent."""

    threshold: float | None = setting(
        None, "X%", "How much time, RAM and flash may each grow. Default: 0%.", parse_threshold
    )
    layer_threshold: float | None = setting(
        None, "X%", "How much any one layer's time may grow.", parse_threshold
    )
    accuracy_threshold: float | None = setting(
        None, "X%", "How many points accuracy may fall. Default: 0%.", parse_threshold
    )
    figures: tuple[str, ...] = setting(
        (),
        "LIST",
        "The figures to gate. Default: cycles (or else ticks), ram, flash, accuracy.",
        names_among("ticks", "ram", "flash", "cycles", "accuracy"),
        separator=",",
    )


@dataclass(frozen=True, kw_only=True)
class BaselineOptions(ThresholdOptions):
    """The baseline's settings. They hold for a whole run, and not for one job."""

    baseline: str | None = setting(None, "FILE", "Saved results to compare with.", path="file")
    update_baseline: bool = switch("Write the baseline file from this run, if every job passes.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.update_baseline and self.baseline in (None, "-"):
            raise InputError(
                "--update-baseline needs a file: give --baseline FILE, or `baseline` in a config."
            )
        for name in settings_of(ThresholdOptions):
            if self.baseline is None and getattr(self, name) not in (None, ()):
                raise InputError(f"{flag(name)} gates nothing without --baseline FILE")

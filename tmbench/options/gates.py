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
        None,
        "TIME",
        "Fail if an inference may take longer than this, as in 50ms. The error band counts.",
        parse_latency,
    )
    max_cycles: int | None = setting(
        None, "N", "Fail if an inference may take more cycles than this, as in 5M.", parse_count
    )
    max_ticks: int | None = setting(
        None,
        "N",
        "Fail if an inference takes more ticks than this. Under QEMU, a tick is an instruction.",
        parse_count,
    )
    max_ram: int | None = setting(
        None, "SIZE", "Fail if the model takes more RAM, as in 32K.", parse_size
    )
    max_flash: int | None = setting(
        None, "SIZE", "Fail if the code and the weights take more flash.", parse_size
    )
    min_accuracy: float | None = setting(
        None, "X", "Fail if the top-1 accuracy is lower than this, as in 90%.", parse_accuracy
    )
    expect_crc: tuple[str, ...] = setting(
        (),
        "CRC",
        "Fail unless the outputs have these CRC32s, in this order.",
        parse_crcs,
        separator=",",
    )
    allow_unchecked: bool = switch("Let a gate pass even if the verdict is `unchecked`.")
    find_remedy: bool = switch(
        "If the model misses a budget or does not fit the chip, search for a change that is enough."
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
        None,
        "X%",
        "Fail if the time, RAM or flash grew by more than this against the baseline. Default: 0%.",
        parse_threshold,
    )
    layer_threshold: float | None = setting(
        None, "X%", "Fail if any one layer's time grew by more than this.", parse_threshold
    )
    accuracy_threshold: float | None = setting(
        None,
        "X%",
        "Fail if the accuracy fell by more than this many percentage points. Default: 0%.",
        parse_threshold,
    )
    figures: tuple[str, ...] = setting(
        (),
        "LIST",
        "Which figures must not get worse than in the baseline. Default: cycles (or ticks if "
        "there are no cycles), ram, flash, accuracy.",
        names_among("ticks", "ram", "flash", "cycles", "accuracy"),
        separator=",",
    )


@dataclass(frozen=True, kw_only=True)
class BaselineOptions(ThresholdOptions):
    """The baseline's settings. They hold for a whole run, and not for one job."""

    baseline: str | None = setting(
        None, "FILE", "Fail if the results are worse than those in FILE.", path="file"
    )
    update_baseline: bool = switch("Write the baseline's file from this run, if every job passes.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.update_baseline and self.baseline in (None, "-"):
            raise InputError(
                "--update-baseline needs a file: give --baseline FILE, or `baseline` in a config."
            )
        for name in settings_of(ThresholdOptions):
            if self.baseline is None and getattr(self, name) not in (None, ()):
                raise InputError(f"{flag(name)} gates nothing without --baseline FILE")

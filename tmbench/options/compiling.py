"""What code the built-in runtime makes of a model."""

from dataclasses import dataclass
from typing import Literal

from tmbench.base.errors import InputError
from tmbench.base.quantities import parse_size
from tmbench.options.memory import MemoryOptions
from tmbench.options.setting import Options, choice, setting


@dataclass(frozen=True, kw_only=True)
class CompilerOptions(Options):
    optimize: Literal["speed", "ram"] = choice(
        "speed",
        "speed|ram",
        "speed (the default) gives nearly the fastest code that takes no more RAM than TFLM. ram "
        "gives the smallest arena.",
    )
    spend_ram: int | None = setting(
        None,
        "SIZE",
        "Make the fastest code that needs at most this much RAM in all, as in 256K. It may copy "
        "weights to RAM.",
        parse_size,
    )
    kernels: Literal["auto", "portable", "simd"] = choice(
        "auto",
        "auto|portable|simd",
        "auto (the default) uses the core's SIMD instructions, and portable uses none. simd also "
        "uses the ESP32-S3's vector unit, with kernels that no real chip has run yet.",
    )
    no_pass: tuple[str, ...] = setting(
        (),
        "NAME|all",
        "Turn off one of the compiler's passes, such as channels or rows. May be repeated.",
    )


@dataclass(frozen=True, kw_only=True)
class CodeOptions(CompilerOptions, MemoryOptions):
    """All the settings that the built-in runtime's code depends on."""

    @property
    def against_spending(self) -> str | None:
        """An option that was given and conflicts with --spend-ram, if there is one."""
        given = {
            "--optimize ram": self.optimize == "ram",
            "--arena-size": self.arena_size is not None,
            "--weights-region": self.weights_region is not None,
        }
        return next((option for option in given if given[option]), None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.spend_ram is not None and self.against_spending:
            raise InputError(
                f"--spend-ram and {self.against_spending} both decide how RAM is used: give one."
            )

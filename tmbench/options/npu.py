"""An Ethos-U beside the CPU, as Arm's compiler Vela estimates it."""

from dataclasses import dataclass

from tmbench.base.errors import InputError
from tmbench.base.quantities import parse_clock
from tmbench.options.parsers import one_of
from tmbench.options.setting import Options, flag, setting, settings_of

_SIZES = {55: (32, 64, 128, 256), 65: (256, 512), 85: (128, 256, 512, 1024, 2048)}
ACCELERATORS = [f"ethos-u{kind}-{macs}" for kind, sizes in _SIZES.items() for macs in sizes]


@dataclass(frozen=True, kw_only=True)
class NpuOptions(Options):
    npu: str | None = setting(
        None,
        "NPU",
        "Also estimate the time with this NPU, as in ethos-u55-128. The word `chip` means the "
        "chip's own NPU.",
        one_of(*ACCELERATORS, "chip"),
    )
    npu_system: str | None = setting(
        None,
        "NAME",
        "The system configuration for Vela, Arm's compiler for the NPU. Default: SRAM and flash, "
        "at 500 MHz.",
    )
    npu_memory_mode: str | None = setting(None, "NAME", "Vela's memory mode. Default: Shared_Sram.")
    npu_config: str | None = setting(
        None,
        "FILE",
        "Your chip's vela.ini, which defines its system configurations and memory modes.",
        path="file",
    )
    npu_clock: int | None = setting(
        None,
        "RATE",
        "The NPU's clock. Default: that of the chip's NPU, or else that of the system "
        "configuration.",
        parse_clock,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in settings_of(NpuOptions):
            if self.npu is None and getattr(self, name) is not None:
                raise InputError(f"{flag(name)} needs --npu, as in --npu ethos-u55-128")

"""A machine: what an image is linked for and runs on. It is a simulator's board or a real one."""

import itertools
from typing import Annotated

import msgspec

from tmbench.hardware.settings import HardwareRecord, Natural, Positive, choose, require_identifier
from tmbench.results import Unit


class Region(HardwareRecord, frozen=True, kw_only=True):
    name: str
    origin: Natural
    size: Positive
    writable: bool = True

    def __post_init__(self) -> None:
        require_identifier("region", self.name)

    def holds(self, address: int) -> bool:
        return self.origin <= address < self.origin + self.size


class Simulator(HardwareRecord, frozen=True, kw_only=True):
    """A command that runs an image and prints its log. It may be a probe tool."""

    name: str
    command: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    other_names: tuple[str, ...] = ()  # of the program
    unit: Unit | None = None  # what the counter counts here, where the firmware cannot tell
    hardware: bool = False
    install: str | None = None  # how to get the program


class Machine(HardwareRecord, frozen=True, kw_only=True):
    port: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    defines: dict[str, int | str] = msgspec.field(default_factory=dict)
    linker_script: str | None = None

    regions: tuple[Region, ...] = ()
    boot_region: str | None = None
    code_region: str | None = None
    weights_region: str | None = None
    data_region: str | None = None
    preloaded: bool = False  # the simulator loads constants straight into RAM
    stack_size: Positive = 4096
    stack_guard: Natural = 0

    clock_hz: Positive | None = None  # at which the board's own code runs it
    simulators: tuple[Simulator, ...] = ()

    def __post_init__(self) -> None:
        for name in self.defines:
            require_identifier("macro", name)

    @property
    def simulated(self) -> bool:
        return bool(self.simulators) and not self.simulators[0].hardware

    def region_at(self, address: int) -> Region | None:
        return next((region for region in self.regions if region.holds(address)), None)


def with_default_regions(machine: Machine) -> Machine:
    """Raises ValueError unless its memory map makes sense."""
    guard = machine.stack_guard
    if guard and (guard < 32 or guard & (guard - 1)):
        raise ValueError("`stack_guard` must be 0, or a power of two from 32 up")
    if not machine.regions:
        if "bare_metal" in machine.port:
            raise ValueError("it needs [regions]: one for code and a writable one for data")
        return machine

    ordered = sorted(machine.regions, key=lambda region: region.origin)
    for lower, upper in itertools.pairwise(ordered):
        if lower.holds(upper.origin):
            raise ValueError(f"the regions {lower.name} and {upper.name} overlap")
    if ordered[-1].origin + ordered[-1].size > 1 << 32:
        raise ValueError(f"the region {ordered[-1].name} ends beyond 32-bit addresses")

    regions = {region.name: region for region in machine.regions}
    read_only = [name for name, region in regions.items() if not region.writable]
    writable = [name for name, region in regions.items() if region.writable]
    if not machine.code_region and not read_only and len(regions) > 1:
        raise ValueError("give `code_region`, or mark the flash with `writable = false`")
    code = choose("region", machine.code_region or (read_only or writable)[0], regions)
    others = [name for name in writable if name != code]
    data = choose("writable region", machine.data_region or (others or [code])[0], writable)
    if guard + machine.stack_size >= regions[data].size:
        raise ValueError(f"a stack of {machine.stack_size:,} bytes leaves no room in {data}")
    return msgspec.structs.replace(
        machine,
        code_region=code,
        data_region=data,
        boot_region=choose("region", machine.boot_region or code, regions),
        weights_region=choose("region", machine.weights_region or code, regions),
    )

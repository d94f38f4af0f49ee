"""Runs an image once, and keeps all that is needed to price it for any number of chips."""

import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from tmbench.base.errors import ToolError
from tmbench.firmware.elf import Elf, read_elf
from tmbench.firmware.installing import IN_SOURCE_FOLDER, INSTALL_TOOLS
from tmbench.firmware.log.measurement import Measurement
from tmbench.firmware.run import simulate
from tmbench.firmware.tools import choose_simulator, find_compiler, find_simulator
from tmbench.hardware.target import Target
from tmbench.options.running import SimulatorOptions
from tmbench.results import Placed
from tmbench.timing import pricing
from tmbench.timing.cores import rules_for
from tmbench.timing.cores.rules import Rules
from tmbench.timing.disassembly import Listing
from tmbench.timing.emulators import Emulator, emulator_of
from tmbench.timing.instruction_sets import instruction_set_of
from tmbench.timing.memory import ChipLayout, Memory, Part, memory_of, parts_of
from tmbench.timing.plugin.settings import MARK, counter_settings
from tmbench.timing.pricing import CorePrices, Crossing
from tmbench.timing.trace import Counted, NoCycles, Trace, read_trace

_UNMARKED = "the image does not mark its inferences. Rebuild it, or name one with --function"
# The symbols of the functions that run between the marks only to take the time.
_HARNESS = re.compile(
    rf"{MARK}|_ZN7tmbench(6charge|9time_call|4port|7runtime\w*5timed|4tflm\w*Profiler)"
)


@dataclass(frozen=True)
class Subject:
    """An image, and how to run it."""

    image: Path
    target: Target
    options: SimulatorOptions
    log: Path  # where to keep it. Scratch files go beside it
    toolchain_prefix: str | None = None
    build_id: str | None = None  # that its log must show
    placements: Sequence[Placed] = ()
    function: int | None = None  # the address of one to count, in place of the inferences


@dataclass(frozen=True)
class Execution:
    """What the core executed, and the misses in each of the simulated memories."""

    trace: Trace
    rules: Rules
    elf: Elf
    parts: Sequence[Part]
    memories: Sequence[Memory]
    objdump: str
    has_harness: bool  # whose own instructions do not count

    @cached_property
    def core(self) -> CorePrices:
        """Raises NoCycles if the code that ran cannot be read."""
        edges = [fields for _, fields in self.trace.keys_of(Counted.EDGE)]
        stretches = {(edge[at], edge[at + 1]) for edge in edges for at in (0, 2)}
        listing = Listing(self.elf, stretches, self.objdump)
        counts_for = _outside_harness(self.elf) if self.has_harness else lambda _: True
        return pricing.price_core(self.trace, listing, self.rules, counts_for)

    @cached_property
    def parts_accessed(self) -> dict[int, str]:
        return pricing.parts_accessed(self.core, self.parts)

    @cached_property
    def crossings(self) -> list[Crossing]:
        return pricing.crossings_of(self.core, self.parts_accessed)


@dataclass(frozen=True)
class Recording:
    """Everything that one run produced, in a form that depends on no emulator and no clock."""

    measurement: Measurement | None  # None for a function, whose image need not print our log
    execution: Execution | NoCycles

    def covers(self, layouts: Sequence[ChipLayout]) -> bool:
        """Says whether these layouts can be priced without running the image again."""
        found = self.execution
        return isinstance(found, NoCycles) or all(
            memory_of(layout, found.parts) in found.memories for layout in layouts
        )


@dataclass(frozen=True)
class Tools:
    """What it takes to model a target's cycles."""

    rules: Rules
    emulator: Emulator
    counter: Path
    objdump: str


def find_tools(
    target: Target, options: SimulatorOptions, prefix: str | None, folder: Path
) -> Tools | NoCycles:
    """Finds the tools that model a target's cycles, or the reason why there are none.

    The first call compiles the counting code, so make it while the firmware builds.
    """
    simulator = choose_simulator(target, options.simulator, options.simulator_path)
    rules, instruction_set = rules_for(target.core), instruction_set_of(target.core)
    if rules is None or instruction_set is None:
        return NoCycles(f"there are no timing rules for {str(target.core) or target.label}")
    if (emulator := emulator_of(simulator)) is None:
        return NoCycles(
            f"the timing rules need the counts of QEMU or Unicorn, and this is {simulator.name}"
        )
    try:
        program = find_simulator(target, simulator, options.simulator_path)
        objdump = instruction_set.objdump and _find_objdump(target, prefix, instruction_set.objdump)
        return Tools(rules, emulator, emulator.counter(program, folder), objdump)
    except NoCycles as reason:
        return reason


def _find_objdump(target: Target, prefix: str | None, usual: str) -> str:
    """Finds GNU objdump, whatever the compiler. Returns "" if Capstone must be used instead."""
    names = [usual]
    try:
        compiler = find_compiler(target, prefix)
    except ToolError:  # a ready image needs none
        compiler = ""
    if compiler.endswith("-g++"):
        names.insert(0, compiler.removesuffix("g++") + "objdump")
    if found := next(filter(shutil.which, names), None):
        return found
    missing = f"{usual} is not on the PATH. It comes with the target's GCC"
    if target.core.isa.startswith("armv8.1"):  # of whose instructions Capstone knows too few
        raise NoCycles(missing)
    if not find_spec("capstone"):
        raise NoCycles(f"{missing}. Or run `{INSTALL_TOOLS}` {IN_SOURCE_FOLDER}")
    return ""


def record(subject: Subject, layouts: Sequence[ChipLayout] = ()) -> Recording:
    """Simulates the caches of all the `layouts` in the one run."""
    folder = subject.log.parent
    tools = find_tools(subject.target, subject.options, subject.toolchain_prefix, folder)
    if isinstance(tools, NoCycles):
        return Recording(run(subject), tools)
    elf = read_elf(subject.image)
    if subject.function is None and elf.symbol(MARK) is None:
        return Recording(run(subject), NoCycles(_UNMARKED))

    parts = parts_of(elf, subject.placements)
    memories = list(dict.fromkeys(memory_of(layout, parts) for layout in layouts))
    measurement, trace = _count(subject, tools, counter_settings(elf, subject.function, memories))
    if isinstance(trace, NoCycles):
        return Recording(measurement, trace)
    if not trace.inferences:
        why = "the function was never called and left" if subject.function else _UNMARKED
        return Recording(measurement, NoCycles(why))
    has_harness = subject.function is None
    ran = Execution(trace, tools.rules, elf, parts, memories, tools.objdump, has_harness)
    return Recording(measurement, ran)


def run(subject: Subject, arguments: Sequence[str] = ()) -> Measurement | None:
    """Runs the image without counting. `arguments` are added to the simulator's command."""
    options = subject.options
    if subject.function is not None:
        simulate.run_program(subject.image, subject.target, options, subject.log, arguments)
        return None
    return simulate.run_image(
        subject.image,
        subject.target,
        simulator=options.simulator,
        simulator_path=options.simulator_path,
        timeout=options.timeout,
        build_id=subject.build_id,
        log_path=subject.log,
        arguments=arguments,
    )


def _count(
    subject: Subject, tools: Tools, settings: Sequence[int]
) -> tuple[Measurement | None, Trace | NoCycles]:
    settings_file = subject.log.with_name("plugin-settings.txt")
    settings_file.write_text(" ".join(map(str, settings)) + "\n")
    output = subject.log.with_name("plugin-counts.bin")
    output.unlink(missing_ok=True)
    try:
        measurement = run(subject, tools.emulator.arguments(tools.counter, settings_file, output))
    except ToolError:
        if output.exists():  # the counter makes it as soon as it is loaded, so it is not at fault
            raise
        refusal = _first_line(subject.log)
        return run(subject), _not_loaded(tools, refusal)
    try:
        return measurement, read_trace(output) if output.exists() else _not_loaded(tools, "")
    except NoCycles as reason:
        return measurement, reason
    finally:
        output.unlink(missing_ok=True)  # with many samples it is large


def _first_line(log: Path) -> str:
    return log.read_text(errors="replace").partition("\n")[0][:300] if log.exists() else ""


def _not_loaded(tools: Tools, refusal: str) -> NoCycles:
    return NoCycles(
        f"the emulator did not load the counting code{f' ({refusal})' if refusal else ''}. "
        f"{tools.emulator.if_not_loaded}, or delete {tools.counter}"
    )


def _outside_harness(elf: Elf) -> Callable[[int], bool]:
    inside = {
        address
        for symbol in elf.functions
        if _HARNESS.match(symbol.name)
        for address in range(symbol.address, symbol.address + symbol.size)
    }
    return lambda address: address not in inside

"""The emulators that can count what a core executes. Any other simulator gives a log only."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tmbench.firmware.run.simulate import simulator_version
from tmbench.firmware.tools import is_unicorn
from tmbench.hardware.machine import Simulator
from tmbench.timing.plugin import built_plugin, built_unicorn_adapter


@dataclass(frozen=True)
class Emulator:
    """How to make an emulator count. The command that starts it is in the target's file."""

    recognises: Callable[[Simulator], bool]
    # From the emulator's program and a spare folder: the counting code, built with this emulator's
    # adapter. It raises NoCycles if that cannot be had.
    counter: Callable[[str, Path], Path]
    # From the counter, the file of its settings and the file for its counts.
    arguments: Callable[[Path, Path, Path], Sequence[str]]
    if_not_loaded: str  # the remedy


def _plugin_option(plugin: Path, settings: Path, output: Path) -> Sequence[str]:
    paths = {"file": plugin, "settings": settings, "output": output}
    parts = (f"{name}={str(path.absolute()).replace(',', ',,')}" for name, path in paths.items())
    return "-plugin", ",".join(parts)


QEMU = Emulator(
    recognises=lambda simulator: Path(simulator.command[0]).name.startswith("qemu-system"),
    counter=lambda program, folder: built_plugin(simulator_version(program), folder),
    arguments=_plugin_option,
    if_not_loaded="Use a QEMU that was built with plugins, as Debian's is",
)
UNICORN = Emulator(
    recognises=lambda simulator: is_unicorn(simulator),
    counter=lambda _, folder: built_unicorn_adapter(folder),
    arguments=lambda *paths: ("--count", *(str(path.absolute()) for path in paths)),
    if_not_loaded="Install Unicorn again",
)
EMULATORS = (QEMU, UNICORN)


def emulator_of(simulator: Simulator) -> Emulator | None:
    return next((emulator for emulator in EMULATORS if emulator.recognises(simulator)), None)

"""Lays an export out as an Arduino library, with an example that tests and times it."""

import re
from collections.abc import Mapping
from pathlib import Path

from tmbench import __version__
from tmbench.base.commands import command_line
from tmbench.base.errors import InputError
from tmbench.base.templating import render
from tmbench.exporter.flags import Flags
from tmbench.exporter.fragments import label_in_comment, sources_of
from tmbench.firmware.build.recipe import digest
from tmbench.hardware.target import Target
from tmbench.runtimes.builtin.interface import Interface

# The builder puts a library's folder on the include path of the core's own headers.
_CORE_HEADERS = ("arduino", "mbed")


def check_arduino(name: str, archive: bool) -> None:
    if archive:
        raise InputError("--arduino writes sources for Arduino's builder, so leave out --archive.")
    if name.lower() in _CORE_HEADERS:
        raise InputError(f"--name {name!r} would hide the core's own {name}.h. Choose another.")


def library(
    sources: Mapping[str, bytes], api: Interface, model: str, target: Target, flags: Flags
) -> dict[str, bytes]:
    """Makes the library's files. None ends in `.cc`, which only some Arduino builders compile."""
    name, units = api.name, sources_of(api.name)
    files = {f"src/{path}": content for path, content in sources.items() if path not in units}
    levels = [flag[1:] for flag in flags.code if re.fullmatch("-O[0-3sg]", flag)]
    for unit in (path.removesuffix(".cc") for path in units):
        files[f"src/{unit}_code.h"] = render(
            "export/arduino/code.h.j2",
            name=name,
            unit=unit,
            optimization=levels[-1],
            source=sources[f"{unit}.cc"].decode(),
        )
    whole = digest(files)
    for unit in (path.removesuffix(".cc") for path in units):
        files[f"src/{unit}.cpp"] = render("export/arduino/unit.cpp.j2", unit=unit, digest=whole)
    return files | {
        "library.properties": render(
            "export/arduino/library.properties.j2",
            name=name,
            version=__version__,
            target=label_in_comment(target),
        ),
        "examples/SelfTest/SelfTest.ino": render(
            "export/arduino/SelfTest.ino.j2", api=api, model=command_line([Path(model).name])
        ),
    }

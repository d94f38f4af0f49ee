"""The files that put an export into a build: make, CMake, Zephyr, ESP-IDF and PlatformIO."""

import json
import re
import shlex
from collections.abc import Iterable, Sequence

from tmbench import __version__
from tmbench.base.templating import render
from tmbench.exporter.flags import Flags
from tmbench.hardware.target import Target

# How the flags start that a project of C alone has only among its C flags.
_CORE_FLAGS = (
    *("-mcpu=", "-march=", "-mfpu=", "-mfloat-abi=", "-mthumb", "-mabi=", "-misa-spec=", "-m32"),
    *("-mcmodel=", "--specs=", "-specs=", "--target=", "--sysroot="),
)


def sources_of(name: str) -> list[str]:
    return [f"{name}.cc", f"{name}_memory.cc", f"{name}_self_test.cc"]


def label_in_comment(target: Target) -> str:
    return re.sub(r"[^\w:+.-]", "_", target.label, flags=re.ASCII)


def for_make_and_cmake(name: str, target: Target, flags: Flags) -> dict[str, bytes]:
    core = flags.core
    if target.toolchain.name == "zig":  # it only stood in: the project's compiler may well be GCC
        core = tuple(flag for flag in core if not flag.startswith("--target="))
    values = {
        "name": name,
        "target": label_in_comment(target),
        "sources": sources_of(name),
        "core_starts": _CORE_FLAGS,
    }
    return {
        f"{name}.mk": render(
            "export/model.mk.j2", core=_for_make(core), code=_for_make(flags.code), **values
        ),
        f"{name}.cmake": render(
            "export/model.cmake.j2",
            core=_for_cmake(core),
            code=_for_cmake(flags.code),
            **values,
        ),
    }


def for_frameworks(names: Sequence[str], flags: Flags) -> dict[str, bytes]:
    """Writes the frameworks' build files.

    Each covers all the exports in the folder, and leaves the core's flags to the framework.
    """
    sources = [source for name in names for source in sources_of(name)]
    package = "_".join(names)
    values = {
        "names": names,
        "package": package,
        "sources": sources,
        "code": _for_cmake(flags.code),
    }
    manifest = {
        "name": package,
        "version": "1.0.0",
        "description": f"Compiled by tmbench {__version__}",
        "build": {
            "srcDir": ".",
            "includeDir": ".",
            "srcFilter": [f"+<{source}>" for source in sources],
            "unflags": ["-Os", "-flto", "-std=gnu++11", "-std=gnu++14"],
            "flags": shlex.join(flags.code),
        },
    }
    return {
        "CMakeLists.txt": render("export/CMakeLists.txt.j2", **values),
        "zephyr/module.yml": render("export/zephyr.yml.j2", **values),
        "zephyr/CMakeLists.txt": render("export/zephyr.cmake.j2", **values),
        "library.json": f"{json.dumps(manifest, indent=2)}\n".encode(),
    }


def _for_make(flags: Iterable[str]) -> str:
    return shlex.join(flags).replace("\n", " ").replace("$", "$$").replace("#", "\\#")


def _for_cmake(flags: Iterable[str]) -> str:
    """Writes the flags as one quoted CMake argument that holds a list."""
    quoted = (re.sub(r'([\\"$;])', r"\\\1", flag.replace("$<", "$<1:$><")) for flag in flags)
    return f'"{";".join(quoted)}"'

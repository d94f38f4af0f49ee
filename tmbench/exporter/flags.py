"""The compiler flags that an export's figures hold for."""

from dataclasses import dataclass

from tmbench.base.errors import MissingToolError
from tmbench.firmware.build.c_library import library_flags
from tmbench.firmware.build.cflags import split_cflags
from tmbench.firmware.build.recipe import code_flags
from tmbench.firmware.tools import find_compiler
from tmbench.hardware.target import Target
from tmbench.options.building import ToolchainOptions

# They undo what a project may have turned on, and the benchmark has off.
_LANGUAGE = ("-std=c++17", "-fno-exceptions", "-fno-rtti", "-fno-unwind-tables", "-fno-lto")


@dataclass(frozen=True)
class Flags:
    core: tuple[str, ...]  # the core, its float ABI and its C library: a project has its own
    code: tuple[str, ...]  # what the code needs in any project, then the user's --cflags


def flags_for(target: Target, options: ToolchainOptions) -> Flags:
    users = split_cflags(options.cflags)
    measured = code_flags(target)
    code = tuple(flag for flag in measured if flag.startswith(("-O", "-f", "-D")))
    core = (*(flag for flag in measured if flag not in code), *_c_library(target, options))
    return Flags(core, (*_LANGUAGE, *code, *users))


def _c_library(target: Target, options: ToolchainOptions) -> tuple[str, ...]:
    """Returns the flags that pick the C library, without any that hold this computer's paths.

    There are none if the compiler is not installed.
    """
    try:
        found = library_flags(target, find_compiler(target, options.toolchain_prefix))
    except MissingToolError:
        return ()
    return tuple(flag for flag in found.compiling if flag.startswith("--specs="))

"""The user's TFLM library."""

import re
from dataclasses import dataclass

from tmbench.options.building import ToolchainOptions
from tmbench.options.compiling import CodeOptions
from tmbench.options.setting import Options, setting


def is_system_library(name: str) -> bool:
    """Whether it is -lNAME, which the linker looks for, and not a path."""
    return re.fullmatch(r"-l[\w.+-]+", name) is not None


@dataclass(frozen=True, kw_only=True)
class LibraryOptions(Options):
    tflm_root: str | None = setting(
        None,
        "DIR",
        "The TFLM source tree of your library. Default: $TMBENCH_TFLM_ROOT.",
        path="folder",
    )
    tflm_lib: tuple[str, ...] = setting(
        (),
        "FILE",
        "Your libtensorflow-microlite.a. Default: $TMBENCH_TFLM_LIB. Repeat the option for each "
        "other archive or -lNAME that the library needs.",
        path="file",
        is_word=is_system_library,
    )
    tflm_include: tuple[str, ...] = setting((), "DIR", "Another folder of headers.", path="folder")
    tflm_source: tuple[str, ...] = setting(
        (), "FILE", "A source file with custom operators.", path="file"
    )
    tflm_define: tuple[str, ...] = setting((), "NAME[=VALUE]", "A define that the library needs.")


@dataclass(frozen=True, kw_only=True)
class TflmOptions(LibraryOptions, CodeOptions, ToolchainOptions):
    """All the settings that `--runtime tflm` reads."""

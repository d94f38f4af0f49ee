"""How the firmware is built."""

from dataclasses import dataclass
from typing import Literal

from tmbench.options.setting import Options, choice, setting, switch

DEFAULT_BUILD_DIR = "tmbench-build"


@dataclass(frozen=True, kw_only=True)
class ToolchainOptions(Options):
    toolchain: Literal["gcc", "clang", "zig"] | None = choice(
        None,
        "gcc|clang|zig",
        "The compiler. Default: GCC for the target if it is installed, otherwise zig.",
    )
    toolchain_prefix: str | None = setting(
        None,
        "PREFIX",
        "Use the compiler with this prefix, as in gcc/bin/arm-none-eabi-",
        path="program",
    )
    cflags: str = setting("", "FLAGS", "More compiler flags.")


@dataclass(frozen=True, kw_only=True)
class BuildOptions(ToolchainOptions):
    runtime: Literal["builtin", "tflm"] = choice(
        "builtin",
        "builtin|tflm",
        "builtin (the default) measures tmbench's own code, and tflm measures your TFLM library.",
    )
    # Each job gets a folder of its own inside.
    build_dir: str = setting(
        DEFAULT_BUILD_DIR, "DIR", f"Where to build. Default: {DEFAULT_BUILD_DIR}.", path="folder"
    )
    embed_analysis: bool = switch("Have the firmware print an analysis of the model in its log.")

"""Compiles an export into a static library, for projects without a C++ compiler."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from tmbench.base.errors import InputError, ToolError
from tmbench.base.files import write_if_changed
from tmbench.base.processes import communicate
from tmbench.exporter.flags import Flags
from tmbench.firmware.build.c_library import library_flags
from tmbench.firmware.tools import find_compiler
from tmbench.hardware.target import Target

# The linker accepts code for another core without an error, so the header checks these macros.
_EXTENSIONS = {
    "__ARM_FEATURE_MVE": "Helium",
    "__ARM_FEATURE_DSP": "the DSP instructions",
    "__ARM_FP": "an FPU",
    "__thumb2__": "Thumb-2",
}


def extensions_needed(target: Target, flags: Flags, prefix: str | None) -> dict[str, str]:
    """Lists the extensions that compiled code may use, by the macro that announces each one."""
    defined = _run(
        [*_compiler(target, prefix), *flags.core, *flags.code, "-dM", "-E", "-xc++", "-"]
    ).split()
    return {macro: words for macro, words in _EXTENSIONS.items() if macro in defined}


def check_archive(target: Target, flags: Flags) -> None:
    """Refuses an archive that could not be linked into the chip's firmware, or would crash it."""
    if any(flag.startswith("-flto") for flag in flags.code):
        raise InputError("--archive holds finished code, so it cannot go with --cflags -flto.")
    if target.core.isa in ("lx6", "lx7") or (target.chip and target.core.isa == "lx106"):
        raise InputError(
            f"--archive cannot be made for {target.label}. Its code is built and run here as the "
            "lx106's, with the call0 ABI, and ESP-IDF uses the windowed ABI. Leave out --archive: "
            "your own compiler then builds the sources. For an ESP8266, use --target xtensa:lx106."
        )


def build_archive(
    sources: Mapping[str, bytes], target: Target, flags: Flags, prefix: str | None
) -> bytes:
    compiler = find_compiler(target, prefix)
    with TemporaryDirectory(prefix="tmbench-") as name:
        folder = Path(name).resolve()
        for path, content in sources.items():
            write_if_changed(folder / path, content)
        units = sorted(path for path in sources if path.endswith(".cc"))
        # With -g, the objects would name this folder, and differ each time.
        anonymous = f"-fdebug-prefix-map={folder}=."
        headers = (f for f in library_flags(target, compiler).compiling if f not in flags.core)
        command = [*_compiler(target, prefix), *flags.core, *headers, *flags.code, anonymous]
        _run([*command, "-c", *units], folder)
        archiver = [compiler, "ar"]
        if target.toolchain.name != "zig":
            archiver = [_run([compiler, *flags.core, "-print-prog-name=ar"]).strip()]
        objects = [unit.removesuffix(".cc") + ".o" for unit in units]
        _run([*archiver, "rcsD", "library.a", *objects], folder)
        return (folder / "library.a").read_bytes()


def _compiler(target: Target, prefix: str | None) -> list[str]:
    return [find_compiler(target, prefix), *["clang"] * (target.toolchain.name == "zig")]


def _run(command: Sequence[str], folder: Path | None = None) -> str:
    done = communicate(command, folder=folder)
    if done.returncode:
        said = "\n".join(done.stderr.decode(errors="replace").splitlines()[:20])
        raise ToolError(f"{command[0]} could not make the archive:\n{said}")
    return done.stdout.decode(errors="replace")

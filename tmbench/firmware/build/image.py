"""Writes a build folder and builds it."""

import re
from dataclasses import dataclass
from pathlib import Path

from tmbench.base.errors import InputError, TmbenchError, ToolError
from tmbench.base.files import write_if_changed
from tmbench.firmware.build.folder import claim, differing
from tmbench.firmware.build.harness import Harness
from tmbench.firmware.build.recipe import (
    FIRMWARE,
    MakeStep,
    Recipe,
    compiler_name,
    headers_read,
    make_recipe,
)
from tmbench.firmware.build.shared_objects import sharing_harness, sharing_model_code
from tmbench.firmware.build.steps import can_use_make, run_steps
from tmbench.firmware.console import version_of
from tmbench.firmware.installing import not_installed
from tmbench.firmware.project import Project
from tmbench.firmware.tools import find_compiler
from tmbench.firmware.zig import zig_version
from tmbench.hardware.target import Target

_BUILD_LOG = "build.log"
_SHOWN_LINES = 20
_NO_C_LIBRARY = re.compile(
    r"(string|stdint|math)\.h(: No such file|' file not found)|cannot read spec file"
    r"|(cannot find|unable to find library) -l[cm]\b"
)
_NO_CXX_LIBRARY = re.compile(
    r"[ '](cstd\w+|new|algorithm)(: No such file|' file not found)|find (library )?-lstdc\+\+"
)


@dataclass(frozen=True)
class Image:
    elf: Path
    folder: Path
    build_id: str
    compiler: str
    compiler_version: str
    flags: str


def build_image(
    project: Project,
    target: Target,
    harness: Harness,
    folder: Path,
    *,
    cflags: str = "",
    toolchain_prefix: str | None = None,
    store: Path | None = None,
) -> Image:
    """Builds what is stale. The caller holds the folder's lock.

    Builds that are given the same `store` folder compile the same model code only once.
    """
    with_zig = target.toolchain.name == "zig"
    if with_zig and project.hosted:
        raise InputError(
            "zig has no C++ library for a microcontroller, and TFLM needs one. Leave out "
            "--toolchain zig, and use the compiler that built the library."
        )
    compiler = find_compiler(target, toolchain_prefix)
    version = zig_version(compiler) if with_zig else version_of(compiler)
    if version is None:
        raise ToolError(f"`{compiler} --version` failed. Check that the compiler runs here.")
    recipe = make_recipe(project, target, harness, compiler, version, cflags, folder)
    _write(recipe, folder)
    with sharing_harness(recipe, folder), sharing_model_code(recipe, folder, store):
        outcome = run_steps(recipe, compiler, folder)
        if outcome.failed:
            raise _failure(outcome.messages, target, compiler, folder)
    name = compiler_name(target, compiler)
    return Image(folder / FIRMWARE, folder, recipe.build_id, name, version, recipe.flags)


def _write(recipe: Recipe, folder: Path) -> None:
    outputs = [step.output + ending for step in recipe.steps for ending in ("", ".part", ".d")]
    claim(folder, [*recipe.files, *outputs, _BUILD_LOG])
    changed = differing(folder, recipe.files)
    # Time stamps can lie, so what is stale goes before its sources change. Wherever we are killed,
    # no output is left beside sources that it was not made from.
    stale = set(changed)
    for step in recipe.steps:
        if stale & {"Makefile", *step.prerequisites} or _outside_header_changed(step, folder):
            stale.add(step.output)
    for step in reversed(recipe.steps):
        if step.output in stale:
            (folder / step.output).unlink(missing_ok=True)
    for name in changed:
        write_if_changed(folder / name, recipe.files[name])


def _outside_header_changed(step: MakeStep, folder: Path) -> bool:
    """Read here and not by make, which cannot take every character that a path may hold."""
    output = folder / step.output
    if not output.is_file():
        return False
    built = output.stat().st_mtime_ns
    outside = [
        folder / name
        for name in headers_read(step, folder)
        if Path(name).anchor or name.startswith("..")
    ]
    return any(not header.exists() or header.stat().st_ctime_ns > built for header in outside)


def _failure(output: bytes, target: Target, compiler: str, folder: Path) -> TmbenchError:
    text = output.decode(errors="replace")
    if full := re.search("No space left on device|Disk quota exceeded|File (too large|size)", text):
        return ToolError(
            f"The build in {folder} could not write its files ({full[0]}). "
            "Free some space, or choose another --build-dir."
        )
    if overflow := re.search(r"region [`'](?:region_)?(\w+)':? overflowed by (\d+) bytes", text):
        return InputError(
            f"The firmware does not fit {target.label}: {overflow[1]} is {int(overflow[2]):,} "
            "bytes too small. Use --arena-region or --weights-region, or a smaller model."
        )
    if "-fuse-ld=lld" in text or re.search(r"ld\.lld\"? doesn't exist", text):
        return not_installed(f"{compiler} links with lld, which was not found.", "lld")
    if target.toolchain.name == "zig" and (header := re.search(r"'(\w+\.h)' file not found", text)):
        return ToolError(
            f"The build for {target.label} needs {header[1]}, which zig did not find. It has no C "
            "library for a microcontroller, so code that needs one must use --toolchain gcc."
        )
    if lender := target.toolchain.lender:
        compiler = lender.prefix + lender.compiler
    if _NO_C_LIBRARY.search(text):
        problem = f"{compiler} has no C library."
        return not_installed(problem, Path(compiler).name, "Install newlib or picolibc for it.")
    if _NO_CXX_LIBRARY.search(text):
        problem = f"{compiler} has no C++ library, which TFLM's headers need."
        package = f"{Path(compiler).name} library"
        return not_installed(problem, package, "Use the library's own compiler.")
    write_if_changed(folder / _BUILD_LOG, output)
    lines = [line[:300] for line in text.splitlines() if not line.startswith("make: ")]
    first = next((i for i, line in enumerate(lines) if "error: " in line), 0)
    shown = "\n".join(lines[max(min(first - 3, len(lines) - _SHOWN_LINES), 0) :][:_SHOWN_LINES])
    again = "; `make` in that folder repeats it" if can_use_make() else ""
    return ToolError(
        f"The build for {target.label} failed:\n{shown or text.strip()}\n"
        f"All its messages are in {folder / _BUILD_LOG}{again}."
    )

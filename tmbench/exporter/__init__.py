"""Hands over the code that the benchmark measures, as a library for anyone's firmware."""

import hashlib
import re
from dataclasses import dataclass, replace
from pathlib import Path

from tmbench import __version__
from tmbench.base.errors import InputError
from tmbench.base.templating import render
from tmbench.bench.findings import Progress
from tmbench.exporter import facts, fragments, self_test
from tmbench.exporter.archive import build_archive, check_archive, extensions_needed
from tmbench.exporter.arduino import check_arduino
from tmbench.exporter.arduino import library as arduino_library
from tmbench.exporter.flags import flags_for
from tmbench.exporter.folder import Folder
from tmbench.exporter.measuring import measure
from tmbench.firmware.banks import named_bank
from tmbench.firmware.build.cflags import with_cflags
from tmbench.firmware.project import Placement
from tmbench.firmware.tools import with_compiler_at_hand
from tmbench.hardware.chip import Chip
from tmbench.loading import read_with_front_end
from tmbench.options.job import Job
from tmbench.results import Result
from tmbench.runtimes.builtin import generate

# NAME.h would hide one of these from the code, once its folder is on the include path.
_SYSTEM_HEADERS = ("arm_acle", "arm_mve", "float", "limits", "math", "stddef", "stdint", "string")


@dataclass(frozen=True)
class Exported:
    files: tuple[str, ...]  # inside the folder
    placements: tuple[Placement, ...]
    notes: tuple[str, ...]
    result: Result | None  # of the same code in the benchmark; None if it could not be built


def export(
    job: Job,
    folder: Path,
    name: str = "model",
    *,
    archive: bool = False,
    arduino: bool = False,
    progress: Progress | None = None,
) -> Exported:
    """`name` starts every symbol and file name. Code that fails its run is not written."""
    _check_request(job, name)
    if arduino:
        check_arduino(name, archive)
    target = with_cflags(
        with_compiler_at_hand(job.target, job.toolchain, job.toolchain_prefix), job.cflags
    )
    model, flags = read_with_front_end(job.model, job), flags_for(target, job)
    if archive:
        check_archive(target, flags)
    measured = measure(job, target, progress)
    program, code, layout = generate(model, target, job, name, exported=True)
    owned = [p for p in layout.placements if not (p.name == "arena" and code.interface.external)]
    if target.chip:
        owned = [_in_bank(placed, target.chip, job, measured.result) for placed in owned]
    layout = replace(layout, placements=tuple(owned))
    test = self_test.plan(model, job, program, measured)
    sources = {
        **code.files,
        f"{name}_memory.cc": layout.source(code),
        f"{name}_self_test.cc": self_test.source(test, program, code, arduino),
        f"{name}.h": render(
            "export/model.h.j2",
            api=code.interface,
            model_sha256=hashlib.sha256(model.content).hexdigest(),
            version=__version__,
            facts=facts.lines(target, flags, measured, arduino),
            arduino=arduino,
            reference=test.reference,
            unchecked=test.unchecked and facts.comment_lines(test.unchecked),
            compared=len(test.layers.tensors),
            needs=extensions_needed(target, flags, job.toolchain_prefix) if archive else {},
        ),
    }
    if archive:
        library = build_archive(sources, target, flags, job.toolchain_prefix)
        files = {f"{name}.h": sources[f"{name}.h"], f"lib{name}.a": library}
    elif arduino:
        files = arduino_library(sources, code.interface, job.model, target, flags)
    else:
        files = sources | fragments.for_make_and_cmake(name, target, flags)

    destination = Folder(folder, name)
    shared = {} if archive or arduino else fragments.for_frameworks(destination.names(), flags)
    kept = destination.users_own(shared)
    written = destination.write(files, {p: text for p, text in shared.items() if p not in kept})
    notes = list(dict.fromkeys((*program.notes, *layout.notes, *measured.notes)))
    if test.unchecked:
        notes.append(
            f"{name}_self_test() tests only the weights, and cannot pass: {test.unchecked}."
        )
    if kept:
        notes.append(f"Left as yours, and not written: {', '.join(kept)}.")
    return Exported(written, layout.placements, tuple(notes), measured.result)


def _in_bank(placed: Placement, chip: Chip, job: Job, result: Result | None) -> Placement:
    """Names the placement after the chip's bank. The benchmark used the simulator's regions."""
    if placed.section is None:  # the user's attribute places it
        return placed
    wish = job.wishes.get(placed.name)
    priced = {part.name: part.region for part in result.board.placements} if result else {}
    bank = named_bank(chip, wish).name if wish else priced.get(placed.name)
    section = bank and f".{'bss' if placed.writable else 'rodata'}.tmbench.{bank}"
    return replace(placed, region=bank, section=section)


def _check_request(job: Job, name: str) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise InputError(
            f"--name {name!r} starts the library's C symbols, so it must be a letter followed by "
            "letters, digits and underscores."
        )
    if name.lower() in _SYSTEM_HEADERS:
        raise InputError(f"--name {name!r} would hide the C library's {name}.h. Choose another.")
    if job.runtime != "builtin":
        raise InputError(
            "Only the built-in runtime's code can be exported. To ship TFLM, take tflm_model.h "
            "from the build folder of a run."
        )
    if job.arena == "external" and job.arena_region and not job.persistent_region:
        raise InputError(
            "With --arena external your application places the scratch, so --arena-region does "
            "not apply. --persistent-region places the model's state."
        )

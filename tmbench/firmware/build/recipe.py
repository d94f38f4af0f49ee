"""Everything that a build folder holds, and the make steps that build its images."""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from tmbench import __version__
from tmbench.base.errors import InputError
from tmbench.base.paths import TARGETS, TEMPLATES
from tmbench.base.templating import render
from tmbench.firmware import zig
from tmbench.firmware.build.c_library import hosted_libraries, library_flags
from tmbench.firmware.build.cflags import split_cflags, with_cflags
from tmbench.firmware.build.flag_files import adds_system_headers, files_named
from tmbench.firmware.build.harness import (
    INPUTS_FILE,
    SETTINGS_FILE,
    Harness,
    harness_files,
    render_settings,
)
from tmbench.firmware.project import Project
from tmbench.firmware.tools import expand_variables
from tmbench.hardware.target import Target

FIRMWARE = "firmware.elf"
FOOTPRINT = "footprint.elf"

_PORTS = TARGETS / "ports"
_LINKER_SCRIPT = "link.ld"
_PRELUDE = "port/prelude.h"  # a port's header that comes before every source
_TOOLCHAIN = "flags/toolchain"
_ZIG_HEADER, _ZIG_SOURCE, _ZIG_RUNTIME = "zig/string.h", "zig/runtime.zig", "out/zig/runtime.a"
_CXX_FLAGS = ("-std=c++17", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics")
_CODE_FLAGS = ("-O2", "-ffp-contract=off", "-fno-math-errno")
_SECTION_FLAGS = ("-ffunction-sections", "-fdata-sections", "-fno-asynchronous-unwind-tables")
_WARNING_FLAGS = ("-Wall", "-Wextra", "-Werror")
_LANGUAGES = {".cc": _CXX_FLAGS, ".cpp": _CXX_FLAGS, ".cxx": _CXX_FLAGS, ".c": ("-x", "c")}
_LANGUAGES |= {".S": (), ".s": ()}


@dataclass(frozen=True)
class MakeStep:
    output: str
    prerequisites: tuple[str, ...]
    arguments: tuple[str, ...]
    shared: bool = False  # its output is the same for every model
    output_words: tuple[str, ...] = ("-o", "{}")

    @property
    def partial(self) -> str:
        """The output's name until it is whole."""
        return f"{self.output}.part"

    @property
    def command(self) -> tuple[str, ...]:
        """What follows the compiler's name."""
        return (*self.arguments, *(word.format(self.partial) for word in self.output_words))


@dataclass(frozen=True)
class Recipe:
    files: dict[str, bytes]
    steps: tuple[MakeStep, ...]  # each after those that it needs
    model_code: MakeStep  # the one that compiles the first source, which takes the longest
    build_id: str
    flags: str


def code_flags(target: Target) -> tuple[str, ...]:
    """The flags that decide what code a kernel compiles to."""
    own = (expand_variables(flag, target) for flag in target.toolchain.flags)
    return (*_CODE_FLAGS, *_SECTION_FLAGS, *own)


def make_recipe(
    project: Project,
    target: Target,
    harness: Harness,
    compiler: str,
    version: str,
    cflags: str,
    folder: Path,
) -> Recipe:
    users, target = split_cflags(cflags), with_cflags(target, cflags)
    library = library_flags(target, compiler)
    with_zig = target.toolchain.name == "zig"
    own = harness_files(harness) | _port_files(target) | (_zig_files() if with_zig else {})
    prelude = ("-include", _PRELUDE) if _PRELUDE in own else ()
    common = (*code_flags(target), *library.compiling, *["-Izig"] * with_zig, *prelude)
    # zig's linker is called directly, and not through the compiler.
    linking: Callable[[Iterable[str]], list[str]] = zig.for_linker if with_zig else list
    defines = [f"-D{name}={_c_value(value)}" for name, value in target.machine.defines.items()]
    model_flags = (*common, *_WARNING_FLAGS, "-I.", "-Iharness", *project.flags, *users)
    link_flags = [*code_flags(target), *library.linking]
    link_flags += [expand_variables(flag, target) for flag in target.toolchain.link_flags]
    libraries = (
        *target.toolchain.libraries,
        *(hosted_libraries(target, compiler) if project.hosted else ()),
    )

    if script := _linker_script(project, target):
        own[_LINKER_SCRIPT] = script
        link_flags += ["-T", _LINKER_SCRIPT]
    no_lto = ["-fno-lto"] if any(flag.startswith("-flto") for flag in (*common, *users)) else []
    outside = [path for path in project.libraries if path not in project.files]
    named = files_named((*link_flags, *project.flags, *users, *libraries), folder)
    libraries += (_ZIG_RUNTIME,) * with_zig
    listing = "-MD" if adds_system_headers((*code_flags(target), *users)) else "-MMD"
    flag_files = {
        "flags/model": _arguments(model_flags),
        # The harness is not timed, and at -O1 it compiles soonest. Link-time optimization
        # must leave it out: its calls are what keeps the timed code in place.
        "flags/harness": _arguments(
            (*common, "-O1", *_WARNING_FLAGS, "-Iharness", "-Iport", *defines, *users, *no_lto)
        ),
        "flags/link": _arguments(linking((*link_flags, "-Wl,--gc-sections", *users))),
        "flags/libraries": _arguments(
            linking(("-Wl,--start-group", *project.libraries, *libraries, "-Wl,--end-group"))
        ),
        _TOOLCHAIN: _identity(version, [shutil.which(compiler) or compiler, *outside], named),
    }
    files = {**own, **project.files, **flag_files}

    users_files = {_port_name(Path(name)) for name in target.machine.sources}
    own_headers = [name for name in own if name.endswith(".h")]
    harness_steps = [
        replace(
            _compilation(name, "flags/harness", own_headers, listing),
            shared=name not in users_files,
        )
        for name in own
        if _is_source(name)
    ]
    harness_steps.append(
        _compilation(SETTINGS_FILE, "flags/harness", [*own_headers, INPUTS_FILE], listing)
    )
    # Headers, and the data that .incbin takes in.
    included = [name for name in project.files if not _is_source(name)] + ["harness/runtime.h"]
    included += [_ZIG_HEADER] * with_zig
    included += [name for name in own_headers if prelude and name.startswith("port/")]
    model_steps = {
        name: _compilation(name, "flags/model", included, listing)
        for name in (*project.sources, *project.footprint_sources)
    }

    needs = [name for name in (_LINKER_SCRIPT, *project.libraries) if name in files]
    needs += [_ZIG_RUNTIME] * with_zig
    links = [
        _link(FIRMWARE, [*map(model_steps.__getitem__, project.sources), *harness_steps], needs)
    ]
    if project.footprint_roots:
        parts = [model_steps[name] for name in project.footprint_sources]
        parts += [step for step in harness_steps if step.output.startswith("out/port/support")]
        roots = [f"-Wl,-u,{root}" for root in project.footprint_roots]
        roots += [f"-Wl,-e,{project.footprint_roots[0]}", "-nostartfiles"]
        # What the harness would have supplied is not the model's to pay for.
        roots.append("-Wl,--unresolved-symbols=ignore-all")
        links.append(_link(FOOTPRINT, parts, needs, *linking(roots)))
    compilations = [*model_steps.values(), *harness_steps]
    if with_zig:
        runtime = _zig_runtime(compiler, code_flags(target), users)
        compilations = [runtime, *_through(compilations, "clang")]
        links = _through(links, "ld.lld", "--rsp-quoting=posix")  # on Windows too
    files["Makefile"] = render(
        "firmware/Makefile.j2",
        compiler=shlex.quote(compiler).replace("$", "$$").replace("#", "\\#"),
        links=links,
        compilations=compilations,
    )

    flags = shlex.join((*_CXX_FLAGS, *code_flags(target), *project.flags, *users))
    facts = {
        "version": __version__,
        "kernels": project.kernels,
        "compiler": compiler_name(target, compiler),
        "compiler-version": version,
        "flags": flags,
        "clock": str(target.machine.clock_hz or ""),
    }
    files[SETTINGS_FILE] = render_settings(harness, target, project.feeds, facts, build_id="")
    build_id = digest(files)
    files[SETTINGS_FILE] = render_settings(harness, target, project.feeds, facts, build_id)
    model_code = next(step for step in compilations if project.sources[0] in step.prerequisites)
    return Recipe(files, (*compilations, *links), model_code, build_id, flags)


def compiler_name(target: Target, compiler: str) -> str:
    """The compiler's name for results. zig's path is left out, as it differs between Pythons."""
    return "zig" if target.toolchain.name == "zig" else compiler


def headers_read(step: MakeStep, folder: Path) -> list[str]:
    """The files that the compiler listed when it made this step's output."""
    listing = folder / f"{step.output}.d"
    if not listing.is_file():
        return []
    # A backslash escapes only a blank, "#" or a line's end. Elsewhere it is part of a Windows path.
    text = re.sub(r"\\\r?\n", " ", os.fsdecode(listing.read_bytes()))
    words = re.findall(r"(?:\\[ \t]|\S)+", text)[1:]
    names = (re.sub(r"\\([ \t#])", r"\1", word).replace("$$", "$") for word in words)
    return [Path(os.path.normpath(name)).as_posix() for name in names]


def _is_source(name: str) -> bool:
    return PurePosixPath(name).suffix in _LANGUAGES


def _c_value(value: int | str) -> str:
    return hex(value) if isinstance(value, int) else value


def _arguments(arguments: Iterable[str]) -> bytes:
    """A compiler's @file. Neither make nor a shell ever reads what is in it."""
    escaped = (re.sub(r"""([\s'"\\])""", r"\\\1", argument) for argument in arguments)
    return os.fsencode("".join(f"{argument}\n" for argument in escaped if argument))


def _identity(version: str, paths: Iterable[str], named: dict[str, bytes]) -> bytes:
    """Changes with tmbench, the compiler, a library from outside, or a file that a flag names."""
    lines = [f"tmbench {__version__}", version]
    lines += [digest({name: content}) + f" {name}" for name, content in named.items()]
    for path in map(Path, paths):
        if path.is_absolute() and path.is_file():
            lines.append(f"{path.resolve()} {path.stat().st_size} {path.stat().st_mtime_ns}")
    return os.fsencode("\n".join(lines) + "\n")


def digest(files: dict[str, bytes]) -> str:
    sha = hashlib.sha256()
    for name, content in sorted(files.items()):
        sha.update(f"{name} {len(content)}\n".encode())
        sha.update(content)
    return sha.hexdigest()[:16]


def _compilation(source: str, flags: str, included: Sequence[str], listing: str) -> MakeStep:
    """`listing` is the option that makes the compiler list the headers that it read."""
    output = f"out/{source}.o"
    language = _LANGUAGES[PurePosixPath(source).suffix]
    return MakeStep(
        output,
        (source, flags, _TOOLCHAIN, *included),
        (*language, f"@{flags}", "-pipe", listing, "-MF", f"{output}.d", "-c", source),
    )


def _link(output: str, parts: Sequence[MakeStep], needs: Sequence[str], *options: str) -> MakeStep:
    objects = [step.output for step in parts]
    return MakeStep(
        output,
        (*objects, "flags/link", "flags/libraries", *needs),
        ("@flags/link", *options, *objects, "@flags/libraries"),
    )


def _zig_files() -> dict[str, bytes]:
    return {
        name: (TEMPLATES / "firmware" / name).read_bytes() for name in (_ZIG_HEADER, _ZIG_SOURCE)
    }


def _zig_runtime(compiler: str, flags: Sequence[str], users: Sequence[str]) -> MakeStep:
    of_core = [*flags, *(flag for flag in users if flag.startswith("-m") and flag != "-mllvm")]
    arguments = (*zig.runtime_arguments(compiler, of_core), _ZIG_SOURCE)
    return MakeStep(_ZIG_RUNTIME, (_ZIG_SOURCE, _TOOLCHAIN), arguments, True, ("-femit-bin={}",))


def _through(steps: Sequence[MakeStep], *program: str) -> list[MakeStep]:
    """zig's first argument names the program in it that is to run."""
    return [replace(step, arguments=(*program, *step.arguments)) for step in steps]


def _users_file(target: Target, name: str) -> Path:
    path = Path(target.folder, name)
    if not path.is_file():
        raise InputError(f"The target {target.label} names {name}, but there is no file {path}.")
    return path


def _port_files(target: Target) -> dict[str, bytes]:
    """A file of the user's replaces a built-in one of the same name."""
    paths = []
    for port in target.machine.port:
        if not (_PORTS / port).is_dir():
            names = ", ".join(sorted(path.name for path in _PORTS.iterdir()))
            raise InputError(
                f"The target {target.label} names the port {port!r}, which is not one of {names}. "
                "List your own files under `sources`."
            )
        paths += sorted((_PORTS / port).iterdir())
    paths += [_users_file(target, name) for name in target.machine.sources]
    if _needs_flash_config(target):  # last, so that it follows the vectors
        paths.append(_PORTS / "flash_config/flash_config.cc")
    return {_port_name(path): path.read_bytes() for path in paths}


def _needs_flash_config(target: Target) -> bool:
    """A linker script that puts something at 0x400 has a field of its own there."""
    machine = target.machine
    at_0 = machine.region_at(0)
    if target.core.architecture != "cortex_m" or not at_0 or at_0.name != machine.boot_region:
        return False
    own = _users_file(target, machine.linker_script).read_bytes() if machine.linker_script else b""
    return not re.search(rb"(ORIGIN|\.)\s*=\s*0x0*400\b", own)


def _port_name(path: Path) -> str:
    return "port/" + re.sub(r"[^\w.+-]", "_", path.name)


def _linker_script(project: Project, target: Target) -> bytes | None:
    if target.machine.linker_script:
        return _users_file(target, target.machine.linker_script).read_bytes()
    if not target.machine.regions:
        return None
    copied = [
        region
        for region in target.machine.regions
        if region.writable
        and not target.machine.preloaded
        and region.name != target.machine.code_region
    ]
    stack_size = max(target.machine.stack_size, project.stack_size or 0)
    return render(
        "firmware/link.ld.j2", machine=target.machine, copied=copied, stack_size=stack_size
    )

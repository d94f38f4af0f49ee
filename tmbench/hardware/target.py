"""A target: a core, its toolchain, the machine that runs it, and perhaps a chip."""

import difflib
from functools import cache
from pathlib import Path

import msgspec

from tmbench.base.errors import InputError
from tmbench.base.paths import TARGETS
from tmbench.base.toml import read_toml
from tmbench.hardware.chip import Chip
from tmbench.hardware.chip_names import find_chip, listed_names, similar_chip
from tmbench.hardware.chips import built_in_chip, describes_chip, load_chip
from tmbench.hardware.core import Core
from tmbench.hardware.machine import Machine
from tmbench.hardware.settings import HardwareRecord, Table, blaming, built_in
from tmbench.hardware.target_file import chosen_variant, split
from tmbench.hardware.toolchain import Toolchain


class _Names(msgspec.Struct):
    name: str
    description: str = ""


class Target(HardwareRecord, frozen=True, kw_only=True):
    name: str
    variant: str | None = None  # the part after the colon
    description: str = ""
    folder: str  # the file's; paths in it start here
    core: Core
    toolchain: Toolchain
    machine: Machine
    chip: Chip | None = None  # the image is the same with and without it

    @property
    def label(self) -> str:
        return f"{self.name}:{self.variant}" if self.variant else self.name

    @property
    def simulated(self) -> bool:
        return self.machine.simulated


def target_names() -> list[str]:
    """Lists every built-in NAME and NAME:CORE, and then the chips and the boards."""
    return [*_machine_names(), *listed_names()]


def built_in_targets() -> list[Target]:
    """Lists a target for each core of each machine, the default core first. Chips are left out."""
    return list({target.label: target for target in map(load_target, _machine_names())}.values())


def load_target(spec: str, toolchain: str | None = None) -> Target:
    """`spec` is NAME[:CORE], a chip, a board, or the path of a TOML file."""
    spec = _without_alias(spec.strip())
    if not (located := _locate(spec)):
        return chip_target(_chip_named(spec), toolchain)
    path, variant = located
    ours = path in _machine_files().values()
    table = built_in(f"machines/{path.stem}") if ours else read_toml(path)
    if not describes_chip(table):
        return _from_target_file(path, table, variant, toolchain)
    if variant:
        raise _has_one_core(path.stem, variant)
    return chip_target(load_chip(path), toolchain)


def chip_target(chip: Chip, toolchain: str | None = None) -> Target:
    bare = load_target(machine_for(chip), toolchain)
    return msgspec.structs.replace(
        bare, name=chip.name, variant=None, description=chip.description, chip=chip
    )


def machine_for(chip: Chip) -> str:
    """The target that simulates this chip's core."""
    return str(built_in("cores")[chip.core]["machine"])


def with_toolchain(target: Target, toolchain: Toolchain) -> Target:
    return msgspec.structs.replace(target, toolchain=toolchain)


def with_float_abi(target: Target, abi: str) -> Target:
    """Fits an Arm target to a library's float ABI. Soft float uses no FPU and no Helium."""
    core = target.core
    if abi == "soft":
        simd = "dsp" if core.simd == "helium" else core.simd
        core = msgspec.structs.replace(core, fpu=None, simd=simd)
    return msgspec.structs.replace(
        target,
        core=msgspec.structs.replace(core, float_abi=abi),
        toolchain=_with_abi_flag(target.toolchain, abi),
    )


def _with_abi_flag(toolchain: Toolchain, abi: str) -> Toolchain:
    flags = [flag for flag in toolchain.flags if not flag.startswith("-mfloat-abi=")]
    lender = toolchain.lender and _with_abi_flag(toolchain.lender, abi)
    return msgspec.structs.replace(toolchain, flags=(*flags, f"-mfloat-abi={abi}"), lender=lender)


def _from_target_file(
    path: Path, table: Table, variant: str | None, toolchain: str | None
) -> Target:
    with blaming(path):
        variant, own = chosen_variant(table, variant)
        words = {key: own.pop(key) for key in ("name", "description") if key in own}
        names = msgspec.convert({"name": path.stem} | words, _Names)
        core, tools, machine = split(own, variant, toolchain)
    return Target(
        name=names.name,
        variant=variant,
        description=names.description,
        folder=str(path.absolute().parent),
        core=core,
        toolchain=tools,
        machine=machine,
    )


@cache
def _machine_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted((TARGETS / "machines").glob("*.toml"))}


def _machine_names() -> list[str]:
    names = []
    for name in _machine_files():
        names += [name, *(f"{name}:{v}" for v in built_in(f"machines/{name}").get("cores", ()))]
    return names


def _without_alias(spec: str) -> str:
    name, _, variant = spec.lower().partition(":")
    aliases = built_in("aliases").get(name, {})
    if aliases and variant not in aliases and name not in _machine_files():
        raise InputError(f"{name} needs a core after a colon, one of {', '.join(aliases)}.")
    return str(aliases.get(variant, spec))


def _locate(spec: str) -> tuple[Path, str | None] | None:
    """The file and the core, unless `spec` can only be the name of a chip."""
    name, _, variant = spec.partition(":")
    if path := _machine_files().get(name.lower()):
        return path, variant or None
    if Path(spec).is_file():
        return Path(spec), None
    file, _, file_variant = spec.rpartition(":")
    if Path(file).is_file():
        return Path(file), file_variant or None
    if ".toml" in spec.lower() or "/" in spec:
        raise InputError(f"There is no target file {spec}.")
    return None


def _chip_named(spec: str) -> Chip:
    name, _, variant = spec.partition(":")
    try:
        if found := find_chip(spec):
            return built_in_chip(found)
        if variant and (found := find_chip(name)):
            raise _has_one_core(found, variant)
    except ValueError as error:
        raise InputError(str(error)) from None
    similar = similar_chip(name) or _similar_machine(spec.lower())
    advice = f"Did you mean {similar}? " if similar else ""
    raise InputError(
        f"There is no target {spec!r}. {advice}`tmbench targets` lists them. For any other chip, "
        "write a chip file of a few lines, as docs/chips.md shows, and give its path."
    )


def _similar_machine(typed: str) -> str | None:
    """A machine to suggest. A machine's name may be misspelt, but a core's must be exact."""
    cores, bare = built_in("cores"), typed.replace("_", "").replace("-", "")
    close: list[str] = [
        cores[core]["machine"]
        for core in (typed, f"cortex-{typed}")
        if "machine" in cores.get(core, ())
    ]
    close += [name for name in _machine_names() if name.endswith(f":{typed}")]
    close += [name for name in _machine_files() if len(bare) > 2 and bare in name.replace("_", "")]
    machine, colon, core = typed.partition(":")
    for name in difflib.get_close_matches(machine, _machine_files(), n=1, cutoff=0.8):
        close.append(name + colon + core)
    return close[0] if close else None


def _has_one_core(chip: str, variant: str) -> InputError:
    return InputError(f"{chip} is a chip, which has one core: leave out :{variant}.")

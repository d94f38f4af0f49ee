"""Loads chips and boards: the built-in ones, and a user's file, which has the same form."""

from functools import cache
from pathlib import Path

from msgspec.structs import replace

from tmbench.base.toml import read_toml
from tmbench.hardware import stm32
from tmbench.hardware.chip import Chip
from tmbench.hardware.chip_file import chip_from
from tmbench.hardware.chip_names import chip_files, find_chip, part_files, similar_chip
from tmbench.hardware.derived_chip import derive
from tmbench.hardware.settings import Table, blaming, built_in


@cache
def built_in_chips() -> tuple[Chip, ...]:
    """Returns the chips that `fit` tries when it is given none."""
    return tuple(map(built_in_chip, chip_files()))


def further_chips() -> tuple[Chip, ...]:
    return tuple(map(built_in_chip, part_files()))


def built_in_boards() -> tuple[Chip, ...]:
    return tuple(map(built_in_chip, sorted(built_in("boards"))))


@cache
def built_in_chip(name: str) -> Chip:
    """`name` is one that `find_chip` returns."""
    chip = chip_from(_table(name), name)
    settings = [
        f"The time is for flash that is read in {bank.mode.upper()} mode at "
        f"{bank.clock_hz / 1e6:g} MHz. A chip file can change that."
        for bank in chip.banks
        if bank.mode and bank.clock_hz
    ]
    return replace(chip, notes=(*chip.notes, *settings))


def chips_with(family: str) -> tuple[Chip, ...]:
    """The built-in chips whose core is of this family, such as cortex-m4."""
    return tuple(chip for chip in built_in_chips() if chip.core.partition("+")[0] == family)


def describes_chip(table: Table) -> bool:
    return bool(table.keys() & {"core", "like", "banks"}) and "architecture" not in table


def load_chip(path: Path) -> Chip:
    with blaming(path):
        return chip_from(_with_base(read_toml(path)), path.stem)


def _table(name: str) -> Table:
    if path := chip_files().get(name) or part_files().get(name):
        return _with_base(read_toml(path))
    if board := built_in("boards").get(name):
        own = {key: value for key, value in board.items() if key != "aliases"}
        table = _with_base(own)
        # What was checked for the chip holds for its boards.
        memory = _table(own["like"]).get("memory")
        return table | {"memory": memory} if memory else table
    kit, _, part = name.rpartition("-")
    if kit:
        return _table(f"stm32{part}") | {"description": f"ST {name.upper()}"}
    return stm32.with_ram(name, _with_base(stm32.differences(name)))


def _with_base(table: Table) -> Table:
    """`like = "CHIP"` starts from the figures of a built-in chip or board."""
    if "like" not in table:
        return table
    wanted = str(table["like"])
    if not (name := find_chip(wanted)):
        similar = similar_chip(wanted)
        advice = f"Did you mean {similar}? " if similar else ""
        raise ValueError(f"there is no chip {wanted!r}. {advice}`tmbench targets` lists them.")
    return derive(_table(name), {key: value for key, value in table.items() if key != "like"}, name)

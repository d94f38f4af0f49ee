"""Finds the chip or the board that a user's spelling means."""

import difflib
import re
from functools import cache
from pathlib import Path

from tmbench.base.paths import TARGETS
from tmbench.hardware import stm32
from tmbench.hardware.settings import built_in

_MAKER = re.compile(
    r"^(raspberrypi|rpi|arduino|seeedstudio|seeed(?!uino)|nordic|pjrc|aithinker|at(?=sam))"
)
_ST_BOARD = re.compile(r"(?:st)?(nucleo|disco)([a-z][a-z0-9]{3}(?:[a-z][a-z0-9])?)(?:2|p|q)?")
# Names that start alike in one of these ways are of chips with the same core.
_SAME_CORE = re.compile(
    r"stm32(f4|f7|g0|g4|h5|h7|l4|n6|u5|wb[1-5]|wb0)|nrf52|nrf53|nrf54l|rp204|rp235|samd2|samd5"
    r"|teensy4|ra6[met][45]|ra8|imxrt10|esp32(c3|c6|s3|p4)|apollo[345]"
    r"|mcxn|efr32[bfm]g2|psoc6|alife"
)
# Ordering codes other than ST's, of the variants that have the listed chip's memory.
_ORDERING_CODES = {
    r"(nrf5\w+?)[qc][a-z]aa\w*": r"\1",
    r"samd21[egj]18\w*": "samd21",
    r"samd51[gjnp]19\w*": "samd51",
    r"samd51[gjnp]20\w*": "samd51x20",
}
_MOST_LISTED = 12


@cache
def chip_files() -> dict[str, Path]:
    """The chips that `fit` tries when it is given none."""
    return _files("chips")


@cache
def part_files() -> dict[str, Path]:
    """Further chips, which are known by name."""
    return _files("parts")


def listed_names() -> list[str]:
    return [*chip_files(), *part_files(), *built_in("boards")]


def find_chip(text: str) -> str | None:
    """Finds tmbench's name for the chip. Raises ValueError if the text could mean several."""
    wanted = _plain(text)
    if not wanted:
        return None
    if wanted in chip_files():
        return wanted
    starting = [name for name in chip_files() if name.startswith(wanted)]
    if len(starting) == 1:
        return starting[0]
    bare = _MAKER.sub("", wanted)
    for code, name in _ORDERING_CODES.items():
        bare = re.sub(f"^{code}$", name, bare)
    if bare in chip_files() or bare in part_files():
        return bare
    if board := _boards().get(bare):
        return board
    if kit := _ST_BOARD.fullmatch(bare):
        part = _stm32(text, f"stm32{kit[2]}")
        return part and f"{kit[1]}-{part.removeprefix('stm32')}"
    if part := _stm32(text, wanted):
        return part
    # The start of a name does not select a board, even if only one matches: an UNO is not an UNO
    # R4.
    starting = starting or [name for name in listed_names() if _plain(name).startswith(bare)]
    if len(starting) > 1 and bare:
        raise _ambiguous(text, starting)
    return None


def similar_chip(text: str) -> str | None:
    """A name that was probably meant, or one of a chip with the same core."""
    wanted = re.sub("^nucleo", "stm32", _MAKER.sub("", _plain(text)))
    names = {_plain(name): name for name in listed_names()}
    if kind := _SAME_CORE.match(wanted):
        if wanted.startswith("stm32"):
            names |= {part: part for part in stm32.all_parts()}
        alike = [name for name in names if name.startswith(kind[0])]
    else:
        alike = [name for name in names if _is_misspelling(wanted, name)]
    close = difflib.get_close_matches(wanted, alike, n=1, cutoff=0)
    return names[close[0]] if close else None


def _is_misspelling(typed: str, name: str) -> bool:
    """Letters are out of order, or one is missing or too many. Another digit is another chip."""
    if re.findall("[0-9]", typed) != re.findall("[0-9]", name):
        return False
    shorter, longer = sorted((typed, name), key=len)
    without_one = {longer[:at] + longer[at + 1 :] for at in range(len(longer) - 1)}
    return sorted(typed) == sorted(name) or shorter in without_one


def _stm32(text: str, number: str) -> str | None:
    if number in chip_files():
        return number
    parts = stm32.parts_matching(number)
    if len({part[-1] for part in parts}) > 1:  # parts that differ only in their pins are alike here
        raise _ambiguous(text, parts)
    return next((part for part in parts if part in chip_files()), parts[0]) if parts else None


def _ambiguous(text: str, names: list[str]) -> ValueError:
    more = " and others" if len(names) > _MOST_LISTED else ""
    listed = ", ".join(names[:_MOST_LISTED])
    return ValueError(f"{text!r} could be any of {listed}{more}. Give more of the name.")


@cache
def _boards() -> dict[str, str]:
    return {
        _plain(spelling): name
        for name, board in built_in("boards").items()
        for spelling in (name, *board.get("aliases", ()))
    }


def _files(folder: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((TARGETS / folder).glob("*.toml"))}


def _plain(text: str) -> str:
    """Case and punctuation do not count: ESP32-S3 is esp32s3."""
    return re.sub(r"[-_.: ]", "", text.lower())

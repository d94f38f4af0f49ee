"""Any STM32 of the known families, by its part number."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from tmbench.hardware.settings import Table, built_in, overlay

# The line, then perhaps the pins and the flash, and then the rest of an ordering code.
_NUMBER = re.compile(r"stm32([a-z][a-z0-9]{3})(?:([a-z])(?:([a-z0-9])([a-z]([0-9x][a-z]*)?)?)?)?")
_LENGTH = len("stm32f407vg")


def parts_matching(text: str) -> list[str]:
    """The parts, as in stm32f407vg, that a number in lower case can mean. An x means any pins."""
    if not (number := _NUMBER.fullmatch(text)) or not _rows(text):
        return []
    line, pins, flash = (number[group] or "." for group in (1, 2, 3))
    for pattern in (pins + flash, (pins + flash).replace("x", ".")):
        if found := [part for part in _parts() if re.fullmatch(f"stm32{line}{pattern}", part)]:
            return found
    return []


def all_parts() -> list[str]:
    return [part for part in _parts() if _rows(part)]


def differences(part: str) -> Table:
    """Makes the part's chip table without its RAM, which `with_ram` adds once it has banks."""
    table = overlay(
        {
            "description": f"ST {part.upper()}",
            "notes": [],
            "banks": {"flash": {"size": built_in("stm32")["flash_kib"][part[-1]] * 1024}},
            "sources": {"banks": "modm-devices for the RAM; the part number for the flash"},
        },
        *_rows(part),
    )
    table["max_clock"] = table["clock"]
    return {key: value for key, value in table.items() if key not in ("parts", "one_ram")}


def with_ram(part: str, table: Table) -> Table:
    """The chip's table, with the part's own size for each bank of RAM."""
    rows = overlay(*_rows(part))
    memories = _ram_by_origin(part)
    origins = {bank["origin"] for bank in table["banks"].values()}
    banks: Table = {}
    for name, bank in table["banks"].items():
        if name == "flash" or "size" in rows.get("banks", {}).get(name, {}):
            banks[name] = bank
        elif rows.get("one_ram"):
            if len(banks) == 1:
                banks[name] = bank | {"size": sum(memories.values())}
        elif size := memories.get(bank["origin"]):
            while (end := bank["origin"] + size) in memories and end not in origins:
                size += memories[end]
            banks[name] = bank | {"size": size}
    return table | {"banks": banks}


def _rows(part: str) -> list[Table]:
    rows: list[Table] = built_in("stm32")["rows"]
    return [row for row in rows if re.match(f"stm32{row['parts']}", part)]


@cache
def _parts() -> dict[str, tuple[str, str]]:
    """Maps each part to one of its ordering codes, and to the file of modm-devices that has it."""
    index = json.loads(_data("db.json").read_bytes())
    return {
        code[:_LENGTH]: (code, file)
        for family in index.values()
        for code, file in sorted(family.items())
        if code.startswith("stm32") and not code.endswith("@m4")  # the second of two cores
    }


def _ram_by_origin(part: str) -> dict[int, int]:
    code, file = _parts()[part]
    memories = _devices(file)[code].get_driver("core")["memory"]
    return {
        int(memory["start"], 0): int(memory["size"])
        for memory in memories
        if "w" in memory["access"] and memory["name"] != "backup"
    }


@cache
def _devices(file: str) -> dict[str, Any]:
    from modm_devices.parser import DeviceParser

    devices = DeviceParser().parse(str(_data(file))).get_devices()
    return {device.partname: device for device in devices}


def _data(file: str) -> Path:
    import modm_devices

    return Path(modm_devices.__file__).parent / "resources/devices" / file

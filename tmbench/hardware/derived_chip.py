"""Applies a chip file with `like = "CHIP"` on top of the table of that chip."""

import difflib
import re

from tmbench.hardware.chip_file import clock_of
from tmbench.hardware.settings import Table, choose, overlay, require_identifier, take_tables

_EXTERNAL_RAM = re.compile(r"psram|sdram|spi_?ram|hyper_?ram|^ext\w*ram", re.IGNORECASE)
_EXTERNAL = re.compile(r"^ext|[qox]spi", re.IGNORECASE)
_USUAL_NAMES = ("ram", "sram", "flash", "dtcm", "itcm")


def derive(base: Table, own: Table, base_name: str) -> Table:
    own = dict(own)
    removed = []
    if isinstance(own.get("banks"), dict):
        removed = [name for name, bank in own["banks"].items() if bank is False]
        own["banks"] = {name: bank for name, bank in own["banks"].items() if name not in removed}
    banks, caches = take_tables(own, "banks"), take_tables(own, "caches")
    table = overlay(_inherited(base, own), own)
    table.setdefault("max_clock", base["clock"])
    clock = clock_of(table["clock"])
    rated = max(clock, clock_of(table["max_clock"]))

    table["banks"] = {name: _up_to(rated, bank) for name, bank in base["banks"].items()}
    # Wait states that are given for a bank hold for all of it, unless its part gets its own.
    removed += [
        name
        for name, bank in base["banks"].items()
        if "waits" in banks.get(bank.get("part_of"), ()) and name not in (*banks, *removed)
    ]
    for name in removed:
        del table["banks"][choose("bank", name, table["banks"])]
    for name, bank in banks.items():
        _check_name("banks", name, bank, base, base_name, _is_plainly_new(name, bank, base))
        before = table["banks"].get(name, {})
        table["banks"][name] = _changed_bank(before, _without_new(bank), clock)

    named = [bank.get("caches") for bank in table["banks"].values()]
    used = [name for names in named if isinstance(names, list) for name in names]
    for name, cache in caches.items():
        _check_name("caches", name, cache, base, base_name, plainly_new=name in used)
    inherited = {n: c for n, c in base.get("caches", {}).items() if n in used or n in caches}
    table["caches"] = overlay(inherited, {name: _without_new(c) for name, c in caches.items()})
    return table


def _inherited(base: Table, own: Table) -> Table:
    # The base chip may have been checked against a board, but this one has not.
    left_out = {"description", "memory"}
    if clock_of(own.get("clock", base["clock"])) != clock_of(base["clock"]) or "power" in own:
        left_out.add("power")  # it holds only at the clock that it was measured at
    sources = {key: text for key, text in base["sources"].items() if key not in left_out}
    return {key: value for key, value in base.items() if key not in left_out} | {"sources": sources}


def _check_name(
    key: str, name: str, table: Table, base: Table, base_name: str, plainly_new: bool
) -> None:
    """A misspelt name must not add memory where it was meant to change some."""
    known, new, thing = list(base.get(key, ())), table.get("new"), key.removesuffix("s")
    require_identifier(thing, name)
    if not isinstance(new, bool | None):
        raise ValueError(f"`{key}.{name}.new` must be true or false")
    if name in known and new:
        raise ValueError(
            f"{base_name} has a {thing} {name} already. Leave out `new` to change it, or give the "
            "new one another name"
        )
    if name in known or new or (plainly_new and new is None):
        return
    advice = f"To add a {thing}, write `{key}.{name}.new = true`"
    if key == "caches":
        advice += ", and name it in a bank's `caches`"
    if known:
        (closest,) = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0)
        advice = (
            f"Its {key} are {', '.join(known)}. To change one, use its name, as in "
            f"`{key}.{closest}.{next(iter(_without_new(table)), 'size')}`. {advice}"
        )
    raise ValueError(f"{base_name} has no {thing} {name}. {advice}")


def _is_plainly_new(name: str, bank: Table, base: Table) -> bool:
    """Whether the table cannot have been meant for one of the base's banks."""
    if "origin" in bank and "size" in bank:  # if it overlaps one of them, that is refused
        return True
    if _EXTERNAL_RAM.search(name) or (_EXTERNAL.search(name) and "kind" in bank):
        return True
    alike = difflib.get_close_matches(name.lower(), [*base["banks"], *_USUAL_NAMES])
    return "size" in bank and bool(bank.keys() & {"waits", "kind"}) and not alike


def _up_to(rated_hz: int, bank: Table) -> Table:
    """Drops the base chip's wait states for clocks above `rated_hz`."""
    if not isinstance(bank.get("waits"), dict):
        return bank
    steps = {}
    for limit, waits in sorted(_by_clock(bank["waits"]).items()):
        steps[f"{min(limit, rated_hz)}Hz"] = waits
        if limit >= rated_hz:
            break
    return bank | {"waits": steps}


def _changed_bank(base: Table, own: Table, clock_hz: int) -> Table:
    """The file's wait states replace the base's, in whichever way each gives them."""
    replaced = {"mode", "clock"} if "waits" in own else set()
    if own.keys() & {"mode", "clock"}:
        replaced.add("waits")
    bank = {key: value for key, value in base.items() if key not in replaced} | own
    if isinstance(own.get("waits"), dict) and isinstance(base.get("waits"), dict) and own["waits"]:
        limits, old = _by_clock(own["waits"]), _by_clock(base["waits"])
        # A step holds for every clock up to its own, so only the base's higher steps remain. They
        # all remain if the file only adds steps for higher clocks.
        carries_on = max(old) < min(*limits, clock_hz)
        kept = {f"{hz}Hz": waits for hz, waits in old.items() if carries_on or hz > max(limits)}
        bank["waits"] = own["waits"] | kept
    return bank


def _by_clock(steps: Table) -> dict[int, object]:
    return {clock_of(clock): waits for clock, waits in steps.items()}


def _without_new(table: Table) -> Table:
    return {key: value for key, value in table.items() if key != "new"}

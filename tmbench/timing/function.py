"""Finds the function that a user names in an image."""

import difflib
from pathlib import Path

from tmbench.base.errors import InputError
from tmbench.firmware.elf import Elf


def function_address(elf: Elf, name: str, image: Path) -> int:
    """Returns the function's address. `name` is a symbol, or a C++ function's qualified name."""
    if not elf.functions:
        raise InputError(f"{image} has no symbols, so {name} cannot be found. Do not strip it.")
    found = [symbol for symbol in elf.functions if symbol.name == name]
    found = found or [symbol for symbol in elf.functions if elf.readable_names[symbol.name] == name]
    if len({symbol.address for symbol in found}) > 1:
        listed = ", ".join(f"{symbol.name} at 0x{symbol.address:08X}" for symbol in found[:6])
        raise InputError(
            f"{image} has {len(found)} functions called {name}: {listed}. Give a name that only "
            "one has."
        )
    if not found:
        close = difflib.get_close_matches(name, set(elf.readable_names.values()), n=1)
        advice = f"Did you mean {close[0]}?" if close else "The compiler may have inlined it."
        raise InputError(f"{image} has no function {name}. {advice}")
    return found[0].address

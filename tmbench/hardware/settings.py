"""Reading settings from TOML tables, with errors that name the file and the key."""

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import msgspec

from tmbench.base.errors import InputError
from tmbench.base.paths import TARGETS
from tmbench.base.quantities import parse_size
from tmbench.base.toml import read_toml

Table = dict[str, Any]
Positive = Annotated[int, msgspec.Meta(gt=0)]
Natural = Annotated[int, msgspec.Meta(ge=0)]


class HardwareRecord(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


@cache
def built_in(name: str) -> Table:
    """Reads one of our own files. Every caller gets the same table, so none may change it."""
    return read_toml(TARGETS / f"{name}.toml")


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turns a ValueError into an error about this file."""
    try:
        yield
    except ValueError as error:
        message = str(error).replace("Object contains unknown field", "unknown key")
        message = message.replace("Object missing required field", "missing key")
        raise InputError(f"{path}: {message.replace('`$.', '`')}") from None


def require_identifier(kind: str, name: str) -> None:
    """Refuses a name that could not be written into C++ or a linker script."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError(
            f"{name!r} cannot be the name of a {kind}. Use only the letters A to Z, digits and "
            "underscores, and do not start with a digit"
        )


def overlay(*layers: Table) -> Table:
    """Later layers win, key by key, in nested tables too."""
    merged: Table = {}
    for layer in layers:
        for key, value in layer.items():
            both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = overlay(merged[key], value) if both_tables else value
    return merged


def take_tables(settings: Table, key: str) -> dict[str, Table]:
    """Takes a table of named tables out of `settings`."""
    tables = settings.pop(key, {})
    if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
        raise ValueError(f"`{key}` must hold named tables, as in [{key}.NAME]")
    return tables


def take_named(settings: Table, key: str, *sizes: str) -> list[Table]:
    """The same tables as a list, each with its `name`."""
    tables = take_tables(settings, key)
    return [with_sizes(table, *sizes) | {"name": name} for name, table in tables.items()]


def with_sizes(table: Table, *keys: str) -> Table:
    """Sizes such as "64K" under these keys become numbers."""
    return table | {key: parse_size(table[key]) for key in keys if isinstance(table.get(key), str)}


def choose(kind: str, wanted: object, choices: Iterable[str]) -> str:
    """The choice that `wanted` names, in any letter case."""
    names = list(choices)
    for name in sorted(names, key=lambda name: name != wanted):
        if str(wanted).lower() == name.lower():
            return name
    close = difflib.get_close_matches(str(wanted).lower(), names, n=1)
    advice = f" Did you mean {close[0]}?" if close else ""
    listed = f"The choices are {', '.join(names)}." if names else "It has none to choose from."
    raise ValueError(f"there is no {kind} {wanted!r}.{advice} {listed}")

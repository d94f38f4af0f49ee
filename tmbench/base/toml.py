"""Reading a TOML file."""

import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tmbench.base.errors import InputError


def read_toml(path: str | Path, parse_float: Callable[[str], Any] = float) -> dict[str, Any]:
    try:
        table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"), parse_float=parse_float)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    for key, value in table.items():
        if any("\0" in text for text in _texts({key: value})):  # no path or command can hold one
            raise InputError(f"{path}: {key!r} holds a null character. Remove it.")
    return table


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(part)

"""Keeps the result of slow work in a file, for as long as nothing that it depends on changes."""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

from tmbench.base.files import write_if_changed
from tmbench.base.paths import PACKAGE, TARGETS, TEMPLATES

_Value = TypeVar("_Value")
_SEAL_BYTES = hashlib.sha256().digest_size


def remembered(file: Path, depends_on: object, work: Callable[[], _Value]) -> _Value:
    """What `work` returns. `depends_on` must hold all that it reads, apart from tmbench itself.

    The file starts with a hash of those things and of its own content. So a file that is damaged,
    or was made for anything else, is never unpickled.
    """
    key = hashlib.sha256(pickle.dumps((state_of_tmbench(), depends_on))).digest()
    with suppress(OSError):
        stored = file.read_bytes()
        if stored[:_SEAL_BYTES] == _seal(key, stored[_SEAL_BYTES:]):
            return cast(_Value, pickle.loads(stored[_SEAL_BYTES:]))
    value = work()
    content = pickle.dumps(value)
    with suppress(OSError):  # the build says what is wrong with its folder
        write_if_changed(file, _seal(key, content) + content)
    return value


def _seal(key: bytes, content: bytes) -> bytes:
    return hashlib.sha256(key + content).digest()


@cache
def state_of_tmbench() -> bytes:
    """A hash that changes with any of tmbench's files. The version would miss an edit."""
    roots = dict.fromkeys((PACKAGE, TEMPLATES, TARGETS))
    found = sorted(file for root in roots for file in _files_in(root))
    return hashlib.sha256(repr((sys.version, found)).encode()).digest()


def _files_in(folder: Path | str) -> Iterator[tuple[str, int, int]]:
    """Each file's path, size and time of change."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir():
                yield entry.path, entry.stat().st_size, entry.stat().st_mtime_ns
            elif entry.name != "__pycache__":
                yield from _files_in(entry.path)

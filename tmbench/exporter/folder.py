"""An export's folder. It may hold other exports and the user's files, which must all survive."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from tmbench.base.errors import InputError
from tmbench.base.files import write_if_changed

_INVENTORY = ".tmbench-export"
_EVERY_EXPORT = "*"  # owns the files that describe the whole folder


class _Entry(NamedTuple):
    """A line of the inventory, after the path. Version 0.1.0 wrote the path alone."""

    owner: str = ""
    digest: str = ""


class Folder:
    def __init__(self, path: Path, name: str):
        self._path, self._name = path, name
        inventory = path / _INVENTORY
        text = inventory.read_text("utf-8-sig", "replace") if inventory.is_file() else ""
        lines = filter(None, map(str.split, text.splitlines()))
        self._made = {
            file: _Entry(*rest[:2])
            for file, *rest in lines
            if (path / file).is_file() and (path / file).resolve().is_relative_to(path.resolve())
        }

    def names(self) -> list[str]:
        """The names of this export and of the folder's other source exports."""
        others = {e.owner for file, e in self._made.items() if file == f"{e.owner}_self_test.cc"}
        return sorted(others | {self._name})

    def users_own(self, files: Iterable[str]) -> list[str]:
        """The files that exist, and that the user has made or edited."""
        return [f for f in files if (self._path / f).exists() and not self._untouched(f)]

    def write(self, own: Mapping[str, bytes], shared: Mapping[str, bytes]) -> tuple[str, ...]:
        for file, content in own.items():
            self._require_free(file, content)
        left_over = [
            file
            for file, entry in self._made.items()
            if entry.owner == self._name and file not in own and self._untouched(file)
        ]
        for file in left_over:  # an IDE would go on compiling them
            (self._path / file).unlink()
            del self._made[file]
        for files, owner in ((own, self._name), (shared, _EVERY_EXPORT)):
            self._made |= {file: _Entry(owner, _digest(data)) for file, data in files.items()}
        lines = (" ".join((file, *entry)).strip() for file, entry in sorted(self._made.items()))
        write_if_changed(self._path / _INVENTORY, "".join(f"{line}\n" for line in lines).encode())
        for file, content in {**own, **shared}.items():
            write_if_changed(self._path / file, content)
        return tuple(sorted({*own, *shared}))

    def _require_free(self, file: str, content: bytes) -> None:
        path, entry = self._path / file, self._made.get(file)
        if entry is None and path.exists() and path.read_bytes() != content:
            maker = "no export made it"
        elif entry and entry.owner not in ("", self._name):
            maker = f"belongs to the export named {entry.owner}"
        else:
            return
        raise InputError(f"{path} exists, and {maker}. Choose another folder or --name.")

    def _untouched(self, file: str) -> bool:
        entry = self._made.get(file)
        return entry is not None and entry.digest == _digest((self._path / file).read_bytes())


def _digest(content: bytes) -> str:
    """Hashes a file without regard to its line ends, which Git may have changed."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]

"""Reads a static library: which member defines what, and what each member was compiled for."""

import hashlib
import io
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import AttributesSection, SymbolTableSection

from tmbench.base.errors import InputError

_MAGIC = b"!<arch>\n"
_HEADER_SIZE = 60


@dataclass(frozen=True)
class Member:
    """An object file."""

    machine: str  # "ARM", "x64", "RISC-V"
    bits: int
    flags: int
    attributes: Mapping[str, int | str]  # "TAG_CPU_ARCH": 13
    needs: frozenset[str]  # its undefined symbols
    compiler: str | None


@dataclass(frozen=True)
class Archive:
    path: Path
    content: bytes = field(repr=False)
    symbols: Mapping[str, int] = field(repr=False)  # where the defining member starts

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def find(self, prefix: str) -> str | None:
        """Finds a defined symbol by its start, since mangled parameter types differ between
        targets.
        """
        return next((name for name in self.symbols if name.startswith(prefix)), None)

    def member(self, symbol: str) -> Member:
        """The member that defines `symbol`."""
        body = _body(self.content, self.symbols[symbol])
        if not body.startswith(b"\x7fELF"):
            raise InputError(
                f"{self.path} does not hold ELF objects, so its target cannot be checked. "
                "Build it for the target, without link-time optimisation."
            )
        try:
            return _read_member(ELFFile(io.BytesIO(body)), self.path)
        except ELFError as error:
            raise _damaged(self.path) from error


def read_archive(path: Path) -> Archive:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the library {path}: {error.strerror}") from None
    if content.startswith(b"!<thin>\n"):
        raise InputError(f"{path} is a thin archive, which holds no code. Make it without ar's T.")
    if not content.startswith(_MAGIC):
        raise InputError(f"{path} is not a static library (.a).")
    try:
        starts = list(_member_starts(content))
        if not starts or content[starts[0] : starts[0] + 2] != b"/ ":
            raise InputError(f"{path} has no index of symbols. Run the target's ranlib on it.")
        index = _body(content, starts[0])
        (count,) = struct.unpack_from(">I", index)
        offsets = struct.unpack_from(f">{count}I", index, 4)
    except (ValueError, struct.error):
        raise _damaged(path) from None
    if not set(offsets) <= set(starts):
        raise _damaged(path)
    names = index[4 + 4 * count :].decode(errors="replace").split("\0")
    # The linker takes the first member that defines a name.
    return Archive(path, content, dict(reversed(list(zip(names, offsets, strict=False)))))


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged or cut short. Build or copy it again.")


def _size(content: bytes, start: int) -> int:
    size = int(content[start + 48 : start + 58])
    if not 0 <= size <= len(content) - start - _HEADER_SIZE:
        raise ValueError(size)
    return size


def _body(content: bytes, start: int) -> bytes:
    return content[start + _HEADER_SIZE : start + _HEADER_SIZE + _size(content, start)]


def _member_starts(content: bytes) -> Iterator[int]:
    start = len(_MAGIC)
    while start < len(content):
        size = _size(content, start)
        yield start
        start += _HEADER_SIZE + size + size % 2


def _read_member(elf: ELFFile, path: Path) -> Member:
    attributes: dict[str, int | str] = {}
    needs: set[str] = set()
    compiler = None
    for section in elf.iter_sections():
        if section.name.startswith(".gnu.lto_"):
            raise InputError(
                f"{path} was built with -flto, so its code is not final: it would be optimised "
                "together with the harness. Build it without link-time optimisation."
            )
        if section.name == ".comment":
            compiler = section.data().strip(b"\0").split(b"\0")[0].decode(errors="replace")
        elif isinstance(section, SymbolTableSection):
            needs = {s.name for s in section.iter_symbols() if s["st_shndx"] == "SHN_UNDEF"}
        elif isinstance(section, AttributesSection):
            for vendor in section.iter_subsections():
                if vendor["vendor_name"] in ("aeabi", "riscv"):
                    for scope in vendor.iter_subsubsections():
                        attributes |= {a.tag: a.value for a in scope.iter_attributes()}
    return Member(
        elf.get_machine_arch(), elf.elfclass, elf["e_flags"], attributes, frozenset(needs), compiler
    )

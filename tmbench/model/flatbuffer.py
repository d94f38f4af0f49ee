"""Reading a flatbuffer that cannot be trusted. Generated accessors check no bounds."""

import struct
from typing import Any

# Offsets may be shared, so a small file can make many tables point at one huge vector. Reading
# stops once it has covered the file this many times, which keeps time and memory linear.
_PASSES = 4
_SPARE_BYTES = 1 << 20
_TABLE_BYTES = 8


class Damage(Exception):
    """The file is damaged. The message is a clause that says how."""


class Flatbuffer:
    def __init__(self, content: bytes):
        self.content = content
        self._allowance = _PASSES * len(content) + _SPARE_BYTES

    def root(self) -> "FlatTable":
        return FlatTable(self, self.follow(0))

    def check(self, position: int, size: int) -> None:
        if position < 0:
            raise Damage("an offset points before the start of the file")
        if position + size > len(self.content):
            raise Damage(
                f"it refers to byte {position + size:,} but has only {len(self.content):,}, "
                "so it may have been cut off"
            )

    def spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise Damage("its tables point at the same bytes over and over")

    def number(self, code: str, position: int) -> Any:
        self.check(position, struct.calcsize(code))
        return struct.unpack_from("<" + code, self.content, position)[0]

    def follow(self, position: int) -> int:
        offset: int = self.number("I", position)
        return position + offset

    def take(self, position: int, size: int) -> bytes:
        self.check(position, size)
        self.spend(size)
        return self.content[position : position + size]


class FlatTable:
    """Fields are asked for by slot, and number types by their `struct` codes."""

    def __init__(self, source: Flatbuffer, position: int):
        source.spend(_TABLE_BYTES)
        self._source = source
        self._position = position
        self._vtable = position - source.number("i", position)
        vtable_bytes = source.number("H", self._vtable)
        source.check(self._vtable, vtable_bytes)
        self._slots = (vtable_bytes - 4) // 2

    def _field(self, slot: int) -> int | None:
        if slot >= self._slots:
            return None
        (offset,) = struct.unpack_from("<H", self._source.content, self._vtable + 4 + 2 * slot)
        return self._position + offset if offset else None

    def _vector(self, slot: int) -> tuple[int, int]:
        """Returns where the elements start, and how many there are."""
        field = self._field(slot)
        if field is None:
            return 0, 0
        start = self._source.follow(field)
        return start + 4, self._source.number("I", start)

    def number(self, slot: int, code: str, default: Any = 0) -> Any:
        field = self._field(slot)
        return default if field is None else self._source.number(code, field)

    def numbers(self, slot: int, code: str) -> tuple[Any, ...]:
        start, count = self._vector(slot)
        data = self._source.take(start, count * struct.calcsize(code))
        return struct.unpack(f"<{count}{code}", data)

    def data(self, slot: int) -> bytes:
        return self._source.take(*self._vector(slot))

    def text(self, slot: int) -> str:
        return self.data(slot).decode(errors="backslashreplace")

    def table(self, slot: int) -> "FlatTable | None":
        field = self._field(slot)
        return None if field is None else FlatTable(self._source, self._source.follow(field))

    def length(self, slot: int) -> int:
        """The length of a vector of tables."""
        start, count = self._vector(slot)
        self._source.check(start, 4 * count)
        return count

    def tables(self, slot: int) -> list["FlatTable"]:
        start, _ = self._vector(slot)
        source = self._source
        return [FlatTable(source, source.follow(start + 4 * i)) for i in range(self.length(slot))]

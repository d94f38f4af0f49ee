"""What the plugin counted. plugin/counts.h writes the file, and says what each key holds."""

from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.void]  # rows of id, layer and count

_ROW = np.dtype([("id", "i4"), ("layer", "u4"), ("count", "u8")])
_KEY = np.dtype(("u4", 5))
_END_OF_INFERENCE, _END_OF_PROFILE = -1, -2
_LAST_ROW = (-3, 0x544D4254)


class NoCycles(Exception):
    """Says why cycles cannot be modelled, with the remedy. The run itself may be sound."""


class Counted(IntEnum):
    EDGE = 0
    JUMP_FETCH = 1
    LINEAR_FETCH = 2
    DATA_WAIT = 3
    UNALIGNED = 4
    FIRST_ACCESS = 5


@dataclass(frozen=True)
class Trace:
    keys: list[list[int]]  # by id: what is counted, and four fields
    inferences: list[Counts]  # or calls of the function
    profiles: list[Counts]  # the same inferences again, by layer

    def keys_of(self, counted: Counted) -> list[tuple[int, list[int]]]:
        """Lists the id and the four fields of each key of that kind."""
        return self._by_kind[counted]

    @cached_property
    def totals(self) -> list[int]:
        """Each key's count over all inferences, by the key's id."""
        totals = np.zeros(len(self.keys), np.uint64)
        for counts in self.inferences:
            totals[counts["id"]] += counts["count"]
        return [int(total) for total in totals.tolist()]

    @cached_property
    def _by_kind(self) -> defaultdict[int, list[tuple[int, list[int]]]]:
        found = defaultdict(list)
        for index, (counted, *fields) in enumerate(self.keys):
            found[counted].append((index, fields))
        return found


def read_trace(path: Path) -> Trace:
    content = path.read_bytes()
    cut_off = NoCycles(
        "the plugin's counts are cut off: QEMU did not exit by itself, or the disk is full"
    )
    if len(content) < _ROW.itemsize:
        raise cut_off
    *last_row, key_count = np.frombuffer(content[-_ROW.itemsize :], _ROW)[0].item()
    rows_size = len(content) - _ROW.itemsize - key_count * _KEY.itemsize
    if tuple(last_row) != _LAST_ROW or rows_size < 0 or rows_size % _ROW.itemsize:
        raise cut_off
    rows = np.frombuffer(content, _ROW, rows_size // _ROW.itemsize)
    lists: dict[int, list[Counts]] = {_END_OF_INFERENCE: [], _END_OF_PROFILE: []}
    start = 0
    for end in np.flatnonzero(rows["id"] < 0).tolist():
        lists[int(rows["id"][end])].append(rows[start:end])
        start = end + 1
    keys = np.frombuffer(content, _KEY, key_count, rows_size).tolist()
    return Trace(keys, lists[_END_OF_INFERENCE], lists[_END_OF_PROFILE])

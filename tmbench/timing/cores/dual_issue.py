"""What the Cortex-M7 and M85 have in common: how they fetch code, and their banks of data."""

from collections import deque

from tmbench.timing.instructions import Instruction

_FETCH_BYTES, _QUEUED_FETCHES = 8, 4


class FetchQueue:
    """Fetches one aligned doubleword a cycle, which is just enough for two wide instructions."""

    def __init__(self) -> None:
        self._last: int | None = None  # the number of the doubleword
        self._arrival: float = 0
        self._emptied: deque[float] = deque(maxlen=_QUEUED_FETCHES)  # when entries became free

    def fetch(self, instruction: Instruction, jumped: bool, now: float) -> float:
        """Returns the cycle in which the instruction arrives. The one before started at `now`."""
        first = instruction.address // _FETCH_BYTES
        last = (instruction.address + instruction.size - 1) // _FETCH_BYTES
        if self._last is None:  # what went before is not known, and is taken to cause no wait
            self._last, self._arrival = last, now + 1
        elif jumped:
            self._last = first - 1
        for _ in range(last - self._last):
            self._emptied.append(now)
            self._arrival = max(self._arrival, self._emptied[0]) + 1
        self._last = last
        return self._arrival


def bank_conflict(older: Instruction, younger: Instruction) -> float:
    """Returns the cycles lost when two loads that start together need the same bank.

    Even and odd words lie in two banks. Loads from unrelated addresses clash half the time.
    """
    if not older.kind == younger.kind == "load":
        return 0
    if older.addresses != younger.addresses or older.constant is None or younger.constant is None:
        return 0.5
    return 0 if older.updates_base or (older.constant ^ younger.constant) & 4 else 1

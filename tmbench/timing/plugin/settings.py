"""What the counting code is told before a run. start_counting() in counting.h reads it."""

import re
from collections.abc import Sequence

from tmbench.firmware.elf import Elf
from tmbench.timing.instruction_sets import instruction_set_in

MARK = "tmbench_mark"
_TWIN = re.compile("tmbench_twin|_ZZ?NK?7tmbench5twins")  # the functions that twins.h describes


def counter_settings(
    image: Elf, function: int | None, memories: Sequence[Sequence[int]]
) -> tuple[int, ...]:
    """Counts the calls of the function at an address, or else what the harness marks."""
    if function is None:
        mark = next(symbol for symbol in image.functions if symbol.name == MARK)
        numbers = [mark.address, mark.size, 0]
    else:
        numbers = [0, 0, function]
    return _with_tables(numbers, image, memories)


def settings_without_counting(image: Elf) -> tuple[int, ...]:
    """Returns settings that count nothing, for a run that needs the adapter only for its timer."""
    return _with_tables([0, 0, 0], image, ())


def _with_tables(
    numbers: list[int], image: Elf, memories: Sequence[Sequence[int]]
) -> tuple[int, ...]:
    known = instruction_set_in(image)
    twins = [
        (symbol.address, symbol.size, int(symbol.name == "tmbench_twin_access"))
        for symbol in image.functions
        if _TWIN.match(symbol.name)
    ]
    for records in (known.sizes, known.calls, known.empty_loops, twins, memories):
        numbers += (len(records), *(number for record in records for number in record))
    return tuple(numbers)

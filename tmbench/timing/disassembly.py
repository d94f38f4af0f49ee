"""The instructions of the code that ran, read from a disassembler's text."""

import bisect
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from tmbench.firmware.console import capture
from tmbench.firmware.elf import Elf
from tmbench.timing.instruction_sets import instruction_set_in
from tmbench.timing.instructions import Instruction
from tmbench.timing.trace import NoCycles

_OPTIONS = ("-D", "-z", "-bbinary")
_LINE = re.compile(r"^ *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)$", re.MULTILINE)
_TARGET = re.compile(r"0x[0-9a-f]+$")


class Listing:
    """The instructions that ran.

    No other bytes are decoded, so it does not matter if data lies among them or the image is
    stripped.
    """

    def __init__(self, elf: Elf, stretches: Iterable[tuple[int, int]], objdump: str):
        code, offsets, starts = bytearray(), [], []
        for start, end in _merged(stretches):
            piece = elf.bytes_at(start, end - start)
            if piece is None:
                raise NoCycles(f"the code that ran at 0x{start:08X} is not in the image")
            offsets.append(len(code))
            starts.append(start)
            code += piece
        instruction_set = instruction_set_in(elf)
        if instruction_set.disassembler and not objdump:
            printed = list(instruction_set.disassembler(bytes(code)))
            if (read := sum(size for _, size, _ in printed)) < len(code):
                raise NoCycles(
                    f"the instruction {code[read : read + 4].hex(' ')} could not be decoded "
                    f"without {instruction_set.objdump}, which comes with the target's GCC"
                )
        else:
            printed = _from_objdump(bytes(code), [objdump, *instruction_set.objdump_options])
        lines = []
        for at, size, text in printed:
            index = bisect.bisect(offsets, at) - 1
            lines.append((starts[index] + at - offsets[index], size, text))
        self._instructions = list(instruction_set.decode(lines))
        offset = 0
        for found in self._instructions:
            _place_target(found, offset)
            offset += found.size
            if instruction_set.helpers:
                function = elf.function_at(found.address) or ""
                found.helper = function if function in instruction_set.helpers else ""
        self._addresses = [found.address for found in self._instructions]
        self._by_address = dict(zip(self._addresses, self._instructions, strict=True))

    def __iter__(self) -> Iterator[Instruction]:
        return iter(self._instructions)

    def between(self, start: int, end: int) -> list[Instruction]:
        return self.last(len(self._addresses), start, end)

    def last(self, count: int, start: int, end: int) -> list[Instruction]:
        """Returns the last `count` instructions from `start` up to `end`, or all if fewer."""
        stop = bisect.bisect_left(self._addresses, end)
        first = max(bisect.bisect_left(self._addresses, start), stop - count)
        return self._instructions[first:stop]

    def at(self, address: int) -> Instruction | None:
        return self._by_address.get(address)


def _from_objdump(code: bytes, command: list[str]) -> list[tuple[int, int, str]]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "executed.bin")
        file.write_bytes(code)
        printed = capture([*command, *_OPTIONS, str(file)], timeout=None)
    text = printed.output.decode(errors="replace")
    lines = [
        (int(at, 16), len(encoding.replace(" ", "")) // 2, instruction)
        for at, encoding, instruction in _LINE.findall(text)
    ]
    if printed.exit_code or sum(size for _, size, _ in lines) != len(code):
        said = text.strip().rpartition("\n")[2]
        raise NoCycles(f"{command[0]} could not read the code ({said}). It must be 2.33 or later")
    return lines


def _place_target(found: Instruction, offset: int) -> None:
    """Corrects a jump's target, which the disassembler printed as if the code lay at `offset`."""
    if found.jumps and (printed := _TARGET.search(found.text)):
        found.target = (int(printed[0], 16) - offset + found.address) % (1 << 32)
        found.text = f"{found.text[: printed.start()]}{found.target:#x}"


def _merged(stretches: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(stretches):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        elif start < end:
            merged.append((start, end))
    return merged

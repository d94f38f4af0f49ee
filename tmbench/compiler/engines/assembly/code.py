"""Helpers for writing assembly in Python, for any instruction set with GNU syntax.

A piece of code is a function that yields lines and other pieces. Many take an argument `k`, which
is a record of the layer's constants.

A label is a line such as `next_row:`. A branch names the nearest one before it as `<-next_row`, and
the nearest one after it as `->next_row`. So a piece with labels can be used more than once.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import TypeAlias

from tmbench.compiler.lowering import Assembly

Code: TypeAlias = "str | Iterable[Code]"

_TARGET = re.compile(r"(<-|->)(\w+)")


def when(condition: object, *code: Code) -> Code:
    return code if condition else ()


class Frame:
    """Named slots on the stack, from the stack pointer up. Each is given with its size in words."""

    def __init__(self, **words: int):
        *starts, self.size = accumulate((4 * count for count in words.values()), initial=0)
        self._starts = dict(zip(words, starts, strict=True))

    def offset(self, name: str, word: int = 0) -> int:
        return self._starts[name] + 4 * word


def function(arguments: Sequence[str], clobbers: Sequence[str], code: Code) -> Assembly:
    return Assembly(arguments, clobbers, _with_numbered_labels(code))


def _with_numbered_labels(code: Code) -> Iterator[str]:
    """Labels become numbers, which the assembler lets a file define many times."""
    lines = flattened(code)
    names = dict.fromkeys(line[:-1] for line in lines if line.endswith(":"))
    # They start at 2, because clang can read `0b` and `1b` as binary numbers.
    numbers = {name: number for number, name in enumerate(names, 2)}

    def numbered(line: str) -> str:
        if line.endswith(":"):
            return f"{numbers[line[:-1]]}: /* {line[:-1]} */"
        if "<-" in line or "->" in line:
            line = _TARGET.sub(lambda to: f"{numbers[to[2]]}{'bf'[to[1] == '->']}", line)
        return "  " + line

    yield from map(numbered, lines)


def flattened(code: Code) -> list[str]:
    lines: list[str] = []

    def add(parts: Iterable[Code]) -> None:
        for part in parts:
            if isinstance(part, str):
                lines.append(part)
            else:
                add(part)

    add((code,))
    return lines

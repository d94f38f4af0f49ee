"""Pieces of assembly for the ESP32-S3's core.

They leave a0, a1 and a7 alone, which the windowed ABI uses for the return, stack and frame.
"""

import re
from collections.abc import Iterator

from tmbench.compiler.engines.assembly import code
from tmbench.compiler.engines.assembly.code import Code
from tmbench.compiler.lowering import Assembly

_LONGEST_LOOP = 255  # bytes
LARGEST_BYTE_OFFSET = 255


def function(arguments: int, body: Code) -> Assembly:
    """Makes a function whose pointers arrive from a2 up. It may change any register it names."""
    taken = [f"a{number}" for number in range(2, 2 + arguments)]
    lines = code.function(taken, (), body).lines
    named = set(re.findall(r"\ba\d+\b", " ".join(lines))) - set(taken)
    return Assembly(tuple(taken), tuple(sorted(named)), lines)


def advance(register: str, distance: int, spare: str) -> tuple[str, ...]:
    if distance % 256 == 0 and 0 < abs(distance) < 2**15:
        return (f"addmi {register}, {register}, {distance}",)
    if not -128 <= distance < 128:
        return f"movi {spare}, {distance}", f"add {register}, {register}, {spare}"
    return (f"addi {register}, {register}, {distance}",) if distance else ()


def fits_a_loop(body: Code) -> bool:
    """Whether a zero-overhead loop can hold the body. Only instructions with a fused load take four
    bytes, and the assembler may widen any of the others to three."""
    lines = code.function((), (), body).lines
    return sum(4 if ".ld." in line else 3 for line in lines) <= _LONGEST_LOOP


def repeated(count: int, counter: str, body: list[Code]) -> Iterator[Code]:
    """Repeats a body that has no loop of its own. If it is too long for a zero-overhead loop, it
    must not change the counter."""
    if count > 1 and fits_a_loop(body):
        yield f"movi {counter}, {count}", f"loop {counter}, ->repeated", body, "repeated:"
    elif count > 0:
        yield counted(count, counter, "again", body)


def counted(count: int, counter: str, label: str, body: Code) -> Iterator[Code]:
    """Repeats the body in a loop with a branch, so the body may hold a zero-overhead loop."""
    if count == 1:
        yield body
    else:
        yield f"movi {counter}, {count}", f"{label}:", f"addi {counter}, {counter}, -1", body
        yield f"bnez {counter}, <-{label}"

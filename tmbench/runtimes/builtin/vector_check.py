"""Code with which a library tests its vector kernels, if no real chip has run them yet."""

from typing import NamedTuple

from tmbench.compiler.binding import bind
from tmbench.compiler.code import Buffer, Pointer, aligned
from tmbench.compiler.engines.pie.known_answers import calls_for
from tmbench.compiler.memory.allocation import Slot
from tmbench.runtimes.builtin.cpp import Writer


class VectorCheck(NamedTuple):
    lines: list[str]
    memory: int  # bytes on the stack: the arena may already hold an input


def vector_check(writer: Writer) -> VectorCheck:
    """Makes the check of the vector kernels that the writer has called so far."""
    runs, slots, size = bind(calls_for(writer.kernels), {}), {}, 0
    for argument in (argument for run in runs for argument in run.arguments):
        buffer = argument.to if isinstance(argument, Pointer) else None
        if isinstance(buffer, Buffer) and buffer not in slots:
            slots[buffer] = Slot("check", size, 0, 0)
            size += aligned(buffer.size)
    writer.slots |= slots
    return VectorCheck(list(writer.calls(runs)), size)

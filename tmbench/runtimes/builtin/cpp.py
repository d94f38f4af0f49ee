"""A program's statements as lines of C++, with the parameters and constants that they name."""

import math
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from tmbench.compiler.code import Branch, Loop, Pointer, Run, Statement, Step, Turns, aligned
from tmbench.compiler.lowering import Assembly, CType, Parameter
from tmbench.compiler.program import Program
from tmbench.runtimes.builtin.assembly import assembly_member

_OTHER_TYPES = {"float32": "float", "float64": "double", "bool": "bool"}


def c_type(name: str) -> str:
    """Names the C type. One that C has no arithmetic for, such as float16, is handled as bytes."""
    if name.startswith(("int", "uint")):
        return f"{name}_t"
    return _OTHER_TYPES.get(name, "uint8_t")


def literal(value: bool | int | float | np.generic | None) -> str:
    if value is None:
        return "nullptr"
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int | np.integer):
        # The most negative number has no literal: its digits alone would be of a wider type.
        return f"({value + 1} - 1)" if value in (-(2**31), -(2**63)) else str(value)
    with np.errstate(over="ignore"):
        single = np.float32(value)
    if math.isnan(single):
        return '__builtin_nanf("")'
    if math.isinf(single):
        return "-__builtin_inff()" if single < 0 else "__builtin_inff()"
    return f"{single!s}f"  # the fewest digits that read back as the same float


def _member(name: str, value: Parameter | Assembly) -> str:
    if isinstance(value, Assembly):
        return assembly_member(name, value)
    if isinstance(value, CType):
        written = f"tmbench::{value.name}" if value.header else c_type(value.name)
        return f"using {name} = {written};"
    if isinstance(value, Mapping):
        return f"struct {name} {{ {' '.join(_member(*member) for member in value.items())} }};"
    if isinstance(value, tuple):
        # `inline` is for C++14, where an array would otherwise need a second definition.
        values = ", ".join(map(literal, value or (0,)))
        return f"static inline constexpr int32_t {name}[] = {{{values}}};"
    return f"static constexpr auto {name} = {literal(value)};"


def _headers(parameters: Mapping[str, Parameter]) -> Iterator[str]:
    for value in parameters.values():
        if isinstance(value, CType) and value.header:
            yield value.header
        elif isinstance(value, Mapping):
            yield from _headers(value)


def row_name(column: int) -> str:
    return f"row{column}"


def _turns(turns: Turns, of_step: Callable[[Step], Iterable[str]]) -> Iterator[str]:
    """Writes a table of each turn's step and row numbers, and the loop that reads that table."""
    table = [number for step, rows in turns.order for number in (step, *rows)]
    columns = {step: len(rows) for step, rows in turns.order}
    type = c_type(np.min_scalar_type(max(table)).name)
    yield "{"
    yield f"  static const {type} kTurns[] = {{"
    yield from (f"      {line}" for line in textwrap.wrap(", ".join(map(str, table)), 92))
    yield "  };"
    yield f"  for (const {type}* turn = kTurns; turn != kTurns + {len(table)};) {{"
    yield "    switch (*turn++) {"
    for position, step in enumerate(turns.steps):
        last = position == len(turns.steps) - 1
        yield "      default: {" if last else f"      case {position}: {{"
        yield from (
            f"        const size_t {row_name(n)} = *turn++;" for n in range(columns[position])
        )
        yield from (f"        {line}" for line in of_step(step))
        yield "        break;"
        yield "      }"
    yield from ("    }", "  }", "}")


class Writer:
    """Gathers each distinct parameter struct and constant once, as statements are written."""

    def __init__(self, program: Program, name: str):
        self.structs: dict[tuple[str, ...], str] = {}
        self.headers: set[str] = set()
        self.kernels: set[str] = set()
        self.weights = bytearray()
        self._offsets: dict[bytes, int] = {}
        self.slots = dict(program.slots)
        self._name = name
        self._in_ram = {loop: f"{name}_loop_{n}" for n, loop in enumerate(program.loops)}
        # These come first among the weights, so each has the same offset in both arrays.
        # Whole vectors lead, and so lie at multiples of 16.
        self._copied_bytes = program.sizes["copies"]
        for constant in sorted(program.copies, key=lambda constant: len(constant) % 16 > 0):
            self._offset(constant)

    def calls(self, runs: Iterable[Run]) -> Iterator[str]:
        for run in runs:
            call = self._call(run)
            yield f"if (!{call}) return false;" if run.can_fail or run.waits else f"{call};"

    def lines(
        self, statements: Iterable[Statement], of_step: Callable[[Step], Iterable[str]]
    ) -> Iterator[str]:
        """Writes the branches and loops, around the lines that `of_step` gives for each step."""

        def inside(statements: Iterable[Statement]) -> Iterator[str]:
            return (f"  {line}" for line in self.lines(statements, of_step))

        for statement in statements:
            if isinstance(statement, Step):
                yield from of_step(statement)
            elif isinstance(statement, Branch):
                yield f"if (*{self._bytes(statement.condition)}) {{"
                yield from inside(statement.then)
                yield "} else {"
                yield from inside(statement.otherwise)
                yield "}"
            elif isinstance(statement, Loop):
                yield "for (;;) {"
                yield from inside(statement.test)
                yield f"  if (!*{self._bytes(statement.condition)}) break;"
                yield from inside(statement.body)
                yield "}"
            elif isinstance(statement, Turns):
                yield from _turns(statement, of_step)

    def address(self, pointer: Pointer) -> str:
        """Writes the address as a C++ pointer to bytes."""
        moved = f" + {row_name(pointer.row[0])} * {pointer.row[1]}" if pointer.row else ""
        if isinstance(pointer.to, bytes):
            array, offset = f"{self._name}_weights", self._offset(pointer.to, pointer.alignment)
            if offset < self._copied_bytes:
                array = f"static_cast<const uint8_t*>({self._name}_copies)"
            return f"{array} + {offset + pointer.offset}{moved}"
        slot = self.slots[pointer.to]
        return f"{self._name}_{slot.memory} + {slot.offset + pointer.offset}{moved}"

    def _offset(self, constant: bytes, alignment: int = 1) -> int:
        if constant not in self._offsets or self._offsets[constant] % alignment:
            self.weights += bytes(-len(self.weights) % alignment)
            self._offsets[constant] = len(self.weights)
            self.weights += constant.ljust(aligned(len(constant)), b"\0")
        return self._offsets[constant]

    def _bytes(self, pointer: Pointer) -> str:
        return f"({self.address(pointer)})"

    def _call(self, run: Run) -> str:
        self.headers.update((run.header, *_headers(run.parameters)))
        self.kernels.add(run.kernel)
        kernel = f"tmbench::{run.kernel}"
        if run.parameters:
            members = tuple(
                assembly_member(name, value, self._in_ram.get(value))
                if isinstance(value, Assembly)
                else _member(name, value)
                for name, value in run.parameters.items()
            )
            kernel += f"<{self.structs.setdefault(members, f'P{len(self.structs)}')}>"
        arguments = (
            f"at<{c_type(a.type)}>({self.address(a)})" if isinstance(a, Pointer) else literal(a)
            for a in run.arguments
        )
        return f"{kernel}({', '.join(arguments)})"

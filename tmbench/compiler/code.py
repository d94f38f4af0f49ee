"""Statements: kernel calls whose tensors have become pointers into buffers and constants."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from tmbench.compiler.ir import Source
from tmbench.compiler.lowering import ALIGNMENT, Origin, Parameter
from tmbench.model.graph import Array, Tensor


def aligned(size: int, multiple: int = ALIGNMENT) -> int:
    return -(-size // multiple) * multiple


@dataclass(frozen=True, eq=False)
class Buffer:
    name: str
    size: int
    kind: Literal["tensor", "rows", "scratch", "decoded", "state"]


@dataclass(frozen=True)
class Pointer:
    to: Buffer | bytes  # bytes stand for a constant
    type: str
    offset: int = 0  # in bytes
    # For a pointer that moves from turn to turn: which of its step's row numbers it follows, and
    # the bytes in a row.
    row: tuple[int, int] | None = None
    alignment: int = ALIGNMENT  # the alignment that a constant needs


def constant(values: Array) -> Pointer:
    return Pointer(values.tobytes(), values.dtype.name)


@dataclass(frozen=True)
class Run:
    header: str
    kernel: str
    parameters: Mapping[str, Parameter]
    arguments: tuple[Pointer | bool | int | float | None, ...]
    can_fail: bool = False
    decodes: Tensor | None = None  # the compressed tensor that it decodes, if any
    waits: bool = False
    passes: int = 1  # how many times it reads through its constants
    assumed_waits: float = 0  # the cycles of its estimate that are waits for its first constant


@dataclass(frozen=True)
class Trace:
    """Bytes that a profiled inference logs, for the check against TFLM."""

    source: Source
    pointer: Pointer
    size: int
    in_parts: bool = False  # true if each turn logs only the tensor's next rows


@dataclass(frozen=True, eq=False)
class Step:
    """The work of one node, or of one turn in a chain. All that it touches is live together."""

    layer: int  # its operator in the main subgraph, or the one there that calls it
    origins: tuple[Origin, ...]  # the operators that it stands for; the first is charged its time
    kernel: str  # for the report; empty for a step that only moves a chain's rows
    runs: tuple[Run, ...] = ()
    holds: tuple[Pointer, ...] = ()  # these stay live here even if no run uses them
    # For (output, input), n says that the two may overlap if the output starts n or more bytes
    # before the input.
    leads: Mapping[tuple[Buffer, Buffer], int] = field(default_factory=dict)
    traces: tuple[Trace, ...] = ()
    enters: int | None = None  # the subgraph whose call starts here
    cycles: float = 0  # the core's estimated cycles; in a chain, those of one turn


@dataclass(frozen=True)
class Branch:
    condition: Pointer
    then: tuple["Statement", ...]
    otherwise: tuple["Statement", ...]


@dataclass(frozen=True)
class Loop:
    """Runs `test`, stops unless `condition` holds, runs `body`, and starts again."""

    test: tuple["Statement", ...]
    condition: Pointer
    body: tuple["Statement", ...]


@dataclass(frozen=True)
class Turns:
    """A chain: steps that run many times, each time on other rows."""

    steps: tuple[Step, ...]
    order: tuple[tuple[int, tuple[int, ...]], ...]  # each turn's step, by position, and row numbers


@dataclass(frozen=True)
class InReset:
    """Statements that the reset runs. They stay among the others, so that they are given memory."""

    body: tuple["Statement", ...]


Statement = Step | Branch | Loop | Turns | InReset


def fill(destination: Pointer, byte: int, size: int) -> Run:
    return Run("bytes.h", "fill_bytes", {}, (destination, byte, size))


def steps(statements: Iterable[Statement]) -> Iterator[Step]:
    """Yields every step of an inference, however deeply it is nested."""
    for statement in statements:
        if isinstance(statement, Step):
            yield statement
        elif isinstance(statement, Branch):
            yield from steps(statement.then + statement.otherwise)
        elif isinstance(statement, Loop):
            yield from steps(statement.test + statement.body)
        elif isinstance(statement, Turns):
            yield from statement.steps

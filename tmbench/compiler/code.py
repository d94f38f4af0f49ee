"""Statements: kernel calls whose tensors have become pointers into buffers and constants."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from tmbench.compiler.lowering import ALIGNMENT, Parameter
from tmbench.model.graph import Array, Tensor


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


@dataclass(frozen=True, eq=False)
class Buffer:
    name: str
    size: int
    kind: Literal["tensor", "scratch", "decoded", "state"]


@dataclass(frozen=True)
class Pointer:
    to: Buffer | bytes  # bytes are a constant
    type: str
    offset: int = 0  # in bytes


def constant(values: Array) -> Pointer:
    return Pointer(values.tobytes(), values.dtype.name)


@dataclass(frozen=True)
class Run:
    header: str
    kernel: str
    parameters: Mapping[str, Parameter]
    arguments: tuple[Pointer | bool | int | float | None, ...]
    can_fail: bool = False
    decodes: Tensor | None = None  # the compressed tensor, if that is what it does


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


Statement = Run | Branch | Loop


def fill(destination: Pointer, byte: int, size: int) -> Run:
    return Run("bytes.h", "fill_bytes", {}, (destination, byte, size))


def runs(statements: Iterable[Statement]) -> Iterator[Run]:
    """Every kernel call, however deeply nested."""
    for statement in statements:
        if isinstance(statement, Run):
            yield statement
        elif isinstance(statement, Branch):
            yield from runs(statement.then + statement.otherwise)
        else:
            yield from runs(statement.test + statement.body)

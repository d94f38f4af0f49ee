"""A row of the table of engines."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from tmbench.compiler.engines.common.work import Work
from tmbench.compiler.lowering import Call, CType, Simd

W = TypeVar("W", bound=Work)


@dataclass(frozen=True)
class Plan:
    calls: tuple[Call, ...]
    # The output may share the input's memory if it starts at least this many bytes before it.
    lead: int | None


@dataclass(frozen=True)
class Engine(Generic[W]):
    name: str  # of its module, and of its header in templates/kernels/engines/
    takes: type[W]
    needs: Simd
    accepts: Callable[[W], bool]  # whether it would give the right answer
    # Estimates the cycles, so that the cheapest engine which accepts the work can be chosen. Each
    # formula says what its constants stand for. No result reports this as a model's time.
    cost: Callable[[W], float]
    plan: Callable[[W], Plan]


def header(name: str) -> str:
    return f"engines/{name}.h"


def tag(name: str) -> CType:
    """Returns the C++ type that selects an engine's inner loop, such as DspTile for dsp_tile."""
    return CType(name.title().replace("_", ""), header(name))

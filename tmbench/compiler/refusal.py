"""Why a model cannot be built, in words for the user."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from tmbench.base.errors import InputError
from tmbench.compiler.lowering import ObstacleKind

_NODES_NAMED = 6


@dataclass(frozen=True)
class Located:
    """An obstacle, and the operator that has it."""

    subgraph: int
    index: int | None  # None for the model's own inputs and outputs
    op: str
    reason: str
    remedy: str
    kind: ObstacleKind = "other"


@dataclass(frozen=True)
class Remedy:
    """A command that has been tried on the model."""

    kind: Literal["convert"]
    command: str


class Refusal(InputError):
    def __init__(self, obstacles: Iterable[Located], runtime: str = "the built-in runtime"):
        self.obstacles = tuple(obstacles)
        super().__init__(f"{runtime} cannot run this model:\n{describe(self.obstacles)}")


def describe(obstacles: Iterable[Located]) -> str:
    """Returns a line for each reason, with the nodes that have it. Each remedy is given once."""
    remedies: dict[str, dict[str, list[Located]]] = {}
    for found in obstacles:
        remedies.setdefault(found.remedy, {}).setdefault(found.reason, []).append(found)
    lines: list[str] = []
    for remedy, reasons in remedies.items():
        lines += (f"  {_where(alike)}: {reason}" for reason, alike in reasons.items())
        lines.append(f"    {remedy}")
    return "\n".join(lines)


def mended_by(command: str) -> str:
    """Every command uses these words for a remedy that has been tried."""
    return f"This mends it: {command}"


def _where(alike: Sequence[Located]) -> str:
    first = alike[0]
    if first.index is None:
        return f"the model's {first.op}"
    nodes = [str(o.index) for o in alike if (o.subgraph, o.op) == (first.subgraph, first.op)]
    nodes = nodes[:_NODES_NAMED]
    where = f"{first.op}, node{'s' * (len(nodes) > 1)} {', '.join(nodes)}"
    where += f" of subgraph {first.subgraph}" * (first.subgraph > 0)
    return where + f", and {len(alike) - len(nodes)} more" * (len(alike) > len(nodes))

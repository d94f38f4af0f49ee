"""The table of engines, made of every other module's `ENGINE`, and the choice among them."""

import importlib
import pkgutil
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import takewhile
from typing import Any, TypeVar

from tmbench.compiler import engines
from tmbench.compiler.binding import scratch_bytes
from tmbench.compiler.engines import direct
from tmbench.compiler.engines.common.engine import Engine, Plan
from tmbench.compiler.engines.common.tiles import TiledEngine
from tmbench.compiler.engines.common.vectors import vectors_of
from tmbench.compiler.engines.common.work import Product, Work

E = TypeVar("E", bound=Engine[Any])

# Of engines whose cycles are this close, a lean layer takes the one with less scratch.
_AS_FAST = 1.05


@cache
def table() -> tuple[Engine[Any], ...]:
    modules = pkgutil.iter_modules(engines.__path__, f"{engines.__name__}.")
    names = (m.name for m in modules if not m.ispkg and m.name != __name__)
    return tuple(importlib.import_module(name).ENGINE for name in names)


def choose(work: Work) -> Engine[Any]:
    able = _by_cost(table(), work)
    able = able[min(work.node.cpu.engine_rank, len(able) - 1) :]
    if (room := work.node.cpu.most_scratch) is not None:
        # All that the direct engine takes is room to decode compressed constants, as any must.
        room += _scratch(direct.ENGINE, work)
        return next(engine for engine in able if _scratch(engine, work) <= room)
    if work.node.cpu.lean:
        most = able[0].cost(work) * _AS_FAST
        as_fast = takewhile(lambda engine: engine.cost(work) <= most, able[1:])
        return min((able[0], *as_fast), key=lambda engine: _scratch(engine, work))
    return able[0]


@lru_cache(maxsize=4)  # an engine's plan may have been made already, to choose it
def plan_of(engine: Engine[Any], work: Work) -> Plan:
    return engine.plan(work)


def _scratch(engine: Engine[Any], work: Work) -> int:
    return scratch_bytes(plan_of(engine, work).calls)


def choose_tiled(work: Product) -> TiledEngine:
    """Chooses an engine for a kernel that calls the inner loop itself, as LSTM does."""
    return _by_cost((engine for engine in table() if isinstance(engine, TiledEngine)), work)[0]


def _by_cost(candidates: Iterable[E], work: Work) -> list[E]:
    has = vectors_of(work.node).includes
    able = (e for e in candidates if isinstance(work, e.takes) and e.needs in has)
    return sorted((e for e in able if e.accepts(work)), key=lambda engine: engine.cost(work))

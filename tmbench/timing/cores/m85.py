"""The Cortex-M85: two instructions a cycle, three stages that each have ALUs, and Helium.

An instruction that starts in cycle 0 is in its three stages in cycles 0, 1 and 2. Simple arithmetic
runs in the first stage for which its operands are ready, so two that depend on each other can
start together.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from tmbench.timing.cores.dual_issue import FetchQueue, bank_conflict
from tmbench.timing.cores.rules import DIVIDE, Cost, Executed, Rules, Scoreboard, float_latency
from tmbench.timing.instructions import Instruction, Registers

_MISPREDICTION, _END_OF_A_LOOP = 7, 5  # the second is for an inner loop that ends in a branch
_LOAD, _STORE, _ADD, _MULTIPLY = "load unit", "store unit", "adding unit", "multiply unit"
_COMPARE, _SCALARS = "compare unit", "scalar pipeline"

# By name: the units that can take it, and the cycles until its result can be used. The first that
# matches holds.
_Table = tuple[tuple[str, tuple[str, ...], int], ...]
_ANY_VECTORS: _Table = (
    (r"v(and|bic|orr|orn|eor|mvn|mov|psel|rev..|cl[sz])", (_ADD, _MULTIPLY), 1),
    ("vcmp|vpt[te]*", (_COMPARE,), 1),
)
_INTEGER_VECTORS: _Table = (
    ("v(qmovu?n|(q|r|qr)shru?n)[bt]|v(q|r|qr)shl|vqshlu|vrshr|vshlc|v[id]w?dup", (_ADD,), 2),
    (
        "v(q?(add|sub|abs|neg)|abd|abav|r?hadd|hsub|h?cadd|(mov[ln]|shll|shrn)[bt]|m(ax|in)a?v?"
        "|shl|shr|sli|sri|brsr|dup|(ad|sb)ci?)",
        (_ADD,),
        1,
    ),
    (r"v(q?r?d?(mul|ml[as])\w*|addl?va?)", (_MULTIPLY,), 2),
)
_FLOAT_VECTORS: _Table = (
    ("v(add|sub|abd|cadd)", (_ADD,), 2),
    ("v(abs|neg|m(ax|in)nma?v?)", (_MULTIPLY,), 1),
    (r"v(cvt\w?|rint\w)", (_MULTIPLY,), 2),
    ("vc?mul", (_MULTIPLY,), 3),
    ("v(fm[as]|fmas|cmla)", (_MULTIPLY,), 4),
)
# Scalar, for single and for double precision. Division, roots and doubles hold the pipeline.
_FLOAT_LATENCIES = (
    ("vdiv|vsqrt", 14, 29),
    ("vn?ml[as]", 5, 14),
    ("vfn?m[as]", 4, 14),
    ("vn?mul", 3, 8),
    ("vadd|vsub", 2, 6),
    (".*", 2, 2),
)
_ANY_STAGE = re.compile("(add|sub|adc|sbc|rsb|neg|mov)[swt]?|adr|cm[pn]").fullmatch
_SHIFTS = ("ubfx", "sbfx", "rbit", "rev", "rev16", "revsh")


class _Stages(NamedTuple):
    """When an instruction needs its operands, and when its result is ready."""

    needs: tuple[tuple[Registers, int], ...]  # each with the last stage that can take them
    ready: float  # after its start, if no operand is late
    flexible: bool = False  # it runs as soon as it can, so a late operand makes the result late
    shifted: Registers = ()  # these take a stage more


def _costs(steps: Sequence[Executed]) -> Iterator[Cost]:
    board, queue = Scoreboard(), FetchQueue()
    before: Instruction | None = None
    older: Instruction | None = None  # started in this cycle, with room beside it
    for step in steps:
        now = step.instruction
        cost = Cost(known=_is_known(now))
        if before and (refill := _refill(before, step)):
            board.stall(
                cost, "mispredicted branch" if step.mispredicted else "taken branch", refill
            )
            older = None
        fetched = queue.fetch(now, step.jumped, board.now)
        stages, unit = _stages(now), _unit(now, board)
        delay = max([board.delay(registers, -stage) for registers, stage in stages.needs])
        on_time = not delay and not board.delay(unit) and fetched <= board.now

        if on_time and before and _takes_third_slot(before, now):
            cost.issue = 0
        elif on_time and older and _pairs(older, now):
            cost.issue = bank_conflict(older, now)
            board.now += cost.issue
            older = None
        else:
            board.now += 1
            board.wait(cost, "address not ready", now.addresses)
            for registers, stage in stages.needs:
                board.wait(cost, "result not ready", registers, -stage)
            board.wait(cost, f"{unit[0]} busy", unit)
            board.stall(cost, "code not fetched", fetched - board.now)
            board.stall(cost, "gather or scatter" if _indices(now) else now.kind, _busy(now) - 1)
            older = None if _is_alone(now) or now.kind.startswith("vector") else now
        _deliver(now, stages, unit, board)
        before = now
        yield cost


def _refill(branch: Instruction, step: Executed) -> int:
    if branch.kind == "loop end":
        return 0  # an inner LE is never mispredicted
    if not step.mispredicted:
        return 3 if step.jumped and "load" in branch.kind else 0
    return _MISPREDICTION if step.jumped else _END_OF_A_LOOP


def _takes_third_slot(before: Instruction, now: Instruction) -> bool:
    return _is_light(now) and not _is_light(before) and not _is_alone(before)


def _is_light(now: Instruction) -> bool:
    if now.kind == "branch":
        return not now.reads and now.name != "bl"
    return now.kind in ("it", "loop end") or now.name == "nop"


def _pairs(older: Instruction, younger: Instruction) -> bool:
    if _is_alone(younger) or (older.jumps and younger.jumps):
        return False
    if older.kind == younger.kind == "multiply" or (_is_dsp_like(older) and _is_dsp_like(younger)):
        return False
    # There are two ports for loads and two for stores, each of one word.
    return not any(
        port in older.kind and port in younger.kind and older.words + younger.words > 2
        for port in ("load", "store")
    )


def _is_dsp_like(now: Instruction) -> bool:
    """Says whether the instruction is of a kind of which only one can start in a cycle."""
    if now.kind == "bits":
        return now.name not in _SHIFTS
    return now.kind in ("extend", "dsp", "float", "float move") or now.kind.startswith("vector")


def _is_alone(now: Instruction) -> bool:
    return now.kind.endswith("list") or _busy(now) > 1


def _busy(now: Instruction) -> float:
    if now.kind.endswith("list"):
        return (now.words + 1) // 2
    if _indices(now):  # two elements a cycle, and nothing overlaps its end
        return max(64 // int(now.type.lstrip("suf")), 2) + 1
    if now.kind == "float" and ("f64" in now.type or now.name in ("vdiv", "vsqrt")):
        return float_latency(_FLOAT_LATENCIES, now) - 1
    return {"divide": DIVIDE, "system": 3}.get(now.kind, 2 if now.name in ("tbb", "tbh") else 1)


def _stages(now: Instruction) -> _Stages:
    if now.name.startswith("v"):
        return _vector_stages(now)
    if "load" in now.kind:
        return _Stages(((now.addresses, 0),), 3 if now.name[-1] in "bh" else 2)
    if "store" in now.kind:
        return _Stages(((now.addresses, 0), (now.reads, 2)), 0)
    if now.kind == "multiply":
        return _Stages(((now.reads, 1), (now.accumulates, 2)), 3)
    if now.name[1:4] == "xta":
        return _Stages(((now.reads, 0), (now.accumulates, 1)), 2)
    if now.kind == "shift" or now.name in _SHIFTS:
        return _Stages(((now.reads, 1),), 1, flexible=True)
    if now.kind != "alu":
        return _Stages(((now.inputs, 1),), 3 if now.name.startswith(("q", "uq", "usa")) else 2)
    if now.name.startswith(("cs", "ci", "cn")):  # CSEL and its kin
        return _Stages(((now.reads, 2),), 3)
    # In a wide instruction, the last register goes through a shifter even if it is not shifted.
    if now.shifted or (now.size == 4 and now.constant is None and len(now.reads) == 2):
        shifted = now.shifted or now.reads[1:]
        return _Stages(((now.reads, 2), (shifted, 1)), 2, flexible=True, shifted=shifted)
    return _Stages(((now.reads, 2),), 1 if _ANY_STAGE(now.name) else 2, flexible=True)


def _vector_stages(now: Instruction) -> _Stages:
    """Gives the stages of a vector or float instruction.

    Those have a pipeline of their own, and their registers' times count from its start.
    """
    latency: float = 4 if now.name[:4] in ("vld2", "vld4") else 1
    if now.kind == "vector" and (found := _vector_operation(now.name, "f" in now.type)):
        latency = found[1]
    elif now.kind == "float":
        latency = max(float_latency(_FLOAT_LATENCIES, now) - _busy(now) + 1, 2)
    vectors, scalars = _split(now.reads)
    vector_sums, scalar_sums = _split(now.accumulates)
    if _split(now.writes)[1]:  # a result in a core register
        latency = 5 if now.kind == "vector" else 3
    needs = (
        (now.addresses, 0),
        (_indices(now), -2),
        (vectors, 1 if "store" in now.kind else 0),
        (scalars, 2),
        (vector_sums, 2 if "f" in now.type else 0),
        (scalar_sums, 3),
    )
    return _Stages(needs, latency)


def _deliver(now: Instruction, stages: _Stages, unit: Registers, board: Scoreboard) -> None:
    ready = stages.ready
    if stages.flexible:
        ready = max(ready, board.delay(now.inputs) + 1)
    if stages.shifted:
        ready = max(ready, board.delay(stages.shifted) + 2)
    if now.updates_base:
        board.ready_in(now.addresses[:1], 1)
    board.ready_in(now.writes, ready)
    if now.kind.startswith("vector") and not _is_alone(now):
        board.ready_in(unit, 2)
        if now.kind in ("vector load", "vector store"):  # no scalar starts in its second cycle
            board.ready_in((_SCALARS,), 2)


def _unit(now: Instruction, board: Scoreboard) -> Registers:
    """Returns the unit that the instruction must wait for."""
    if now.kind == "vector":
        units, _ = _vector_operation(now.name, "f" in now.type) or ((_ADD,), 1)
        return (min(units, key=lambda unit: board.delay((unit,))),)
    if _indices(now):
        return (_SCALARS,)
    units_of = {"vector load": _LOAD, "vector store": _STORE, "vector control": "predicate unit"}
    return (units_of.get(now.kind, "branch unit" if _is_light(now) else _SCALARS),)


def _indices(now: Instruction) -> Registers:
    """Returns the vector registers that hold the indices of a gather or a scatter."""
    return _split(now.addresses)[0]


@cache
def _split(registers: Registers) -> tuple[Registers, Registers]:
    """Splits the registers into vector or float ones, and the core's own."""
    vectors = tuple(name for name in registers if name[0] == "s" and name[1:].isdigit())
    return vectors, tuple(name for name in registers if name not in vectors)


def _is_known(now: Instruction) -> bool:
    if now.kind == "vector":
        return _vector_operation(now.name, "f" in now.type) is not None
    return now.kind != "unknown"


@cache
def _vector_operation(name: str, floating: bool) -> tuple[tuple[str, ...], int] | None:
    table = _ANY_VECTORS + (_FLOAT_VECTORS if floating else _INTEGER_VECTORS)
    return next(((units, late) for names, units, late in table if re.fullmatch(names, name)), None)


def _unaligned(instruction: Instruction, offset: int) -> float:
    return 0 if _indices(instruction) else 1 if instruction.kind.startswith("vector") else 0.75


M85 = Rules("Cortex-M85", _costs, _unaligned, history=16, preloads=True)

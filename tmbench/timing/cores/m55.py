"""The Cortex-M55: one instruction a cycle, and three vector units that take two cycles each."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from tmbench.timing.cores.rules import (
    DIVIDE,
    Cost,
    Executed,
    Rules,
    Scoreboard,
    float_latency,
    is_direct,
    straddles,
)
from tmbench.timing.instructions import Instruction

_MEMORY, _INTEGER, _MULTIPLY = "load/store unit", "integer unit", "multiply unit"

# By name: the unit, and the cycles until the result can be used. The first that matches holds.
_INTEGER_VECTORS = (
    ("v(q?movu?n|q?r?shru?n)[bt]|vabav", _INTEGER, 3),
    ("vm(ax|in)a?v", _INTEGER, 4),
    ("v(q|r|qr)shl|vqshlu|vrshr|v(ad|sb)ci?", _INTEGER, 2),
    (
        "v(q?(add|sub|abs|neg)|abd|r?hadd|hsub|h?cadd|and|bic|orr|orn|eor|mvn|mov|movl[bt]|psel"
        "|m(ax|in)a?|shl|shlc|shll[bt]|shr|sli|sri|rev..|cl[sz]|brsr|([id]w?)?dup)",
        _INTEGER,
        1,
    ),
    ("vcmp|vpt[te]*", _MULTIPLY, 1),
    (r"v(q?r?d?(mul|ml[as])\w*|addl?va?)", _MULTIPLY, 2),
)
_FLOAT_VECTORS = (
    (r"v(add|sub|abd|abs|neg|cadd|cmp|pt[te]*|m(ax|in)nma?v?)", _MULTIPLY, 1),
    (r"v(mul|fm[as]|fmas|cmla|cmul|cvt\w?|rint\w|mov)", _MULTIPLY, 2),
)
# For single and for double precision. The long ones hold the unit.
_FLOAT_LATENCIES = (
    ("vdiv|vsqrt", 16, 30),
    ("vn?ml[as]", 4, 36),
    ("vfn?m[as]", 2, 24),
    ("vn?mul", 2, 21),
    ("vadd|vsub", 2, 15),
    (".*", 2, 2),
)


def _costs(steps: Sequence[Executed]) -> Iterator[Cost]:
    board = Scoreboard()
    before, paired = None, False
    for step in steps:
        now = step.instruction
        cost = Cost(known=now.kind != "unknown")
        if before and step.jumped and not (before.kind == "loop end" and step.looping):
            board.stall(cost, "taken branch", _refill(before) + straddles(now))
        elif before and before.kind == "loop end" and not step.jumped:
            board.stall(cost, "end of a loop", 1)
        paired = bool(before and not paired and not step.jumped and _pairs(before, now, board))
        if paired or now.kind == "loop end":
            cost.issue = 0
            board.now -= 1
            _scalar(now, cost, board)
        elif now.kind.startswith("vector"):
            _vector(now, cost, board)
        else:
            _scalar(now, cost, board)
        board.now += 1
        before = now
        yield cost


def _refill(branch: Instruction) -> int:
    if branch.kind == "loop end":
        return 3  # with its own cycle, which later passes do not spend
    return 2 if is_direct(branch) or branch.name in ("bx", "blx") else 3


def _pairs(first: Instruction, second: Instruction, board: Scoreboard) -> bool:
    if first.size == 4 or second.size == 4 or first.jumps or "list" in first.kind + second.kind:
        return False
    if any(register in first.writes for register in second.inputs):
        return False
    return (_is_light(first) or _is_light(second)) and not board.delay(second.inputs, 1)


def _is_light(short: Instruction) -> bool:
    if short.name in ("add", "adds", "sub", "subs"):
        return short.constant is not None and "sp" not in short.reads
    return short.kind in ("nop", "it", "branch", "extend") or short.name in ("mov", "movs")


def _scalar(now: Instruction, cost: Cost, board: Scoreboard) -> None:
    if now.kind == "loop end":
        return
    board.wait(cost, "address not ready", now.addresses)
    board.wait(cost, "result not ready", now.reads + now.shifted, -("store" in now.kind))
    board.wait(cost, "result not ready", now.accumulates, -1)
    latency = 1
    if "load" in now.kind or "store" in now.kind:
        board.wait(cost, f"{_MEMORY} busy", (_MEMORY,))
        board.stall(cost, now.kind, (now.words - 1) // 2)
        latency = 2
    elif now.kind in ("float", "float move"):
        board.wait(cost, f"{_MULTIPLY} busy", (_MULTIPLY,))
        latency = float_latency(_FLOAT_LATENCIES, now) if now.kind == "float" else 1
        board.ready_in((_MULTIPLY,), latency - 1)
    elif now.kind in ("divide", "system"):
        board.stall(cost, now.kind, DIVIDE - 1 if now.kind == "divide" else 1)
    elif now.kind in ("multiply", "dsp") or now.shifted or now.name in ("ubfx", "sbfx"):
        latency = 2
    board.ready_in(now.writes, latency)


def _vector(now: Instruction, cost: Cost, board: Scoreboard) -> None:
    if now.kind == "vector control":
        board.wait(cost, "result not ready", now.reads)
        return
    busy = 2
    indices = tuple(register for register in now.addresses if register[1:].isdigit())
    indices = tuple(register for register in indices if register[0] == "s")
    if now.kind == "vector":
        found = _vector_operation(now.name, "f" in now.type)
        cost.known = found is not None
        unit, latency = found or (_INTEGER, 1)
    elif indices:  # a gather or a scatter makes two accesses a cycle
        board.wait(cost, "address not ready", indices, 4)
        busy = max(64 // int(now.type.lstrip("suf")), 2)
        unit, latency = _MEMORY, busy
    else:
        unit, latency = _MEMORY, 1
    board.wait(cost, "address not ready", now.addresses)
    # A result of two cycles goes straight into a store, and a slower one does not.
    stored = tuple(f"{register} stored" for register in now.reads)
    board.wait(cost, "result not ready", stored if now.kind == "vector store" else now.reads)
    board.wait(cost, "result not ready", now.accumulates)
    board.wait(cost, f"{unit} busy", (unit,))
    if now.kind == "vector load" and board.delay(("store's bank",)) == 1:
        board.stall(cost, "bank in use by a store", 0.5)
    if "lr" in now.accumulates:
        board.stall(cost, "accumulator in LR", 2)
    if now.kind == "vector store":
        board.ready_in(("store's bank",), 3)
    board.ready_in((unit,), busy)
    board.ready_in(now.writes, latency)
    board.ready_in(tuple(f"{r} stored" for r in now.writes), 1 if latency == 2 else latency)
    board.stall(cost, "gather or scatter", busy - 2)


@cache
def _vector_operation(name: str, floating: bool) -> tuple[str, int] | None:
    table = _FLOAT_VECTORS if floating else _INTEGER_VECTORS
    return next(((unit, late) for names, unit, late in table if re.fullmatch(names, name)), None)


def _unaligned(instruction: Instruction, offset: int) -> float:
    gathers = instruction.kind.startswith("vector") and instruction.constant is None
    return 0 if gathers else 1


M55 = Rules("Cortex-M55", _costs, _unaligned, history=6, preloads=True)

"""The Cortex-M7: two instructions a cycle, an early and a late ALU, and a branch predictor.

The scoreboard's time is that of the late ALU. Addresses and shifted operands are needed a cycle
before it; accumulators and stored values a cycle after.
"""

from collections.abc import Iterator, Sequence

from tmbench.timing.cores.dual_issue import FetchQueue, bank_conflict
from tmbench.timing.cores.rules import DIVIDE, Cost, Executed, Rules, Scoreboard
from tmbench.timing.instructions import Instruction, Registers

_MISPREDICTION = 7  # 6 to 8, by how early the flags were set
# A byte or a halfword is stored by reading its word first. That takes 2 to 4 cycles, by the banks,
# while up to four more such stores wait.
_NARROW_STORE, _BUFFERED = 2.4, 4
_UNKNOWN = ("unknown", "vector", "loop")
_ALONE = ("divide", "system", "load pair", "store pair", "load list", "store list")
_EARLY_BITS = ("ubfx", "sbfx", "rbit", "rev", "rev16", "revsh", "ssat", "usat")
_EARLY_ALU = ("add", "adds", "addw", "sub", "subs", "subw", "mov", "movs", "movw")
# For single and for double precision: the cycles for which an operation holds the pipeline.
_FLOAT_BUSY = {"vdiv": (16, 30), "vsqrt": (14, 28), "vmul": (1, 5), "vnmul": (1, 5)}


def _costs(steps: Sequence[Executed]) -> Iterator[Cost]:
    board, queue = Scoreboard(), FetchQueue()
    drained: float = 0  # when the store buffer will be empty
    storing: float = 0  # for how long it has been busy
    before: Instruction | None = None
    older: Instruction | None = None  # started in this cycle, with room beside it
    for step in steps:
        now = step.instruction
        cost = Cost(known=not now.kind.startswith(_UNKNOWN))
        if step.mispredicted:
            board.stall(cost, "mispredicted branch", _MISPREDICTION)
            older = None
        elif step.jumped and before and "load" in before.kind:
            board.stall(cost, "taken branch", 3)
            older = None
        elif step.looping and now.address == steps[0].instruction.address:
            # Over many passes the buffer fills, so each must take as long as its own stores.
            board.stall(cost, "store buffer full", storing - board.now)

        fetched = queue.fetch(now, step.jumped, board.now)
        late, early, stored = _operands(now)
        needs = ((late, 0), (early, 1), (stored, -2 if now.name == "vstr" else -1))
        on_time = fetched <= board.now and not any(board.delay(*need) for need in needs)
        if older and on_time and _pairs(older, now):
            conflict = bank_conflict(older, now)
            cost.issue = conflict
            board.now += conflict
            _deliver(now, board, younger=True)
            older = None
        else:
            board.now += 1
            board.wait(cost, "address not ready", now.addresses, 1)
            for need in needs:
                board.wait(cost, "result not ready", *need)
            board.stall(cost, "code not fetched", fetched - board.now)
            board.stall(cost, now.kind, _busy(now) - 1)
            _deliver(now, board, younger=False)
            older = None if _is_alone(now) else now
        if now.name in ("strb", "strh"):
            board.stall(cost, "store buffer full", drained - board.now - _BUFFERED * _NARROW_STORE)
            drained = max(drained, board.now) + _NARROW_STORE
            storing += _NARROW_STORE
        before = now
        yield cost


def _operands(now: Instruction) -> tuple[Registers, Registers, Registers]:
    """Groups the operands by when they are needed: in the late ALU's cycle, before, and after."""
    if "store" in now.kind:
        return (), now.addresses, now.reads
    if now.name in _EARLY_BITS or now.name in ("pkhtb", "pld"):
        return (), now.reads, ()
    if now.name[1:4] == "xta":
        return now.accumulates, now.reads, ()
    if now.name in ("bfi", "pkhbt"):
        return now.inputs, now.reads[:1] if now.name == "bfi" else now.reads[1:], ()
    if now.kind == "multiply":  # a loaded value reaches a multiplication a cycle late
        return now.reads + tuple(f"{r} loaded" for r in now.reads), (), now.accumulates
    if now.kind == "float" and now.accumulates:
        return now.reads + tuple(f"{r} summed" for r in now.accumulates), (), ()
    return now.reads, now.addresses + now.shifted, ()


def _deliver(now: Instruction, board: Scoreboard, younger: bool) -> None:
    latency = 1
    if "load" in now.kind:
        latency = 2 if now.name[-1] in "bh" and now.kind == "load" else 1
        board.ready_in(tuple(f"{register} loaded" for register in now.writes), 2)
    elif now.kind == "multiply" or now.name.startswith(("q", "uq", "ssat", "usa")):
        latency = 2
    elif now.kind == "float":
        latency = (5 if "f" in now.name else 6) if now.accumulates else 3
        board.ready_in(tuple(f"{register} summed" for register in now.writes), 3)
    elif now.kind == "float move":
        latency = 3 if now.writes and now.writes[0][0] == "s" else 1
    elif now.kind == "shift" or (now.name in _EARLY_ALU and not now.shifted and not younger):
        latency = 1 if board.delay(now.reads, 1) else 0  # the early ALU, if its inputs are early
    elif now.name.startswith(("rev", "rbit")):
        latency = 0
    if now.updates_base:
        board.ready_in(now.addresses[:1], 0)
    board.ready_in(now.writes, latency)


def _busy(now: Instruction) -> float:
    if now.kind.endswith(("list", "pair")):
        return (now.words + 1) // 2
    if now.kind == "float":
        single, double = _FLOAT_BUSY.get(now.name, (1, 7 if now.accumulates else 2))
        return double if "f64" in now.type else single
    return {"divide": DIVIDE, "system": 3}.get(now.kind, 2 if now.name in ("tbb", "tbh") else 1)


def _is_alone(now: Instruction) -> bool:
    return now.kind in _ALONE or _busy(now) > 1 or (now.kind in ("load", "store") and now.words > 1)


def _pairs(older: Instruction, younger: Instruction) -> bool:
    kinds = {older.kind, younger.kind}
    if _is_alone(younger) or younger.kind in ("extend", "bits", "dsp"):
        return False
    if kinds <= {"multiply", "store"} or kinds in ({"branch"}, {"float"}):
        return False
    if "float" in kinds and older.name[0] == younger.name[0] == "v":
        return not (older.accumulates or younger.accumulates)
    return not (_uses_early_shifter(older) and _uses_early_shifter(younger))


def _uses_early_shifter(now: Instruction) -> bool:
    if now.kind == "alu":
        return bool(now.shifted) or (_is_shifted(now.constant) and now.name[-1] not in "wt")
    return now.name in _EARLY_BITS or now.name.startswith(("bf", "pkh", "sxta", "uxta"))


def _is_shifted(constant: int | None) -> bool:
    """Says whether a constant is encoded as a rotated byte, and not as a plain or repeated one."""
    value = (constant or 0) & 0xFFFFFFFF
    return value > 255 and value >> 16 != value & 0xFFFF


def _unaligned(instruction: Instruction, offset: int) -> float:
    return 3.5 if instruction.kind == "load" else 1


M7 = Rules("Cortex-M7", _costs, _unaligned, history=16, preloads=True)

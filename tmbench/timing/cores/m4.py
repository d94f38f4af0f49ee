"""The Cortex-M4 and M3: three stages, where only neighbouring loads and stores overlap."""

from collections.abc import Iterator, Sequence
from functools import partial

from tmbench.timing.cores.rules import DIVIDE, Cost, Executed, Rules, is_direct, straddles
from tmbench.timing.instructions import Instruction, Registers

_ONE_CYCLE = ("alu", "shift", "extend", "bits", "dsp", "branch", "nop", "float move")
_M3_MULTIPLIES = {"mla": 2, "mls": 2, "smull": 4, "umull": 4, "smlal": 5.5, "umlal": 5.5}
_FLOAT_CYCLES = {"vdiv": 14, "vsqrt": 14}


def _costs(steps: Sequence[Executed], m3: bool) -> Iterator[Cost]:
    code = [step.instruction for step in steps]
    for index, step in enumerate(steps):
        now, cost = step.instruction, Cost()
        before = code[index - 1] if index else None
        after = code[index + 1 : index + 4]
        if step.jumped and before:
            cost.stall("taken branch", _refill(before) + straddles(now))
        elif before:
            _wait_for(before, now, cost)

        if "load" in now.kind or "store" in now.kind:
            busy = _transfer(now, after[0] if after else None, cost, m3)
        else:
            busy = _operation(now, cost, m3)
        cost.stall(now.kind, busy)
        # The fetch queue stops when it is full, and restarts too late for code off word boundaries.
        if busy and len(after) == 3 and all(map(straddles, after)):
            cost.stall("unaligned code", 1)
        yield cost


def _refill(branch: Instruction) -> int:
    if is_direct(branch):
        return 1
    return 4 if branch.name in ("tbb", "tbh") else 3 if "load" in branch.kind else 2


def _wait_for(before: Instruction, now: Instruction, cost: Cost) -> None:
    if now.kind == "it" and before.size == 2:
        cost.issue = 0
    if now.addresses and "load" not in before.kind and _feeds(before, now.addresses):
        cost.stall("address not ready", 1)
    if before.kind == "float" and _feeds(before, now.inputs):
        cost.stall("result not ready", 1)


def _transfer(now: Instruction, after: Instruction | None, cost: Cost, m3: bool) -> float:
    """Returns the cycles that a load or a store takes beyond its first.

    The last cycle of a single access may overlap the first cycle of the next.
    """
    if now.kind not in ("load", "store") or now.words > 1:
        cost.known = not now.kind.startswith("vector")
        return now.words
    if "pc" in now.addresses:
        cost.stall("literal beside a fetch", 0.5)
    if now.kind == "store":
        if now.constant is None:
            return 0 if after and after.name == "nop" else 1
        return 1 if after and ("load" in after.kind or _shares_base(now, after)) else 0
    if not after or "pc" in now.writes:
        return 1
    if after.name == "nop":
        return 0
    if after.kind not in ("load", "store") or after.words > 1 or _shares_base(now, after):
        return 1
    if _feeds(now, after.addresses) or (m3 and after.updates_base):
        return 1
    cost.overlaps_next = True
    return 0


def _feeds(instruction: Instruction, registers: Registers) -> bool:
    return not set(instruction.writes).isdisjoint(registers)


def _shares_base(now: Instruction, after: Instruction) -> bool:
    return now.updates_base and now.addresses[0] in after.addresses


def _operation(now: Instruction, cost: Cost, m3: bool) -> float:
    """Returns the cycles that any other instruction takes beyond its first."""
    if now.kind == "multiply":
        return _M3_MULTIPLIES.get(now.name, 1) - 1 if m3 else 0
    if now.kind == "divide":
        return DIVIDE - 1
    if now.kind == "float":
        cost.known = "f64" not in now.type
        return (3 if now.accumulates else _FLOAT_CYCLES.get(now.name, 1)) - 1
    if now.kind == "system" or (now.kind == "float move" and len(now.writes) > 1):
        return 1
    cost.known = now.kind in _ONE_CYCLE or now.kind == "it"
    return 0


def _unaligned(instruction: Instruction, offset: int) -> float:
    """Returns the extra transfers: two for a word at an odd address, and otherwise one."""
    return 2 if offset % 2 and not instruction.name.endswith("h") else 1


M4 = Rules("Cortex-M4", partial(_costs, m3=False), _unaligned, looks_ahead=True)
M3 = Rules("Cortex-M3", partial(_costs, m3=True), _unaligned, looks_ahead=True)

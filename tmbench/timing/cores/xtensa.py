"""The ESP32's LX6 and the ESP32-S3's LX7. Each starts one instruction a cycle, in order.

Neither predicts branches. The LX7's pipeline has five stages. The LX6's has seven: one more to
fetch, which each jump pays for, and one more to read memory, which a loaded value waits for.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from tmbench.timing.cores.rules import Cost, Executed, Rules, Scoreboard
from tmbench.timing.instruction_sets.xtensa import HELPERS
from tmbench.timing.instructions import Instruction, Kind

# On the LX7: the cycles until a result can be used, and the cycles that are lost.
_LATENCIES: dict[Kind, int] = {
    "load": 2,
    "vector load": 2,
    "multiply": 2,
    "float": 4,
    "float move": 2,
}
_JUMP, _JUMP_TO_A_REGISTER, _LOOP_START = 2, 5, 4
_DIVISIONS = {"quos": 3, "quou": 3, "rems": 4, "remu": 4}  # more for a long quotient

# The lx106's compiler keeps floats in address registers, so the kernels' multiply_add() moves them
# through these two. Espressif's needs no moves, and works on several sums at once.
_IN_PLACE_OF_FLOAT_REGISTERS = re.compile(
    r"wfr f1[45], a\d+|rfr a\d+, f15|(?P<arithmetic>mul|add)\.s f15, f14, f15"
)


def _costs(steps: Sequence[Executed], longer: int) -> Iterator[Cost]:
    """Yields each step's cost. `longer` is 1 for the seven-stage pipeline, and otherwise 0."""
    board = Scoreboard()
    writers: dict[str, Instruction] = {}  # the latest of each register
    before = None
    for step in steps:
        now = step.instruction
        lacked = now.kind == "unknown" or (longer and now.kind.startswith("vector"))
        cost = Cost(known=not lacked)
        # After any other instruction it is a zero-overhead loop's way back, which is free.
        if step.jumped and before and before.kind == "branch" and not (before.helper or now.helper):
            lost = _JUMP_TO_A_REGISTER if before.name == "jx" else _JUMP
            board.stall(cost, "taken branch", lost + longer + _straddles(now))
        if now.helper:
            cost.issue = 0 if before and before.helper else HELPERS[now.helper]
        elif found := _IN_PLACE_OF_FLOAT_REGISTERS.fullmatch(now.text):
            cost.issue = 1 if found["arithmetic"] else 0
        elif _ends_a_sign_extension(now, writers):
            cost.issue = 0
        else:
            _execute(now, cost, board, longer)
        board.now += cost.issue
        writers |= dict.fromkeys(now.writes, now)
        before = now
        yield cost


def _execute(now: Instruction, cost: Cost, board: Scoreboard, longer: int) -> None:
    board.wait(cost, "result not ready", now.inputs)
    if now.kind == "loop start":
        board.stall(cost, "loop start", _LOOP_START + longer)
    elif now.kind == "divide":
        board.stall(cost, "divide", _DIVISIONS[now.name])
    latency = _LATENCIES.get(now.kind, 1) + longer * (now.kind == "load")
    if now.kind == "vector" and "mul" in now.name:
        latency = _LATENCIES["multiply"]
    board.ready_in(now.writes, latency)


def _ends_a_sign_extension(now: Instruction, writers: Mapping[str, Instruction]) -> bool:
    """Says whether this is the second of two shifts that a real ESP32 would do as one SEXT.

    The lx106 lacks SEXT, so its compiler shifts a byte or a halfword up and down again.
    """
    if now.name != "srai" or now.constant not in (16, 24):
        return False
    first = writers.get(now.reads[0])
    return first is not None and (first.name, first.constant) == ("slli", now.constant)


def _straddles(target: Instruction) -> bool:
    """Says whether the instruction lies in two aligned words, and so takes two fetches."""
    return target.address % 4 + target.size > 4


def _unaligned(access: Instruction, offset: int) -> int:
    return int("16" not in access.name or offset == 3)


LX6 = Rules("ESP32", partial(_costs, longer=1), _unaligned, history=4)
LX7 = Rules("ESP32-S3", partial(_costs, longer=0), _unaligned, history=4)

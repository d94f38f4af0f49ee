"""Espressif's RISC-V cores. Each starts one instruction a cycle, in order.

They differ in how they predict branches, and in how long a few instructions take.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

from tmbench.timing.cores.rules import Cost, Executed, Rules, Scoreboard, straddles
from tmbench.timing.instructions import Instruction, Registers

# Cycles until the result of the ESP32-P4's FPU can be used. Only a division holds the unit.
_FLOAT, _FLOAT_MULTIPLY_ADD, _FLOAT_DIVIDE = 3, 4, 17


@dataclass(frozen=True)
class _Pipeline:
    # The cycles lost between a branch or a jump and the step after it.
    branch: Callable[[Instruction, Executed], int]
    high_multiply: int
    divide: int  # a usual figure: it depends on the operands, which are not counted
    load_to_address: int = 2  # cycles until a loaded value can be an address; as data, it takes 2
    has_fpu: bool = False


def _costs(steps: Sequence[Executed], pipeline: _Pipeline) -> Iterator[Cost]:
    board = Scoreboard()
    before = None
    for step in steps:
        now = step.instruction
        is_float = now.name.startswith("f") and now.kind != "system"
        cost = Cost(known=now.kind != "unknown" and (pipeline.has_fpu or not is_float))
        if before and before.kind == "branch":
            # Code is fetched in aligned words, so a wide target off a boundary takes two fetches.
            lost = pipeline.branch(before, step) + (step.jumped and straddles(now))
            board.stall(cost, "taken branch" if step.jumped else "branch not taken", lost)
        _execute(now, cost, board, pipeline)
        board.now += cost.issue
        before = now
        yield cost


def _execute(now: Instruction, cost: Cost, board: Scoreboard, pipeline: _Pipeline) -> None:
    board.wait(cost, "result not ready", now.reads)
    if now.kind == "branch":  # a jump reads its register a stage early
        board.wait(cost, "address not ready", now.addresses, 1)
    else:
        board.wait(cost, "address not ready", _as_addresses(now.addresses))
    latency = 1
    if now.kind == "load":
        latency = 2
    elif now.kind == "divide":
        board.stall(cost, "divide", pipeline.divide - 1)
    elif now.name.startswith("mulh"):
        board.stall(cost, "multiply", pipeline.high_multiply - 1)
    elif now.name in ("fdiv", "fsqrt"):
        board.wait(cost, "float unit busy", ("float divider",))
        board.ready_in(("float divider",), latency := _FLOAT_DIVIDE)
    elif now.kind == "float":
        latency = _FLOAT_MULTIPLY_ADD if len(now.reads) == 3 else _FLOAT
    board.ready_in(now.writes, latency)
    as_address = pipeline.load_to_address if now.kind == "load" else latency
    board.ready_in(_as_addresses(now.writes), as_address)


@cache
def _as_addresses(registers: Registers) -> Registers:
    """Gives each register a second name, which tracks when it can be used as an address."""
    return tuple(f"({register})" for register in registers)


def _is_jump(branch: Instruction) -> bool:
    return branch.name.startswith("j")


def _without_prediction(branch: Instruction, following: Executed) -> int:
    return 1 if _is_jump(branch) else 2 if following.jumped else 0


def _predicting_by_direction(branch: Instruction, following: Executed) -> int:
    """Returns a branch's extra cycles on a core that expects only backward branches to be taken."""
    if _is_jump(branch):
        return 2 if branch.addresses else 1
    backward = branch.target is not None and branch.target <= branch.address
    return 0 if following.jumped == backward else 2


def _predicting_by_history(branch: Instruction, following: Executed) -> int:
    # A return is predicted from a stack of addresses, wherever it usually goes.
    returns = branch.addresses == ("ra",) and not branch.writes
    return 3 if following.mispredicted and not returns else 0


def _unaligned(access: Instruction, offset: int) -> int:
    """Returns the extra cycles. An access that crosses a word's boundary is made as two."""
    is_halfword = access.name in ("lh", "lhu", "sh")
    return int(not is_halfword or offset == 3)


def _rules(name: str, pipeline: _Pipeline) -> Rules:
    history = _FLOAT_MULTIPLY_ADD if pipeline.has_fpu else 2
    return Rules(name, partial(_costs, pipeline=pipeline), _unaligned, history=history)


ESP32_C3 = _rules("ESP32-C3", _Pipeline(_without_prediction, high_multiply=5, divide=33))
ESP32_C6 = _rules(
    "ESP32-C6", _Pipeline(_predicting_by_direction, high_multiply=2, divide=17, load_to_address=3)
)
ESP32_P4 = _rules(
    "ESP32-P4", _Pipeline(_predicting_by_history, high_multiply=2, divide=17, has_fpu=True)
)

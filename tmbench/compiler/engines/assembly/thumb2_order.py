"""Puts straight Thumb-2 code in the order that suits a core's pipeline.

On a Cortex-M33, the result of a load, a product or a shifted sum is ready a cycle late. The same
holds on a Cortex-M7, which also starts two instructions at once if they need different units. A
Cortex-M4 waits for none of these, so its code stays as it was written.
"""

import re
from dataclasses import dataclass
from functools import lru_cache

from tmbench.compiler.engines.assembly.code import Code, flattened

_REGISTER = re.compile(r"\b(?:r\d+|lr|sp)\b")
_SHIFTED = re.compile(r"(\w+), (?:lsl|lsr|asr|ror) #")
_SETS_FLAGS = ("cmp", "adds", "subs", "asrs", "lsls", "lsrs")
_SIMD_OR_BITS = ("ssat", "bfc", "ubfx", "sbfx", "sxt", "uxt", "sadd", "ssub", "pkh")


@dataclass(frozen=True)
class _Operation:
    lines: tuple[str, ...]  # an IT stays with the one instruction that it guards
    unit: str  # "load", "store", "multiply", "simd" or "alu"
    reads: frozenset[str]
    writes: frozenset[str]
    early: frozenset[str]  # what a Cortex-M7 needs a cycle sooner: addresses and shifted operands

    @property
    def shifts(self) -> bool:
        return bool(self.early) and self.unit in ("alu", "simd")


def ordered(pipeline: str, *code: Code) -> Code:
    """Reorders the code. It must have no labels or branches, must name every operand (as in
    `add r0, r0, r1`), and must load nothing that it has stored."""
    if pipeline == "cortex-m4":
        return code
    return _ordered(tuple(flattened(code)), dual=pipeline == "cortex-m7")


@lru_cache(maxsize=256)
def _ordered(lines: tuple[str, ...], dual: bool) -> tuple[str, ...]:
    """In each cycle, this starts the ready instruction with the longest chain of work after it."""
    source = iter(lines)
    code = [_parsed((line, next(source)) if line[:3] == "it " else (line,)) for line in source]
    after = [
        {
            at: _gap(op, later, dual)
            for at, later in enumerate(code)
            if at > i and _must_precede(op, later)
        }
        for i, op in enumerate(code)
    ]
    chain, waits_for = [0] * len(code), [0] * len(code)
    for i in reversed(range(len(code))):
        chain[i] = max((gap + chain[at] for at, gap in after[i].items()), default=0)
        for at in after[i]:
            waits_for[at] += 1
    ready_at, left, cycle = [0] * len(code), sorted(range(len(code)), key=lambda i: -chain[i]), 0
    result: list[str] = []
    while left:
        older: _Operation | None = None
        for _ in range(1 + dual):
            ready = [i for i in left if not waits_for[i] and ready_at[i] <= cycle]
            if older:
                ready = [i for i in ready if _start_together(older, code[i])]
            elif dual:  # these can only be the first of two
                ready = [i for i in ready if code[i].unit == "simd"] or ready
            if not ready:
                break
            older = code[ready[0]]
            left.remove(ready[0])
            result += older.lines
            for at, gap in after[ready[0]].items():
                waits_for[at] -= 1
                ready_at[at] = max(ready_at[at], cycle + gap)
        cycle += 1
    return tuple(result)


def _parsed(lines: tuple[str, ...]) -> _Operation:
    line = lines[-1]
    name, registers = line.split()[0].removesuffix(".w"), _REGISTER.findall(line)
    early = _SHIFTED.findall(line)
    if name == "ldm":
        unit, reads, writes, early = "load", registers[:1], registers, registers[:1]
    elif name[:3] in ("ldr", "str"):
        values, early = (_REGISTER.findall(part) for part in line.split("["))
        unit = "load" if name[0] == "l" else "store"
        reads, writes = (early, values) if unit == "load" else (registers, [])
        writes = writes + early[:1] * (not line.endswith("]"))
    else:
        unit = (
            "multiply" if name[:2] == "sm" else "simd" if name.startswith(_SIMD_OR_BITS) else "alu"
        )
        results = 0 if name == "cmp" else 1
        writes = registers[:results] + ["flags"] * (name in _SETS_FLAGS)
        reads = registers[0 if name in ("bfc", "movt") or len(lines) > 1 else results :]
        reads = reads + ["flags"] * (name == "adc" or len(lines) > 1)
        if name in ("ssat", "bfc", "ubfx", "sbfx"):
            early = reads
    return _Operation(lines, unit, frozenset(reads), frozenset(writes), frozenset(early))


def _must_precede(first: _Operation, later: _Operation) -> bool:
    return bool(first.writes & (later.reads | later.writes) or first.reads & later.writes)


def _gap(first: _Operation, later: _Operation, dual: bool) -> int:
    """Returns the fewest cycles from the start of `first` to the start of `later`."""
    passed = first.writes & later.reads
    if not passed:
        return 0
    if not dual:
        is_late = first.unit != "alu" or first.shifts
        return 2 if is_late and later.unit != "store" else 1
    is_late = first.unit == "multiply" or first.lines[0].startswith(("ssat", "ldrs"))
    is_late |= (first.unit, later.unit) == ("load", "multiply")
    return 1 + is_late + (1 if passed & later.early else -(later.unit == "store"))


def _start_together(older: _Operation, younger: _Operation) -> bool:
    if younger.unit == "simd" or {older.unit, younger.unit} <= {"multiply", "store"}:
        return False
    return not (older.shifts and younger.shifts)

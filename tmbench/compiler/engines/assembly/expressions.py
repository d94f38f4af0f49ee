"""Turns expressions into straight-line code, where naming each register would be too much."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tmbench.compiler.engines.assembly.code import Code, flattened
from tmbench.compiler.engines.assembly.thumb2 import listed


@dataclass(frozen=True)
class Value:
    """Lines that compute a value. In them, {0} is the result and {1} onwards are the operands.

    Equal values are computed once. The result takes the first operand's register if nothing else
    needs that operand.
    """

    lines: tuple[str, ...]
    operands: tuple["Value", ...]

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.lines, self.operands))


@dataclass(frozen=True)
class Action:
    """Lines without a result, such as a store. In them, {0} onwards are the operands."""

    lines: tuple[str, ...]
    operands: tuple[Value, ...]


@dataclass(frozen=True)
class Words:
    """The next few words at a pointer, which one LDM loads. `values` only serve as their names."""

    pointer: str
    values: tuple[Value, ...]
    operands = ()


Step = Value | Action | Words


def value(code: Code, *operands: Value) -> Value:
    return Value(tuple(flattened(code)), operands)


def action(code: Code, *operands: Value) -> Action:
    return Action(tuple(flattened(code)), operands)


def straight(order: Sequence[Step], registers: Sequence[str]) -> Iterator[str]:
    """Yields the code. Each value is computed where it stands in `order`, or when first needed.

    The order must keep no more values alive than there are `registers`, which are in rising order.
    """
    known: set[Value] = set()
    steps = [step for wanted in order for step in _with_operands(wanted, known)]
    uses = Counter(operand for step in steps for operand in step.operands)
    free = deque(registers)
    places: dict[Value, str] = {}
    for step in steps:
        if isinstance(step, Words):
            taken = sorted((free.popleft() for _ in step.values), key=registers.index)
            places |= zip(step.values, taken, strict=True)
            yield f"ldm {step.pointer}!, {listed(taken)}"
            continue
        names = [places[operand] for operand in step.operands]
        uses.subtract(step.operands)
        ending = [operand for operand in dict.fromkeys(step.operands) if not uses[operand]]
        free.extend(places.pop(operand) for operand in ending)
        if isinstance(step, Value):
            places[step] = names[0] if names and names[0] in free else free[0]
            free.remove(places[step])
            names.insert(0, places[step])
        yield from (line.format(*names) for line in step.lines)


def _with_operands(step: Step, known: set[Value]) -> Iterator[Step]:
    if step not in known:
        for operand in step.operands:
            yield from _with_operands(operand, known)
        if isinstance(step, Value):
            known.add(step)
        elif isinstance(step, Words):
            known.update(step.values)
        yield step

"""The inner loop of `dsp_narrow`: up to four int16 rows, read where they are, by two channels.

A step takes two positions. In the weights it is a word: both channels at the first position, then
both at the second. A block's table is the two biases, then each multiplier and shift.

The arithmetic follows TensorFlow Lite Micro, whose results it must equal.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from tmbench.compiler.engines.assembly.code import Code, when
from tmbench.compiler.engines.assembly.thumb2 import ALIGN, Frame, advance, function
from tmbench.compiler.lowering import Assembly

ROW, WEIGHTS = "r0", "r1"
FACTORS = "r2", "r3"  # a step of each channel's weights
INPUTS = "r12", "lr"
SUMS = ("r4", "r5"), ("r6", "r7"), ("r8", "r9"), ("r10", "r11")  # by row and channel
# While a block's outputs are made, the same registers have these uses.
MULTIPLIER, SHIFT, TABLE, OUTPUT = *FACTORS, *INPUTS
STACK = Frame(table=1, output=1, row_end=1, output_end=1)

_MOST_STEPS = 10  # in the loop and after it together, so that a block fits a code cache of 1 KB


@dataclass(frozen=True)
class Tile:
    """Distances are in elements."""

    rows: int
    lanes: int
    blocks: int
    depth: int
    row_step: int
    output_step: int


def multiply(tile: Tile) -> Assembly:
    """Takes the first row, the weights, the table and the output."""
    return function(4, _blocks(tile))


def _blocks(k: Tile) -> Iterator[Code]:
    steps = -(-k.depth // 2)
    unroll = max(n for n in range(1, 9) if steps - k.depth // (2 * n) * n + n <= _MOST_STEPS)
    passes = k.depth // (2 * unroll) if steps > _MOST_STEPS else 0
    looped = 2 * unroll * passes
    yield f"mov r4, {ROW}", advance("r4", 2 * looped), "mov r5, r3"
    yield advance("r5", 2 * k.lanes * k.blocks), "push {r2-r5}", f"mov {TABLE}, r2"
    yield ALIGN, "next_block:"
    yield f"ldr.w {SUMS[0][0]}, [{TABLE}]", f"ldr.w {SUMS[0][1]}, [{TABLE}, #4]"
    yield ((f"mov {a}, {SUMS[0][0]}", f"mov {b}, {SUMS[0][1]}") for a, b in SUMS[1 : k.rows])
    if passes:
        yield "steps:", (_step(k, step, 2) for step in range(unroll))
        yield f"ldr r2, {STACK('row_end')}", f"adds {ROW}, #{4 * unroll}"
        yield f"adds {WEIGHTS}, #{4 * unroll}", f"cmp {ROW}, r2", "bne.w <-steps"
    left = range(k.depth - looped, 0, -2)
    yield (_step(k, step, positions) for step, positions in enumerate(left))
    yield advance(ROW, -2 * looped), advance(WEIGHTS, 4 * len(left))
    yield f"ldr {TABLE}, {STACK('table')}", f"ldr {OUTPUT}, {STACK('output')}"
    for lane in range(k.lanes):
        yield f"ldr {MULTIPLIER}, [{TABLE}, #{8 + 8 * lane}]"
        yield f"ldr {SHIFT}, [{TABLE}, #{12 + 8 * lane}]"
        totals = [sums[lane] for sums in SUMS[: k.rows]]
        yield (f"smmul {total}, {total}, {MULTIPLIER}" for total in totals)
        for row, total in enumerate(totals):  # the carry flag has the last bit that is dropped
            yield f"asrs.w {total}, {total}, {SHIFT}", f"adc {total}, {total}, #0"
            yield f"ssat {total}, #16, {total}"
            yield f"strh.w {total}, [{OUTPUT}, #{2 * (row * k.output_step + lane)}]"
    if k.blocks > 1:
        yield f"add {TABLE}, #24", f"add {OUTPUT}, #4", f"ldr r2, {STACK('output_end')}"
        yield f"str {TABLE}, {STACK('table')}", f"str {OUTPUT}, {STACK('output')}"
        yield f"cmp {OUTPUT}, r2", "bne <-next_block"
    yield f"add sp, #{STACK.size}"


def _step(k: Tile, step: int, positions: int) -> Iterator[Code]:
    """A last single position is loaded alone, and meets a weight of 0 in the upper half."""
    load = "ldr.w" if positions > 1 else "ldrh.w"
    yield f"ldr.w {FACTORS[0]}, [{WEIGHTS}, #{4 * step}]"
    for first in range(0, k.rows, 2):
        rows = list(zip(range(first, k.rows), INPUTS, strict=False))
        yield (f"{load} {to}, [{ROW}, #{4 * step + 2 * row * k.row_step}]" for row, to in rows)
        if first == 0:
            yield when(k.lanes > 1, f"sxtb16 {FACTORS[1]}, {FACTORS[0]}, ror #8")
            yield f"sxtb16 {FACTORS[0]}, {FACTORS[0]}"
        for row, values in rows:
            for lane in reversed(range(k.lanes)):
                total = SUMS[row][lane]
                yield f"smlad {total}, {values}, {FACTORS[lane]}, {total}"

"""The inner loops of `dsp_int16` and `helium_int16`: two rows by two channels, with 64-bit sums.

The arithmetic follows TensorFlow Lite Micro, whose results it must equal.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from tmbench.compiler.engines.assembly.code import Code, when
from tmbench.compiler.engines.assembly.thumb2 import ALIGN, Frame, advance, function, set_to
from tmbench.compiler.lowering import Assembly

ROW, WEIGHTS = "r0", "r1"
SUMS = ("r4", "r5"), ("r6", "r7"), ("r8", "r9"), ("r10", "r11")  # low and high words
OPERANDS = "r2", "r3", "r12", "lr"  # without Helium: a step of each row, then of each channel
MULTIPLIER, OUTPUT, SPARE, END = OPERANDS
STACK = Frame(row_end=1, output=1, output_end=1)

_STEPS_IN_LOOP = 8


@dataclass(frozen=True)
class Tile:
    helium: bool
    rows: int
    lanes: int
    blocks: int
    depth: int
    output_step: int  # the elements from row to row
    multiplier: int
    shift: int  # how far a sum times the multiplier is shifted to the right

    @property
    def run(self) -> int:
        """The number of positions in a step."""
        return 8 if self.helium else 2

    @property
    def sums(self) -> list[tuple[int, int, str, str]]:
        """The row, the lane and the two registers of each sum."""
        places = ((row, lane) for lane in range(self.lanes) for row in range(self.rows))
        return [(*place, *SUMS[at]) for at, place in enumerate(places)]


def multiply(tile: Tile) -> Assembly:
    """Takes the first row, the weights and the output."""
    return function(3, _blocks(tile), vectors=4 * tile.helium)


def _blocks(k: Tile) -> Iterator[Code]:
    steps, rest = divmod(k.depth, k.run)
    passes = steps // _STEPS_IN_LOOP if steps >= 2 * _STEPS_IN_LOOP else 0
    looped = passes * _STEPS_IN_LOOP
    step = _helium_step if k.helium else _dsp_step
    starts_itself = k.helium and not passes
    yield "mov r3, r2", "mov r12, r2", advance("r12", 2 * k.lanes * k.blocks)
    yield "mov r2, r0", advance("r2", 2 * k.run * looped), "push {r2, r3, r12}"
    if k.helium:
        yield when(rest, f"movs r2, #{rest}", "vctp.16 r2")
        yield "mov lr, r12", _set_multiplier(k)
    yield ALIGN, "next_block:"
    yield when(not starts_itself, [f"mov {word}, #0" for s in k.sums for word in s[2:]])
    moved = 0
    if passes:
        yield "steps:"
        yield (step(k, at, k.run, False) for at in range(_STEPS_IN_LOOP))
        yield (advance(pointer, 2 * k.run * _STEPS_IN_LOOP) for pointer in (ROW, WEIGHTS))
        yield f"ldr {SPARE}, {STACK('row_end')}", f"cmp {ROW}, {SPARE}", "bne <-steps"
        moved = 2 * k.run * looped
    for at in range(-(-k.depth // k.run) - looped):
        count = min(k.depth - (looped + at) * k.run, k.run)
        yield step(k, at, count, starts_itself and at == 0)
    yield advance(ROW, -moved), advance(WEIGHTS, 2 * k.depth * k.lanes - moved)
    yield _outputs(k), "bne <-next_block", f"add sp, #{STACK.size}"


def _dsp_step(k: Tile, step: int, count: int, _: bool) -> Iterator[Code]:
    load, product = ("ldr.w", "smlald") if count == 2 else ("ldrh.w", "smlalbb")
    for pointer, first, many in ((ROW, 0, k.rows), (WEIGHTS, 2, k.lanes)):
        for at in range(many):
            yield f"{load} {OPERANDS[first + at]}, [{pointer}, #{4 * step + 2 * k.depth * at}]"
    for row, lane, low, high in k.sums:
        yield f"{product} {low}, {high}, {OPERANDS[row]}, {OPERANDS[2 + lane]}"


def _helium_step(k: Tile, step: int, count: int, starts: bool) -> Iterator[Code]:
    """Loads and products take turns, so that they overlap."""

    def load(vector: int, pointer: str, second: int) -> Iterator[Code]:
        offset = 16 * step + 2 * k.depth * second
        if offset > 254:
            yield f"add {SPARE}, {pointer}, #{offset}"
            pointer, offset = SPARE, 0
        yield when(count < k.run, "vpst")
        yield f"vldrh{'t' * (count < k.run)}.16 q{vector}, [{pointer}, #{offset}]"

    for row, lane, low, high in k.sums:
        yield when(lane == 0, load(row, ROW, row)), when(row == 0, load(2 + lane, WEIGHTS, lane))
        yield f"vmlaldav{'' if starts else 'a'}.s16 {low}, {high}, q{row}, q{2 + lane}"


def _set_multiplier(k: Tile) -> Code:
    """The multiplier is shifted so that the output lies in the high word of the product."""
    return set_to(MULTIPLIER, k.multiplier << max(32 - k.shift, 0))


def _outputs(k: Tile) -> Iterator[Code]:
    """It ends by comparing the next output with the end."""
    beyond = k.shift - 32
    if not k.helium:
        yield f"ldr {OUTPUT}, {STACK('output')}", f"ldr {END}, {STACK('output_end')}"
        yield _set_multiplier(k)
    yield (f"mul {high}, {high}, {MULTIPLIER}" for *_, high in k.sums)
    for *_, low, high in k.sums:  # adds the high word of the low word's product
        yield f"mov {SPARE}, #{2**31 if beyond <= 0 else 0}"
        yield f"umlal {SPARE}, {high}, {low}, {MULTIPLIER}"
    if beyond > 0:
        yield (f"add {high}, {high}, #{1 << beyond - 1}" for *_, high in k.sums)
    for row, lane, _, high in k.sums:
        yield f"ssat {high}, #16, {high}" + (f", asr #{beyond}" if beyond > 0 else "")
        yield f"strh.w {high}, [{OUTPUT}, #{2 * (row * k.output_step + lane)}]"
    yield f"add {OUTPUT}, {OUTPUT}, #{2 * k.lanes}"
    yield when(not k.helium, f"str {OUTPUT}, {STACK('output')}"), f"cmp {OUTPUT}, {END}"

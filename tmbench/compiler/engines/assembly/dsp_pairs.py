"""The inner loops of `dsp_pairs`: each block of four channels visits a strip's rows two at a time.

A step multiplies two positions of two rows by two pairs of channels: 14 instructions for 16
products. common/pairs.py explains how two channels share a word of weights.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from tmbench.compiler.engines.assembly.code import Code, when
from tmbench.compiler.engines.assembly.dsp_output import DspOutput
from tmbench.compiler.engines.assembly.thumb2 import ALIGN, Frame, advance, function, set_to
from tmbench.compiler.lowering import Assembly

END_MARK = 0x80008000  # follows a block's weights to end its loop; no pair of weights makes it

INPUTS = "r0", "r1"  # a step of each row
PAIRS = "r2", "r3"  # a step of each pair of channels
ROW = "r4"
WEIGHTS = OUTPUT = "r5"  # the weights while the sums are made, and the output afterwards
SUMS = ("r6", "r7", "r8", "r9"), ("r10", "r11", "r12", "lr")  # by row and channel

STACK = Frame(
    # The block's part of the table.
    biases=4,
    scales=8,  # each channel's multiplier and shift
    # A copy of the header's `Job`. Its weights, table and output move on from block to block.
    strip=1,
    weights=1,
    table=1,
    block_output=1,
    output_bytes=1,
    odd=1,
    lines=1,
    copy=1,
    # The state of the loops.
    block_weights=1,
    output=1,
    output_end=1,
    blocks_left=1,
    lines_left=1,
)


@dataclass(frozen=True)
class Loops:
    output: DspOutput
    chained: bool  # whether loads are quickest one after another
    channels: int
    steps: int
    block_words: int  # the words of a block's weights
    unroll: int  # the steps in the loop for two rows; 0 if they need no loop
    odd_unroll: int  # the same for a single row
    odd: bool  # whether a single row may follow a line's pairs of rows
    copies: bool  # whether each block of weights is first copied to RAM
    copying_row: bool  # whether a single first row makes that copy as it reads them
    pixels: int  # in each line
    row_bytes: int  # from one row of the strip to the next
    line_bytes: int  # from one line of the strip to the next; 0 if they are done as one line
    output_step: int  # elements from row to row
    output_line: int  # elements from line to line

    @property
    def lanes(self) -> int:
        return min(self.channels, 4)

    @property
    def blocks(self) -> int:
        return -(-self.channels // 4)

    def bytes_read(self, unroll: int) -> int:
        """Returns how far making its sums moves along a row. A loop loads one step too many."""
        return 4 * self.steps + (4 if unroll else 0)


def multiply(loops: Loops) -> Assembly:
    """Takes a pointer to the header's `Job`."""
    return function(1, _blocks(loops))


def _blocks(k: Loops) -> Iterator[Code]:
    yield f"sub sp, #{STACK.size}"
    yield "ldm r0, {r4-r11}", f"add r0, sp, #{STACK.offset('strip')}", "stm r0, {r4-r11}"
    yield set_to("r3", k.blocks)
    yield "next_block:"
    yield f"str r3, {STACK('blocks_left')}"
    yield f"ldr r0, {STACK('table')}", "ldm r0!, {r1-r12}", "stm sp, {r1-r12}"
    yield f"str r0, {STACK('table')}"
    yield _copying_row(k) if k.copying_row else _start_block(k)
    yield _lines(k)
    yield f"ldr {OUTPUT}, {STACK('block_output')}", f"ldr r3, {STACK('blocks_left')}"
    yield f"adds {OUTPUT}, #{4 * k.output.size}"
    if k.blocks > 1 and (overlap := -k.channels % 4):  # the last block steps back to be full
        yield "cmp r3, #2", "it eq", f"subeq {OUTPUT}, #{overlap * k.output.size}"
    yield f"str {OUTPUT}, {STACK('block_output')}"
    yield "subs r3, #1", "bne <-next_block"
    yield f"add sp, #{STACK.size}"


def _start_block(k: Loops) -> Iterator[Code]:
    yield f"ldr r0, {STACK('weights')}"
    if k.copies:
        yield f"ldr r1, {STACK('copy')}", f"str r1, {STACK('block_weights')}"
        yield _copy_words(k.block_words)
    else:
        yield f"str r0, {STACK('block_weights')}", advance("r0", 4 * k.block_words)
    yield f"str r0, {STACK('weights')}"
    yield when(k.line_bytes, f"ldr r3, {STACK('lines')}")
    yield f"ldr {ROW}, {STACK('strip')}", f"ldr {OUTPUT}, {STACK('block_output')}"


def _copy_words(count: int) -> Iterator[Code]:
    """Copies from where r0 points to where r1 points."""

    def move(words: int) -> Code:
        if words == 1:
            return "ldr r4, [r0], #4", "str r4, [r1], #4"
        return when(words, f"ldm r0!, {{r4-r{3 + words}}}", f"stm r1!, {{r4-r{3 + words}}}")

    if count >= 64:
        yield set_to("r2", count // 32), "copy:", [move(8)] * 4, "subs r2, #1", "bne <-copy"
        count %= 32
    yield [move(8)] * (count // 8), move(count % 8)


def _lines(k: Loops) -> Iterator[Code]:
    """r3 counts the lines. Each line is some pairs of rows, and then perhaps a single row."""
    output_bytes = k.output_step * k.output.size
    yield "next_line:"
    yield f"ldr r2, {STACK('output_bytes')}"
    yield when(k.line_bytes, f"str r3, {STACK('lines_left')}")
    yield f"str {OUTPUT}, {STACK('output')}"
    yield when(k.odd, "cmp r2, #0", "beq ->single_row")
    yield f"add r2, {OUTPUT}", f"str r2, {STACK('output_end')}"
    yield ALIGN, "two_rows:"
    yield _sums(k, 2, k.unroll), _outputs(k, 2)
    yield advance(OUTPUT, 2 * output_bytes), f"str {OUTPUT}, {STACK('output')}"
    yield advance(ROW, 2 * k.row_bytes - k.bytes_read(k.unroll))
    yield f"cmp {OUTPUT}, r2", "bne <-two_rows"
    if k.odd:
        yield f"ldr r0, {STACK('odd')}", "cmp r0, #0", "beq ->line_done"
        yield "single_row:"
        yield _sums(k, 1, k.odd_unroll), _outputs(k, 1)
        yield when(k.line_bytes, advance(ROW, -k.bytes_read(k.odd_unroll)))
        yield "line_done:"
    if k.line_bytes:
        paired = k.pixels // 2 * 2
        yield f"ldr r3, {STACK('lines_left')}"
        yield advance(ROW, k.line_bytes - paired * k.row_bytes)
        yield advance(OUTPUT, k.output_line * k.output.size - paired * output_bytes)
        yield "subs r3, #1", "bne <-next_line"


def _sums(k: Loops, rows: int, unroll: int) -> Iterator[Code]:
    """The first step stands before the loop, which is entered part of the way through so that its
    last pass is whole."""
    first = -k.steps % unroll if unroll else 0
    biases = SUMS[1][0], SUMS[1][2]
    yield f"ldr {WEIGHTS}, {STACK('block_weights')}", f"ldr {biases[0]}, {STACK('biases')}"
    yield when(k.lanes > 2, f"ldr {biases[1]}, {STACK('biases', 2)}")
    yield when(first, f"subs {WEIGHTS}, #{8 * first}")
    yield _load_step(k, rows, first)
    yield _step(k, rows, first, more=k.steps > 1, moves=first + 1 == unroll, biases=biases)
    if not unroll:
        yield (_step(k, rows, at, more=at + 1 < k.steps) for at in range(1, k.steps))
        return
    yield when(first + 1 < unroll, "b.w ->second_step")
    yield "steps:"
    for at in range(unroll):
        yield when(at == first + 1, "second_step:")
        yield _step(k, rows, at, moves=at + 1 == unroll)
    yield f"cmp {PAIRS[0]}, #{END_MARK:#x}", "bne <-steps"


def _step(
    k: Loops,
    rows: int,
    at: int,
    *,
    more: bool = True,
    moves: bool = False,
    biases: tuple[str, str] | None = None,
) -> Iterator[Code]:
    """Computes step `at` of the loop, and loads the next if there is `more`. If it `moves`, the
    pointer to the weights goes on to the loop's next pass. The first step starts both sums of each
    pair at its first channel's bias."""

    def add(row: int, lane: int) -> Code:
        total, pair = SUMS[row][lane], lane // 2
        line = f"smlad {total}, {INPUTS[row]}, {PAIRS[pair]}, {biases[pair] if biases else total}"
        return when(row < rows and (pair == 0 or k.lanes > 2), line)

    yield add(0, 1)
    yield when(not k.chained and k.lanes > 2, _load_pair(k, 1, at))
    yield add(1, 1), f"sxtb16 {PAIRS[0]}, {PAIRS[0]}"
    yield add(0, 3), add(1, 3), when(k.lanes > 2, f"sxtb16 {PAIRS[1]}, {PAIRS[1]}")
    yield add(0, 0), add(1, 0)
    if more and not k.chained:  # each load stands well before its use
        yield _load_pair(k, 0, at + 1, moves), add(0, 2)
        yield f"ldr {INPUTS[0]}, [{ROW}], #4", add(1, 2)
        yield when(rows > 1, f"ldr.w {INPUTS[1]}, [{ROW}, #{k.row_bytes - 4}]")
    else:
        yield add(0, 2), add(1, 2), when(more, _load_step(k, rows, at + 1, moves))


def _load_step(k: Loops, rows: int, at: int, moves: bool = False) -> Iterator[Code]:
    yield when(k.chained and k.lanes > 2, _load_pair(k, 1, at))
    yield _load_pair(k, 0, at, moves)
    yield when(rows > 1, f"ldr.w {INPUTS[1]}, [{ROW}, #{k.row_bytes}]")
    yield f"ldr {INPUTS[0]}, [{ROW}], #4", ALIGN


def _load_pair(k: Loops, pair: int, at: int, moves: bool = False) -> Code:
    operands = f"{PAIRS[pair]}, [{WEIGHTS}, #{8 * at + 4 * pair}]"
    if moves:
        return f"ldr {operands}!"
    return f"ldr {operands}" if k.chained else f"ldr.w {operands}"


def _outputs(k: Loops, rows: int) -> Iterator[Code]:
    """Stores come straight after loads, where they hide the last load's second cycle. After two
    rows, r2 holds the end of the line's outputs."""
    out, sums = k.output, SUMS[:rows]
    second_lanes = (1, 3) if k.lanes > 2 else (1,)

    def load_scale(lane: int, multiplier: str, shift: str) -> Iterator[Code]:
        yield f"ldr {multiplier}, {STACK('scales', 2 * lane)}"
        yield f"ldr {shift}, {STACK('scales', 2 * lane + 1)}"

    def finish(lane: int, multiplier: str, shift: str, spare: str) -> Iterator[Code]:
        if lane < k.lanes:
            yield (out.scale(row[lane], multiplier, shift, spare) for row in sums)
            yield (out.round(row[lane], shift, spare) for row in sums)
            yield (out.saturate(row[lane]) for row in sums)

    def store(lane: int) -> Iterator[Code]:
        if lane < k.lanes:
            for index, row in enumerate(sums):
                yield out.store(row[lane], OUTPUT, index * k.output_step + lane)

    biases, free = {1: "r0", 3: "r1"}, SUMS[0][0]  # the first sum's register, once it is stored
    yield (f"ldr {biases[lane]}, {STACK('biases', lane)}" for lane in second_lanes)
    yield load_scale(0, "r2", "r3"), f"ldr {OUTPUT}, {STACK('output')}", ALIGN
    # A pair's second register holds 256 times its second channel's sum, plus its first channel's.
    seconds = [(row[lane], row[lane - 1], biases[lane]) for lane in second_lanes for row in sums]
    yield (f"sub {second}, {second}, {first}" for second, first, _ in seconds)
    yield (f"add {second}, {bias}, {second}, asr #8" for second, _, bias in seconds)
    yield finish(0, "r2", "r3", "r0")
    yield load_scale(1, "r0", "r1"), when(k.lanes > 2, load_scale(2, "r2", "r3"))
    yield store(0), ALIGN
    yield finish(1, "r0", "r1", free), finish(2, "r2", "r3", free)
    yield when(k.lanes > 2, load_scale(3, "r0", "r1"))
    yield when(rows > 1, f"ldr r2, {STACK('output_end')}")
    yield store(1), store(2)
    yield finish(3, "r0", "r1", free), store(3)


def _copying_row(k: Loops) -> Iterator[Code]:
    """A single row has registers to spare, so it copies the weights to RAM as it reads them."""
    sums, copy, count = SUMS[0], "r12", "lr"

    def step(inputs: str, first: str, second: str) -> Iterator[Code]:
        yield f"smlad {sums[1]}, {inputs}, {first}, {sums[1]}", f"sxtb16 {first}, {first}"
        yield f"smlad {sums[3]}, {inputs}, {second}, {sums[3]}", f"sxtb16 {second}, {second}"
        yield f"smlad {sums[0]}, {inputs}, {first}, {sums[0]}"
        yield f"smlad {sums[2]}, {inputs}, {second}, {sums[2]}"

    yield f"ldr {WEIGHTS}, {STACK('weights')}", f"ldr {ROW}, {STACK('strip')}"
    yield f"ldr r0, {STACK('block_output')}", f"ldr {copy}, {STACK('copy')}"
    yield f"str r0, {STACK('output')}", f"str {copy}, {STACK('block_weights')}"
    yield f"ldr {sums[0]}, {STACK('biases')}", f"ldr {sums[2]}, {STACK('biases', 2)}"
    yield set_to(count, k.steps // 4)
    yield f"mov {sums[1]}, {sums[0]}", f"mov {sums[3]}, {sums[2]}"
    yield ALIGN, "four_steps:"
    for _ in range(2):
        yield f"ldm {WEIGHTS}!, {{r2, r3, r10, r11}}"
        yield f"ldr.w r1, [{ROW}, #4]", f"ldr r0, [{ROW}], #8"
        yield f"str r11, [{copy}, #12]", f"str r10, [{copy}, #8]"
        yield f"str r3, [{copy}, #4]", f"str r2, [{copy}], #16"
        yield step("r0", "r2", "r3"), step("r1", "r10", "r11")
    yield f"subs {count}, #1", "bne.w <-four_steps"
    for _ in range(k.steps % 4):
        yield f"ldm.w {WEIGHTS}!, {{r2, r3}}", f"ldr r0, [{ROW}], #4"
        yield f"str r3, [{copy}, #4]", f"str r2, [{copy}], #8"
        yield step("r0", "r2", "r3")
    if k.block_words % 2:  # the end mark
        yield f"ldr r2, [{WEIGHTS}], #4", f"str r2, [{copy}]"
    yield f"str {WEIGHTS}, {STACK('weights')}"
    yield _outputs(k, 1)
    yield advance(ROW, k.row_bytes - 4 * k.steps), advance(OUTPUT, k.output_step * k.output.size)

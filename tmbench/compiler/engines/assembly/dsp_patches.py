"""The inner loops of `dsp_patches`: each block of four channels visits a strip's groups.

A group is two patches. Each of its sums is made for both patches and all four
channels at once, in steps of six loads and eight SMLADs, and waits in scratch for the others.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from tmbench.compiler.engines.assembly.code import Code, when
from tmbench.compiler.engines.assembly.dsp_output import DspOutput
from tmbench.compiler.engines.assembly.dsp_patches_transforms import Stores, Transforms
from tmbench.compiler.engines.assembly.expressions import Step, Words, straight, value
from tmbench.compiler.engines.assembly.thumb2 import ALIGN, Frame, advance, function
from tmbench.compiler.engines.assembly.thumb2_order import ordered
from tmbench.compiler.engines.assembly.thumb2_steps import Stream
from tmbench.compiler.lowering import Assembly

INPUTS, FACTORS = ("r0", "r1"), ("r2", "r3")
STRIP, WEIGHTS = Stream("r4", 2, 4), Stream("r5", 4, 4)
SUMS = ("r6", "r7", "r8", "r9"), ("r10", "r11", "r12", "lr")  # by patch and channel
# While the outputs are made, the same registers have these uses.
WAITING, CONSTANTS, OUTPUT = "r0", "r1", "r2"
VALUES = "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "lr"

BLOCK_CONSTANTS = 13  # words: three for each channel's rescaling, and the block's first channel
# The sums wait in one record for each patch and channel. A ninth says how many passes each takes.
RECORDS = 9

STACK = Frame(
    # A copy of the header's `Job`. The block moves on.
    strip=1,
    strip_end=1,
    block=1,
    blocks_end=1,
    records=1,
    records_end=1,
    # The state of the loops.
    record=1,
    passes=1,
    next_group=1,
    constants_end=1,
    spare=1,
)


@dataclass(frozen=True)
class Loops:
    transforms: Transforms
    output: DspOutput
    shift: int | None  # the shift of the layer's `ShortRescale`, if it has one
    unroll: int  # the steps in a pass of the loop
    output_step: int
    output_line: int

    @property
    def passes(self) -> list[int]:
        """How many passes of the loop each sum takes."""
        k = self.transforms
        return [count * k.steps // self.unroll for count in k.products_in_sums]

    @property
    def block_words(self) -> int:
        return BLOCK_CONSTANTS + 4 * self.transforms.steps * len(self.transforms.products)


def multiply(loops: Loops) -> Assembly:
    """Takes a pointer to the header's `Job`."""
    return function(1, _blocks(loops))


def _blocks(k: Loops) -> Iterator[Code]:
    strip, weights = STRIP.register, WEIGHTS.register
    yield f"sub sp, #{STACK.size}", "ldm r0, {r1-r6}", "stm sp, {r1-r6}"
    yield "next_block:"
    yield f"add r3, r3, #{4 * BLOCK_CONSTANTS - 4}", f"str r3, {STACK('constants_end')}"
    yield f"ldr {strip}, {STACK('strip')}"
    yield "next_group:"
    yield f"ldr r0, {STACK('records')}", f"ldr {weights}, {STACK('constants_end')}"
    yield f"str r0, {STACK('record')}", f"subs {strip}, #4"
    yield when(max(k.passes) > 1, f"movs r1, #{k.passes[0]}")
    yield _sums(k), _outputs(k)
    yield f"ldr {strip}, {STACK('next_group')}", f"ldr r0, {STACK('strip_end')}"
    yield f"cmp {strip}, r0", "bne <-next_group"
    yield f"ldr r3, {STACK('block')}", f"ldr r0, {STACK('blocks_end')}"
    yield advance("r3", 4 * k.block_words), f"str r3, {STACK('block')}"
    yield "cmp r3, r0", "bne <-next_block"
    yield f"add sp, #{STACK.size}"


def _sums(k: Loops) -> Iterator[Code]:
    """r1 holds the number of passes that the next sum takes, which is 0 after the last sum."""
    loops = max(k.passes) > 1
    yield ALIGN, "next_sum:"
    yield when(loops, f"str r1, {STACK('passes')}")
    yield _step(k, 0, starts=True)
    yield when(loops, "b ->second_step", ALIGN, "next_pass:", _step(k, 0), "second_step:")
    yield (_step(k, at) for at in range(1, k.unroll))
    if loops:
        yield f"ldr r1, {STACK('passes')}", "subs r1, #1", f"str r1, {STACK('passes')}"
        yield "bne <-next_pass"
    row = 4 * len(k.passes)
    yield f"ldr r0, {STACK('record')}", f"ldr.w r1, [r0, #{8 * row}]"
    yield (f"str.w {total}, [r0, #{at * row}]" for at, total in enumerate((*SUMS[0], *SUMS[1])))
    yield "adds r0, #4", f"str r0, {STACK('record')}", "cmp r1, #0", "bne <-next_sum"


def _step(k: Loops, at: int, starts: bool = False) -> Iterator[Code]:
    def add(patch: int, lane: int) -> str:
        total, operands = SUMS[patch][lane], f"{INPUTS[patch]}, {FACTORS[lane % 2]}"
        return f"smuad {total}, {operands}" if starts else f"smlad {total}, {operands}, {total}"

    def load(stream: Stream, registers: tuple[str, str], word: int, step: int = at) -> Code:
        return when(step < k.unroll, stream.load(registers[word % 2], word, step, k.unroll))

    inputs, factor = partial(load, STRIP, INPUTS), partial(load, WEIGHTS, FACTORS)
    if k.transforms.pipeline == "cortex-m4":  # loads are quickest one after another
        yield inputs(0), factor(0), inputs(1), factor(1), add(0, 0), add(1, 0), add(0, 1), add(1, 1)
        yield factor(2), factor(3), add(0, 2), add(1, 2), add(0, 3), add(1, 3)
    else:  # each register is loaded as soon as it is free
        yield when(at == 0, factor(0), inputs(0), inputs(1))
        yield add(0, 0), factor(1), add(1, 0), factor(2), add(0, 1), add(1, 1), factor(3)
        yield add(0, 2), add(1, 2), factor(0, at + 1), add(0, 3), inputs(0, at + 1)
        yield add(1, 3), inputs(1, at + 1)


def _outputs(k: Loops) -> Iterator[Code]:
    """Loops over the channels of each patch."""
    yield f"ldr {OUTPUT}, [{STRIP.register}, #4]"
    yield f"ldr {CONSTANTS}, {STACK('constants_end')}", f"ldr {WAITING}, {STACK('records')}"
    yield f"ldr r3, [{CONSTANTS}]", f"adds {STRIP.register}, #8"
    yield f"str {STRIP.register}, {STACK('next_group')}", f"add {OUTPUT}, r3"
    yield "next_patch:", f"subs {CONSTANTS}, #{4 * BLOCK_CONSTANTS - 4}"
    yield ALIGN, "next_channel:", _patch(k), f"cmp {CONSTANTS}, r3", "bne <-next_channel"
    yield f"ldr r3, {STACK('records_end')}"
    yield advance(OUTPUT, k.transforms.x.count * k.output_step - 4)
    yield f"cmp {WAITING}, r3", "bne <-next_patch"


def _patch(k: Loops) -> Code:
    """Makes one channel's outputs. Each column of sums is combined only when it is needed."""
    y, x = k.transforms.y, k.transforms.x
    bias, multiplier, other = (value(f"ldr {{0}}, [{CONSTANTS}, #{4 * at}]") for at in range(3))
    sums = [[value(f"sum {column} {row}") for row in range(y.sums)] for column in range(x.sums)]
    loads = [Words(WAITING, tuple(column)) for column in sums]
    sums[0][0] = value("add {0}, {1}, {2}", sums[0][0], bias)
    columns = [y.outputs(column) for column in sums]
    starts = [pair[0] for pair, _ in columns]
    (upper, upper_order), (lower, lower_order) = (
        x.outputs([pair[line] for pair, _ in columns]) for line in range(2)
    )
    stores = Stores(OUTPUT, "strb.w")
    order: list[Step] = []
    for both in zip(upper_order, lower_order, strict=True):
        if both[0] in starts:
            order += loads[starts.index(both[0])], *columns[starts.index(both[0])][1]
        order += both
        if both[0] in upper:
            order += multiplier, other
            for line, total in enumerate(both):
                offset = line * k.output_line + (upper, lower)[line].index(total) * k.output_step
                order.append(stores.store(value(_finish(k), total, multiplier, other), offset))
    moves = f"adds {CONSTANTS}, {CONSTANTS}, #12", stores.move_to(1)
    end = f"ldr r3, {STACK('constants_end')}"
    return ordered(k.transforms.pipeline, straight(order, VALUES), moves, end)


def _finish(k: Loops) -> Code:
    """Turns a sum and its channel's two constants into an output, in the sum's register."""
    if k.shift is None:
        return k.output.finish("{0}", "{2}", "{3}", "")
    return "smmla {0}, {1}, {2}, {3}", k.output.saturate("{0}", k.shift)

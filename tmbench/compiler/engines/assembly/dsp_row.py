"""The inner loops of `dsp_row`: one row, read where it is, by blocks of three pairs of channels.

A step takes two positions, (0, 2) or (1, 3) of four. In the weights it is a word for each pair:
both channels at the first position, then both at the second. If they are `paired`, each half of the
word is one number, as common/pairs.py explains, and the second channel's bias is 256 times its own
plus the first's.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from tmbench.compiler.engines.assembly.code import Code, when
from tmbench.compiler.engines.assembly.dsp_output import DspOutput
from tmbench.compiler.engines.assembly.thumb2 import ALIGN, Frame, advance, function, listed
from tmbench.compiler.lowering import Assembly

PAIRS = "r0", "r1", "r2"  # a step of each pair's weights
INPUTS = "r3"  # a step of the row
WORD, SPARE = "r12", "lr"  # the row's next four bytes; if paired, SPARE has the four after those
ROW, WEIGHTS = "r4", "r5"
SUMS = "r6", "r7", "r8", "r9", "r10", "r11"
# While a block's outputs are made, the same registers have these uses.
MULTIPLIER, SHIFT, BIASES, SCALES, OUTPUT = "r0", "r1", "r2", "r12", "lr"

# If all channels share a multiplier and shift, `scale` holds them. Otherwise it points to the next.
STACK = Frame(scale=2, biases=1, output=1, row=1, loop_end=1, output_end=1)


@dataclass(frozen=True)
class Blocks:
    output: DspOutput
    chained: bool  # whether loads are quickest one after another
    paired: bool
    uniform: bool  # whether all channels have one scale
    depth: int
    lanes: int
    count: int

    @property
    def pairs(self) -> tuple[str, ...]:
        return PAIRS[: (self.lanes + 1) // 2]


def multiply(blocks: Blocks) -> Assembly:
    """Takes the row, the weights, an array of pointers to the biases and scales, and the output."""
    return function(4, _blocks(blocks))


def _blocks(k: Blocks) -> Iterator[Code]:
    yield f"subs {WEIGHTS}, r1, #{0 if k.chained else 4}"
    yield f"mov {ROW}, r0", f"ldm r2, {{{BIASES}, {SCALES}}}"
    yield f"mov {OUTPUT}, r3", advance("r3", k.count * k.lanes * k.output.size)
    yield "mov r1, r0", advance("r1", k.depth // 8 * 8), "push {r0, r1, r3}"
    yield when(k.uniform, f"ldm {SCALES}, {{{MULTIPLIER}, {SHIFT}}}"), "push {r0-r3}"
    yield when(not k.uniform, f"str {SCALES}, {STACK('scale')}")
    yield ALIGN, "next_block:"
    yield f"ldm.w {BIASES}!, {listed(SUMS[: 2 * len(k.pairs)])}"
    yield f"str {OUTPUT}, {STACK('output')}", f"str {BIASES}, {STACK('biases')}"
    yield when(not k.chained, (_load_next(k, pair) for pair in k.pairs[:-1]))
    yield _eights(k), _last_positions(k)
    yield _outputs(k)
    if k.count > 1:
        yield when(not k.output.shifts_right, f"ldr {ROW}, {STACK('row')}")
        yield when(not k.uniform, f"str {SCALES}, {STACK('scale')}")
        yield f"add {OUTPUT}, #{len(SUMS) * k.output.size}"
        yield f"cmp {OUTPUT}, r3", "bne <-next_block"
    yield f"add sp, #{STACK.size}"


def _eights(k: Blocks) -> Iterator[Code]:
    """Does eight positions at a time. With the rest of the block, the loop must fit a code cache of
    1 KB. It is entered part of the way through, so that its last pass is whole."""
    eights = k.depth // 8
    most = 4 - (k.depth % 8 > 0) - (not k.paired) - (not k.output.shifts_right)
    if k.count == 1 and k.depth < 1024:  # too few passes to pay for fetching a longer loop
        most = 1
    passes = -(-eights // most)
    unroll = -(-eights // passes) if passes else 0
    skipped = passes * unroll - eights
    yield when(skipped, "b ->first_eight"), ALIGN, "eights:"
    for at in range(unroll):
        checks = passes > 1 and at == unroll - 1
        yield when(skipped and at == skipped, "first_eight:")
        yield when(checks, f"ldr r3, {STACK('loop_end')}")
        if k.chained:
            yield when(k.paired, f"ldr {SPARE}, [{ROW}, #4]"), f"ldr {WORD}, [{ROW}], #8"
        else:
            yield f"ldr {WORD}, [{ROW}], #8", when(k.paired, f"ldr {SPARE}, [{ROW}, #-4]")
        yield when(checks, f"cmp {ROW}, r3")
        yield _four(k, WORD)
        yield _four(k, SPARE) if k.paired else (f"ldr {WORD}, [{ROW}, #-4]", _four(k, WORD))
    yield when(passes > 1, "bne.w <-eights")


def _last_positions(k: Blocks) -> Iterator[Code]:
    if k.depth & 4:
        yield f"ldr {WORD}, [{ROW}], #4", _four(k, WORD)
    if k.depth & 2:
        yield f"ldrsb {WORD}, [{ROW}]", f"ldrsb {SPARE}, [{ROW}, #1]"
        yield _step(k, f"pkhbt {INPUTS}, {WORD}, {SPARE}, lsl #16")
    if k.depth & 1:
        yield _step(k, f"ldrsb {INPUTS}, [{ROW}, #{k.depth & 2}]")


def _four(k: Blocks, word: str) -> Code:
    return _step(k, f"sxtb16 {INPUTS}, {word}"), _step(k, f"sxtb16 {INPUTS}, {word}, ror #8")


def _step(k: Blocks, get_inputs: str) -> Iterator[Code]:
    """Unless loads are chained, each pair loads its next weights as soon as it is done. Only the
    last waits until here, where its load fills the wait for the inputs."""
    yield (_load_pairs(k), get_inputs) if k.chained else (get_inputs, _load_next(k, k.pairs[-1]))
    for pair, total in zip(k.pairs, SUMS[1::2], strict=False):
        if k.paired:
            yield f"smlad {total}, {INPUTS}, {pair}, {total}", f"sxtb16 {pair}, {pair}"
        else:
            yield f"sxtb16 {SPARE}, {pair}, ror #8", f"sxtb16 {pair}, {pair}"
            yield f"smlad {total}, {INPUTS}, {SPARE}, {total}"
    for pair, total in zip(k.pairs, SUMS[::2], strict=False):
        yield f"smlad {total}, {INPUTS}, {pair}, {total}"
        yield when(not k.chained and pair != k.pairs[-1], _load_next(k, pair))


def _load_pairs(k: Blocks) -> Code:
    if len(k.pairs) == 1:
        return f"ldr {PAIRS[0]}, [{WEIGHTS}], #4"
    return f"ldm.w {WEIGHTS}!, {listed(k.pairs)}"


def _load_next(k: Blocks, pair: str) -> Code:
    """The pointer stays at the last word of a step, so that the other loads are short ones."""
    return f"ldr {pair}, [{WEIGHTS}, #{4 * k.pairs.index(pair) + 4}]" + "!" * (pair == k.pairs[-1])


def _outputs(k: Blocks) -> Iterator[Code]:
    """Leaves the output's end in r3. If a spare register is needed, it borrows the row's."""
    if k.uniform:
        yield f"ldr {MULTIPLIER}, {STACK('scale')}", f"ldr {SHIFT}, {STACK('scale', 1)}"
    else:
        yield f"ldr {SCALES}, {STACK('scale')}"
    yield f"ldr {BIASES}, {STACK('biases')}", f"ldr {OUTPUT}, {STACK('output')}"
    yield when(k.output.shifts_right, f"ldr {ROW}, {STACK('row')}")
    yield when(k.count > 1, f"ldr r3, {STACK('output_end')}")
    if k.paired:
        seconds = range(1, k.lanes, 2)
        yield (f"sub {SUMS[lane]}, {SUMS[lane]}, {SUMS[lane - 1]}" for lane in seconds)
        yield (f"asr.w {SUMS[lane]}, {SUMS[lane]}, #8" for lane in seconds)
    for lane, total in enumerate(SUMS[: k.lanes]):
        yield when(not k.uniform, f"ldm {SCALES}!, {{{MULTIPLIER}, {SHIFT}}}")
        yield k.output.finish(total, MULTIPLIER, SHIFT, ROW), k.output.store(total, OUTPUT, lane)
